//! What can go wrong with a call or an event, and how often.

use std::time::Duration;

use super::Shared;

/// The SDK gives up an attempt after this long.
pub const ATTEMPT_TIMEOUT: Duration = Duration::from_secs(10);

/// What keeps a call that comes late from doing harm.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Guard {
    Read,
    /// `If-Match`, `If-None-Match` or a `RevisionId`.
    Fence,
    /// AWS offers nothing, so hotdrop relies on such a call landing within the SDK's timeout.
    Unguarded,
}

/// Kills the worker that makes one call of a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stop {
    pub call: usize,
    pub side: Side,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    Before,
    After,
}

/// Chances in a thousand.
#[derive(Clone, Copy, Debug)]
pub struct Faults {
    pub kills: u32,
    pub errors: u32,
    pub stalls: u32,
    /// Of each of an event's troubles: doubled, late, lost.
    pub events: u32,
}

impl Faults {
    pub const NONE: Self = Self { kills: 0, errors: 0, stalls: 0, events: 0 };
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mishap {
    Killed(Side),
    /// Or failed in another way before it had any effect.
    Throttled,
    ReplyLost,
    /// The reply was lost, and the SDK sent the request again.
    Repeated,
    Stalled,
    /// The SDK gave up on the request, which lands after all.
    LandsLate,
}

pub struct Fate {
    pub there: Duration,
    pub back: Duration,
    pub mishap: Option<Mishap>,
}

impl Shared {
    /// Answers the call's number too.
    pub(super) fn next_fate(&mut self, guard: Guard) -> (Fate, usize) {
        self.calls.push(guard);
        let number = self.calls.len();
        let (random, faults) = (&mut self.world.random, self.faults);
        let mut fate = Fate {
            there: Duration::from_millis(random.u64(10..80)),
            back: Duration::ZERO,
            mishap: self.stop.filter(|s| s.call == number).map(|s| Mishap::Killed(s.side)),
        };
        // Reads are most of the calls, and the least of the trouble.
        let roll = random.u32(..if guard == Guard::Read { 3000 } else { 1000 });
        if roll < faults.kills {
            fate.mishap = random.choice([Side::Before, Side::After]).map(Mishap::Killed);
        } else if roll < faults.kills + faults.errors {
            fate.mishap = random.choice([Mishap::Throttled, Mishap::ReplyLost, Mishap::Repeated]);
        } else if roll < faults.kills + faults.errors + faults.stalls {
            let longest = random.choice([25_000, 60_000, 400_000]).unwrap();
            let stall = Duration::from_millis(random.u64(16_000..longest));
            fate.mishap = Some(Mishap::Stalled);
            match (random.u8(..3), guard) {
                (0, _) => fate.back = stall,
                (_, Guard::Unguarded) => fate.there = Duration::from_millis(random.u64(..10_000)),
                (1, Guard::Fence) => (fate.there, fate.mishap) = (stall, Some(Mishap::LandsLate)),
                _ => fate.there = stall,
            }
        }
        (fate, number)
    }

    /// After how long each copy of an event arrives.
    pub fn delivery_delays(&mut self) -> Vec<Duration> {
        let (random, chance) = (&mut self.world.random, self.faults.events);
        let copies = match random.u32(..1000) {
            roll if roll < chance => 0,
            roll if roll < 2 * chance => 2,
            _ => 1,
        };
        let delay = |_| {
            let longest = if random.u32(..1000) < chance { 150_000 } else { 900 };
            Duration::from_millis(random.u64(100..longest))
        };
        (0..copies).map(delay).collect()
    }
}
