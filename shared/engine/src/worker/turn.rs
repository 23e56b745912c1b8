//! One worker's turn under the lease: the pass, its heartbeat, the published status and the events.

use std::{
    sync::atomic::{AtomicBool, Ordering},
    time::Duration,
};

use hotdrop_protocol::report::{Blocked, Status};
use hotdrop_store::{Journal, LEASE, state::TargetState};
use tokio::sync::{mpsc, watch};

use super::{
    interruption::is_worth_watching,
    observe::{Changes, announce, announce_block, take_readings},
    pass::{Pass, Paused, Subscribers},
    wake::{Request, arrange_wake, send_wake},
};
use crate::{Error, Result, context::Writer, deployer::Deployer, status};

const HEARTBEAT: Duration = Duration::from_secs(2);

pub struct Session<'a> {
    pub deployer: &'a Deployer,
    pub cx: &'a Writer<'a>,
    pub journal: &'a Journal,
    pub request: Request<'a>,
    pub was_blocked: Option<&'a Blocked>,
    /// The last worker let its lease run out.
    pub abandoned: bool,
    pub has_watchdog: &'a AtomicBool,
}

impl Session<'_> {
    /// Announcements go out beside the work, so that a slow bus holds up neither it nor the lease.
    /// `policy` fails if the policy could not be read.
    pub async fn work(&self, state: TargetState, policy: Result<()>) -> Result<TargetState> {
        let (changes, mut announcements) = mpsc::unbounded_channel();
        let announcing = async {
            while let Some(report) = announcements.recv().await {
                announce(self.cx, report).await;
            }
        };
        let changes = Changes::since(self.cx.target, &state, changes);
        futures::join!(self.work_under_lease(state, policy, changes), announcing).0
    }

    async fn work_under_lease(
        &self,
        state: TargetState,
        policy: Result<()>,
        changes: Changes,
    ) -> Result<TargetState> {
        let Self { cx, journal, request, was_blocked, .. } = *self;
        // A worker that could not write the state has left its block only in the published status.
        let mut shown_block = None;
        if request.is_retry() && was_blocked.is_none() {
            shown_block =
                status::published(cx).await.ok().flatten().and_then(|status| status.blocked);
        }
        let (statuses, saves) = watch::channel(None);
        let pass = Pass::new(
            self.deployer,
            cx,
            journal,
            state,
            request,
            Subscribers { statuses, changes },
        );
        // The pass drops its sender as it ends, which stops the heartbeat after any status write in flight.
        let pass = async { Ok(Box::pin(pass.run(policy, was_blocked)).await) };
        let (paused, published) = futures::try_join!(pass, self.heartbeat(saves))?;
        let Paused { mut state, delay, mut changes } = paused?;
        // A command that was refused, as an import can be, leaves no state where there was none.
        if !journal.exists().await && request.order.is_some() && state.queued.is_empty() {
            return Ok(state);
        }
        // A wake-up that a later one has replaced sends no successor if it did nothing. Otherwise
        // two chains of wake-ups could run side by side for ever.
        let is_superseded = request
            .wake
            .and_then(|wake| wake.due)
            .is_some_and(|due| state.wake_at.is_some_and(|later| due < later && later <= cx.now()));
        let has_done_nothing = !journal.is_held().await && state == journal.saved_state().await;
        if let Some(delay) = delay.filter(|_| !(is_superseded && has_done_nothing)) {
            arrange_wake(cx, &mut state, request, delay).await?;
        }
        let shown_block = self.publish(&mut state, published).await?.or(shown_block);
        if self.abandoned || journal.is_held().await || state != journal.saved_state().await {
            journal.release(&state).await?;
        }
        changes.note(cx.target, &state);
        let since = |blocked: Option<&Blocked>| blocked.map(|blocked| blocked.since);
        if since(state.blocked.as_ref()) != since(was_blocked.or(shown_block.as_ref())) {
            announce_block(cx, state.blocked.as_ref()).await;
        }
        if request.tick().is_some() && state.record.live.is_some() && !cx.target.is_app() {
            take_readings(cx, &state);
        }
        Ok(state)
    }

    /// Brings the published status up to the state. Answers a block that only that status showed.
    async fn publish(
        &self,
        state: &mut TargetState,
        mut published: Option<Status>,
    ) -> Result<Option<Blocked>> {
        let Self { cx, journal, request, .. } = *self;
        let (saved, status) = (journal.saved_state().await, status::of(cx.target, state));
        let mut is_behind = saved.status_stale || status != status::of(cx.target, &saved);
        // The status is written unconditionally. A dead worker may have overwritten it, or a worker
        // that could not write the state may have marked it as blocked.
        let may_differ = request.tick().is_some() || request.is_retry();
        if !is_behind && may_differ {
            published = status::published(cx).await?;
            is_behind =
                published.as_ref().map_or(state.deployments_begun > 0, |found| *found != status);
        }
        if is_behind {
            if *state != saved {
                state.status_stale = true;
                journal.save(state).await?;
            }
            if published.as_ref() != Some(&status) {
                cx.hold_lease().await?;
                status::publish(cx, &status).await?;
            }
            state.status_stale = false;
        }
        Ok(published.and_then(|published| published.blocked))
    }

    /// Runs beside the pass, so that neither the lease nor the status waits for it or slows it.
    /// Answers the last status that it published.
    async fn heartbeat(
        &self,
        mut saves: watch::Receiver<Option<Status>>,
    ) -> Result<Option<Status>> {
        let cx = self.cx;
        let mut published = None;
        let mut is_watched = !is_worth_watching(cx, self.request);
        loop {
            if matches!(tokio::time::timeout(HEARTBEAT, saves.changed()).await, Ok(Err(_))) {
                return Ok(published);
            }
            if !self.journal.is_held().await {
                continue;
            }
            // This is the watchdog. If this worker dies, the wake-up finds its lease expired and
            // continues the work.
            let (wake, delay) = (self.request.next_wake(cx.target), LEASE + Duration::from_secs(1));
            let set_watchdog = async {
                if !is_watched && send_wake(cx, wake, delay).await.is_ok() {
                    self.has_watchdog.store(true, Ordering::Relaxed);
                    is_watched = true;
                }
            };
            let publish = async {
                cx.hold_lease().await?;
                let status = saves.borrow_and_update().clone();
                if let Some(status) = status.filter(|status| published.as_ref() != Some(status)) {
                    published = status::publish(cx, &status).await.is_ok().then_some(status);
                }
                Ok::<_, Error>(())
            };
            futures::join!(set_watchdog, publish).1?;
        }
    }
}
