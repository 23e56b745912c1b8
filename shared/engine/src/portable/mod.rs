//! The part of a release that means the same in every account: its build, and that build's digest.

mod packer;
mod ties;

use std::{collections::BTreeMap, time::Duration};

use hotdrop_protocol::{
    ErrorCode,
    build::{Build, Scope, Tie},
    meta::Meta,
    release::{Artifact, PinnedCode, Release},
};
use hotdrop_store::{record::Record, state::TargetState};
use serde_json::json;

use self::packer::{ARTIFACT_KEY, Packer};
use crate::{
    Error, Result,
    context::Reader,
    error::ok_unless_retryable,
    loaded::Loaded,
    releases::{self, files},
};

/// A file of which S3 holds no hash has to be read, and a status must not wait long for that.
const DIGEST_PATIENCE: Duration = Duration::from_secs(5);

/// Returns the release's build, with a location for each file that still holds the right bytes.
pub async fn build_of(cx: &Reader<'_>, record: &Record, release: &Loaded) -> Result<Build> {
    let mut build = Packer::pack(cx, release).await?.build;
    // Someone else's image, such as a sidecar's, is the same wherever the build goes.
    let containers = releases::containers_with_tags(cx, record, release).await?;
    for container in containers.iter().filter(|it| it.image.starts_with(&cx.installation.account)) {
        let reason = format!(
            "{} names an image by a tag that can move; name it by its digest, or by a hash as the CDK does",
            container.path
        );
        build.ties.push(Tie { to: Scope::Target, reason });
    }
    for file in build.files.values_mut() {
        let recorded = releases::artifacts(&release.release).find(|it| it.sha256 == file.sha256);
        if let Some(recorded) = recorded {
            file.object = lasting_copy(cx, record, recorded).await?.object;
        }
    }
    Ok(build)
}

async fn lasting_copy(cx: &Reader<'_>, record: &Record, recorded: &Artifact) -> Result<Artifact> {
    if files::is_intact(cx, recorded).await? {
        return Ok(recorded.clone());
    }
    let kept =
        ok_unless_retryable(files::identify(cx, &files::kept(cx, &recorded.sha256), None).await)?;
    if let Some(copy) = kept.flatten().filter(|copy| copy.sha256 == recorded.sha256) {
        return Ok(copy);
    }
    // Only the deployer can read the state bucket, so saved code is copied out of it.
    if let Some(saved) = record.saved_code.iter().find(|it| it.artifact.sha256 == recorded.sha256)
        && let PinnedCode::Object(copy) =
            releases::make_durable(cx, PinnedCode::Object(saved.artifact.clone())).await?
    {
        return Ok(copy);
    }
    let message = format!(
        "{:?} has been overwritten or deleted since the live release was made; push that release again",
        recorded.object.to_string()
    );
    Err(Error::refused(ErrorCode::MissingObject, message))
}

/// The keys under `artifacts/` that a release's templates may name, also in what they switch off.
pub fn artifact_keys(release: &Release) -> impl Iterator<Item = &str> {
    let templates = release.inputs.templates.values().flatten().chain([&release.template]);
    let found = templates.flat_map(|file| ARTIFACT_KEY.find_iter(file.text.expose()));
    found.map(|key| &key.as_str()[key.as_str().rfind("artifacts/").unwrap_or_default()..])
}

/// The digest of the live build without its `meta`. `None` if that cannot be read, or not soon.
pub async fn digest_of(cx: &Reader<'_>, state: &TargetState) -> Option<String> {
    let live = releases::load_live(cx, &state.record).await.ok()??;
    let Packer { build, unnamed_code, .. } =
        tokio::time::timeout(cx.time_left().min(DIGEST_PATIENCE), Packer::pack(cx, &live))
            .await
            .ok()?
            .ok()?;
    // A portable template names each of its files by hash, and the CDK's assets by their keys.
    let template = build.template.map(|file| file.text);
    let assets: BTreeMap<_, _> =
        build.assets.into_iter().map(|asset| (asset.key, asset.source)).collect();
    Some(hash_of(&json!([template, assets, build.pins, unnamed_code])))
}

/// The digest that users see, of one target or of an app's members in their order.
pub fn with_meta(digests: &[String], meta: &Meta) -> String {
    format!("sha256:{}", hash_of(&json!([digests, meta])))
}

fn hash_of(value: &serde_json::Value) -> String {
    hotdrop_archive::sha256(value.to_string().as_bytes()).hex()
}
