//! The way back to the code that a function runs, which its undo needs.

use std::collections::BTreeMap;

use hotdrop_cloud::functions::Function;
use hotdrop_protocol::{
    function::{Code, CodeSource},
    release::Artifact,
};
use hotdrop_store::{Store, record::SavedCode};
use tokio::sync::OnceCell;

use super::update;
use crate::{
    Result,
    context::Reader,
    error::ok_unless_retryable,
    loaded::Loaded,
    releases::{self, files},
};

pub struct RunningCode<'a> {
    cx: &'a Reader<'a>,
    release: &'a Loaded,
    /// The live release's artifacts by hash, each with whether it is still there.
    artifacts: BTreeMap<&'a str, (&'a Artifact, OnceCell<bool>)>,
}

impl<'a> RunningCode<'a> {
    pub fn new(cx: &'a Reader<'a>, release: &'a Loaded) -> Self {
        let mut artifacts = BTreeMap::new();
        // Without versions, the next upload to that key would take the old code away.
        for artifact in releases::artifacts(&release.release).filter(|a| a.object.version.is_some())
        {
            artifacts.entry(artifact.sha256.as_str()).or_insert((artifact, OnceCell::new()));
        }
        Self { cx, release, artifacts }
    }

    /// What runs is nearly always the live release's code, so that can be looked for beforehand.
    pub async fn look_ahead(&self, path: &str) {
        if let Some(sha256) = self.release.code_hash(path) {
            // If this fails, it is tried again when it is needed.
            let _ = self.artifact(sha256).await;
        }
    }

    async fn artifact(&self, sha256: &str) -> Result<Option<&Artifact>> {
        let Some((artifact, is_intact)) = self.artifacts.get(sha256) else { return Ok(None) };
        let is_intact = is_intact.get_or_try_init(|| files::is_intact(self.cx, artifact)).await?;
        Ok(is_intact.then_some(*artifact))
    }

    /// How to get back to exactly what runs, and the copy that had to be made for that.
    pub async fn of(
        &self,
        path: &str,
        live: &Function,
    ) -> Result<Option<(Code, Option<SavedCode>)>> {
        let Self { cx, release, .. } = self;
        let code = |source| Code {
            source,
            sha256: Some(live.code_sha256.clone()),
            architecture: live.architecture.clone(),
            storage_mode: live.referenced_object.as_ref().map(|_| update::BY_REFERENCE.to_owned()),
            source_kms_key_arn: live.source_kms_key_arn.clone(),
        };
        if let Some(image) = &live.image {
            return Ok(Some((code(CodeSource::Image(image.clone())), None)));
        }
        if let Some(object) = &live.referenced_object {
            return Ok(Some((code(CodeSource::Object(object.clone())), None)));
        }
        if let Some(artifact) = self.artifact(&live.code_sha256).await? {
            return Ok(Some((code(CodeSource::Object(artifact.object.clone())), None)));
        }
        let Some(artifact) = ok_unless_retryable(save(cx, live).await)?.flatten() else {
            return Ok(None);
        };
        let identity =
            release.slots.get(path).map(|slot| slot.identity.clone()).unwrap_or_default();
        let source = CodeSource::Object(artifact.object.clone());
        let saved =
            SavedCode { release: release.id.clone(), path: path.into(), identity, artifact };
        Ok(Some((code(source), Some(saved))))
    }
}

async fn save(cx: &Reader<'_>, live: &Function) -> hotdrop_cloud::Result<Option<Artifact>> {
    let Some(url) = &live.code_url else { return Ok(None) };
    let key = Store::code_prefix(cx.target) + &files::file_name(&live.code_sha256);
    let object = cx.store.object(&key);
    cx.objects.save_download(url.expose(), &object.bucket, &key).await?;
    let saved = files::identify(cx, &object, None).await?;
    Ok(saved.filter(|saved| saved.sha256 == live.code_sha256))
}
