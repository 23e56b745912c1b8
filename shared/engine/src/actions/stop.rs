//! `cancel` and `destroy`. After either, nothing that was asked for earlier goes live.

use std::mem::take;

use hotdrop_protocol::{
    DeploymentId, ErrorCode,
    report::{Cause, DeploymentReport, Failure, State},
};
use hotdrop_store::{deployment::Goal, state::TargetState};
use jiff::Timestamp;

use super::{is_known, not_found, require_no_deployment};
use crate::{Error, Result, context::Reader, deployment, intake, targets};

pub async fn cancel(cx: &Reader<'_>, state: &mut TargetState) -> Result<DeploymentId> {
    let withdrawn = withdraw_waiting(cx, state).await?;
    match state.activity.deployment_mut() {
        Some(running) if deployment::can_stop(&state.record, running) => {
            let cause = Failure::new(ErrorCode::Cancelled, "it was cancelled");
            deployment::stop(cx, &mut state.record, running, State::Rejected, cause).await?;
            Ok(running.id.clone())
        }
        running => withdrawn.ok_or_else(|| nothing_to_cancel(cx, running.map(|one| &one.id))),
    }
}

/// Cancels the drops and the rollback that wait. Answers their line in the history, if there were any.
pub async fn withdraw_waiting(
    cx: &Reader<'_>,
    state: &mut TargetState,
) -> Result<Option<DeploymentId>> {
    let early = Failure::new(ErrorCode::Cancelled, "it was cancelled while it was queued");
    let rollback = withdraw_rollback(state, State::Rejected, &early, cx.now());
    Ok(intake::withdraw_drops(cx, state, State::Rejected, early).await?.or(rollback))
}

pub fn nothing_to_cancel(cx: &Reader<'_>, running: Option<&DeploymentId>) -> Error {
    let message = match running {
        Some(id) => format!("deployment {id} can no longer be stopped; wait for it to end"),
        None => format!("{} has no deployment in progress, and no queued drop", cx.target),
    };
    Error::refused(ErrorCode::NothingToCancel, message)
}

pub fn withdraw_rollback(
    state: &mut TargetState,
    ending: State,
    failure: &Failure,
    now: Timestamp,
) -> Option<DeploymentId> {
    let queued = state.queued_rollback.take()?;
    let report =
        DeploymentReport { state: ending, error: Some(failure.clone()), ..queued.report() };
    state.add_to_history(report, now);
    Some(queued.id)
}

/// Begins the destroy and returns its id, or `None` if there is nothing to delete.
pub async fn destroy(
    cx: &Reader<'_>,
    state: &mut TargetState,
    is_blocked: bool,
) -> Result<Option<DeploymentId>> {
    if !is_known(state) && !cx.rules.is_installed {
        return Err(not_found(cx.target));
    }
    let exists = targets::kind_of(cx.target)?.admit_destroy(cx, &state.record).await?;
    let failure =
        Failure::new(ErrorCode::Superseded, "the target was destroyed before it was live");
    match state.activity.deployment() {
        Some(running) if running.goal == Goal::Destroy => {
            let id = running.id.clone();
            intake::withdraw_drops(cx, state, State::Superseded, failure).await?;
            return Ok(Some(id));
        }
        // Work that cannot go on need not be undone, since all that it has changed is deleted.
        _ if is_blocked && exists => {
            if let Some(stalled) = take(&mut state.activity).take_deployment() {
                let error = Some(failure.clone());
                state.add_to_history(
                    DeploymentReport { state: State::Superseded, error, ..stalled.report() },
                    cx.now(),
                );
            }
        }
        _ => require_no_deployment(cx, state)?,
    }
    withdraw_rollback(state, State::Superseded, &failure, cx.now());
    intake::withdraw_drops(cx, state, State::Superseded, failure).await?;
    state.consumed = cx.listing().await?.iter().map(|entry| entry.version.clone()).collect();
    if !exists && !intake::halves_of_failed_creation(&cx.listing().await?, state).is_empty() {
        // This line in the history keeps the definition and code of the failed deployment from
        // being combined with a later drop.
        let report = state.open_report(Cause::Destroy, Vec::new(), cx.now());
        state.add_to_history(DeploymentReport { state: State::Succeeded, ..report }, cx.now());
    }
    Ok(exists.then(|| deployment::begin(cx, state, Cause::Destroy, None)))
}
