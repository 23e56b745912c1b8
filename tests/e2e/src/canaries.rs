//! A release that needs a change set does not skip its canary, and the plan says where it must.

use hotdrop_protocol::report::State::{RolledBack, Verifying};
use serde_json::{Value, json};

use crate::harness::{Deployer, Folder, Stack, assert_contains, template::*};

fn by_sam(stack: &Stack, build: &str) -> Value {
    let code = stack.code(build);
    json!({"Transform": "AWS::Serverless-2016-10-31", "Resources": {"Api": {
        "Type": "AWS::Serverless::Function",
        "Properties": {
            "FunctionName": stack.function_name("Api"), "Role": ROLE, "Runtime": "python3.12",
            "Handler": "index.handler", "AutoPublishAlias": "live",
            "CodeUri": {"Bucket": code["S3Bucket"], "Key": code["S3Key"]},
        },
    }}})
}

#[test]
fn code_and_an_output_move_no_traffic_while_the_alarm_fires() {
    let deployer = Deployer::shared();
    let stack = deployer.stack("canary-held");
    stack.create(&stack.app(&["Api"], "a"));
    let script = "cloudwatch.put_metric_alarm(AlarmName='held', Namespace='app', MetricName='Errors', Statistic='Sum', \
                  Period=60, EvaluationPeriods=1, Threshold=1, ComparisonOperator='GreaterThanThreshold')\n\
                  cloudwatch.set_alarm_state(AlarmName='held', StateValue='ALARM', StateReason='a test')";
    deployer.cloud.boto3("cloudwatch", script, &[]);
    stack.set_policy(json!({"canary": {"steps": [10], "interval": "1s", "alarms": ["held"]}}));
    let mut next = with_queue(stack.app(&["Api"], "b"));
    next["Outputs"] = json!({"Queue": {"Value": {"Ref": "Queue"}}});
    stack.set_policy(json!({"stateless_types": ["AWS::SQS::*"]}));
    let callers = stack.caller("Api");
    stack.drop_template(&next).ends(RolledBack, "alarm");
    callers.assert_served(&["a"]);
    assert!(!stack.has_resource("Queue"));
    assert_eq!(stack.call("Api")["build"], "a");
}

#[test]
fn sams_alias_waits_for_the_canary_whose_code_uses_the_new_queue() {
    let stack = Deployer::shared().stack("canary-sam");
    stack.create(&by_sam(&stack, "a"));
    let before = stack.ok("status", &[])["release"].take();
    stack.set_policy(json!({"canary": {"steps": [50], "interval": "4s"}}));
    let variables = json!({"Variables": {"APP_QUEUE": {"Ref": "Queue"}}});
    let dropped = stack.drop_template(&with_queue(with_property(
        by_sam(&stack, "b"),
        "Api",
        "Environment",
        variables,
    )));
    let mark = stack.deployer.cloud.mark();
    assert_eq!(dropped.reaches(Verifying)["plan"]["canary_follows"], json!(["Api"]));
    let during = stack.status_when("the canary", |status| status["canary"]["percent"] == 50);
    assert_eq!(during["release"], before);
    assert!(stack.has_resource("Queue"));
    dropped.succeeds_by("change_set");
    assert_eq!(stack.writes_since(mark).iter().filter(|call| *call == "UpdateAlias").count(), 2);
    assert_eq!(stack.ok("settle", &[])["settled"], true);
    let answer = stack.call("Api:live");
    assert_eq!(
        (&answer["build"], &answer["env"]["APP_QUEUE"]),
        (&json!("b"), &json!(stack.physical_id("Queue")))
    );
}

#[test]
fn the_plan_names_each_function_that_can_get_no_canary() {
    let (deployer, folder) = (Deployer::shared(), Folder::new());
    let stack = deployer.stack("canary-skipped");
    let app = |build: &str| {
        let bare = function("Bare", &stack.code(build));
        with_resource(stack.app(&["Api", "Worker"], build), "Bare", bare)
    };
    stack.create(&app("a"));
    stack.set_policy(json!({"canary": {"steps": [10], "interval": "1m"}}));
    let next = with_property(app("b"), "Worker", "Role", json!(format!("{ROLE}-other")));
    let plan =
        deployer.ok(&["plan", &folder.write("template.json", &next), "--target", &stack.name]);
    assert_eq!(plan["canary_follows"], json!(["Api"]));
    assert_contains(
        &plan["warnings"],
        "Worker gets no canary, since Lambda cannot split traffic between versions that differ in `Role`",
    );
    assert_contains(&plan["warnings"], "Bare gets no canary, since none of its aliases");
}
