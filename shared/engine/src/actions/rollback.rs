//! `rollback`, which takes the place of everything that was asked for before it.

use hotdrop_protocol::{
    DeploymentId, ErrorCode, ReleaseId,
    report::{Cause, DeploymentReport, Failure, State},
};
use hotdrop_store::{
    deployment::{Deployment, Goal},
    operation::{OperationStage, Unexecuted},
    state::{QueuedRollback, TargetState},
};
use jiff::Timestamp;

use super::{require_live, require_no_deployment, stop::withdraw_rollback};
use crate::{
    Error, Result, context::Reader, deployment, flow::Flow, intake, loaded::Loaded, releases,
};

pub async fn roll_back(
    cx: &Reader<'_>,
    state: &mut TargetState,
    to: Option<&ReleaseId>,
    given_at: Timestamp,
) -> Result<DeploymentId> {
    require_rollback_possible(cx, state)?;
    let failure = overtaken_by_rollback();
    // A person who repeats the command means the same rollback, and not the way forward again.
    let earlier = rollback_under_way(state).or_else(|| rollback_ended_since(state, given_at));
    if let Some((id, _)) = earlier.filter(|(_, theirs)| to.is_none_or(|to| to == theirs)) {
        intake::withdraw_drops(cx, state, State::Superseded, failure).await?;
        return Ok(id);
    }
    let to = destination(cx, state, to).await?;
    // Code that is gone is better refused now than after the deployment in hand has been stopped.
    let release = releases::release_to_return_to(cx, &state.record, &to).await?;
    intake::withdraw_drops(cx, state, State::Superseded, failure).await?;
    return_to(cx, state, to, release).await
}

/// Refuses a target that has no live release, or that is being destroyed.
pub fn require_rollback_possible(cx: &Reader<'_>, state: &TargetState) -> Result<()> {
    require_live(cx, &state.record)?;
    if state.activity.deployment().is_some_and(|running| running.goal == Goal::Destroy) {
        require_no_deployment(cx, state)?;
    }
    Ok(())
}

pub fn overtaken_by_rollback() -> Failure {
    Failure::new(ErrorCode::Superseded, "a rollback replaced it before it went live")
}

/// Begins the rollback, or queues it behind the deployment that it stops. `release` is the kept
/// release `to`, as `releases::release_to_return_to` has prepared it.
pub async fn return_to(
    cx: &Reader<'_>,
    state: &mut TargetState,
    to: ReleaseId,
    release: Loaded,
) -> Result<DeploymentId> {
    let failure = overtaken_by_rollback();
    withdraw_rollback(state, State::Superseded, &failure, cx.now());
    let origin = state.meta_of(Some(&to)).into();
    let Some(running) = state.activity.deployment_mut() else {
        let id = deployment::begin(cx, state, Cause::Rollback, Some(release));
        if let Some(begun) = state.activity.deployment_mut() {
            begun.origin = origin;
        }
        return Ok(id);
    };
    // A repin that was stopped would leave pinned code running under a release without it.
    if deployment::can_stop(&state.record, running) && running.cause != Cause::Repin {
        deployment::stop(cx, &mut state.record, running, State::Superseded, failure).await?;
    }
    Ok(queue_rollback(state, to, cx.now()))
}

pub fn queue_rollback(state: &mut TargetState, to: ReleaseId, now: Timestamp) -> DeploymentId {
    let id = state.open_report(Cause::Rollback, Vec::new(), now).deployment;
    let origin = state.meta_of(Some(&to)).into();
    state.queued_rollback = Some(QueuedRollback { id: id.clone(), to, since: now, origin });
    id
}

/// Returns the rollback that is queued or running, with the release that it goes to. A rollback
/// that has been stopped, or has failed, does not count.
fn rollback_under_way(state: &TargetState) -> Option<(DeploymentId, ReleaseId)> {
    if let Some(queued) = &state.queued_rollback {
        return Some((queued.id.clone(), queued.to.clone()));
    }
    let running = state.activity.deployment().filter(|running| running.cause == Cause::Rollback)?;
    let is_stopped = running.shown() == State::RollingBack
        || running.operation().is_some_and(|operation| {
            operation.stop.is_some()
                || matches!(operation.stage, OperationStage::Discard(Unexecuted::Stopped { .. }))
        });
    if is_stopped { None } else { Some((running.id.clone(), running.requested.clone()?)) }
}

/// Returns the rollback that has succeeded since `then`, with its release. A quick rollback holds
/// the lease from start to end, so a repeated command finds it only in the history.
pub fn rollback_ended_since(
    state: &TargetState,
    then: Timestamp,
) -> Option<(DeploymentId, ReleaseId)> {
    let newest = state.history.iter().rfind(|report| report.state == State::Succeeded)?;
    let is_the_same = newest.cause == Cause::Rollback
        && newest.finished_at >= Some(then)
        && newest.release == state.record.live
        && state.activity.deployment().is_none();
    if is_the_same { Some((newest.deployment.clone(), newest.release.clone()?)) } else { None }
}

/// The release that a rollback returns to.
pub async fn destination(
    cx: &Reader<'_>,
    state: &TargetState,
    to: Option<&ReleaseId>,
) -> Result<ReleaseId> {
    let record = &state.record;
    if let Some(to) = to {
        let kept = record.kept.contains(to).then(|| to.clone());
        return kept.ok_or_else(|| unknown_release(cx, to));
    }
    if let Some(before) = state.activity.deployment().and_then(release_before) {
        return Ok(before.clone());
    }
    // Until a repin has ended, its release is what runs, and the live one on record is not.
    let repin = state.activity.deployment().filter(|running| running.cause == Cause::Repin);
    let running = repin
        .and_then(|repin| repin.requested.clone())
        .map_or_else(|| require_live(cx, record), Ok)?;
    let live = releases::load(cx, record, &running).await?;
    for id in record.kept.iter().rev().filter(|id| **id != live.id) {
        if releases::differs_in_what_runs(
            cx,
            record,
            &live,
            &*releases::load(cx, record, id).await?,
        )
        .await?
        {
            return Ok(id.clone());
        }
    }
    Err(not_kept(cx, "no kept release differs from the live one in what runs"))
}

pub fn unknown_release(cx: &Reader<'_>, id: &ReleaseId) -> Error {
    not_kept(cx, &format!("no release {id:?} is kept"))
}

fn not_kept(cx: &Reader<'_>, what: &str) -> Error {
    let message = format!("{what}; `hotdrop history {}` lists the kept releases", cx.target);
    Error::refused(ErrorCode::UnknownRelease, message)
}

/// What served before a deployment, if that has begun to change what runs.
fn release_before(deployment: &Deployment) -> Option<&ReleaseId> {
    match (&deployment.goal, deployment.shown()) {
        // A rollback that is being undone is tried again, since its `previous` is the release to get away from.
        _ if deployment.cause == Cause::Rollback => deployment.requested.as_ref(),
        (Goal::Revert { to, .. }, _) => Some(to),
        (_, State::Planning | State::AwaitingApproval) => None,
        _ if deployment.cause == Cause::Repin => None,
        _ => deployment.previous.as_ref(),
    }
}

/// Begins the queued rollback, or first stops the deployment that has come to rest in its way.
pub async fn begin_queued_rollback(cx: &Reader<'_>, state: &mut TargetState) -> Result<Flow> {
    if let Some(resting) = state.activity.deployment_mut() {
        let failure = overtaken_by_rollback();
        return deployment::stop(cx, &mut state.record, resting, State::Superseded, failure).await;
    }
    let Some(queued) = state.queued_rollback.clone() else {
        return Ok(Flow::Again);
    };
    require_live(cx, &state.record)?;
    let release = releases::release_to_return_to(cx, &state.record, &queued.to).await?;
    let release = Some(releases::register(cx, &state.record, release).id.clone());
    let report = DeploymentReport { release, ..queued.report() };
    state.queued_rollback = None;
    state.activity.begin_deployment(Deployment::new(report));
    Ok(Flow::Again)
}
