//! Keeps account of what a failed repair or undo has left. A plan only compares releases, so it
//! would not notice those differences.

use hotdrop_plan::{Swap, VersionRef};
use hotdrop_protocol::ResourcePath;
use hotdrop_store::{record::Record, swap::SwapRun};

use super::{restore::restricted, touched::changed_properties};
use crate::{
    hotswap::{CODE, TAGS, update},
    loaded::Loaded,
    releases::PhysicalIds,
};

/// Notes the failed steps of a run that has ended. Their resources are restored after the next
/// stack operation.
pub fn note_unrepaired(record: &mut Record, run: &SwapRun) {
    let divergence = &mut record.divergence;
    let failed: Vec<_> = run.functions.iter().filter(|step| step.failure.is_some()).collect();
    for step in &failed {
        divergence
            .touch(&step.path, update::properties(&step.forward).into_iter().map(str::to_owned));
        divergence.note_unrepaired(&step.path);
    }
    for step in &run.aliases {
        if step.failure.is_some() || failed.iter().any(|function| function.path == step.to.function)
        {
            divergence.touch(&step.to.path, []);
            divergence.note_unrepaired(&step.to.function);
        }
    }
    for step in run.resources.iter().filter(|step| step.failure.is_some()) {
        divergence.touch(&step.update.path, step.update.wanted.properties());
        divergence.note_unrepaired(&step.update.path);
    }
}

/// Returns the first unrepaired resource that this swap would not put right. A new version of such
/// a function would freeze the wrong content.
pub fn left_unrepaired<'r>(record: &'r Record, swap: &Swap) -> Option<&'r ResourcePath> {
    let is_put_right = |path: &ResourcePath| {
        let change = swap.functions.iter().find(|change| change.path == *path);
        let mut written: Vec<_> = change.into_iter().flat_map(changed_properties).collect();
        if change.is_some_and(|change| change.publish.is_some()) {
            written.push(CODE.to_owned());
        }
        let updates = swap.resources.iter().filter(|update| update.path == *path);
        written.extend(updates.flat_map(|update| update.wanted.properties()));
        let mut touched = record.divergence.touched().get(path).into_iter().flatten();
        let has_step = written.iter().any(|property| property == CODE)
            || swap.aliases.iter().any(|alias| alias.function == *path)
            || swap.resources.iter().any(|update| update.path == *path);
        has_step && touched.all(|property| property.starts_with(TAGS) || written.contains(property))
    };
    record.divergence.unrepaired().iter().find(|path| !is_put_right(path))
}

/// Adds what is unrepaired to the swap, and moves every alias to a version of the result. This is
/// for a standalone function, which no change set can repair. `whole` is the swap that would create
/// the function.
pub fn add_unrepaired(record: &Record, swap: &mut Swap, whole: Swap) {
    let planned = std::mem::take(&mut swap.functions);
    for change in whole.functions {
        let mut properties =
            record.divergence.touched().get(&change.path).cloned().unwrap_or_default();
        // What is published is given the right code anyway, from a saved copy if need be.
        properties.retain(|property| property != CODE || change.publish.is_none());
        properties.extend(planned.iter().flat_map(changed_properties));
        swap.functions.push(restricted(change, &properties));
    }
    swap.aliases.retain(|alias| alias.to == VersionRef::Nothing);
    swap.aliases.extend(whole.aliases);
}

/// Forgets what is unrepaired, when all differences are about to be repaired. A function stays
/// noted if neither the stack nor a hotswap has made one of its Versions, since no repair can check
/// that Version's alias.
pub fn forget_unrepaired(record: &mut Record, live: &Loaded) {
    let ids = PhysicalIds::new(record, live);
    let unchecked: Vec<_> = live
        .slots
        .iter()
        .filter(|(_, slot)| slot.versions.keys().any(|version| ids.live(version).is_none()))
        .map(|(path, _)| path)
        .collect();
    record.divergence.retain_unrepaired(|path| unchecked.contains(&path));
}
