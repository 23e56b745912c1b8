//! A canary that follows a change set, and one that judges by its own metrics.

use hotdrop_protocol::{
    plan::Route,
    report::State::{RolledBack, Succeeded},
};
use serde_json::{Value, json};

use super::{Scenario, broken, command, deployed, ends, never_served, says, second};
use crate::{
    app::{API, App},
    checks::{Verdict, ensure},
    model::{
        build::{Build, Health},
        lambda::Mover,
    },
    run::Snapshot,
    script::{Decision, Step, Step::*, canary},
};

fn policy(interval: &str) -> Value {
    json!({"canary": canary(&[10], interval), "settle_after": "never"})
}

fn analysed() -> Value {
    json!({"canary": {"steps": [10, 50], "interval": "20s", "analysis": {}}, "settle_after": "never"})
}

/// Going back deletes the new queue.
const APPROVE_THE_RETURN: Step = WillDecide(Decision::Approve);

/// A new queue needs a change set.
fn with_queue(app: App) -> App {
    app.with(|app| app.queue = Some("tasks"))
}

fn with_code(app: App, build: Build) -> App {
    with_queue(app).with(|app| (app.api.build, app.api.memory) = (build, 256))
}

/// Expects a change set, and that the deployer was the first to send callers to each new build.
fn went_by_canary(end: &Snapshot) -> Verdict {
    let status = end.ledger.status.as_ref().unwrap();
    ensure!(status.route == Some(Route::ChangeSet), "it went by {:?}", status.route);
    let plan = status.recent[0].plan.as_ref().unwrap();
    ensure!(!plan.canary_follows.is_empty(), "no canary followed: {:?}", plan.warnings);
    for build in [Build::healthy(3), Build::healthy(4)] {
        let first = end.world.journal.served.iter().find(|it| it.behaviour.build == build);
        ensure!(
            first.is_none_or(|it| it.mover == Mover::Deployer),
            "{build:?} came by the change set"
        );
    }
    Ok(())
}

#[test]
fn a_change_set_leaves_the_aliases_to_the_canary() {
    let next = with_queue(second());
    let then = ends(Succeeded, next).and(went_by_canary);
    Scenario { given: deployed(App::first(), policy("5s")), when: vec![Push(next)], then }
        .survives_every_stop();
}

#[test]
fn so_does_one_of_sams_functions_in_a_nested_stack() {
    let nested = |app: App| app.by_sam().with(|app| app.nested = true);
    let next = nested(with_queue(App::first()).with(|app| app.worker.build = Build::healthy(4)));
    let then = ends(Succeeded, next).and(went_by_canary);
    Scenario { given: deployed(nested(App::first()), policy("5s")), when: vec![Push(next)], then }
        .survives_every_stop();
}

#[test]
fn a_strategy_of_change_sets_gets_its_canary_too() {
    let mut policy = policy("5s");
    policy["strategy"] = "change-set".into();
    let next = App::first().by_sam().with(|app| app.api.build = Build::healthy(3));
    let then = ends(Succeeded, next).and(went_by_canary);
    Scenario { given: deployed(App::first().by_sam(), policy), when: vec![Push(next)], then }
        .survives_every_stop();
}

#[test]
fn an_alarm_takes_back_the_change_set_too() {
    let when = vec![APPROVE_THE_RETURN, Push(with_code(App::first(), broken(Health::Alarming)))];
    let then = ends(RolledBack, App::first()).and(|end| says(end, "alarm"));
    Scenario { given: deployed(App::first(), policy("20s")), when, then }.survives_every_stop();
}

#[test]
fn a_build_that_fails_its_probe_never_serves() {
    let when =
        vec![APPROVE_THE_RETURN, Push(with_code(App::first().by_sam(), broken(Health::Throws)))];
    let then = ends(RolledBack, App::first().by_sam())
        .and(|end| never_served(end, broken(Health::Throws)));
    Scenario { given: deployed(App::first().by_sam(), policy("5s")), when, then }
        .survives_every_stop();
}

#[test]
fn a_cancel_during_that_canary_takes_back_both_halves() {
    let when = vec![
        APPROVE_THE_RETURN,
        Push(with_code(App::first(), Build::healthy(3))),
        AwaitCanary,
        command("cancel"),
    ];
    Scenario {
        given: deployed(App::first(), policy("5m")),
        when,
        then: ends(RolledBack, App::first()),
    }
    // A cancel that got no answer is sent again, and then refuses the rest of the return.
    .keeps_the_promises_at_every_stop();
}

#[test]
fn a_cancel_that_is_too_late_for_the_change_set_keeps_the_code_from_serving() {
    let cleaning_up = AwaitStackStatus("UPDATE_COMPLETE_CLEANUP_IN_PROGRESS");
    let when = vec![
        APPROVE_THE_RETURN,
        Push(with_code(App::first(), Build::healthy(3))),
        cleaning_up,
        command("cancel"),
    ];
    let then = ends(RolledBack, App::first()).and(|end| never_served(end, Build::healthy(3)));
    Scenario { given: deployed(App::first(), policy("5m")), when, then }
        .keeps_the_promises_at_every_stop();
}

#[test]
fn sound_metrics_let_a_canary_through() {
    let build = Build::healthy(7);
    let then = ends(Succeeded, App::first().with(|app| app.api.build = build)).pinning(&[API]);
    Scenario { given: deployed(App::first(), analysed()), when: vec![Code(API, build)], then }
        .survives_every_stop();
}

#[test]
fn errors_stop_a_canary_with_no_alarm() {
    let then = ends(RolledBack, App::first()).and(|end| says(end, "50 of 100 failed"));
    let when = vec![Code(API, broken(Health::Alarming))];
    Scenario { given: deployed(App::first(), analysed()), when, then }.survives_every_stop();
}

#[test]
fn too_little_traffic_is_no_pass() {
    let when =
        vec![Obstruct(|world| world.lambda.has_no_traffic = true), Code(API, Build::healthy(7))];
    let then = ends(RolledBack, App::first()).and(|end| says(end, "too_little_traffic"));
    // It waits for minutes. The stops are those of the two canaries above.
    let scenario = Scenario { given: deployed(App::first(), analysed()), when, then };
    scenario.play(&scenario.start().unwrap(), None).unwrap();
}

#[test]
fn a_rollback_during_that_canary_ends_with_the_stack_as_it_was() {
    let next = with_code(App::first(), Build::healthy(3));
    let when = vec![APPROVE_THE_RETURN, Push(next), AwaitCanary, command("rollback")];
    let then = ends(Succeeded, App::first()).and(|end| {
        let status = end.ledger.status.as_ref().unwrap();
        ensure!(status.settled, "the queue is still there: {:?}", status.settle_error);
        Ok(())
    });
    Scenario { given: deployed(App::first(), policy("5m")), when, then }.survives_every_stop();
}
