//! A deployment ends with the whole release live, or the whole previous one.

use std::sync::atomic::{AtomicBool, Ordering};

use hotdrop_cloud::{functions::Functions, objects::Objects};
use hotdrop_protocol::{release::ObjectRef, report::State::*};
use serde_json::{Value, json};

use crate::harness::{Deployer, Stack, assert_contains, block_on, template::*, until};

fn probing(stack: &Stack) {
    stack.set_policy(
        json!({"probes": {"Api": {"payload": {"ping": true}, "expect": {"ok": true}}}}),
    );
}

fn error(message: &str) -> Value {
    json!({"kind": "error", "status": 400, "code": "InvalidParameterValueException", "message": message})
}

fn set_alarm(deployer: &Deployer, name: &str, state: &str) {
    let cloudwatch = deployer.cloud.aws.cloudwatch();
    let alarm =
        cloudwatch.put_metric_alarm().alarm_name(name).namespace("App").metric_name("Errors");
    let alarm = alarm.statistic("Sum".into()).period(60).evaluation_periods(1).threshold(1.0);
    block_on(alarm.comparison_operator("GreaterThanThreshold".into()).send()).unwrap();
    block_on(
        cloudwatch
            .set_alarm_state()
            .alarm_name(name)
            .state_value(state.into())
            .state_reason("test")
            .send(),
    )
    .unwrap();
}

fn canary_share(stack: &Stack) -> Option<f64> {
    let alias = block_on(stack.deployer.cloud.aws.get_alias(&stack.function_name("Api"), "live"))
        .unwrap()
        .unwrap();
    alias.routing.extra.map(|(_, share)| share)
}

#[test]
fn an_update_that_is_accepted_and_then_fails_takes_the_others_back() {
    let stack = Deployer::shared().stack("second-fails");
    stack.create(&stack.app(&["Api", "Worker"], "a"));
    let release = stack.status()["release"].take();
    stack.fault("UpdateFunctionCode", "Worker", Some(1), json!({"kind": "fail_update", "reason": "The key is gone", "reason_code": "KMSKeyNotFound"}));
    let mark = stack.deployer.cloud.mark();
    let b = with_property(stack.app(&["Api", "Worker"], "b"), "Api", "MemorySize", json!(256));
    assert_contains(
        &stack.drop_template(&b).ends(RolledBack, "update_failed"),
        "Worker: The key is gone",
    );
    assert!(!stack.writes_since(mark).contains(&"UpdateAlias".to_owned()));
    assert_eq!(
        [&stack.call("Api")["build"], &stack.call("Api")["memory"]],
        [&json!("a"), &json!(128)]
    );
    assert_eq!(
        [stack.call("Worker")["build"].take(), stack.status()["release"].take()],
        [json!("a"), release]
    );
}

#[test]
fn an_alias_that_cannot_be_moved_takes_the_moved_one_back() {
    let stack = Deployer::shared().stack("alias-fails");
    stack.create(&stack.app(&["Api", "Worker"], "a"));
    stack.fault("UpdateAlias", "Worker", None, error("not today"));
    stack.drop_template(&stack.app(&["Api", "Worker"], "b")).ends(RolledBack, "update_failed");
    assert_eq!([stack.serves("Api"), stack.serves("Worker")], ["a", "a"]);
}

#[test]
fn an_undo_that_is_refused_needs_attention_and_says_what_to_do() {
    let stack = Deployer::shared().stack("undo-fails");
    stack.create(&stack.app(&["Api"], "a"));
    probing(&stack);
    let matches =
        json!({"operation": "UpdateFunctionCode", "resource": stack.function_name("Api")});
    stack
        .deployer
        .cloud
        .add_fault(json!({"match": matches, "skip": 1, "effect": error("not today")}));
    assert_contains(
        &stack.drop_code("Api", "broken").ends(NeedsAttention, "rollback_failed"),
        "drift --repair",
    );
    assert_eq!(stack.serves("Api"), "a");
    stack.ok("drift", &["--repair"]);
    assert_eq!(stack.call("Api")["build"], "a");
}

#[test]
fn only_the_known_lag_messages_are_tried_again() {
    let stack = Deployer::shared().stack("lag");
    stack.create(&stack.app(&["Api"], "a"));
    stack.fault("UpdateFunctionCode", "Api", Some(2), error("KMS key is invalid for CreateGrant"));
    stack.drop_code("Api", "b").succeeds_by("hotswap");
    stack.fault("UpdateFunctionCode", "Api", Some(1), error("Something else is wrong"));
    assert_contains(
        &stack.drop_code("Api", "c").ends(RolledBack, "update_failed"),
        "Something else",
    );
    assert_eq!(stack.serves("Api"), "b");
}

#[test]
fn a_long_update_is_handed_to_a_wake_up_and_the_next_drop_waits_for_it() {
    let stack = Deployer::shared().stack("slow-update");
    stack.create(&stack.app(&["Api"], "a"));
    stack.fault(
        "UpdateFunctionCode",
        "Api",
        Some(1),
        json!({"kind": "slow_update", "seconds": 12}),
    );
    let mark = stack.deployer.cloud.mark();
    let first = stack.drop_code("Api", "b");
    first.reaches(Applying);
    let second = stack.drop_code("Api", "c");
    first.succeeds_by("hotswap");
    second.succeeds_by("hotswap");
    assert_eq!(stack.serves("Api"), "c");
    let calls = stack.calls_since(mark);
    assert!(calls.iter().all(|call| call.status != 409));
    let first_move = calls.iter().find(|call| call.operation == "UpdateAlias").unwrap();
    assert_eq!(first_move.caller.as_deref(), Some("hotdrop-wake"));
}

#[test]
fn a_probe_stops_an_error_a_timeout_and_a_wrong_reply_before_any_alias_moves() {
    let stack = Deployer::shared().stack("probes");
    stack.create(&stack.app(&["Api"], "a"));
    probing(&stack);
    let (mark, versions) = (stack.deployer.cloud.mark(), stack.versions("Api"));
    for (build, cause) in [("broken", "failed with"), ("wrong", "reply.ok"), ("slow", "timed out")]
    {
        if build == "slow" {
            stack.set_policy(json!({"probes": {"Api": {"timeout": "1s"}}}));
        }
        assert_contains(&stack.drop_code("Api", build).ends(RolledBack, "probe_failed"), cause);
        assert_eq!(stack.call("Api")["build"], "a");
    }
    assert!(!stack.writes_since(mark).contains(&"UpdateAlias".to_owned()));
    until("the broken versions to go", || stack.versions("Api") == versions);
}

#[test]
fn a_failed_probe_after_a_change_set_deploys_the_previous_release() {
    let stack = Deployer::shared().stack("probe-after");
    stack.create(&stack.app(&["Api"], "a"));
    let release = stack.status()["release"].take();
    probing(&stack);
    // A function holds no data, so removing it again needs no approval.
    let wrong = with_resource(
        stack.app(&["Api"], "wrong"),
        "Extra",
        function("Extra", &stack.code("extra")),
    );
    stack.drop_template(&wrong).ends(RolledBack, "probe_failed");
    assert_eq!([stack.serves("Api"), stack.status()["release"].take()], [json!("a"), release]);
    assert!(!stack.has_resource("Extra"));
}

#[test]
fn a_canary_shifts_by_its_steps_and_an_alarm_or_a_missing_one_rolls_it_back() {
    let stack = Deployer::shared().stack("canary");
    stack.create(&stack.app(&["Api"], "a"));
    stack.set_policy(
        json!({"canary": {"steps": [10, 50], "interval": "3s", "alarms": ["canary-errors"]}}),
    );
    stack.drop_code("Api", "b").ends(RolledBack, "alarm_missing");

    set_alarm(stack.deployer, "canary-errors", "OK");
    let passing = stack.drop_code("Api", "c");
    for share in [0.1, 0.5] {
        until("the next step", || canary_share(&stack) == Some(share));
    }
    passing.succeeds_by("hotswap");
    assert_eq!((stack.serves("Api"), canary_share(&stack)), (json!("c"), None));

    stack.set_policy(
        json!({"canary": {"steps": [50], "interval": "1h", "alarms": ["canary-errors"]}}),
    );
    let alarming = stack.drop_code("Api", "d");
    until("the canary", || canary_share(&stack).is_some());
    set_alarm(stack.deployer, "canary-errors", "ALARM");
    alarming.ends(RolledBack, "alarm");
    assert_eq!((stack.serves("Api"), canary_share(&stack)), (json!("c"), None));
}

#[test]
fn a_canary_is_superseded_by_a_drop_and_stopped_by_cancel() {
    let stack = Deployer::shared().stack("canary-cancel");
    stack.create(&stack.app(&["Api"], "a"));
    stack.set_policy(json!({"canary": {"steps": [50], "interval": "1h"}}));
    let first = stack.drop_code("Api", "b");
    until("the canary", || canary_share(&stack).is_some());
    stack.upload("code/Api.zip", "no zip").reaches(Rejected);
    first.reaches(Verifying);

    let second = stack.drop_code("Api", "c");
    first.reaches(Superseded);
    second.reaches(Verifying);
    assert_eq!(stack.ok("cancel", &[])["state"], "rolled_back");
    assert_eq!((stack.call("Api")["build"].take(), canary_share(&stack)), (json!("a"), None));
    assert_eq!(stack.fails("cancel", &[])["error"]["code"], "nothing_to_cancel");
}

#[test]
fn rollback_returns_to_any_kept_release_even_one_whose_artifact_is_gone() {
    let stack = Deployer::shared().stack("rollback");
    stack.deploy_elsewhere(&stack.app(&["Api"], "a"), &[]);
    let aws = &stack.deployer.cloud.aws;
    for entry in block_on(aws.list_versions(stack.bucket(), "stacks/rollback/")).unwrap() {
        block_on(Objects::delete(
            aws,
            &ObjectRef {
                bucket: stack.bucket().into(),
                key: entry.key,
                version: Some(entry.version),
            },
        ))
        .unwrap();
    }
    let adopted = stack.ok("import", &[])["release"].take();
    stack.drop_code("Api", "b").succeeds_by("hotswap");
    let b = stack.status()["release"].take();
    stack.drop_code("Api", "c").succeeds_by("hotswap");

    assert_eq!([stack.ok("rollback", &[])["release"].take(), stack.serves("Api")], [b, json!("b")]);
    stack.ok("settle", &[]);
    assert_eq!(stack.ok("rollback", &["--to", adopted.as_str().unwrap()])["pins"], json!([]));
    stack.ok("settle", &[]);
    assert_eq!(stack.serves("Api"), "a");
    assert_eq!(stack.fails("rollback", &["--to", "unknown"])["error"]["code"], "unknown_release");
}

#[test]
fn a_caller_sees_no_error_and_no_broken_build_through_fifty_hotswaps() {
    let deployer = Deployer::on_own_cloud(&[]);
    let stack = deployer.stack("busy");
    stack.create(&stack.app(&["Api"], "good-0"));
    stack.set_policy(json!({"probes": {"Api": {"expect": {"ok": true}}}}));
    let done = AtomicBool::new(false);
    let answers = std::thread::scope(|scope| {
        let caller = scope.spawn(|| {
            let ask = || deployer.cloud.invoke("busy-Api:live", &json!({}));
            std::iter::from_fn(|| (!done.load(Ordering::Relaxed)).then(ask)).collect::<Vec<_>>()
        });
        let deploying = scope.spawn(|| {
            for number in 1..=50 {
                let (kind, outcome) = match number % 10 {
                    3 => ("broken", RolledBack),
                    7 => ("wrong", RolledBack),
                    _ => ("good", Succeeded),
                };
                stack.drop_code("Api", &format!("{kind}-{number}")).reaches(outcome);
            }
        });
        let deployed = deploying.join();
        done.store(true, Ordering::Relaxed);
        deployed.unwrap();
        caller.join().unwrap()
    });
    let number = |answer: Result<Value, Value>| {
        answer.unwrap()["build"]
            .as_str()
            .unwrap()
            .strip_prefix("good-")
            .unwrap()
            .parse::<u32>()
            .unwrap()
    };
    let mut served: Vec<_> = answers.into_iter().map(number).collect();
    assert!(served.is_sorted(), "the alias went back");
    served.dedup();
    assert!(served.len() > 30, "the caller saw only {served:?}");
}
