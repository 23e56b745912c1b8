//! A command does what a person under stress means by it, and its answer says what has happened.

use hotdrop_cloud::objects::Objects;
use hotdrop_protocol::{release::ObjectRef, report::State::*};
use serde_json::json;

use crate::{
    harness::{Deployer, Folder, Stack, assert_contains, block_on, template::*, until},
    standalone::definition,
};

/// A stack that ran the build `a`, and now runs `b`.
fn hotswapped<'a>(deployer: &'a Deployer, name: &str) -> Stack<'a> {
    let stack = deployer.stack(name);
    stack.create(&stack.app(&["Api"], "a"));
    stack.drop_code("Api", "b").succeeds_by("hotswap");
    stack
}

/// Such a stack in the middle of a slow settle, during which drops stay queued.
fn settling(name: &str) -> Stack<'static> {
    let stack = Deployer::shared().stack(name);
    stack.create(&stack.app(&["Api"], "a"));
    stack.fault("ExecuteChangeSet", "", Some(1), json!({"kind": "slow_stack", "seconds": 8}));
    stack.set_policy(json!({"settle_after": "0s"}));
    stack.drop_code("Api", "b").succeeds_by("hotswap");
    await_settle_start(&stack);
    stack
}

fn await_settle_start(stack: &Stack) {
    until("the settle", || stack.describe().unwrap().status == "UPDATE_IN_PROGRESS");
}

#[track_caller]
fn assert_settles_on(stack: &Stack, build: &str) {
    stack.status_when("the settle's end", |status| status["settled"] == true);
    stack.await_rest();
    assert_eq!(stack.serves("Api"), build);
}

#[test]
fn cancel_withdraws_a_queued_drop() {
    let stack = settling("withdrawn");
    let queued = stack.drop_code("Api", "regretted");
    queued.reaches(Queued);
    assert_eq!(stack.ok("cancel", &[])["state"], "rejected");
    queued.ends(Rejected, "cancelled");
    assert_settles_on(&stack, "b");
}

#[test]
fn rollback_supersedes_a_queued_drop() {
    let stack = settling("overtaken");
    let queued = stack.drop_code("Api", "regretted");
    queued.reaches(Queued);
    stack.ok("rollback", &[]);
    queued.reaches(Superseded);
    assert_settles_on(&stack, "a");
}

#[test]
fn rollback_stops_a_canary_and_returns_to_the_release_before_it() {
    let stack = hotswapped(Deployer::shared(), "canary-rollback");
    stack.set_policy(json!({"canary": {"steps": [50], "interval": "1h"}}));
    let canary = stack.drop_code("Api", "regretted");
    canary.reaches(Verifying);
    stack.ok("rollback", &[]);
    canary.reaches(Superseded);
    let alias = stack.deployer.cloud.aws.lambda().get_alias().name("live");
    let alias = block_on(alias.function_name(stack.function_name("Api")).send()).unwrap();
    let weights = alias.routing_config().and_then(|routing| routing.additional_version_weights());
    assert!(weights.is_none_or(|weights| weights.is_empty()), "{weights:?}");
    assert_eq!(stack.serves("Api"), "b");
}

#[test]
fn rollback_skips_a_release_that_runs_the_same() {
    let stack = Deployer::shared().stack("reformatted");
    stack.create(&stack.app(&["Api"], "a"));
    let regretted = stack.app(&["Api"], "regretted");
    stack.drop_template(&regretted).succeeds_by("hotswap");
    stack.upload("template.json", regretted.to_string()).reaches(Succeeded);
    stack.ok("rollback", &[]);
    assert_eq!(stack.serves("Api"), "a");
}

#[test]
fn a_deleted_drop_never_goes_live() {
    let stack = settling("deleted-drop");
    let deleted = stack.drop_code("Api", "regretted");
    deleted.reaches(Queued);
    let key = format!("{}/code/Api.zip", stack.target);
    let object = ObjectRef { bucket: stack.bucket().to_owned(), key, version: None };
    block_on(Objects::delete(&stack.deployer.cloud.aws, &object)).unwrap();
    assert_settles_on(&stack, "b");
    stack.upload("code/Api.zip", "no zip").reaches(Rejected);
    deleted.ends(Rejected, "cancelled");
    assert_settles_on(&stack, "b");
}

#[test]
fn destroy_ends_the_push_of_a_queued_drop() {
    let (stack, folder) = (settling("doomed"), Folder::new());
    let template = folder.write("template.json", &stack.app(&["Api"], "c"));
    std::thread::scope(|scope| {
        let push = scope.spawn(|| stack.deployer.fails(&["push", &template, "--target", "doomed"]));
        stack.status_when("the drop", |status| status["state"] == "queued");
        stack.ok("destroy", &["--yes"]);
        assert_eq!(push.join().unwrap()["state"], "superseded");
    });
    assert!(stack.describe().is_none());
}

#[test]
fn a_settle_succeeds_though_a_drop_lands_right_behind_it() {
    let stack = hotswapped(Deployer::shared(), "followed");
    stack.fault("ExecuteChangeSet", "", Some(1), json!({"kind": "slow_stack", "seconds": 4}));
    std::thread::scope(|scope| {
        scope.spawn(|| stack.ok("settle", &[]));
        await_settle_start(&stack);
        let behind = stack.drop_code("Api", "c");
        behind.reaches(Queued);
        behind.succeeds_by("hotswap");
    });
}

#[test]
fn better_code_is_deployed_with_the_definition_of_a_failed_first_deployment() {
    let function = Deployer::shared().function("second_try");
    function.set_policy(json!({"probes": {"Function": {"expect": {"ok": true}}}}));
    function.upload("function.json", definition(json!({"aliases": ["live"], "memory_size": 256})));
    let first = function.upload("code.zip", package("wrong")).comes_to_rest();
    assert_eq!(first["error"]["code"], "probe_failed");
    function.upload("code.zip", package("b")).reaches(Succeeded);
    let answer = function.call(":live");
    assert_eq!([&answer["build"], &answer["memory"]], [&json!("b"), &json!(256)]);
}

#[test]
fn an_error_after_a_rollback_is_recorded_does_not_fail_the_command() {
    let stack = hotswapped(Deployer::shared(), "recorded");
    let cloud = &stack.deployer.cloud;
    let fault = cloud.add_fault(json!({
        "match": {"operation": "PutObject", "resource": "*/status/stacks/recorded.json", "caller": "hotdrop-invoke"},
        "times": null,
        "effect": {"kind": "error", "status": 503, "code": "ServiceUnavailable", "message": "later"},
    }));
    assert_eq!(stack.ok("rollback", &[])["state"], "succeeded");
    assert!(cloud.times_fired(&fault) > 0);
    assert_eq!(stack.serves("Api"), "a");
}

#[test]
fn a_command_whose_answer_is_lost_says_that_it_may_have_been_recorded() {
    // The faults would hit the commands of other tests.
    let deployer = Deployer::on_own_cloud(&[]);
    let stack = hotswapped(&deployer, "unanswered");
    let assert_warns = |code: &str| {
        let error = stack.fails("rollback", &[])["error"].take();
        assert_eq!(error["code"], code);
        assert_contains(&error["message"], "may have been recorded");
        assert_contains(&error["hint"], "`hotdrop status stacks/unanswered` before");
    };
    let matches = json!({"operation": "Invoke", "resource": "hotdrop-invoke"});
    deployer.cloud.add_fault(json!({"match": matches, "effect": {"kind": "lose_reply"}}));
    assert_warns("aws_error");
    assert_eq!(stack.serves("Api"), "a");

    stack.fault("UpdateAlias", "Api", Some(1), json!({"kind": "kill_caller", "when": "after"}));
    assert_warns("deployer_failed");
}
