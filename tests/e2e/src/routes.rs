//! Each route, from nothing but an upload to what the function answers.

use hotdrop_protocol::{function::Setting, report::State};
use serde_json::{Value, json};

use crate::harness::{Deployer, assert_contains, template::*, until};

#[test]
fn a_template_creates_then_hotswaps_then_goes_by_change_set() {
    let stack = Deployer::shared().stack("routes");
    stack.create(&stack.app(&["Api"], "a"));
    assert_eq!(stack.serves("Api"), "a");

    let mark = stack.deployer.cloud.mark();
    let b = stack.app(&["Api"], "b");
    stack.drop_template(&b).succeeds_by("hotswap");
    assert_eq!(stack.serves("Api"), "b");
    assert_eq!(stack.writes_since(mark), ["UpdateFunctionCode", "UpdateAlias"]);
    assert_eq!(stack.status()["settled"], false);

    let mark = stack.deployer.cloud.mark();
    stack.upload("template.json", b.to_string()).succeeds_by("noop");
    assert!(stack.writes_since(mark).is_empty());

    stack.drop_template(&with_queue(stack.app(&["Api"], "c"))).succeeds_by("change_set");
    assert_eq!(stack.serves("Api"), "c");
    assert!(stack.has_resource("Queue"));
    assert_eq!(stack.status()["settled"], true);
}

#[test]
fn a_plan_does_not_take_a_stack_that_was_created_meanwhile_for_deleted() {
    let stack = Deployer::shared().stack("just-created");
    let (cloud, template) = (&stack.deployer.cloud, stack.app(&["Api"], "a"));
    let state = json!({"operation": "GetObject", "resource": "*/just-created/state.json", "caller": "hotdrop-invoke"});
    let effect = json!({"kind": "delay", "seconds": 8});
    let slow_read = cloud.add_fault(json!({"match": state, "times": 1, "effect": effect}));
    let command = json!({"command": "plan", "target": stack.target, "template": template});
    let plan = std::thread::scope(|scope| {
        let planning = scope.spawn(|| stack.deployer.ask(&command));
        until("the plan to read the state", || cloud.times_fired(&slow_read) == 1);
        stack.create(&template);
        planning.join().unwrap()
    });
    assert_eq!(plan["route"], "noop", "{plan:#}");
}

#[test]
fn a_code_drop_moves_its_own_function_alone() {
    let stack = Deployer::shared().stack("code-drop");
    stack.create(&stack.app(&["Api", "Worker"], "a"));
    stack.drop_code("Api", "b").succeeds_by("hotswap");

    let mark = stack.deployer.cloud.mark();
    stack.drop_code("Worker", "c").succeeds_by("hotswap");
    assert_eq!([stack.serves("Api"), stack.serves("Worker")], ["b", "c"]);
    assert_eq!(stack.status()["pins"], json!(["Api", "Worker"]));
    let api = stack.function_name("Api");
    assert!(stack.calls_since(mark).iter().all(|call| call.resource.as_ref() != Some(&api)));

    stack.drop_code("Worker", "c").succeeds_by("noop");
}

#[test]
fn yaml_with_short_tags_and_inline_code_is_hotswapped_in_both_languages() {
    let stack = Deployer::shared().stack("inline");
    let template = |build: &str| {
        format!(
            "Resources:
  Python:
    Type: AWS::Lambda::Function
    Properties:
      Role: !Sub arn:${{AWS::Partition}}:iam::${{AWS::AccountId}}:role/app
      Runtime: python3.12
      Handler: index.handler
      Code:
        ZipFile: !Sub |
          def handler(event, context): return '{build} in ${{AWS::Region}}'
  Node:
    Type: AWS::Lambda::Function
    Properties:
      FunctionName: !Join ['-', [!Ref AWS::StackName, Node]]
      Role: {ROLE}
      Runtime: nodejs22.x
      Handler: index.handler
      Code:
        ZipFile: exports.handler = async () => '{build}';
Outputs:
  Python:
    Value: !GetAtt Python.Arn
"
        )
    };
    stack.upload("template.yaml", template("a")).succeeds_by("change_set");
    stack.upload("template.yaml", template("b")).succeeds_by("hotswap");
    assert_eq!(stack.call("Node"), "b");
    // CloudFormation has named this one, so its name had to come from the stack.
    let python = &stack.describe().unwrap().outputs["Python"];
    assert_eq!(stack.deployer.cloud.invoke(python, &json!({})).unwrap(), "b in us-east-1");
}

#[test]
fn the_object_version_that_a_template_names_is_the_one_that_runs() {
    let stack = Deployer::shared().stack("object-version");
    let key = "artifacts/a b+c é.zip";
    let versions = ["a", "b", "c"].map(|build| stack.upload(key, package(build)).version);
    let template = |index: usize| {
        let key = format!("stacks/{}/{key}", stack.name);
        let code =
            json!({"S3Bucket": stack.bucket(), "S3Key": key, "S3ObjectVersion": versions[index]});
        aliased(&["Api"], &code, &index.to_string())
    };
    stack.create(&template(0));
    stack.drop_template(&template(1)).succeeds_by("hotswap");
    assert_eq!(stack.serves("Api"), "b");
}

#[test]
fn an_image_is_hotswapped() {
    let stack = Deployer::shared().stack("image");
    let uri = |digit: &str| {
        format!("000000000000.dkr.ecr.us-east-1.amazonaws.com/app@sha256:{}", digit.repeat(64))
    };
    let template = |digit| {
        json!({"Resources": {"Api": {"Type": "AWS::Lambda::Function", "Properties": {
            "FunctionName": stack.function_name("Api"), "Role": ROLE, "PackageType": "Image", "Code": {"ImageUri": uri(digit)},
        }}}})
    };
    stack.create(&template("1"));
    stack.drop_template(&template("2")).succeeds_by("hotswap");
    // The emulator runs no images.
    assert_eq!(stack.function("Api").image, Some(uri("2")));
    stack.drop_code("Api", "zip").reaches(State::Rejected);
}

#[test]
fn tags_are_added_changed_and_removed_and_others_stay() {
    let stack = Deployer::shared().stack("tags");
    let app = stack.app(&["Api"], "a");
    let tagged = |tags: &[(&str, &str)]| {
        let tags: Vec<_> =
            tags.iter().map(|(key, value)| json!({"Key": key, "Value": value})).collect();
        with_property(app.clone(), "Api", "Tags", tags.into())
    };
    let own_tags = || {
        let mut tags = stack.function("Api").tags.unwrap();
        tags.retain(|key, _| !key.starts_with("aws:"));
        json!(tags)
    };
    stack.deploy_elsewhere(&tagged(&[("changed", "1"), ("removed", "1")]), &[("stack", "tag")]);
    stack.ok("import", &[]);
    stack.drop_template(&tagged(&[("added", "2"), ("changed", "2")])).succeeds_by("hotswap");
    assert_eq!(own_tags(), json!({"added": "2", "changed": "2", "stack": "tag"}));
    stack.drop_template(&app).succeeds_by("hotswap");
    assert_eq!(own_tags(), json!({"stack": "tag"}));
}

#[test]
fn settings_are_frozen_in_the_same_version_as_the_code_and_reset_when_removed() {
    let stack = Deployer::shared().stack("settings");
    stack.create(&stack.app(&["Api"], "a"));
    let mut b = with_property(stack.app(&["Api"], "b"), "Api", "MemorySize", json!("256"));
    b = with_property(b, "Api", "Environment", json!({"Variables": {"APP_MODE": "fast"}}));
    b = with_property(b, "Api", "ReservedConcurrentExecutions", json!(5));
    stack.drop_template(&b).succeeds_by("hotswap");
    let answer = stack.call("Api:live");
    assert_eq!(
        [&answer["build"], &answer["memory"], &answer["env"]],
        [&json!("b"), &json!(256), &json!({"APP_MODE": "fast"})]
    );
    assert!(
        stack.function("Api").settings.contains(&Setting::ReservedConcurrentExecutions(Some(5)))
    );

    stack.drop_template(&stack.app(&["Api"], "c")).succeeds_by("hotswap");
    let answer = stack.call("Api:live");
    assert_eq!([&answer["memory"], &answer["env"]], [&json!(128), &json!({})]);
    assert!(stack.function("Api").settings.contains(&Setting::ReservedConcurrentExecutions(None)));
}

#[test]
fn without_a_new_version_the_alias_stays_and_the_plan_says_so() {
    let stack = Deployer::shared().stack("alias-stays");
    stack.create(&stack.app(&["Api"], "a"));
    stack.drop_template(&stack.app(&["Api"], "b")).succeeds_by("hotswap");
    let report =
        stack.drop_template(&aliased(&["Api"], &stack.code("c"), "b")).succeeds_by("hotswap");
    assert_contains(&report["plan"]["warnings"], "alias_stays");
    stack.ok("settle", &[]);
    assert_eq!([stack.serves("Api"), stack.call("Api")["build"].take()], ["b", "c"]);
}

#[test]
fn a_throttled_look_at_provisioning_leaves_the_limit_to_other_targets() {
    const LOOK: &str = "GetProvisionedConcurrencyConfig";
    let stack = Deployer::shared().stack("give-way");
    stack.create(&stack.app(&["Api"], "a"));
    let cloud = &stack.deployer.cloud;
    cloud.add_fault(json!({
        "match": {"operation": LOOK, "resource": "give-way-*"},
        "effect": {"kind": "error", "status": 429, "code": "TooManyRequestsException", "message": "Rate exceeded"},
    }));
    let mark = cloud.mark();
    stack.drop_code("Api", "b").succeeds_by("hotswap");
    let looks: Vec<_> =
        stack.calls_since(mark).into_iter().filter(|call| call.operation == LOOK).collect();
    assert_eq!(looks[0].status, 429);
    assert!(looks[1].time - looks[0].time > 1.4, "{looks:?}");
    assert_eq!(stack.serves("Api"), "b");
}

#[test]
fn sixty_functions_change_in_parallel_and_no_throttle_reaches_the_user() {
    let deployer = Deployer::on_own_cloud(&[]);
    let stack = deployer.stack("many");
    let ids: Vec<_> = (0..60).map(|number| format!("F{number:02}")).collect();
    let ids: Vec<_> = ids.iter().map(String::as_str).collect();
    let template = |build| {
        let code = stack.code(build);
        json!({"Resources": Value::from_iter(ids.iter().map(|id| (*id, function(id, &code))))})
    };
    stack.create(&template("a"));
    let mark = deployer.cloud.mark();
    stack.drop_template(&template("b")).succeeds_by("hotswap");
    let calls = stack.calls_since(mark);
    // Some are throttled where calls bunch up on their way, and more on a busy machine. So this
    // only catches a storm of retries, and the adapter's own tests measure the pace.
    let throttled = calls.iter().filter(|call| call.status == 429).count();
    assert!(throttled < calls.len() / 2, "{throttled} of {} calls", calls.len());
    let updates: Vec<_> = calls
        .iter()
        .filter(|call| call.operation == "UpdateFunctionCode" && call.status == 200)
        .map(|call| call.time)
        .collect();
    assert_eq!(updates.len(), 60);
    // An update lasts half a second, so one after another would leave that between any two.
    assert!(updates.windows(4).any(|four| four[3] - four[0] < 0.5));
    assert_eq!([stack.call("F00")["build"].take(), stack.call("F59")["build"].take()], ["b", "b"]);
}

#[test]
fn the_emulator_without_its_mends_or_stack_events_is_enough() {
    let deployer = Deployer::on_own_cloud(&["--stock"]);
    let stack = deployer.stack("stock");
    stack.create(&stack.app(&["Api"], "a"));
    stack.edit_variables("Api", &[("APP_THEIRS", "1")]);
    stack.drop_code("Api", "b").succeeds_by("hotswap");
    assert_eq!(stack.serves("Api"), "b");
    assert_eq!(stack.ok("settle", &[])["settled"], true);
    // Here CloudFormation sends all settings with any update, and would have taken that away.
    assert_eq!(stack.call("Api:live")["env"], json!({"APP_THEIRS": "1"}));
    stack.drop_template(&with_queue(stack.app(&["Api"], "c"))).succeeds_by("change_set");
    assert_eq!(stack.serves("Api"), "c");
}
