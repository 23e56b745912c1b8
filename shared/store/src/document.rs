//! The envelope that gives each stored document its format version.

use bytes::Bytes;
use hotdrop_cloud::{CloudError, objects::Condition};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::{Result, Store, v1};

const NEWEST_READABLE: u32 = 4;

const LARGEST_DOCUMENT: u64 = 128 << 20;

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error(transparent)]
    Cloud(#[from] CloudError),
    #[error("another worker has written this target's state")]
    LeaseLost,
    #[error(
        "{key} in the state bucket has format {format}, and this build reads up to {NEWEST_READABLE}; \
         install a newer hotdrop"
    )]
    NewerFormat { key: String, format: u32 },
    // Serde's own message could quote a stored secret.
    #[error(
        "{key} in the state bucket is damaged at line {line}, column {column}; \
         restore its previous version"
    )]
    Damaged { key: String, line: usize, column: usize },
    #[error("{key} in the state bucket is damaged: {why}; restore its previous version")]
    Contradictory { key: String, why: &'static str },
    #[error("{key} is missing from the state bucket; restore its last version")]
    Missing { key: String },
}

#[derive(Serialize, Deserialize)]
struct Envelope<T> {
    format: u32,
    content: T,
}

#[derive(Deserialize)]
struct FormatOnly {
    format: u32,
}

pub(crate) fn encode(key: &str, content: &impl Serialize) -> Result<Bytes> {
    encode_as(v1::FORMAT, key, content)
}

pub(crate) fn encode_as(format: u32, key: &str, content: &impl Serialize) -> Result<Bytes> {
    let encoded = serde_json::to_vec(&Envelope { format, content });
    encoded.map(Bytes::from).map_err(|error| damaged(key, &error))
}

pub(crate) fn decode<T: DeserializeOwned>(key: &str, body: &[u8]) -> Result<T> {
    let envelope = serde_json::from_slice::<Envelope<T>>(body);
    let format = match &envelope {
        Ok(envelope) => envelope.format,
        Err(_) => serde_json::from_slice::<FormatOnly>(body).map_err(|e| damaged(key, &e))?.format,
    };
    if format > NEWEST_READABLE {
        return Err(StoreError::NewerFormat { key: key.to_owned(), format });
    }
    Ok(envelope.map_err(|e| damaged(key, &e))?.content)
}

fn damaged(key: &str, error: &serde_json::Error) -> StoreError {
    StoreError::Damaged { key: key.to_owned(), line: error.line(), column: error.column() }
}

impl Store {
    /// A document and its ETag.
    pub async fn document<T: DeserializeOwned>(&self, key: &str) -> Result<Option<(T, String)>> {
        let Some(object) = self.cloud.objects.get(&self.object(key), LARGEST_DOCUMENT).await?
        else {
            return Ok(None);
        };
        Ok(Some((decode(key, &object.body)?, object.info.etag)))
    }

    /// Writes a document that no lease protects, and returns its new ETag. A condition that fails
    /// is a `Stale` cloud error.
    pub async fn put_document(
        &self,
        key: &str,
        content: &(impl Serialize + Sync),
        condition: Condition<'_>,
    ) -> Result<String> {
        let body = encode(key, content)?;
        Ok(self.cloud.objects.put(&self.bucket, key, body, condition).await?.etag)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_newer_format_is_refused_whatever_its_content() {
        let decoded = decode::<u8>("k", br#"{"format": 5, "other": []}"#);
        assert!(matches!(decoded, Err(StoreError::NewerFormat { format: 5, .. })));
    }

    #[test]
    fn damage_is_reported_without_the_text() {
        let error = decode::<u8>("k", br#"{"format": 1, "content": "hunter2"}"#).unwrap_err();
        assert!(!format!("{error} {error:?}").contains("hunter2"));
    }
}
