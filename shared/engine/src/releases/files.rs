//! Reads the objects that drops and templates name, and keeps them within the uploader's own reach.

use std::io::{Seek, Write};

use hotdrop_archive::{Expectation, SEARCH_PATH_VARIABLES, Sha256};
use hotdrop_cloud::{CloudError, functions::Function, objects::ObjectInfo};
use hotdrop_plan::CodeSlot;
use hotdrop_protocol::{
    CodeHash, ErrorCode, Secret,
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

/// The object for a key that is given relative to the target.
pub fn within_target(cx: &Reader<'_>, relative: &str) -> Result<ObjectRef> {
    let relative = relative.strip_prefix("./").unwrap_or(relative);
    if !is_plain(relative) || relative.contains("://") {
        return Err(Error::refused(
            ErrorCode::ForbiddenReference,
            format!(
                "{relative:?} is not a key within {}; write it like `artifacts/template.yaml`",
                cx.target
            ),
        ));
    }
    let key = format!("{}{relative}", cx.target.drop_prefix());
    Ok(cx.installation.drop_object(key))
}

/// Whether the key has no empty, `.` or `..` segment. S3 gives those no meaning, but an HTTP client
/// on the way might.
fn is_plain(key: &str) -> bool {
    key.split('/').all(|segment| !matches!(segment, "" | "." | ".."))
}

/// Refuses an object of the deployer's buckets that is not this target's. The deployer can read all
/// of them, and an uploader must not do so through it.
pub fn check_reach(cx: &Reader<'_>, object: &ObjectRef) -> Result<()> {
    let prefixes = [cx.target.drop_prefix(), cx.target.kept_prefix()];
    let is_within_target =
        is_plain(&object.key) && prefixes.iter().any(|prefix| object.key.starts_with(prefix));
    // An ARN or a path could name the same bucket in other words.
    let forbidden = object.bucket.contains([':', '/'])
        || object.bucket == cx.installation.state_bucket
        || (object.bucket == cx.installation.drop_bucket && !is_within_target);
    if forbidden {
        return Err(Error::refused(
            ErrorCode::ForbiddenReference,
            format!(
                "a drop for {target} cannot name {:?}; put the file under {target}/artifacts/",
                object.to_string(),
                target = cx.target
            ),
        ));
    }
    Ok(())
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

/// Where the deployer keeps a package that a template may name.
pub fn kept(cx: &Reader<'_>, sha256: &str) -> ObjectRef {
    let key = format!("{}{}", cx.target.kept_prefix(), file_name(sha256));
    cx.installation.drop_object(key)
}

/// Our own copy of an artifact, at `to`. `None` if its bytes are to be had neither there nor from it.
pub async fn keep(
    cx: &Reader<'_>,
    artifact: &Artifact,
    to: &ObjectRef,
) -> Result<Option<Artifact>> {
    let objects = &cx.objects;
    let mut copy = identify(cx, to, Some(artifact)).await?;
    if copy.is_none() && is_intact(cx, artifact).await? {
        objects.copy_if_absent(&artifact.object, to, cx.target).await?;
        copy = identify(cx, to, Some(artifact)).await?;
    }
    // Without versions, the source can be overwritten between the look and the copy.
    if let Some(wrong) = copy.take_if(|copy| copy.sha256 != artifact.sha256) {
        objects.discard_copy(&wrong.object).await?;
    }
    Ok(copy)
}

/// A copy that is named by its hash, with the extension that the file had.
pub async fn lasting_file(cx: &Reader<'_>, file: &Artifact) -> Result<Option<ObjectRef>> {
    let extension = file.object.key.rsplit_once('.').map(|(_, extension)| extension);
    let extension =
        extension.filter(|text| text.len() < 10 && text.bytes().all(|b| b.is_ascii_alphanumeric()));
    let mut copy = kept(cx, &file.sha256);
    copy.key = format!("{}.{}", copy.key.trim_end_matches(".zip"), extension.unwrap_or("txt"));
    Ok(keep(cx, file, &copy).await?.map(|_| copy))
}

/// The text that a release has recorded, whatever its key holds by now.
pub async fn recorded_text(cx: &Reader<'_>, file: &Artifact) -> Result<Secret> {
    let copy = lasting_file(cx, file).await?.ok_or_else(|| missing(&file.object))?;
    Ok(read_text(cx, &copy).await?.text)
}

/// Our own copy of the code that a function runs.
pub async fn keep_running(cx: &Reader<'_>, live: &Function) -> Result<Option<Artifact>> {
    let (objects, kept) = (&cx.objects, kept(cx, &live.code_sha256));
    match (&live.referenced_object, &live.code_url) {
        (Some(object), _) => objects.copy_if_absent(object, &kept, cx.target).await?,
        (None, Some(url)) => objects.save_download(url.expose(), &kept.bucket, &kept.key).await?,
        (None, None) => {}
    }
    Ok(identify(cx, &kept, None).await?.filter(|copy| copy.sha256 == live.code_sha256))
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

/// A file name for content with this base64 hash.
pub fn file_name(sha256: &str) -> String {
    format!("{}.zip", sha256.trim_end_matches('=').replace('+', "-").replace('/', "_"))
}

/// The object behind an S3 URL, in path or host style.
pub fn parse_url(url: &str) -> Option<ObjectRef> {
    let (host, rest) = url.split_once("://")?.1.split_once('/')?;
    let (path, query) = rest.split_once('?').unwrap_or((rest, ""));
    let decode = |text: &str| {
        Some(percent_encoding::percent_decode_str(text).decode_utf8().ok()?.into_owned())
    };
    let (bucket, key) = match host.rfind(".s3.").or_else(|| host.rfind(".s3-")) {
        Some(end) => (&host[..end], path),
        None => path.split_once('/')?,
    };
    let version =
        query.split('&').find_map(|pair| pair.strip_prefix("versionId=")).and_then(decode);
    Some(ObjectRef { bucket: decode(bucket)?, key: decode(key)?, version })
}

#[cfg(test)]
mod tests {
    use super::parse_url;

    #[test]
    fn every_style_of_url_names_the_same_object() {
        for url in [
            "https://s3.eu-west-1.amazonaws.com/my.bucket/a%20b/t.json",
            "https://my.bucket.s3.amazonaws.com/a%20b/t.json",
            "https://my.bucket.s3-eu-west-1.amazonaws.com/a%20b/t.json",
            "https://my.bucket.s3.cn-north-1.amazonaws.com.cn/a%20b/t.json",
        ] {
            assert_eq!(parse_url(url).unwrap().to_string(), "s3://my.bucket/a b/t.json", "{url}");
        }
        assert_eq!(
            parse_url("https://s3.amazonaws.com/b/k?versionId=7").unwrap().version.unwrap(),
            "7"
        );
        assert_eq!(parse_url("child.yaml"), None);
    }
}
