//! A deployment, as format 1 has it: with its stack operation beside it, and its goal in three fields.

use hotdrop_protocol::{
    ReleaseId,
    report::{DeploymentReport, Failure, State},
};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{
    Contradiction,
    app::Gate,
    convert::{Stored, is_default},
    operation::{Operation, Stage},
    swap::SwapRun,
};
use crate::deployment::{self as working, Goal, Learnt};

#[derive(Serialize, Deserialize)]
pub(crate) struct Deployment {
    report: DeploymentReport,
    release: Option<ReleaseId>,
    previous: Option<ReleaseId>,
    phase: Phase,
    reverting: Option<Failure>,
    approved: bool,
    tried_settle: bool,
    #[serde(default)]
    nested_unseen: bool,
    #[serde(default)]
    needs_change_set: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    half: Option<Half>,
    operations: u32,
    left: Vec<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    gate: Gate,
    #[serde(default, skip_serializing_if = "is_default")]
    hotswap_only: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Half {
    Template,
    Build,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Phase {
    Planning,
    Approval,
    Deleting,
    Swapping(Box<SwapRun>),
    Operating,
    Probing { since: Timestamp },
    Ending { state: State, failure: Option<Failure> },
}

impl Deployment {
    pub fn store(working: working::Deployment) -> (Self, Option<Operation>) {
        let (mut report, release) = (working.report(), working.goal.release().cloned());
        if working.goal.is_revert() {
            // The first release of hotdrop cannot end a revert from `awaiting_approval`. Later
            // releases derive this field.
            report.state = State::RollingBack;
        }
        let (reverting, half) = match working.goal {
            Goal::Release(_) | Goal::Destroy => (None, None),
            Goal::FirstHalf(_) => (None, Some(Half::Template)),
            Goal::SecondHalf(_) => (None, Some(Half::Build)),
            Goal::Revert { cause, .. } => (Some(cause), None),
        };
        let (phase, operation) = match working.phase {
            working::Phase::Planning => (Phase::Planning, None),
            working::Phase::AwaitingApproval(None) => (Phase::Approval, None),
            working::Phase::AwaitingApproval(Some(operation)) => {
                let mut operation = Operation::store(*operation);
                operation.stage = Stage::Approval;
                (Phase::Operating, Some(operation))
            }
            working::Phase::Deleting => (Phase::Deleting, None),
            working::Phase::Swapping(run) => (Phase::Swapping(Stored::store(run)), None),
            working::Phase::Operating(operation) => {
                (Phase::Operating, Some(Operation::store(*operation)))
            }
            working::Phase::Probing { since } => (Phase::Probing { since }, None),
            working::Phase::Ending { state, failure } => (Phase::Ending { state, failure }, None),
        };
        let Learnt { approved, tried_settle, nested_unseen, needs_change_set, operations } =
            working.learnt;
        let stored = Self {
            report,
            release,
            previous: working.previous,
            phase,
            reverting,
            approved,
            tried_settle,
            nested_unseen,
            needs_change_set,
            half,
            operations,
            left: working.left,
            gate: Stored::store(working.gate),
            hotswap_only: working.hotswap_only,
        };
        (stored, operation)
    }

    /// `operation` is the target's, unless that is a settle.
    pub fn open(self, operation: Option<Operation>) -> Result<working::Deployment, Contradiction> {
        let phase = match (self.phase, operation) {
            (Phase::Operating, Some(operation)) if matches!(operation.stage, Stage::Approval) => {
                working::Phase::AwaitingApproval(Some(Box::new(operation.open())))
            }
            (Phase::Operating, Some(operation)) => {
                working::Phase::Operating(Box::new(operation.open()))
            }
            (Phase::Operating, None) | (_, Some(_)) => {
                return Err(Contradiction("its deployment and its stack operation do not match"));
            }
            (Phase::Planning, None) => working::Phase::Planning,
            (Phase::Approval, None) => working::Phase::AwaitingApproval(None),
            (Phase::Deleting, None) => working::Phase::Deleting,
            (Phase::Swapping(run), None) => working::Phase::Swapping(run.open()),
            (Phase::Probing { since }, None) => working::Phase::Probing { since },
            (Phase::Ending { state, failure }, None) => working::Phase::Ending { state, failure },
        };
        let is_destroy = self.report.cause == hotdrop_protocol::report::Cause::Destroy;
        let goal = match (self.release, self.reverting, self.half) {
            (None, ..) if is_destroy => Goal::Destroy,
            (None, ..) => return Err(Contradiction("its deployment has no release")),
            (Some(to), Some(cause), _) => Goal::Revert { to, cause },
            (Some(id), None, Some(Half::Template)) => Goal::FirstHalf(id),
            (Some(id), None, Some(Half::Build)) => Goal::SecondHalf(id),
            (Some(id), None, None) => Goal::Release(id),
        };
        let Self { approved, tried_settle, nested_unseen, needs_change_set, operations, .. } = self;
        Ok(working::Deployment {
            left: self.left,
            gate: self.gate.open(),
            hotswap_only: self.hotswap_only,
            previous: self.previous,
            goal,
            learnt: Learnt { approved, tried_settle, nested_unseen, needs_change_set, operations },
            phase,
            ..working::Deployment::new(self.report)
        })
    }
}
