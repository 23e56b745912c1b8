//! What a deployment costs in calls. Unlike its time, that is the same on every machine.

use std::{collections::BTreeMap, time::Duration};

use hotdrop_protocol::{Target, function::Setting};
use serde_json::json;

use crate::{
    app::{self, API, App, Packaging},
    checks::physical_ids,
    model::{DROP_BUCKET, LoggedCall, World, build::Build},
    run::Snapshot,
    script::{
        Part,
        Step::{self, *},
    },
};

/// The calls of Lambda's that are modelled and count against its one shared limit.
fn is_shared(operation: &str) -> bool {
    let subjects = ["Function", "Alias", "Version", "Setting", "Resource", "Concurrency"];
    subjects.iter().any(|subject| operation.contains(subject))
        && !["GetFunction", "ListObjectVersions"].contains(&operation)
        && !operation.contains("Stack")
}

/// The calls that `when` causes, once `given` has come to rest.
fn calls_of(given: &[Step], when: &[Step]) -> Vec<LoggedCall> {
    let first = [Policy(json!({"probes": {}})), Release(App::first()), Rest];
    let mut start = Snapshot::after(&[&first, given].concat()).unwrap();
    start.world.call_log = Some(Vec::new());
    start.play(when, None).unwrap().0.world.call_log.unwrap()
}

fn until_alias_moves(calls: &[LoggedCall], aliases: usize) -> &[LoggedCall] {
    let mut moves = (0..calls.len()).filter(|index| calls[*index].operation == "UpdateAlias");
    &calls[..=moves.nth(aliases - 1).unwrap()]
}

fn shared(calls: &[LoggedCall]) -> Vec<&'static str> {
    calls.iter().map(|call| call.operation).filter(|operation| is_shared(operation)).collect()
}

/// The calls that each waited for the one before, up to `last`. The clock moves only during calls
/// and sleeps, so a call is sent at the very moment at which the one that it waited for lands.
fn chain_to(calls: &[LoggedCall], last: &LoggedCall) -> Vec<&'static str> {
    let before = |call: &LoggedCall| calls.iter().find(|one| one.landed == call.sent).copied();
    let chain: Vec<_> = std::iter::successors(Some(*last), before).collect();
    chain.into_iter().rev().map(|call| call.operation).collect()
}

/// The same for a whole hotswap, polls aside.
fn in_sequence(calls: &[LoggedCall]) -> Vec<&'static str> {
    let chain_to = |last| chain_to(calls, last).into_iter();
    let update = calls.iter().find(|call| call.operation == "UpdateFunctionCode").unwrap();
    let after_polls = chain_to(calls.last().unwrap()).filter(|name| *name != "GetFunction");
    chain_to(update).chain(after_polls).collect()
}

#[test]
fn a_code_drop_takes_two_shared_calls_and_eight_in_sequence_at_most() {
    let drop = |number| Code(API, Build::healthy(number));
    // Each `given` is settled, after which the stack has moved the alias.
    for given in [vec![], vec![drop(7)], vec![drop(7), Follow, Push(App::first())]] {
        let calls = calls_of(&given, &[drop(8)]);
        let calls = until_alias_moves(&calls, 1);
        assert_eq!(shared(calls), ["UpdateFunctionCode", "UpdateAlias"]);
        let chain = in_sequence(calls);
        assert!((5..=8).contains(&chain.len()), "{chain:?}");
    }
}

#[test]
fn a_warm_process_does_not_read_the_live_release_again() {
    let drop = |number| Code(API, Build::healthy(number));
    let calls = calls_of(&[], &[drop(7), Follow, Wait(Duration::from_secs(2)), drop(8)]);
    let (first, both) = (until_alias_moves(&calls, 1), until_alias_moves(&calls, 2));
    let second = &both[first.len()..];
    assert_eq!(in_sequence(second).len() + 1, in_sequence(first).len());
    let after_first = ["GetProvisionedConcurrencyConfig", "UpdateFunctionCode", "UpdateAlias"];
    assert_eq!(shared(second), after_first);
}

#[test]
fn each_function_of_a_template_takes_two_shared_calls() {
    let both = App::first()
        .with(|app| (app.api.build, app.worker.build) = (Build::healthy(7), Build::healthy(8)));
    let calls = calls_of(&[], &[Push(both)]);
    let expected = ["UpdateFunctionCode", "UpdateFunctionCode", "UpdateAlias", "UpdateAlias"];
    assert_eq!(shared(until_alias_moves(&calls, 2)), expected);
}

#[test]
fn a_nudge_spares_a_template_one_call_in_sequence() {
    // A package under another name than its hash is read too, since `push` has not checked it.
    let pushed = (Build::healthy(7), Packaging::HashedZip);
    let push = Push(App::first().with(|app| (app.api.build, app.api.packaging) = pushed));
    let [by_event, nudged] = [vec![push.clone()], vec![push, Nudge]].map(|when| {
        let calls = calls_of(&[], &when);
        let update = calls.iter().find(|call| call.operation == "UpdateFunctionCode").unwrap();
        chain_to(&calls, update)
    });
    assert_eq!(nudged.len() + 1, by_event.len(), "{nudged:?}, {by_event:?}");
}

#[test]
fn an_app_takes_24_calls_in_sequence_at_most_before_its_first_update() {
    let release = |number| {
        let app = packaged_by_push(Build::healthy(number));
        Together(vec![Part { target: Target::Stack("member".to_owned()), after: Vec::new(), app }])
    };
    let policy = Policy(json!({"probes": {}, "settle_after": "never"}));
    let given = [On(Target::App("shop".to_owned())), policy, release(7), Rest];
    let calls = calls_of(&given, &[release(8)]);
    let update = calls.iter().find(|call| call.operation == "UpdateFunctionCode").unwrap();
    let chain = chain_to(&calls, update);
    assert!((15..=24).contains(&chain.len()), "{chain:?}");
}

fn packaged_by_push(build: Build) -> App {
    App::first().with(|app| {
        app.api.build = build;
        (app.api.packaging, app.worker.packaging) = (Packaging::HashedZip, Packaging::HashedZip);
    })
}

/// The calls of a plan. `content` says what a push would upload under each build's name.
fn calls_of_plan(live: App, planned: App, content: fn(Build) -> Build) -> Vec<LoggedCall> {
    let upload = |build: Build| {
        let place = format!("{DROP_BUCKET}/{}", app::hashed_key(&app::stack(), build));
        (place, hotdrop_archive::sha256(&content(build).zip()).base64())
    };
    let uploads: BTreeMap<_, _> = planned.builds().map(upload).collect();
    let template = planned.document(&app::stack());
    let plan = Command(json!({"command": "plan", "template": template, "uploads": uploads}));
    let pause = Duration::from_secs(10);
    let mut calls = calls_of(&[Push(live)], &[plan, Wait(pause)]);
    // The later calls are those of the check that ends every script.
    let end = calls[0].sent + pause;
    calls.retain(|call| call.sent < end);
    calls
}

#[test]
fn the_plan_of_a_save_takes_two_calls_in_sequence() {
    let [live, saved] = [7, 8].map(|number| packaged_by_push(Build::healthy(number)));
    let calls = calls_of_plan(live, saved, |build| build);
    let chain = chain_to(&calls, calls.last().unwrap());
    assert!(calls.iter().any(|call| call.operation == "GetStackPolicy"), "{calls:?}");
    assert_eq!(chain.len(), 2, "{chain:?}");
}

#[test]
fn a_plan_looks_at_a_package_that_does_not_hold_what_its_name_says() {
    let live = packaged_by_push(Build::healthy(7));
    let looks = |content| {
        calls_of_plan(live, live, content).iter().any(|call| call.operation == "HeadObject")
    };
    assert!(!looks(|build| build));
    assert!(looks(|_| Build::healthy(9)));
}

#[test]
fn a_rollback_takes_one_shared_call_and_ten_in_sequence_at_most() {
    let given = [Code(API, Build::healthy(7)), Rest, Code(API, Build::healthy(8))];
    let calls = calls_of(&given, &[Command(json!({"command": "rollback"}))]);
    let calls = until_alias_moves(&calls, 1);
    assert_eq!(shared(calls), ["UpdateAlias"]);
    let chain = chain_to(calls, calls.last().unwrap());
    assert!((5..=10).contains(&chain.len()), "{chain:?}");
}

#[test]
fn reconciling_what_is_in_sync_takes_no_shared_call() {
    let calls = calls_of(&[Code(API, Build::healthy(7))], &[Schedule]);
    assert!(calls.iter().any(|call| call.operation == "GetFunction"));
    assert_eq!(shared(&calls), [""; 0]);
}

#[test]
fn a_change_set_does_not_list_every_version_of_a_function_that_has_thousands() {
    let publish_many = |world: &mut World| {
        let name = physical_ids(world, &app::stack()).remove(API).unwrap();
        for _ in 0..10_000 {
            world.update_settings(&name, &[Setting::Timeout(3)], None).unwrap();
            world.await_update(&name).unwrap();
            world.publish_version(&name, None, None).unwrap();
        }
    };
    let listings = |when: &[Step]| {
        let calls = calls_of(&[Arrange(publish_many)], when);
        calls.iter().filter(|call| call.operation == "ListVersionsByFunction").count()
    };
    let next = App::first().with(|app| app.api.build = Build::healthy(7));
    assert_eq!(listings(&[Push(next)]), 0, "a settle knows what the hotswap has published");
    let with_queue = listings(&[Push(next.with(|app| app.queue = Some("jobs")))]);
    assert!((1..=100).contains(&with_queue), "{with_queue} pages were listed");
}
