//! `freeze`, which holds drops and lets rollbacks through.

use hotdrop_protocol::{
    ErrorCode,
    report::{Caller, Cause, Frozen},
};
use hotdrop_store::{
    app::Rollout,
    deployment::{Deployment, Goal, Phase},
    state::TargetState,
};

use super::{Act, is_known, not_found};
use crate::{Error, Result, context::Reader, intake};

const LONGEST_REASON: usize = 500;

pub fn freeze(cx: &Reader<'_>, state: &mut TargetState, reason: &str, by: &Caller) -> Result<()> {
    if reason.trim().is_empty() || reason.chars().count() > LONGEST_REASON {
        let message = format!(
            "a freeze needs a reason of 1 to {LONGEST_REASON} characters, to show to anyone who pushes"
        );
        return Err(Error::refused(ErrorCode::InvalidCommand, message));
    }
    if !is_known(state) {
        return Err(not_found(cx.target));
    }
    let since = state.frozen.as_ref().map_or(cx.now(), |frozen| frozen.since);
    state.frozen = Some(Frozen { reason: reason.to_owned(), since, by: by.if_known() });
    // A deployment that still waits for a settle has changed nothing, so its drops can wait for the
    // freeze too.
    let is_unstarted = |one: &Deployment| {
        is_of_drops(one) && !one.drops.is_empty() && *one.phase() == Phase::Planning
    };
    if state.activity.deployment().is_some_and(is_unstarted)
        && !state.record.replacing
        && state.membership.is_none()
    {
        intake::requeue_deployment(state);
    }
    Ok(())
}

pub fn unfreeze(cx: &Reader<'_>, state: &mut TargetState) -> Result<()> {
    if state.frozen.take().is_none() && !is_known(state) {
        return Err(not_found(cx.target));
    }
    state.forget_held_drops();
    Ok(())
}

fn is_of_drops(deployment: &Deployment) -> bool {
    deployment.cause == Cause::Drop && matches!(deployment.goal, Goal::Release(_))
}

/// Nothing but a rollback may change what a frozen target runs.
pub fn refuse_if_frozen(cx: &Reader<'_>, state: &TargetState, act: &Act) -> Result<()> {
    let Some(Frozen { reason, .. }) = &state.frozen else { return Ok(()) };
    let is_held = match act {
        Act::Approve { .. } => freeze_holds_approval(state),
        Act::Unpin { .. } | Act::Destroy | Act::Forget => true,
        _ => false,
    };
    if !is_held {
        return Ok(());
    }
    Err(Error::refused(ErrorCode::Frozen, format!("{} is frozen: {reason}", cx.target)))
}

pub fn freeze_holds_approval(state: &TargetState) -> bool {
    let goes_back = |one: &Deployment| one.cause == Cause::Rollback || one.goal.is_revert();
    let app_goes_back = |one: &Rollout| one.report.cause == Cause::Rollback || one.is_returning();
    state.frozen.is_some()
        && !state.activity.deployment().is_some_and(goes_back)
        && !state.app.rollout.as_deref().is_some_and(app_goes_back)
}
