//! A target's `state.json` is damaged or deleted.

use std::time::Duration;

use hotdrop_cloud::objects::Condition;
use hotdrop_protocol::{
    Target,
    report::{State::Succeeded, Statuses},
};
use hotdrop_store::Store;
use serde_json::json;

use super::{
    Scenario,
    blocked::is_blocked,
    command, deployed, ends,
    own::{drop_build, installed},
    running, second,
    standalone::created,
    stops::checked_at_every_stop,
    unsettled,
};
use crate::{
    app::{self, API, App},
    calls::Faults,
    checks::{Verdict, ensure},
    model::{STATE_BUCKET, build::Build},
    run::Run,
    script::Step::{self, *},
};

const BUILD: Build = Build::healthy(7);

fn damage_the_function(and_return_to: Target) -> Vec<Step> {
    vec![On(app::standalone()), DamageState, On(and_return_to)]
}

fn lists_the_function_as_blocked(run: &Run) -> Verdict {
    let answer = run.driver.last_document().ok_or("the command failed")?;
    let Statuses { targets, .. } = serde_json::from_value(answer).unwrap();
    let found: Vec<_> =
        targets.iter().map(|it| (it.target.clone(), it.blocked.is_some())).collect();
    ensure!(found == [(app::stack(), false), (app::standalone(), true)], "it lists {found:?}");
    Ok(())
}

#[test]
fn a_drop_for_a_target_whose_state_is_damaged_is_told_so_and_goes_live_once_it_is_restored() {
    let when = vec![DamageState, Push(second()), Wait(Duration::from_secs(30)), Expect(is_blocked)];
    Scenario { given: deployed(App::first(), unsettled()), when, then: ends(Succeeded, second()) }
        .keeps_the_promises_at_every_stop();
}

#[test]
fn a_damaged_state_harms_no_other_target() {
    let given = [created(json!({})), vec![On(app::stack()), Release(App::first())]].concat();
    let mut when = damage_the_function(app::stack());
    when.extend([Push(second()), Follow, Rest]);
    when.extend([Command(json!({"command": "status", "target": null})), Rest]);
    when.extend([Expect(lists_the_function_as_blocked)]);
    when.extend([Command(json!({"command": "drift", "target": null})), Rest]);
    when.push(Expect(|run| run.driver.last_document().map(drop).ok_or("drift failed".into())));
    Scenario { given, when, then: ends(Succeeded, second()) }.keeps_the_promises_at_every_stop();
}

#[test]
fn a_damaged_state_does_not_stop_the_deployer_from_deploying_itself() {
    let given = [created(json!({})), installed(unsettled())].concat();
    let when = [damage_the_function(Target::Deployer), vec![RunHandlerChecks, drop_build(BUILD)]];
    // In each round of the proof, the handlers' checks read the second target's state too.
    Scenario { given, when: when.concat(), then: ends(Succeeded, running(BUILD)) }
        .keeps_the_promises_within(1100);
}

#[test]
fn an_import_after_the_state_was_deleted_does_not_bring_back_rolled_back_code() {
    let mut given = deployed(App::first(), json!({}));
    given.extend([Check, Code(API, BUILD), Follow, RollBackTo(0)]);
    let then = ends(Succeeded, App::first());
    Scenario { given, when: vec![DeleteState, command("import")], then }.survives_every_stop();
}

#[test]
fn errors_while_a_lost_state_is_recovered_do_not_bring_back_a_destroyed_function() {
    let mut given = created(json!({}));
    given.extend([Check, Command(json!({"command": "destroy", "yes": true}))]);
    let when = [DeleteState, Inject(Faults { errors: 300, ..Faults::NONE }), Schedule];
    let start = checked_at_every_stop(&given, &when);
    for seed in 0..40 {
        let mut start = start.clone();
        start.world.random.seed(seed);
        let (end, _) = start.play(&when, None).unwrap_or_else(|why| panic!("seed {seed}: {why}"));
        assert!(end.world.lambda.functions.is_empty(), "with seed {seed} the function is back");
    }
}

#[test]
fn the_schedule_does_not_bring_back_a_destroyed_function_whose_state_was_deleted() {
    let mut given = created(json!({}));
    given.extend([Check, Command(json!({"command": "destroy", "yes": true}))]);
    let nothing_runs = |run: &Run| {
        ensure!(run.world(|world| world.lambda.functions.is_empty()), "the function is back");
        Ok(())
    };
    // The target still takes a new drop afterwards.
    let when = vec![DeleteState, Schedule, Rest, Expect(nothing_runs), Push(running(BUILD))];
    Scenario { given, when, then: ends(Succeeded, running(BUILD)) }
        .keeps_the_promises_at_every_stop();
}

#[test]
fn a_copy_beside_a_deleted_state_does_not_hold_up_an_import() {
    let leave_a_copy = Arrange(|world| {
        let key = Store::state_key(&app::stack()) + ".bak";
        world.put_object(STATE_BUCKET, &key, "{}".into(), Condition::Always).unwrap();
    });
    let was_answered = |run: &Run| run.driver.last_document().map(drop).ok_or("it failed".into());
    let when = vec![leave_a_copy, DeleteState, command("import"), Rest, Expect(was_answered)];
    let given = deployed(App::first(), json!({}));
    let scenario = Scenario { given, when, then: ends(Succeeded, App::first()) };
    scenario.play(&scenario.start().unwrap(), None).unwrap();
}
