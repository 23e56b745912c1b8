//! What a failed repair or undo has left. A plan compares releases, and would take that for right.

use hotdrop_plan::Swap;
use hotdrop_protocol::ResourcePath;
use hotdrop_store::{record::Record, swap::SwapRun};

use super::touched::note_written;
use crate::{release_cache::Loaded, releases::PhysicalIds};

/// For a run that has ended. What its failed steps concern is restored after the next stack operation.
pub fn note_unrepaired(record: &mut Record, run: &SwapRun) {
    let mut failed = run.clone();
    failed.functions.retain(|step| step.failure.is_some());
    note_written(record, &failed);
    let divergence = &mut record.divergence;
    for step in &failed.functions {
        divergence.note_unrepaired(&step.path);
    }
    let is_left =
        |function: &ResourcePath| failed.functions.iter().any(|step| step.path == *function);
    for step in
        run.aliases.iter().filter(|step| step.failure.is_some() || is_left(&step.to.function))
    {
        divergence.touch(&step.to.path, []);
        divergence.note_unrepaired(&step.to.function);
    }
    for step in run.resources.iter().filter(|step| step.failure.is_some()) {
        divergence.touch(&step.update.path, []);
        divergence.note_unrepaired(&step.update.path);
    }
}

/// The first that this swap would leave as it is.
pub fn left_unrepaired<'r>(record: &'r Record, swap: &Swap) -> Option<&'r ResourcePath> {
    record.divergence.unrepaired().iter().find(|path| {
        let mut functions = swap.functions.iter().filter(|change| change.path == **path);
        !functions.any(|change| change.code.is_some() || change.publish.is_some())
            && swap.aliases.iter().all(|alias| alias.function != **path)
            && swap.resources.iter().all(|update| update.path != **path)
    })
}

/// For when all that differs is about to be repaired. No repair can check the alias of a
/// Version that neither the stack nor a hotswap has made.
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
