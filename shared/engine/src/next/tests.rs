use std::time::Duration;

use hotdrop_protocol::{
    ErrorCode, Target,
    policy::{Policy, PolicyFile},
    report::{Cause, DeploymentReport, DropRef},
};
use hotdrop_store::{
    activity::Activity,
    deployment::Deployment,
    operation::{OperationStage, Purpose, StackOperation},
    record::{ManagedVersion, Unsettled},
    state::{Build, QueuedRollback, TargetState},
    swap::{SwapKind, SwapRun, SwapStage},
    transition::Event,
};
use jiff::Timestamp;

use super::{Observed, Work, Work::*, next, overdue};
use crate::follow::ForeignChange;

const START: Timestamp = Timestamp::UNIX_EPOCH;

fn seconds(count: u64) -> Duration {
    Duration::from_secs(count)
}

fn run_at(stage: SwapStage) -> Box<SwapRun> {
    Box::new(SwapRun { stage, ..SwapRun::new(SwapKind::Deploy, START) })
}

fn operation(purpose: Purpose) -> Box<StackOperation> {
    Box::new(StackOperation::new(purpose, "d1", 1, None, START))
}

/// A state in which each of these holds.
fn state(facts: &str) -> TargetState {
    let mut state = TargetState::default();
    let deployment = |release: Option<&str>, events: Vec<Event>| {
        let report = DeploymentReport::new("d1".into(), Cause::Drop, START);
        let mut deployment =
            Deployment::new(DeploymentReport { release: release.map(Into::into), ..report });
        events.into_iter().for_each(|event| deployment.apply(event).unwrap());
        Activity::Deploying(Box::new(deployment))
    };
    let after = |events| deployment(Some("r"), events);
    let drop = DropRef { key: "functions/f/code.zip".to_owned(), version_id: "v".to_owned() };
    for fact in facts.split_whitespace() {
        match fact {
            "planning" => state.activity = after(vec![]),
            "destroying" => state.activity = deployment(None, vec![]),
            "swapping" => state.activity = after(vec![Event::Swap(run_at(SwapStage::Functions))]),
            "canary" => state.activity = after(vec![Event::Swap(run_at(SwapStage::Bake(0)))]),
            "between-waves" => {
                let run = SwapRun { holds_exposure: true, ..*run_at(SwapStage::Aliases) };
                state.activity = after(vec![Event::Swap(Box::new(run))]);
            }
            "operating" => state.activity = after(vec![Event::Operate(operation(Purpose::Deploy))]),
            "hotswap-to-approve" => state.activity = after(vec![Event::NeedsApproval(None)]),
            "change-set-to-approve" => {
                let made = operation(Purpose::Deploy);
                state.activity =
                    after(vec![Event::Operate(made.clone()), Event::NeedsApproval(Some(made))]);
            }
            "settling" => state.activity.begin_settle(*operation(Purpose::Settle)),
            "executed" => {
                let watch = OperationStage::Watch { after: None, continued: None };
                state.activity.settle_mut().unwrap().enter(watch, START);
            }
            "lagging" => state.record.divergence.note_lagging(&"Api".into(), None),
            "repairing" => state.activity.begin_repair(run_at(SwapStage::Functions)),
            "garbage" => state.record.garbage.push(ManagedVersion::Layer { arn: "a:1".into() }),
            "busy" => state.stack_busy_since = Some(START),
            "requested" => state.record.unsettled.as_mut().unwrap().requested = true,
            "cleanup" => state.record.cleanup_due = true,
            "spacers" => state.record.spacers_due = ["Api".into()].into(),
            "rollback" => {
                state.queued_rollback = Some(QueuedRollback {
                    origin: Default::default(),
                    id: "d2".into(),
                    to: "r".into(),
                    since: START,
                })
            }
            "queued" => {
                state.queued.push(drop.clone());
                state.queued_at = Some(START);
            }
            "building" => {
                let [id, output, log] = Default::default();
                state.build = Some(Build { drop: drop.clone(), id, output, log, since: START });
            }
            "unsettled" => {
                state.record.unsettled = Some(Unsettled {
                    since: START,
                    last_change: START,
                    deployment: "d1".into(),
                    attempts: 0,
                    failures: 0,
                    failed_at: None,
                    requested: false,
                    nested_unseen: false,
                    past_their_version: Default::default(),
                    refusal: None,
                });
            }
            other => panic!("no such fact: {other}"),
        }
    }
    state
}

/// All that a turn tries, if the stack is found so and no work gets anywhere.
fn tried(state: &TargetState, stack: ForeignChange, elapsed: u64) -> Vec<Work> {
    let policy: Policy = PolicyFile::default().resolve(&Target::Stack("s".to_owned()));
    let (mut observed, mut works) = (Observed::default(), Vec::new());
    loop {
        let work = next(state, &observed, &policy, START + seconds(elapsed));
        works.push(work);
        match work {
            Look => observed.stack = Some(stack),
            GoAhead | Continue | TakeDrops | CheckDrift | CleanUp => {
                observed.waiting.push((work, None))
            }
            _ => return works,
        }
    }
}

#[test]
fn work_is_tried_in_this_order() {
    use ForeignChange::{Busy, Ended, None as Same};
    let (rest, wait) = (Pause(None), |count| Pause(Some(seconds(count))));
    for (facts, stack, elapsed, expected) in [
        ("", Same, 0, &[Look, TakeDrops, CheckDrift, rest][..]),
        ("cleanup", Same, 0, &[Look, TakeDrops, CheckDrift, CleanUp, rest]),
        ("garbage planning", Same, 0, &[DeleteGarbage]),
        ("", Ended, 0, &[Look, FollowStack]),
        ("planning", Busy, 0, &[Look, wait(3)]),
        ("planning rollback", Same, 0, &[Look, Continue, rest]),
        // Work that changes AWS lets nothing in between.
        ("garbage swapping", Ended, 0, &[Continue, rest]),
        ("operating rollback", Ended, 0, &[Continue, rest]),
        ("canary repairing", Ended, 0, &[Continue, rest]),
        ("repairing", Same, 0, &[Continue, rest]),
        ("repairing rollback", Same, 0, &[GoAhead, Continue, rest]),
        ("destroying", Busy, 0, &[Continue, rest]),
        // A settle lets others try first. Once it is overdue it lets only a rollback, until it is executed.
        ("planning settling", Ended, 0, &[GoAhead, Continue, rest]),
        ("unsettled settling", Same, 60, &[GoAhead, Continue, rest]),
        ("unsettled settling", Same, 9999, &[Continue, rest]),
        ("unsettled settling executed", Same, 9999, &[GoAhead, Continue, rest]),
        ("unsettled settling rollback", Same, 9999, &[GoAhead, Continue, rest]),
        ("settling rollback garbage", Same, 0, &[DeleteGarbage]),
        ("hotswap-to-approve settling", Same, 0, &[Continue, rest]),
        ("settling repairing", Same, 0, &[Continue, rest]),
        ("planning lagging", Same, 0, &[Look, FollowRollback]),
        // A deployment that rests gives way to drops, a rollback and other people, and to no settle.
        ("canary unsettled", Same, 9999, &[Look, TakeDrops, Continue, rest]),
        ("between-waves", Same, 0, &[Look, TakeDrops, Continue, rest]),
        ("canary", Busy, 0, &[Look, FollowStack]),
        ("change-set-to-approve rollback", Same, 0, &[Look, BeginRollback]),
        (
            "change-set-to-approve unsettled cleanup",
            Same,
            9999,
            &[Look, TakeDrops, CheckDrift, rest],
        ),
        ("hotswap-to-approve unsettled", Same, 9999, &[Look, TakeDrops, BeginSettle]),
        // A settle waits for quiet, and goes ahead of drops only once it is overdue.
        ("unsettled spacers", Same, 10, &[Look, TakeDrops, CheckDrift, wait(50)]),
        ("unsettled", Same, 60, &[Look, TakeDrops, BeginSettle]),
        ("unsettled", Same, 9999, &[Look, BeginSettle]),
        ("unsettled rollback", Same, 9999, &[Look, BeginRollback]),
        ("spacers", Same, 0, &[Look, TakeDrops, BeginSpacers]),
    ] {
        assert_eq!(
            tried(&state(facts), stack, elapsed),
            expected,
            "{facts}, {stack:?}, {elapsed} s"
        );
    }
}

#[test]
fn each_wait_but_that_for_a_person_has_a_deadline() {
    let target = Target::Function("f".to_owned());
    for (facts, expected) in [
        ("operating", Some(ErrorCode::Timeout)),
        ("hotswap-to-approve settling", Some(ErrorCode::Timeout)),
        ("queued building", Some(ErrorCode::Timeout)),
        ("queued busy", Some(ErrorCode::StackBusy)),
        ("planning busy", Some(ErrorCode::StackBusy)),
        ("unsettled requested busy", Some(ErrorCode::StackBusy)),
        ("queued", Some(ErrorCode::IncompleteFunction)),
        ("unsettled busy", None),
        ("change-set-to-approve", None),
    ] {
        let code = |elapsed| {
            overdue(&target, &state(facts), START + seconds(elapsed)).map(|cause| cause.code)
        };
        assert_eq!((code(600), code(24 * 3600)), (None, expected), "{facts}");
    }
}
