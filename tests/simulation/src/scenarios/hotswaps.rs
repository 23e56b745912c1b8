use hotdrop_protocol::report::State::{RolledBack, Succeeded};
use serde_json::json;

use super::{
    Outcome, Scenario, broken, command, deployed, ends, second, stops::checked_at_every_stop,
    unsettled,
};
use crate::{
    app::{API, App, Kind, WORKER},
    calls::{Side, Stop},
    model::build::{Build, Health},
    script::{Step::*, canary},
};

fn push_over_first(app: App, then: Outcome) -> Scenario {
    Scenario { given: deployed(App::first(), json!({})), when: vec![Push(app)], then }
}

fn with_canary(when: Vec<crate::script::Step>, interval: &str, then: Outcome) -> Scenario {
    let policy = json!({"canary": canary(&[10, 50], interval), "settle_after": "never"});
    Scenario { given: deployed(App::first(), policy), when, then }
}

/// Without a settle, which other scenarios cover.
fn swap_api(kind: Kind, build: Build, state: hotdrop_protocol::report::State) {
    let first = App::first().with(|app| app.api.kind = kind);
    let next = first.with(|app| app.api.build = build);
    let then = ends(state, if state == Succeeded { next } else { first });
    let given = deployed(first, unsettled());
    Scenario { given, when: vec![Push(next)], then }.survives_every_stop();
}

pub fn failing_probe() -> Scenario {
    let app = second().with(|app| app.worker.build = broken(Health::Throws));
    push_over_first(app, ends(RolledBack, App::first()))
}

#[test]
fn code_settings_and_tags_of_two_functions_are_swapped_and_settled() {
    push_over_first(second(), ends(Succeeded, second())).survives_every_stop();
}

#[test]
fn a_code_drop_is_pinned_and_settled() {
    let build = Build::healthy(7);
    let then =
        Outcome { pins: &[API], ..ends(Succeeded, App::first().with(|a| a.api.build = build)) };
    Scenario { given: deployed(App::first(), json!({})), when: vec![Code(API, build)], then }
        .survives_every_stop();
}

#[test]
fn a_failed_second_update_takes_the_first_back() {
    let app = second().with(|app| app.worker.build = broken(Health::Unloadable));
    push_over_first(app, ends(RolledBack, App::first())).survives_every_stop();
}

#[test]
fn a_refusal_that_quotes_the_environment_is_undone_and_not_shown() {
    let app = second().with(|app| app.worker.padding = 5000);
    push_over_first(app, ends(RolledBack, App::first())).survives_every_stop();
}

#[test]
fn a_failed_probe_takes_everything_back() {
    failing_probe().survives_every_stop();
}

#[test]
fn a_wrong_reply_fails_the_probe() {
    swap_api(Kind::Plain, broken(Health::WrongReply), RolledBack);
}

#[test]
fn one_error_of_lambdas_after_a_lull_does_not_fail_the_probe() {
    let next = App::first().with(|app| app.api.build = Build::healthy(7));
    let when = vec![
        FailInvokes(2),
        Push(next),
        Await(|world| world.lambda.failing_invokes < 2),
        Lull(std::time::Duration::from_secs(180)),
    ];
    let given = deployed(App::first(), unsettled());
    Scenario { given, when, then: ends(Succeeded, next) }.survives_every_stop();
}

#[test]
fn a_function_that_lambda_never_invokes_fails_the_probe() {
    let next = App::first().with(|app| app.api.build = Build::healthy(7));
    let when = vec![FailInvokes(u32::MAX), Push(next)];
    let given = deployed(App::first(), json!({}));
    Scenario { given, when, then: ends(RolledBack, App::first()) }
        .keeps_the_promises_at_every_stop();
}

#[test]
fn a_slow_update_is_waited_for() {
    swap_api(Kind::InVpc, Build::healthy(7), Succeeded);
}

#[test]
fn a_snapshot_is_waited_for() {
    swap_api(Kind::SnapStart, Build::healthy(7), Succeeded);
}

#[test]
fn a_failed_snapshot_leaves_the_alias() {
    swap_api(Kind::SnapStart, broken(Health::FailsInit), RolledBack);
}

#[test]
fn provisioned_concurrency_is_waited_for() {
    swap_api(Kind::Provisioned, Build::healthy(7), Succeeded);
}

#[test]
fn a_quiet_canary_goes_live() {
    with_canary(vec![Push(second())], "10s", ends(Succeeded, second())).survives_every_stop();
}

#[test]
fn an_alarm_ends_a_canary() {
    let when = vec![Code(API, broken(Health::Alarming))];
    with_canary(when, "10s", ends(RolledBack, App::first())).survives_every_stop();
}

#[test]
fn a_canary_can_be_cancelled() {
    let when = vec![Push(second()), AwaitCanary, command("cancel")];
    with_canary(when, "5m", ends(RolledBack, App::first())).survives_every_stop();
}

#[test]
fn a_newer_drop_supersedes_a_canary() {
    let build = Build::healthy(8);
    let when = vec![Code(API, Build::healthy(7)), AwaitCanary, Code(API, build)];
    let then =
        Outcome { pins: &[API], ..ends(Succeeded, App::first().with(|a| a.api.build = build)) };
    with_canary(when, "10s", then).survives_every_stop();
}

#[test]
fn a_new_layer_reaches_its_users_and_their_aliases() {
    let [first, next] = [5, 6].map(|n| App::first().with(|a| a.layer = Some(Build::healthy(n))));
    Scenario {
        given: deployed(first, json!({})),
        when: vec![Push(next)],
        then: ends(Succeeded, next),
    }
    .survives_every_stop();
}

#[test]
fn a_layer_that_comes_back_leaves_the_alias_on_the_stacks_version() {
    let [first, next] = [5, 6].map(|n| App::first().with(|a| a.layer = Some(Build::healthy(n))));
    let last = first.with(|app| app.api.build = Build::healthy(7));
    Scenario {
        given: deployed(first, json!({})),
        when: vec![Push(next), Follow, Push(last)],
        then: ends(Succeeded, last),
    }
    .survives_every_stop();
}

#[test]
fn the_first_template_sent_again_undoes_a_hotswap() {
    let when = vec![Push(second()), Follow, Push(App::first())];
    Scenario {
        given: deployed(App::first(), json!({})),
        when,
        then: ends(Succeeded, App::first()),
    }
    .survives_every_stop();
}

#[test]
fn a_burst_ends_on_its_newest_drops() {
    let [old, new, worker] = [7, 8, 9].map(Build::healthy);
    let second_later = || Wait(std::time::Duration::from_secs(1));
    let when = vec![
        Code(API, old),
        second_later(),
        Push(second()),
        Rubbish("code/Worker.zip"),
        second_later(),
        Code(WORKER, worker),
        Code(API, old),
        Code(API, new),
    ];
    let runs = second().with(|app| (app.api.build, app.worker.build) = (new, worker));
    let then = Outcome { pins: &[API, WORKER], ..ends(Succeeded, runs) };
    Scenario { given: deployed(App::first(), unsettled()), when, then }.survives_every_stop();
}

#[test]
fn a_cancel_deletes_the_version_that_a_lost_worker_has_published() {
    let given = deployed(App::first(), unsettled());
    let when =
        [Code(API, Build::healthy(7)), Wait(std::time::Duration::from_secs(5)), command("cancel")];
    let start = checked_at_every_stop(&given, &when);
    let ends =
        (1..30).map(|call| start.play(&when, Some(Stop { call, side: Side::After })).unwrap().0);
    let cancelled: Vec<_> =
        ends.filter(|end| end.ledger.status.as_ref().unwrap().state == Some(RolledBack)).collect();
    assert!(!cancelled.is_empty());
    for end in cancelled {
        // The lost worker may have moved the alias too, so the version is kept for a while.
        let (end, _) = end.play(&[Wait(std::time::Duration::from_secs(600))], None).unwrap();
        assert!(end.world.lambda.functions.values().all(|function| function.versions.len() == 1));
    }
}

/// The function's libraries move into the layer, and `Api` gets this build.
fn moving_into_the_layer(build: Build) -> [App; 2] {
    let large = |number| Build { number, health: Health::Large };
    let with =
        |api, layer| App::first().with(|app| (app.api.build, app.layer) = (api, Some(layer)));
    [with(large(7), Build::healthy(5)), with(build, large(8))]
}

#[test]
fn a_layer_that_does_not_fit_beside_the_old_code_follows_the_new() {
    let [first, next] = moving_into_the_layer(Build::healthy(9));
    let given = deployed(first, super::unsettled());
    Scenario { given, when: vec![Push(next)], then: ends(Succeeded, next) }.survives_every_stop();
}

#[test]
fn old_code_that_does_not_fit_beside_the_new_layer_is_put_back_all_the_same() {
    let [first, next] = moving_into_the_layer(broken(Health::Throws));
    let given = deployed(first, super::unsettled());
    Scenario { given, when: vec![Push(next)], then: ends(RolledBack, first) }.survives_every_stop();
}
