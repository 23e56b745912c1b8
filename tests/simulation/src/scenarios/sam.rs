//! Functions that SAM publishes, whose Versions are named by a hash that hotdrop cannot work out.

use hotdrop_protocol::report::State::{RolledBack, Succeeded};
use serde_json::json;

use super::{Scenario, broken, deployed, ends, second, was_swapped};
use crate::{
    app::{API, App},
    model::build::{Build, Health},
    script::Step::*,
};

fn first() -> App {
    App::first().by_sam()
}

#[test]
fn code_settings_and_tags_are_swapped_and_settled() {
    let next = second().by_sam();
    let then = ends(Succeeded, next).and(was_swapped);
    Scenario { given: deployed(first(), json!({})), when: vec![Push(next)], then }
        .survives_every_stop();
}

#[test]
fn a_code_drop_is_pinned_and_settled() {
    let build = Build::healthy(7);
    let then = ends(Succeeded, first().with(|app| app.api.build = build)).pinning(&[API]);
    Scenario { given: deployed(first(), json!({})), when: vec![Code(API, build)], then }
        .survives_every_stop();
}

#[test]
fn a_failed_probe_is_undone() {
    let when = vec![Push(first().with(|app| app.api.build = broken(Health::Throws)))];
    Scenario { given: deployed(first(), json!({})), when, then: ends(RolledBack, first()) }
        .survives_every_stop();
}

#[test]
fn drift_is_repaired() {
    let given = deployed(first(), json!({"drift": "repair"}));
    Scenario { given, when: vec![Tamper(API), Schedule], then: ends(Succeeded, first()) }
        .survives_every_stop();
}
