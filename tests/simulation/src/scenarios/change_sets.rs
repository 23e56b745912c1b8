use std::time::Duration;

use hotdrop_protocol::{
    function::Setting,
    report::State::{Failed, NeedsAttention, Rejected, RolledBack, Succeeded},
};
use serde_json::json;

use super::{Outcome, Scenario, broken, command, deployed, ends, second, unsettled};
use crate::{
    app::{API, App, STACK},
    checks::ensure,
    model::{
        World,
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

/// The stack has `first`, `hotswapped` runs, and the next settle fails.
fn unsettleable(first: App, hotswapped: App) -> Vec<Step> {
    let mut given = deployed(first, unsettled());
    given.extend([Check, Push(hotswapped), Rest, FailUpdates(1)]);
    given
}

/// Needs a change set, in which both functions get a Version but keep what `second` hotswaps.
fn back_to_first(queue: &'static str) -> App {
    with_queue(App::first(), queue).with(|app| (app.api.padding, app.worker.memory) = (4, 512))
}

#[test]
fn a_change_set_after_a_failed_settle_freezes_nothing_that_was_hotswapped() {
    let last = back_to_first("jobs");
    let given = unsettleable(App::first(), second());
    Scenario { given, when: vec![Push(last)], then: ends(Succeeded, last) }.survives_every_stop();
}

#[test]
fn a_change_set_after_a_failed_settle_freezes_no_hotswapped_layer() {
    let [first, next] = [5, 6].map(|n| App::first().with(|a| a.layer = Some(Build::healthy(n))));
    let last = back_to_first("jobs").with(|app| app.layer = first.layer);
    Scenario {
        given: unsettleable(first, next),
        when: vec![Push(last)],
        then: ends(Succeeded, last),
    }
    .survives_every_stop();
}

#[test]
fn a_failed_change_set_after_a_failed_settle_leaves_what_was_hotswapped() {
    let (given, when) =
        (unsettleable(App::first(), second()), vec![Push(back_to_first(TAKEN_NAME))]);
    Scenario { given, when, then: ends(RolledBack, second()) }.survives_every_stop();
}

#[test]
fn what_was_written_ahead_of_a_discarded_change_set_is_put_back() {
    let when = vec![
        Push(back_to_first("jobs")),
        Await(|world| world.cloudformation.failing_updates == 0),
        // Api's memory is the one setting that goes back.
        RefuseSetting(Setting::MemorySize(128)),
    ];
    let given = unsettleable(App::first(), second());
    Scenario { given, when, then: ends(Failed, second()) }.keeps_the_promises_at_every_stop();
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
    let when = vec![Push(broken_with_a_queue()), Decide(Decision::Approve)];
    over_first(when, ends(RolledBack, App::first()));
}

fn broken_with_a_queue() -> App {
    with_queue(App::first(), "jobs").with(|app| app.api.build = broken(Health::Throws))
}

#[test]
fn a_rollback_that_is_not_approved_returns_the_code_and_keeps_the_queue() {
    let when = vec![Push(broken_with_a_queue()), Decide(Decision::Reject)];
    let then = Outcome {
        also: |end| {
            let stack = end.world.cloudformation.find(STACK).unwrap();
            ensure!(stack.resources.contains_key("Queue"), "the queue was deleted");
            Ok(())
        },
        ..ends(NeedsAttention, App::first())
    };
    over_first(when, then);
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

#[test]
fn a_drop_that_is_taken_back_outlasts_the_refusal_of_a_newer_one() {
    let (pinned, theirs) = (Build::healthy(7), App::first().with(|app| app.worker.memory = 512));
    let when = vec![
        Push(with_queue(App::first(), "jobs")),
        Lull(Duration::from_secs(1)),
        Rubbish("template.json"),
        Lull(Duration::from_secs(1)),
        Code(API, pinned),
        Await(|world| {
            world
                .cloudformation
                .find(STACK)
                .unwrap()
                .change_sets
                .values()
                .any(|set| !set.was_executed())
        }),
        DeployByHand(theirs),
    ];
    let last = with_queue(App::first(), "jobs").with(|app| app.api.build = pinned);
    let then = Outcome { pins: &[API], ..ends(Succeeded, last) };
    Scenario { given: deployed(App::first(), json!({})), when, then }
        .keeps_the_promises_at_every_stop();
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
    let mut given = deployed(App::first(), unsettled());
    given.extend([Check, Push(App::first().with(|app| app.api.build = Build::healthy(3)))]);
    Scenario { given, when: vec![DeployByHand(theirs)], then: ends(Succeeded, theirs) }
        .survives_every_stop();
}

/// Api gets a Version with the code that it has, and so a throwaway version first.
fn needing_a_decoy(queue: &'static str) -> App {
    with_queue(App::first(), queue).with(|app| app.api.memory = 256)
}

fn has_a_decoys_description(world: &World) -> bool {
    let blank = Setting::Description(String::new());
    world.lambda.functions.values().any(|function| function.latest.settings["Description"] != blank)
}

#[test]
fn a_version_that_someone_else_made_with_the_decoys_description_does_not_stay_live() {
    let theirs = App::first().with(|app| app.api.memory = 512);
    let when = vec![
        // It is deployed again after theirs, and must fail for their Version to stay.
        Push(needing_a_decoy(TAKEN_NAME)),
        Await(has_a_decoys_description),
        DeployByHand(theirs),
        // Their update ends before a dead worker is replaced.
        Lull(Duration::from_secs(60)),
    ];
    over_first(when, ends(RolledBack, theirs));
}

#[test]
fn a_change_set_is_not_executed_over_the_decoys_description() {
    let when =
        vec![RefuseSetting(Setting::Description(String::new())), Push(needing_a_decoy("jobs"))];
    let given = deployed(App::first(), json!({}));
    Scenario { given, when, then: ends(Failed, App::first()) }.keeps_the_promises_at_every_stop();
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

#[test]
fn a_release_that_comes_back_to_a_misfrozen_version_does_not_serve_it() {
    let theirs = App::first().with(|app| app.api.memory = 512);
    let mut given = deployed(App::first(), unsettled());
    // Their Version freezes the hotswapped build.
    let hotswap = App::first().with(|app| app.api.build = Build::healthy(7));
    given.extend([Follow, Push(hotswap), Follow, DeployByHand(theirs), Rest]);
    given.extend([Push(theirs.with(|app| app.api.memory = 256)), Follow]);
    let last = theirs.with(|app| app.queue = Some("jobs"));
    let when = vec![FailUpdates(1), Push(last)];
    Scenario { given, when, then: ends(Succeeded, last) }.survives_every_stop();
}
