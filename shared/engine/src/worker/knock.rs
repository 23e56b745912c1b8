//! Housekeeping gives up the lease to a drop or command that knocks.

use std::time::Duration;

use hotdrop_store::{Journal, activity::Activity};
use tokio::time::{Instant, sleep_until};

use crate::{context::Reader, next::Work};

/// The longest that a knock goes unheard. Each look is one read from S3.
const LISTENING_PAUSE: Duration = Duration::from_millis(400);

/// The next wake-up is delayed by this much, so that the worker that knocked gets the lease first.
pub const HEAD_START: Duration = Duration::from_secs(1);

/// Whether this work can be left for a later turn at any point.
pub fn can_wait(work: Work, activity: &Activity) -> bool {
    match work {
        Work::Continue => activity.is_housekeeping(),
        Work::CleanUp => true,
        _ => false,
    }
}

pub struct Listener<'a> {
    journal: &'a Journal,
    next_look: Instant,
}

impl<'a> Listener<'a> {
    pub fn new(journal: &'a Journal) -> Self {
        Self { journal, next_look: Instant::now() + LISTENING_PAUSE }
    }

    /// Does the work, and ends the turn's time if someone knocks meanwhile.
    pub async fn during<T>(&mut self, cx: &Reader<'_>, work: impl Future<Output = T>) -> T {
        let listen = async {
            while !cx.is_giving_way() {
                sleep_until(self.next_look).await;
                // A knock that cannot be read only leaves the other waiting for the turn's end.
                if self.journal.is_held().await && self.journal.has_knock().await.unwrap_or(false) {
                    cx.give_way();
                }
                self.next_look = Instant::now() + LISTENING_PAUSE;
            }
            std::future::pending().await
        };
        tokio::select! {
            biased;
            done = work => done,
            never = listen => never,
        }
    }
}
