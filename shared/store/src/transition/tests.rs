use hotdrop_protocol::ErrorCode;

use super::*;
use crate::{
    operation::{Purpose, Unexecuted},
    swap::SwapKind,
};

const NOW: Timestamp = Timestamp::UNIX_EPOCH;

fn run_at(stage: SwapStage) -> Box<SwapRun> {
    Box::new(SwapRun { stage, ..SwapRun::new(SwapKind::Deploy, NOW) })
}

fn operation() -> Box<StackOperation> {
    Box::new(StackOperation::new(Purpose::Deploy, "d1", 1, None, NOW))
}

fn stop() -> Event {
    Event::Stop {
        state: State::Rejected,
        failure: Failure::new(ErrorCode::Cancelled, ""),
        now: NOW,
    }
}

fn initial(phase: &Phase) -> char {
    match phase {
        Phase::Planning => 'P',
        Phase::AwaitingApproval(_) => 'A',
        Phase::Deleting => 'D',
        Phase::Swapping(_) => 'S',
        Phase::Operating(_) => 'O',
        Phase::Probing { .. } => 'V',
        Phase::Ending { .. } => 'E',
    }
}

/// Each letter is the phase that follows the event of its column, and a dot is an illegal event.
#[test]
fn every_phase_takes_exactly_these_events() {
    let end = |state| Event::End { state, failure: None };
    let events = [
        Event::NeedsApproval(None),
        Event::NeedsApproval(Some(operation())),
        Event::Approved { now: NOW },
        Event::Swap(run_at(SwapStage::Functions)),
        Event::Operate(operation()),
        Event::Delete,
        Event::Probe { since: NOW },
        Event::Replan,
        stop(),
        end(State::Succeeded),
        end(State::RolledBack),
        end(State::NeedsAttention),
        end(State::Applying),
    ];
    for (phase, expected) in [
        (Phase::Planning, "A..SOD.PEEEE."),
        (Phase::AwaitingApproval(None), "..P....PE...."),
        (Phase::AwaitingApproval(Some(operation())), "..O.....O...."),
        (Phase::Deleting, ".......P.EEE."),
        (Phase::Swapping(run_at(SwapStage::Aliases)), "...S....S...."),
        (Phase::Swapping(run_at(SwapStage::Done)), "...S....SE..."),
        (Phase::Swapping(run_at(SwapStage::Undone)), "...S...PS.EE."),
        (Phase::Operating(operation()), ".A..O.VPOEEE."),
        (Phase::Probing { since: NOW }, ".......P.EEE."),
        (Phase::Ending { state: State::Succeeded, failure: None }, "...........E."),
    ] {
        let after = |event: &Event| {
            transition(phase.clone(), event.clone()).map_or('.', |next| initial(&next))
        };
        assert_eq!(events.iter().map(after).collect::<String>(), expected, "{phase:?}");
    }
}

#[test]
fn a_stop_undoes_a_hotswap_from_where_it_is() {
    use SwapStage::*;
    for (stage, expected) in [
        (Functions, UndoFunctions),
        (Probes, UndoFunctions),
        (Bake(1), UndoAliases),
        (UndoResources, UndoResources),
    ] {
        let Ok(Phase::Swapping(run)) = transition(Phase::Swapping(run_at(stage)), stop()) else {
            panic!("{stage:?}")
        };
        assert_eq!(run.stage, expected);
    }
}

#[test]
fn a_stop_during_an_undo_ends_a_release_that_would_have_gone_on_by_change_set() {
    for (first, expected) in [
        (ErrorCode::NeedsChangeSet, ErrorCode::Cancelled),
        (ErrorCode::ProbeFailed, ErrorCode::ProbeFailed),
    ] {
        let mut run = run_at(SwapStage::UndoFunctions);
        run.failure = Some(Failure::new(first, ""));
        let Ok(Phase::Swapping(run)) = transition(Phase::Swapping(run), stop()) else { panic!() };
        assert_eq!(run.failure.unwrap().code, expected);
    }
}

#[test]
fn a_stop_discards_a_change_set_that_waits_and_only_marks_one_that_may_be_running() {
    let stopped = |phase| match transition(phase, stop()) {
        Ok(Phase::Operating(operation)) => operation,
        other => panic!("{other:?}"),
    };
    let waiting = stopped(Phase::AwaitingApproval(Some(operation())));
    assert!(matches!(waiting.stage, OperationStage::Discard(Unexecuted::Stopped { .. })));
    let running = stopped(Phase::Operating(operation()));
    assert_eq!((running.stage, running.stop.is_some()), (operation().stage, true));
}
