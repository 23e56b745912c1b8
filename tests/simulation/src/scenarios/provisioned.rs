//! An alias with provisioned concurrency serves its old version for a while after it has moved.

use hotdrop_protocol::report::State::{RolledBack, Succeeded};
use serde_json::json;

use super::{Scenario, broken, deployed, ends, unsettled};
use crate::{
    app::{API, App, Kind},
    model::build::{Build, Health},
    script::Step::*,
};

fn first() -> App {
    App::first()
        .with(|app| (app.api.kind, app.worker.kind) = (Kind::Provisioned, Kind::Provisioned))
}

#[test]
fn an_undo_has_ended_only_when_the_old_version_serves_again() {
    let next = first().with(|app| {
        (app.api.build, app.worker.build) = (Build::healthy(7), broken(Health::FailsInit));
    });
    let (given, when) = (deployed(first(), unsettled()), vec![Push(next)]);
    Scenario { given, when, then: ends(RolledBack, first()) }.holds_with_any_timing(12);
}

#[test]
fn a_change_set_has_succeeded_only_when_the_version_of_its_repair_serves() {
    let next = first().with(|app| (app.api.padding, app.queue) = (4, Some("jobs")));
    let when = vec![Push(next), AwaitStackStatus("UPDATE_IN_PROGRESS"), EditCode(API)];
    Scenario { given: deployed(first(), json!({})), when, then: ends(Succeeded, next) }
        .holds_with_any_timing(4);
}
