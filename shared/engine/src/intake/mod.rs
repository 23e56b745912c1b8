//! Turns waiting drops into one deployment.

mod build;
mod images;
mod origin;
mod pending;
mod queue;
mod stray;

use std::collections::BTreeSet;

use futures::future::OptionFuture;
use hotdrop_protocol::{
    ErrorCode,
    drop_key::DropKind,
    meta::DropMetadata,
    report::{Cause, DeploymentReport, DropRef, Failure, State},
};
use hotdrop_store::{deployment::Deployment, state::TargetState};
use jiff::Timestamp;

pub use self::{
    build::{BUILD_TARGET_VARIABLE, stop_build},
    origin::{Upload, leave_uploaders, name_uploaders, name_uploaders_from_notes, read_meta},
    pending::{consume_artifacts, halves_of_failed_creation, pending_drops},
    queue::{lacks_a_half, note_queued_drops, requeue_deployment, withdraw_drops},
};
use self::{
    build::{begin_build, continue_build},
    origin::{Metas, read_metas},
    queue::withdraw_deleted_drops,
    stray::refuse_misspelt_keys,
};
use crate::{
    Result,
    context::{Reader, Writer},
    deployment,
    flow::Flow,
    releases::{self, BuildOrder},
    targets::{self, Applied, Batch, Draft, PendingDrop},
};

#[derive(Default)]
struct Merged {
    draft: Option<Draft>,
    /// Each drop that was accepted into the draft, or refused.
    verdicts: Vec<(PendingDrop, Option<Failure>)>,
    unbuilt: Option<(PendingDrop, BuildOrder)>,
}

/// Begins a deployment of the waiting drops. Returns `Flow::Again` if the state has moved on.
pub async fn take_drops(cx: &Writer<'_>, state: &mut TargetState) -> Result<Flow> {
    if state.frozen.is_some() || state.membership.is_some() {
        return Ok(Flow::Rest);
    }
    if let Some(flow) = continue_build(cx, state).await? {
        return Ok(flow);
    }
    let drops = review_drops(cx, state).await?;
    if drops.is_empty() {
        return Box::pin(images::take_pushes(cx, state)).await;
    }
    // The planner will ask for the stack policy. If this read fails, it is made again then.
    let policy = OptionFuture::from(state.record.stack.is_some().then(|| cx.stack_policy()));
    let (merged, metas, _) =
        futures::join!(Box::pin(merge(cx, state, drops.clone())), read_metas(cx, &drops), policy);
    let (Merged { draft, mut verdicts, unbuilt }, metas) = (merged?, metas?);
    let Some(draft) = draft else {
        return match unbuilt {
            _ if !verdicts.is_empty() => {
                consume(state, verdicts, &metas, cx.now());
                Ok(Flow::Again)
            }
            Some((drop, order)) => begin_build(cx, state, drop, order).await,
            None => Ok(Flow::Rest),
        };
    };
    if let Some(flow) = supersede(cx, state).await? {
        return Ok(flow);
    }
    // Refused drops that are newer than every accepted one stay queued, so that the status ends on
    // the newest drop.
    while verdicts.last().is_some_and(|(_, refusal)| refusal.is_some()) {
        verdicts.pop();
    }
    let dropped_at = verdicts.last().map(|(drop, _)| drop.modified);
    let accepted = consume(state, verdicts, &metas, cx.now());
    consume_artifacts(cx, state).await?;
    let release = Some(releases::register(cx, &state.record, draft.release).id.clone());
    let mut report = state.open_report(Cause::Drop, accepted, cx.now());
    // An older drop's commit may not be what runs, so only the newest speaks for a merged release.
    let metadata: Vec<_> = report.drops.iter().map(|drop| metadata_of(&metas, drop)).collect();
    report.origin.meta = metadata.last().map(|newest| newest.meta.clone()).unwrap_or_default();
    let mut deployment = Deployment::new(DeploymentReport { release, dropped_at, ..report });
    deployment.left = draft.left;
    // One uploader's limit must not get another's drop rejected.
    deployment.hotswap_only = metadata.iter().all(|one| one.hotswap_only);
    state.activity.begin_deployment(deployment);
    Ok(Flow::Again)
}

/// Ends the drops that have been deleted or misnamed, and answers those that wait.
pub async fn review_drops(cx: &Reader<'_>, state: &mut TargetState) -> Result<Vec<PendingDrop>> {
    let listing = cx.listing().await?;
    withdraw_deleted_drops(state, &listing, cx.now());
    refuse_misspelt_keys(state, &listing, cx.now());
    let drops = pending_drops(cx, state).await?;
    if !drops.is_empty() {
        let existing: BTreeSet<_> = listing.iter().map(|entry| &entry.version).collect();
        state.consumed.retain(|version| existing.contains(version));
        state.requeued.retain(|version| existing.contains(version));
    }
    Ok(drops)
}

/// Stops a deployment that only waits. `None` if there is none.
async fn supersede(cx: &Writer<'_>, state: &mut TargetState) -> Result<Option<Flow>> {
    let Some(resting) = state.activity.deployment_mut() else { return Ok(None) };
    let failure =
        Failure::new(ErrorCode::Superseded, "a newer drop replaced it before it went live");
    deployment::stop(cx, &mut state.record, resting, State::Superseded, failure).await.map(Some)
}

/// Applies drops over the live release in turn, up to one that has to be built first.
async fn merge(
    cx: &Reader<'_>,
    state: &mut TargetState,
    mut drops: Vec<PendingDrop>,
) -> Result<Merged> {
    let kind = targets::kind_of(cx.target)?;
    if let Err(error) = kind.admit(cx, &mut state.record, cx.policy.adopt).await {
        let refusal = Some(cx.failure_unless_retryable(error)?);
        let verdicts = drops.into_iter().map(|drop| (drop, refusal.clone())).collect();
        return Ok(Merged { verdicts, ..Merged::default() });
    }
    let (record, live) = (&state.record, releases::load_live(cx, &state.record).await?);
    if !cx.rules.has_stack && live.is_none() {
        let mut halves = halves_of_failed_creation(&cx.listing().await?, state);
        halves.retain(|half| {
            drops.iter().all(|drop| drop.kind.is_definition() != half.kind.is_definition())
        });
        drops.extend(halves);
        drops.sort_by_key(|drop| !drop.kind.is_definition());
    }
    let mut merged = Merged::default();
    // Definitions that are judged with the code that follows them, and the newest of those.
    let (mut held, mut definition) = (Vec::new(), None);
    for (index, drop) in drops.iter().enumerate() {
        let is_code =
            |later: &PendingDrop| matches!(later.kind, DropKind::Code(_) | DropKind::Source(_));
        let batch = Batch {
            base: merged.draft.as_ref().map(|draft| &draft.release).or(live.as_deref()),
            left: merged.draft.as_ref().map_or(&[], |draft| &draft.left),
            definition: definition.as_ref(),
            code_follows: drops[index + 1..].iter().any(is_code),
        };
        match kind.apply_drop(cx, record, batch, drop).await {
            Ok(Applied::Draft(draft)) => {
                merged.draft = Some(*draft);
                definition = None;
                merged
                    .verdicts
                    .extend(held.drain(..).chain([drop.clone()]).map(|drop| (drop, None)));
            }
            Ok(Applied::AwaitsCode(waiting)) => {
                definition = Some(*waiting);
                held.push(drop.clone());
            }
            Ok(Applied::AwaitsDefinition) => {}
            // Source that has failed once is not built again unasked.
            Ok(Applied::AwaitsBuild(_)) if state.consumed.contains(&drop.reference.version_id) => {}
            Ok(Applied::AwaitsBuild(order)) => {
                merged.unbuilt = Some((drop.clone(), *order));
                break;
            }
            Err(error) => {
                merged.verdicts.push((drop.clone(), Some(cx.failure_unless_retryable(error)?)))
            }
        }
        if cx.time_left().is_zero() && !merged.verdicts.is_empty() {
            break;
        }
    }
    // A definition or code that was taken from the failed deployment has had its verdict, and is
    // not deployed again by itself.
    merged.verdicts.retain(|(drop, _)| !state.consumed.contains(&drop.reference.version_id));
    if merged.verdicts.iter().all(|(_, refusal)| refusal.is_some()) {
        merged.draft = None;
    }
    Ok(merged)
}

/// Records the refused drops, and answers the others.
fn consume(
    state: &mut TargetState,
    verdicts: Vec<(PendingDrop, Option<Failure>)>,
    metas: &Metas,
    now: Timestamp,
) -> Vec<DropRef> {
    let mut accepted = Vec::new();
    for (PendingDrop { reference, .. }, refusal) in verdicts {
        if let Some(refusal) = refusal {
            let meta = metadata_of(metas, &reference).meta;
            let id = state.end_drops(vec![reference], State::Rejected, refusal, now);
            if let Some(origin) = state.origin_mut(&id) {
                origin.meta = meta;
            }
        } else {
            state.requeued.remove(&reference.version_id);
            state.consumed.insert(reference.version_id.clone());
            accepted.push(reference);
        }
    }
    accepted
}

fn metadata_of(metas: &Metas, drop: &DropRef) -> DropMetadata {
    metas.get(&drop.version_id).cloned().unwrap_or_default()
}
