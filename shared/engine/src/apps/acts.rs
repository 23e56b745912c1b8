//! What the commands that act do to an app.

use hotdrop_protocol::{
    DeploymentId, ErrorCode, ReleaseId,
    report::{Caller, Cause, Failure, State},
};
use hotdrop_store::{
    app::{Answer, Course, Member, Rollout},
    state::TargetState,
};
use jiff::Timestamp;

use super::{intake::members_to_return, stop};
use crate::{
    Error, Result,
    actions::{self, Act},
    context::Reader,
    intake, targets,
};

/// Answers the deployment that the act concerns.
pub async fn carry_out(
    cx: &Reader<'_>,
    state: &mut TargetState,
    act: &Act,
    by: &Caller,
) -> Result<Option<DeploymentId>> {
    actions::refuse_if_frozen(cx, state, act)?;
    let id = match act {
        Act::Freeze { .. } | Act::Unfreeze | Act::Forget => {
            return actions::carry_out(cx, state, act, by, false).await;
        }
        Act::Rollback { to, given_at } => roll_back(cx, state, to.as_ref(), *given_at).await?,
        Act::Cancel => cancel(cx, state, by).await?,
        Act::Approve { deployment, plan } => {
            let rollout = awaiting_approval(cx, state, deployment)?;
            if plan.is_some() && *plan != rollout.report.plan_id {
                let message = format!(
                    "deployment {deployment} now awaits approval for another plan; read that one first"
                );
                return Err(Error::refused(ErrorCode::NotAwaitingApproval, message));
            }
            answer_all(rollout, true, by.if_known());
            deployment.clone()
        }
        Act::Reject { deployment } => {
            awaiting_approval(cx, state, deployment)?;
            refuse(cx, state, Failure::new(ErrorCode::NotApproved, "its plan was rejected"), by);
            deployment.clone()
        }
        Act::Import { .. }
        | Act::Settle { .. }
        | Act::Unpin { .. }
        | Act::Drift { .. }
        | Act::Destroy => {
            return Err(targets::only_for_members(cx.target));
        }
    };
    actions::note_caller(state, &id, act, by);
    Ok(Some(id))
}

/// Answers each question that the rollout's report shows.
pub fn answer_all(rollout: &mut Rollout, approves: bool, by: Option<Caller>) {
    for member in rollout.members.iter_mut().filter(|member| member.is_asking()) {
        let answer = |question| Answer { question, approves, by: by.clone() };
        member.answer = member.question.clone().map(answer);
    }
    rollout.report.plan_id = None;
    rollout.report.state =
        if rollout.is_returning() { State::RollingBack } else { State::Applying };
}

fn awaiting_approval<'s>(
    cx: &Reader<'_>,
    state: &'s mut TargetState,
    id: &DeploymentId,
) -> Result<&'s mut Rollout> {
    let refusal = actions::not_awaiting_approval(cx, state, id);
    let rollout = state.app.rollout.as_deref_mut();
    rollout
        .filter(|it| it.report.deployment == *id && it.report.state == State::AwaitingApproval)
        .ok_or(refusal)
}

/// Turns the rollout back. If it is going back already, it refuses the part that awaits approval.
fn refuse(cx: &Reader<'_>, state: &mut TargetState, cause: Failure, by: &Caller) {
    match state.app.rollout.as_deref_mut().filter(|rollout| rollout.is_returning()) {
        Some(rollout) => answer_all(rollout, false, by.if_known()),
        None => stop(cx, state, State::Rejected, cause),
    }
}

async fn cancel(cx: &Reader<'_>, state: &mut TargetState, by: &Caller) -> Result<DeploymentId> {
    let withdrawn = actions::withdraw_waiting(cx, state).await?;
    let running = state.app.rollout.as_deref().map(|rollout| {
        let can_stop = !rollout.is_returning() || rollout.members.iter().any(Member::is_asking);
        (rollout.report.deployment.clone(), can_stop)
    });
    if let Some((id, true)) = running {
        refuse(cx, state, Failure::new(ErrorCode::Cancelled, "it was cancelled"), by);
        return Ok(id);
    }
    withdrawn.ok_or_else(|| actions::nothing_to_cancel(cx, running.as_ref().map(|(id, _)| id)))
}

async fn roll_back(
    cx: &Reader<'_>,
    state: &mut TargetState,
    to: Option<&ReleaseId>,
    given_at: Timestamp,
) -> Result<DeploymentId> {
    let under_way = state
        .app
        .rollout
        .as_deref()
        .filter(|it| it.report.cause == Cause::Rollback && !it.is_returning());
    let under_way = under_way
        .map(|it| it.report.clone())
        .or(state.queued_rollback.as_ref().map(|it| it.report()));
    let earlier = match under_way {
        Some(report) => Some(report.deployment).zip(report.release),
        None if state.app.rollout.is_none() => actions::rollback_ended_since(state, given_at),
        None => None,
    };
    // A person who repeats the command means the same rollback, and not the way forward again.
    let earlier = earlier.filter(|(_, theirs)| to.is_none_or(|to| to == theirs));
    let cause = actions::overtaken_by_rollback();
    if let Some((id, _)) = earlier {
        intake::withdraw_drops(cx, state, State::Superseded, cause).await?;
        return Ok(id);
    }
    let to = destination(cx, state, to)?;
    members_to_return(cx, state, &to)?;
    actions::withdraw_rollback(state, State::Superseded, &cause, cx.now());
    intake::withdraw_drops(cx, state, State::Superseded, cause.clone()).await?;
    stop(cx, state, State::Superseded, cause);
    Ok(actions::queue_rollback(state, to, cx.now()))
}

/// The release that a rollback returns to.
pub fn destination(
    cx: &Reader<'_>,
    state: &TargetState,
    to: Option<&ReleaseId>,
) -> Result<ReleaseId> {
    let none =
        |why: &str| Error::refused(ErrorCode::UnknownRelease, format!("{} {why}", cx.target));
    let live = match (&state.record.live, &state.app.rollout) {
        (None, Some(_)) => {
            return Err(none(
                "has no release to return to; `hotdrop cancel` undoes its first deployment",
            ));
        }
        _ => actions::require_live(cx, &state.record)?,
    };
    let begun = state.app.rollout.as_deref().filter(|it| it.course != Course::Gathering);
    let last = begun.map(|it| &it.report).or(state
        .history
        .iter()
        .rfind(|it| it.members.iter().any(|member| member.deployment.is_some())));
    let is_half_way =
        |state| !matches!(state, State::Succeeded | State::RolledBack | State::Superseded);
    let release = match (to, last) {
        (Some(to), _) => Some(to),
        // Some members have left the live release, so that is the one to return to.
        (None, Some(last)) if is_half_way(last.state) => {
            Some(last.release.as_ref().unwrap_or(&live))
        }
        (None, _) => state.record.kept.iter().rfind(|id| **id != live),
    };
    let release = release.ok_or_else(|| none("has no earlier release"))?;
    match state.record.kept.contains(release) {
        true => Ok(release.clone()),
        false => Err(actions::unknown_release(cx, release)),
    }
}
