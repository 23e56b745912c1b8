//! A settle only records what already runs. One that would do more is not executed.

use hotdrop_protocol::report::State::*;
use serde_json::json;

use crate::harness::{Deployer, Stack, assert_contains, destructive_changes, template::*};

/// Asks for a settle, and asserts that it is refused with this code and a message that names this
/// resource. `check_unharmed` runs first, so that a failure shows what an executed settle has done.
#[track_caller]
fn assert_settle_refused(stack: &Stack, code: &str, resource: &str, check_unharmed: impl FnOnce()) {
    let stamp = stack.describe().unwrap().stamp;
    let settle = stack.deployer.run(&["settle", &stack.target, "--json"]);
    check_unharmed();
    let status = settle.json();
    assert_eq!(settle.code, 1, "{status:#}");
    assert_eq!(status["settle_error"]["code"], code, "{status:#}");
    assert_contains(&status["settle_error"]["message"], resource);
    assert_eq!(status["settled"], false);
    assert_eq!(stack.describe().unwrap().stamp, stamp, "the stack was updated");
    assert_eq!(stack.change_sets(), 0);
}

#[test]
fn a_number_that_only_yaml_can_spell_keeps_its_value_when_a_pin_is_settled() {
    let stack = Deployer::shared().stack("octal");
    let cloud = &stack.deployer.cloud;
    let template = format!(
        "Mappings:
  Partner:
    prod: {{Account: 012345670123}}
Resources:
  Queue:
    Type: AWS::SQS::Queue
    Properties:
      QueueName: !Join ['-', [octal, !FindInMap [Partner, prod, Account]]]
  Api: {}
  ApiVersion:
    Type: AWS::Lambda::Version
    Properties: {{FunctionName: !Ref Api}}
  ApiAlias:
    Type: AWS::Lambda::Alias
    Properties: {{Name: live, FunctionName: !Ref Api, FunctionVersion: !GetAtt ApiVersion.Version}}
",
        function("Api", &stack.code("a"))
    );
    stack.upload("template.yaml", template).succeeds_by("change_set");
    // YAML 1.1 reads a number with a leading zero as octal.
    let queue = format!("octal-{}", 0o12_345_670_123);
    cloud.send_message(&queue);
    let caller = stack.caller("Api");

    stack.drop_code("Api", "b").succeeds_by("hotswap");
    assert_eq!(stack.ok("settle", &[])["settled"], true);
    assert!(cloud.has_message(&queue), "the settle has replaced the queue");
    caller.assert_served(&["a", "b"]);
}

#[test]
fn a_changed_stack_output_replaces_a_queue_only_after_approval_and_never_in_a_settle() {
    let deployer = Deployer::shared();
    let (producer, stack) = (deployer.stack("names-queue"), deployer.stack("named-by-output"));
    let set_output = |name: &str| {
        let mut template = with_resource(json!({}), "Topic", json!({"Type": "AWS::SNS::Topic"}));
        template["Outputs"] = json!({"Name": {"Value": name}});
        producer.deploy_elsewhere(&template, &[]);
    };
    set_output("named-first");
    let name = json!({"Fn::GetStackOutput": {"StackName": "names-queue", "OutputName": "Name"}});
    let template = with_resource(stack.app(&["Api"], "a"), "Queue", named_queue(name));
    stack.create(&template);
    deployer.cloud.send_message("named-first");
    let caller = stack.caller("Api");
    stack.drop_code("Api", "b").succeeds_by("hotswap");

    set_output("named-second");
    assert_settle_refused(&stack, "settle_destructive", "Queue", || {
        assert!(deployer.cloud.has_message("named-first"), "the settle has replaced the queue");
    });

    let dropped = stack.drop_template(&template);
    let waiting = dropped.reaches(AwaitingApproval);
    assert_eq!(waiting["route"], "change_set");
    assert_eq!(destructive_changes(&waiting), ["Queue"]);
    assert!(deployer.cloud.has_message("named-first"), "the queue was replaced unasked");
    assert_eq!(dropped.decide("approve")["state"], "succeeded");
    assert!(deployer.cloud.queue_attribute("named-second", "QueueArn").is_some());
    assert_eq!(stack.status()["settled"], true);
    caller.assert_served(&["a", "b"]);
}

#[test]
fn a_settle_does_not_move_an_alias_that_was_pointed_at_other_code_by_hand() {
    let stack = Deployer::shared().stack("settle-moved-alias");
    stack.create(&stack.app(&["Api"], "a"));
    stack.drop_code("Api", "b").succeeds_by("hotswap");
    stack.move_alias("Api", "1");

    let caller = stack.caller("Api");
    assert_settle_refused(&stack, "settle_refused", "Api", || caller.assert_served(&["a"]));

    stack.ok("drift", &["--repair"]);
    let caller = stack.caller("Api");
    let status = stack.ok("settle", &[]);
    assert_eq!([&status["settled"], &status["settle_error"]], [&json!(true), &json!(null)]);
    caller.assert_served(&["b"]);
}
