//! The drops that wait. Each one that is shown as queued gets a final line in the history.

use hotdrop_cloud::objects::ObjectVersion;
use hotdrop_protocol::{
    DeploymentId, ErrorCode, Target,
    report::{DropRef, Failure, State},
};
use hotdrop_store::{activity::Activity, state::TargetState};
use jiff::Timestamp;

use super::{
    origin::read_meta,
    pending::{consume_artifacts, pending_drops},
    stray::stray_keys,
};
use crate::{Result, context::Reader};

/// Shows drops that have to wait as `queued`, and keys that are no drops as `ignored`.
pub async fn note_queued_drops(cx: &Reader<'_>, state: &mut TargetState) -> Result<()> {
    let listing = cx.listing().await?;
    withdraw_deleted_drops(state, &listing, cx.now());
    let waiting = pending_drops(cx, state).await?;
    state.queued_origin = match (waiting.last(), state.queued_origin.take()) {
        (None, _) => None,
        (Some(newest), Some(noted)) if noted.0 == newest.reference => Some(noted),
        (Some(newest), _) => {
            Some((newest.reference.clone(), read_meta(cx, newest).await?.meta.into()))
        }
    };
    state.queued = waiting.into_iter().map(|drop| drop.reference).collect();
    state.queued_at = (!state.queued.is_empty()).then(|| state.queued_at.unwrap_or(cx.now()));
    if state.deployments_begun > 0 {
        state.ignored = stray_keys(&listing);
    }
    Ok(())
}

/// Whether drops that wait can only be waiting for a new function's definition or code.
pub fn lacks_a_half(target: &Target, state: &TargetState) -> bool {
    let is_at_rest = state.activity == Activity::Idle && state.build.is_none();
    target.is_function() && state.record.live.is_none() && is_at_rest
}

pub fn withdraw_deleted_drops(state: &mut TargetState, listing: &[ObjectVersion], now: Timestamp) {
    let exists = |drop: &DropRef| {
        listing.iter().any(|entry| entry.version == drop.version_id && !entry.is_deleted)
    };
    let deleted: Vec<_> = state.queued.iter().filter(|drop| !exists(drop)).cloned().collect();
    if !deleted.is_empty() {
        let failure =
            Failure::new(ErrorCode::Cancelled, "its object was deleted while it was queued");
        state.end_drops(deleted, State::Rejected, failure, now);
    }
}

/// Ends every drop that waits or is being built. Answers their line in the history, if there were any.
pub async fn withdraw_drops(
    cx: &Reader<'_>,
    state: &mut TargetState,
    ending: State,
    failure: Failure,
) -> Result<Option<DeploymentId>> {
    let drops: Vec<_> =
        pending_drops(cx, state).await?.into_iter().map(|drop| drop.reference).collect();
    state.build = None;
    let line = (!drops.is_empty()).then(|| state.end_drops(drops, ending, failure, cx.now()));
    consume_artifacts(cx, state).await?;
    Ok(line)
}

/// Takes back a deployment that has changed nothing, so that its drops apply over a newer release.
pub fn requeue_deployment(state: &mut TargetState) {
    let Some(deployment) = state.activity.take_deployment() else { return };
    state.queued_origin =
        deployment.drops.last().map(|drop| (drop.clone(), deployment.origin.clone()));
    for drop in deployment.drops {
        state.consumed.remove(&drop.version_id);
        state.requeued.insert(drop.version_id);
    }
}
