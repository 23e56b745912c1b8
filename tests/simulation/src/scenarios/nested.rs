//! The worker and the table in a nested stack.

use hotdrop_protocol::report::State::{Rejected, RolledBack, Succeeded};
use serde_json::json;

use super::{Outcome, Scenario, broken, command, deployed, ends, unsettled, was_swapped};
use crate::{
    app::{App, NESTED_WORKER, SHARED},
    model::{
        build::{Build, Health},
        cloudformation::TAKEN_NAME,
    },
    script::{
        Decision,
        Step::{self, *},
    },
};

fn first() -> App {
    App::first().with(|app| (app.nested, app.table) = (true, true))
}

fn with_worker(build: Build) -> App {
    first().with(|app| app.worker.build = build)
}

fn over_first(when: Vec<Step>, then: Outcome) -> Scenario {
    Scenario { given: deployed(first(), json!({})), when, then }
}

#[test]
fn a_childs_function_is_swapped_and_settled() {
    let next = with_worker(Build::healthy(7)).with(|app| app.worker.memory = 256);
    over_first(vec![Push(next)], ends(Succeeded, next).and(was_swapped)).survives_every_stop();
}

#[test]
fn a_code_drop_is_pinned_inside_the_child() {
    let build = Build::healthy(7);
    let then = ends(Succeeded, with_worker(build)).pinning(&[NESTED_WORKER]);
    over_first(vec![Code(NESTED_WORKER, build)], then).survives_every_stop();
}

#[test]
fn a_code_drop_for_the_parents_layer_reaches_the_childs_alias() {
    let [first, next] = [5, 6].map(|n| first().with(|app| app.layer = Some(Build::healthy(n))));
    let (given, when) = (deployed(first, json!({})), vec![Code(SHARED, Build::healthy(6))]);
    Scenario { given, when, then: ends(Succeeded, next).pinning(&[SHARED]) }.survives_every_stop();
}

#[test]
fn a_failed_probe_in_the_child_is_undone() {
    let when = vec![Push(with_worker(broken(Health::Throws)))];
    over_first(when, ends(RolledBack, first())).survives_every_stop();
}

#[test]
fn a_child_that_has_been_updated_is_rolled_back_with_its_parent() {
    let next = with_worker(Build::healthy(7)).with(|app| app.queue = Some(TAKEN_NAME));
    over_first(vec![Push(next)], ends(RolledBack, first())).survives_every_stop();
}

#[test]
fn the_removal_of_a_childs_table_waits_for_approval() {
    let when = vec![Push(first().with(|app| app.table = false)), Decide(Decision::Reject)];
    over_first(when, ends(Rejected, first())).survives_every_stop();
}

#[test]
fn a_settle_does_not_deploy_a_refused_child_that_has_overwritten_the_releases() {
    let live = with_worker(Build::healthy(7));
    let mut given = deployed(first(), unsettled());
    let overwrite = OverwriteFiles(first(), first().with(|app| app.table = false));
    given.extend([Check, overwrite, Decide(Decision::Reject), Check]);
    given.extend([Code(NESTED_WORKER, live.worker.build)]);
    let then = ends(Succeeded, live).pinning(&[NESTED_WORKER]);
    Scenario { given, when: vec![command("settle")], then }.survives_every_stop();
}

#[test]
fn drift_in_a_child_is_repaired() {
    let given = deployed(first(), json!({"drift": "repair"}));
    let when = vec![Tamper(NESTED_WORKER), Schedule];
    Scenario { given, when, then: ends(Succeeded, first()) }.survives_every_stop();
}
