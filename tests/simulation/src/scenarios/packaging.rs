//! Code that is no zip in S3: inline code, whose zip differs each time, and images.

use hotdrop_protocol::report::State::{RolledBack, Succeeded};
use serde_json::json;

use super::{Scenario, broken, command, deployed, ends, unsettled, was_swapped};
use crate::{
    app::{API, App, Packaging},
    model::build::{Build, Health},
    script::Step::*,
};

fn app(packaging: Packaging, build: Build) -> App {
    App::first().with(|app| (app.api.packaging, app.api.build) = (packaging, build))
}

fn is_swapped_and_settled(packaging: Packaging) {
    let [first, next] = [1, 7].map(|number| app(packaging, Build::healthy(number)));
    let then = ends(Succeeded, next).and(was_swapped);
    Scenario { given: deployed(first, json!({})), when: vec![Push(next)], then }
        .survives_every_stop();
}

fn is_undone(packaging: Packaging) {
    let [first, next] = [Build::healthy(1), broken(Health::Throws)].map(|it| app(packaging, it));
    let (given, when) = (deployed(first, json!({})), vec![Push(next)]);
    Scenario { given, when, then: ends(RolledBack, first) }.survives_every_stop();
}

#[test]
fn inline_code_is_swapped_and_settled() {
    is_swapped_and_settled(Packaging::Inline);
}

#[test]
fn inline_code_that_fails_its_probe_is_undone() {
    is_undone(Packaging::Inline);
}

#[test]
fn inline_code_that_comes_back_before_a_settle_is_swapped_and_settled() {
    let [first, next] = [1, 7].map(|number| app(Packaging::Inline, Build::healthy(number)));
    let (given, when) = (deployed(first, json!({})), vec![Push(next), Follow, Push(first)]);
    Scenario { given, when, then: ends(Succeeded, first) }.keeps_the_promises_at_every_stop();
}

#[test]
fn drift_of_inline_code_is_repaired() {
    let first = app(Packaging::Inline, Build::healthy(1));
    let given = deployed(first, json!({"drift": "repair"}));
    Scenario { given, when: vec![Tamper(API), Schedule], then: ends(Succeeded, first) }
        .survives_every_stop();
}

#[test]
fn an_edit_of_inline_code_that_someone_elses_update_has_published_is_repaired() {
    let first = app(Packaging::Inline, Build::healthy(1));
    let theirs = first.with(|app| app.api.memory = 512);
    let (given, when) = (deployed(first, json!({})), vec![EditCode(API), DeployByHand(theirs)]);
    Scenario { given, when, then: ends(Succeeded, theirs) }.keeps_the_promises_at_every_stop();
}

#[test]
fn hotswapped_inline_code_that_someone_elses_update_has_published_does_not_stay_live() {
    let [first, next] = [1, 7].map(|number| app(Packaging::Inline, Build::healthy(number)));
    let theirs = first.with(|app| app.api.memory = 512);
    let when = vec![Push(next), Follow, DeployByHand(theirs)];
    Scenario { given: deployed(first, json!({})), when, then: ends(Succeeded, theirs) }
        .survives_every_stop();
}

#[test]
fn an_image_is_swapped_and_settled() {
    is_swapped_and_settled(Packaging::Image);
}

#[test]
fn an_image_that_fails_its_probe_is_undone() {
    is_undone(Packaging::Image);
}

#[test]
fn a_settle_does_not_deploy_an_image_that_has_taken_the_releases_tag() {
    let [first, next] = [1, 7].map(|number| app(Packaging::Image, Build::healthy(number)));
    let mut given = deployed(first, unsettled());
    given.extend([Check, Push(next)]);
    let when = vec![Overwrite(next.api.build, broken(Health::Throws)), command("settle")];
    Scenario { given, when, then: ends(Succeeded, next) }.keeps_the_promises_at_every_stop();
}
