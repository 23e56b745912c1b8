//! Reads, hashes and checks objects.

use std::io::{Seek, Write};

use hotdrop_archive::{Expectation, SEARCH_PATH_VARIABLES, Sha256};
use hotdrop_cloud::{CloudError, objects::ObjectInfo};
use hotdrop_plan::CodeSlot;
use hotdrop_protocol::{
    CodeHash, ErrorCode,
    release::{Artifact, ObjectRef, TemplateFile},
};
use hotdrop_template::limits::MAX_BYTES;
use tempfile::SpooledTempFile;

use crate::{Error, Result, context::Reader, error::ok_unless_retryable};

/// No zip that is larger can meet Lambda's limit on unzipped code.
const LARGEST_PACKAGE: u64 = hotdrop_archive::MAX_UNZIPPED_BYTES;

/// A larger package is inspected on disk.
const PACKAGE_IN_MEMORY: usize = 8 << 20;

pub fn missing(object: &ObjectRef) -> Error {
    Error::refused(
        ErrorCode::MissingObject,
        format!("{:?} does not exist; upload it first", object.key),
    )
}

/// A new bucket can answer that an object is missing although it lists it. That is worth a retry.
async fn confirm_absence<T>(
    cx: &Reader<'_>,
    object: &ObjectRef,
    found: Option<T>,
) -> hotdrop_cloud::Result<Option<T>> {
    let is_dropped = object.bucket == cx.installation.drop_bucket
        && object.key.starts_with(&cx.target.drop_prefix());
    if found.is_some() || !is_dropped {
        return Ok(found);
    }
    let versions = cx.objects.list_versions(&object.bucket, &object.key).await?;
    let is_listed = versions.iter().filter(|entry| entry.key == object.key).any(|entry| {
        object.version.as_ref().map_or(entry.is_current, |version| *version == entry.version)
    });
    if is_listed {
        return Err(CloudError::not_served_yet());
    }
    Ok(None)
}

pub async fn read_text(cx: &Reader<'_>, object: &ObjectRef) -> Result<TemplateFile> {
    // UTF-16 takes two bytes where the limit counts one.
    let largest = 2 * MAX_BYTES as u64;
    let found = match cx.read_ahead(object).filter(|found| !found.body.is_empty()) {
        Some(found) => found,
        None => {
            let found = cx.objects.get(object, largest).await?;
            confirm_absence(cx, object, found).await?.ok_or_else(|| missing(object))?
        }
    };
    let name = object.key.rsplit('/').next().unwrap_or_default().to_owned();
    let refuse =
        |cause: String| Error::refused(ErrorCode::InvalidTemplate, format!("{name}: {cause}"));
    if found.info.size > largest {
        return Err(refuse(format!(
            "it has {} bytes, and CloudFormation allows at most 1 MB",
            found.info.size
        )));
    }
    let text = hotdrop_template::decode(&found.body).map_err(|error| refuse(error.to_string()))?;
    Ok(TemplateFile { name, text: text.into() })
}

/// A copy of an object, on disk unless it is small.
pub async fn download(cx: &Reader<'_>, object: &ObjectRef) -> Result<(Artifact, SpooledTempFile)> {
    let mut hash = Sha256::new();
    let mut copy = SpooledTempFile::new(PACKAGE_IN_MEMORY);
    let (mut size, mut written) = (0, Ok(()));
    let mut sink = |piece: &[u8]| {
        size += piece.len() as u64;
        if size <= LARGEST_PACKAGE && written.is_ok() {
            hash.update(piece);
            written = copy.write_all(piece);
        }
    };
    let info = cx.objects.stream(object, &mut sink).await?;
    let info = confirm_absence(cx, object, info).await?.ok_or_else(|| missing(object))?;
    written?;
    if size > LARGEST_PACKAGE {
        return Err(invalid_package(
            object,
            format!("it has {size} bytes, and Lambda allows at most {LARGEST_PACKAGE} unzipped"),
        ));
    }
    copy.rewind()?;
    Ok((artifact(object, info, hash.finish().base64().into()), copy))
}

fn invalid_package(object: &ObjectRef, cause: impl std::fmt::Display) -> Error {
    Error::refused(ErrorCode::InvalidPackage, format!("{:?}: {cause}", object.key))
}

/// A dropped zip, hashed, and checked against each function or layer that is to use it.
pub async fn read_package(
    cx: &Reader<'_>,
    object: &ObjectRef,
    users: &[&CodeSlot],
) -> Result<Artifact> {
    let (artifact, mut copy) = download(cx, object).await?;
    hotdrop_archive::check_zip(&mut copy).map_err(|error| invalid_package(object, error))?;
    for slot in users {
        hotdrop_archive::check_package(&mut copy, expectation(slot))
            .map_err(|error| invalid_package(object, error))?;
    }
    Ok(artifact)
}

pub fn expectation(slot: &CodeSlot) -> Expectation<'_> {
    // An empty runtime is one of which nothing is expected but the size.
    let is_known = slot.handler.is_some() && slot.architecture.is_some();
    let runtime = if is_known { slot.runtime.as_deref() } else { None };
    let searches_elsewhere =
        slot.variables.iter().any(|name| SEARCH_PATH_VARIABLES.contains(&name.as_str()));
    Expectation {
        runtime: runtime.unwrap_or_default(),
        handler: slot.handler.as_deref().unwrap_or_default(),
        architecture: slot.architecture.as_deref().unwrap_or_default(),
        has_layers: slot.has_layers || searches_elsewhere,
    }
}

/// The object as it is now. It is read only if neither S3 nor `earlier` knows its hash.
pub async fn identify(
    cx: &Reader<'_>,
    object: &ObjectRef,
    earlier: Option<&Artifact>,
) -> hotdrop_cloud::Result<Option<Artifact>> {
    let objects = &cx.objects;
    let info = match cx.read_ahead(object).filter(|found| found.info.sha256.is_some()) {
        Some(found) => Some(found.info),
        None => confirm_absence(cx, object, objects.head(object).await?).await?,
    };
    let Some(info) = info.filter(|info| info.size <= LARGEST_PACKAGE) else { return Ok(None) };
    let unchanged = earlier.filter(|earlier| earlier.etag == info.etag);
    if let Some(sha256) = info.sha256.clone().or(unchanged.map(|earlier| earlier.sha256.clone())) {
        return Ok(Some(artifact(object, info, sha256)));
    }
    let mut hash = Sha256::new();
    let streamed = objects.stream(object, &mut |piece| hash.update(piece)).await?;
    let streamed = confirm_absence(cx, object, streamed).await?;
    Ok(streamed.map(|info| artifact(object, info, hash.finish().base64().into())))
}

fn artifact(object: &ObjectRef, info: ObjectInfo, sha256: CodeHash) -> Artifact {
    let version = object.version.clone().or(info.version);
    Artifact { object: ObjectRef { version, ..object.clone() }, etag: info.etag, sha256 }
}

/// Whether the object still holds what it held.
pub async fn is_intact(cx: &Reader<'_>, artifact: &Artifact) -> Result<bool> {
    let found = ok_unless_retryable(cx.objects.head(&artifact.object).await)?;
    Ok(found.flatten().is_some_and(|info| info.etag == artifact.etag))
}
