//! Source that CodeBuild must first install the dependencies of.

use hotdrop_protocol::{
    drop_key::FUNCTION,
    report::State::{Failed, Rejected, RolledBack, Succeeded},
};
use serde_json::json;

use super::{
    Scenario, broken, command, deployed, ends, over_first, running, says, standalone::created,
    unsettled,
};
use crate::{
    app::{API, App},
    checks::ensure,
    model::{
        build::{Build, Health},
        codebuild::MISSING_LIBRARY,
    },
    script::Step::*,
};

const BUILD: Build = Build::healthy(7);

#[test]
fn source_is_built_pinned_and_settled() {
    let then = ends(Succeeded, running(BUILD)).pinning(&[API]);
    over_first(vec![Source(API, BUILD, "requests")], then).survives_every_stop();
}

#[test]
fn a_standalone_functions_source_is_built() {
    let when = vec![Source(FUNCTION, BUILD, "requests")];
    Scenario { given: created(json!({})), when, then: ends(Succeeded, running(BUILD)) }
        .survives_every_stop();
}

#[test]
fn a_failed_build_shows_its_log_and_changes_nothing() {
    let then = ends(Failed, App::first()).and(|end| says(end, "No matching distribution"));
    over_first(vec![Source(API, BUILD, MISSING_LIBRARY)], then).survives_every_stop();
}

#[test]
fn a_built_package_that_fails_its_probe_is_undone() {
    let when = vec![Source(API, broken(Health::Throws), "requests")];
    over_first(when, ends(RolledBack, App::first())).survives_every_stop();
}

#[test]
fn a_build_can_be_cancelled() {
    let when = vec![
        Source(API, BUILD, "requests"),
        Await(|world| world.codebuild.is_building()),
        command("cancel"),
    ];
    over_first(when, ends(Rejected, App::first())).survives_every_stop();
}

#[test]
fn a_drop_that_is_deleted_while_its_build_fails_ends_once() {
    let when = vec![
        Source(API, BUILD, MISSING_LIBRARY),
        Await(|world| world.codebuild.is_building()),
        Wait(std::time::Duration::from_secs(1)),
        DeleteLastDrop,
    ];
    over_first(when, ends(Rejected, App::first())).keeps_the_promises_at_every_stop();
}

#[test]
fn installed_dependencies_are_used_again() {
    let mut given = deployed(App::first(), unsettled());
    given.extend([Check, Source(API, Build::healthy(6), "requests")]);
    let then = ends(Succeeded, running(BUILD)).pinning(&[API]).and(|end| {
        ensure!(end.world.codebuild.builds.len() == 1, "a second build has run");
        Ok(())
    });
    Scenario { given, when: vec![Source(API, BUILD, "requests")], then }
        .keeps_the_promises_at_every_stop();
}

#[test]
fn a_definition_that_waits_for_its_code_outlasts_an_artifact_that_no_longer_counts() {
    let pause = || Wait(std::time::Duration::from_secs(2));
    let (code, padded) = (Build::healthy(9), |app: App| app.with(|app| app.api.padding = 4));
    // All of them wait behind the build, and are merged.
    let when = vec![
        Source(FUNCTION, BUILD, "requests"),
        pause(),
        Settings(padded(App::first())),
        pause(),
        Overwrite(App::first().api.build, Build::healthy(8)),
        pause(),
        Code(FUNCTION, code),
    ];
    Scenario { given: created(json!({})), when, then: ends(Succeeded, padded(running(code))) }
        .survives_every_stop();
}
