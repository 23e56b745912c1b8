//! What the state bucket holds about one resource, under `providers/resources/`.

use std::time::Duration;

use hotdrop_cloud::{ErrorKind, objects::Condition};
use hotdrop_store::{Store, StoreError};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::{Properties, ProviderError, Result, wire::Object};

const MOST_ATTEMPTS: u32 = 4;
const RETRY: Duration = Duration::from_millis(200);

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(tag = "state", rename_all = "snake_case")]
pub enum Record {
    /// Never made, or deleted.
    #[default]
    Absent,
    /// That request may have sent `create`, and has recorded no answer.
    Creating {
        request: String,
    },
    Exists(Box<Resource>),
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Resource {
    /// The provider's own id.
    pub id: String,
    /// As they were last applied.
    pub properties: Properties,
    /// What `check` made of them.
    pub inputs: Object,
    pub outs: Object,
    /// A write was begun and not confirmed, so even the same inputs need an `update`.
    pub in_doubt: bool,
    /// Why it did not initialise.
    pub reasons: Vec<String>,
    /// The physical id of the last replacement that was begun.
    pub successor: Option<String>,
}

impl Resource {
    /// The protocol's `olds`.
    pub fn state(&self) -> Object {
        self.inputs.clone().into_iter().chain(self.outs.clone()).collect()
    }
}

/// A record, and where it lies.
pub struct Slot<'a> {
    store: &'a Store,
    key: String,
    pub record: Record,
    /// Whether the bucket held a record when the slot was opened, even one that says `Absent`.
    pub is_stored: bool,
}

impl<'a> Slot<'a> {
    pub async fn open(store: &'a Store, physical_id: &str) -> Result<Self> {
        // A physical id that is not one of ours may hold any character.
        let is_plain = physical_id.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'-');
        let name = if is_plain { physical_id.to_owned() } else { digest(&[physical_id]) };
        let key = format!("providers/resources/{name}.json");
        let found = persistently(|| store.document(&key)).await?;
        let is_stored = found.is_some();
        let record = found.map(|(record, _)| record).unwrap_or_default();
        Ok(Self { store, key, record, is_stored })
    }

    pub fn resource(&self) -> Option<Resource> {
        match &self.record {
            Record::Exists(resource) => Some(Resource::clone(resource)),
            Record::Absent | Record::Creating { .. } => None,
        }
    }

    pub fn existing(&self) -> Result<Resource> {
        self.resource().ok_or(ProviderError::NoRecord)
    }

    /// Needs no condition: the target's lease and the request's claim leave one writer, and what a
    /// provider has done must be recorded whatever was written meanwhile.
    pub async fn save(&mut self, record: Record) -> Result<()> {
        persistently(|| self.store.put_document(&self.key, &record, Condition::Always)).await?;
        self.record = record;
        Ok(())
    }

    pub async fn put_in_doubt(&mut self) -> Result<Resource> {
        let mut resource = self.existing()?;
        if !std::mem::replace(&mut resource.in_doubt, true) {
            self.keep(&resource).await?;
        }
        Ok(resource)
    }

    pub async fn keep(&mut self, resource: &Resource) -> Result<()> {
        self.save(Record::Exists(Box::new(resource.clone()))).await
    }
}

/// Retries a call through a short fault, since CloudFormation does not send its request twice.
pub async fn persistently<T, F>(call: impl Fn() -> F) -> hotdrop_store::Result<T>
where
    F: Future<Output = hotdrop_store::Result<T>>,
{
    for attempt in 1..MOST_ATTEMPTS {
        match call().await {
            Err(StoreError::Cloud(error)) if error.kind == ErrorKind::Transient => {}
            result => return result,
        }
        tokio::time::sleep(RETRY * attempt).await;
    }
    call().await
}

/// 32 hex digits.
pub fn digest(parts: &[&str]) -> String {
    hex::encode(&Sha256::digest(parts.join("\n"))[..16])
}
