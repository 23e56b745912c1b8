//! Tells the deployer of a drop, which S3's event does only a second or more later.

use std::time::{Duration, Instant};

use hotdrop_protocol::{Target, nudge};

use crate::{Client, Result};

/// S3's own event arrives after about this long, so a slower nudge is of no use.
const WORTH_WAITING: Duration = Duration::from_secs(1);

/// The least time that a nudge takes to have the deployer list the drops.
const DELIVERY: Duration = Duration::from_millis(25);

/// Uploads a small drop and nudges at the same time, since the nudge has the longer way to go.
pub async fn along_with<T>(
    client: &Client,
    target: &Target,
    keys: &[&str],
    upload: impl Future<Output = Result<T>>,
) -> Result<T> {
    let upload = async { (upload.await, Instant::now()) };
    let ((uploaded, landed), nudged) = futures::join!(upload, send(client, target, keys));
    if uploaded.is_ok() && nudged.is_some_and(|nudged| nudged + DELIVERY < landed) {
        send(client, target, keys).await;
    }
    uploaded
}

/// Returns the time at which EventBridge accepted the nudge. A failure is ignored: S3's event still
/// comes, and many callers lack the right.
pub async fn send(client: &Client, target: &Target, keys: &[&str]) -> Option<Instant> {
    let detail = nudge::detail(keys);
    let (source, detail_type) = (nudge::source(&client.stack.name), nudge::detail_type(target));
    let sent = client.aws.put_event(&source, &detail_type, &detail);
    tokio::time::timeout(WORTH_WAITING, sent).await.ok()?.ok().map(|()| Instant::now())
}
