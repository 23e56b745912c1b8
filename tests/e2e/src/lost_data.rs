//! After a failed probe the old code serves at once, but no data is deleted without approval.

use hotdrop_protocol::report::State::*;
use serde_json::{Value, json};

use crate::harness::{Deployer, Dropped, Stack, assert_contains, destructive_changes, template::*};

/// Asserts that the return from a failed probe waits, because it would delete this resource.
#[track_caller]
fn assert_waits_to_delete(report: &Value, resource: &str) {
    assert_eq!(report["state"], json!(AwaitingApproval), "{report:#}");
    assert_eq!(report["error"]["code"], "probe_failed", "{report:#}");
    assert_contains(&report["error"]["message"], resource);
    assert_eq!(destructive_changes(report), [resource]);
}

/// Drops a new table with code that fails its probe, and writes to the table before the probe ends.
/// The table has the stack's name.
fn drop_table_with_wrong_code<'a>(stack: &'a Stack<'a>) -> Dropped<'a> {
    let cloud = &stack.deployer.cloud;
    stack.probe("Api");
    stack.fault("Invoke", "Api", Some(1), json!({"kind": "delay", "seconds": 4}));
    let template = with_resource(stack.app(&["Api"], "wrong"), "Table", table(&stack.name));
    let dropped = stack.drop_template(&template);
    cloud.put_item(&stack.name);

    let report = dropped.comes_to_rest();
    assert_eq!(stack.serves("Api"), "a");
    assert!(cloud.has_item(&stack.name), "the table was deleted unasked: {}", report["state"]);
    assert_waits_to_delete(&report, "Table");
    dropped
}

#[test]
fn the_return_from_a_failed_probe_deletes_a_new_table_only_once_that_is_approved() {
    let stack = Deployer::shared().stack("return-approved");
    stack.create(&stack.app(&["Api"], "a"));
    let release = stack.status()["release"].take();
    let caller = stack.caller("Api");

    let report = drop_table_with_wrong_code(&stack).decide("approve");
    assert_eq!([&report["state"], &report["error"]["code"]], ["rolled_back", "probe_failed"]);
    assert!(!stack.has_resource("Table"));
    assert_eq!(stack.status()["release"], release);
    caller.assert_served(&["a", "wrong", "a"]);
}

#[test]
fn a_rejected_return_keeps_the_new_table_and_the_old_code_and_needs_attention() {
    let stack = Deployer::shared().stack("return-rejected");
    stack.create(&stack.app(&["Api"], "a"));
    let caller = stack.caller("Api");

    assert_eq!(drop_table_with_wrong_code(&stack).decide("reject")["state"], "needs_attention");
    stack.await_rest();
    assert!(stack.deployer.cloud.has_item("return-rejected"));
    caller.assert_served(&["a", "wrong", "a"]);
}

#[test]
fn the_return_from_an_overwritten_nested_template_deploys_the_one_that_it_replaced() {
    let stack = Deployer::shared().stack("return-child");
    let cloud = &stack.deployer.cloud;
    // A nested stack's own name is random, so the function cannot be named after it.
    let name = json!(stack.function_name("Api"));
    let child =
        |build| with_property(stack.app(&["Api"], build), "Api", "FunctionName", name.clone());
    stack.upload_child(&child("a"));
    stack.create(&with_resource(json!({}), "Child", stack.child()));
    stack.probe("Child/Api");
    let caller = stack.caller("Api");

    let dropped =
        stack.upload_child(&with_resource(child("wrong"), "Queue", named_queue("return-child")));
    let report = dropped.comes_to_rest();
    assert_eq!(stack.serves("Api"), "a", "the deployment is {}", report["state"]);
    assert_waits_to_delete(&report, "Child/Queue");
    assert!(cloud.queue_attribute("return-child", "QueueArn").is_some());

    assert_eq!(dropped.decide("approve")["state"], "rolled_back");
    assert_eq!(cloud.queue_attribute("return-child", "QueueArn"), None);
    assert_eq!(stack.call("Api")["build"], "a");
    assert_eq!(stack.ok("drift", &[])["drifted"], json!([]));
    caller.assert_served(&["a", "wrong", "a"]);
}

#[test]
fn what_a_rejected_return_has_left_is_removed_by_no_settle_but_by_the_old_template_again() {
    let stack = Deployer::shared().stack("return-later");
    let app = stack.app(&["Api"], "a");
    stack.create(&app);
    let caller = stack.caller("Api");
    drop_table_with_wrong_code(&stack).decide("reject");

    stack.drop_code("Api", "a2").succeeds_by("hotswap");
    let refusal = stack.fails("settle", &[])["settle_error"].take();
    assert_eq!(refusal["code"], "settle_destructive");
    assert_contains(&refusal["message"], "Table");
    assert!(stack.deployer.cloud.has_item("return-later"));

    assert_eq!(stack.drop_template(&app).decide("approve")["state"], "succeeded");
    assert!(!stack.has_resource("Table"));
    assert_eq!(stack.status()["settled"], true);
    caller.assert_served(&["a", "wrong", "a", "a2"]);
}

#[test]
fn a_fix_that_keeps_the_failed_releases_version_id_does_not_bring_its_code_back() {
    let stack = Deployer::shared().stack("return-fixed");
    stack.create(&stack.app(&["Api"], "a"));
    let caller = stack.caller("Api");
    let failed = drop_table_with_wrong_code(&stack);

    let fixed = aliased(&["Api"], &stack.code("fixed"), "wrong");
    stack
        .drop_template(&with_resource(fixed, "Table", table(&stack.name)))
        .succeeds_by("change_set");
    failed.ends(Superseded, "probe_failed");
    assert!(stack.deployer.cloud.has_item("return-fixed"));
    assert_eq!(stack.ok("drift", &[])["drifted"], json!([]));
    caller.assert_served(&["a", "wrong", "a", "fixed"]);
}
