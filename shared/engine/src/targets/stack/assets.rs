//! The CDK's assets, which must be in place before its templates can reach CloudFormation unchanged.

use futures::{StreamExt, TryStreamExt, stream};
use hotdrop_cloud::objects::ObjectInfo;
use hotdrop_protocol::{
    ErrorCode, Target,
    build::key_of,
    release::{Asset, ObjectRef, ReleaseFile},
};

use crate::{Error, Result, context::Reader, deployer::PARALLEL, loaded::Loaded, releases::files};

pub async fn publish(cx: &Reader<'_>, file: &ReleaseFile, base: Option<&Loaded>) -> Result<()> {
    for image in &file.images {
        if cx.lookups.image_digest(image).await?.is_none() {
            return Err(Error::refused(
                ErrorCode::ImageNotPublished,
                format!(
                    "the image {image:?} has not been published, and hotdrop builds no images; \
                     run `cdk-assets publish` on the stack's asset manifest, then push again"
                ),
            ));
        }
    }
    let copies: Vec<_> =
        file.assets.iter().map(|asset| place(cx, asset, base, must_match(file, asset))).collect();
    stream::iter(copies).buffer_unordered(PARALLEL).try_collect().await
}

/// Whether the asset that is already in the CDK's bucket must equal the dropped one. A promoted
/// build must get exactly its own bytes, and only its code can be pinned to ensure that.
fn must_match(file: &ReleaseFile, asset: &Asset) -> bool {
    let is_code = |hash| key_of(hash, "").is_some_and(|stem| asset.source.starts_with(&stem));
    file.pins.is_some() && !file.code_sha256.values().any(is_code)
}

async fn place(
    cx: &Reader<'_>,
    asset: &Asset,
    base: Option<&Loaded>,
    must_match: bool,
) -> Result<()> {
    let source = files::within_target(cx, &asset.source)?;
    let ending = format!("-assets-{}-{}", cx.installation.account, cx.installation.region);
    if !(asset.bucket.starts_with("cdk-") && asset.bucket.ends_with(&ending)) {
        return Err(Error::refused(
            ErrorCode::ForbiddenReference,
            format!(
                "assets are copied only to the CDK's own bucket, cdk-<qualifier>{ending}, not to {:?}",
                asset.bucket
            ),
        ));
    }
    let destination =
        ObjectRef { bucket: asset.bucket.clone(), key: asset.key.clone(), version: None };
    let found = match cx.objects.head(&destination).await? {
        Some(found) => found,
        None => copy(cx, &source, &destination).await?,
    };
    if must_match && !are_equal(cx, &source, &destination).await? {
        let message = format!(
            "{:?} already exists, and differs from the promoted build's file; delete it, and promote again",
            destination.to_string()
        );
        return Err(Error::refused(ErrorCode::HashMismatch, message));
    }
    // Any uploader can take a key that is free, and the keys of a library's assets are public.
    let is_stranger = |target: &Target| target != cx.target && !cx.policy.trusts_assets_of(target);
    let Some(stranger) = found.copied_for.filter(is_stranger) else { return Ok(()) };
    // A bundler may give other bytes at each run, under the same key.
    let in_use = base.and_then(|base| base.release.inputs.objects.get(&destination.to_string()));
    if in_use.and_then(Option::as_ref).is_some_and(|in_use| in_use.etag == found.etag)
        || are_equal(cx, &source, &destination).await?
    {
        return Ok(());
    }
    Err(Error::refused(
        ErrorCode::AssetConflict,
        format!(
            "{stranger} has put the asset {:?} in the CDK's bucket, and it does not match the one \
             dropped here; give this stack's synthesizer a `bucketPrefix` of its own, or add \
             {stranger} to `trust_assets_of` in the policy for {}",
            asset.key, cx.target
        ),
    ))
}

/// Answers with what is there afterwards, since another target may have been first.
async fn copy(cx: &Reader<'_>, source: &ObjectRef, destination: &ObjectRef) -> Result<ObjectInfo> {
    let bucket = &destination.bucket;
    match cx.objects.copy_if_absent(source, destination, cx.target).await {
        Err(error) if error.code == "NoSuchBucket" => Err(Error::refused(
            ErrorCode::NotBootstrapped,
            format!("the CDK's asset bucket {bucket} does not exist; run `cdk bootstrap`"),
        )),
        Err(error) if error.code == "NoSuchKey" => Err(files::missing(source)),
        Err(error) => Err(error.into()),
        Ok(()) => cx.objects.head(destination).await?.ok_or_else(|| files::missing(destination)),
    }
}

async fn are_equal(cx: &Reader<'_>, one: &ObjectRef, other: &ObjectRef) -> Result<bool> {
    let found =
        futures::try_join!(files::identify(cx, one, None), files::identify(cx, other, None))?;
    Ok(matches!(found, (Some(one), Some(other)) if one.sha256 == other.sha256))
}
