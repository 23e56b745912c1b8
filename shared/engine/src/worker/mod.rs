//! A worker: one invocation that takes a turn at a target.

mod errors;
mod go_ahead;
mod interruption;
mod knock;
mod lost_state;
mod members;
mod observe;
mod order;
mod pass;
mod perform;
mod turn;
mod wake;

use std::{
    mem::take,
    sync::atomic::{AtomicBool, Ordering},
    time::Duration,
};

use futures::future::OptionFuture;
use hotdrop_protocol::{Target, command::Wake, policy::PolicyFile, report::Failure};
use hotdrop_store::{Lease, Opened, StoreError, state::TargetState};
use tokio::time::{Instant, sleep};
use tracing::Instrument;

pub use self::{
    errors::{blocked_by, explain_error},
    observe::METRICS_TARGET,
    order::{Fate, Order},
    wake::Request,
};
use self::{
    interruption::Interruption, lost_state::recover_lost_state, turn::Session, wake::send_wake,
};
use crate::{
    Error, Result,
    actions::Act,
    context::{Reader, View, Writer},
    deployer::Deployer,
    intake::{self, Upload},
    membership,
};

/// Left at the end of an invocation for writing the journal.
const WIND_DOWN: Duration = Duration::from_secs(10);

/// Why a target is looked at. It is only a hint: what happens follows from the state.
#[derive(Clone, Debug)]
pub enum Trigger {
    /// Holds the uploaders that S3's event names.
    Upload(Vec<Upload>),
    /// Holds the keys that the uploader has just written, relative to the target.
    Nudge(Vec<String>),
    StackEvent,
    Wake(Wake),
}

pub enum Turn {
    Taken(Box<TargetState>),
    /// Another worker has the target. Its lease is unknown if it has only just written first.
    Leased(Option<Lease>),
    /// A worker that began from the same state has written first. It sees all that this wake-up would.
    Outrun,
    /// An error has ended it. `continued` fails if nothing is certain to try again.
    Interrupted {
        cause: Failure,
        continued: Result<()>,
    },
}

pub fn deadline_within(time_limit: Duration) -> Instant {
    Instant::now() + time_limit.saturating_sub(WIND_DOWN).max(time_limit / 2)
}

impl Deployer {
    /// Does all that can be done for a target now, and sees to it that the rest is continued.
    ///
    /// An error means that nothing is certain to continue it.
    pub async fn advance(
        &self,
        target: &Target,
        trigger: Trigger,
        time_limit: Duration,
    ) -> Result<()> {
        let request = match &trigger {
            Trigger::Wake(wake) => Request {
                wake: Some(wake),
                failing_since: wake.failing_since,
                ..Request::default()
            },
            // Every stack in the account sends events.
            Trigger::StackEvent if matches!(self.store.state(target).await, Ok(None)) => {
                return Ok(());
            }
            _ => Request {
                wait_for_lease: Duration::from_millis(1500),
                expects_drops: matches!(trigger, Trigger::Upload(_) | Trigger::Nudge(_)),
                uploads: if let Trigger::Upload(uploads) = &trigger { uploads } else { &[] },
                named: if let Trigger::Nudge(keys) = &trigger { keys } else { &[] },
                ..Request::default()
            },
        };
        let deadline = deadline_within(time_limit);
        let turn = take_turn(self, target, request, deadline).await;
        if !matches!(turn, Turn::Taken(_)) {
            intake::leave_uploaders(&self.store, request.uploads).await;
        }
        let lease = match turn {
            Turn::Taken(_) | Turn::Outrun => return Ok(()),
            Turn::Interrupted { continued, .. } => return continued,
            Turn::Leased(lease) => lease,
        };
        let (behind, until) = lease.map(|lease| (lease.holder, lease.until)).unzip();
        // A worker that has begun since this wake-up last looked sees all that it would. Without this,
        // doubled wake-ups would multiply for as long as the target is busy.
        let waited_for =
            request.wake.filter(|wake| !wake.reconcile).and_then(|wake| wake.behind.as_ref());
        if waited_for.zip(behind.as_ref()).is_some_and(|(then, now)| then != now) {
            return Ok(());
        }
        // The holder may be past the point where it would notice this event.
        let cx = Reader::new(self, target, PolicyFile::default(), "", deadline);
        let backoff = Duration::from_secs(1 << request.wake.map_or(0, |wake| wake.hops.min(4)));
        let failing_since = request.failing_since;
        let wake = request.with_tick(Wake { failing_since, behind, ..request.next_wake(target) });
        send_wake(&cx, wake, until.map_or(Duration::ZERO, |until| cx.until(until)).min(backoff))
            .await
    }
}

pub async fn take_turn(
    deployer: &Deployer,
    target: &Target,
    request: Request<'_>,
    deadline: Instant,
) -> Turn {
    let give_up = (Instant::now() + request.wait_for_lease).min(deadline);
    let mut looks_ahead = request.expects_drops;
    let mut knocked_at = None;
    let mut takes_lease = false;
    loop {
        let span = tracing::info_span!("pass", %target, deployment = tracing::field::Empty);
        let turn =
            try_turn(deployer, target, request, take(&mut looks_ahead), takes_lease, deadline);
        match Box::pin(turn).instrument(span).await {
            Turn::Leased(lease) if Instant::now() < give_up => {
                let is_urgent = request.expects_drops
                    || request.order.is_some()
                    || request.invitation.is_some();
                if let Some(lease) = lease.filter(|lease| is_urgent && lease.gives_way)
                    && knocked_at.as_ref() != Some(&lease.holder)
                {
                    // If the knock is lost, this worker waits as it would for a deployment.
                    let _ = deployer.store.knock(&lease).await;
                    knocked_at = Some(lease.holder);
                }
                // Without the lease, it could lose each race with the worker that it has waited for.
                takes_lease = knocked_at.is_some() || request.order.is_some();
                sleep(Duration::from_millis(50)).await;
            }
            turn => return turn,
        }
    }
}

async fn try_turn(
    deployer: &Deployer,
    target: &Target,
    mut request: Request<'_>,
    looks_ahead: bool,
    takes_lease: bool,
    deadline: Instant,
) -> Turn {
    let begun = deployer.cloud.clock.now();
    let view =
        OptionFuture::from(looks_ahead.then(|| View::ahead(deployer, target, request.named)));
    let policy = async {
        match request.policy {
            Some(policy) => Ok(policy.clone()),
            None => deployer.store.policy().await,
        }
    };
    let (opened, policy, view) = futures::join!(deployer.store.open(target), policy, view);
    // A policy that cannot be read ends the turn below, before the built-in one is acted on.
    let policy_file = policy.as_ref().cloned().unwrap_or_default();
    let (journal, mut state, abandoned) = match opened {
        Ok(Opened::Free { journal, state, abandoned }) => (journal, *state, abandoned),
        Ok(Opened::Leased(lease)) => return Turn::Leased(Some(lease)),
        Err(error) => {
            let cx = Reader::new(deployer, target, policy_file, "", deadline);
            let unopened = Interruption {
                cx: &cx,
                request,
                journal: None,
                was_blocked: None,
                has_watchdog: false,
            };
            return unopened.by(&error.into()).await;
        }
    };
    // Any other error is met again at the first write, where it is dealt with.
    if takes_lease
        && journal.exists().await
        && matches!(journal.hold().await, Err(StoreError::LeaseLost))
    {
        return Turn::Leased(None);
    }
    let cx =
        Writer::new(Reader::new(deployer, target, policy_file, &state.salt, deadline), &journal);
    // Discard the view if another worker wrote the state after we read it: it would hide that worker's changes.
    if let Some(view) = view
        && journal.was_at_rest(begun).await
    {
        cx.set_view(view);
    }
    if abandoned {
        state.activity.mark_uncertain();
    }
    let known_to_app = membership::news(&state);
    let (blocked, failing_since) = (state.blocked.take(), state.failing_since.take());
    // A watchdog wake-up is sent before its turn meets any error, so only the state can say since
    // when turns have failed.
    if request.wake.is_some() && request.tick().is_none() {
        request.failing_since = request.failing_since.or(failing_since);
    }
    let (was_blocked, has_watchdog) = (blocked.as_ref(), &AtomicBool::new(false));
    let interruption = |journal| Interruption {
        cx: &cx,
        request,
        journal,
        was_blocked,
        has_watchdog: has_watchdog.load(Ordering::Relaxed),
    };
    if !journal.exists().await {
        let is_import = request.order.is_some_and(|order| matches!(order.act, Act::Import { .. }));
        match recover_lost_state(&cx, &mut state, is_import).await {
            Ok(()) => journal.start_from(state.clone()).await,
            Err(Error::Store(StoreError::LeaseLost)) => return Turn::Leased(None),
            Err(error) => return interruption(None).by(&error).await,
        }
    }
    // The state names this wake-up as on its way, so another worker would rely on it and send none
    // of its own.
    let is_awaited =
        request.wake.is_some_and(|wake| wake.due.is_some() && wake.due == state.wake_at);
    let session = Session {
        deployer,
        cx: &cx,
        journal: &journal,
        request,
        was_blocked,
        abandoned,
        has_watchdog,
    };
    match session.work(state, policy.map(drop).map_err(Error::from)).await {
        Ok(state) => {
            if request.invitation.is_none() && membership::news(&state) != known_to_app {
                members::tell_app(deployer, &state).await;
            }
            Turn::Taken(Box::new(state))
        }
        // A rival wrote first, and this worker has changed nothing.
        Err(Error::Store(StoreError::LeaseLost)) if !journal.is_held().await => {
            // The rival may be the worker whose lease has run out, and which began long before this one.
            let is_covered =
                !abandoned && !is_awaited && request.wake.is_some() && request.tick().is_none();
            if is_covered { Turn::Outrun } else { Turn::Leased(None) }
        }
        Err(error) => interruption(Some(&journal)).by(&error).await,
    }
}
