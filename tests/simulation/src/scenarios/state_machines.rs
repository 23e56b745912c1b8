use hotdrop_protocol::report::State::{RolledBack, Succeeded};
use serde_json::json;

use super::{Outcome, Scenario, broken, deployed, ends, was_swapped};
use crate::{
    app::{App, Flow},
    model::build::Health,
    script::Step::{self, *},
};

fn inline(revision: u32) -> App {
    App::first().with(|app| app.flow = Some(Flow { revision, in_file: false }))
}

fn in_file(revision: u32) -> App {
    App::first().with(|app| app.flow = Some(Flow { revision, in_file: true }))
}

fn over(first: App, when: Vec<Step>, then: Outcome) {
    Scenario { given: deployed(first, json!({})), when, then }.survives_every_stop();
}

#[test]
fn a_definition_is_swapped_and_settled() {
    over(inline(1), vec![Push(inline(2))], ends(Succeeded, inline(2)).and(was_swapped));
}

#[test]
fn an_overwritten_definition_is_swapped_and_settled() {
    let when = vec![OverwriteFiles(in_file(1), in_file(2))];
    over(in_file(1), when, ends(Succeeded, in_file(2)).and(was_swapped));
}

#[test]
fn a_refused_definition_takes_the_functions_back() {
    let next = inline(0).with(|app| app.api.memory = 256);
    over(inline(1), vec![Push(next)], ends(RolledBack, inline(1)));
}

#[test]
fn a_failed_probe_takes_the_definition_back() {
    let next = in_file(2).with(|app| app.api.build = broken(Health::Throws));
    over(in_file(1), vec![Push(next)], ends(RolledBack, in_file(1)));
}

#[test]
fn an_edited_definition_is_repaired() {
    let given = deployed(inline(1), json!({"drift": "repair"}));
    Scenario { given, when: vec![EditResources, Schedule], then: ends(Succeeded, inline(1)) }
        .survives_every_stop();
}
