//! Which functions and other resources the housekeeping in hand has yet to write.

use std::collections::{BTreeMap, BTreeSet};

use hotdrop_cloud::{
    functions::LATEST,
    stacks::{ALIAS_TYPE, LAYER_TYPE, STACK_TYPE, VERSION_TYPE},
};
use hotdrop_plan::{DesiredFunction, VersionRef};
use hotdrop_protocol::{ResourcePath, plan::Action};
use hotdrop_store::{
    operation::{OperationStage, StackOperation},
    record::Record,
    swap::SwapRun,
};

use super::course::Course;
use crate::{Result, change_set::StackList, context::Reader, loaded::Loaded, releases};

/// No event has this id, so whatever waits for it waits until the stack cleans up.
const WHOLE_STACK: &str = "";

/// What a hotswap goes ahead beside.
#[derive(Clone, Copy)]
pub enum Housekeeping<'a> {
    Settle(&'a StackOperation),
    Spacers(&'a SwapRun),
    Repair(&'a SwapRun),
}

impl<'a> Housekeeping<'a> {
    fn settle(self) -> Option<&'a StackOperation> {
        match self {
            Self::Settle(settle) => Some(settle),
            Self::Spacers(_) | Self::Repair(_) => None,
        }
    }

    /// Its direct calls, while it makes any.
    fn run(self) -> Option<&'a SwapRun> {
        match self {
            Self::Settle(StackOperation { stage: OperationStage::Decoys(run), .. }) => {
                run.as_deref()
            }
            Self::Settle(_) => None,
            Self::Spacers(run) | Self::Repair(run) => Some(run),
        }
    }

    /// `None` if no hotswap may go ahead, because the stack is not where this work has left it.
    pub async fn claims(self, cx: &Reader<'_>, record: &Record) -> Result<Option<Claims<'a>>> {
        let course = Course::read(cx, record, self.settle()).await?;
        Ok(course.map(|course| Claims { work: self, course }))
    }
}

pub struct Claims<'a> {
    work: Housekeeping<'a>,
    pub(super) course: Course,
}

impl Claims<'_> {
    /// The logical ids that the settle's change set has for this function or other resource.
    fn ids_of(&self, path: &str) -> Vec<&str> {
        let Some(writes) = self.work.settle().and_then(|one| one.overlap.writes.as_ref()) else {
            return vec![WHOLE_STACK];
        };
        let stacks = path.match_indices('/').map(|(end, _)| &path[..end]);
        let ids = stacks.chain([path]).filter_map(|key| writes.get(key)).flatten();
        ids.map(ResourcePath::as_str).collect()
    }

    /// Whether the housekeeping may still write this, or has left it unlike the live release.
    pub fn has(&self, path: &str) -> bool {
        let ids = self.ids_of(path);
        match &self.course {
            Course::Unexecuted => {
                self.work.run().is_some_and(|run| run.paths().any(|one| one == path))
                    || (self.work.settle().is_some_and(|one| one.wrote_ahead) && !ids.is_empty())
            }
            Course::Writing(reached) => ids.iter().any(|id| reached.get(*id) != Some(&true)),
            Course::RollingBack | Course::Written { succeeded: false } => !ids.is_empty(),
            Course::Written { succeeded: true } => false,
        }
    }

    /// Whether a hotswap of this resource must wait. It also waits for a lagging function, since it
    /// builds on what `$LATEST` holds.
    pub fn hold_up(&self, record: &Record, path: &str) -> bool {
        self.has(path) || record.divergence.lagging().contains_key(path)
    }

    /// Whether CloudFormation has not begun on this function, and makes no Version of it. It would
    /// then only overwrite what a rollback writes, and that can be written again.
    pub fn would_only_overwrite(&self, function: &str) -> bool {
        matches!(&self.course, Course::Writing(reached) if !reached.contains_key(function))
            && self.ids_of(function) == [function]
    }

    /// Whether CloudFormation's rollback has reverted a resource that no alias protects. No release
    /// serves whole until that is repaired, so no deployment could be said to succeed.
    pub async fn keeps_older_code(&self, cx: &Reader<'_>, record: &Record) -> Result<bool> {
        if !self.course.has_failed() && !matches!(self.work, Housekeeping::Repair(_)) {
            return Ok(false);
        }
        let Some(live) = releases::load_live(cx, record).await? else { return Ok(false) };
        let functions = releases::describe(cx, record, &live).await?;
        let unaliased = functions.iter().filter(|function| !is_shielded(function));
        let resources = releases::describe_resources(cx, record, &live).await?;
        let mut paths = unaliased
            .map(|function| &function.change.path)
            .chain(resources.iter().map(|one| &one.path));
        Ok(paths.any(|path| self.has(path) && record.divergence.touched().contains_key(path)))
    }

    /// Whether CloudFormation's rollback may have written this since a hotswap last looked.
    pub fn has_taken_back(&self, path: &str) -> bool {
        self.course.has_failed() && self.has(path)
    }

    /// Whether CloudFormation has begun, and so may move aliases and delete the stack's Versions.
    pub fn is_executed(&self) -> bool {
        self.course != Course::Unexecuted
    }
}

/// Whether it has aliases, and none of them sends callers to `$LATEST`.
pub fn is_shielded(function: &DesiredFunction) -> bool {
    let latest = VersionRef::Existing(LATEST.to_owned());
    !function.aliases.is_empty() && function.aliases.iter().all(|alias| alias.to != latest)
}

/// What [`hotdrop_store::operation::Overlap::writes`] holds for this change set.
pub fn writes_of(
    list: &StackList,
    release: &Loaded,
) -> Option<BTreeMap<ResourcePath, BTreeSet<ResourcePath>>> {
    let mut writes = BTreeMap::<ResourcePath, BTreeSet<ResourcePath>>::new();
    let mut makes_layers = false;
    for change in list.changes.iter().filter(|change| change.action != Action::Remove) {
        let path = &change.logical_id;
        makes_layers |= change.resource_type == LAYER_TYPE;
        let owner = match change.resource_type.as_str() {
            VERSION_TYPE | ALIAS_TYPE => release.model.function_of_listed(path)?,
            STACK_TYPE if !list.unseen.contains(path) => continue,
            _ => path,
        };
        // The root's events say only when a whole nested stack has been updated.
        let in_root = path.split('/').next().unwrap_or(path);
        writes.entry(owner.into()).or_default().insert(in_root.into());
    }
    // If the settle fails, its layers are deleted. No version of hotdrop's is to depend on those.
    for (path, ids) in writes.iter_mut().filter(|_| makes_layers) {
        if release.slots.get(path).is_some_and(|slot| slot.has_layers) {
            ids.insert(WHOLE_STACK.into());
        }
    }
    // A snapshot takes in all of its API, and SAM's stage has another id than hotdrop knows it by.
    if list.changes.iter().any(|change| change.resource_type == "AWS::ApiGateway::Deployment") {
        for path in release.model.rest_api_parts() {
            writes.entry(path).or_default().insert(WHOLE_STACK.into());
        }
    }
    Some(writes)
}
