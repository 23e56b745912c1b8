//! What a piece of work asks for when it returns.

use std::{collections::BTreeSet, time::Duration};

use hotdrop_protocol::{ResourcePath, Target};
use hotdrop_store::{app::Duty, swap::SwapRun};
use jiff::Timestamp;

use crate::context::Reader;

#[derive(Clone, Debug, PartialEq)]
pub enum Flow {
    /// The state has moved on, so the next work is chosen anew.
    Again,
    /// This work can do nothing for this long, unless an event comes.
    Wait(Duration),
    /// This work can do nothing until an event comes.
    Rest,
    /// This repair interrupts whatever is in hand.
    Repair(Box<SwapRun>),
    /// The deployment waits for a settle.
    SettleFirst,
    /// The deployment waits until housekeeping has finished with these resources. If the set is
    /// empty, it waits for the housekeeping's end.
    Held(BTreeSet<ResourcePath>),
    /// These members of the app each need a turn. If all have had one for that duty, the app waits.
    Turns { due: Vec<(Target, Duty)>, or_wait: Duration },
}

impl Flow {
    /// Looks again the less often, the longer the wait has lasted. An event usually comes first.
    pub fn look_later(cx: &Reader<'_>, since: Timestamp) -> Self {
        Self::Wait(Self::pause_after(cx, since))
    }

    pub fn pause_after(cx: &Reader<'_>, since: Timestamp) -> Duration {
        (cx.since(since) / 3).clamp(Duration::from_secs(1), Duration::from_secs(30))
    }

    pub fn after(repair: Option<Box<SwapRun>>) -> Self {
        repair.map_or(Self::Again, Self::Repair)
    }
}
