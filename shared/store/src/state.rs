//! All that is known about a target, and all that is under way for it.

use std::collections::{BTreeMap, BTreeSet};

use hotdrop_plan::Seals;
use hotdrop_protocol::{
    ResourcePath,
    release::Artifact,
    report::{DeploymentReport, Drifted, DropRef, Failure},
};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{deployment::Deployment, operation::Operation, swap::SwapRun};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct TargetState {
    /// Mixed into release ids, so that an id does not confirm a guess at a secret.
    pub salt: String,
    /// Ends each deployment's id, so that change set names never repeat if the state is lost.
    pub id_suffix: String,
    pub deployments_begun: u64,
    /// Versions of dropped objects that have been acted on, while they exist.
    pub consumed: BTreeSet<String>,
    /// Versions that were accepted and then taken back. A newer one's refusal does not pass them over.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub requeued: BTreeSet<String>,
    /// Drops that wait for the work in hand to end.
    pub queued: Vec<DropRef>,
    pub queued_at: Option<Timestamp>,
    pub record: Record,
    /// The build of the drop that is next in turn.
    pub build: Option<Build>,
    pub deployment: Option<Deployment>,
    pub operation: Option<Operation>,
    /// Puts back what a stack operation, or drift, took from the live release.
    pub repair: Option<SwapRun>,
    /// Publishes the record's spacers.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub spacing: Option<SwapRun>,
    /// Versions to delete before the next is published: Lambda would answer with these.
    pub garbage: Vec<OwnVersion>,
    /// Finished deployments, oldest first.
    pub history: Vec<DeploymentReport>,
    /// When the earliest wake-up that is on its way is due.
    pub wake_at: Option<Timestamp>,
    /// `status/<target>.json` may be behind this state.
    pub status_stale: bool,
    pub cleanup_due: bool,
}

impl TargetState {
    pub(crate) fn new(unique: &str) -> Self {
        let (id_suffix, salt) = unique.split_at_checked(4).unwrap_or((unique, unique));
        Self { salt: salt.to_owned(), id_suffix: id_suffix.to_owned(), ..Self::default() }
    }

    /// Spacers wait until the stack is settled and nothing else is under way.
    pub fn has_spacers_to_make(&self) -> bool {
        let is_at_rest = self.deployment.is_none() && self.operation.is_none();
        is_at_rest && self.record.unsettled.is_none() && !self.record.spacers_due.is_empty()
    }

    pub fn next_deployment_id(&self) -> String {
        format!("d{}-{}", self.deployments_begun + 1, self.id_suffix)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Build {
    pub drop: DropRef,
    /// CodeBuild's.
    pub id: String,
    /// Keys in the state bucket.
    pub output: String,
    pub log: String,
    pub since: Timestamp,
}

/// What is true of one stack, by its ARN. It is forgotten as a whole when that stack is gone.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Record {
    pub stack: Option<StackRecord>,
    pub live: Option<String>,
    /// The live release's function has been deleted to be replaced, and not been made again yet.
    pub replacing: bool,
    /// The live release's pins, for the status.
    pub pins: Vec<ResourcePath>,
    /// Releases that have been live, the most recent last.
    pub kept: Vec<String>,
    pub unsettled: Option<Unsettled>,
    pub settle_error: Option<Failure>,
    /// The properties that direct calls have written since the stack was last updated.
    pub touched: BTreeMap<ResourcePath, BTreeSet<String>>,
    /// Versions of functions and layers that stand in for the stack's own.
    pub stand_ins: BTreeMap<ResourcePath, StandIn>,
    /// The ARNs of the stack's own Versions that froze something hotswapped, and must not serve.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub misfrozen: BTreeSet<String>,
    /// Aliases as they were last seen, which spares a hotswap the call that reads their revisions.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub aliases: BTreeMap<ResourcePath, KnownAlias>,
    /// The hash of running code that cannot be worked out from the release.
    pub code_hashes: BTreeMap<ResourcePath, String>,
    pub saved_code: Vec<SavedCode>,
    /// What hotdrop published itself, oldest first. Nothing else is ever pruned.
    pub own_versions: Vec<OwnVersion>,
    /// Those of them that are no longer needed, but that callers may still meet.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub retired: Vec<Retired>,
    /// Versions that never serve, and are only there to be their function's newest.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub spacers: Vec<OwnVersion>,
    /// The functions that may need one, once the stack is settled.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub spacers_due: BTreeSet<ResourcePath>,
    /// The hash of the code that each version was meant to hold, by its ARN.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub version_code: BTreeMap<String, String>,
    pub drift: DriftRecord,
}

impl Record {
    /// Whether direct calls have changed what the stack's template describes.
    pub fn has_hotswaps(&self) -> bool {
        self.unsettled.is_some() && !self.touched.is_empty()
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct StackRecord {
    pub id: String,
    /// As of the last operation that has been accounted for.
    pub stamp: Option<String>,
    /// The release that CloudFormation's record describes.
    pub release: Option<String>,
    /// Of the text that `GetTemplate` gave, which is not always the text that was sent.
    pub template_hash: Option<String>,
    pub notification_arns: Vec<String>,
    /// By the logical ids that CloudFormation knows, nested stacks included.
    pub physical_ids: BTreeMap<ResourcePath, String>,
    /// The copies and rewritten nested templates that the stack's templates name.
    pub files: Vec<String>,
    /// What those templates name in place of the release's own keys and tags.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub seals: Seals,
    /// Another tool has made or updated the stack, and may do so again.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_shared: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Unsettled {
    pub since: Timestamp,
    pub last_change: Timestamp,
    /// The last deployment, which names the settle's change set.
    pub deployment: String,
    pub attempts: u32,
    pub failures: u32,
    pub failed_at: Option<Timestamp>,
    pub requested: bool,
    /// CloudFormation could not say what the settle would do inside the nested stacks.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub nested_unseen: bool,
    /// Functions that have been hotswapped again since their unsettled Version was published.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub past_their_version: BTreeSet<ResourcePath>,
    /// The answer to every settle while the stack holds a release that was only partly rolled back.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub refusal: Option<Failure>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct StandIn {
    pub arn: String,
    /// The function, for one of its versions.
    pub function: Option<ResourcePath>,
    /// What the resource's definition hashed to. Under another definition it stands for nothing.
    pub identity: String,
    /// The stack's own resource at that time. Once that is replaced, the stack is right again.
    pub instead_of: Option<String>,
}

/// An alias without weights.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct KnownAlias {
    pub version: String,
    pub revision: String,
}

/// A copy of running code whose artifact was gone.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SavedCode {
    /// It is kept as long as this release is.
    pub release: String,
    pub path: ResourcePath,
    pub identity: String,
    pub artifact: Artifact,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum OwnVersion {
    Function { name: String, version: String },
    Layer { arn: String },
}

impl OwnVersion {
    pub fn is_of(&self, function: &str) -> bool {
        matches!(self, Self::Function { name, .. } if name == function)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Retired {
    pub version: OwnVersion,
    /// When it was first seen with no alias on it.
    pub since: Option<Timestamp>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct DriftRecord {
    /// What the last comparison of functions and aliases found.
    pub functions: Vec<Drifted>,
    /// What CloudFormation's last detection found in other resources.
    pub resources: Vec<Drifted>,
    /// Why that detection may have missed something.
    pub incomplete: Option<String>,
    /// What the last event said.
    pub announced: Vec<Drifted>,
    /// Detections under way, by nested stack; the root's path is empty.
    pub detections: BTreeMap<ResourcePath, String>,
    pub detected_at: Option<Timestamp>,
    /// Recent repairs, to notice a tug of war.
    pub repairs: BTreeMap<ResourcePath, Vec<Timestamp>>,
}
