//! Keeps hotdrop's versions out of the way of other tools' deployments.
//!
//! CloudFormation may refuse to create a Version that equals the function's newest. Where the newest
//! is one that a plain deploy could want to create, a *spacer* is published after it. That is a
//! version with another description, which no alias ever serves.

use std::mem::take;

use hotdrop_plan::Swap;
use hotdrop_protocol::{ResourcePath, function::Setting};
use hotdrop_store::{
    record::{ManagedVersion, Record},
    swap::{SwapKind, SwapRun},
};

use super::{
    decoy::decoy_change,
    right_code::right_code,
    touched::{added_versions, note_written, record_crossed},
    versions::is_ahead,
};
use crate::{
    Result,
    context::Reader,
    hotswap,
    loaded::Loaded,
    releases::{self, PhysicalIds},
};

/// Whether a version of this function is kept for callers, and is newer than those in use.
pub fn has_version_ahead(record: &Record, function: &str) -> bool {
    record
        .managed_versions
        .iter()
        .any(|managed| managed.is_of(function) && is_ahead(record, managed))
}

pub fn is_shared(record: &Record) -> bool {
    record.stack.as_ref().is_some_and(|stack| stack.is_shared)
}

/// `before` is the stack's earlier release, if our own change set has just replaced it.
pub fn note_spacers_due(record: &mut Record, release: &Loaded, before: Option<&Loaded>) {
    let ids = PhysicalIds::new(record, release);
    let named_by_sam = release.model.stack_id_prefixes();
    // SAM names a Version after the code's key, and a pin gives it an id of our own. So another
    // tool would ask for a new Version even with the same code.
    let has_own_id = |function: &ResourcePath| {
        before.into_iter().flat_map(|before| release.versions_since(before, function)).any(
            |version| {
                named_by_sam.contains_key(version) || release.release.pins.contains_key(function)
            },
        )
    };
    let due = release.functions().map(|(path, _)| path).filter(|path| {
        (is_shared(record) && has_own_id(path))
            || ids.in_stack(path).is_some_and(|name| has_version_ahead(record, name))
    });
    let due: Vec<_> = due.cloned().collect();
    record.spacers_due.extend(due);
}

/// Notes the spacers that a stack needs before another tool deploys it, whichever of its Versions
/// hotdrop has made.
pub fn prepare_for_other_tools(record: &mut Record, live: &Loaded) {
    record.stack.iter_mut().for_each(|stack| stack.is_shared = true);
    let named_by_sam = live.model.stack_id_prefixes();
    let due = live.functions().filter(|(path, slot)| {
        let has_own_id =
            |version| named_by_sam.contains_key(version) || live.release.pins.contains_key(*path);
        slot.versions.keys().any(has_own_id)
    });
    record.spacers_due.extend(due.map(|(path, _)| path.clone()).filter(|_| record.stack.is_some()));
}

/// `occasion` makes the description unique. Each spacer is tried once, since all else works without it.
pub async fn spacer_run(
    cx: &Reader<'_>,
    record: &mut Record,
    occasion: &str,
) -> Result<Option<SwapRun>> {
    let due = take(&mut record.spacers_due);
    if cx.rules.is_installed || cx.usable_stack().await?.is_none() {
        return Ok(None);
    }
    let Some(live) = releases::load_live(cx, record).await? else {
        return Ok(None);
    };
    let occasion = format!("hotdrop-spacer-{occasion}");
    let mut swap = Swap::default();
    for desired in releases::describe(cx, record, &live).await? {
        let (path, name) = (&desired.change.path, &desired.change.name);
        let version = live.slots.get(path).and_then(|slot| slot.versions.keys().next());
        if let Some(version) = version
            && due.contains(path)
            && !has_newest_spacer(record, name)
        {
            let guard = right_code(record, &desired.change, &live).sha256;
            swap.functions.push(decoy_change(path, name, version, &occasion, guard));
        }
    }
    let run = hotswap::prepare(cx, SwapKind::Decoy, &swap).await?;
    note_written(record, &run);
    Ok((!run.functions.is_empty()).then_some(run))
}

pub async fn end_spacers(cx: &Reader<'_>, record: &mut Record, run: &mut SwapRun) -> Result<()> {
    if releases::has_update_to_follow(cx, record).await? {
        record_crossed(record, run);
        return Ok(());
    }
    record.spacers.extend(added_versions(run));
    for step in run.functions.iter().filter(|step| step.failure.is_none()) {
        // A rollback that went ahead may have a description of its own to write.
        if record.divergence.lagging().contains_key(&step.path) {
            continue;
        }
        let restored: Vec<_> = step.forward.settings.iter().map(Setting::property).collect();
        record.divergence.untouch(&step.path, &restored);
    }
    record.cleanup_due = true;
    Ok(())
}

fn has_newest_spacer(record: &Record, function: &str) -> bool {
    record.spacers.iter().any(|spacer| spacer.is_of(function) && is_newest(record, spacer))
}

/// Whether the spacer is its function's newest version, as far as the record knows.
pub fn is_newest(record: &Record, spacer: &ManagedVersion) -> bool {
    let numbered = |managed: &ManagedVersion| match managed {
        ManagedVersion::Function { name, version } => {
            Some((name.clone(), version.parse::<u64>().ok()?))
        }
        ManagedVersion::Layer { .. } => None,
    };
    let Some((function, number)) = numbered(spacer) else { return false };
    let mut others = record.managed_versions.iter().chain(&record.spacers).filter_map(numbered);
    is_ahead(record, spacer) && others.all(|(name, other)| name != function || other <= number)
}
