//! What the commands that act do to a target's state.

mod freeze;
mod leave;
mod rollback;
mod stop;

use hotdrop_protocol::{
    DeploymentId, ErrorCode, ReleaseId, ResourcePath, Target,
    release::PinOrigin,
    report::{Caller, Cause, Failure, State},
};
use hotdrop_store::{
    activity::Activity,
    deployment::{Deployment, Phase},
    record::Record,
    state::TargetState,
    transition::Event,
};
use jiff::Timestamp;

pub use self::{
    freeze::{freeze_holds_approval, refuse_if_frozen},
    rollback::{
        begin_queued_rollback, destination, overtaken_by_rollback, queue_rollback,
        require_rollback_possible, return_to, rollback_ended_since, unknown_release,
    },
    stop::{nothing_to_cancel, withdraw_rollback, withdraw_waiting},
};
use self::{
    rollback::roll_back,
    stop::{cancel, destroy},
};
use crate::{
    Error, Result, context::Reader, deployment, divergence, drift, releases, status, targets,
};

pub enum Act {
    Import { code_only: bool },
    Rollback { to: Option<ReleaseId>, given_at: Timestamp },
    Settle { hands_over: bool },
    Freeze { reason: String },
    Unfreeze,
    Forget,
    Unpin { path: ResourcePath },
    Cancel,
    Approve { deployment: DeploymentId, plan: Option<String> },
    Reject { deployment: DeploymentId },
    Drift { repair: bool },
    Destroy,
}

/// How much of a target's outstanding work is done before an act.
#[derive(PartialEq, Eq)]
pub enum Preparation {
    Nothing,
    /// Only someone else's update of the stack is taken in. Nothing that waits may go live first.
    FollowStack,
    /// Housekeeping is left where it is, so that the act can go ahead of it.
    Deployments,
    Everything,
}

impl Act {
    pub fn preparation(&self) -> Preparation {
        match self {
            Self::Import { .. }
            | Self::Cancel
            | Self::Reject { .. }
            | Self::Destroy
            | Self::Freeze { .. }
            | Self::Unfreeze => Preparation::Nothing,
            Self::Rollback { .. } => Preparation::FollowStack,
            Self::Unpin { .. } | Self::Approve { .. } => Preparation::Deployments,
            Self::Settle { .. } | Self::Forget | Self::Drift { .. } => Preparation::Everything,
        }
    }
}

/// Answers the deployment that the act concerns.
pub async fn carry_out(
    cx: &Reader<'_>,
    state: &mut TargetState,
    act: &Act,
    by: &Caller,
    is_blocked: bool,
) -> Result<Option<DeploymentId>> {
    refuse_if_frozen(cx, state, act)?;
    let id = change_state(cx, state, act, by, is_blocked).await?;
    id.iter().for_each(|id| note_caller(state, id, act, by));
    Ok(id)
}

pub fn note_caller(state: &mut TargetState, id: &DeploymentId, act: &Act, by: &Caller) {
    if let Some(origin) = state.origin_mut(id) {
        let role = match act {
            Act::Approve { .. } => &mut origin.approved_by,
            Act::Cancel | Act::Reject { .. } => &mut origin.stopped_by,
            _ => &mut origin.requested_by,
        };
        *role = role.take().or(by.if_known());
    }
}

async fn change_state(
    cx: &Reader<'_>,
    state: &mut TargetState,
    act: &Act,
    by: &Caller,
    is_blocked: bool,
) -> Result<Option<DeploymentId>> {
    match act {
        Act::Freeze { reason } => freeze::freeze(cx, state, reason, by).map(|()| None),
        Act::Unfreeze => freeze::unfreeze(cx, state).map(|()| None),
        Act::Forget => leave::forget(cx, state).await.map(|()| None),
        Act::Import { code_only } => import(cx, state, *code_only).await.map(|()| None),
        Act::Settle { hands_over: false } => request_settle(cx, state).map(|()| None),
        Act::Settle { hands_over: true } => leave::hand_over(cx, state).await.map(|()| None),
        Act::Drift { repair } => check_drift(cx, state, *repair).await.map(|()| None),
        Act::Rollback { to, given_at } => {
            roll_back(cx, state, to.as_ref(), *given_at).await.map(Some)
        }
        Act::Unpin { path } => unpin(cx, state, path).await.map(Some),
        Act::Cancel => cancel(cx, state).await.map(Some),
        Act::Approve { plan: Some(_), .. } => {
            Err(Error::refused(ErrorCode::InvalidCommand, "`--plan` is for an app; leave it out"))
        }
        Act::Approve { deployment, plan: None } => {
            let waiting = awaiting_approval(cx, state, deployment)?;
            waiting.learnt.approved = true;
            waiting.notice = None;
            waiting.apply(Event::Approved { now: cx.now() })?;
            Ok(Some(deployment.clone()))
        }
        Act::Reject { deployment } => {
            let failure = Failure::new(ErrorCode::NotApproved, "its plan was rejected");
            awaiting_approval(cx, state, deployment)?;
            if let Some(waiting) = state.activity.deployment_mut() {
                deployment::stop(cx, &mut state.record, waiting, State::Rejected, failure).await?;
            }
            Ok(Some(deployment.clone()))
        }
        Act::Destroy => destroy(cx, state, is_blocked).await,
    }
}

pub fn not_found(target: &Target) -> Error {
    let message = match target {
        Target::App(name) => {
            format!("{target} has no release; `hotdrop push --app {name}` makes one")
        }
        _ => format!(
            "hotdrop does not manage {target}; push a template to it, or run `hotdrop import {target}`"
        ),
    };
    Error::refused(ErrorCode::NotFound, message)
}

/// Whether anything has ever been dropped for the target, or imported.
fn is_known(state: &TargetState) -> bool {
    let is_used = state.deployments_begun > 0 || !state.queued.is_empty();
    (is_used || state.record.stack.is_some() || state.record.live.is_some())
        && !state.is_forgotten()
}

pub fn require_live(cx: &Reader<'_>, record: &Record) -> Result<ReleaseId> {
    record.live.clone().ok_or_else(|| not_found(cx.target))
}

pub fn require_no_deployment(cx: &Reader<'_>, state: &TargetState) -> Result<()> {
    let running =
        state.activity.deployment().map(|one| (cx.target, &one.id, one.shown().to_string()));
    let rollout = state.app.rollout.as_ref().map(|one| &one.report);
    let rollout = rollout.map(|one| (cx.target, &one.deployment, one.state.to_string()));
    let of_app = state
        .membership
        .as_ref()
        .map(|it| (&it.app, &it.rollout, format!("releasing {}", cx.target)));
    let Some((target, id, shown)) = of_app.or(running).or(rollout) else { return Ok(()) };
    let message = format!(
        "deployment {id} of {target} is {shown}; wait for it, or run `hotdrop cancel {target}`"
    );
    Err(Error::refused(ErrorCode::Busy, message))
}

async fn import(cx: &Reader<'_>, state: &mut TargetState, code_only: bool) -> Result<()> {
    if cx.stack().await?.is_none_or(|stack| !releases::is_managed(&state.record, &stack)) {
        require_no_deployment(cx, state)?;
    }
    targets::kind_of(cx.target)?.import(cx, &mut state.record, code_only).await
}

fn request_settle(cx: &Reader<'_>, state: &mut TargetState) -> Result<()> {
    require_live(cx, &state.record)?;
    // Executing a settle would delete a change set that awaits approval.
    let phase = state.activity.deployment().map(Deployment::phase);
    if state.record.unsettled.is_some() && matches!(phase, Some(Phase::AwaitingApproval(Some(_)))) {
        require_no_deployment(cx, state)?;
    }
    if let Some(unsettled) = &mut state.record.unsettled {
        unsettled.requested = true;
    }
    divergence::retry_settle(&mut state.record);
    Ok(())
}

async fn check_drift(cx: &Reader<'_>, state: &mut TargetState, repair: bool) -> Result<()> {
    require_live(cx, &state.record)?;
    let is_at_rest = match &state.activity {
        Activity::Deploying(deployment) => deployment.awaits_approval(),
        activity => *activity == Activity::Idle,
    };
    if !is_at_rest || cx.stack().await?.is_some_and(|stack| stack.status.ends_with("_IN_PROGRESS"))
    {
        let message = format!(
            "{} is being updated, so it cannot be checked for drift; try again when the update has finished",
            cx.target
        );
        return Err(Error::refused(ErrorCode::Busy, message));
    }
    if let Some(run) = drift::reconcile_now(cx, &mut state.record, repair).await? {
        state.activity.begin_repair(run);
    }
    Ok(())
}

async fn unpin(cx: &Reader<'_>, state: &mut TargetState, path: &str) -> Result<DeploymentId> {
    let record = &state.record;
    let live = releases::load(cx, record, &require_live(cx, record)?).await?;
    require_no_deployment(cx, state)?;
    let (mut release, path) = (live.release.clone(), live.path_of(path));
    if release.pins.remove(path).is_none_or(|pin| pin.origin != PinOrigin::Drop) {
        let message = format!("{path:?} is not pinned; the pins are {:?}", record.pins);
        return Err(Error::refused(ErrorCode::NotPinned, message));
    }
    let release = releases::release_without_pin(cx, record, release, &live, path).await?;
    Ok(deployment::begin(cx, state, Cause::Unpin, Some(release)))
}

fn awaiting_approval<'s>(
    cx: &Reader<'_>,
    state: &'s mut TargetState,
    id: &DeploymentId,
) -> Result<&'s mut Deployment> {
    let refusal = not_awaiting_approval(cx, state, id);
    state
        .activity
        .deployment_mut()
        .filter(|one| one.id == *id && one.awaits_approval())
        .ok_or(refusal)
}

pub fn not_awaiting_approval(cx: &Reader<'_>, state: &TargetState, id: &DeploymentId) -> Error {
    let target = cx.target;
    let found = status::deployments(target, state).into_iter().find(|it| it.deployment == *id);
    let shown = found.map_or("unknown".to_owned(), |report| report.state.to_string());
    let message = format!(
        "deployment {id:?} is {shown}, not awaiting approval; see `hotdrop status {target}`"
    );
    Error::refused(ErrorCode::NotAwaitingApproval, message)
}
