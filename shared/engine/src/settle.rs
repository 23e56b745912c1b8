//! The settle: the change set that brings CloudFormation's record up to what was hotswapped.

use std::{ops::ControlFlow, time::Duration};

use hotdrop_protocol::{
    ErrorCode,
    policy::Policy,
    report::{Failure, State},
};
use hotdrop_store::{
    operation::{Purpose, StackOperation},
    record::{Record, Unsettled},
    state::TargetState,
    swap::SwapRun,
};
use jiff::Timestamp;

use crate::{
    Result,
    change_set::{self, Advance, Ending, Wishes},
    context::Writer,
    flow::Flow,
    notices, overlap,
};

/// The pauses before each further try. After the last, only a command or a deployment tries again.
const RETRY_AFTER: [Duration; 3] =
    [Duration::from_secs(30), Duration::from_secs(300), Duration::from_secs(1800)];

/// When the next try is due, if there is to be one.
pub fn due_at(unsettled: &Unsettled, policy: &Policy) -> Option<Timestamp> {
    if unsettled.requested {
        return Some(unsettled.last_change);
    }
    let quiet = policy.settle_after.0?;
    match unsettled.failed_at {
        Some(at) => Some(at + *RETRY_AFTER.get(unsettled.failures.saturating_sub(1) as usize)?),
        None => Some((unsettled.last_change + quiet).min(unsettled.since + policy.settle_within.0)),
    }
}

/// A settle that has waited for `settle_within` goes ahead of waiting drops.
pub fn is_overdue(unsettled: &Unsettled, policy: &Policy, now: Timestamp) -> bool {
    policy.settle_after.0.is_some()
        && unsettled.failures == 0
        && unsettled.since + policy.settle_within.0 <= now
}

/// Whether only a deployment can bring the stack's record up to the live release.
pub fn is_refused(record: &Record) -> bool {
    let code = record.settle_error.as_ref().map(|failure| &failure.code);
    record.unsettled.is_some()
        && matches!(code, Some(ErrorCode::SettleDestructive | ErrorCode::SettleRefused))
}

/// Does nothing if the stack is settled.
pub fn begin(state: &mut TargetState, now: Timestamp) {
    let Some(unsettled) = &mut state.record.unsettled else { return };
    unsettled.attempts += 1;
    let (name, live) = (&unsettled.deployment, state.record.live.clone());
    state.activity.begin_settle(StackOperation::new(
        Purpose::Settle,
        name,
        unsettled.attempts,
        live,
        now,
    ));
}

/// Has the settle discarded, unless it has been executed.
pub fn give_way(settle: &mut StackOperation) {
    if !settle.is_executed() {
        stop(settle);
    }
}

fn stop(settle: &mut StackOperation) {
    settle.stop = Some(Failure::new(ErrorCode::Superseded, "a deployment came first"));
}

/// Takes the settle one step further, and returns `Break` once it has ended in any way. `run` is a
/// hotswap beside the settle. That must end first, since the end of a settle brings everything into
/// line with the live release.
pub async fn advance(
    cx: &Writer<'_>,
    record: &mut Record,
    settle: &mut StackOperation,
    run: Option<&SwapRun>,
) -> Result<ControlFlow<Flow, Flow>> {
    let is_at_risk = settle.is_executed()
        && (!settle.overlap.swapped.is_empty()
            || cx.stack().await?.is_some_and(|stack| stack.status.starts_with("UPDATE_ROLLBACK")));
    let watch = match is_at_risk {
        true => overlap::keep_live(cx, record, settle, run).await?,
        false => Flow::Rest,
    };
    if run.is_some() || matches!(watch, Flow::Repair(_)) {
        return Ok(ControlFlow::Continue(watch));
    }
    // A rollback has returned to the stack's own release, so the settle is cancelled.
    // CloudFormation then goes back to that release, and leaves the aliases where they are.
    if record.live.as_ref() == record.recorded() && !record.divergence.lagging().is_empty() {
        stop(settle);
    }
    let looks_inside = record.unsettled.as_ref().is_none_or(|unsettled| !unsettled.nested_unseen);
    let wishes = Wishes { looks_inside, sets_topics: false };
    match change_set::advance(cx, record, settle, wishes).await? {
        Advance::Continues(flow) => {
            return Ok(ControlFlow::Continue(match (flow, watch) {
                (Flow::Wait(delay), Flow::Wait(other)) => Flow::Wait(delay.min(other)),
                (flow, _) => flow,
            }));
        }
        Advance::Made(release, list) => {
            change_set::check_settle(cx, record, &release, &list).await?;
            settle.overlap.writes = overlap::writes_of(&list, &release);
            change_set::accept(settle, cx.now());
        }
        Advance::CannotLookInside => {
            record.unsettled.iter_mut().for_each(|unsettled| unsettled.nested_unseen = true)
        }
        Advance::Ended(ending, repair) => {
            match ending {
                Ending::Succeeded => tracing::info!("settled"),
                Ending::Overtaken | Ending::Failed(State::Superseded, _) => {}
                Ending::Failed(_, failure) => {
                    // Its retries fail in the same way, and are no news.
                    if record.settle_error.as_ref() != Some(&failure) {
                        notices::of_failure(cx, "the settle failed", &failure).await;
                    }
                    note_failure(record, failure, cx.now());
                }
            }
            return Ok(ControlFlow::Break(Flow::after(repair)));
        }
    }
    Ok(ControlFlow::Continue(Flow::Again))
}

fn note_failure(record: &mut Record, failure: Failure, now: Timestamp) {
    tracing::warn!(error = failure.message, "the settle failed");
    record.settle_error = Some(failure);
    if let Some(unsettled) = &mut record.unsettled {
        unsettled.failures += 1;
        unsettled.failed_at = Some(now);
        unsettled.requested = false;
    }
}
