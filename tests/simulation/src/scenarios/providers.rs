//! A provider's resource. The handler that answers CloudFormation is killed like any other worker.

use hotdrop_protocol::report::State::{Rejected, RolledBack, Succeeded};
use serde_json::json;

use super::{Outcome, Scenario, broken, deployed, ends, says, was_swapped};
use crate::{
    app::{App, Flag},
    calls::Faults,
    checks::ensure,
    model::{
        build::Health,
        provider::{FAILING_VALUE, INVALID_VALUE},
    },
    script::{
        Decision,
        Step::{self, *},
    },
};

fn with_flag(value: &'static str, zone: &'static str) -> App {
    App::first().with(|app| app.flag = Some(Flag { value, zone }))
}

fn first() -> App {
    with_flag("off", "east")
}

fn over_first(when: Vec<Step>, then: Outcome) {
    Scenario { given: deployed(first(), json!({})), when, then }.survives_every_stop();
}

#[test]
fn a_change_waits_for_approval_where_the_service_token_cannot_be_looked_up() {
    let flagged = |zone| App::first().with(|app| app.flag = Some(Flag { value: "off", zone }));
    let when = vec![Refuse("ListExports"), Push(flagged("west")), Decide(Decision::Reject)];
    let (given, then) = (deployed(flagged("east"), json!({})), ends(Rejected, flagged("east")));
    Scenario { given, when, then }.keeps_the_promises_at_every_stop();
}

#[test]
fn a_value_is_swapped_and_settled() {
    let next = with_flag("on", "east");
    over_first(vec![Push(next)], ends(Succeeded, next).and(was_swapped));
}

#[test]
fn an_update_that_fails_half_done_is_undone() {
    over_first(vec![Push(with_flag(FAILING_VALUE, "east"))], ends(RolledBack, first()));
}

#[test]
fn a_failed_probe_takes_the_value_back() {
    let next = with_flag("on", "east").with(|app| app.api.build = broken(Health::Throws));
    over_first(vec![Push(next)], ends(RolledBack, first()));
}

#[test]
fn a_value_that_the_provider_refuses_changes_nothing() {
    let then = ends(Rejected, first()).and(|end| says(end, "is not allowed"));
    over_first(vec![Push(with_flag(INVALID_VALUE, "east"))], then);
}

#[test]
fn an_approved_replacement_deletes_the_old_resource() {
    let next = with_flag("off", "west");
    let then = Outcome {
        // A `create` that may have been sent is not sent again.
        or_when_stopped: Some(ends(RolledBack, first()).and(|end| says(end, "Flag")).into()),
        ..ends(Succeeded, next).and(|end| {
            ensure!(end.world.flags.len() == 1, "these are left: {:?}", end.world.flags);
            Ok(())
        })
    };
    over_first(vec![Push(next), Decide(Decision::Approve)], then);
}

#[test]
fn an_edited_value_is_repaired() {
    let given = deployed(first(), json!({"drift": "repair"}));
    Scenario { given, when: vec![EditResources, Schedule], then: ends(Succeeded, first()) }
        .survives_every_stop();
}

#[test]
fn a_worker_that_loses_the_lease_while_it_asks_the_provider_sends_no_update() {
    let stalls = Inject(Faults { stalls: 150, ..Faults::NONE });
    // A provider that answers too late for the plan makes it a change set that needs approval.
    let when = vec![stalls, Push(with_flag(FAILING_VALUE, "east")), WillDecide(Decision::Approve)];
    let given = deployed(first(), json!({"drift": "report"}));
    Scenario { given, when, then: ends(RolledBack, first()) }.holds_with_any_timing(50);
}
