//! Shares Lambda's rate limits: within a process by pacing, and between processes by giving way.

use std::{
    num::NonZeroU32,
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use aws_config::retry::RetryConfig;
use aws_sdk_lambda::{
    config::{
        ConfigBag, Intercept, RuntimeComponents,
        interceptors::BeforeDeserializationInterceptorContextRef,
    },
    error::BoxError,
};
use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use tokio::{
    sync::RwLock,
    time::{Instant, sleep, sleep_until},
};

/// For this long after a throttle, the calls that can wait are held back in favour of the urgent
/// ones.
const GIVE_WAY_FOR: Duration = Duration::from_millis(1500);
const SPARE_CALL_PAUSE: Duration = Duration::from_millis(30);

pub struct Pacer {
    shared: DefaultDirectRateLimiter,
    get_function: DefaultDirectRateLimiter,
    /// Each ordinary call holds this while it waits for its turn.
    queue: RwLock<()>,
    pub throttles: Throttles,
}

impl Pacer {
    pub fn new() -> Self {
        let limiter = |per_minute, burst| {
            let count = |count| NonZeroU32::new(count).unwrap_or(NonZeroU32::MIN);
            RateLimiter::direct(Quota::per_minute(count(per_minute)).allow_burst(count(burst)))
        };
        // The limits are 15 and 100 a second, and the rest of the account needs a little too.
        Self {
            shared: limiter(890, 14),
            get_function: limiter(5400, 80),
            queue: RwLock::new(()),
            throttles: Throttles::default(),
        }
    }

    pub async fn shared_call(&self) {
        let _waiting = self.queue.read().await;
        self.shared.until_ready().await;
    }

    pub async fn get_function(&self) {
        self.get_function.until_ready().await;
    }

    /// Waits for the turn of a call that is not urgent. All other calls go first, such as those
    /// that move the aliases of an app's other members.
    pub async fn spare_call(&self) {
        let last = *self.throttles.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(last) = last {
            sleep_until(last + GIVE_WAY_FOR).await;
        }
        while self.queue.try_write().is_err() || self.shared.check().is_err() {
            sleep(SPARE_CALL_PAUSE).await;
        }
    }
}

/// For the two calls that make code live. With long pauses, the limit would go unused between them.
pub fn eager_retries() -> RetryConfig {
    RetryConfig::standard()
        .with_max_attempts(16)
        .with_initial_backoff(Duration::from_millis(150))
        .with_max_backoff(Duration::from_millis(300))
}

/// Notes when this process was last throttled, which the SDK's retries would hide.
#[derive(Clone, Debug, Default)]
pub struct Throttles(Arc<Mutex<Option<Instant>>>);

impl Intercept for Throttles {
    fn name(&self) -> &'static str {
        "Throttles"
    }

    fn read_after_transmit(
        &self,
        context: &BeforeDeserializationInterceptorContextRef<'_>,
        _: &RuntimeComponents,
        _: &mut ConfigBag,
    ) -> Result<(), BoxError> {
        if context.response().status().as_u16() == 429 {
            *self.0.lock().unwrap_or_else(PoisonError::into_inner) = Some(Instant::now());
        }
        Ok(())
    }
}
