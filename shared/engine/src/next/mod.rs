//! Decides what a target does next, and whether it has waited too long. Nothing here makes a call.

mod deadlines;

use std::time::Duration;

use hotdrop_protocol::{policy::Policy, report::Cause};
use hotdrop_store::{
    activity::Activity,
    deployment::{Deployment, Goal, Phase},
    state::TargetState,
};
use jiff::Timestamp;

pub use self::deadlines::overdue;
use crate::{cleanup, follow::ForeignChange, settle};

/// How often a stack is looked at while someone else's operation runs.
const BUSY_STACK_PAUSE: Duration = Duration::from_secs(3);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Work {
    /// Take an app's drops and its rollout one step further.
    Steer,
    /// Do what the app that has this target has asked for.
    FollowApp,
    JoinApp,
    /// Take the activity one step further.
    Continue,
    /// Take drops, a rollback or a hotswap one step further, beside housekeeping.
    GoAhead,
    /// Give `$LATEST` what a rollback has had to leave out.
    FollowRollback,
    DeleteGarbage,
    /// Read the stack and the drops.
    Look,
    FollowStack,
    BeginRollback,
    BeginSettle,
    TakeDrops,
    BeginSpacers,
    CheckDrift,
    CleanUp,
    /// End the turn. Without a delay, only an event gives the target more to do.
    Pause(Option<Duration>),
}

impl Work {
    pub fn begins_housekeeping(self) -> bool {
        matches!(self, Self::BeginSettle | Self::BeginSpacers)
    }
}

/// What the turn has found out since the state last moved on.
#[derive(Clone, Debug, Default)]
pub struct Observed {
    /// `None` until the stack has been read.
    pub stack: Option<ForeignChange>,
    /// The work that has been tried and can do no more for now, with when it wants to be tried again.
    pub waiting: Vec<(Work, Option<Duration>)>,
    pub role: Role,
}

/// What the turn has to do with apps.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Role {
    #[default]
    None,
    App,
    /// It joins once it has done its own work.
    Invited,
    /// It joins whatever it is doing.
    InvitedToRollback,
}

pub fn next(state: &TargetState, observed: &Observed, policy: &Policy, now: Timestamp) -> Work {
    let is_open = |work| observed.waiting.iter().all(|(waiting, _)| *waiting != work);
    let pause = |delay: Option<Duration>| {
        Work::Pause(observed.waiting.iter().filter_map(|(_, delay)| *delay).chain(delay).min())
    };
    let carry_on = if is_open(Work::Continue) { Work::Continue } else { pause(None) };
    let may_join = state.membership.is_none() && is_open(Work::JoinApp);
    match observed.role {
        Role::App if is_open(Work::Steer) => return Work::Steer,
        Role::App => return pause(None),
        _ if state.membership.is_some() && is_open(Work::FollowApp) => return Work::FollowApp,
        Role::InvitedToRollback if may_join => return Work::JoinApp,
        _ => {}
    }

    // What a failed hotswap has left must not keep a rollback behind the housekeeping.
    let is_rollback_due =
        state.activity.deployment().map_or(state.queued_rollback.is_some(), |one| {
            one.cause == Cause::Rollback && *one.phase() == Phase::Planning
        });
    if state.activity.is_housekeeping() && is_rollback_due && !state.record.garbage.is_empty() {
        return Work::DeleteGarbage;
    }
    if is_open(Work::GoAhead) && may_go_ahead(state, policy, now) {
        return Work::GoAhead;
    }
    if is_uninterruptible(&state.activity) {
        return carry_on;
    }
    if !state.record.garbage.is_empty() {
        return Work::DeleteGarbage;
    }

    let phase = state.activity.deployment().map(Deployment::phase);
    let is_resting = phase.is_some_and(|phase| *phase != Phase::Planning);
    match observed.stack {
        None => return Work::Look,
        Some(ForeignChange::Busy) if !is_resting => return pause(Some(BUSY_STACK_PAUSE)),
        Some(ForeignChange::Busy | ForeignChange::Ended) => return Work::FollowStack,
        Some(ForeignChange::None) => {}
    }
    if !state.record.divergence.lagging().is_empty() {
        return Work::FollowRollback;
    }
    if phase == Some(&Phase::Planning) {
        return carry_on;
    }
    if state.queued_rollback.is_some() {
        return Work::BeginRollback;
    }
    // Executing a settle would delete a change set that awaits approval.
    let unsettled =
        if state.activity.operation().is_none() { state.record.unsettled.as_ref() } else { None };
    if phase.is_none()
        && unsettled.is_some_and(|unsettled| settle::is_overdue(unsettled, policy, now))
    {
        return Work::BeginSettle;
    }
    if is_open(Work::TakeDrops) {
        return Work::TakeDrops;
    }
    if matches!(phase, Some(Phase::Swapping(_))) {
        return carry_on;
    }

    if observed.role == Role::Invited && may_join {
        return Work::JoinApp;
    }

    let settle_at = unsettled.and_then(|unsettled| settle::due_at(unsettled, policy));
    // No kept release names the packages of the drops that a freeze or an app holds.
    let is_quiet = phase.is_none() && state.frozen.is_none() && state.membership.is_none();
    if settle_at.is_some_and(|due| due <= now) {
        Work::BeginSettle
    } else if state.has_spacers_to_make() {
        Work::BeginSpacers
    } else if is_open(Work::CheckDrift) && observed.role == Role::None {
        Work::CheckDrift
    } else if is_quiet && cleanup::is_due(&state.record, now) && is_open(Work::CleanUp) {
        Work::CleanUp
    } else {
        pause(settle_at.map(|due| due.duration_since(now).unsigned_abs()))
    }
}

/// Whether a deployment, or what could become one, is tried beside the housekeeping in hand.
fn may_go_ahead(state: &TargetState, policy: &Policy, now: Timestamp) -> bool {
    if !state.activity.is_housekeeping() {
        return false;
    }
    // If an overdue settle gave way, a steady run of drops would keep it from ever being executed.
    let goes_first = state.activity.settle().is_some_and(|settle| !settle.is_executed())
        && state.record.unsettled.as_ref().is_some_and(|one| settle::is_overdue(one, policy, now));
    let goes_first = goes_first || matches!(state.activity, Activity::Repairing { .. });
    let may_begin = |is_drop: bool| state.record.garbage.is_empty() && !(is_drop && goes_first);
    let Some(deployment) = state.activity.deployment() else {
        return may_begin(state.queued_rollback.is_none());
    };
    match deployment.phase() {
        Phase::Planning => {
            !deployment.learnt.tried_settle && may_begin(deployment.cause == Cause::Drop)
        }
        Phase::AwaitingApproval(_) => false,
        _ => true,
    }
}

/// Work that changes AWS is carried to its end before anything else is looked at.
fn is_uninterruptible(activity: &Activity) -> bool {
    match activity {
        Activity::Idle => false,
        Activity::Settling { .. } | Activity::Spacing { .. } | Activity::Repairing { .. } => true,
        Activity::Deploying(deployment) => match deployment.phase() {
            // A destroy has no plan that another update could outdate.
            Phase::Planning => deployment.goal == Goal::Destroy,
            Phase::AwaitingApproval(_) => false,
            Phase::Swapping(run) => !run.is_resting(),
            Phase::Operating(_)
            | Phase::Deleting
            | Phase::Probing { .. }
            | Phase::Ending { .. } => true,
        },
    }
}

#[cfg(test)]
mod tests;
