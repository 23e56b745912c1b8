//! A frozen target holds its drops, and can still be rolled back.

use std::time::Duration;

use hotdrop_protocol::report::State::Succeeded;
use serde_json::json;

use super::{Scenario, command, deployed, ends, never_served, second, unsettled};
use crate::{
    app::{API, App},
    checks::ensure,
    model::build::Build,
    script::Step::{self, *},
};

fn freeze() -> Step {
    Command(json!({"command": "freeze", "reason": "a sale"}))
}

#[test]
fn a_drop_waits_for_the_end_of_a_freeze_even_through_a_sweep() {
    let mut given = deployed(App::first(), unsettled());
    given.extend([Rest, freeze(), Rest]);
    let has_waited = Expect(|run| {
        let served = |world: &mut crate::model::World| {
            world.journal.served.iter().any(|it| it.behaviour.build == Build::healthy(3))
        };
        ensure!(!run.world(served), "the drop went live during the freeze");
        Ok(())
    });
    let hour = Wait(Duration::from_secs(3600));
    let when = vec![Push(second()), Rest, hour, Schedule, Rest, has_waited, command("unfreeze")];
    Scenario { given, when, then: ends(Succeeded, second()) }.keeps_the_promises_at_every_stop();
}

#[test]
fn a_rollback_goes_through_a_freeze_and_ends_the_drops_that_it_holds() {
    let mut given = deployed(App::first(), unsettled());
    given.extend([Rest, Push(second()), Rest, freeze(), Rest]);
    let when =
        vec![Code(API, Build::healthy(7)), Rest, command("rollback"), Rest, command("unfreeze")];
    let then = ends(Succeeded, App::first()).and(|end| never_served(end, Build::healthy(7)));
    Scenario { given, when, then }.keeps_the_promises_at_every_stop();
}
