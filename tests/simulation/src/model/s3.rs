//! Versioned buckets with conditional writes.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use bytes::Bytes;
use hotdrop_cloud::{
    ErrorKind, Result,
    objects::{Condition, ObjectInfo, ObjectVersion},
};
use hotdrop_protocol::{drop_key::PROOFS, release::ObjectRef};
use jiff::Timestamp;

use super::{
    DROP_BUCKET, Defect, Event, World,
    build::{Build, Package},
    error, take_one,
};

#[derive(Clone, Default)]
pub struct Buckets {
    /// By bucket and key, oldest first.
    keys: BTreeMap<(String, String), Vec<Entry>>,
    /// Every write, deleted or not, for the checks.
    pub written: Vec<Arc<Stored>>,
    /// As in a new bucket, so many of the next reads of keys that end in this text find nothing.
    pub misses: (u32, &'static str),
}

#[derive(Clone)]
enum Entry {
    Object(Arc<Stored>),
    DeleteMarker,
}

pub struct Stored {
    pub bucket: String,
    pub key: String,
    pub version: String,
    pub modified: Timestamp,
    /// By the world's clock, which is finer than S3's.
    pub at: Duration,
    pub sha256: String,
    pub body: Bytes,
    pub build: Option<Build>,
}

impl Entry {
    fn object(&self) -> Option<&Arc<Stored>> {
        match self {
            Self::Object(stored) => Some(stored),
            Self::DeleteMarker => None,
        }
    }
}

impl Stored {
    /// Equal content has an equal ETag, as in S3. Uploaders send no checksum, and a commit of their own with each object.
    pub fn info(&self) -> ObjectInfo {
        ObjectInfo {
            version: Some(self.version.clone()),
            etag: format!("\"{}\"", &self.sha256[..16]),
            size: self.body.len() as u64,
            sha256: None,
            copied_for: None,
            metadata: [("commit".to_owned(), format!("of-{}", self.version))].into(),
        }
    }

    pub fn package(&self) -> Option<Package> {
        let (sha256, zip) = (self.sha256.clone(), self.body.clone());
        Some(Package { build: self.build?, sha256, zip, image: None })
    }

    pub fn text(&self) -> std::borrow::Cow<'_, str> {
        String::from_utf8_lossy(&self.body)
    }
}

pub fn current(bucket: &str, key: &str) -> ObjectRef {
    ObjectRef { bucket: bucket.to_owned(), key: key.to_owned(), version: None }
}

impl Buckets {
    pub fn find(&self, object: &ObjectRef) -> Option<&Arc<Stored>> {
        let entries = self.keys.get(&(object.bucket.clone(), object.key.clone()))?;
        match &object.version {
            Some(version) => {
                entries.iter().filter_map(Entry::object).find(|found| found.version == *version)
            }
            None => entries.last()?.object(),
        }
    }

    pub fn read(&mut self, object: &ObjectRef) -> Option<&Arc<Stored>> {
        let (count, ending) = &mut self.misses;
        let is_missed = object.key.ends_with(*ending) && take_one(count);
        self.find(object).filter(|_| !is_missed)
    }

    /// What an object held, even if it has been deleted since.
    pub fn once_held(&self, object: &ObjectRef) -> Option<&Arc<Stored>> {
        self.written.iter().rfind(|stored| {
            (&stored.bucket, &stored.key) == (&object.bucket, &object.key)
                && object.version.as_ref().is_none_or(|version| *version == stored.version)
        })
    }

    pub fn list_versions(&self, bucket: &str, prefix: &str) -> Vec<ObjectVersion> {
        let mut listed = Vec::new();
        for (_, entries) in self.under(bucket, prefix) {
            for (age, entry) in entries.iter().rev().enumerate() {
                listed.extend(entry.object().map(|stored| ObjectVersion {
                    key: stored.key.clone(),
                    version: stored.version.clone(),
                    modified: stored.modified,
                    is_current: age == 0,
                    is_deleted:
                        entries.iter().rev().take(age).any(|newer| newer.object().is_none()),
                }));
            }
        }
        listed
    }

    pub fn list_folders(&self, bucket: &str, prefix: &str) -> Vec<String> {
        let folders: BTreeSet<_> = self
            .under(bucket, prefix)
            .filter(|(_, entries)| matches!(entries.last(), Some(Entry::Object(_))))
            .filter_map(|(key, _)| Some(key[prefix.len()..].split_once('/')?.0.to_owned()))
            .collect();
        folders.into_iter().collect()
    }

    pub fn delete(&mut self, object: &ObjectRef) {
        let entries = self.keys.entry((object.bucket.clone(), object.key.clone())).or_default();
        match &object.version {
            Some(version) => {
                entries.retain(|entry| entry.object().is_none_or(|found| found.version != *version))
            }
            None => entries.push(Entry::DeleteMarker),
        }
    }

    fn under(&self, bucket: &str, prefix: &str) -> impl Iterator<Item = (&str, &[Entry])> {
        self.keys
            .iter()
            .filter(move |((name, key), _)| name == bucket && key.starts_with(prefix))
            .map(|((_, key), entries)| (key.as_str(), entries.as_slice()))
    }
}

impl World {
    pub fn put_object(
        &mut self,
        bucket: &str,
        key: &str,
        body: Bytes,
        condition: Condition<'_>,
    ) -> Result<ObjectInfo> {
        match (condition, self.s3.find(&current(bucket, key))) {
            (Condition::Always, _) => {}
            (Condition::Absent, found) => self.fence(found.is_none())?,
            (Condition::Matches(etag), Some(found)) => self.fence(found.info().etag == etag)?,
            (Condition::Matches(_), None) => return Err(no_such_key()),
        }
        let stored = Arc::new(Stored {
            bucket: bucket.to_owned(),
            key: key.to_owned(),
            // Version ids say nothing of their order.
            version: format!("{:012x}", self.random.u64(..1 << 48)),
            modified: Timestamp::from_second(self.timestamp().as_second()).unwrap(),
            at: self.now,
            sha256: hotdrop_archive::sha256(&body).base64(),
            build: body.starts_with(b"PK").then(|| Build::unzip(&body)).flatten(),
            body,
        });
        if self.defect == Some(Defect::LosesStatuses) && key.starts_with("status/") {
            return Ok(stored.info());
        }
        let entries = self.s3.keys.entry((bucket.to_owned(), key.to_owned())).or_default();
        entries.push(Entry::Object(stored.clone()));
        self.s3.written.push(stored.clone());
        if let Some(event) = notification(key).filter(|_| bucket == DROP_BUCKET) {
            self.emit(event);
        }
        Ok(stored.info())
    }

    pub fn copy_if_absent(&mut self, from: &ObjectRef, bucket: &str, key: &str) -> Result<()> {
        if self.s3.find(&current(bucket, key)).is_none() {
            let body = self.s3.find(from).ok_or_else(no_such_key)?.body.clone();
            self.put_object(bucket, key, body, Condition::Always)?;
        }
        Ok(())
    }
}

/// Only the prefixes of targets send notifications, so the deployer's own writes start nothing.
fn notification(key: &str) -> Option<Event> {
    if let Some(token) = key.strip_prefix(PROOFS) {
        return token.parse().ok().map(Event::Proof);
    }
    let target = match key.splitn(3, '/').collect::<Vec<_>>()[..] {
        [kind @ ("stacks" | "functions" | "apps"), name, _] => format!("{kind}/{name}"),
        ["self", ..] => "self".to_owned(),
        _ => return None,
    };
    target.parse().ok().map(Event::Upload)
}

fn no_such_key() -> hotdrop_cloud::CloudError {
    error(ErrorKind::NotFound, "NoSuchKey", "The specified key does not exist.")
}
