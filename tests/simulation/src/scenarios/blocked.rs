//! Where the deployer cannot go on, the status says so, and it goes on by itself once it can.

use std::time::Duration;

use hotdrop_protocol::{
    drop_key::FUNCTION,
    function::Setting,
    report::State::{Failed, NeedsAttention, RolledBack, Succeeded},
};
use serde_json::json;

use super::{
    Scenario, broken, command, deployed, ended, ends, over_first, running, second,
    standalone::{created, nothing_yet},
    stops::checked_at_every_stop,
    unsettled,
};
use crate::{
    app::App,
    checks::{Verdict, ensure},
    model::{
        World,
        build::{Build, Health},
        cloudformation::TAKEN_NAME,
    },
    run::Run,
    script::{Step::*, canary},
};

pub fn is_blocked(run: &Run) -> Verdict {
    let status = run.published_status();
    ensure!(status.as_ref().is_some_and(|it| it.blocked.is_some()), "the status is {status:?}");
    Ok(())
}

fn with_queue(name: &'static str) -> App {
    second().with(|app| app.queue = Some(name))
}

#[test]
fn a_drop_that_cannot_be_looked_at_blocks_the_target_until_the_refusal_is_lifted() {
    let soon = Wait(Duration::from_secs(30));
    let when = vec![Refuse("DescribeStacks"), Push(second()), soon, Expect(is_blocked), Lift];
    let then = ends(Succeeded, second()).and(|end| {
        let events = end.world.journal.announced.iter().map(|(kind, _)| kind);
        let events: Vec<_> = events.filter(|kind| kind.starts_with("Target")).collect();
        ensure!(events == ["Target Blocked", "Target Unblocked"], "the events are {events:?}");
        Ok(())
    });
    over_first(when, then).keeps_the_promises_at_every_stop();
}

#[test]
fn a_refusal_in_the_middle_of_a_change_set_blocks_the_target() {
    let when = vec![
        Push(with_queue("jobs")),
        AwaitStackStatus("UPDATE_IN_PROGRESS"),
        Refuse("DescribeStacks"),
        Rest,
        Expect(is_blocked),
    ];
    over_first(when, ends(Succeeded, with_queue("jobs"))).keeps_the_promises_at_every_stop();
}

#[test]
fn a_refusal_before_anything_has_changed_fails_the_deployment() {
    let when = vec![Refuse("CreateChangeSet"), Push(with_queue("jobs"))];
    over_first(when, ends(Failed, App::first())).survives_every_stop();
}

#[test]
fn a_refused_undo_needs_attention() {
    let when = vec![
        Push(running(broken(Health::Throws))),
        Await(|world| world.lambda.functions.values().any(|it| it.updating.is_some())),
        Refuse("UpdateFunctionCode"),
    ];
    over_first(when, ends(NeedsAttention, App::first())).keeps_the_promises_at_every_stop();
}

#[test]
fn a_repair_takes_off_the_weights_that_a_failed_undo_has_left() {
    let given = deployed(App::first(), json!({"canary": canary(&[10], "1h"), "drift": "report"}));
    let when = vec![
        Push(running(Build::healthy(6))),
        AwaitCanary,
        Refuse("UpdateAlias"),
        command("cancel"),
        Lift,
        Command(json!({"command": "drift", "repair": true})),
    ];
    let then = ends(NeedsAttention, App::first()).and(|end| {
        let mut aliases = end.world.lambda.functions.values().flat_map(|it| it.aliases.values());
        ensure!(aliases.all(|it| it.routing.extra.is_none()), "the canary still gets traffic");
        Ok(())
    });
    Scenario { given, when, then }.keeps_the_promises_at_every_stop();
}

#[test]
fn a_settle_does_not_freeze_the_description_that_an_earlier_one_has_left() {
    let has_decoy_description = |world: &World| {
        let mut functions = world.lambda.functions.values();
        functions.any(|it| it.latest.settings["Description"] != Setting::Description("".into()))
    };
    let next = running(Build::healthy(6));
    let mut given = deployed(App::first(), unsettled());
    given.extend([Check, Push(next)]);
    let when = vec![
        command("settle"),
        Await(has_decoy_description),
        Refuse("UpdateFunctionConfiguration"),
        Rest,
        command("settle"),
        Lift,
        command("settle"),
    ];
    Scenario { given, when, then: ends(Succeeded, next) }.keeps_the_promises_at_every_stop();
}

#[test]
fn a_later_drop_for_another_function_does_not_succeed_over_a_failed_undo() {
    let next = App::first().with(|app| app.worker.build = Build::healthy(7));
    let when = vec![
        Push(running(broken(Health::Throws))),
        Await(|world| world.lambda.functions.values().any(|it| it.updating.is_some())),
        Refuse("UpdateFunctionCode"),
        Lift,
        Push(next),
    ];
    let start = checked_at_every_stop(&deployed(App::first(), json!({})), &when);
    let (end, _) = start.play(&when, None).unwrap();
    ended(&end, &[NeedsAttention, Succeeded]).unwrap();
    let builds = end.world.lambda.functions.values().map(|it| it.latest.package.build);
    assert_eq!(Vec::from_iter(builds), [next.api.build, next.worker.build]);
}

#[test]
fn a_change_set_does_not_freeze_the_settings_that_a_failed_undo_has_left() {
    let next = running(Build::healthy(7)).with(|app| app.queue = Some("jobs"));
    let when = vec![
        Refuse("UpdateFunctionCode"),
        Push(running(Build::healthy(6)).with(|app| app.api.memory = 256)),
        Follow,
        Push(next),
        Follow,
    ];
    let start = checked_at_every_stop(&deployed(App::first(), json!({})), &when);
    let (end, _) = start.play(&when, None).unwrap();
    ended(&end, &[NeedsAttention, Succeeded]).unwrap();
}

#[test]
fn a_standalone_functions_next_drop_writes_the_settings_that_a_failed_undo_has_left() {
    let next = running(Build::healthy(7));
    let when = vec![
        Refuse("UpdateFunctionCode"),
        Push(running(Build::healthy(6)).with(|app| app.api.memory = 256)),
        Follow,
        Lift,
        Push(next),
    ];
    let given = created(json!({"drift": "report"}));
    let start = checked_at_every_stop(&given, &when);
    let (end, _) = start.play(&when, None).unwrap();
    ended(&end, &[NeedsAttention, Succeeded]).unwrap();
}

#[test]
fn an_undo_does_not_delete_an_earlier_deployments_version_as_its_own() {
    let given = deployed(App::first(), json!({"canary": canary(&[10], "1h")}));
    let withdrawn = running(Build::healthy(6));
    let when = vec![
        Push(withdrawn),
        AwaitCanary,
        Refuse("UpdateFunctionCode"),
        command("cancel"),
        Follow,
        Refuse("Invoke"),
        // Lambda answers this one's publish with the canary's version, which `$LATEST` still equals.
        Push(withdrawn.with(|app| app.api.reserved = Some(9))),
        Follow,
    ];
    let start = checked_at_every_stop(&given, &when);
    let (end, _) = start.play(&when, None).unwrap();
    ended(&end, &[NeedsAttention, NeedsAttention]).unwrap();
}

#[test]
fn an_update_whose_events_lack_the_token_ends() {
    let when = vec![LoseTokens, Push(with_queue("jobs"))];
    over_first(when, ends(Succeeded, with_queue("jobs"))).survives_every_stop();
}

#[test]
fn a_failed_update_whose_events_lack_the_token_ends() {
    let when = vec![LoseTokens, Push(with_queue(TAKEN_NAME))];
    over_first(when, ends(RolledBack, App::first())).keeps_the_promises_at_every_stop();
}

#[test]
fn better_code_after_a_new_function_has_failed_is_deployed() {
    let (mut given, build) = (nothing_yet(json!({})), Build::healthy(7));
    given.extend([Settings(App::first()), Code(FUNCTION, broken(Health::Throws))]);
    Scenario { given, when: vec![Code(FUNCTION, build)], then: ends(Succeeded, running(build)) }
        .keeps_the_promises_at_every_stop();
}

#[test]
fn an_alias_that_could_not_return_to_the_stacks_version_does_so_once_it_may() {
    let when = vec![
        Push(second()),
        Follow,
        RollBackTo(0),
        Wait(Duration::from_secs(20)),
        Refuse("UpdateAlias"),
        command("settle"),
        Lift,
    ];
    over_first(when, ends(Succeeded, App::first())).keeps_the_promises_at_every_stop();
}
