//! Several stacks as one release. `api` comes after `data`, and `web` after `api`.

use std::time::Duration;

use fastrand::Rng;
use hotdrop_protocol::{
    Target,
    report::State::{self, *},
};
use serde_json::{Value, json};

use super::{at_every_stop, command, never_served, running, says, unsettled};
use crate::{
    app::{self, API},
    calls::Faults,
    checks::{Verdict, builds_served, ensure},
    model::{
        DROP_BUCKET, Quirks, World,
        build::{Build, Health},
    },
    output,
    run::{Run, Snapshot},
    script::{Decision, Part, Step, Step::*, canary, published_status},
};

const NAMES: [&str; 3] = ["data", "api", "web"];
/// Three members make three times the calls of one.
const MOST_CALLS: usize = 3 * super::MOST_CALLS;

fn stack(name: &str) -> Target {
    Target::Stack(name.to_owned())
}

fn on_app(name: &str) -> Step {
    On(Target::App(name.to_owned()))
}

/// Each of these stacks comes after the one before it.
fn chain(names: &[&str], number: u32) -> Vec<Part> {
    let part = |(index, name): (usize, &&str)| Part {
        target: stack(name),
        after: names[..index].last().map(|it| stack(it)).into_iter().collect(),
        app: running(Build::healthy(number)),
    };
    names.iter().enumerate().map(part).collect()
}

fn release(number: u32, change: impl FnOnce(&mut [Part])) -> Step {
    let mut parts = chain(&NAMES, number);
    change(&mut parts);
    Together(parts)
}

fn sound(number: u32) -> Step {
    release(number, |_| {})
}

/// The last member's build throws. Its number is the release's, so that the order can be checked.
fn break_the_last(parts: &mut [Part]) {
    parts[2].app.api.build.health = Health::Throws;
}

fn deployed(policy: Value) -> Vec<Step> {
    vec![on_app("shop"), Policy(policy), sound(10)]
}

fn serving(end: &Snapshot) -> Vec<Vec<u32>> {
    let numbers = |name| builds_served(&end.world, &stack(name), end.world.now);
    NAMES.map(|name| numbers(name).iter().map(|build| build.number).collect()).into()
}

fn ends(end: &Snapshot, state: State, numbers: [u32; 3]) -> Verdict {
    let status = end.ledger.status.as_ref().unwrap();
    ensure!(status.state == Some(state), "it ended {:?}: {:?}", status.state, status.error);
    ensure!(serving(end) == numbers.map(|it| vec![it]), "the members serve {:?}", serving(end));
    Ok(())
}

fn at_each_stop(given: &[Step], when: &[Step], then: impl Fn(&Snapshot) -> Verdict) {
    at_every_stop(given, MOST_CALLS, |start, stop| {
        let (end, calls) = start.play(when, stop)?;
        then(&end).map(|()| calls)
    });
}

/// For a script whose commands would be sent twice after a killed worker, or whose stops others cover.
fn undisturbed(given: &[Step], when: &[Step], then: impl Fn(&Snapshot) -> Verdict) {
    let play = || then(&Snapshot::after(given)?.play(when, None)?.0);
    if let Err(broken) = play() {
        panic!("{}\n{broken}", output::traced(play).1);
    }
}

fn state_is(run: &Run, state: State) -> Verdict {
    let found = run.published_status().and_then(|status| status.state);
    ensure!(found == Some(state), "{} is {found:?}, not {state}", run.target());
    Ok(())
}

fn some_member_is_prepared(world: &World) -> bool {
    world.lambda.functions.values().any(|it| it.latest.package.build.number == 20)
}

#[test]
fn hotswaps_go_live_together() {
    at_each_stop(&deployed(unsettled()), &[sound(20)], |end| ends(end, Succeeded, [20; 3]));
}

#[test]
fn no_alias_moves_if_the_last_member_fails_its_probe() {
    at_each_stop(&deployed(unsettled()), &[release(20, break_the_last)], |end| {
        never_served(end, Build::healthy(20))?;
        says(end, "member_failed: stacks/web: ")?;
        ends(end, RolledBack, [10; 3])
    });
}

#[test]
fn a_change_set_and_a_hotswap_are_taken_back_in_reverse_and_lose_no_data_unasked() {
    let next = release(20, |parts| {
        parts[0].app.queue = Some("tasks");
        break_the_last(parts);
    });
    let waits_with_the_old_code = Expect(|run| {
        let served = run.world(|world| builds_served(world, &stack("data"), world.now));
        ensure!(served == [Build::healthy(10)], "data serves {served:?}");
        ensure!(run.world(|world| world.journal.losses.is_empty()), "the queue is gone");
        state_is(run, AwaitingApproval)
    });
    let when = [next, Rest, Schedule, Rest, waits_with_the_old_code, WillDecide(Decision::Approve)];
    at_each_stop(&deployed(unsettled()), &when, |end| {
        let mut served = end.world.journal.served.iter().map(|it| it.behaviour.build);
        ensure!(served.any(|build| build == Build::healthy(20)), "nothing had to be taken back");
        ends(end, RolledBack, [10; 3])
    });
}

#[test]
fn a_rollback_takes_the_members_in_reverse() {
    let given = [deployed(unsettled()), vec![Check, sound(20)]].concat();
    // The command names its release, since one that got no answer is sent again.
    at_each_stop(&given, &[RollBackTo(0)], |end| ends(end, Succeeded, [10; 3]));
}

#[test]
fn a_cancel_before_the_aliases_move_leaves_all_old_or_all_new() {
    let when = [sound(20), Await(some_member_is_prepared), command("cancel")];
    at_each_stop(&deployed(unsettled()), &when, |_| Ok(()));
}

#[test]
fn an_alarm_in_the_last_canary_takes_back_the_members_that_are_live() {
    let policy = json!({"canary": canary(&[10], "20s"), "settle_after": "never"});
    let next = release(20, |parts| parts[2].app.api.build.health = Health::Alarming);
    undisturbed(&deployed(policy), &[next], |end| {
        says(end, "alarm")?;
        ends(end, RolledBack, [10; 3])
    });
}

#[test]
fn a_first_release_that_fails_deletes_what_it_made_and_asks_before_a_table() {
    let first = release(10, |parts| {
        parts[0].app.table = true;
        break_the_last(parts);
    });
    let asks = Expect(|run| state_is(run, AwaitingApproval));
    let when =
        [on_app("shop"), Policy(unsettled()), first, Rest, asks, WillDecide(Decision::Approve)];
    undisturbed(&[], &when, |end| {
        let state = end.ledger.status.as_ref().unwrap().state;
        ensure!(state == Some(RolledBack), "it ended {state:?}");
        ensure!(end.world.lambda.functions.is_empty(), "a function is left");
        Ok(())
    });
}

#[test]
fn a_member_that_is_kept_keeps_those_before_it() {
    let first = release(10, |parts| {
        parts[1].app.table = true;
        break_the_last(parts);
    });
    let when = [on_app("shop"), Policy(unsettled()), first, Shared, WillDecide(Decision::Reject)];
    undisturbed(&[], &when, |end| {
        says(end, "stacks/data keeps the new release")?;
        let state = end.ledger.status.as_ref().unwrap().state;
        ensure!(state == Some(NeedsAttention), "it ended {state:?}");
        ensure!(serving(end) == [vec![10], vec![10], vec![]], "they serve {:?}", serving(end));
        Ok(())
    });
}

#[test]
fn a_last_member_that_cannot_join_is_refused_before_any_other_changes() {
    let another_tools = Arrange(|world| world.add_stack("platform", app::exporting_stack()));
    let next = release(20, |parts| parts[2].target = stack("platform"));
    undisturbed(&deployed(unsettled()), &[another_tools, next], |end| {
        ensure!(!some_member_is_prepared(&end.world), "a member has changed");
        ends(end, Rejected, [10; 3])
    });
}

#[test]
fn each_members_approval_is_asked_of_the_app_and_a_rejection_takes_all_back() {
    let given = [
        deployed(unsettled()),
        vec![Rest, Policy(json!({"approval": "always", "settle_after": "never"}))],
    ]
    .concat();
    undisturbed(&given, &[sound(20), Decide(Decision::Approve)], |end| {
        ends(end, Succeeded, [20; 3])
    });
    undisturbed(&given, &[sound(20), Decide(Decision::Reject)], |end| {
        ends(end, RolledBack, [10; 3])
    });
    undisturbed(&given, &[sound(20), Rest, sound(30), Decide(Decision::Approve)], |end| {
        never_served(end, Build::healthy(20))?;
        ends(end, Succeeded, [30; 3])
    });
}

fn drop_code_for_the_first(world: &mut World) {
    let (key, zip) = (format!("stacks/data/code/{API}.zip"), Build::healthy(25).zip());
    world.put_object(DROP_BUCKET, &key, zip, hotdrop_cloud::objects::Condition::Always).unwrap();
}

#[test]
fn a_members_own_drop_waits_for_the_release_and_the_next_rollback_returns_to_it() {
    let when =
        [Shared, sound(20), Await(some_member_is_prepared), Arrange(drop_code_for_the_first)];
    undisturbed(&deployed(unsettled()), &when, |end| ends(end, Succeeded, [25, 20, 20]));
    let when = [&when[..], &[Rest, sound(30), Rest, command("rollback")]].concat();
    undisturbed(&deployed(unsettled()), &when, |end| ends(end, Succeeded, [25, 20, 20]));
}

#[test]
fn a_rollback_of_a_narrower_release_returns_to_the_whole_one_and_warns_of_a_members_own_drop() {
    let narrower = Together(chain(&NAMES[..2], 20));
    let when = [
        Check,
        Shared,
        narrower,
        Rest,
        Arrange(drop_code_for_the_first),
        Rest,
        command("rollback"),
    ];
    undisturbed(&deployed(unsettled()), &when, |end| {
        let status = end.ledger.status.as_ref().unwrap();
        let first = Some(end.ledger.checked_releases[0].as_str().into());
        ensure!(status.release == first && status.members.len() == 3, "it is at {status:?}");
        let warnings = &status.recent[0].plan.as_ref().unwrap().warnings;
        let changed: Vec<_> = warnings.iter().filter(|it| it.code == "changed_since").collect();
        ensure!(
            matches!(changed[..], [it] if it.message.starts_with("stacks/data ")),
            "{changed:?}"
        );
        ends(end, Succeeded, [10; 3])
    });
}

#[test]
fn a_frozen_member_holds_the_release_and_no_other_member() {
    let freeze = Command(json!({"command": "freeze", "target": "web", "reason": "a sale"}));
    let has_gone_through = Expect(|run| {
        let served = run.world(|world| builds_served(world, &stack("data"), world.now));
        ensure!(served == [Build::healthy(25)], "data serves {served:?}");
        state_is(run, Queued)
    });
    let minute = || Wait(Duration::from_secs(60));
    let unfreeze = Command(json!({"command": "unfreeze", "target": "web"}));
    let when = [
        Shared,
        freeze,
        Rest,
        sound(30),
        minute(),
        Arrange(drop_code_for_the_first),
        minute(),
        has_gone_through,
        unfreeze,
    ];
    undisturbed(&deployed(unsettled()), &when, |end| ends(end, Succeeded, [30; 3]));
}

#[test]
fn a_rollback_of_one_member_takes_the_others_back() {
    let policy = json!({"canary": canary(&[10], "5m"), "settle_after": "never"});
    let of_one = Command(json!({"command": "rollback", "target": "data"}));
    undisturbed(&deployed(policy), &[sound(20), AwaitCanary, of_one], |end| {
        ends(end, Superseded, [10; 3])
    });
}

#[test]
fn a_member_that_is_frozen_after_it_has_joined_does_not_begin() {
    let policy = json!({"canary": canary(&[10], "20s"), "settle_after": "never"});
    let freeze = Command(json!({"command": "freeze", "target": "web", "reason": "a sale"}));
    let unfreeze = Command(json!({"command": "unfreeze", "target": "web"}));
    let is_held = Expect(|run| {
        let served = run.world(|world| builds_served(world, &stack("web"), world.now));
        let waits_for = run.published_status().unwrap().recent.remove(0).waiting_for;
        ensure!(served == [Build::healthy(10)], "web serves {served:?}");
        ensure!(
            waits_for.as_deref() == Some("the end of the freeze of stacks/web"),
            "it waits for {waits_for:?}"
        );
        Ok(())
    });
    let when = [sound(20), AwaitCanary, freeze, Wait(Duration::from_secs(600)), is_held, unfreeze];
    undisturbed(&deployed(policy), &when, |end| ends(end, Succeeded, [20; 3]));
}

#[test]
fn a_rollback_does_not_wait_for_approval_to_delete_a_new_member() {
    let policy = json!({"canary": canary(&[10], "5m"), "settle_after": "never"});
    let first = Together([chain(&["data"], 10), chain(&["web"], 10)].concat());
    let next = release(20, |parts| parts[1].app.table = true);
    let last_canary = Await(|world| builds_served(world, &stack("web"), world.now).len() == 2);
    let when = [Shared, next, last_canary, command("rollback")];
    undisturbed(&[on_app("shop"), Policy(policy), first], &when, |end| {
        ensure!(end.world.journal.losses.is_empty(), "the table is gone");
        ends(end, Succeeded, [10, 20, 10])
    });
}

#[test]
fn the_order_holds_across_a_member_that_someone_has_rolled_back() {
    let policy = json!({"canary": canary(&[10], "5m"), "settle_after": "never"});
    let last_canary = Await(|world| builds_served(world, &stack("web"), world.now).len() == 2);
    let of_one = Command(json!({"command": "rollback", "target": "api"}));
    undisturbed(&deployed(policy), &[Shared, sound(20), last_canary, of_one], |end| {
        let mut times = end.world.journal.routes.iter().map(|route| route.at);
        let is_new = |name, time| {
            builds_served(&end.world, &stack(name), time).contains(&Build::healthy(20))
        };
        ensure!(
            times.all(|time| is_new("data", time) || !is_new("web", time)),
            "data went back before web"
        );
        ends(end, Superseded, [10; 3])
    });
}

#[test]
fn a_member_that_cannot_go_on_blocks_the_app() {
    let is_blocked = Expect(|run| {
        let blocked = run.published_status().and_then(|status| status.blocked);
        ensure!(
            blocked.is_some_and(|it| it.cause.message.starts_with("stacks/")),
            "it is not blocked"
        );
        Ok(())
    });
    let when =
        [Refuse("DescribeStacks"), sound(20), Wait(Duration::from_secs(120)), is_blocked, Allow];
    undisturbed(&deployed(unsettled()), &when, |end| ends(end, Succeeded, [20; 3]));
}

#[test]
fn a_function_is_a_member_like_any_other() {
    let with_function = |number| {
        let mut parts = chain(&NAMES[..1], number);
        let app = running(Build::healthy(number));
        parts.push(Part { target: app::standalone(), after: vec![stack("data")], app });
        Together(parts)
    };
    let given = [on_app("shop"), Policy(unsettled()), with_function(10)];
    undisturbed(&given, &[with_function(20), Rest, command("rollback")], |end| {
        let served = builds_served(&end.world, &app::standalone(), end.world.now);
        ensure!(served == [Build::healthy(10)], "the function serves {served:?}");
        Ok(())
    });
}

/// Two apps name the same two stacks in opposite orders, under random faults and with settles about.
fn race_two_apps(seed: u64) -> Verdict {
    let mut random = Rng::with_seed(seed);
    let policy = json!({"settle_after": random.choice(["never", "3s"]).unwrap()});
    let mut script =
        vec![on_app("shop"), Policy(policy), Shared, Together(chain(&["data", "api"], 10)), Rest];
    script.push(Inject(Faults {
        kills: random.u32(..6),
        errors: random.u32(..20),
        stalls: random.u32(..4),
        events: random.u32(..100),
    }));
    for number in [20, 30, 40] {
        let (name, order) =
            random.choice([("shop", ["data", "api"]), ("mall", ["api", "data"])]).unwrap();
        let mut parts = chain(&order, number);
        if random.u8(..4) == 0 {
            parts[1].app.api.build.health = Health::Throws;
        }
        script.extend([
            on_app(name),
            Shared,
            Together(parts),
            AwaitCalls(random.choice([0, 0, 10, 60, 200]).unwrap()),
        ]);
        if random.u8(..4) == 0 {
            script.push(command(random.choice(["cancel", "rollback"]).unwrap()));
        }
    }
    let (end, _) = Snapshot::new(World::new(seed, Quirks::default())).play(&script, None)?;
    let served = serving(&end);
    ensure!(served[0] == served[1], "the members serve {served:?}");
    for name in ["shop", "mall"] {
        let recent = published_status(&end.world, &Target::App(name.into())).map(|it| it.recent);
        let stuck = recent.into_iter().flatten().find(|report| report.state == NeedsAttention);
        ensure!(stuck.is_none(), "apps/{name} needs attention: {stuck:?}");
    }
    Ok(())
}

#[test]
fn apps_that_share_members_take_turns() {
    let count = std::env::var("APP_SEEDS").map_or(100, |text| text.parse().unwrap());
    let failures: Vec<_> =
        (0..count).filter_map(|seed| Some((seed, race_two_apps(seed).err()?))).collect();
    if let Some((seed, _)) = failures.first() {
        panic!("{}\n{failures:#?}", output::traced(|| race_two_apps(*seed)).1);
    }
}
