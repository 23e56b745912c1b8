//! What is known of the stack or function that a target deploys.

use std::collections::{BTreeMap, BTreeSet};

use hotdrop_plan::Seals;
use hotdrop_protocol::{
    CodeHash, DeploymentId, ReleaseId, ResourcePath, VersionArn,
    release::Artifact,
    report::{Drifted, Failure},
};
use jiff::Timestamp;

use crate::divergence::{Created, Divergence};

/// What is true of one stack, by its ARN. It is forgotten as a whole when that stack is gone.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Record {
    pub stack: Option<StackRecord>,
    pub live: Option<ReleaseId>,
    /// The live release's function has been deleted to be replaced, and not been made again yet.
    pub replacing: bool,
    /// The live release's pins, for the status.
    pub pins: Vec<ResourcePath>,
    /// Releases that have been live, the most recent last.
    pub kept: Vec<ReleaseId>,
    pub unsettled: Option<Unsettled>,
    pub settle_error: Option<Failure>,
    pub divergence: Divergence,
    /// Aliases as they were last seen, which spares a hotswap the call that reads their revisions.
    pub aliases: BTreeMap<ResourcePath, KnownAlias>,
    /// The versions of each function and layer that releases have run, oldest first. Some may be gone.
    pub served: BTreeMap<ResourcePath, Vec<Served>>,
    /// The hash of running code that cannot be worked out from the release.
    pub code_hashes: BTreeMap<ResourcePath, CodeHash>,
    pub saved_code: Vec<SavedCode>,
    /// What hotdrop published itself, oldest first. Nothing else is ever pruned.
    pub managed_versions: Vec<ManagedVersion>,
    /// The managed versions that are no longer needed, but that callers may still reach.
    pub retired: Vec<Retired>,
    /// Versions that never serve, and are only there to be their function's newest.
    pub spacers: Vec<ManagedVersion>,
    /// The functions that may need a spacer once the stack is settled.
    pub spacers_due: BTreeSet<ResourcePath>,
    /// The hash of the code that each version was meant to hold, by its ARN.
    pub version_code: BTreeMap<VersionArn, CodeHash>,
    pub drift: DriftRecord,
    /// Versions to delete before the next is published. Otherwise Lambda could return one of these
    /// in place of a new version.
    pub garbage: Vec<ManagedVersion>,
    /// What hotswaps have created, and the next clean-up deletes.
    pub discarded: Vec<Created>,
    /// Under `follow_images`: the last digest of each tag that has been acted on, so that no push
    /// is deployed twice.
    pub seen_images: BTreeMap<String, String>,
    pub cleanup_due: bool,
}

impl Record {
    /// Whether the previous code is back, and the stack still has a failed release's resources.
    pub fn is_half_undone(&self) -> bool {
        self.unsettled.as_ref().is_some_and(|unsettled| unsettled.refusal.is_some())
    }

    /// Whether direct calls have changed what the stack's template describes.
    pub fn has_hotswaps(&self) -> bool {
        self.unsettled.is_some() && !self.divergence.touched().is_empty()
    }

    /// Forgets a stack or function that is gone. Only what is left to clean up is remembered.
    pub fn forget(&mut self) {
        self.discard_created(|_| true);
        let Self { garbage, discarded, .. } = std::mem::take(self);
        *self = Self { garbage, discarded, cleanup_due: true, ..Self::default() };
    }

    /// Makes the release the live one, and the most recent of the kept ones.
    pub fn set_live(&mut self, id: ReleaseId) {
        self.kept.retain(|kept| *kept != id);
        self.kept.push(id.clone());
        self.live = Some(id);
    }

    pub fn note_created(&mut self, step: &ResourcePath, created: Created) {
        self.discard_created(|path| path == step);
        self.divergence.created.insert(step.clone(), created);
    }

    pub fn discard_created(&mut self, is_done: impl Fn(&ResourcePath) -> bool) {
        let done = self.divergence.created.extract_if(.., |path, _| is_done(path));
        self.discarded.extend(done.map(|(_, created)| created));
        self.cleanup_due |= !self.discarded.is_empty();
    }

    /// The release that CloudFormation's record describes.
    pub fn recorded(&self) -> Option<&ReleaseId> {
        self.stack.as_ref()?.release.as_ref()
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct StackRecord {
    pub id: String,
    /// The stack's stamp after the last operation that this record accounts for.
    pub stamp: Option<String>,
    /// The release that CloudFormation's record describes.
    pub release: Option<ReleaseId>,
    /// The hash of the text that `GetTemplate` gave, which is not always the text that was sent.
    pub template_hash: Option<String>,
    pub notification_arns: Vec<String>,
    /// The physical ids, by the logical ids that CloudFormation knows. Nested stacks' resources are
    /// included.
    pub physical_ids: BTreeMap<ResourcePath, String>,
    /// The copies and rewritten nested templates that the stack's templates name.
    pub files: Vec<String>,
    /// What those templates name in place of the release's own keys and tags.
    pub seals: Seals,
    /// Another tool has made or updated the stack, and may do so again.
    pub is_shared: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Unsettled {
    pub since: Timestamp,
    pub last_change: Timestamp,
    /// The last deployment, which names the settle's change set.
    pub deployment: DeploymentId,
    pub attempts: u32,
    pub failures: u32,
    pub failed_at: Option<Timestamp>,
    pub requested: bool,
    /// CloudFormation could not say what the settle would do inside the nested stacks.
    pub nested_unseen: bool,
    /// Functions that have been hotswapped again since their unsettled Version was published.
    pub past_their_version: BTreeSet<ResourcePath>,
    /// Every settle fails with this while the stack holds a release that was only partly rolled
    /// back.
    pub refusal: Option<Failure>,
}

/// An alias without weights.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KnownAlias {
    pub version: String,
    pub revision: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Served {
    /// The first characters of the identity of the Version or layer.
    pub identity: String,
    /// A function's version by its number, or a layer's by its ARN.
    pub version: String,
}

/// A copy of running code whose artifact was gone.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SavedCode {
    /// It is kept as long as this release is.
    pub release: ReleaseId,
    pub path: ResourcePath,
    pub identity: String,
    pub artifact: Artifact,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ManagedVersion {
    Function { name: String, version: String },
    Layer { arn: VersionArn },
}

impl ManagedVersion {
    pub fn is_of(&self, function: &str) -> bool {
        matches!(self, Self::Function { name, .. } if name == function)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Retired {
    pub version: ManagedVersion,
    /// When it was first seen with no alias on it.
    pub since: Option<Timestamp>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct DriftRecord {
    /// What the last comparison of functions and aliases found.
    pub functions: Vec<Drifted>,
    /// What CloudFormation's last detection found in other resources.
    pub resources: Vec<Drifted>,
    /// Why that detection may have missed something.
    pub incomplete: Option<String>,
    /// The drift that was last announced, so that no finding is announced twice.
    pub announced: Vec<Drifted>,
    /// Detections under way, by nested stack; the root's path is empty.
    pub detections: BTreeMap<ResourcePath, String>,
    pub detected_at: Option<Timestamp>,
    /// When each resource was recently repaired. Repairs stop if another tool keeps changing it
    /// back.
    pub repairs: BTreeMap<ResourcePath, Vec<Timestamp>>,
}
