//! What `InvokeFunction` takes, and what the wake-up queue carries.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    CodeHash, DeploymentId, ReleaseId, ResourcePath, Secret, Target, release::TemplateFile,
};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "command", rename_all = "snake_case", deny_unknown_fields)]
pub enum Command {
    Status {
        target: Option<Target>,
    },
    History {
        target: Target,
    },
    Outputs {
        target: Target,
        /// Keys that must be there.
        #[serde(default)]
        require: Vec<String>,
        /// Where to look for what the target lacks.
        fallback: Option<Target>,
    },
    Plan(Box<PlanRequest>),
    Diff {
        old: Document,
        new: Document,
        #[serde(default)]
        parameters: BTreeMap<String, Secret>,
        #[serde(default)]
        old_parameters: BTreeMap<String, Secret>,
    },
    Import {
        target: Option<Target>,
        /// In place of a target: every stack that has any of these, as `KEY=VALUE`.
        #[serde(default)]
        tags: Vec<String>,
        /// For a function whose settings another tool goes on owning.
        #[serde(default)]
        code_only: bool,
    },
    Runtimes {},
    Rollback {
        target: Target,
        to: Option<ReleaseId>,
        /// Answer with the plan of that rollback, and change nothing.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        dry_run: bool,
    },
    Settle {
        target: Target,
        /// Another tool is to deploy the stack next.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        hand_over: bool,
    },
    Freeze {
        target: Target,
        reason: String,
    },
    Unfreeze {
        target: Target,
    },
    Forget {
        target: Target,
    },
    /// Where the target's functions write their logs.
    LogGroups {
        target: Target,
    },
    /// What `promote` carries away from a stack or function.
    Build {
        target: Target,
    },
    Unpin {
        target: Target,
        #[serde(alias = "logical_id")]
        id: ResourcePath,
    },
    Cancel {
        target: Target,
    },
    Approve {
        target: Target,
        deployment: DeploymentId,
        /// For an app: approve only if its `plan_id` is still this one.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        plan: Option<String>,
    },
    Reject {
        target: Target,
        deployment: DeploymentId,
    },
    Drift {
        target: Option<Target>,
        #[serde(default)]
        repair: bool,
        /// Report on the reconciliation that is under way, and start no other.
        #[serde(default)]
        resume: bool,
    },
    Destroy {
        target: Target,
        #[serde(default)]
        yes: bool,
    },
    #[serde(rename = "config apply", alias = "config_apply", alias = "config-apply")]
    ConfigApply {
        policy: Document,
    },
    #[serde(rename = "config show", alias = "config_show", alias = "config-show")]
    ConfigShow {
        /// Show what applies to this target in place of the whole policy.
        target: Option<Target>,
    },
}

/// The field beside a command in which its caller may name itself.
pub const CLAIM: &str = "by";

impl Command {
    pub fn target(&self) -> Option<&Target> {
        match self {
            Self::Plan(request) => Some(&request.target),
            Self::History { target }
            | Self::Outputs { target, .. }
            | Self::Rollback { target, .. }
            | Self::Settle { target, .. }
            | Self::Freeze { target, .. }
            | Self::Unfreeze { target }
            | Self::Forget { target }
            | Self::LogGroups { target }
            | Self::Build { target }
            | Self::Unpin { target, .. }
            | Self::Cancel { target }
            | Self::Approve { target, .. }
            | Self::Reject { target, .. }
            | Self::Destroy { target, .. } => Some(target),
            Self::Status { target }
            | Self::Import { target, .. }
            | Self::Drift { target, .. }
            | Self::ConfigShow { target } => target.as_ref(),
            Self::Diff { .. } | Self::Runtimes {} | Self::ConfigApply { .. } => None,
        }
    }
}

/// A file's text, or the same as JSON in place.
#[derive(Clone, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Document(pub Value);

impl Document {
    pub fn into_file(self, name: &str) -> TemplateFile {
        let text = match self.0 {
            Value::String(text) => text,
            other => format!("{other:#}"),
        };
        TemplateFile { name: name.to_owned(), text: text.into() }
    }
}

impl std::fmt::Debug for Document {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Document")
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PlanRequest {
    pub target: Target,
    /// For a standalone function, its definition.
    pub template: Document,
    /// What messages call the template.
    pub file_name: Option<String>,
    #[serde(default)]
    pub parameters: BTreeMap<String, Secret>,
    pub tags: Option<BTreeMap<String, String>>,
    /// The base64 SHA-256 of each file that `push` would upload, by `<bucket>/<key>`.
    #[serde(default)]
    pub uploads: BTreeMap<String, CodeHash>,
    /// The text of each nested template that `uploads` lists.
    #[serde(default)]
    pub nested: BTreeMap<String, TemplateFile>,
    /// This field and `notification_arns` mean the same as in a release file.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub termination_protection: Option<bool>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub notification_arns: Option<Vec<String>>,
    /// Plans a code drop onto a stack's live release. Only `target` is read beside it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub code: Option<PlannedCode>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PlannedCode {
    /// The function or layer, by logical id or construct path.
    pub logical_id: ResourcePath,
    pub sha256: CodeHash,
}

/// A delayed request to advance a target.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Wake {
    pub target: Target,
    /// The time that the target's state expects this wake-up for, if it does.
    pub due: Option<Timestamp>,
    /// How many wake-ups led to this one.
    pub hops: u32,
    /// It comes from the schedule, so drift is checked too.
    pub reconcile: bool,
    /// A large target delays its drift check by this many seconds, so that large targets are not
    /// all checked at once.
    #[serde(default)]
    pub stagger: u32,
    /// When the turns that led to this wake-up began to end in errors.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failing_since: Option<Timestamp>,
    /// The worker whose lease this wake-up has been waiting for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub behind: Option<String>,
}

impl Wake {
    pub fn of(target: Target) -> Self {
        Self {
            target,
            due: None,
            hops: 0,
            reconcile: false,
            stagger: 0,
            failing_since: None,
            behind: None,
        }
    }
}
