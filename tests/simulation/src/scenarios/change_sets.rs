use hotdrop_protocol::report::State::{Rejected, RolledBack, Succeeded};
use serde_json::json;

use super::{Outcome, Scenario, broken, command, deployed, ends, second};
use crate::{
    app::{API, App, STACK},
    checks::ensure,
    model::{
        build::{Build, Health},
        cloudformation::TAKEN_NAME,
    },
    script::{
        Decision,
        Step::{self, *},
    },
};

fn over_first(when: Vec<Step>, then: Outcome) {
    Scenario { given: deployed(App::first(), json!({})), when, then }.survives_every_stop();
}

fn with_queue(app: App, name: &'static str) -> App {
    app.with(|app| app.queue = Some(name))
}

#[test]
fn a_stack_is_created() {
    let when = vec![Release(App::first())];
    Scenario { given: vec![], when, then: ends(Succeeded, App::first()) }.survives_every_stop();
}

#[test]
fn a_stack_whose_first_create_failed_is_made_again() {
    let given = deployed(with_queue(App::first(), TAKEN_NAME), json!({}));
    let when = vec![Release(App::first())];
    Scenario { given, when, then: ends(Succeeded, App::first()) }.survives_every_stop();
}

#[test]
fn a_change_set_on_an_unsettled_stack_brings_back_what_its_template_says() {
    let last = with_queue(App::first(), "jobs");
    let next = App::first().with(|app| app.api.build = Build::healthy(3));
    over_first(vec![Push(next), Follow, Push(last)], ends(Succeeded, last));
}

#[test]
fn a_failed_settle_leaves_the_release_live_and_is_tried_again() {
    let next = App::first().with(|app| app.api.build = Build::healthy(3));
    let then = Outcome {
        also: |end| {
            ensure!(end.ledger.status.as_ref().unwrap().settled, "it never settled");
            Ok(())
        },
        ..ends(Succeeded, next)
    };
    over_first(vec![FailUpdates(1), Push(next)], then);
}

#[test]
fn a_failed_change_set_leaves_the_previous_release() {
    over_first(vec![Push(with_queue(second(), TAKEN_NAME))], ends(RolledBack, App::first()));
}

#[test]
fn a_failed_rollback_is_continued() {
    let when = vec![FailRollbacks(1), Push(with_queue(second(), TAKEN_NAME))];
    over_first(when, ends(RolledBack, App::first()));
}

#[test]
fn a_failed_probe_after_a_change_set_deploys_the_previous_release() {
    let app = with_queue(App::first(), "jobs").with(|app| app.api.build = broken(Health::Throws));
    over_first(vec![Push(app)], ends(RolledBack, App::first()));
}

#[test]
fn an_update_can_be_cancelled() {
    let when = vec![
        Push(with_queue(second(), "jobs")),
        AwaitStackStatus("UPDATE_IN_PROGRESS"),
        command("cancel"),
    ];
    over_first(when, ends(RolledBack, App::first()));
}

fn removal_of_a_table(decision: Decision, then: Outcome) {
    let given = deployed(App::first().with(|app| app.table = true), json!({}));
    Scenario { given, when: vec![Push(App::first()), Decide(decision)], then }
        .survives_every_stop();
}

#[test]
fn an_approved_removal_is_executed() {
    removal_of_a_table(Decision::Approve, ends(Succeeded, App::first()));
}

#[test]
fn a_rejected_removal_is_not() {
    removal_of_a_table(Decision::Reject, ends(Rejected, App::first()));
}

#[test]
fn a_pin_outlasts_someone_elses_update() {
    let build = Build::healthy(7);
    let theirs = App::first().with(|app| app.api.memory = 512);
    let mut given = deployed(App::first(), json!({}));
    given.extend([Check, Code(API, build)]);
    let then =
        Outcome { pins: &[API], ..ends(Succeeded, theirs.with(|app| app.api.build = build)) };
    Scenario { given, when: vec![DeployByHand(theirs)], then }.survives_every_stop();
}

#[test]
fn someone_elses_update_of_an_unsettled_stack_ends_on_their_code() {
    let theirs = App::first().with(|app| app.api.memory = 512);
    let mut given = deployed(App::first(), json!({"settle_after": "never"}));
    given.extend([Check, Push(App::first().with(|app| app.api.build = Build::healthy(3)))]);
    Scenario { given, when: vec![DeployByHand(theirs)], then: ends(Succeeded, theirs) }
        .survives_every_stop();
}

#[test]
fn a_destroyed_stack_stays_gone() {
    let then = Outcome {
        runs: None,
        also: |end| {
            ensure!(end.world.cloudformation.find(STACK).is_none(), "the stack is left");
            Ok(())
        },
        ..ends(Succeeded, App::first())
    };
    over_first(vec![Command(json!({"command": "destroy", "yes": true}))], then);
}

#[test]
fn a_stack_that_someone_deleted_is_made_again_by_the_next_drop() {
    over_first(vec![DeleteByHand, Rest, Release(second())], ends(Succeeded, second()));
}
