//! Takes the commands that callers with a role have uploaded, and leaves them the answers.

use bytes::Bytes;
use hotdrop_cloud::{ErrorKind, objects::Condition};
use hotdrop_protocol::{access::RequestKey, release::ObjectRef};
use hotdrop_store::StoreError;
use serde_json::Value;

use crate::{Result, deployer::Deployer};

/// A request may be as large as the payload of a direct invocation.
const LARGEST_REQUEST: u64 = 6 << 20;

impl Deployer {
    /// The request's text. `None` if another worker has taken it, since S3 may send an event twice.
    pub async fn take_request(&self, key: &RequestKey, version: &str) -> Result<Option<Bytes>> {
        let bucket = self.installation.drop_bucket.clone();
        let object = ObjectRef { bucket, key: key.request(), version: Some(version.to_owned()) };
        let Some(request) = self.cloud.objects.get(&object, LARGEST_REQUEST).await? else {
            return Ok(None);
        };
        // The request is claimed by its key and not its version, since a caller that sends it again
        // makes a second version.
        let claim = hotdrop_archive::sha256(object.key.as_bytes()).hex();
        let (claim, worker) = (format!("transient/requests/{claim}"), self.cloud.clock.unique_id());
        let is_ours = match self.store.put_document(&claim, &worker, Condition::Absent).await {
            Ok(_) => true,
            // The claim may be our own, from a try whose reply was lost.
            Err(StoreError::Cloud(error)) if error.kind == ErrorKind::Stale => {
                let holder = self.store.document::<String>(&claim).await?;
                holder.is_some_and(|(holder, _)| holder == worker)
            }
            Err(error) => return Err(error.into()),
        };
        // A plan's request can hold secret parameters. Failing this, the lifecycle rule removes it.
        let _ = self.cloud.objects.delete(&object).await;
        Ok(is_ours.then_some(request.body))
    }

    pub async fn answer_request(&self, key: &RequestKey, answer: &Value) -> Result<()> {
        let (bucket, body) = (&self.installation.drop_bucket, answer.to_string().into());
        self.cloud.objects.put(bucket, &key.answer(), body, Condition::Always).await?;
        Ok(())
    }
}
