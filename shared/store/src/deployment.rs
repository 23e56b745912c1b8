//! One attempt to make a release live, and the states that it may pass through.

use hotdrop_protocol::report::{DeploymentReport, Failure, State};
use serde::{Deserialize, Serialize};

use crate::swap::SwapRun;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Deployment {
    pub report: DeploymentReport,
    /// What is being made live: the report's release, or the previous one while `reverting`.
    pub release: Option<String>,
    /// What was live when it was planned.
    pub previous: Option<String>,
    pub phase: Phase,
    /// Why the previous release is being deployed again.
    pub reverting: Option<Failure>,
    pub approved: bool,
    pub tried_settle: bool,
    /// CloudFormation could not say what it would do inside the nested stacks.
    #[serde(default)]
    pub nested_unseen: bool,
    /// What a hotswap has found that only a change set may do.
    #[serde(default)]
    pub needs_change_set: Option<String>,
    /// Only for a release of the deployer's own that needs a change set.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub half: Option<Half>,
    /// How many stack operations it has begun.
    pub operations: u32,
    /// What `append-only` left out of the dropped template.
    pub left: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Half {
    /// The new template under the old build, by change set.
    Template,
    /// The first half is live, and the new build follows by hotswap.
    Build,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    Planning,
    /// A hotswap that awaits approval. A change set does so in its operation.
    Approval,
    /// A standalone function is deleted, for good or to be made anew.
    Deleting,
    Swapping(Box<SwapRun>),
    /// The target's operation is this deployment's.
    Operating,
    /// The change set has succeeded; the probes are left.
    Probing {
        since: jiff::Timestamp,
    },
    /// The outcome is known, and is recorded once any repair is done.
    Ending {
        state: State,
        failure: Option<Failure>,
    },
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("a deployment cannot go from `{from}` to `{to}`")]
pub struct IllegalTransition {
    pub from: State,
    pub to: State,
}

/// Every legal transition.
fn may_follow(from: State, to: State) -> bool {
    use State::*;
    match from {
        // Only shown, for drops that are no deployment yet.
        Queued | Building => false,
        Planning => matches!(
            to,
            AwaitingApproval
                | Applying
                | Succeeded
                | Failed
                | Rejected
                | Superseded
                | NeedsAttention
        ),
        // A way back that would lose data waits too, and then goes on or is left half done.
        AwaitingApproval => matches!(
            to,
            Planning | Applying | RollingBack | Failed | Rejected | Superseded | NeedsAttention
        ),
        // Back to planning when another stack update came first, and nothing has been changed.
        Applying => matches!(
            to,
            Planning
                | Verifying
                | RollingBack
                | Succeeded
                | Failed
                | RolledBack
                | Rejected
                | Superseded
                | NeedsAttention
        ),
        Verifying => matches!(to, Applying | RollingBack | Succeeded | NeedsAttention),
        // Back to planning when a hotswap has found that a change set is needed.
        RollingBack => matches!(
            to,
            Planning | AwaitingApproval | RolledBack | Failed | Superseded | NeedsAttention
        ),
        Succeeded | Failed | RolledBack | Rejected | Superseded | NeedsAttention => false,
    }
}

impl Deployment {
    pub fn new(report: DeploymentReport) -> Self {
        Self {
            release: report.release.clone(),
            report,
            previous: None,
            phase: Phase::Planning,
            reverting: None,
            approved: false,
            tried_settle: false,
            nested_unseen: false,
            needs_change_set: None,
            half: None,
            operations: 0,
            left: Vec::new(),
        }
    }

    /// How the deployment in hand changes its state.
    pub fn enter(&mut self, to: State) -> Result<(), IllegalTransition> {
        let from = self.report.state;
        // A revert plans and applies like any deployment, but its work is shown as rolling back.
        let is_work = !to.is_final() && to != State::AwaitingApproval;
        let to = if self.reverting.is_some() && is_work { State::RollingBack } else { to };
        if from == to {
            return Ok(());
        }
        if !may_follow(from, to) {
            return Err(IllegalTransition { from, to });
        }
        self.report.state = to;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::{State::*, *};

    #[test]
    fn nothing_succeeds_unapproved_or_once_it_is_being_undone() {
        assert!(!may_follow(AwaitingApproval, Succeeded));
        assert!(!may_follow(RollingBack, Succeeded));
        assert!(!may_follow(Rejected, Applying));
        assert!(may_follow(Verifying, RollingBack));
    }
}
