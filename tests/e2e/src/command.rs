//! The `hotdrop` command, and the same operations by a manual invoke.

use std::{fs, process::Command};

use serde_json::{Value, json};

use crate::harness::{Deployer, Folder, assert_contains, built, in_project, run, template::*};

fn fields(document: &Value, names: &[&str]) -> bool {
    names.iter().all(|name| document.get(name).is_some())
}

#[test]
fn plan_push_status_and_history_give_the_documents_of_the_contract() {
    let stack = Deployer::shared().stack("command");
    let (deployer, folder) = (stack.deployer, Folder::new());
    let a = folder.write("a.json", &stack.app(&["Api"], "a"));
    let b_template = stack.app(&["Api"], "b");
    let b = folder.write("b.json", &b_template);
    assert_eq!(deployer.ok(&["plan", &a, "--target", "command"])["route"], "change_set");
    assert!(stack.describe().is_none());
    assert_eq!(deployer.ok(&["push", &a, "--target", "command"])["state"], "succeeded");

    let mark = deployer.cloud.mark();
    let plan = deployer.ok(&["plan", &b, "--target", "stacks/command"]);
    assert_eq!(plan["route"], "hotswap");
    assert!(fields(
        &plan["changes"][0],
        &["logical_id", "type", "action", "properties", "hotswappable", "reason"]
    ));
    assert_eq!(
        deployer.ask(&json!({"command": "plan", "target": "command", "template": b_template}))["route"],
        "hotswap"
    );
    assert!(stack.writes_since(mark).is_empty());

    let pushed = deployer.run(&["push", &b, "--target", "command"]);
    assert_eq!(pushed.code, 0);
    assert_contains(&pushed.stderr, "succeeded (hotswap)");
    assert!(!pushed.stderr.contains('\x1b'), "no terminal, so no escapes");
    assert_eq!(stack.serves("Api"), "b");

    let status = stack.ok("status", &[]);
    let contract = [
        "target",
        "release",
        "settled",
        "settle_error",
        "pins",
        "deployment",
        "drops",
        "state",
        "route",
        "error",
    ];
    assert!(fields(&status, &contract), "{status}");
    assert!(fields(&status["drops"][0], &["key", "version_id"]));
    assert_eq!(deployer.ask(&json!({"command": "status", "target": "stacks/command"})), status);
    assert_contains(&status["resources"], "AWS::Lambda::Alias");
    assert_contains(&deployer.ok(&["status"])["targets"], "stacks/command");

    let history = stack.ok("history", &[]);
    let routes: Vec<_> =
        history["deployments"].as_array().unwrap().iter().map(|one| &one["route"]).collect();
    assert_eq!(routes, ["hotswap", "change_set"]);
    assert_eq!(deployer.ask(&json!({"command": "history", "target": "command"})), history);
}

#[test]
fn push_fails_when_its_deployment_does() {
    let stack = Deployer::shared().stack("push-fails");
    let folder = Folder::new();
    let path = folder.write("t.json", &with_failure(stack.app(&["Api"], "a")));
    let status = stack.deployer.fails(&["push", &path, "--target", "push-fails"]);
    assert_eq!(status["state"], "failed");
    assert_contains(&status["error"]["message"], "Doomed");
}

#[test]
fn diff_needs_no_aws_and_exits_zero_whatever_the_route() {
    let folder = Folder::new();
    let mut old = with_property(
        aliased(&["Api"], &json!({"S3Bucket": "b", "S3Key": "a"}), "a"),
        "Api",
        "Timeout",
        json!({"Ref": "Seconds"}),
    );
    old["Parameters"] = json!({"Seconds": {"Type": "Number", "Default": 3}});
    let (same, with_queue) =
        (folder.write("old.json", &old), folder.write("new.json", &with_queue(old)));
    let route = |arguments: &[&str]| {
        let ran = run(Command::new(built("hotdrop"))
            .env_clear()
            .args(["diff", "--json", &same])
            .args(arguments));
        assert_eq!(ran.code, 0, "{}", ran.stderr);
        ran.json()["route"].take()
    };
    assert_eq!(route(&[&same, "--parameter", "Seconds=9"]), "noop");
    assert_eq!(
        route(&[&same, "--parameter", "Seconds=9", "--old-parameter", "Seconds=5"]),
        "hotswap"
    );
    assert_eq!(route(&[&with_queue]), "change_set");
}

#[test]
fn a_missing_installation_region_or_credential_gets_one_clear_line() {
    let deployer = Deployer::shared();
    assert_eq!(deployer.fails(&["status", "--name", "absent"])["error"]["code"], "not_installed");
    for (variables, code) in [
        (&["AWS_REGION"][..], "no_region"),
        (&["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"], "no_credentials"),
    ] {
        let mut command = deployer.command(&["status", "--json"]);
        for variable in variables {
            command.env_remove(variable);
        }
        let ran = run(&mut command);
        assert_eq!((ran.code, &ran.json()["error"]["code"]), (1, &json!(code)));
        assert_eq!(ran.stderr.lines().count(), 2, "an error and its hint: {}", ran.stderr);
    }
}

#[test]
fn a_policy_is_checked_with_its_line_and_can_be_read_back() {
    let deployer = Deployer::on_own_cloud(&[]);
    let folder = Folder::new();
    let good =
        folder.write("good.yaml", &"targets:\n  - match: stacks/orders-*\n    drift: repair\n");
    let bad = folder.write("bad.yaml", &"defaults:\n  adopt: true\n  stratgy: auto\n");
    deployer.ok(&["config", "apply", &good]);
    let refusal = deployer.fails(&["config", "apply", &bad]);
    assert_contains(&refusal["error"]["message"], "line 3");
    let image =
        |name: &str| folder.write("image.json", &json!({"images": {name: "example/python"}}));
    deployer.fails(&["config", "apply", &image("PYTHON313_RUNTIME")]);
    deployer.fails(&["config", "apply", &folder.write("empty.yaml", &"")]);
    assert_eq!(deployer.ok(&["config", "show", "orders-eu"])["drift"], "repair");
    let shown = deployer.ok(&["config", "show"]);
    assert_eq!(shown["defaults"]["adopt"], false);
    assert_eq!(deployer.ok(&["config", "apply", &folder.write("shown.json", &shown)]), shown);
    deployer.ok(&["config", "apply", &image("PYTHON3_13_RUNTIME")]);
    assert_contains(&deployer.ok(&["runtimes"]), "example/python");
}

#[test]
fn the_published_schemas_are_those_of_this_build() {
    for file in fs::read_dir(in_project("docs/schemas")).unwrap() {
        let path = file.unwrap().path();
        let name = path.file_stem().unwrap().to_str().unwrap();
        let printed = run(Command::new(built("hotdrop")).args(["config", "schema", name])).stdout;
        assert!(fs::read_to_string(&path).unwrap() == printed, "{name} is stale: run `make docs`");
    }
}
