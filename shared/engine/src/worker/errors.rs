//! The one policy for errors: each ends as a retry, a failure or a stall.

use std::time::Duration;

use hotdrop_protocol::{
    command::Wake,
    report::{Blocked, Failure, Status},
};
use hotdrop_store::{Journal, StoreError, state::TargetState};
use jiff::Timestamp;

use super::{
    observe::announce_block,
    wake::{Request, send_wake},
};
use crate::{Error, Result, context::Reader, intake, status};

/// An error that a retry could fix counts as a stall once it has lasted this long.
const LONGEST_RETRY: Duration = Duration::from_secs(5 * 60);

/// Wake-ups try again for this long. After that the schedule does.
const RETRIED_BY_WAKE_UPS: Duration = Duration::from_secs(15 * 60);

/// A successor that is still at work changes the status faster than it can be put right.
const REPUBLISHES: u32 = 3;

#[derive(Debug, PartialEq, Eq)]
pub enum Handling {
    /// The turn ends as a crash would, and a wake-up tries again.
    Retry,
    /// The work ends with this error, and the target goes on.
    Fail,
    /// As a retry, and the target is shown as blocked until one succeeds.
    Stall,
}

/// `can_fail` says that the work may be given up. `lasted` is how long turns have ended in errors.
pub fn handling_of(error: &Error, can_fail: bool, lasted: Duration) -> Handling {
    match error {
        Error::Store(StoreError::LeaseLost) => Handling::Retry,
        _ if error.is_retryable() && lasted < LONGEST_RETRY => Handling::Retry,
        Error::Refused(_) | Error::Cloud(_) if can_fail && !error.is_retryable() => Handling::Fail,
        _ => Handling::Stall,
    }
}

/// The cause and its remedy, fit to show.
pub fn explain_error(cx: &Reader<'_>, error: &Error) -> Failure {
    let remedy = match error {
        Error::Refused(failure) => return failure.clone(),
        Error::Cloud(error) | Error::Store(StoreError::Cloud(error)) => {
            return cx.failure_of(error);
        }
        Error::Store(_) => "",
        _ => "; `hotdrop doctor` checks the installation, and a newer hotdrop may have the fix",
    };
    Failure::new(error.code(), format!("{error}{remedy}"))
}

pub fn blocked_by(cause: Failure, earlier: Option<&Blocked>, now: Timestamp) -> Blocked {
    let earlier = earlier.filter(|earlier| earlier.cause.code == cause.code);
    Blocked { cause, since: earlier.map_or(now, |earlier| earlier.since), checked_at: now }
}

/// Deals with an error that has ended a turn. `journal` is `None` if the state could not be read.
///
/// It fails only if nobody has been told, and nothing is certain to try again.
pub async fn after_error(
    cx: &Reader<'_>,
    journal: Option<&Journal>,
    request: Request<'_>,
    was_blocked: Option<&Blocked>,
    error: &Error,
) -> Result<()> {
    let failing_since = request.wake.and_then(|wake| wake.failing_since).unwrap_or(cx.now());
    let lasted = cx.since(failing_since);
    let delay = (lasted / 2).clamp(Duration::from_secs(2), Duration::from_secs(30));
    let wake = Wake { failing_since: Some(failing_since), ..request.next_wake(cx.target) };
    if handling_of(error, false, lasted) == Handling::Retry {
        tracing::warn!(%error, "will try again");
        if matches!(error, Error::Store(StoreError::LeaseLost)) {
            // A status of ours may have landed over the successor's.
            let _ = republish(cx).await;
        } else {
            release_as_saved(journal).await;
        }
        return send_wake(cx, request.with_tick(wake), delay).await;
    }

    tracing::error!(%error, "the target is blocked");
    let stall = Stall { cx, journal, request, was_blocked, delay };
    let shown = stall.show(explain_error(cx, error)).await;
    release_as_saved(journal).await;
    if lasted < RETRIED_BY_WAKE_UPS && shown.as_ref().is_ok_and(|needs_wake| *needs_wake) {
        // The schedule stands behind this wake-up.
        let _ = send_wake(cx, wake, delay).await;
    }
    shown.map(drop)
}

/// Leaves the target as a crash would, but without making the next worker wait for the lease.
async fn release_as_saved(journal: Option<&Journal>) {
    if let Some(journal) = journal
        && journal.is_held().await
    {
        let mut state = journal.saved_state().await;
        state.activity.mark_uncertain();
        // If this fails too, the lease runs out by itself.
        let _ = journal.release(&state).await;
    }
}

/// For a worker without the lease. Its write may land late too, so it looks again afterwards.
async fn republish(cx: &Reader<'_>) -> Result<()> {
    for _ in 0..REPUBLISHES {
        let Some(state) = cx.store.state(cx.target).await? else { break };
        let status = status::of(cx.target, &state);
        if status::published(cx).await?.as_ref() == Some(&status) {
            break;
        }
        status::publish(cx, &status).await?;
    }
    Ok(())
}

struct Stall<'a> {
    cx: &'a Reader<'a>,
    journal: Option<&'a Journal>,
    request: Request<'a>,
    was_blocked: Option<&'a Blocked>,
    delay: Duration,
}

impl Stall<'_> {
    /// Puts the cause in the state if that can be written, and in the published status in any case.
    /// Answers whether this worker should send the wake-up that tries again.
    async fn show(&self, cause: Failure) -> Result<bool> {
        let Self { cx, request, .. } = *self;
        let published = status::published(cx).await.ok().flatten();
        let earlier =
            self.was_blocked.or(published.as_ref().and_then(|status| status.blocked.as_ref()));
        let is_fresh = earlier.is_some_and(|earlier| cx.since(earlier.checked_at) < self.delay / 3);
        // Each upload starts wake-ups of its own. Only those that show the stall go on.
        if is_fresh
            && request.is_retry()
            && published.as_ref().is_some_and(|status| status.blocked.is_some())
        {
            return Ok(false);
        }
        let blocked = blocked_by(cause, earlier, cx.now());
        let is_new = earlier.is_none_or(|earlier| earlier.since != blocked.since);
        let mut is_recorded = false;
        let status = match self.state_to_show(published.is_some()).await {
            Some((journal, mut state)) => {
                if !journal.exists().await && state.queued.is_empty() && !request.expects_drops {
                    // Nothing was ever dropped here, so there is no target to show as blocked.
                    return Ok(false);
                }
                state.blocked = Some(blocked.clone());
                state.status_stale = true;
                match journal.save(&state).await {
                    // Another worker has the target, and will meet the cause or get past it.
                    Err(StoreError::LeaseLost) => return Ok(true),
                    saved => is_recorded = saved.is_ok(),
                }
                status::of(cx.target, &state)
            }
            None => {
                let last = published
                    .clone()
                    .unwrap_or_else(|| status::of(cx.target, &TargetState::default()));
                Status { blocked: Some(blocked.clone()), ..last }
            }
        };
        let shown = status::publish(cx, &status).await;
        if is_new {
            announce_block(cx, Some(&blocked)).await;
        }
        if is_recorded { Ok(()) } else { shown }?;
        Ok(is_new || request.tick().is_none())
    }

    /// `None` if the state cannot be read, or has been lost and must not be replaced by an empty one.
    async fn state_to_show(&self, has_status: bool) -> Option<(&Journal, TargetState)> {
        let journal = self.journal?;
        if has_status && !journal.exists().await {
            return None;
        }
        let mut state = journal.saved_state().await;
        // The drops that wait are shown too, if the bucket can be listed.
        let _ = intake::note_queued_drops(self.cx, &mut state).await;
        Some((journal, state))
    }
}

#[cfg(test)]
mod tests {
    use hotdrop_cloud::{CloudError, ErrorKind};
    use hotdrop_protocol::ErrorCode;

    use super::{Handling::*, *};

    #[test]
    fn each_error_is_retried_or_fails_or_stalls() {
        let aws = |kind| Error::Cloud(CloudError::new(kind, "Call", "Code", ""));
        let damaged = || Error::Store(StoreError::Missing { key: String::new() });
        let (new, old) = (Duration::ZERO, LONGEST_RETRY);
        for (error, can_fail, lasted, expected) in [
            (aws(ErrorKind::Transient), true, new, Retry),
            (aws(ErrorKind::Transient), true, old, Stall),
            (aws(ErrorKind::Denied), true, new, Fail),
            (aws(ErrorKind::Denied), false, new, Stall),
            (Error::refused(ErrorCode::NoStack, ""), true, new, Fail),
            (damaged(), true, new, Stall),
            (Error::Inconsistent(""), true, new, Stall),
            (StoreError::LeaseLost.into(), false, old, Retry),
        ] {
            assert_eq!(
                handling_of(&error, can_fail, lasted),
                expected,
                "{error:?} after {lasted:?}"
            );
        }
    }
}
