//! The families of resources that are hotswapped beside functions.

pub mod apps;
mod differential;

use hotdrop_protocol::report::State;
use serde_json::{Value, json};

use self::apps::*;
use crate::harness::{Deployer, LocalCloud, Stack, assert_contains, until};

pub fn template(resources: Value) -> Value {
    let is_sams = resources.to_string().contains("AWS::Serverless");
    let mut template = json!({"Resources": resources});
    if is_sams {
        template["Transform"] = "AWS::Serverless-2016-10-31".into();
    }
    template
}

impl Family {
    /// With a dashboard, whose update a test can hold up.
    fn template(&self, stack: &Stack, word: &str) -> Value {
        let (mut resources, name) =
            ((self.resources)(stack, word), format!("{}-board", stack.name));
        let body = json!({"start": word}).to_string();
        resources["Board"] = resource(
            "CloudWatch::Dashboard",
            json!({"DashboardName": name, "DashboardBody": body}),
        );
        template(resources)
    }
}

fn on_next_update(stack: &Stack, resource: &str, effect: Value) {
    let matches = json!({"operation": "UpdateResource", "resource": resource});
    stack.deployer.cloud.add_fault(json!({"match": matches, "effect": effect}));
}

/// `fail` answers the word of a release that is to fail, and a part of its error.
fn lives_a_full_life(family: &Family, fail: impl Fn(&Stack) -> (&'static str, &'static str)) {
    let stack = Deployer::shared().stack(&format!("family-{}", family.name));
    let (serves, drifted) =
        (|| (family.serves)(&stack), || stack.ok("drift", &[])["drifted"].take());
    stack.create(&family.template(&stack, "1"));
    stack.drop_template(&family.template(&stack, "2")).succeeds_by("hotswap");
    assert_eq!((serves(), drifted()), ("2".into(), json!([])));

    let (word, cause) = fail(&stack);
    let error = stack
        .drop_template(&family.template(&stack, word))
        .ends(State::RolledBack, "update_failed");
    assert_contains(&error, cause);
    assert_eq!((serves(), drifted()), ("2".into(), json!([])));

    on_next_update(
        &stack,
        &format!("* {}-board", stack.name),
        json!({"kind": "slow_request", "seconds": 600}),
    );
    let held = stack.drop_template(&family.template(&stack, "3"));
    until("the new word to be served", || serves() == "3");
    stack.ok("cancel", &[]);
    held.ends(State::RolledBack, "cancelled");
    assert_eq!(serves(), "2");

    if let Some(edit) = family.edit {
        let id = edit(&stack);
        assert_eq!(stack.fails("drift", &[])["drifted"][0]["logical_id"], id);
        assert_eq!(stack.ok("drift", &["--repair"])["drifted"][0]["repaired"], true);
    }
    assert_eq!((serves(), drifted()), ("2".into(), json!([])));

    stack.ok("settle", &[]);
    assert_eq!((serves(), drifted()), ("2".into(), json!([])));
    assert_eq!(stack.deploy_elsewhere(&family.template(&stack, "1"), &[]), "UPDATE_COMPLETE");
    assert_eq!(serves(), "1");
}

/// The request fails after it has changed the resource.
fn fail_midway(stack: &Stack, id: &str) -> (&'static str, &'static str) {
    let effect =
        json!({"kind": "fail_request", "code": "GeneralServiceException", "when": "after"});
    on_next_update(stack, &format!("* {}", stack.physical_id(id)), effect);
    ("3", "Injected fault")
}

#[test]
fn an_ecs_service() {
    lives_a_full_life(&SERVICE, |_| (BROKEN, "Circuit Breaker"));
    let list = "print(len(ecs.list_task_definitions(familyPrefix='family-service', status='ACTIVE')['taskDefinitionArns']))";
    until("only the stack's revision to be left", || {
        Deployer::shared().cloud.boto3("ecs", list, &[]).trim() == "1"
    });
}

#[test]
fn a_queue() {
    lives_a_full_life(&QUEUE, |stack| fail_midway(stack, "Queue"));
}

#[test]
fn a_rest_apis_method() {
    lives_a_full_life(&METHOD, |stack| fail_midway(stack, "Get"));
}

#[test]
fn sams_rest_api_in_a_file() {
    lives_a_full_life(&SAM_REST, |stack| fail_midway(stack, "Rest"));
}

#[test]
fn sams_http_api() {
    lives_a_full_life(&SAM_HTTP, |_| (BROKEN, "Invalid OpenAPI"));
}

#[test]
fn a_graphql_api() {
    lives_a_full_life(&GRAPHQL, |_| (BROKEN, "Schema: "));
}

#[test]
fn a_bucket_deployment() {
    lives_a_full_life(&SITE, |_| (BROKEN, "no such source"));
}

#[test]
fn a_build_project() {
    lives_a_full_life(&BUILD_PROJECT, |stack| fail_midway(stack, "Project"));
}

#[test]
fn a_stage_does_not_move_if_a_probe_fails() {
    let stack = Deployer::shared().stack("family-probed");
    stack.probe("Api");
    let release = |word, build| {
        let mut release = stack.app(&["Api"], build);
        let api = (METHOD.resources)(&stack, word).as_object().unwrap().clone();
        release["Resources"].as_object_mut().unwrap().extend(api);
        release
    };
    stack.create(&release("1", "a"));
    let mark = stack.deployer.cloud.mark();
    stack.drop_template(&release("2", "broken")).ends(State::RolledBack, "probe_failed");
    let stage = format!("AWS::ApiGateway::Stage {}|live", stack.physical_id("Rest"));
    let calls = stack.deployer.cloud.calls_since(mark);
    let of_stage: Vec<_> =
        calls.iter().filter(|call| call.resource.as_ref() == Some(&stage)).collect();
    assert!(!of_stage.is_empty() && of_stage.iter().all(|call| call.is_read()), "{of_stage:?}");
    assert_eq!((METHOD.serves)(&stack), "1");
}

#[test]
fn what_an_installation_may_not_swap_goes_by_change_set() {
    let options = ["--schedule", "rate(1 day)", "--hotswap-types", "AWS::SQS::*"];
    let deployer = Deployer::install(LocalCloud::start(&[]), &options);
    let stack = deployer.stack("narrowed");
    let release = |word, board: &str| {
        let mut release = QUEUE.template(&stack, word);
        release["Resources"]["Board"]["Properties"]["DashboardBody"] =
            json!({"start": board}).to_string().into();
        release
    };
    stack.create(&release("1", "a"));
    stack.drop_template(&release("2", "a")).succeeds_by("hotswap");
    let report = stack.drop_template(&release("2", "b")).succeeds_by("change_set");
    assert_contains(&report["plan"], "not allowed to hotswap AWS::CloudWatch::Dashboard");

    let denial = json!({"kind": "error", "status": 403, "code": "AccessDeniedException"});
    on_next_update(&stack, "*", denial);
    let report = stack.drop_template(&release("3", "b")).succeeds_by("change_set");
    assert_contains(&report["plan"], "AccessDenied");
    assert_eq!((QUEUE.serves)(&stack), "3");
}
