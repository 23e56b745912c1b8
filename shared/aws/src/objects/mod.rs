pub mod listing;

use std::{
    collections::{BTreeMap, HashMap},
    path::Path,
    time::Duration,
};

use async_trait::async_trait;
use aws_sdk_s3::{
    operation::get_object::GetObjectOutput,
    presigning::PresigningConfig,
    primitives::ByteStream,
    types::{ChecksumMode, ChecksumType, MetadataDirective, TaggingDirective},
};
use bytes::Bytes;
use hotdrop_cloud::{
    ErrorKind, Result,
    objects::{Access, Condition, Object, ObjectInfo, ObjectVersion, Objects},
};
use hotdrop_protocol::{Secret, Target, meta::DropMetadata, release::ObjectRef};
use mail_parser::parsers::MessageStream;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use tokio::io::AsyncWriteExt;

use crate::{
    Aws, LONG_ATTEMPT_TIMEOUT,
    error::{Optional, SdkResult, local},
    text, timeouts,
};

const ESCAPED_IN_PATHS: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'_').remove(b'.');

/// The metadata that marks a copy.
const COPIED_FOR: &str = "hotdrop-target";

/// Longer than a build may wait and run.
const PRESIGNED_FOR: Duration = Duration::from_secs(3600);

fn info(version: Option<&str>, etag: Option<&str>, size: Option<i64>) -> ObjectInfo {
    ObjectInfo {
        version: version.filter(|version| *version != "null").map(str::to_owned),
        etag: text(etag),
        size: size.and_then(|size| size.try_into().ok()).unwrap_or_default(),
        sha256: None,
        copied_for: None,
        metadata: BTreeMap::new(),
    }
}

/// S3 sends a value that is not ASCII in the encoding of mail headers.
fn decoded(metadata: Option<&HashMap<String, String>>) -> BTreeMap<String, String> {
    let decode = |value: &str| {
        let line = format!("{value}\n");
        text(MessageStream::new(line.as_bytes()).parse_unstructured().as_text())
    };
    metadata.into_iter().flatten().map(|(key, value)| (key.clone(), decode(value))).collect()
}

fn for_packages() -> aws_sdk_s3::config::Builder {
    aws_sdk_s3::Config::builder().timeout_config(timeouts(LONG_ATTEMPT_TIMEOUT))
}

impl Aws {
    async fn open(&self, object: &ObjectRef) -> Result<Option<(ObjectInfo, GetObjectOutput)>> {
        let request = self.s3().get_object().bucket(&object.bucket).key(&object.key);
        let found = request
            .set_version_id(object.version.clone())
            .send()
            .await
            .called("GetObject")
            .optional()?;
        Ok(found.map(|found| {
            let info = info(found.version_id(), found.e_tag(), found.content_length());
            (ObjectInfo { metadata: decoded(found.metadata()), ..info }, found)
        }))
    }

    /// `put_file`, for an uploader: it can watch the bytes leave, and say where they came from.
    pub async fn put_stream(
        &self,
        bucket: &str,
        key: &str,
        body: ByteStream,
        sha256: Option<&str>,
        metadata: &DropMetadata,
    ) -> Result<ObjectInfo> {
        let metadata = Some(metadata.entries().collect());
        let request =
            self.s3().put_object().bucket(bucket).key(key).body(body).set_metadata(metadata);
        // How long it takes depends on the uploader's line. The SDK ends an upload that stalls.
        let unlimited = aws_config::timeout::TimeoutConfig::builder()
            .disable_operation_attempt_timeout()
            .build();
        let request = request.set_checksum_sha256(sha256.map(str::to_owned)).customize();
        let written = request
            .config_override(aws_sdk_s3::Config::builder().timeout_config(unlimited))
            .send()
            .await;
        let written = written.called("PutObject")?;
        Ok(info(written.version_id(), written.e_tag(), None))
    }
}

#[async_trait]
impl Objects for Aws {
    async fn head(&self, object: &ObjectRef) -> Result<Option<ObjectInfo>> {
        let request = self.s3().head_object().bucket(&object.bucket).key(&object.key);
        let request =
            request.set_version_id(object.version.clone()).checksum_mode(ChecksumMode::Enabled);
        Ok(request.send().await.called("HeadObject").optional()?.map(|found| {
            // The checksum of a multipart upload is a hash of its parts' hashes, and ends in the
            // number of parts.
            let is_whole = |hash: &&str| {
                !hash.contains('-') && found.checksum_type() != Some(&ChecksumType::Composite)
            };
            let sha256 = found.checksum_sha256().filter(is_whole).map(Into::into);
            let copied_for = found.metadata().and_then(|all| all.get(COPIED_FOR)?.parse().ok());
            ObjectInfo {
                sha256,
                copied_for,
                metadata: decoded(found.metadata()),
                ..info(found.version_id(), found.e_tag(), found.content_length())
            }
        }))
    }

    async fn get(&self, object: &ObjectRef, max_size: u64) -> Result<Option<Object>> {
        let Some((info, found)) = self.open(object).await? else { return Ok(None) };
        if info.size > max_size {
            return Ok(Some(Object { info, body: Bytes::new() }));
        }
        let body = found
            .body
            .collect()
            .await
            .map_err(|error| local(ErrorKind::Transient, "GetObject", error))?;
        Ok(Some(Object { info, body: body.into_bytes() }))
    }

    async fn stream(
        &self,
        object: &ObjectRef,
        sink: &mut (dyn for<'c> FnMut(&'c [u8]) + Send),
    ) -> Result<Option<ObjectInfo>> {
        let Some((info, mut found)) = self.open(object).await? else { return Ok(None) };
        while let Some(piece) = found.body.next().await {
            sink(&piece.map_err(|error| local(ErrorKind::Transient, "GetObject", error))?);
        }
        Ok(Some(info))
    }

    async fn put(
        &self,
        bucket: &str,
        key: &str,
        body: Bytes,
        condition: Condition<'_>,
    ) -> Result<ObjectInfo> {
        let size = body.len().try_into().ok();
        let content_type = key.ends_with(".json").then(|| "application/json".to_owned());
        let request = self
            .s3()
            .put_object()
            .bucket(bucket)
            .key(key)
            .body(body.into())
            .set_content_type(content_type);
        let request = match condition {
            Condition::Always => request,
            Condition::Absent => request.if_none_match("*"),
            Condition::Matches(etag) => request.if_match(etag),
        };
        let written = request.send().await.called("PutObject")?;
        Ok(info(written.version_id(), written.e_tag(), size))
    }

    async fn copy_if_absent(
        &self,
        from: &ObjectRef,
        to: &ObjectRef,
        target: &Target,
    ) -> Result<()> {
        let escape = |part| utf8_percent_encode(part, ESCAPED_IN_PATHS);
        let version =
            from.version.as_deref().map(|version| format!("?versionId={}", escape(version)));
        let source =
            format!("{}/{}{}", from.bucket, escape(&from.key), version.unwrap_or_default());
        let request = self.s3().copy_object().copy_source(source).bucket(&to.bucket).key(&to.key);
        // Copying tags would take two more rights, and copying metadata would let an uploader set the mark.
        let request = request
            .if_none_match("*")
            .tagging_directive(TaggingDirective::Replace)
            .metadata_directive(MetadataDirective::Replace)
            .metadata(COPIED_FOR, target.to_string());
        match request.customize().config_override(for_packages()).send().await.called("CopyObject")
        {
            Err(error) if error.kind != ErrorKind::Stale => Err(error),
            _ => Ok(()),
        }
    }

    async fn put_file(
        &self,
        bucket: &str,
        key: &str,
        path: &Path,
        sha256: Option<&str>,
    ) -> Result<ObjectInfo> {
        let body = ByteStream::from_path(path)
            .await
            .map_err(|error| local(ErrorKind::Refused, "PutObject", error))?;
        self.put_stream(bucket, key, body, sha256, &DropMetadata::default()).await
    }

    async fn presign(&self, object: &ObjectRef, access: Access) -> Result<Secret> {
        let config = PresigningConfig::expires_in(PRESIGNED_FOR)
            .map_err(|error| local(ErrorKind::Refused, "Presign", error))?;
        let (bucket, key) = (&object.bucket, &object.key);
        let signed = match access {
            Access::Read => {
                let request = self
                    .s3()
                    .get_object()
                    .bucket(bucket)
                    .key(key)
                    .set_version_id(object.version.clone());
                request.presigned(config).await.called("Presign")?
            }
            Access::Write => self
                .s3()
                .put_object()
                .bucket(bucket)
                .key(key)
                .presigned(config)
                .await
                .called("Presign")?,
        };
        Ok(signed.uri().into())
    }

    async fn save_download(&self, url: &str, bucket: &str, key: &str) -> Result<()> {
        // The URL is a credential, and must not reach a message.
        let failed = |error: reqwest::Error| {
            let refused = error.status().is_some_and(|status| status.is_client_error());
            local(
                if refused { ErrorKind::Refused } else { ErrorKind::Transient },
                "Download",
                error.without_url(),
            )
        };
        let no_room = |error: std::io::Error| local(ErrorKind::Refused, "Download", error);
        let client =
            reqwest::Client::builder().timeout(LONG_ATTEMPT_TIMEOUT).build().map_err(failed)?;
        let mut response = client
            .get(url)
            .send()
            .await
            .and_then(reqwest::Response::error_for_status)
            .map_err(failed)?;
        let scratch = tempfile::NamedTempFile::new().map_err(no_room)?;
        let mut file = tokio::fs::File::from_std(scratch.reopen().map_err(no_room)?);
        let mut hash = hotdrop_archive::Sha256::new();
        while let Some(piece) = response.chunk().await.map_err(failed)? {
            hash.update(&piece);
            file.write_all(&piece).await.map_err(no_room)?;
        }
        file.flush().await.map_err(no_room)?;
        self.put_file(bucket, key, scratch.path(), Some(&hash.finish().base64())).await.map(drop)
    }

    async fn list_versions(&self, bucket: &str, prefix: &str) -> Result<Vec<ObjectVersion>> {
        listing::versions(self.s3(), bucket, prefix).await
    }

    async fn list_folders(&self, bucket: &str, prefix: &str) -> Result<Vec<String>> {
        listing::folders(self.s3(), bucket, prefix).await
    }

    async fn delete(&self, object: &ObjectRef) -> Result<()> {
        let request = self.s3().delete_object().bucket(&object.bucket).key(&object.key);
        request
            .set_version_id(object.version.clone())
            .send()
            .await
            .called("DeleteObject")
            .optional()
            .map(drop)
    }
}
