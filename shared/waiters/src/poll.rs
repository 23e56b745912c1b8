use std::time::Duration;

use tokio::time::{Instant, sleep};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict<T> {
    Pending(Pace),
    Done(T),
    /// Holds the service's reason.
    Failed(String),
}

/// How soon a thing is worth another look.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pace {
    /// About a second in all: an update of a zip function.
    Fast,
    /// Some seconds, under a low rate limit: a change set being made.
    Steady,
    /// Tens of seconds or minutes: an update of a VPC or image function, a snapshot.
    Slow,
}

impl Pace {
    fn pause(self, waited: Duration) -> Duration {
        let (shortest, longest) = match self {
            Self::Fast => (25, 250),
            Self::Steady => (100, 2000),
            Self::Slow => (1000, 5000),
        };
        // Growing with the wait keeps the overshoot a small part of the whole.
        let share = if self == Self::Fast { waited / 16 } else { waited / 2 };
        share.clamp(Duration::from_millis(shortest), Duration::from_millis(longest))
    }
}

/// Looks until the verdict is not pending, or until the next look would come after `patience`.
///
/// A verdict that is still pending is handed back, for the caller to continue after a wake-up.
pub async fn poll<T, E, F>(patience: Duration, mut look: impl FnMut() -> F) -> Result<Verdict<T>, E>
where
    F: Future<Output = Result<Verdict<T>, E>>,
{
    let start = Instant::now();
    loop {
        let asked = Instant::now();
        let verdict = look().await?;
        let Verdict::Pending(pace) = verdict else { return Ok(verdict) };
        // The time that the call took counts towards the pause, so a slow call does not delay the
        // next look further.
        let pause = pace.pause(start.elapsed()).saturating_sub(asked.elapsed());
        if start.elapsed() + pause > patience {
            return Ok(verdict);
        }
        sleep(pause).await;
    }
}

#[cfg(test)]
mod tests {
    use std::{convert::Infallible, future::ready};

    use super::*;

    async fn looks_within_five_seconds(pace: Pace) -> u32 {
        let (start, mut looks) = (Instant::now(), 0);
        let verdict = poll(Duration::from_secs(5), || {
            looks += 1;
            ready(Ok::<Verdict<()>, Infallible>(Verdict::Pending(pace)))
        });
        assert_eq!(verdict.await, Ok(Verdict::Pending(pace)));
        assert!(start.elapsed() <= Duration::from_secs(5));
        looks
    }

    #[tokio::test(start_paused = true)]
    async fn a_wait_ends_at_its_deadline_and_a_slow_one_looks_seldom() {
        assert!(looks_within_five_seconds(Pace::Fast).await > 40);
        assert!(looks_within_five_seconds(Pace::Slow).await <= 5);
    }

    #[tokio::test(start_paused = true)]
    async fn a_fast_wait_notices_the_end_soon() {
        let start = Instant::now();
        let verdict = poll(Duration::from_secs(5), || {
            let done = start.elapsed() >= Duration::from_secs(1);
            ready(Ok::<_, Infallible>(if done {
                Verdict::Done(())
            } else {
                Verdict::Pending(Pace::Fast)
            }))
        });
        assert_eq!(verdict.await, Ok(Verdict::Done(())));
        assert!(start.elapsed() < Duration::from_millis(1070));
    }
}
