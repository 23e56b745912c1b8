//! The CDK's assets, which must be in place before its templates can reach CloudFormation unchanged.

use futures::{StreamExt, TryStreamExt, stream};
use hotdrop_protocol::release::{Asset, ObjectRef, ReleaseFile};

use crate::{
    Error, Result,
    context::{Context, PARALLEL},
    releases::files,
};

pub async fn publish(cx: &Context<'_>, file: &ReleaseFile) -> Result<()> {
    for image in &file.images {
        if cx.cloud.lookups.image_digest(image).await?.is_none() {
            return Err(Error::refused(
                "image_not_published",
                format!(
                    "the image {image:?} has not been published, and hotdrop builds no images; \
                     run `cdk-assets publish` on the stack's asset manifest, then push again"
                ),
            ));
        }
    }
    let copies: Vec<_> = file.assets.iter().map(|asset| copy(cx, asset)).collect();
    stream::iter(copies).buffer_unordered(PARALLEL).try_collect().await
}

async fn copy(cx: &Context<'_>, asset: &Asset) -> Result<()> {
    let source = files::within_target(cx, &asset.source)?;
    let ending = format!("-assets-{}-{}", cx.installation.account, cx.installation.region);
    if !(asset.bucket.starts_with("cdk-") && asset.bucket.ends_with(&ending)) {
        return Err(Error::refused(
            "forbidden_reference",
            format!(
                "assets are copied only to the CDK's own bucket, cdk-<qualifier>{ending}, not to {:?}",
                asset.bucket
            ),
        ));
    }
    let destination =
        ObjectRef { bucket: asset.bucket.clone(), key: asset.key.clone(), version: None };
    if cx.cloud.objects.head(&destination).await?.is_some() {
        return Ok(());
    }
    match cx.cloud.objects.copy_if_absent(&source, &asset.bucket, &asset.key).await {
        Err(error) if error.code == "NoSuchBucket" => Err(Error::refused(
            "not_bootstrapped",
            format!("the CDK's asset bucket {} does not exist; run `cdk bootstrap`", asset.bucket),
        )),
        Err(error) if error.code == "NoSuchKey" => Err(files::missing(&source)),
        copied => Ok(copied?),
    }
}
