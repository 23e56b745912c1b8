//! The deployer's own copies of objects, which outlast what happens to the originals.

use hotdrop_cloud::functions::Function;
use hotdrop_protocol::{
    Secret,
    release::{Artifact, ObjectRef},
};

use super::read::{identify, is_intact, missing, read_text};
use crate::{Result, context::Reader};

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

/// A file name for content with this base64 hash.
pub fn file_name(sha256: &str) -> String {
    format!("{}.zip", sha256.trim_end_matches('=').replace('+', "-").replace('/', "_"))
}
