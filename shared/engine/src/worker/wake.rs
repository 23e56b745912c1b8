//! What a turn is for, and the wake-up that continues it.

use std::time::Duration;

use hotdrop_cloud::services::LONGEST_DELAY;
use hotdrop_protocol::{Target, command::Wake, policy::PolicyFile};
use hotdrop_store::state::TargetState;
use jiff::Timestamp;

use super::order::Order;
use crate::{
    Result,
    context::{Reader, Writer},
    intake::Upload,
    membership::Invitation,
};

/// Wake-ups switch off Lambda's loop detection. Past this many in a row, the schedule takes over.
const HOP_BUDGET: u32 = 5000;

/// A tick is the schedule's request for a drift check. No other turn stands in for it, so its
/// copies never merge. It is dropped after this many wake-ups, and the schedule asks again.
const TICK_HOP_BUDGET: u32 = 8;

#[derive(Clone, Copy, Default)]
pub struct Request<'a> {
    pub wake: Option<&'a Wake>,
    pub order: Option<&'a Order>,
    pub invitation: Option<Invitation<'a>>,
    /// The policy, if the caller has just read it.
    pub policy: Option<&'a PolicyFile>,
    /// How long to wait for another worker's lease.
    pub wait_for_lease: Duration,
    /// The stack and the drops are read beside the state, and not after it.
    pub expects_drops: bool,
    /// The keys that a nudge has named. With `expects_drops`, they are read beside the state too.
    pub named: &'a [String],
    pub uploads: &'a [Upload],
    /// When the turns that led to this one began to end in errors.
    pub failing_since: Option<Timestamp>,
}

impl Request<'_> {
    /// The wake-up, if it is the schedule's.
    pub(super) fn tick(&self) -> Option<&Wake> {
        self.wake.filter(|wake| wake.reconcile)
    }

    /// Whether the turn before it ended in an error.
    pub(super) fn is_retry(&self) -> bool {
        self.failing_since.is_some()
    }

    pub(super) fn failing_for(&self, cx: &Reader<'_>) -> Duration {
        self.failing_since.map_or(Duration::ZERO, |since| cx.since(since))
    }

    pub(super) fn next_wake(&self, target: &Target) -> Wake {
        let hops = self.wake.map_or(0, |wake| wake.hops + 1);
        Wake { hops, ..Wake::of(target.clone()) }
    }

    /// Passes on the schedule's request for a drift check, which this turn could not serve.
    pub(super) fn with_tick(&self, wake: Wake) -> Wake {
        let tick = self.tick().filter(|tick| tick.hops < TICK_HOP_BUDGET);
        let (reconcile, stagger) = tick.map_or((false, 0), |tick| (true, tick.stagger));
        Wake { reconcile, stagger, ..wake }
    }
}

/// Sends a wake-up for after `delay`, unless one that comes soon enough is already on its way.
pub async fn arrange_wake(
    cx: &Writer<'_>,
    state: &mut TargetState,
    request: Request<'_>,
    delay: Duration,
) -> Result<()> {
    let delay = delay.min(LONGEST_DELAY);
    let due = cx.now() + delay;
    let arrived = request.wake.and_then(|wake| wake.due);
    let on_its_way = state.wake_at.filter(|at| *at > cx.now() && Some(*at) != arrived);
    if on_its_way.is_none_or(|at| at > due + Duration::from_millis(500)) {
        // Turns that only poll run side by side. If each sent a wake-up, their number would never fall.
        cx.hold_lease().await?;
        send_wake(cx, Wake { due: Some(due), ..request.next_wake(cx.target) }, delay).await?;
        state.wake_at = Some(due);
    }
    Ok(())
}

pub async fn send_wake(cx: &Reader<'_>, wake: Wake, delay: Duration) -> Result<()> {
    if wake.hops > HOP_BUDGET {
        tracing::warn!(target = %wake.target, "out of wake-ups; the schedule will continue");
        return Ok(());
    }
    Ok(cx.signals.wake(&wake, delay).await?)
}
