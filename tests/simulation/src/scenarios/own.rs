//! The deployer as its own target.

use hotdrop_protocol::{
    Target,
    report::State::{RolledBack, Succeeded},
};
use serde_json::{Value, json};

use super::{MOST_CALLS, Scenario, broken, command, ends, running, says, unsettled};
use crate::{
    app::App,
    model::build::{Build, Health},
    script::{
        Decision,
        Step::{self, *},
    },
};

pub fn installed(policy: Value) -> Vec<Step> {
    vec![On(Target::Deployer), Policy(policy), DeployByHand(App::first()), Rest, command("import")]
}

pub fn drop_build(build: Build) -> Step {
    Code("bootstrap", build)
}

#[test]
fn a_new_build_proves_itself_and_is_settled() {
    let build = Build::healthy(7);
    let (given, when) = (installed(json!({})), vec![drop_build(build)]);
    Scenario { given, when, then: ends(Succeeded, running(build)) }.survives_every_stop();
}

#[test]
fn a_new_build_passes_the_real_checks() {
    let build = Build::healthy(7);
    let (given, when) = (installed(unsettled()), vec![RunHandlerChecks, drop_build(build)]);
    Scenario { given, when, then: ends(Succeeded, running(build)) }
        // Each of the six handlers' checks makes calls of its own.
        .keeps_the_promises_within(MOST_CALLS + 200);
}

#[test]
fn a_build_that_fails_its_probe_moves_no_alias() {
    let then = ends(RolledBack, App::first()).and(|end| says(end, "probe_failed"));
    Scenario { given: installed(json!({})), when: vec![drop_build(broken(Health::Throws))], then }
        .survives_every_stop();
}

#[test]
fn a_build_that_ignores_uploads_is_taken_back() {
    let then = ends(RolledBack, App::first()).and(|end| says(end, "proof_failed"));
    Scenario { given: installed(json!({})), when: vec![drop_build(broken(Health::Deaf))], then }
        .survives_every_stop();
}

#[test]
fn a_template_that_needs_a_change_set_goes_in_two_halves() {
    let next = App::first().with(|app| app.queue = Some("jobs"));
    Scenario { given: installed(unsettled()), when: vec![Push(next)], then: ends(Succeeded, next) }
        .survives_every_stop();
}

#[test]
fn an_edited_handler_is_repaired() {
    let (given, when) =
        (installed(json!({"drift": "repair"})), vec![Tamper("WakeFunction"), Schedule]);
    let then = super::Outcome { state: None, ..ends(Succeeded, App::first()) };
    Scenario { given, when, then }.survives_every_stop();
}

#[test]
fn the_first_half_is_taken_back_when_the_build_fails() {
    let when = vec![
        Push(App::first().with(|app| app.queue = Some("jobs"))),
        drop_build(broken(Health::Unloadable)),
        Decide(Decision::Approve),
    ];
    Scenario { given: installed(unsettled()), when, then: ends(RolledBack, App::first()) }
        .keeps_the_promises_at_every_stop();
}
