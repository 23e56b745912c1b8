//! A function with no stack.

use hotdrop_protocol::{
    drop_key::FUNCTION,
    report::State::{RolledBack, Succeeded},
};
use serde_json::{Value, json};

use super::{Outcome, Scenario, broken, command, ends, running, second};
use crate::{
    app::{self, App, Packaging},
    model::build::{Build, Health},
    script::{
        Decision,
        Step::{self, *},
    },
};

pub fn nothing_yet(policy: Value) -> Vec<Step> {
    vec![On(app::standalone()), Policy(policy)]
}

pub fn created(policy: Value) -> Vec<Step> {
    [nothing_yet(policy), vec![Push(App::first())]].concat()
}

fn over_first(when: Vec<Step>, then: Outcome) {
    Scenario { given: created(json!({})), when, then }.survives_every_stop();
}

fn from_nothing(when: Vec<Step>, then: Outcome) {
    let when = [nothing_yet(json!({})), when].concat();
    Scenario { given: Vec::new(), when, then }.survives_every_stop();
}

#[test]
fn code_waits_for_its_definition_and_the_function_is_created() {
    let build = Build::healthy(7);
    let when = vec![Code(FUNCTION, build), Rest, Settings(App::first())];
    from_nothing(when, ends(Succeeded, running(build)));
}

#[test]
fn a_new_function_that_fails_its_probe_is_deleted_again() {
    let then = Outcome { runs: None, ..ends(RolledBack, App::first()) };
    from_nothing(vec![Push(running(broken(Health::Throws)))], then);
}

#[test]
fn code_settings_and_tags_are_swapped() {
    over_first(vec![Push(second())], ends(Succeeded, second()));
}

#[test]
fn a_failed_probe_takes_everything_back() {
    let next = second().with(|app| app.api.build = broken(Health::Throws));
    over_first(vec![Push(next)], ends(RolledBack, App::first()));
}

fn as_image(build: Build) -> App {
    running(build).with(|app| app.api.packaging = Packaging::Image)
}

#[test]
fn an_approved_replacement_makes_the_function_anew() {
    let next = as_image(Build::healthy(7));
    over_first(vec![Push(next), Decide(Decision::Approve)], ends(Succeeded, next));
}

#[test]
fn a_replacement_that_fails_brings_back_the_previous_release() {
    let when = vec![Push(as_image(broken(Health::Throws))), Decide(Decision::Approve)];
    over_first(when, ends(RolledBack, App::first()));
}

#[test]
fn an_overwrite_of_the_old_zip_does_not_spoil_a_replacement() {
    let (next, overwrite) =
        (as_image(Build::healthy(7)), Overwrite(App::first().api.build, Build::healthy(8)));
    let when = vec![Push(next), overwrite, Decide(Decision::Approve)];
    let then = ends(Succeeded, next);
    Scenario { given: created(json!({})), when, then }.keeps_the_promises_at_every_stop();
}

#[test]
fn drift_is_repaired() {
    let (given, when) = (created(json!({"drift": "repair"})), vec![Tamper(FUNCTION), Schedule]);
    Scenario { given, when, then: ends(Succeeded, App::first()) }.survives_every_stop();
}

#[test]
fn a_repair_makes_a_deleted_function_again() {
    let (given, when) = (created(json!({"drift": "repair"})), vec![DeleteByHand, Schedule]);
    Scenario { given, when, then: ends(Succeeded, App::first()) }.survives_every_stop();
}

#[test]
fn an_imported_function_is_rolled_back_to_the_code_that_it_had() {
    let first = App::first().with(|app| app.api.tag = None);
    let given = [nothing_yet(json!({})), vec![DeployByHand(first), command("import")]].concat();
    let when = vec![Code(FUNCTION, Build::healthy(7)), Follow, RollBackTo(0)];
    Scenario { given, when, then: ends(Succeeded, first) }.survives_every_stop();
}

#[test]
fn a_destroyed_function_stays_gone() {
    let then = Outcome { runs: None, ..ends(Succeeded, App::first()) };
    over_first(vec![Command(json!({"command": "destroy", "yes": true}))], then);
}
