//! Documents that belong to no target, and so are fenced by their own ETag and not by a lease.

use hotdrop_cloud::objects::Condition;
use serde::{Serialize, de::DeserializeOwned};

use crate::{Result, Store, document};

impl Store {
    /// A document and its ETag.
    pub async fn document<T: DeserializeOwned>(&self, key: &str) -> Result<Option<(T, String)>> {
        self.read(key).await
    }

    /// Answers the new ETag. A condition that does not hold is a `Stale` cloud error.
    pub async fn put_document(
        &self,
        key: &str,
        content: &(impl Serialize + Sync),
        condition: Condition<'_>,
    ) -> Result<String> {
        let body = document::encode(key, content)?;
        Ok(self.cloud.objects.put(&self.bucket, key, body, condition).await?.etag)
    }
}
