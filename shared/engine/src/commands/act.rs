//! Gets a command that acts into the target's journal, and stays a little for its outcome.

use std::time::Duration;

use hotdrop_protocol::{
    DeploymentId, ErrorCode, Target,
    report::{Caller, Failure, State},
};
use hotdrop_store::{activity::Activity, state::TargetState};
use hotdrop_waiters::{Pace, Verdict, poll};
use tokio::time::Instant;

use crate::{
    Error, Result,
    actions::Act,
    deployer::Deployer,
    worker::{self, Fate, Order, Request, Turn},
};

/// Longer than a lease, so that a worker that has died does not make a command fail.
const WAIT_FOR_LEASE: Duration = Duration::from_secs(25);

/// How long an answer is held back for the outcome. After that the caller follows the status.
const LINGER: Duration = Duration::from_secs(8);

impl Deployer {
    /// Answers the state, and the deployment that the act concerns. Without an act it only takes a turn.
    pub(super) async fn order(
        &self,
        target: &Target,
        act: Option<Act>,
        by: &Caller,
        deadline: Instant,
    ) -> Result<(TargetState, Option<DeploymentId>)> {
        let expects_drops = matches!(act, Some(Act::Rollback { .. }));
        let order = act.map(|act| Order::new(act, by.clone(), self.cloud.clock.unique_id()));
        let request = Request {
            order: order.as_ref(),
            wait_for_lease: WAIT_FOR_LEASE,
            expects_drops,
            ..Request::default()
        };
        let turn = match worker::take_turn(self, target, request, deadline).await {
            Turn::Taken(state) => Ok(*state),
            Turn::Interrupted { cause, .. } => Err(cause),
            Turn::Leased(_) | Turn::Outrun => Err(Failure::new(
                ErrorCode::Busy,
                format!("the deployer is busy with {target}; try again in a moment"),
            )),
        };
        let (state, acted_on) = match &order {
            Some(order) => self.answer(target, order, turn).await?,
            None => (turn?, None),
        };
        let is_busy = |state: &TargetState| is_busy(state, acted_on.as_ref());
        // A freeze holds once it is recorded, whatever is under way.
        if !is_busy(&state) || order.is_some_and(|order| matches!(order.act, Act::Freeze { .. })) {
            return Ok((state, acted_on));
        }
        let look = || async {
            Ok::<_, Error>(
                match worker::take_turn(self, target, Request::default(), deadline).await {
                    Turn::Taken(state) if is_busy(&state) => Verdict::Pending(Pace::Steady),
                    Turn::Leased(_) | Turn::Outrun => Verdict::Pending(Pace::Steady),
                    Turn::Taken(_) | Turn::Interrupted { .. } => Verdict::Done(()),
                },
            )
        };
        // The act is recorded and will be continued, so an error from here on is not the caller's.
        let _ = poll(LINGER.min(deadline.saturating_duration_since(Instant::now())), look).await;
        Ok((self.store.state(target).await.ok().flatten().unwrap_or(state), acted_on))
    }

    /// Works out the command's answer. That depends on whether the command was recorded, and not on
    /// how its turn ended.
    async fn answer(
        &self,
        target: &Target,
        order: &Order,
        turn: std::result::Result<TargetState, Failure>,
    ) -> Result<(TargetState, Option<DeploymentId>)> {
        if let (Fate::Sent(_), Err(_)) = (order.fate(), &turn)
            && let Ok(Some(state)) = self.store.state(target).await
        {
            order.is_in(&state);
        }
        match (order.fate(), turn) {
            (Fate::Refused(failure), _) | (Fate::Untried, Err(failure)) => Err(failure.into()),
            (Fate::Recorded(sent), turn) => Ok((turn.unwrap_or(*sent.state), sent.acted_on)),
            (Fate::Sent(_), Err(failure)) => {
                let message = format!("the command may or may not have been recorded: {failure}");
                Err(Error::refused(ErrorCode::OutcomeUnknown, message))
            }
            (Fate::Untried | Fate::Sent(_), Ok(_)) => {
                Err(Error::Inconsistent("a turn has ended without its command"))
            }
        }
    }
}

/// Whether work is under way that ends without a person, and that the command's outcome depends on.
fn is_busy(state: &TargetState, acted_on: Option<&DeploymentId>) -> bool {
    let has_ended = state.history.iter().any(|report| Some(&report.deployment) == acted_on);
    if has_ended && state.activity.is_housekeeping() {
        return false;
    }
    let is_moving = state.activity != Activity::Idle && !state.activity.awaits_approval();
    let shown = state.app.rollout.as_ref().map(|rollout| rollout.report.state);
    state.blocked.is_none()
        && (is_moving
            || shown.is_some_and(|shown| shown != State::AwaitingApproval)
            || state.queued_rollback.is_some()
            || !state.record.drift.detections.is_empty())
}
