//! Makes a rollback's run quick, where the earlier release's versions are still there.

use std::collections::BTreeMap;

use hotdrop_cloud::functions::Function;
use hotdrop_protocol::ResourcePath;
use hotdrop_store::{
    record::Record,
    swap::{FirstMove, FunctionStep, PublishedVersion, SwapRun, Update},
};

use crate::{
    Result,
    context::Reader,
    divergence::{Likeness, Wanted},
    hotswap,
    loaded::Loaded,
    overlap::{self, Claims},
    releases,
};

/// Gives each step the earlier version that holds what it would publish. A function that
/// housekeeping has is left to follow later, and only its aliases move.
pub async fn use_earlier_versions(
    cx: &Reader<'_>,
    record: &mut Record,
    release: &Loaded,
    run: &mut SwapRun,
    found: BTreeMap<ResourcePath, Function>,
    claims: Option<&Claims<'_>>,
) -> Result<()> {
    let described = releases::describe(cx, record, release).await?;
    let live = releases::load_live(cx, record).await?;
    let running = match live.filter(|_| claims.is_some()) {
        Some(live) => releases::describe(cx, record, &live).await?,
        None => Vec::new(),
    };
    for step in &mut run.functions {
        let described = described.iter().map(|one| &one.change).find(|one| one.path == step.path);
        let latest = cx.prepared().get(&step.name).cloned();
        let (Some(version), Some(described), Some(latest)) =
            (found.get(&step.path), described, &latest)
        else {
            continue;
        };
        let likeness = Wanted { release, described, step, latest }.likeness(record, version);
        if likeness == Likeness::Other {
            continue;
        }
        step.earlier = Some(version.version.clone());
        let ending = format!(":{}:{}", step.name, version.version);
        let mut in_stack = record.stack.iter().flat_map(|stack| stack.physical_ids.values());
        let may_be_deleted =
            claims.is_some_and(Claims::is_executed) && in_stack.any(|arn| arn.ends_with(&ending));
        // If callers reach a function as `$LATEST`, it is not rolled back until `$LATEST` is, so it
        // cannot be left for later.
        let is_shielded =
            running.iter().any(|one| one.change.path == step.path && overlap::is_shielded(one))
                && run.aliases.iter().any(|alias| alias.to.function == step.path);
        if is_shielded && claims.is_some_and(|claims| claims.hold_up(record, &step.path)) {
            let version_path = step.publish.as_ref().map(|publish| publish.path.clone());
            record.divergence.note_lagging(&step.path, version_path);
            keep_version(step, latest, version);
            leave_function(step, version);
        } else if likeness == Likeness::Equal && !may_be_deleted {
            keep_version(step, latest, version);
        }
    }
    if hotswap::can_move_first(run) {
        run.first_move = FirstMove::Due;
    }
    Ok(())
}

fn keep_version(step: &mut FunctionStep, latest: &Function, version: &Function) {
    let (number, arn) = (version.version.clone(), format!("{}:{}", latest.arn, version.version));
    step.version = Some(PublishedVersion { number, arn: arn.into(), is_new: false });
}

fn leave_function(step: &mut FunctionStep, version: &Function) {
    (step.forward, step.undo, step.layers) = (Update::default(), Update::default(), None);
    step.code_sha256 = Some(version.code_sha256.clone());
    step.progress.finished = true;
}
