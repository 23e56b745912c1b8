//! What a real account does that a fresh emulator does not: quotas, old reads, and things long left alone.

use std::time::Duration;

use hotdrop_cloud::functions::Routing;
use hotdrop_protocol::{
    ErrorCode,
    report::State::{Failed, Succeeded},
};
use serde_json::json;

use super::{
    Outcome, Scenario, command, deployed, ends, running, says, unsettled, was_swapped,
    went_by_change_set,
};
use crate::{
    app::{self, API, App},
    checks::{Verdict, ensure, physical_ids},
    model::{
        World,
        build::Build,
        lambda::{Mover, VersionState},
    },
    run::Run,
    script::Step::{self, *},
};

const BUILD: Build = Build::healthy(7);

fn over_first(when: Vec<Step>, then: Outcome) -> Scenario {
    Scenario { given: deployed(App::first(), unsettled()), when, then }
}

fn api(world: &World) -> String {
    physical_ids(world, &app::stack()).remove(API).unwrap()
}

fn build_after(arrange: fn(&mut World), then: Outcome) -> Scenario {
    over_first(vec![Obstruct(arrange), Source(API, BUILD, "requests")], then)
}

#[test]
fn a_build_waits_for_room_in_the_queue() {
    let then = ends(Succeeded, running(BUILD)).pinning(&[API]);
    build_after(|world| world.codebuild.full_queue = (3, 1), then).survives_every_stop();
}

#[test]
fn a_build_whose_image_was_throttled_is_started_again() {
    let then = ends(Succeeded, running(BUILD)).pinning(&[API]);
    build_after(|world| world.codebuild.throttled_pulls = 2, then).survives_every_stop();
}

#[test]
fn a_build_is_not_tried_for_ever() {
    let arrangements: [(fn(&mut World), _); 2] = [
        (|world| world.codebuild.full_queue = (u32::MAX, 1), "quota"),
        (|world| world.codebuild.throttled_pulls = u32::MAX, "toomanyrequests"),
    ];
    for (arrange, words) in arrangements {
        let scenario = build_after(arrange, ends(Failed, App::first()));
        let (end, _) = scenario.start().unwrap().play(&scenario.when, None).unwrap();
        scenario.then.check(&end).and(says(&end, words)).unwrap();
        assert!(end.world.now > Duration::from_secs(30 * 60), "it gave up at once");
    }
}

#[test]
fn a_quota_of_no_builds_is_named_at_once() {
    let then = ends(Failed, App::first()).and(|end| says(end, "Concurrently running builds"));
    let mut scenario = build_after(|world| world.codebuild.full_queue = (u32::MAX, 0), then);
    scenario.when.extend([Wait(Duration::from_secs(5)), Expect(has_failed)]);
    scenario.play(&scenario.start().unwrap(), None).unwrap();
}

fn has_failed(run: &Run) -> Verdict {
    let state = run.published_status().unwrap().state;
    ensure!(state == Some(Failed), "it is {state:?}");
    Ok(())
}

#[test]
fn a_drop_that_a_new_bucket_does_not_serve_yet_is_not_refused() {
    let then = || ends(Succeeded, running(BUILD)).and(was_swapped);
    let misses: [fn(&mut World); 3] = [
        |world| world.s3.misses = (2, "template.json"),
        |world| world.s3.misses = (2, "Healthy-7.zip"),
        |world| world.s3.misses = (2, "state.json"),
    ];
    for miss in misses {
        let never_blocked = |run: &Run| {
            let mut events = run.world(|world| world.journal.announced.clone()).into_iter();
            ensure!(events.all(|(kind, _)| kind != "Target Blocked"), "it was blocked");
            Ok(())
        };
        let when = vec![Arrange(miss), Push(running(BUILD)), Rest, Expect(never_blocked)];
        let scenario = over_first(when, then());
        scenario.play(&scenario.start().unwrap(), None).unwrap();
    }
    let when = vec![Arrange(|world| world.s3.misses = (2, "Api.zip")), Code(API, BUILD)];
    over_first(when, then().pinning(&[API])).survives_every_stop();
}

#[test]
fn a_policy_that_a_new_bucket_does_not_serve_yet_is_not_taken_for_none() {
    let given = deployed(App::first(), json!({"strategy": "change-set"}));
    let when = vec![Arrange(|world| world.s3.misses = (2, "policy.json")), Push(running(BUILD))];
    let then = ends(Succeeded, running(BUILD)).and(went_by_change_set);
    let scenario = Scenario { given, when, then };
    scenario.play(&scenario.start().unwrap(), None).unwrap();
}

#[test]
fn an_outdated_description_is_not_taken_for_someone_elses_update() {
    let show_the_creation_again = |world: &mut World| {
        let mut shown = world.describe_stack("shop").unwrap();
        shown.status = "CREATE_COMPLETE".to_owned();
        shown.stamp = "1 CREATE_COMPLETE".to_owned();
        world.cloudformation.outdated = vec![shown; 2];
    };
    let is_updating =
        |world: &World| world.lambda.functions.values().any(|it| it.updating.is_some());
    let mut given = deployed(App::first(), unsettled());
    given.extend([Check, Push(running(Build::healthy(6))), Rest, command("settle")]);
    let when = vec![Push(running(BUILD)), Await(is_updating), Arrange(show_the_creation_again)];
    Scenario { given, when, then: ends(Succeeded, running(BUILD)).and(was_swapped) }
        .survives_every_stop();
}

#[test]
fn a_rollback_does_not_send_callers_to_an_inactive_version() {
    let let_it_idle = |world: &mut World| {
        let function = world.lambda.function_mut(&api(world)).unwrap();
        function.versions.get_mut(&1).unwrap().state = VersionState::Inactive;
    };
    let mut given = deployed(App::first(), json!({"settle_after": "never", "probes": {}}));
    given.extend([Check, Push(running(BUILD))]);
    let answers = |run: &Run| {
        let answer = run.world(|world| world.lambda.invoke(&api(world), Some(app::ALIAS_NAME)));
        ensure!(answer.is_ok(), "the alias fails its callers");
        Ok(())
    };
    let when = vec![Arrange(let_it_idle), command("rollback"), Rest, Expect(answers)];
    let scenario = Scenario { given, when, then: ends(Succeeded, App::first()) };
    scenario.play(&scenario.start().unwrap(), None).unwrap();
}

#[test]
fn a_layer_that_could_not_be_put_back_is_not_hotswapped_away() {
    let with_layer = |number| App::first().with(|app| app.layer = Some(Build::healthy(number)));
    let delete =
        |world: &mut World| world.lambda.layers.values_mut().for_each(|it| it.deleted = true);
    let (given, when) =
        (deployed(with_layer(5), unsettled()), vec![Arrange(delete), Push(with_layer(6))]);
    Scenario { given, when, then: ends(Succeeded, with_layer(6)).and(went_by_change_set) }
        .survives_every_stop();
}

#[test]
fn a_settle_that_would_wait_for_someone_elses_alias_says_so_and_is_not_executed() {
    let keep_the_old_version = |world: &mut World| {
        world.point_alias(&api(world), "stable", &Routing::all_to("1"), Mover::Person).unwrap();
    };
    let says_why = |run: &Run| {
        let error = run.published_status().unwrap().settle_error;
        let names_it = error.as_ref().is_some_and(|error| {
            error.code == ErrorCode::VersionInUse && error.message.contains("stable")
        });
        ensure!(names_it, "the settle's error is {error:?}");
        ensure!(run.world(|world| world.journal.longest_delete.is_zero()), "the stack has waited");
        Ok(())
    };
    let when = vec![
        Push(running(BUILD)),
        Rest,
        Arrange(keep_the_old_version),
        command("settle"),
        Rest,
        Expect(says_why),
        Arrange(|world| world.delete_alias(&api(world), "stable").unwrap()),
        command("settle"),
    ];
    let then = ends(Succeeded, running(BUILD)).and(|end| {
        ensure!(end.ledger.status.as_ref().unwrap().settled, "it has not settled");
        Ok(())
    });
    let scenario = over_first(when, then);
    scenario.play(&scenario.start().unwrap(), None).unwrap();
}
