//! Commands mean what a person under stress means by them.

use std::time::Duration;

use hotdrop_protocol::report::{
    Cause,
    State::{Rejected, RolledBack, Succeeded, Superseded},
};
use serde_json::json;

use super::{
    Outcome, Scenario, command, deployed, ended, ends, never_served, running, says, second,
    stops::checked_at_every_stop, two_releases, unsettled,
};
use crate::{
    app::{API, App, Kind},
    calls::Faults,
    checks::ensure,
    model::build::Build,
    run::Snapshot,
    script::{
        Step::{self, *},
        canary,
    },
};

/// It passes its probes, so only a person can keep it from going live.
const UNWANTED: Build = Build::healthy(13);

/// Leaves the unwanted build queued behind a settle, and then takes these steps.
fn behind_a_settle(steps: Vec<Step>, then: Outcome) -> Scenario {
    let queue =
        vec![command("settle"), AwaitStackStatus("UPDATE_IN_PROGRESS"), Code(API, UNWANTED)];
    let when = [queue, vec![Wait(Duration::from_secs(2))], steps].concat();
    Scenario { given: two_releases(), when, then }
}

fn rollbacks(end: &Snapshot) -> usize {
    let deployments = end.ledger.history.iter().flat_map(|history| &history.deployments);
    deployments.filter(|report| report.cause == Cause::Rollback).count()
}

/// A slow function keeps a drop queued for as long as a killed worker can hold up a command.
fn slow(app: App) -> App {
    app.with(|app| app.api.kind = Kind::InVpc)
}

fn two_slow_releases() -> Vec<Step> {
    [deployed(slow(App::first()), unsettled()), vec![Check, Push(slow(second()))]].concat()
}

#[test]
fn a_cancel_withdraws_a_queued_drop() {
    let then = ends(Rejected, slow(second())).and(|end| says(end, "cancelled"));
    Scenario { given: two_slow_releases(), ..behind_a_settle(vec![command("cancel")], then) }
        .survives_every_stop();
}

#[test]
fn a_rollback_withdraws_an_older_queued_drop() {
    let given = two_slow_releases();
    let then = ends(Succeeded, slow(App::first())).and(|end| never_served(end, UNWANTED));
    Scenario { given, ..behind_a_settle(vec![RollBackTo(0)], then) }.survives_every_stop();
}

#[test]
fn a_destroy_gives_a_queued_drop_an_outcome() {
    let outcome = ends(Succeeded, App::first()).and(|end| ended(end, &[Superseded, Succeeded]));
    let destroy = Command(json!({"command": "destroy", "yes": true}));
    behind_a_settle(vec![destroy], Outcome { runs: None, ..outcome })
        .keeps_the_promises_at_every_stop();
}

#[test]
fn a_queued_drop_that_was_deleted_does_not_come_back_with_the_next_upload() {
    let steps = vec![DeleteLastDrop, Rest, Rubbish("code/Api.zip")];
    behind_a_settle(steps, ends(Rejected, second())).survives_every_stop();
}

#[test]
fn a_rollback_passes_over_a_release_that_runs_the_same() {
    let bad = running(UNWANTED);
    let mut given = deployed(App::first(), unsettled());
    given.extend([Check, Push(bad), Follow, Reformatted(bad)]);
    Scenario { given, when: vec![command("rollback")], then: ends(Succeeded, App::first()) }
        .keeps_the_promises_at_every_stop();
}

#[test]
fn a_rollback_stops_a_canary_and_returns_to_what_ran_before_it() {
    let policy = json!({"canary": canary(&[10], "5m"), "settle_after": "never"});
    let given = [deployed(App::first(), policy), vec![Check, Push(second())]].concat();
    let when = vec![Code(API, UNWANTED), AwaitCanary, command("rollback")];
    let then = ends(Succeeded, second()).and(|end| ended(end, &[Superseded, Succeeded]));
    Scenario { given, when, then }.keeps_the_promises_at_every_stop();
}

#[test]
fn a_rollback_waits_behind_a_change_set_that_cannot_be_stopped() {
    let bad = second().with(|app| (app.api.build, app.queue) = (UNWANTED, Some("jobs")));
    let when = vec![
        Push(bad),
        Await(|world| world.journal.served.iter().any(|it| it.behaviour.build == UNWANTED)),
        AwaitStackStatus("UPDATE_COMPLETE_CLEANUP_IN_PROGRESS"),
        command("rollback"),
        Decide(crate::script::Decision::Approve),
    ];
    Scenario { given: two_releases(), when, then: ends(Succeeded, second()) }
        .keeps_the_promises_at_every_stop();
}

#[test]
fn two_rollbacks_at_once_go_back_once() {
    let slow = |app: App| app.with(|app| app.api.kind = Kind::InVpc);
    let mut given = deployed(slow(App::first()), unsettled());
    given.extend([Check, Push(slow(second()))]);
    let then = ends(Succeeded, slow(App::first())).and(|end| {
        ensure!(rollbacks(end) == 1, "there were {} rollbacks", rollbacks(end));
        Ok(())
    });
    Scenario { given, when: vec![command("rollback"), command("rollback")], then }
        .keeps_the_promises_at_every_stop();
}

#[test]
fn a_rollback_that_has_waited_for_a_quick_one_does_not_go_forward_again() {
    let then = ends(Succeeded, App::first()).and(|end| {
        ensure!(rollbacks(end) == 1, "there were {} rollbacks", rollbacks(end));
        Ok(())
    });
    let when = vec![command("rollback"), AwaitCalls(15), command("rollback")];
    Scenario { given: two_releases(), when, then }.holds_with_any_timing(8);
}

#[test]
fn a_rollback_while_an_earlier_one_is_being_undone_still_goes_back() {
    let slow = |app: App| app.with(|app| app.api.kind = Kind::InVpc);
    let mut given = deployed(slow(App::first()), unsettled());
    given.extend([Check, Push(slow(second()))]);
    let pause = || Wait(Duration::from_secs(10));
    let when = vec![command("rollback"), pause(), command("cancel"), pause(), command("rollback")];
    let then = ends(Succeeded, slow(App::first())).and(|end| ended(end, &[RolledBack, Succeeded]));
    Scenario { given, when, then }.keeps_the_promises_at_every_stop();
}

#[test]
fn a_rollback_at_any_point_of_a_repin_leaves_a_whole_release() {
    let mut given = deployed(App::first(), json!({}));
    given.extend([Check, Code(API, UNWANTED)]);
    let theirs = App::first().with(|app| app.worker.memory = 512);
    let when = |calls| [DeployByHand(theirs), AwaitCalls(calls), command("rollback")];
    let start = checked_at_every_stop(&given, &when(40));
    for calls in 0..80 {
        let played = start.play(&when(calls), None);
        played.unwrap_or_else(|broken| panic!("after {calls} calls: {broken}"));
    }
}

#[test]
fn a_rollback_that_is_recorded_does_not_answer_with_an_error() {
    let when = [Inject(Faults { errors: 300, ..Faults::NONE }), command("rollback")];
    let start = checked_at_every_stop(&two_releases(), &when);
    // Every check holds the answers against the history, so the run need only meet the errors.
    for seed in 0..40 {
        let mut start = start.clone();
        start.world.random.seed(seed);
        start.play(&when, None).unwrap_or_else(|broken| panic!("with seed {seed}: {broken}"));
    }
}

#[test]
fn one_failed_read_of_the_alarm_late_in_a_canary_does_not_undo_it() {
    let policy = json!({"canary": canary(&[10], "32m"), "settle_after": "never"});
    // The lull spares the calls of half an hour's polling, each of which would be a stop.
    let (lull, late) = (Lull(Duration::from_secs(30 * 60)), Wait(Duration::from_secs(60)));
    let when = vec![Push(second()), AwaitCanary, lull, late, FailAlarmReads(1)];
    Scenario { given: deployed(App::first(), policy), when, then: ends(Succeeded, second()) }
        .keeps_the_promises_at_every_stop();
}
