//! hotdrop as an unattended CloudFormation driver.

use hotdrop_cloud::stacks::Stacks;
use hotdrop_protocol::report::State::*;
use serde_json::{Value, json};

use crate::harness::{Deployer, Folder, assert_contains, block_on, in_project, template::*, until};

fn topic() -> Value {
    json!({"Type": "AWS::SNS::Topic"})
}

#[test]
fn a_change_set_has_its_name_role_tags_and_previous_values_and_is_not_left_behind() {
    let stack = Deployer::shared().stack("driven");
    let mut template = with_property(
        stack.app(&["Api"], "a"),
        "Api",
        "Environment",
        json!({"Variables": {"APP_TOKEN": {"Ref": "Token"}}}),
    );
    template["Parameters"] =
        json!({"Token": {"Type": "String", "NoEcho": true, "Default": "only-the-stack-knows"}});
    stack.deploy_elsewhere(&template, &[("team", "shop")]);
    stack.ok("import", &[]);

    template["Parameters"]["Token"]["Default"] = json!("another default");
    template["Metadata"] = json!({"Padding": "over the inline limit ".repeat(3000)});
    let role = json!({"Type": "AWS::IAM::Role", "Properties": {"RoleName": "driven", "AssumeRolePolicyDocument": {"Statement": []}}});
    template = with_resource(template, "Role", role);
    let id = stack.drop_template(&template).succeeds_by("change_set")["deployment"].take();
    assert_eq!(stack.call("Api")["env"]["APP_TOKEN"], "only-the-stack-knows");
    let described = stack.describe().unwrap();
    assert_eq!(described.tags["team"], "shop");
    assert_contains(&described.role.unwrap(), "/hotdrop-execution-");
    let events = block_on(stack.deployer.cloud.aws.events("driven", None)).unwrap();
    assert_eq!(
        events.last().unwrap().token,
        Some(format!("hotdrop-update-{}", id.as_str().unwrap()))
    );

    stack.set_policy(json!({"strategy": "change-set"}));
    stack.drop_template(&template).succeeds_by("change_set");
    assert_eq!(
        (stack.describe().unwrap().stamp, stack.change_sets()),
        (described.stamp, 0),
        "an empty set is a success"
    );
}

#[test]
fn a_failed_first_create_is_made_again_and_a_failed_update_names_its_root_cause() {
    let stack = Deployer::shared().stack("failures");
    let a = stack.app(&["Api"], "a");
    assert_contains(
        &stack.drop_template(&with_failure(a.clone())).ends(Failed, "stack_failed"),
        "Doomed",
    );
    assert_eq!(stack.describe().unwrap().status, "ROLLBACK_COMPLETE");
    stack.create(&a);
    stack.drop_code("Api", "b").succeeds_by("hotswap");

    stack.upload("artifacts/child.json", with_failure(json!({})).to_string());
    let url = format!(
        "https://s3.us-east-1.amazonaws.com/{}/stacks/failures/artifacts/child.json",
        stack.bucket()
    );
    let child = json!({"Type": "AWS::CloudFormation::Stack", "Properties": {"TemplateURL": url}});
    let message =
        stack.drop_template(&with_resource(a, "Child", child)).ends(RolledBack, "stack_failed");
    assert_contains(&message, "Child/Doomed (AWS::Lambda::Function) failed:");
    assert_eq!((stack.serves("Api"), stack.change_sets()), (json!("b"), 0));
}

#[test]
fn early_validation_gives_its_own_finding() {
    let stack = Deployer::shared().stack("validated");
    block_on(stack.deployer.cloud.aws.s3().create_bucket().bucket("validated-taken").send())
        .unwrap();
    let bucket =
        json!({"Type": "AWS::S3::Bucket", "Properties": {"BucketName": "validated-taken"}});
    let message = stack
        .drop_template(&with_resource(json!({}), "Files", bucket))
        .ends(Failed, "stack_failed");
    assert_contains(&message, "validated-taken");
}

#[test]
fn a_failed_rollback_is_continued_once_and_then_needs_attention() {
    let stack = Deployer::shared().stack("stuck");
    let a = stack.app(&["Api"], "a");
    stack.create(&a);
    let fail_rollback =
        |operation| stack.fault(operation, "", Some(1), json!({"kind": "fail_rollback"}));
    fail_rollback("ExecuteChangeSet");
    stack.drop_template(&with_failure(a.clone())).ends(RolledBack, "stack_failed");

    fail_rollback("ExecuteChangeSet");
    fail_rollback("ContinueUpdateRollback");
    let mark = stack.deployer.cloud.mark();
    let message = stack.drop_template(&with_failure(a.clone())).ends(NeedsAttention, "stack_stuck");
    assert_contains(&message, "continue-update-rollback");
    assert_eq!(
        stack
            .writes_since(mark)
            .iter()
            .filter(|operation| *operation == "ContinueUpdateRollback")
            .count(),
        1
    );
    stack.drop_template(&with_queue(a)).succeeds_by("change_set");
}

#[test]
fn a_busy_stack_is_waited_for() {
    let stack = Deployer::shared().stack("waits");
    let a = stack.app(&["Api"], "a");
    stack.create(&a);
    let slow = json!({"match": {"operation": "UpdateStack", "resource": "waits"}, "effect": {"kind": "slow_stack", "seconds": 4}});
    stack.deployer.cloud.add_fault(slow);
    std::thread::scope(|scope| {
        scope.spawn(|| stack.deploy_elsewhere(&with_queue(a), &[]));
        until("their update", || stack.describe().unwrap().status == "UPDATE_IN_PROGRESS");
        let dropped = stack.drop_code("Api", "b");
        dropped.reaches(Queued);
        dropped.succeeds_by("hotswap");
    });
    stack.ok("settle", &[]);
    assert!(stack.has_resource("Queue") && stack.serves("Api") == "b");
}

#[test]
fn removing_data_waits_for_approval_of_exactly_that_plan() {
    let stack = Deployer::shared().stack("approval");
    let without = stack.app(&["Api"], "a");
    stack.create(&with_queue(without.clone()));
    let folder = Folder::new();
    let plan =
        stack.deployer.ok(&["plan", &folder.write("t.json", &without), "--target", "approval"]);
    assert_eq!(
        plan["change_set"],
        json!([{"logical_id": "Queue", "type": "AWS::SQS::Queue", "action": "remove", "destructive": true}])
    );
    assert_eq!(stack.change_sets(), 0);

    let awaiting = || {
        stack.drop_template(&without).reaches(AwaitingApproval)["deployment"]
            .as_str()
            .unwrap()
            .to_owned()
    };
    let rejected = awaiting();
    assert_eq!(stack.ok("reject", &[&rejected])["state"], "rejected");
    let superseded = awaiting();
    let approved = awaiting();
    assert_contains(&stack.fails("approve", &[&superseded])["error"]["message"], "superseded");
    assert!(stack.has_resource("Queue") && stack.change_sets() == 1);
    assert_eq!(stack.ok("approve", &[&approved])["state"], "succeeded");
    assert!(!stack.has_resource("Queue"));

    stack.set_policy(json!({"approval": "always"}));
    let hotswap = stack.drop_code("Api", "b").reaches(AwaitingApproval);
    assert_eq!(stack.serves("Api"), "a");
    stack.ok("approve", &[hotswap["deployment"].as_str().unwrap()]);
    assert_eq!(stack.serves("Api"), "b");
}

#[test]
fn removing_data_inside_a_nested_stack_waits_for_approval_too() {
    let stack = Deployer::shared().stack("nested-approval");
    let parent = |name: &str, child: Value| {
        stack.upload(&format!("artifacts/{name}.json"), child.to_string());
        let url = format!(
            "https://s3.us-east-1.amazonaws.com/{}/{}/artifacts/{name}.json",
            stack.bucket(),
            stack.target
        );
        json!({"Resources": {"Child": {"Type": "AWS::CloudFormation::Stack", "Properties": {"TemplateURL": url}}}})
    };
    let child = with_resource(json!({}), "Topic", topic());
    stack.create(&parent("a", with_queue(child.clone())));
    let awaiting = stack.drop_template(&parent("b", child)).reaches(AwaitingApproval);
    assert_contains(&awaiting["plan"]["change_set"], "Child/Queue");
}

#[test]
fn cancel_stops_an_update() {
    let stack = Deployer::shared().stack("cancelled");
    let a = stack.app(&["Api"], "a");
    stack.create(&a);
    stack.fault("ExecuteChangeSet", "", Some(1), json!({"kind": "slow_stack", "seconds": 30}));
    let dropped = stack.drop_template(&with_queue(a));
    until("the update", || stack.describe().unwrap().status == "UPDATE_IN_PROGRESS");
    stack.ok("cancel", &[]);
    dropped.ends(RolledBack, "cancelled");
    assert!(!stack.has_resource("Queue"));
}

#[test]
fn destroy_needs_a_yes_respects_protection_and_brings_nothing_back() {
    let stack = Deployer::shared().stack("destroyed");
    stack.create(&stack.app(&["Api"], "a"));
    let protect = |on| {
        let request = stack.deployer.cloud.aws.cloudformation().update_termination_protection();
        block_on(request.stack_name("destroyed").enable_termination_protection(on).send()).unwrap();
    };
    assert_eq!(stack.fails("destroy", &[])["error"]["code"], "not_confirmed");
    protect(true);
    assert_eq!(stack.fails("destroy", &["--yes"])["error"]["code"], "termination_protection");
    protect(false);
    for _ in 0..2 {
        assert_eq!(stack.ok("destroy", &["--yes"])["release"], json!(null));
    }
    stack.drop_code("Api", "b").ends(Rejected, "no_stack");
    assert!(stack.describe().is_none());
}

#[test]
fn hotswap_only_rejects_with_the_blocker() {
    let stack = Deployer::shared().stack("hotswap-only");
    let a = stack.app(&["Api"], "a");
    stack.create(&a);
    stack.set_policy(json!({"strategy": "hotswap-only"}));
    assert_contains(
        &stack.drop_template(&with_queue(a)).ends(Rejected, "not_hotswappable"),
        "Queue (template.json:",
    );
    stack.drop_code("Api", "b").succeeds_by("hotswap");
}

#[test]
fn a_drop_can_rule_out_a_change_set_for_itself_alone() {
    let stack = Deployer::shared().stack("only-a-hotswap");
    let [a, b, c] = ["a", "b", "c"].map(|build| stack.app(&["Api"], build));
    stack.create(&a);
    let drop_limited = |template: &Value| stack.upload_as_hotswap_only("template.json", template);
    let refused = drop_limited(&with_queue(a));
    assert_contains(&refused.ends(Rejected, "needs_change_set"), "Queue (template.json:");
    assert_eq!(drop_limited(&b).succeeds_by("hotswap")["meta"], json!({}));

    // The limit still holds when a later worker plans the deployment again.
    stack.set_policy(json!({"approval": "always"}));
    let waiting = drop_limited(&c);
    waiting.reaches(AwaitingApproval);
    stack.set_policy(json!({"approval": "always", "strategy": "change-set"}));
    assert_eq!(waiting.decide("approve")["error"]["code"], "needs_change_set");

    stack.set_policy(json!({"approval": "never", "strategy": "auto"}));
    stack.ok("freeze", &["--reason", "to merge two drops"]);
    let another = stack.drop_template(&with_queue(b));
    drop_limited(&with_queue(c));
    stack.ok("unfreeze", &[]);
    another.succeeds_by("change_set");
    assert_eq!(stack.serves("Api"), "c");
}

#[test]
fn append_only_adds_to_a_cluster_and_leaves_all_else() {
    let stack = Deployer::shared().stack("cluster");
    let path = |name: &str| in_project("tests/apps/cluster").join(name).display().to_string();
    stack.deployer.ok(&["push", &path("before.yaml"), "--target", "cluster"]);
    stack.set_policy(json!({"strategy": "append-only"}));
    let left = json!(["Resources.ControlPlane", "Resources.ServiceRole"]);
    let sorted = |list: &Value| {
        json!(
            list.as_array()
                .unwrap()
                .iter()
                .map(|one| one.as_str())
                .collect::<std::collections::BTreeSet<_>>()
        )
    };

    let plan = stack.deployer.ok(&["plan", &path("after.yaml"), "--target", "cluster"]);
    assert_eq!(sorted(&plan["left"]), left);
    assert!(plan["changes"].as_array().unwrap().iter().all(|change| change["action"] == "add"));
    let after = std::fs::read(path("after.yaml")).unwrap();
    assert_eq!(
        sorted(
            &stack.upload("template.yaml", after.clone()).succeeds_by("change_set")["plan"]["left"]
        ),
        left
    );
    assert!(
        ["PrivateSubnetA", "PrivateSubnetB", "FargateRole"].iter().all(|id| stack.has_resource(id))
    );
    let recorded: Value = serde_json::from_str(&stack.recorded_template()).unwrap();
    assert_eq!(recorded["Resources"]["ControlPlane"]["Properties"]["Version"], "1.31");
    assert!(stack.describe().unwrap().outputs.contains_key("PrivateSubnets"));

    let mark = stack.deployer.cloud.mark();
    stack.upload("template.yaml", after).succeeds_by("noop");
    assert!(stack.writes_since(mark).is_empty());
    stack.upload("template.yaml", "Resources: [1]").reaches(Rejected);
}

#[test]
fn stacks_are_found_by_tag_and_their_outputs_read() {
    let deployer = Deployer::shared();
    let with_outputs = |outputs| json!({"Resources": {"Topic": topic()}, "Outputs": outputs});
    deployer
        .stack("found-a")
        .deploy_elsewhere(&with_outputs(json!({"Url": {"Value": "a b"}})), &[("found", "1")]);
    deployer.stack("found-b").deploy_elsewhere(
        &with_outputs(json!({"Url": {"Value": "b"}, "Key": {"Value": "k"}})),
        &[("also", "x=y")],
    );
    deployer.stack("found-not").deploy_elsewhere(&with_outputs(json!({})), &[("found", "2")]);
    let imported =
        deployer.ok(&["import", "--tag", "found=1", "--tag", "also=x=y"])["targets"].take();
    let targets: Vec<_> =
        imported.as_array().unwrap().iter().map(|status| &status["target"]).collect();
    assert_eq!(targets, ["stacks/found-a", "stacks/found-b"]);

    assert_eq!(deployer.run(&["outputs", "found-a", "--format", "env"]).stdout, "Url='a b'\n");
    assert_eq!(deployer.run(&["outputs", "found-a"]).stdout, "OUTPUT  VALUE\nUrl     a b\n");
    assert_eq!(
        deployer.fails(&["outputs", "found-a", "--require", "Key"])["error"]["code"],
        "missing_output"
    );
    let both = deployer.ok(&["outputs", "found-a", "--require", "Key", "--fallback", "found-b"]);
    assert_eq!(both["outputs"], json!({"Key": "k", "Url": "a b"}));
    assert_eq!(deployer.fails(&["outputs", "found-never"])["error"]["code"], "not_found");
}
