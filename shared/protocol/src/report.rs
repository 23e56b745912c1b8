//! The documents that commands answer with. They hold no secret.

use std::{collections::BTreeMap, fmt};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{
    DeploymentId, ErrorCode, ReleaseId, ResourcePath, Target,
    app::{MemberReport, MemberStatus},
    canary::CanaryProgress,
    meta::Meta,
    plan::{PlanReport, Route},
};

/// How many deployments a status lists.
pub const RECENT: usize = 10;

/// Why something did not succeed: a stable code, and the cause and fix in words.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct Failure {
    pub code: ErrorCode,
    pub message: String,
}

impl Failure {
    pub fn new(code: ErrorCode, message: impl Into<String>) -> Self {
        Self { code, message: message.into() }
    }

    /// The message with another sentence. It goes before any further lines, which quote a log.
    pub fn followed_by(&self, sentence: &str) -> String {
        let (first, quoted) =
            self.message.split_at(self.message.find('\n').unwrap_or(self.message.len()));
        format!("{first}. {sentence}{quoted}")
    }
}

/// The whole answer of a command that could not be carried out.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ErrorReport {
    pub error: Failure,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    Queued,
    Building,
    Planning,
    AwaitingApproval,
    Applying,
    Verifying,
    RollingBack,
    Succeeded,
    Failed,
    RolledBack,
    Rejected,
    Superseded,
    NeedsAttention,
}

impl State {
    pub fn is_final(self) -> bool {
        use State::*;
        matches!(self, Succeeded | Failed | RolledBack | Rejected | Superseded | NeedsAttention)
    }
}

impl fmt::Display for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Queued => "queued",
            Self::Building => "building",
            Self::Planning => "planning",
            Self::AwaitingApproval => "awaiting approval",
            Self::Applying => "applying",
            Self::Verifying => "verifying",
            Self::RollingBack => "rolling back",
            Self::Succeeded => "succeeded",
            Self::Failed => "failed",
            Self::RolledBack => "rolled back",
            Self::Rejected => "rejected",
            Self::Superseded => "superseded",
            Self::NeedsAttention => "needs attention",
        })
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct DropRef {
    pub key: String,
    pub version_id: String,
}

/// What started a deployment.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    Drop,
    Rollback,
    Unpin,
    /// Someone else updated the stack, and the pins are put back.
    Repin,
    Destroy,
    /// Another tool has updated or deleted the stack. Only the history and events have these.
    External,
}

/// Who has given a command, or uploaded a drop.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Caller {
    /// The principal as S3's event names it, such as `AWS:<role id>:<session name>`.
    pub verified: Option<String>,
    /// What the caller says of itself. Nobody has checked it.
    pub claimed: Option<String>,
}

impl Caller {
    /// `None` for a caller of whom nothing is known.
    pub fn if_known(&self) -> Option<Self> {
        (*self != Self::default()).then(|| self.clone())
    }
}

impl fmt::Display for Caller {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // The claim is quoted, so that it cannot pose as the verified part.
        let verified =
            self.verified.iter().map(|principal| format!("{principal} (verified by AWS)"));
        let claimed = self.claimed.iter().map(|name| format!("{name:?} (unverified)"));
        f.write_str(&verified.chain(claimed).collect::<Vec<_>>().join(", "))
    }
}

/// Where a deployment came from, and who has acted on it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Origin {
    /// The metadata of the newest drop. A rollback has that of the release to which it returns.
    pub meta: Meta,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub requested_by: Option<Caller>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub approved_by: Option<Caller>,
    /// Who has cancelled or rejected it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stopped_by: Option<Caller>,
}

impl From<Meta> for Origin {
    fn from(meta: Meta) -> Self {
        Self { meta, ..Self::default() }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Frozen {
    pub reason: String,
    pub since: Timestamp,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub by: Option<Caller>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct DeploymentReport {
    pub deployment: DeploymentId,
    pub cause: Cause,
    pub drops: Vec<DropRef>,
    pub state: State,
    pub route: Option<Route>,
    pub error: Option<Failure>,
    /// The release that it set out to make live.
    pub release: Option<ReleaseId>,
    /// S3's time of its newest drop, which AWS gives in whole seconds.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub dropped_at: Option<Timestamp>,
    pub started_at: Timestamp,
    pub finished_at: Option<Timestamp>,
    /// Why a queued deployment has not started.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub waiting_for: Option<String>,
    /// Kept for the newest deployments only.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub plan: Option<PlanReport>,
    /// While its canary runs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub canary: Option<CanaryProgress>,
    /// For an app's deployment.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub members: Vec<MemberReport>,
    /// Names the members' plans for which an app awaits approval. One deployment may ask several times.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub plan_id: Option<String>,
    #[serde(flatten)]
    pub origin: Origin,
}

impl DeploymentReport {
    pub fn new(deployment: DeploymentId, cause: Cause, started_at: Timestamp) -> Self {
        Self {
            deployment,
            cause,
            drops: Vec::new(),
            state: State::Planning,
            route: None,
            error: None,
            release: None,
            dropped_at: None,
            started_at,
            finished_at: None,
            waiting_for: None,
            plan: None,
            canary: None,
            members: Vec::new(),
            plan_id: None,
            origin: Origin::default(),
        }
    }

    /// The command that approves exactly the plan which this report shows.
    pub fn approval_command(&self, target: &Target) -> String {
        let plan = self.plan_id.as_ref().map(|id| format!(" --plan {id}")).unwrap_or_default();
        format!("hotdrop approve {target} {}{plan}", self.deployment)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Status {
    pub target: Target,
    /// The live release.
    pub release: Option<ReleaseId>,
    /// Where the live release came from.
    #[serde(default)]
    pub release_meta: Meta,
    pub settled: bool,
    pub settle_error: Option<Failure>,
    pub pins: Vec<ResourcePath>,
    /// The newest deployment, which the next five fields describe.
    pub deployment: Option<DeploymentId>,
    pub drops: Vec<DropRef>,
    pub state: Option<State>,
    pub route: Option<Route>,
    pub error: Option<Failure>,
    #[serde(default)]
    pub meta: Meta,
    /// The canary that is running.
    #[serde(default)]
    pub canary: Option<CanaryProgress>,
    /// Why drops are held.
    #[serde(default)]
    pub frozen: Option<Frozen>,
    /// Why the deployer cannot go on. It keeps trying, and clears this when the cause has gone.
    #[serde(default)]
    pub blocked: Option<Blocked>,
    /// Keys under the target's prefix that mean nothing to hotdrop.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ignored: Vec<String>,
    /// A settle is asked for or under way.
    pub settling: bool,
    /// What the last reconciliation found and left.
    pub drifted: Vec<Drifted>,
    /// Newest first, so that an uploader finds its own drop behind later ones.
    pub recent: Vec<DeploymentReport>,
    /// In the answer to a command that acts on a deployment: which one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub acted_on: Option<DeploymentId>,
    /// In the answer to `status T` only.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub resources: Option<Vec<Resource>>,
    /// A standalone function's definition, its variables masked. In the answers to `status T` and `import`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub definition: Option<serde_json::Value>,
    /// Names the live build, alike in every account. In the answer to `status T` only.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub digest: Option<String>,
    /// The members of an app's live release. Only the answer to `status T` has them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub members: Vec<MemberStatus>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Blocked {
    #[serde(flatten)]
    pub cause: Failure,
    pub since: Timestamp,
    /// When the deployer last met the cause. A waiting client uses it to tell old news from new.
    pub checked_at: Timestamp,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Resource {
    pub logical_id: ResourcePath,
    #[serde(rename = "type")]
    pub resource_type: String,
    pub physical_id: Option<String>,
    pub status: String,
}

/// The answer to `status` with no target, and to `import` by tag.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Statuses {
    pub targets: Vec<Status>,
    /// Apps are listed apart from `targets`, because an older `hotdrop` command cannot parse their
    /// names.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub apps: Vec<Status>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct History {
    pub target: Target,
    /// Newest first.
    pub deployments: Vec<DeploymentReport>,
    /// What `rollback --to` takes, newest first.
    pub releases: Vec<ReleaseId>,
    /// Where each of `releases` came from, as far as that is known.
    #[serde(default)]
    pub release_meta: BTreeMap<ReleaseId, Meta>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LogGroups {
    pub target: Target,
    pub functions: Vec<FunctionLog>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FunctionLog {
    pub logical_id: ResourcePath,
    /// The CDK's name for it.
    pub construct_path: Option<String>,
    pub function_name: String,
    pub log_group: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Outputs {
    pub target: Target,
    pub outputs: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DriftReport {
    pub target: Target,
    pub drifted: Vec<Drifted>,
    /// CloudFormation's detection or a repair is still at work: ask again with `"resume": true`.
    pub in_progress: bool,
    /// Why CloudFormation could not check every other resource.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub incomplete: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Drifted {
    pub logical_id: ResourcePath,
    pub properties: Vec<String>,
    pub repaired: bool,
    /// Why a repair has not undone this drift.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
}
