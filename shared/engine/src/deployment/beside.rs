//! What a hotswap must check because it goes ahead beside a settle or spacers.

use std::collections::BTreeSet;

use hotdrop_plan::Swap;
use hotdrop_protocol::{ErrorCode, ResourcePath, report::Failure};
use hotdrop_store::{
    record::Record,
    swap::{FunctionStep, SwapRun},
};

use super::overtaken;
use crate::{
    Result,
    context::Reader,
    overlap::{Claims, Housekeeping},
};

/// What a swap has to wait for, before anything is read for it.
pub fn held_parts(record: &Record, claims: &Claims<'_>, swap: &Swap) -> BTreeSet<ResourcePath> {
    let functions = swap.functions.iter().map(|change| &change.path);
    let resources = swap.resources.iter().map(|update| &update.path);
    let paths = functions.chain(resources).chain(swap.aliases.iter().map(|alias| &alias.function));
    paths.filter(|path| claims.hold_up(record, path)).cloned().collect()
}

/// Returns what even a rollback has to wait for. A rollback moves aliases whatever CloudFormation
/// is doing. It also writes a function that gets no new version, if it can write that again
/// afterwards.
pub fn parts_that_hold_a_rollback(
    cx: &Reader<'_>,
    record: &mut Record,
    claims: &Claims<'_>,
    run: &SwapRun,
) -> BTreeSet<ResourcePath> {
    let mut held = BTreeSet::new();
    for step in run.functions.iter().filter(|step| !step.progress.finished) {
        if !claims.hold_up(record, &step.path) {
            continue;
        }
        // An update of a VPC or image function lasts so long that CloudFormation's own update would
        // run into it.
        let is_slow = cx
            .prepared()
            .get(&step.name)
            .is_none_or(|one| one.vpc_id.is_some() || one.image.is_some());
        if step.publish.is_none() && !is_slow && claims.would_only_overwrite(&step.path) {
            record.divergence.note_lagging(&step.path, None);
        } else {
            held.insert(step.path.clone());
        }
    }
    let resources = run.resources.iter().map(|step| &step.update.path);
    held.extend(resources.filter(|path| claims.has(path)).cloned());
    held
}

/// Why a run must be undone before callers meet what it has published, if it must.
pub async fn reason_to_undo(
    cx: &Reader<'_>,
    record: &Record,
    work: Housekeeping<'_>,
    run: &SwapRun,
) -> Result<Option<Failure>> {
    let Some(claims) = work.claims(cx, record).await? else { return Ok(Some(overtaken())) };
    let lagging = record.divergence.lagging();
    // Aliases are not checked: they hold no content that CloudFormation could change, and are put
    // back if it moves them.
    let functions = run.functions.iter().map(|step| &step.path);
    let mut written = functions.chain(run.resources.iter().map(|step| &step.update.path));
    let is_crossed = written.any(|path| claims.has_taken_back(path) && !lagging.contains_key(path));
    let message =
        "a settle failed, and CloudFormation's rollback may have overwritten part of this hotswap";
    Ok(is_crossed.then(|| Failure::new(ErrorCode::StackBusy, message)))
}

/// A rollback that has written a function ahead of CloudFormation may find its code overwritten at
/// once. That is no failure of the release, so it is planned again.
pub fn excuse_overwrite(record: &Record, run: &mut SwapRun) {
    let wrote_ahead =
        |step: &FunctionStep| step.sent && record.divergence.lagging().contains_key(&step.path);
    if let Some(failure) = &mut run.failure
        && failure.code == ErrorCode::ConcurrentChange
        && run.functions.iter().any(wrote_ahead)
    {
        failure.code = ErrorCode::StackBusy;
    }
}
