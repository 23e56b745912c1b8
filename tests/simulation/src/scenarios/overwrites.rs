//! An overwritten artifact goes live whole or not at all, whatever else is dropped around it.

use hotdrop_protocol::report::State::Succeeded;
use serde_json::json;

use super::{Scenario, broken, deployed, ends, running};
use crate::{
    app::{API, App},
    model::build::{Build, Health},
    script::Step::{self, *},
};

const FIRST: Build = Build::healthy(1);
const OTHER: Build = Build::healthy(7);
const NEW_CONTENT: Build = Build::healthy(8);

fn ends_on_the_new_content(when: Vec<Step>) -> Scenario {
    let then = ends(Succeeded, running(NEW_CONTENT));
    Scenario { given: deployed(App::first(), json!({})), when, then }
}

#[test]
fn an_overwrite_is_swapped_and_settled() {
    ends_on_the_new_content(vec![Overwrite(FIRST, NEW_CONTENT)]).survives_every_stop();
}

#[test]
fn an_overwrite_of_a_hotswapped_artifact_reaches_the_alias_with_its_template() {
    let push = || Push(running(OTHER));
    ends_on_the_new_content(vec![push(), Follow, push(), Overwrite(OTHER, NEW_CONTENT)])
        .keeps_the_promises_at_every_stop();
}

#[test]
fn an_overwrite_goes_live_with_templates_that_leave_its_key_and_return_to_it() {
    let when = vec![Push(running(OTHER)), Push(App::first()), Overwrite(FIRST, NEW_CONTENT)];
    ends_on_the_new_content(when).keeps_the_promises_at_every_stop();
}

#[test]
fn an_overwrite_under_a_pin_goes_live_and_settles_once_the_pin_has_ended() {
    let unpin = Command(json!({"command": "unpin", "id": API}));
    let overwrite = Overwrite(FIRST, NEW_CONTENT);
    let when = vec![Code(API, OTHER), Follow, Push(App::first()), overwrite, Follow, unpin];
    ends_on_the_new_content(when).keeps_the_promises_at_every_stop();
}

#[test]
fn a_key_that_a_rollback_has_pinned_reaches_the_alias_with_templates_that_leave_it_and_return() {
    let mut given = deployed(App::first(), json!({"strategy": "change-set"}));
    given.extend([Follow, Overwrite(FIRST, broken(Health::Throws)), Rest]);
    let when = vec![Push(running(OTHER)), Push(App::first()), Overwrite(FIRST, NEW_CONTENT)];
    Scenario { given, when, then: ends(Succeeded, running(NEW_CONTENT)) }
        .keeps_the_promises_at_every_stop();
}
