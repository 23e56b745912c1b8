//! Handles an error that has ended a turn: arranges the retry and, for a stall, shows the target as
//! blocked.

use std::time::Duration;

use hotdrop_protocol::{
    command::Wake,
    report::{Blocked, Failure, Status},
};
use hotdrop_store::{Journal, StoreError, state::TargetState};
use jiff::Timestamp;

use super::{
    Turn,
    errors::{Handling, Stakes, blocked_by, explain_error, handling_of},
    observe::announce_block,
    wake::{Request, send_wake},
};
use crate::{Error, Result, context::Reader, intake, status};

/// Wake-ups try again for this long. After that the schedule does.
const RETRIED_BY_WAKE_UPS: Duration = Duration::from_secs(15 * 60);

/// A successor that is still at work changes the status faster than it can be put right.
const REPUBLISHES: u32 = 3;

const SHORTEST_PAUSE: Duration = Duration::from_secs(2);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

pub struct Interruption<'a> {
    pub cx: &'a Reader<'a>,
    pub request: Request<'a>,
    /// `None` if the state could not be read, or may have been lost and must not be replaced by an empty one.
    pub journal: Option<&'a Journal>,
    pub was_blocked: Option<&'a Blocked>,
    /// A wake-up for the end of this worker's lease is on its way.
    pub has_watchdog: bool,
}

impl Interruption<'_> {
    pub async fn by(&self, error: &Error) -> Turn {
        Turn::Interrupted {
            cause: explain_error(self.cx, error),
            continued: self.handle(error).await,
        }
    }

    /// It fails only if nobody has been told, and nothing is certain to try again.
    async fn handle(&self, error: &Error) -> Result<()> {
        let Self { cx, request, .. } = *self;
        let lasted = request.failing_for(cx);
        let delay = (lasted / 2).clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
        let wake =
            Wake { failing_since: Some(self.failing_since()), ..request.next_wake(cx.target) };
        // Each failing turn must leave one wake-up, or their number would grow with every round.
        let needs_wake = !(self.has_watchdog && request.is_retry());
        if handling_of(error, Stakes::HalfDone, lasted) == Handling::Retry {
            tracing::warn!(%error, "will try again");
            if matches!(error, Error::Store(StoreError::LeaseLost)) {
                // A status of ours may have landed over the successor's.
                let _ = republish(cx).await;
            } else {
                self.release_as_saved().await;
            }
            return if needs_wake {
                send_wake(cx, request.with_tick(wake), delay).await
            } else {
                Ok(())
            };
        }

        tracing::error!(%error, "the target is blocked");
        let shown = self.show_block(explain_error(cx, error), delay).await;
        self.release_as_saved().await;
        if needs_wake
            && lasted < RETRIED_BY_WAKE_UPS
            && shown.as_ref().is_ok_and(|goes_on| *goes_on)
        {
            // If this wake-up cannot be sent, the schedule tries again.
            let _ = send_wake(cx, wake, delay).await;
        }
        shown.map(drop)
    }

    fn failing_since(&self) -> Timestamp {
        self.request.failing_since.unwrap_or(self.cx.now())
    }

    /// Leaves the target as a crash would, but without making the next worker wait for the lease.
    async fn release_as_saved(&self) {
        if let Some(journal) = self.journal
            && journal.is_held().await
        {
            let mut state = journal.saved_state().await;
            state.activity.mark_uncertain();
            state.failing_since = Some(self.failing_since());
            // If this fails too, the lease runs out by itself.
            let _ = journal.release(&state).await;
        }
    }

    /// Puts the cause in the state if that can be written, and in the published status in any case.
    /// Answers whether this worker's line of retries goes on.
    async fn show_block(&self, cause: Failure, delay: Duration) -> Result<bool> {
        let Self { cx, request, .. } = *self;
        let published = match status::published(cx).await {
            Err(error) if error.is_retryable() && self.journal.is_none() => return Ok(true),
            published => published.ok().flatten(),
        };
        let shown = published.as_ref().and_then(|status| status.blocked.as_ref());
        let earlier = self.was_blocked.or(shown);
        // Each upload starts retries of its own. Those that find the block just confirmed by others end here.
        let recently = match request.tick() {
            Some(_) => LONGEST_PAUSE + SHORTEST_PAUSE,
            None if request.is_retry() => delay / 3,
            None => Duration::ZERO,
        };
        if self.is_as_shown(shown).await
            && shown.is_some_and(|shown| cx.since(shown.checked_at) < recently)
        {
            return Ok(false);
        }
        let blocked = blocked_by(cause, earlier, cx.now());
        let is_new = earlier.is_none_or(|earlier| earlier.since != blocked.since);
        let mut state = match self.journal {
            Some(journal) => journal.saved_state().await,
            None => TargetState::default(),
        };
        // The drops that wait are shown too, if the bucket can be listed.
        let is_listed = intake::note_queued_drops(cx, &mut state).await.is_ok();
        let is_known =
            published.is_some() || state.record.live.is_some() || state.deployments_begun > 0;
        if !is_known && state.queued.is_empty() && (is_listed || !request.expects_drops) {
            // Nothing was ever dropped here, so there is no target to show as blocked.
            return Ok(false);
        }
        state.blocked = Some(blocked.clone());
        state.status_stale = true;
        let (status, is_recorded) = match (self.journal, &published) {
            (Some(journal), _) => match journal.save(&state).await {
                // Another worker has the target, and will meet the cause or get past it.
                Err(StoreError::LeaseLost) => return Ok(true),
                saved => (status::of(cx.target, &state), saved.is_ok()),
            },
            (None, last) => {
                let last =
                    last.clone().unwrap_or_else(|| status::of(cx.target, &TargetState::default()));
                (Status { blocked: Some(blocked.clone()), ..last }, false)
            }
        };
        let is_published = status::publish(cx, &status).await;
        if is_new {
            announce_block(cx, Some(&blocked)).await;
        }
        if !is_recorded {
            is_published?;
        }
        Ok(is_new || request.tick().is_none())
    }

    /// False if this turn has got somewhere, and so has lifted the block that the status may still show.
    async fn is_as_shown(&self, shown: Option<&Blocked>) -> bool {
        match self.journal {
            Some(journal) if journal.is_held().await => {
                journal.saved_state().await.blocked.as_ref() == shown
            }
            _ => true,
        }
    }
}

/// Whether a turn still sends a watchdog, which in a line of retries is the next retry.
pub fn is_worth_watching(cx: &Reader<'_>, request: Request<'_>) -> bool {
    request.failing_for(cx) < RETRIED_BY_WAKE_UPS
}

/// Corrects the published status, for a worker that has lost the lease. Its write may land late
/// too, so it checks again afterwards.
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
