//! Every legal change of a deployment's phase.

use hotdrop_protocol::report::{Failure, State};
use jiff::Timestamp;

use crate::{
    deployment::Phase,
    operation::{OperationStage, StackOperation},
    swap::{SwapRun, SwapStage},
};

#[derive(Clone, Debug)]
pub enum Event {
    /// Holds the operation that goes on after the approval, if there is one.
    NeedsApproval(Option<Box<StackOperation>>),
    Approved {
        now: Timestamp,
    },
    /// A hotswap has begun, or has come this far.
    Swap(Box<SwapRun>),
    /// A stack operation has begun, or has come this far.
    Operate(Box<StackOperation>),
    Delete,
    Probe {
        since: Timestamp,
    },
    /// The deployment has a new goal, or has learnt something that its plan must allow for.
    Replan,
    /// End it as soon as that is safe, and undo what it has changed. If that is nothing, it ends as `state`.
    Stop {
        state: State,
        failure: Failure,
        now: Timestamp,
    },
    End {
        state: State,
        failure: Option<Failure>,
    },
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("a deployment in the phase `{phase}` cannot take the event `{event}`")]
pub struct IllegalTransition {
    pub phase: &'static str,
    pub event: &'static str,
}

pub fn transition(phase: Phase, event: Event) -> Result<Phase, IllegalTransition> {
    use {Event::*, Phase::*};
    let illegal = IllegalTransition { phase: phase.name(), event: event.name() };
    Ok(match (phase, event) {
        (Planning, NeedsApproval(None)) => AwaitingApproval(None),
        (Operating(_), NeedsApproval(Some(operation))) => AwaitingApproval(Some(operation)),
        (AwaitingApproval(None), Approved { .. }) => Planning,
        (AwaitingApproval(Some(mut operation)), Approved { now }) => {
            operation.enter(OperationStage::Decoys(None), now);
            Operating(operation)
        }

        (Planning | Swapping(_), Swap(run)) => Swapping(run),
        (Planning | Operating(_), Operate(operation)) => Operating(operation),
        (Planning, Delete) => Deleting,
        (Operating(_), Probe { since }) => Probing { since },

        (Planning | AwaitingApproval(None) | Operating(_) | Deleting | Probing { .. }, Replan) => {
            Planning
        }
        (Swapping(run), Replan) if run.stage == SwapStage::Undone => Planning,

        (Planning | AwaitingApproval(None), Stop { state, failure, .. }) => {
            Ending { state, failure: Some(failure) }
        }
        (AwaitingApproval(Some(mut operation)), Stop { state, failure, now }) => {
            operation.discard(state, failure, now);
            Operating(operation)
        }
        (Swapping(mut run), Stop { failure, now, .. }) => {
            run.begin_undo(failure, now);
            Swapping(run)
        }
        (Operating(mut operation), Stop { failure, .. }) => {
            operation.stop.get_or_insert(failure);
            Operating(operation)
        }

        (_, End { state, .. }) if !state.is_final() => return Err(illegal),
        (Planning | Operating(_) | Deleting | Probing { .. }, End { state, failure }) => {
            Ending { state, failure }
        }
        (Swapping(run), End { state, failure }) if may_end_as(&run, state) => {
            Ending { state, failure }
        }
        // The repair that follows its stack operation has failed.
        (Ending { .. }, End { state: State::NeedsAttention, failure }) => {
            Ending { state: State::NeedsAttention, failure }
        }
        _ => return Err(illegal),
    })
}

/// A hotswap is all or nothing: it succeeds with every step done, and fails with every step undone.
fn may_end_as(run: &SwapRun, state: State) -> bool {
    run.stage == if state == State::Succeeded { SwapStage::Done } else { SwapStage::Undone }
}

impl Phase {
    fn name(&self) -> &'static str {
        match self {
            Self::Planning => "planning",
            Self::AwaitingApproval(_) => "awaiting approval",
            Self::Deleting => "deleting",
            Self::Swapping(_) => "swapping",
            Self::Operating(_) => "operating",
            Self::Probing { .. } => "probing",
            Self::Ending { .. } => "ending",
        }
    }
}

impl Event {
    fn name(&self) -> &'static str {
        match self {
            Self::NeedsApproval(_) => "needs approval",
            Self::Approved { .. } => "approved",
            Self::Swap(_) => "swap",
            Self::Operate(_) => "operate",
            Self::Delete => "delete",
            Self::Probe { .. } => "probe",
            Self::Replan => "replan",
            Self::Stop { .. } => "stop",
            Self::End { .. } => "end",
        }
    }
}

#[cfg(test)]
mod tests;
