//! What the real CDK and SAM tools wrote for two builds of an app.

use std::{fs, path::Path};

use hotdrop_plan::{Facts, Input, Model};
use hotdrop_protocol::{plan::Route, release::Release};

use crate::support::*;

fn read(path: &str) -> String {
    fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/apps").join(path))
        .unwrap()
}

fn cdk(build: &str) -> Release {
    let mut release = read(&format!("cdk/out-{build}/shop-api.template.json")).as_str().release();
    release.inputs.ssm.insert("/cdk-bootstrap/hnb659fds/version".into(), Some("32".into()));
    for input in Model::load(&release, &env()).unwrap().missing_inputs() {
        if let Input::Template { url, .. } = input {
            let text = read(&format!("cdk/out-{build}/shopapiJobsD54E9751.nested.template.json"));
            release.inputs.templates.insert(url, Some(file("jobs.json", text)));
        }
    }
    release
}

fn flow(build: &str) -> Release {
    let folder = format!("cdk/out-flow-{build}");
    let mut release = read(&format!("{folder}/shop-flow.template.json")).as_str().release();
    release.inputs.ssm.insert("/cdk-bootstrap/hnb659fds/version".into(), Some("32".into()));
    for input in Model::load(&release, &env()).unwrap().missing_inputs() {
        if let Input::Template { url, .. } = input {
            let text = read(&format!("{folder}/shopflowJobsDB48417B.nested.template.json"));
            release.inputs.templates.insert(url, Some(file("jobs.json", text)));
        }
    }
    release
}

#[test]
fn functions_a_nested_stack_and_a_state_machine_are_hotswapped_together() {
    let (plan, _) = planned_with(&flow("a"), &flow("b"), Facts::new());
    assert_eq!(plan.report.route, Route::Hotswap, "{:#?}", plan.report);
    assert_eq!((plan.swap.functions.len(), plan.swap.resources.len()), (2, 1));
}

/// As `sam package` leaves it.
fn sam(build: &str) -> Release {
    let text = read(&format!("sam/out-{build}/template.yaml"));
    text.replace("Uri: ", &format!("Uri: s3://builds/{build}/")).as_str().release()
}

#[test]
fn the_next_build_of_each_app_is_a_hotswap() {
    for app in [cdk, sam] {
        let (plan, _) = planned_with(&app("a"), &app("b"), Facts::new());
        assert_eq!(plan.report.route, Route::Hotswap, "{:#?}", plan.report);
        assert_eq!(
            (plan.swap.layers.len(), plan.swap.functions.len(), plan.swap.aliases.len()),
            (1, 2, 1)
        );
        assert_eq!(warnings(&plan), ["serves_at_once"]);
        check(&app("a"), &app("a"), "noop");
        check_offline(&app("a"), &app("a"), "noop");
        assert_eq!(rendered(&app("b")).root, app("b").template.text.expose());
    }
}

#[test]
fn a_drop_for_each_function_and_layer_is_a_hotswap() {
    for release in [cdk("a"), sam("a")] {
        let slots = release.model().code_slots();
        assert_eq!(slots.len(), 3);
        for (path, slot) in slots {
            let (plan, _) = planned_with(&release, &release.dropped(&path, "new"), Facts::new());
            assert_eq!(plan.report.route, Route::Hotswap, "{:#?}", plan.report);
            assert_eq!(plan.swap.aliases.len(), slot.versions.len());
        }
    }
}
