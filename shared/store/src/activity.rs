//! What a target is doing. Each way in which two kinds of work may overlap is a case here.

use std::mem::take;

use hotdrop_protocol::report::Cause;

use crate::{
    deployment::{Deployment, Phase},
    operation::{OperationStage, StackOperation},
    swap::SwapRun,
    transition::{Event, IllegalTransition},
};

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Activity {
    #[default]
    Idle,
    Deploying(Box<Deployment>),
    /// `waiting` is still to be planned or approved, or is a hotswap that goes ahead beside the settle.
    Settling {
        settle: Box<StackOperation>,
        waiting: Option<Box<Deployment>>,
    },
    /// Publishes the record's spacers, with the same overlap as a settle.
    Spacing {
        run: Box<SwapRun>,
        waiting: Option<Box<Deployment>>,
    },
    /// Puts back what a stack operation or drift took from the live release. Then `interrupted` goes on,
    /// unless it is a rollback that can go ahead beside the repair.
    Repairing {
        run: Box<SwapRun>,
        interrupted: Box<Activity>,
    },
}

impl Activity {
    /// The deployment in hand, whether it runs or waits.
    pub fn deployment(&self) -> Option<&Deployment> {
        match self {
            Self::Idle => None,
            Self::Deploying(deployment) => Some(deployment),
            Self::Settling { waiting, .. } | Self::Spacing { waiting, .. } => waiting.as_deref(),
            Self::Repairing { interrupted, .. } => interrupted.deployment(),
        }
    }

    pub fn deployment_mut(&mut self) -> Option<&mut Deployment> {
        match self {
            Self::Idle => None,
            Self::Deploying(deployment) => Some(deployment),
            Self::Settling { waiting, .. } | Self::Spacing { waiting, .. } => {
                waiting.as_deref_mut()
            }
            Self::Repairing { interrupted, .. } => interrupted.deployment_mut(),
        }
    }

    pub fn take_deployment(&mut self) -> Option<Box<Deployment>> {
        self.replace_deployment(None)
    }

    /// The deployment runs at once, or waits for the settle, spacers or repair in hand.
    pub fn begin_deployment(&mut self, deployment: Deployment) {
        tracing::info!(deployment = %deployment.id, cause = ?deployment.cause, "deployment begun");
        self.replace_deployment(Some(Box::new(deployment)));
    }

    fn replace_deployment(&mut self, new: Option<Box<Deployment>>) -> Option<Box<Deployment>> {
        match self {
            Self::Idle | Self::Deploying(_) => match std::mem::replace(self, new.into()) {
                Self::Deploying(old) => Some(old),
                _ => None,
            },
            Self::Settling { waiting, .. } | Self::Spacing { waiting, .. } => {
                std::mem::replace(waiting, new)
            }
            Self::Repairing { interrupted, .. } => interrupted.replace_deployment(new),
        }
    }

    pub fn settle(&self) -> Option<&StackOperation> {
        match self {
            Self::Settling { settle, .. } => Some(settle),
            Self::Repairing { interrupted, .. } => interrupted.settle(),
            _ => None,
        }
    }

    pub fn settle_mut(&mut self) -> Option<&mut StackOperation> {
        match self {
            Self::Settling { settle, .. } => Some(settle),
            _ => None,
        }
    }

    /// Whether this is housekeeping, which belongs to no deployment and which a deployment may go
    /// ahead of: a settle, spacers, or a repair that changes nothing that an alias serves.
    pub fn is_housekeeping(&self) -> bool {
        let Self::Repairing { run, interrupted } = self else {
            return matches!(self, Self::Settling { .. } | Self::Spacing { .. });
        };
        run.updates_only_latest()
            && match &**interrupted {
                Self::Idle => true,
                Self::Deploying(one) => {
                    let is_open = matches!(one.phase, Phase::Planning | Phase::Swapping(_));
                    is_open && one.cause == Cause::Rollback && !one.goal.is_revert()
                }
                _ => false,
            }
    }

    /// The settle, or the deployment's own operation.
    pub fn operation(&self) -> Option<&StackOperation> {
        self.settle().or(self.deployment().and_then(Deployment::operation))
    }

    /// Replaces the operation that [`Self::operation`] returned.
    pub fn update_operation(&mut self, operation: StackOperation) -> Result<(), IllegalTransition> {
        match self {
            Self::Settling { settle, .. } => **settle = operation,
            Self::Repairing { interrupted, .. } => interrupted.update_operation(operation)?,
            Self::Deploying(deployment) => deployment.apply(Event::Operate(Box::new(operation)))?,
            Self::Idle | Self::Spacing { .. } => {}
        }
        Ok(())
    }

    /// Whether all that is under way is a deployment that waits for a person.
    pub fn awaits_approval(&self) -> bool {
        matches!(self, Self::Deploying(deployment) if deployment.awaits_approval())
    }

    pub fn begin_settle(&mut self, settle: StackOperation) {
        *self = Self::Settling { settle: Box::new(settle), waiting: self.take_deployment() };
    }

    pub fn begin_spacing(&mut self, run: SwapRun) {
        *self = Self::Spacing { run: Box::new(run), waiting: self.take_deployment() };
    }

    pub fn begin_repair(&mut self, run: Box<SwapRun>) {
        *self = Self::Repairing { run, interrupted: Box::new(take(self)) };
    }

    /// Ends the repair, or else the settle or the spacers. What waited for it goes on.
    pub fn resume(&mut self) {
        *self = match take(self) {
            Self::Repairing { interrupted, .. } => *interrupted,
            Self::Settling { waiting, .. } | Self::Spacing { waiting, .. } => waiting.into(),
            other => other,
        };
    }

    /// The hotswap and the repairs that are under way.
    pub(crate) fn runs(&self) -> Vec<&SwapRun> {
        match self {
            Self::Repairing { run, interrupted } => [vec![&**run], interrupted.runs()].concat(),
            _ => Vec::from_iter(self.deployment().and_then(Deployment::run)),
        }
    }

    /// Notes that a worker has died without recording its last calls, so any step may have been
    /// sent.
    pub fn mark_uncertain(&mut self) {
        if let Some(Phase::Swapping(run)) = self.deployment_mut().map(|one| &mut one.phase) {
            run.uncertain = true;
        }
        let operation = match self {
            Self::Idle => return,
            Self::Spacing { run, .. } => return run.uncertain = true,
            Self::Repairing { run, interrupted } => {
                run.uncertain = true;
                return interrupted.mark_uncertain();
            }
            Self::Settling { settle, .. } => settle,
            Self::Deploying(deployment) => match &mut deployment.phase {
                Phase::Operating(operation) => operation,
                _ => return,
            },
        };
        if let OperationStage::Decoys(Some(run)) = &mut operation.stage {
            run.uncertain = true;
        }
    }
}

impl From<Option<Box<Deployment>>> for Activity {
    fn from(deployment: Option<Box<Deployment>>) -> Self {
        deployment.map_or(Self::Idle, Self::Deploying)
    }
}
