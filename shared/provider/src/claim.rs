//! Makes a request that is delivered twice act once. Claims lie under `providers/requests/`.

use std::time::Duration;

use hotdrop_cloud::objects::Condition;
use hotdrop_store::StoreError;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use tokio::time::{Instant, sleep};

use crate::{CustomResourceResponse, Providers, Result, record::persistently};

const POLL: Duration = Duration::from_millis(500);

#[derive(Serialize, Deserialize)]
#[serde(tag = "state", rename_all = "snake_case")]
enum Claim {
    /// Its holder has answered or died by `until`.
    Held {
        holder: String,
        until: Timestamp,
    },
    Answered(Box<CustomResourceResponse>),
}

fn key(token: &str) -> String {
    format!("providers/requests/{token}.json")
}

impl Providers {
    /// Waits for another delivery's answer, or returns `None` once the request is this one's.
    pub(crate) async fn claim(
        &self,
        token: &str,
        deadline: Instant,
    ) -> Result<Option<CustomResourceResponse>> {
        let (key, clock) = (key(token), &self.cloud.clock);
        let me = clock.unique_id();
        loop {
            let found = persistently(|| self.store.document(&key)).await?;
            let condition = match &found {
                None => Condition::Absent,
                Some((Claim::Answered(response), _)) => return Ok(Some(*response.clone())),
                // The write took effect, though its answer was lost.
                Some((Claim::Held { holder, .. }, _)) if *holder == me => return Ok(None),
                Some((Claim::Held { until, .. }, etag)) if *until <= clock.now() => {
                    Condition::Matches(etag)
                }
                Some(_) => {
                    sleep(POLL).await;
                    continue;
                }
            };
            let left = deadline.saturating_duration_since(Instant::now());
            let until = clock.now().checked_add(left).unwrap_or(Timestamp::MAX);
            let claim = Claim::Held { holder: me.clone(), until };
            match self.store.put_document(&key, &claim, condition).await {
                Ok(_) => return Ok(None),
                Err(StoreError::Cloud(error)) if error.is_retryable() => sleep(POLL).await,
                Err(error) => return Err(error.into()),
            }
        }
    }

    /// If this fails, the resource's record still keeps a later delivery from acting again.
    pub(crate) async fn remember(&self, token: &str, response: &CustomResourceResponse) {
        let (key, answered) = (key(token), Claim::Answered(Box::new(response.clone())));
        let written = persistently(|| self.store.put_document(&key, &answered, Condition::Always));
        if let Err(error) = written.await {
            tracing::warn!(%error, "the answer to a request was not recorded");
        }
    }
}
