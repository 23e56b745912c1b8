//! An app's deployments. Its members do the work, and it tells each when to.

mod acts;
mod intake;
mod releases;
mod report;
mod steer;

use std::time::Duration;

use futures::{StreamExt, TryStreamExt, stream};
use hotdrop_protocol::{
    Target,
    command::Wake,
    report::{Cause, DeploymentReport, Failure, State},
};
use hotdrop_store::{
    app::{Course, Duty, Member, Rollout},
    state::TargetState,
};

use self::steer::{Seen, Steered};
pub use self::{
    acts::{carry_out, destination},
    releases::{live_members, warn_if_changed},
};
use crate::{
    Result,
    context::Reader,
    deployer::PARALLEL,
    flow::Flow,
    membership::{self, Standing},
};

/// How soon a member that another worker had is asked again.
const NEXT_TRY: Duration = Duration::from_secs(2);

/// A member whose wake-up is overdue by more than this has lost it.
const LATEST_WAKE_UP: Duration = Duration::from_secs(10);

/// Takes the app one step further.
pub async fn advance(cx: &Reader<'_>, state: &mut TargetState) -> Result<Flow> {
    if !state.app.dismissed.is_empty() {
        wake_all(cx, &state.app.dismissed).await?;
        state.app.dismissed.clear();
    }
    if intake::take_next(cx, state).await? {
        return Ok(Flow::Again);
    }
    let Some(mut rollout) = state.app.rollout.clone() else { return Ok(Flow::Rest) };
    if rollout.members.iter().all(|member| member.round == 0) && cx.is_deployer_updating().await? {
        return Ok(Flow::look_later(cx, rollout.report.started_at));
    }
    let states = states_of(cx, rollout.members.iter().map(|member| &member.target)).await?;
    let seen = Seen::of_all(cx.target, &rollout, &states);
    let was_gathering = rollout.course == Course::Gathering;
    let steered = steer::steer(cx.target, &mut rollout, &seen);
    report::describe(cx.target, &mut rollout, &seen);
    if let (Cause::Rollback, Some(plan)) = (rollout.report.cause, &mut rollout.report.plan) {
        for (member, seen) in rollout.members.iter().zip(&seen) {
            let before = seen.membership.and_then(|membership| membership.before.release());
            warn_if_changed(state, &member.target, before, plan);
        }
    }
    if was_gathering && rollout.course == Course::Preparing {
        releases::note_starting_point(state, &rollout, &seen);
    }
    let flow = next_flow(cx, &rollout, &seen);
    let begins_to_wait = is_only_waiting(&rollout) && state.app.rollout.as_ref() != Some(&rollout);
    state.app.rollout = Some(rollout);
    match steered {
        // A newer drop may take its place.
        Steered::GoesOn if begins_to_wait => return Ok(Flow::Again),
        Steered::GoesOn => return Ok(flow),
        Steered::Succeeded => {
            releases::note_live(state, &seen);
            end(cx, state, State::Succeeded, None);
        }
        Steered::Failed(ending, failure) => end(cx, state, ending, Some(failure)),
    }
    Ok(Flow::Again)
}

/// A target that has no state yet gets an empty one.
pub async fn states_of(
    cx: &Reader<'_>,
    targets: impl Iterator<Item = &Target>,
) -> Result<Vec<TargetState>> {
    let reads: Vec<_> = targets.map(|target| cx.store.state(target)).collect();
    let found: Vec<_> = stream::iter(reads).buffered(PARALLEL).try_collect().await?;
    Ok(found.into_iter().map(Option::unwrap_or_default).collect())
}

fn next_flow(cx: &Reader<'_>, rollout: &Rollout, seen: &[Seen<'_>]) -> Flow {
    let due = rollout.members.iter().zip(seen).filter_map(|(member, seen)| {
        let duty = membership::duty(&member.target, seen.state, cx.target, Some(rollout));
        Some((member.target.clone(), duty.or_else(|| reminder(cx, member, seen))?))
    });
    let due: Vec<_> = due.collect();
    // A member wakes the app when it has news. The looks in between are for a wake-up that was lost.
    let later = Flow::pause_after(cx, rollout.report.started_at);
    let is_at_rest = rollout.report.state == State::AwaitingApproval
        && rollout.blocked.is_none()
        && !rollout.members.iter().zip(seen).any(|(member, seen)| is_working(member, seen));
    let is_urgent =
        due.iter().any(|(_, duty)| !matches!(duty, Duty::Leave | Duty::Join | Duty::Resume));
    match due.is_empty() {
        true if is_at_rest => Flow::Rest,
        true => Flow::Wait(later),
        false => Flow::Turns { due, or_wait: if is_urgent { NEXT_TRY } else { later } },
    }
}

fn is_working(member: &Member, seen: &Seen<'_>) -> bool {
    let is_waiting = matches!(seen.standing, Standing::Prepared | Standing::InTheWay);
    seen.report().is_some_and(|report| !report.state.is_final())
        && !is_waiting
        && member.question.is_none()
}

/// Why a member with no new instruction needs a turn even so.
fn reminder(cx: &Reader<'_>, member: &Member, seen: &Seen<'_>) -> Option<Duty> {
    let is_awake = seen.state.wake_at.is_some_and(|due| cx.since(due) < LATEST_WAKE_UP);
    match &seen.state.membership {
        // A member that another app has left behind finds that out in any turn.
        Some(theirs) if theirs.app != *cx.target => Some(Duty::Leave),
        _ => (is_working(member, seen) && !is_awake).then_some(Duty::Resume),
    }
}

/// Whether the rollout waits for a person, a canary or a member's other work.
fn is_only_waiting(rollout: &Rollout) -> bool {
    let report = &rollout.report;
    let is_held = report.waiting_for.is_some() || report.canary.is_some();
    report.state == State::AwaitingApproval || (is_held && !rollout.is_returning())
}

/// Has the rollout end as soon as that is safe. If no member has begun, it ends now, as `ending`.
fn stop(cx: &Reader<'_>, state: &mut TargetState, ending: State, cause: Failure) {
    match state.app.rollout.as_deref_mut() {
        Some(rollout) if rollout.course != Course::Gathering => steer::turn_back(rollout, cause),
        _ => end(cx, state, ending, Some(cause)),
    }
}

fn end(cx: &Reader<'_>, state: &mut TargetState, ending: State, error: Option<Failure>) {
    let Some(rollout) = state.app.rollout.take() else { return };
    let Rollout { report, members, .. } = *rollout;
    let invited = members.into_iter().filter(|member| member.round > 0);
    state.app.dismissed.extend(invited.map(|member| member.target));
    let report = DeploymentReport {
        state: ending,
        error,
        waiting_for: None,
        canary: None,
        plan_id: None,
        ..report
    };
    state.add_to_history(report, cx.now());
    releases::prune(cx, state);
}

async fn wake_all(cx: &Reader<'_>, members: &[Target]) -> Result<()> {
    let wakes: Vec<_> = members.iter().cloned().map(Wake::of).collect();
    let sends: Vec<_> = wakes.iter().map(|wake| cx.signals.wake(wake, Duration::ZERO)).collect();
    Ok(stream::iter(sends).buffer_unordered(PARALLEL).try_collect().await?)
}
