//! Where the deployer cannot go on, the status says why, and whoever waits is told.

use hotdrop_cloud::{
    functions::Functions,
    objects::{Condition, Objects},
};
use hotdrop_protocol::{release::ObjectRef, report::State::*};
use serde_json::{Value, json};

use crate::{
    harness::{Deployer, Folder, LocalCloud, Stack, assert_contains, block_on, template::*, until},
    self_deployment::build,
    standalone::definition,
};

fn state_object(target: &Stack) -> ObjectRef {
    ObjectRef {
        bucket: target.deployer.output("StateBucket").to_owned(),
        key: format!("targets/{}/state.json", target.target),
        version: None,
    }
}

/// Overwrites the target's state, and returns what was there before.
fn replace_state(target: &Stack, body: impl Into<Vec<u8>>) -> Vec<u8> {
    let (aws, object) = (&target.deployer.cloud.aws, state_object(target));
    let before = block_on(Objects::get(aws, &object, u64::MAX)).unwrap().unwrap();
    block_on(aws.put(&object.bucket, &object.key, body.into().into(), Condition::Always)).unwrap();
    before.body.to_vec()
}

fn delete_state(target: &Stack) {
    block_on(Objects::delete(&target.deployer.cloud.aws, &state_object(target))).unwrap();
}

fn stack_at_rest<'a>(deployer: &'a Deployer, name: &str) -> Stack<'a> {
    let stack = deployer.stack(name);
    stack.create(&stack.app(&["Api"], "a"));
    stack.await_rest();
    stack
}

#[track_caller]
fn await_event(stack: &Stack, kind: &str) -> Value {
    let find = || {
        let mut events = stack.deployer.cloud.events().into_iter();
        events
            .find(|event| event["detail-type"] == kind && event["detail"]["target"] == stack.target)
    };
    until(kind, || find().is_some());
    find().unwrap()["detail"].take()
}

/// Pushes the build `b`, and checks that every way to look at the target tells of the block.
#[track_caller]
fn push_into_block(stack: &Stack, code: &str, withdrawal: &str) {
    let (deployer, folder) = (stack.deployer, Folder::new());
    let template = folder.write("template.json", &stack.app(&["Api"], "b"));
    let pushed = deployer.run(&["push", &template, "--target", &stack.target, "--json"]);
    let document = pushed.json();
    assert_eq!(pushed.code, 1, "{document:#}");
    assert_eq!([&document["blocked"]["code"], &document["error"]["code"]], [code; 2]);
    assert_eq!(document["state"], "queued");
    let message = document["blocked"]["message"].as_str().unwrap();
    assert_eq!(document["error"]["message"], message);
    assert_contains(&document["error"]["hint"], withdrawal);
    assert_contains(&pushed.stderr, message);
    assert_contains(&pushed.stderr, "continues automatically once the cause is fixed");

    assert_eq!(await_event(stack, "Target Blocked")["blocked"]["code"], code);
    assert_contains(&deployer.run(&["status", &stack.target]).stdout, message);
    assert_contains(&deployer.run(&["status"]).stdout, "blocked");
    let doctor = deployer.run(&["doctor"]);
    assert_eq!(doctor.code, 1, "{}", doctor.stdout);
    assert_contains(&doctor.stdout, message);
}

#[track_caller]
fn await_recovery(stack: &Stack) {
    stack.status_when("the queued drop to deploy", |status| {
        status["blocked"].is_null() && status["state"] == "succeeded" && stack.serves("Api") == "b"
    });
    await_event(stack, "Target Unblocked");
    stack.deployer.ok(&["doctor"]);
}

fn deny(stack: &Stack, operation: &str) -> String {
    let denied = json!({"kind": "error", "status": 403, "code": "AccessDenied", "message": "no"});
    stack.fault(operation, "", None, denied)
}

#[test]
fn a_denied_call_blocks_the_target_until_the_right_is_back() {
    let deployer = Deployer::on_own_cloud(&[]);
    let stack = stack_at_rest(&deployer, "denied");
    let fault = deny(&stack, "DescribeStacks");
    push_into_block(&stack, "aws_error", "`hotdrop cancel stacks/denied` withdraws it");
    assert_eq!(stack.ok("status", &[])["blocked"]["code"], "aws_error");
    deployer.cloud.remove_fault(&fault);
    await_recovery(&stack);
}

#[test]
fn a_push_does_not_end_on_a_block_whose_cause_was_just_fixed() {
    let deployer = Deployer::on_own_cloud(&[]);
    let (stack, folder) = (stack_at_rest(&deployer, "fixed"), Folder::new());
    let template = folder.write("template.json", &stack.app(&["Api"], "c"));
    let fault = deny(&stack, "DescribeStacks");
    stack.drop_template(&stack.app(&["Api"], "b"));
    stack.status_when("the block", |status| status["blocked"].is_object());
    deployer.cloud.remove_fault(&fault);
    // The delay makes sure that the command reads the old status first.
    stack.event_fault("s3", Some(1), json!({"kind": "late", "seconds": 2}));
    deployer.ok(&["push", &template, "--target", "fixed"]);
    assert_eq!(stack.serves("Api"), "c");
}

#[test]
fn a_damaged_state_blocks_the_target_until_it_is_restored() {
    let deployer = Deployer::on_own_cloud(&[]);
    let stack = stack_at_rest(&deployer, "damaged");
    let intact = replace_state(&stack, "{ damaged");
    push_into_block(&stack, "damaged_state", "delete its object");
    let status = stack.fails("status", &[]);
    assert_eq!([&status["blocked"]["code"], &status["error"]["code"]], ["damaged_state"; 2]);
    assert_contains(&status["error"]["hint"], "hotdrop");
    replace_state(&stack, intact);
    await_recovery(&stack);
}

#[test]
fn one_damaged_state_harms_no_other_target() {
    let deployer = Deployer::on_own_cloud(&[]);
    let (damaged, healthy) = (stack_at_rest(&deployer, "bad"), stack_at_rest(&deployer, "good"));
    replace_state(&damaged, "{ damaged");

    let listed = deployer.ok(&["status"])["targets"].take();
    assert_eq!([&listed[0]["target"], &listed[1]["target"]], ["stacks/bad", "stacks/good"]);
    assert_eq!(listed[0]["blocked"]["code"], "damaged_state");
    assert_eq!(listed[1]["blocked"], Value::Null);
    let drift = deployer.fails(&["drift"]);
    assert_eq!(drift["targets"][0]["target"], "stacks/good");
    assert_eq!(drift["errors"][0]["target"], "stacks/bad");
    assert_eq!(drift["errors"][0]["error"]["code"], "damaged_state");

    let app = state_object(&deployer.app("bad"));
    block_on(deployer.cloud.aws.put(&app.bucket, &app.key, "{".into(), Condition::Always)).unwrap();
    assert_contains(&deployer.run(&["doctor"]).stdout, "apps/bad: ");

    deployer.itself().ok("import", &[]);
    let folder = Folder::new();
    deployer.ok(&["push", &build(&folder, "good", ""), "--target", "self"]);
    healthy.drop_code("Api", "b").succeeds_by("hotswap");
}

#[test]
fn a_lost_state_replays_no_drop_and_blocks_the_target_until_it_is_imported() {
    let deployer = Deployer::on_own_cloud(&[]);
    let function = deployer.function("destroyed");
    function.upload("function.json", definition(json!({})));
    function.upload("code.zip", package("a")).succeeds_by("hotswap");
    function.ok("destroy", &["--yes"]);
    let stack = stack_at_rest(&deployer, "forgotten");
    stack.drop_code("Api", "regretted").succeeds_by("hotswap");
    stack.ok("rollback", &[]);
    stack.await_rest();

    delete_state(&function);
    delete_state(&stack);
    let mark = deployer.cloud.mark();
    deployer.cloud.fire_schedule();
    stack.status_when("the block", |status| status["blocked"]["code"] == "damaged_state");
    assert_eq!(stack.ok("import", &[])["blocked"], Value::Null);
    stack.await_rest();
    assert_eq!(stack.serves("Api"), "a");
    assert!(!stack.writes_since(mark).contains(&"UpdateFunctionCode".to_owned()));

    stack.drop_code("Api", "b").succeeds_by("hotswap");
    assert_eq!(stack.serves("Api"), "b");
    assert!(block_on(Functions::get(&deployer.cloud.aws, "destroyed", None)).unwrap().is_none());
}

#[test]
fn an_inline_function_out_of_the_deployers_reach_holds_nothing_up() {
    let options = ["--schedule", "rate(1 day)", "--functions", "shop-*"];
    let deployer = Deployer::install(LocalCloud::start(&[]), &options);
    let stack = deployer.stack("shop");
    let inline = function("Inline", &json!({"ZipFile": source("inline")}));
    let template = with_resource(stack.app(&["Api"], "a"), "Inline", inline);
    stack.create(&with_property(template, "Inline", "FunctionName", json!("elsewhere")));
    stack.drop_code("Api", "b").reaches(Succeeded);
    assert_eq!(stack.serves("Api"), "b");
    stack.ok("destroy", &["--yes"]);
    assert!(stack.describe().is_none());
}

#[test]
fn half_of_a_new_function_says_what_it_waits_for() {
    let function = Deployer::shared().function("half");
    let waiting = function.upload("code.zip", package("a")).reaches(Queued);
    let reason = waiting["waiting_for"].as_str().expect("a reason");
    assert_contains(&function.deployer.run(&["status", &function.target]).stdout, reason);
}

#[test]
fn a_key_that_is_nearly_right_is_rejected_and_any_other_is_listed() {
    let stack = Deployer::shared().stack("stray");
    stack.create(&stack.app(&["Api"], "a"));
    for (key, right) in [
        ("Template.yaml", "template.yaml"),
        ("code/Api.ZIP", "code/Api.zip"),
        ("code/Api.tar", "code/Api.zip"),
    ] {
        assert_contains(&stack.upload(key, package("b")).ends(Rejected, "unknown_key"), right);
    }
    stack.upload("notes.txt", "remember the milk");
    stack
        .status_when("the stray key", |status| status["ignored"].to_string().contains("notes.txt"));
    assert_contains(&stack.deployer.run(&["status", "stray"]).stdout, "notes.txt");
    assert_eq!(stack.serves("Api"), "a");
}
