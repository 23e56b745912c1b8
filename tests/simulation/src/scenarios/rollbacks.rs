//! A rollback at rest moves the aliases first, where the earlier release's versions are still there.

use hotdrop_protocol::{
    function::Setting,
    report::State::{RolledBack, Succeeded},
};
use serde_json::json;

use super::{Scenario, command, deployed, ends, says, second, two_releases, unsettled};
use crate::{
    app::{self, API, App, Packaging},
    checks::{Verdict, ensure},
    model::build::Build,
    run::Snapshot,
    script::Step::{self, *},
};

/// The calls that change functions and aliases, from the rollback on.
fn writes_of_a_rollback(given: &[Step]) -> Vec<&'static str> {
    let mut start = Snapshot::after(given).unwrap();
    start.world.call_log = Some(Vec::new());
    let never_settles = Policy(unsettled());
    let (end, _) = start.play(&[never_settles, command("rollback")], None).unwrap();
    let calls = end.world.call_log.unwrap().into_iter().map(|call| call.operation);
    calls.filter(|name| name.starts_with("Update") || name.starts_with("Publish")).collect()
}

fn with_api(app: App, build: u32) -> App {
    app.with(|app| app.api.build = Build::healthy(build))
}

/// The app, and then other code for its first function.
fn hotswapped(app: App, policy: serde_json::Value) -> Vec<Step> {
    [deployed(app, policy), vec![Check, Push(with_api(app, 7))]].concat()
}

#[test]
fn the_alias_moves_once_and_before_the_function_is_updated() {
    let first = App::first();
    let twice = [hotswapped(first, json!({})), vec![Check, Code(API, Build::healthy(8))]].concat();
    for (case, given) in [
        ("the stack's version", hotswapped(first, unsettled())),
        ("a version that SAM retains", hotswapped(first.by_sam(), json!({}))),
        ("a version that a hotswap has published", twice),
        (
            "a standalone function",
            [vec![On(app::standalone())], hotswapped(first, json!({}))].concat(),
        ),
    ] {
        assert_eq!(writes_of_a_rollback(&given), ["UpdateAlias", "UpdateFunctionCode"], "{case}");
    }
}

#[test]
fn a_version_with_another_zip_or_layer_serves_until_its_equal_is_published() {
    let inline = App::first().with(|app| app.api.packaging = Packaging::Inline);
    let writes = writes_of_a_rollback(&hotswapped(inline, unsettled()));
    assert_eq!(writes, ["UpdateAlias", "UpdateFunctionCode", "UpdateAlias"]);

    let layered = |build| App::first().with(|app| app.layer = Some(Build::healthy(build)));
    let given = [deployed(layered(5), unsettled()), vec![Check, Push(layered(6))]].concat();
    assert_eq!(
        writes_of_a_rollback(&given)[..3],
        ["UpdateAlias", "UpdateAlias", "PublishLayerVersion"]
    );
}

#[test]
fn without_its_version_a_rollback_is_a_hotswap() {
    let writes = writes_of_a_rollback(&hotswapped(App::first(), json!({})));
    assert_eq!(writes, ["UpdateFunctionCode", "UpdateAlias"]);
}

#[test]
fn code_and_settings_follow_the_aliases() {
    let then = ends(Succeeded, App::first());
    Scenario { given: two_releases(), when: vec![RollBackTo(0)], then }.survives_every_stop();
}

#[test]
fn the_aliases_return_if_a_function_cannot_follow() {
    let when = vec![RefuseSetting(Setting::MemorySize(128)), RollBackTo(0)];
    let then = ends(RolledBack, second()).and(|end| says(end, "update_failed"));
    Scenario { given: two_releases(), when, then }.keeps_the_promises_at_every_stop();
}

#[test]
fn an_earlier_version_that_fails_its_probe_does_not_serve() {
    fn no_alias_moved(end: &Snapshot) -> Verdict {
        let last = end.world.journal.served.last().unwrap().behaviour.build;
        ensure!(end.world.journal.served.len() == 4, "an alias has moved, last to {last:?}");
        says(end, "probe_failed")
    }
    let when = vec![FailInvokes(u32::MAX), RollBackTo(0)];
    let scenario = Scenario {
        given: two_releases(),
        when,
        then: ends(RolledBack, second()).and(no_alias_moved),
    };
    scenario.play(&scenario.start().unwrap(), None).unwrap();
}
