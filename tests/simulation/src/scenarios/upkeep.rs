use hotdrop_protocol::report::State::Succeeded;
use serde_json::json;

use super::{Outcome, Scenario, command, deployed, ends, second, unsettled};
use crate::{
    app::{API, App},
    checks::ensure,
    model::{DROP_BUCKET, build::Build},
    script::Step::*,
};

#[test]
fn a_rollback_returns_to_a_kept_release() {
    let mut given = deployed(App::first(), json!({}));
    given.extend([Check, Push(second())]);
    Scenario { given, when: vec![RollBackTo(0)], then: ends(Succeeded, App::first()) }
        .survives_every_stop();
}

#[test]
fn a_rollback_that_waits_for_someone_elses_update_ends_a_pin() {
    let theirs = App::first().with(|app| app.api.memory = 512);
    let mut given = deployed(App::first(), unsettled());
    given.extend([Check, Code(API, Build::healthy(7))]);
    let when = vec![DeployByHand(theirs), RollBackTo(0)];
    Scenario { given, when, then: ends(Succeeded, App::first()) }.survives_every_stop();
}

#[test]
fn an_imported_function_is_rolled_back_though_its_artifact_is_gone() {
    let first = App::first();
    let given = vec![
        Policy(json!({})),
        DeployByHand(first),
        Rest,
        DeleteArtifact(first.api.build),
        command("import"),
    ];
    let when = vec![Code(API, Build::healthy(7)), Follow, RollBackTo(0)];
    Scenario { given, when, then: ends(Succeeded, first) }.survives_every_stop();
}

#[test]
fn unpinning_brings_back_the_templates_code() {
    let mut given = deployed(App::first(), json!({}));
    given.extend([Check, Code(API, Build::healthy(7))]);
    let when = vec![Command(json!({"command": "unpin", "id": API}))];
    Scenario { given, when, then: ends(Succeeded, App::first()) }.survives_every_stop();
}

#[test]
fn the_schedule_repairs_drift() {
    let given = deployed(App::first(), json!({"drift": "repair"}));
    Scenario { given, when: vec![Tamper(API), Schedule], then: ends(Succeeded, App::first()) }
        .survives_every_stop();
}

#[test]
fn clean_up_prunes_all_but_what_is_kept() {
    let mut given = deployed(App::first(), json!({"keep_versions": 2, "settle_after": "never"}));
    given.push(Check);
    given.extend((10..15).flat_map(|number| [Code(API, Build::healthy(number)), Follow]));
    let build = Build::healthy(15);
    let when = vec![Code(API, build), Rest, Wait(std::time::Duration::from_secs(600))];
    let then = Outcome {
        pins: &[API],
        also: |end| {
            let versions = end.world.lambda.functions.values().map(|f| f.versions.len()).max();
            // The stack's own, and two of hotdrop's.
            ensure!(versions == Some(3), "{versions:?} versions are left");
            let served = &end.world.lambda.deleted_after;
            ensure!(served.len() == 4, "of the versions that served, {served:?} were deleted");
            let zips = end.world.s3.list_versions(DROP_BUCKET, "stacks/shop/code/").len();
            ensure!(zips == 2, "{zips} dropped zips are left");
            Ok(())
        },
        ..ends(Succeeded, App::first().with(|app| app.api.build = build))
    };
    Scenario { given, when, then }.survives_every_stop();
}
