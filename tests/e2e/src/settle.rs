//! The stack tells the truth again, whoever updates it.

use hotdrop_protocol::report::State::*;
use serde_json::json;

use crate::harness::{Deployer, assert_contains, block_on, template::*, until};

#[test]
fn after_the_quiet_time_the_stack_describes_what_runs_and_earlier_versions_deploy() {
    let stack = Deployer::shared().stack("settles");
    stack.set_policy(json!({"settle_after": "2s"}));
    let a = stack.app(&["Api"], "a");
    stack.create(&a);
    let b = stack.app(&["Api"], "b");
    let deployment = stack.drop_template(&b).succeeds_by("hotswap")["deployment"].take();
    let status = stack.status_when("the settle", |status| status["settled"] == true);
    assert_eq!(status["deployment"], deployment, "a settle is no deployment");
    // The key is no hash, so the stack names the object's version too.
    let mut recorded: serde_json::Value = stack.recorded_template().parse().unwrap();
    let code = recorded["Resources"]["Api"]["Properties"]["Code"].as_object_mut().unwrap();
    assert!(code.remove("S3ObjectVersion").is_some());
    assert_eq!(recorded, b);
    assert_eq!(stack.serves("Api"), "b");
    // The hotswap's version and CloudFormation's. The throwaway one between them goes.
    until("the throwaway version to go", || stack.versions("Api") == ["2", "4"]);
    assert!(
        stack
            .function("Api")
            .settings
            .contains(&hotdrop_protocol::function::Setting::Description(String::new()))
    );

    assert_eq!(stack.deploy_elsewhere(&a, &[]), "UPDATE_COMPLETE");
    assert_eq!(stack.serves("Api"), "a");
    stack.status_when("their release to be live", |now| now["release"] != status["release"]);
    stack.drop_template(&b).succeeds_by("hotswap");
}

#[test]
fn the_first_template_sent_again_is_live_again_by_either_route() {
    let stack = Deployer::shared().stack("a-b-a");
    let a = stack.app(&["Api"], "a");
    stack.create(&a);
    for (again, route) in [(a.clone(), "hotswap"), (with_queue(a), "change_set")] {
        stack.drop_template(&stack.app(&["Api"], "b")).succeeds_by("hotswap");
        stack.drop_template(&again).succeeds_by(route);
        assert_eq!([stack.serves("Api"), stack.call("Api")["build"].take()], ["a", "a"]);
    }
    assert_eq!(stack.ok("drift", &[])["drifted"], json!([]));
}

#[test]
fn a_failed_settle_leaves_the_release_live_and_can_be_tried_again() {
    let stack = Deployer::shared().stack("settle-fails");
    stack.create(&stack.app(&["Api"], "a"));
    stack.drop_code("Api", "b").succeeds_by("hotswap");
    let refusal =
        json!({"kind": "error", "status": 400, "code": "ValidationError", "message": "not today"});
    stack.fault("ExecuteChangeSet", "", Some(1), refusal);
    let status = stack.fails("settle", &[]);
    assert_contains(&status["settle_error"]["message"], "not today");
    assert_eq!(
        [&status["settled"], &status["state"], &stack.serves("Api")],
        [&json!(false), &json!("succeeded"), &json!("b")]
    );
    assert_eq!(stack.change_sets(), 0);
    assert_eq!(stack.ok("settle", &[])["settle_error"], json!(null));
}

#[test]
fn a_pin_outlasts_the_code_that_it_replaced_whoever_deploys_that() {
    let stack = Deployer::shared().stack("pins");
    let a = stack.app(&["Api"], "a");
    stack.create(&a);
    let version = stack.drop_code("Api", "pinned");
    version.succeeds_by("hotswap");
    stack.ok("settle", &[]);
    assert_contains(&stack.recorded_template(), &version.version);

    stack.drop_template(&with_queue(a.clone())).succeeds_by("change_set");
    assert_eq!(stack.serves("Api"), "pinned");
    assert_eq!(stack.deploy_elsewhere(&a, &[]), "UPDATE_COMPLETE");
    stack.status_when("the pin to be back", |status| {
        status["recent"][0]["cause"] == "repin" && status["state"] == "succeeded"
    });
    assert_eq!(
        [stack.serves("Api"), stack.status()["pins"].take()],
        [json!("pinned"), json!(["Api"])]
    );
    assert!(!stack.has_resource("Queue"));

    assert_eq!(
        [stack.ok("unpin", &["Api"])["pins"].take(), stack.serves("Api")],
        [json!([]), json!("a")]
    );
    assert_eq!(stack.fails("unpin", &["Api"])["error"]["code"], "not_pinned");
    stack.drop_code("Api", "pinned-again").succeeds_by("hotswap");
    stack.drop_template(&stack.app(&["Api"], "other")).succeeds_by("hotswap");
    assert_eq!([stack.serves("Api"), stack.status()["pins"].take()], [json!("other"), json!([])]);
}

#[test]
fn someone_elses_update_before_a_settle_becomes_what_runs() {
    let stack = Deployer::shared().stack("overruled");
    let a = stack.app(&["Api"], "a");
    stack.create(&a);
    stack.drop_template(&stack.app(&["Api"], "b")).succeeds_by("hotswap");
    // CloudFormation sees no change to the function, and would leave `b`.
    stack.deploy_elsewhere(&with_queue(a), &[]);
    stack.status_when("their update to be followed", |status| status["settled"] == true);
    assert_eq!([stack.serves("Api"), stack.call("Api")["build"].take()], ["a", "a"]);
}

#[test]
fn variables_that_another_tool_has_set_outlast_a_code_drop_and_its_settle() {
    let stack = Deployer::shared().stack("their-variables");
    stack.create(&stack.app(&["Api"], "a"));
    stack.edit_variables("Api", &[("APP_THEIRS", "1")]);
    stack.drop_code("Api", "b").succeeds_by("hotswap");
    stack.ok("settle", &[]);
    assert_eq!(stack.call("Api:live")["env"], json!({"APP_THEIRS": "1"}));
}

#[test]
fn a_stack_that_is_deleted_and_made_again_is_another_stack() {
    let stack = Deployer::shared().stack("reborn");
    let a = stack.app(&["Api"], "a");
    stack.create(&a);
    stack.drop_code("Api", "pinned").succeeds_by("hotswap");
    let delete = || {
        block_on(
            stack.deployer.cloud.aws.cloudformation().delete_stack().stack_name("reborn").send(),
        )
        .unwrap();
        until("the stack to go", || stack.describe().is_none());
    };
    delete();
    stack.deploy_elsewhere(&a, &[]);
    stack.drop_code("Api", "b").ends(Rejected, "not_adopted");
    assert_eq!([stack.serves("Api"), stack.status()["release"].take()], [json!("a"), json!(null)]);
    delete();
    stack.create(&a);
    assert_eq!([stack.serves("Api"), stack.status()["pins"].take()], [json!("a"), json!([])]);
}
