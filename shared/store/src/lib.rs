//! Releases, journals and leases in S3, by conditional writes.
//!
//! What is stored here outlives the build that wrote it: see `docs/stored-format.md`.

pub mod activity;
pub mod app;
pub mod deployment;
pub mod divergence;
mod document;
mod journal;
pub mod operation;
pub mod record;
#[cfg(test)]
mod samples;
pub mod state;
pub mod swap;
pub mod transition;
mod v1;

use bytes::Bytes;
use hotdrop_cloud::{Cloud, CloudError, objects::Condition};
use hotdrop_protocol::{
    Target,
    policy::PolicyFile,
    release::{ObjectRef, Release},
};

pub use crate::{
    document::StoreError,
    journal::{Journal, LEASE, Lease, Opened},
};

pub type Result<T> = std::result::Result<T, StoreError>;

const POLICY_KEY: &str = "policy.json";

/// The state bucket.
#[derive(Clone)]
pub struct Store {
    cloud: Cloud,
    bucket: String,
}

impl Store {
    pub fn new(cloud: Cloud, bucket: String) -> Self {
        Self { cloud, bucket }
    }

    pub fn bucket(&self) -> &str {
        &self.bucket
    }

    pub const TARGETS: &str = "targets/";

    /// Where everything that is stored for a target lies.
    pub fn prefix(target: &Target) -> String {
        format!("{}{target}/", Self::TARGETS)
    }

    pub fn releases_prefix(target: &Target) -> String {
        format!("{}releases/", Self::prefix(target))
    }

    /// Copies of running code.
    pub fn code_prefix(target: &Target) -> String {
        format!("{}code/", Self::prefix(target))
    }

    pub fn release_key(target: &Target, id: &str) -> String {
        format!("{}{id}.json", Self::releases_prefix(target))
    }

    pub fn object(&self, key: &str) -> ObjectRef {
        ObjectRef { bucket: self.bucket.clone(), key: key.to_owned(), version: None }
    }

    pub async fn policy(&self) -> Result<PolicyFile> {
        if let Some((policy, _)) = self.document(POLICY_KEY).await? {
            return Ok(policy);
        }
        // A new bucket can report an existing object as missing. The built-in policy may allow what
        // the user's forbids, so the listing must confirm that there is none.
        let versions = self.cloud.objects.list_versions(&self.bucket, POLICY_KEY).await?;
        if versions.iter().any(|version| version.key == POLICY_KEY && version.is_current) {
            return Err(CloudError::not_served_yet().into());
        }
        Ok(PolicyFile::default())
    }

    pub async fn put_policy(&self, policy: &PolicyFile) -> Result<()> {
        // Read first, so that a newer build's policy is refused and not overwritten.
        if let Err(error @ StoreError::NewerFormat { .. }) = self.policy().await {
            return Err(error);
        }
        self.put(POLICY_KEY, document::encode(POLICY_KEY, policy)?).await
    }

    pub async fn release(&self, target: &Target, id: &str) -> Result<Release> {
        let key = Self::release_key(target, id);
        let found = self.document(&key).await?;
        found.map(|(release, _)| release).ok_or(StoreError::Missing { key })
    }

    /// A release is named by its content, so writing it needs no lease and is safe to repeat.
    pub async fn put_release(&self, target: &Target, id: &str, release: &Release) -> Result<()> {
        let key = Self::release_key(target, id);
        self.put(&key, document::encode(&key, release)?).await
    }

    pub async fn put(&self, key: &str, body: Bytes) -> Result<()> {
        self.cloud.objects.put(&self.bucket, key, body, Condition::Always).await?;
        Ok(())
    }
}
