//! S3.

use std::{collections::BTreeMap, path::Path};

use async_trait::async_trait;
use bytes::Bytes;
use hotdrop_protocol::{CodeHash, Secret, Target, release::ObjectRef};
use jiff::Timestamp;

use crate::Result;

#[derive(Clone, Debug)]
pub struct ObjectInfo {
    /// `None` in a bucket that keeps no versions.
    pub version: Option<String>,
    pub etag: String,
    pub size: u64,
    /// Base64. Present only if S3 holds a SHA-256 of the whole object.
    pub sha256: Option<CodeHash>,
    /// The target for which a deployer copied this object. Only `head` fills it in.
    pub copied_for: Option<Target>,
    /// Its `x-amz-meta-*`, without that prefix.
    pub metadata: BTreeMap<String, String>,
}

#[derive(Clone, Debug)]
pub struct Object {
    pub info: ObjectInfo,
    /// Empty if the object is larger than was asked for.
    pub body: Bytes,
}

#[derive(Clone, Debug)]
pub struct ObjectVersion {
    pub key: String,
    pub version: String,
    pub modified: Timestamp,
    pub is_current: bool,
    /// The key has been deleted since this version was written, whatever was uploaded after that.
    pub is_deleted: bool,
}

#[derive(Clone, Copy, Debug)]
pub enum Condition<'a> {
    Always,
    Absent,
    Matches(&'a str),
}

#[derive(Clone, Copy, Debug)]
pub enum Access {
    Read,
    Write,
}

/// Reads answer `None` for an object that does not exist.
#[async_trait]
pub trait Objects: Send + Sync {
    async fn head(&self, object: &ObjectRef) -> Result<Option<ObjectInfo>>;

    async fn get(&self, object: &ObjectRef, max_size: u64) -> Result<Option<Object>>;

    /// Hands the object to `sink` piece by piece, so that its size does not matter.
    async fn stream(
        &self,
        object: &ObjectRef,
        sink: &mut (dyn for<'c> FnMut(&'c [u8]) + Send),
    ) -> Result<Option<ObjectInfo>>;

    /// A condition that does not hold is `Stale`, except that `Matches` on a missing key is `NotFound`.
    async fn put(
        &self,
        bucket: &str,
        key: &str,
        body: Bytes,
        condition: Condition<'_>,
    ) -> Result<ObjectInfo>;

    /// Marks the copy as made for `target`. Does nothing if the destination exists.
    async fn copy_if_absent(&self, from: &ObjectRef, to: &ObjectRef, target: &Target)
    -> Result<()>;

    /// Streams a file from disk. Given its base64 `sha256`, S3 checks the upload and keeps the hash.
    async fn put_file(
        &self,
        bucket: &str,
        key: &str,
        path: &Path,
        sha256: Option<&str>,
    ) -> Result<ObjectInfo>;

    /// A URL that lets whoever has it do this one thing, for as long as a build may last.
    async fn presign(&self, object: &ObjectRef, access: Access) -> Result<Secret>;

    /// Stores what a pre-signed URL serves.
    async fn save_download(&self, url: &str, bucket: &str, key: &str) -> Result<()>;

    /// Every version but delete markers; each key's newest first.
    async fn list_versions(&self, bucket: &str, prefix: &str) -> Result<Vec<ObjectVersion>>;

    /// The names that stand between `prefix` and the next `/`.
    async fn list_folders(&self, bucket: &str, prefix: &str) -> Result<Vec<String>>;

    async fn delete(&self, object: &ObjectRef) -> Result<()>;
}
