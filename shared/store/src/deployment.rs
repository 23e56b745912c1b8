//! One attempt to make a release live.

use hotdrop_protocol::{
    DeploymentId, ErrorCode, ReleaseId,
    plan::{PlanReport, Route},
    report::{Cause, DeploymentReport, DropRef, Failure, Origin, State},
};
use jiff::Timestamp;

use crate::{
    operation::{OperationStage, Purpose, StackOperation},
    swap::{SwapRun, SwapStage},
    transition::{Event, IllegalTransition, transition},
};

#[derive(Clone, Debug, PartialEq)]
pub struct Deployment {
    pub id: DeploymentId,
    pub cause: Cause,
    pub drops: Vec<DropRef>,
    pub origin: Origin,
    /// The release that it set out to make live.
    pub requested: Option<ReleaseId>,
    pub dropped_at: Option<Timestamp>,
    pub started_at: Timestamp,
    pub route: Option<Route>,
    pub plan: Option<PlanReport>,
    /// What `append-only` left out of the dropped template.
    pub left: Vec<String>,
    /// Shown while the rest of an automatic rollback awaits approval.
    pub notice: Option<Failure>,
    /// What was live when it was planned.
    pub previous: Option<ReleaseId>,
    pub goal: Goal,
    pub learnt: Learnt,
    pub gate: Gate,
    /// Its drops rule out a change set.
    pub hotswap_only: bool,
    /// Changed only by [`Self::apply`].
    pub(crate) phase: Phase,
}

/// What a deployment works towards now.
#[derive(Clone, Debug, PartialEq)]
pub enum Goal {
    Release(ReleaseId),
    /// The part of a release that needs a change set, with the aliases left on their versions. A
    /// release goes in two halves if it is the deployer's own, or has a canary to pass.
    FirstHalf(ReleaseId),
    /// The rest of a release that goes in two halves. It is deployed by hotswap.
    SecondHalf(ReleaseId),
    /// The previous release is deployed again.
    Revert {
        to: ReleaseId,
        cause: Failure,
    },
    Destroy,
}

impl Goal {
    pub fn release(&self) -> Option<&ReleaseId> {
        match self {
            Self::Release(id)
            | Self::FirstHalf(id)
            | Self::SecondHalf(id)
            | Self::Revert { to: id, .. } => Some(id),
            Self::Destroy => None,
        }
    }

    pub fn is_revert(&self) -> bool {
        matches!(self, Self::Revert { .. })
    }
}

/// An app keeps its members' aliases in place until all of them are prepared.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Gate {
    Open,
    /// A hotswap goes as far as its probes, and rests there.
    Closed,
    /// The deployment is no hotswap, and waits for the gate to open before it begins.
    InTheWay,
}

/// What earlier attempts have found out or decided, so that planning again does not repeat them.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Learnt {
    pub approved: bool,
    pub tried_settle: bool,
    /// CloudFormation could not say what it would do inside the nested stacks.
    pub nested_unseen: bool,
    /// What a hotswap has found that only a change set may do.
    pub needs_change_set: Option<String>,
    /// How many stack operations it has begun.
    pub operations: u32,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Phase {
    Planning,
    /// Holds the operation whose change set is shown. A hotswap has no operation, and is planned
    /// again once it is approved.
    AwaitingApproval(Option<Box<StackOperation>>),
    /// A standalone function is deleted, for good or to be made anew.
    Deleting,
    Swapping(Box<SwapRun>),
    Operating(Box<StackOperation>),
    /// The change set has succeeded, and the probes are left.
    Probing {
        since: Timestamp,
    },
    /// The outcome is known, and is recorded once any repair is done.
    Ending {
        state: State,
        failure: Option<Failure>,
    },
}

impl Deployment {
    /// A report without a release is that of a destroy.
    pub fn new(report: DeploymentReport) -> Self {
        Self {
            goal: report.release.clone().map_or(Goal::Destroy, Goal::Release),
            id: report.deployment,
            cause: report.cause,
            drops: report.drops,
            origin: report.origin,
            requested: report.release,
            dropped_at: report.dropped_at,
            started_at: report.started_at,
            route: report.route,
            plan: report.plan,
            left: Vec::new(),
            notice: report.error,
            previous: None,
            learnt: Learnt::default(),
            gate: Gate::Open,
            hotswap_only: false,
            phase: Phase::Planning,
        }
    }

    pub fn phase(&self) -> &Phase {
        &self.phase
    }

    pub fn apply(&mut self, event: Event) -> Result<(), IllegalTransition> {
        self.phase = transition(self.phase.clone(), event)?;
        Ok(())
    }

    pub fn operation(&self) -> Option<&StackOperation> {
        match &self.phase {
            Phase::Operating(operation) | Phase::AwaitingApproval(Some(operation)) => {
                Some(operation)
            }
            _ => None,
        }
    }

    pub fn run(&self) -> Option<&SwapRun> {
        match &self.phase {
            Phase::Swapping(run) => Some(run),
            _ => None,
        }
    }

    pub fn awaits_approval(&self) -> bool {
        matches!(self.phase, Phase::AwaitingApproval(_))
    }

    /// The state that users see. It follows from the goal and the phase.
    pub fn shown(&self) -> State {
        use SwapStage::*;
        match &self.phase {
            Phase::AwaitingApproval(_) => State::AwaitingApproval,
            _ if self.goal.is_revert() => State::RollingBack,
            Phase::Planning if matches!(self.goal, Goal::SecondHalf(_)) => State::Applying,
            Phase::Planning => State::Planning,
            Phase::Swapping(run) => match run.stage {
                Layers | Functions | Resources | Aliases | Provisioning | Done => State::Applying,
                Probes | Shift(_) | Bake(_) | Proof | HandOver => State::Verifying,
                UndoAliases | UndoResources | UndoFunctions | Undone => State::RollingBack,
            },
            Phase::Operating(operation) => shown_during(operation),
            Phase::Probing { .. } => State::Verifying,
            Phase::Ending { state: State::RolledBack, .. } => State::RollingBack,
            Phase::Deleting | Phase::Ending { .. } => State::Applying,
        }
    }

    pub fn report(&self) -> DeploymentReport {
        DeploymentReport {
            drops: self.drops.clone(),
            state: self.shown(),
            route: self.route,
            error: self.notice.clone(),
            release: self.requested.clone(),
            dropped_at: self.dropped_at,
            plan: self.plan.clone(),
            canary: self.run().and_then(SwapRun::canary_progress),
            origin: self.origin.clone(),
            ..DeploymentReport::new(self.id.clone(), self.cause, self.started_at)
        }
    }

    /// Returns the deployment's line in the history, once its outcome is known.
    pub fn final_report(&self) -> Option<DeploymentReport> {
        let Phase::Ending { state, failure } = self.phase.clone() else { return None };
        let (state, error) = match &self.goal {
            Goal::Revert { cause, .. } => outcome_of_revert(cause, failure),
            _ => (state, failure),
        };
        Some(DeploymentReport { state, error, ..self.report() })
    }
}

fn shown_during(operation: &StackOperation) -> State {
    use OperationStage::*;
    match &operation.stage {
        Recover { tried: Some(_) } if operation.purpose == Purpose::Destroy => State::Applying,
        Discard(_) if operation.wrote_ahead => State::Applying,
        Recover { .. } | Create | Discard(_) => State::Planning,
        Watch { continued: Some(_), .. } => State::RollingBack,
        Decoys(_) | Execute { .. } | Watch { .. } => State::Applying,
    }
}

/// How a deployment ends that was going back because of `cause`, and was stopped by `failure`.
fn outcome_of_revert(cause: &Failure, failure: Option<Failure>) -> (State, Option<Failure>) {
    let Some(failure) = failure else { return (State::RolledBack, Some(cause.clone())) };
    let (state, rest) = match failure.code {
        ErrorCode::Superseded => (State::Superseded, format!("The rest of the rollback was dropped: {failure}")),
        ErrorCode::NotApproved | ErrorCode::Cancelled => (
            State::NeedsAttention,
            "The rest of the rollback was not approved, so the stack still has the failed release's \
             resources. Push a fixed release, or push the previous release's template, which may need approval"
                .to_owned(),
        ),
        _ => (
            State::NeedsAttention,
            format!(
                "Deploying the previous release again failed too, so it is not live: {failure}. \
                 Drop a fixed release, or run `hotdrop rollback`"
            ),
        ),
    };
    (state, Some(Failure::new(cause.code.clone(), cause.followed_by(&rest))))
}
