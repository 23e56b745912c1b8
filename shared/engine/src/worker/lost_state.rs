//! A target whose `state.json` has been deleted. Its old drops are still in the bucket, and must not return.

use std::collections::BTreeSet;

use hotdrop_cloud::CloudError;
use hotdrop_protocol::{
    ErrorCode,
    report::{DeploymentReport, Failure, State},
};
use hotdrop_store::{Store, StoreError, state::TargetState};

use crate::{Error, Result, context::Reader, status};

/// Fills in a new state from what the lost one has left. It is a no-op for a target that is really new.
///
/// While the stack or function exists, this fails unless a person has asked for an import.
pub async fn recover_lost_state(
    cx: &Reader<'_>,
    state: &mut TargetState,
    is_import: bool,
) -> Result<()> {
    let key = Store::state_key(cx.target);
    let versions = async { Ok(cx.objects.list_versions(cx.store.bucket(), &key).await?) };
    let (status, mut versions) = futures::try_join!(status::published(cx), versions)?;
    versions.retain(|version| version.key == key);
    let reports = status.as_ref().map_or(&[][..], |status| &status.recent);
    let is_waiting =
        |report: &&DeploymentReport| matches!(report.state, State::Queued | State::Building);
    let begun: Vec<_> = reports.iter().filter(|report| !is_waiting(report)).collect();
    let last_deployed =
        begun.iter().map(|report| report.finished_at.unwrap_or(report.started_at)).max();
    let last_written = versions.iter().map(|version| version.modified).max();
    let Some(horizon) = last_deployed.or(last_written) else { return Ok(()) };
    if cx.store.state(cx.target).await?.is_some() {
        // A rival has written the first state since this worker looked.
        return Err(StoreError::LeaseLost.into());
    }
    if versions.iter().any(|version| version.is_current) {
        return Err(CloudError::not_served_yet().into());
    }
    let was_live = status.as_ref().is_some_and(|status| status.release.is_some());
    if was_live
        && !is_import
        && (cx.stack().await?.is_some()
            || (cx.target.is_function() && cx.function().await?.is_some()))
    {
        let message = format!(
            "{key} is missing from the state bucket; restore its last version, or run \
             `hotdrop import {}` to take the target over as it runs",
            cx.target
        );
        return Err(Error::refused(ErrorCode::DamagedState, message));
    }

    let waiting: BTreeSet<_> = reports
        .iter()
        .filter(is_waiting)
        .flat_map(|report| &report.drops)
        .map(|drop| &drop.version_id)
        .collect();
    let listing = cx.listing().await?;
    let seen = listing
        .iter()
        .filter(|entry| entry.modified <= horizon && !waiting.contains(&entry.version));
    state.status_stale = true;
    state.frozen = status.as_ref().and_then(|status| status.frozen.clone());
    state.consumed = seen.map(|entry| entry.version.clone()).collect();
    state.deployments_begun =
        begun.iter().filter_map(|report| status::number_of(&report.deployment)).max().unwrap_or(0);
    for mut report in begun.into_iter().rev().cloned() {
        if !report.state.is_final() {
            let message = "the target's state was lost while it was under way; check what runs, and drop it again";
            report.state = State::NeedsAttention;
            report.error = Some(Failure::new(ErrorCode::DamagedState, message));
            report.finished_at = Some(cx.now());
        }
        state.history.push(report);
    }
    Ok(())
}
