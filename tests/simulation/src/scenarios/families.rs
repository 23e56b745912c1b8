use std::time::Duration;

use hotdrop_protocol::report::State::{RolledBack, Succeeded};
use serde_json::{Value, json};

use super::{
    Outcome, Scenario, broken, command, deployed, ends, says, unsettled, was_swapped,
    went_by_change_set,
};
use crate::{
    app::App,
    checks::{Verdict, ensure},
    model::{
        World,
        build::Health,
        families::{
            DASHBOARD, DEPLOYMENT,
            Family::{self, *},
            TASK_DEFINITION,
        },
        lambda::Mover,
    },
    run::Snapshot,
    script::Step::{self, *},
};

/// Those that are written whole, and have no resource of hotdrop's own.
const SIMPLE: [Family; 4] = [Dashboard, Http, Schema, Site];

fn at(families: &[Family], revision: u32) -> App {
    families.iter().fold(App::first(), |app, family| app.at_revision(*family, revision))
}

fn over(first: App, policy: Value, when: Vec<Step>, then: Outcome) {
    Scenario { given: deployed(first, policy), when, then }.survives_every_stop();
}

fn only_the_stacks_own_are_left(end: &Snapshot) -> Verdict {
    let counts = [TASK_DEFINITION, DEPLOYMENT].map(|kind| end.world.families.count(kind));
    ensure!(counts.iter().all(|count| *count <= 1), "revisions and snapshots: {counts:?}");
    Ok(())
}

#[test]
fn each_family_is_swapped_and_settled() {
    for families in [&SIMPLE[..], &[Service, Stage]] {
        let then = ends(Succeeded, at(families, 2));
        let then = then.and(|end| was_swapped(end).and(only_the_stacks_own_are_left(end)));
        over(at(families, 1), json!({}), vec![Push(at(families, 2))], then);
    }
}

#[test]
fn one_familys_failure_takes_back_the_others() {
    for (good, bad) in [
        (Stage, Service),
        (Service, Schema),
        (Schema, Site),
        (Site, Http),
        (Http, Dashboard),
        (Dashboard, Stage),
    ] {
        let first = at(&[good, bad], 1);
        let then = ends(RolledBack, first).and(only_the_stacks_own_are_left);
        over(first, unsettled(), vec![Push(first.at_revision(good, 2).at_revision(bad, 0))], then);
    }
}

#[test]
fn nothing_new_is_served_if_a_probe_fails() {
    let next = at(&Family::ALL, 2).with(|app| app.api.build = broken(Health::Throws));
    let then = ends(RolledBack, at(&Family::ALL, 1)).and(|end| {
        let mut applied = end.world.journal.applied.iter();
        ensure!(applied.all(|it| it.mover != Mover::Deployer), "something was served");
        only_the_stacks_own_are_left(end)
    });
    over(at(&Family::ALL, 1), unsettled(), vec![Push(next)], then);
}

#[test]
fn a_cancel_stops_a_rollout_and_undoes_it() {
    let has_begun =
        |world: &World| world.journal.applied.iter().any(|it| it.mover == Mover::Deployer);
    let when = vec![Push(at(&[Service], 2)), Await(has_begun), command("cancel")];
    let then = ends(RolledBack, at(&[Service], 1)).and(|end| says(end, "cancelled"));
    Scenario { given: deployed(at(&[Service], 1), unsettled()), when, then }
        .keeps_the_promises_at_every_stop();
}

#[test]
fn a_change_set_that_returns_to_the_stacks_template_restores_what_was_swapped() {
    let mut given = deployed(at(&Family::ALL, 1), unsettled());
    given.extend([Check, Push(at(&Family::ALL, 2))]);
    let last = at(&Family::ALL, 1).with(|app| app.queue = Some("jobs"));
    let then = ends(Succeeded, last)
        .and(|end| went_by_change_set(end).and(only_the_stacks_own_are_left(end)));
    Scenario { given, when: vec![Push(last)], then }.survives_every_stop();
}

#[test]
fn a_failed_settle_leaves_the_live_release_serving() {
    let mut given = deployed(at(&Family::ALL, 1), unsettled());
    given.extend([Check, Push(at(&Family::ALL, 2))]);
    let when = vec![FailUpdates(1), command("settle")];
    Scenario { given, when, then: ends(Succeeded, at(&Family::ALL, 2)) }.survives_every_stop();
}

#[test]
fn a_throttled_request_is_made_again() {
    let when = vec![Arrange(|world| world.cloud_control.throttled = 2), Push(at(&[Stage], 2))];
    over(at(&[Stage], 1), unsettled(), when, ends(Succeeded, at(&[Stage], 2)).and(was_swapped));
}

#[test]
fn an_update_that_changes_nothing_is_left_to_a_change_set() {
    let when = vec![Arrange(|world| world.cloud_control.ignored = 1), Push(at(&[Dashboard], 2))];
    over(
        at(&[Dashboard], 1),
        unsettled(),
        when,
        ends(Succeeded, at(&[Dashboard], 2)).and(went_by_change_set),
    );
}

#[test]
fn a_missing_right_sends_the_release_by_change_set() {
    let rights = [
        (Service, "GetResource"),
        (Service, "CreateResource"),
        (Stage, "UpdateResource"),
        (Http, "ReimportApi"),
        (Schema, "StartSchemaCreation"),
    ];
    for (family, operation) in rights {
        let when = vec![Refuse(operation), Push(at(&[family], 2)), Rest];
        let then = ends(Succeeded, at(&[family], 2)).and(went_by_change_set);
        let scenario = Scenario { given: deployed(at(&[family], 1), unsettled()), when, then };
        scenario.play(&scenario.start().unwrap(), None).unwrap();
    }
}

#[test]
fn an_edit_of_what_was_swapped_is_repaired() {
    let mut given =
        deployed(at(&[Dashboard], 1), json!({"settle_after": "never", "drift": "repair"}));
    given.extend([Check, Push(at(&[Dashboard], 2))]);
    let edit = |world: &mut World| {
        let id = world.families.id_of(DASHBOARD).unwrap();
        world
            .write_resource(DASHBOARD, &id, &json!({"DashboardBody": "edited"}), Mover::Person)
            .unwrap();
    };
    let when = vec![Arrange(edit), Wait(Duration::from_secs(1)), Schedule];
    Scenario { given, when, then: ends(Succeeded, at(&[Dashboard], 2)) }.survives_every_stop();
}
