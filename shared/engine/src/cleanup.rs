//! Deletes what hotdrop made, or was given, once nothing that is kept needs it.

use std::{collections::BTreeSet, time::Duration};

use hotdrop_cloud::objects::ObjectVersion;
use hotdrop_plan::Place;
use hotdrop_protocol::{
    drop_key::{self, DropKind},
    release::{ObjectRef, Release},
};
use hotdrop_store::Store;

use crate::{
    Result,
    pass::{Next, Pass},
    releases::{self, files},
};

/// Artifacts are uploaded ahead of the template that names them, and reused by name later.
const ARTIFACT_GRACE: Duration = Duration::from_secs(7 * 24 * 3600);

/// The objects in our two buckets that kept releases name.
#[derive(Default)]
struct Needed {
    versions: BTreeSet<String>,
    /// Named without a version, so their current version is needed, whichever it is.
    keys: BTreeSet<String>,
}

impl Needed {
    fn add(&mut self, object: &ObjectRef) {
        match &object.version {
            Some(version) => self.versions.insert(version.clone()),
            None => self.keys.insert(object.key.clone()),
        };
    }

    fn add_release(&mut self, release: &Release) {
        releases::artifacts(release).for_each(|artifact| self.add(&artifact.object));
        let named = release
            .inputs
            .objects
            .keys()
            .filter_map(|name| name.strip_prefix("s3://")?.split_once('/'));
        for (_, key) in named {
            match key.rsplit_once("?versionId=") {
                Some((_, version)) => self.versions.insert(version.to_owned()),
                None => self.keys.insert(key.to_owned()),
            };
        }
        release
            .inputs
            .templates
            .keys()
            .filter_map(|url| files::parse_url(url))
            .for_each(|object| self.add(&object));
    }

    fn includes(&self, entry: &ObjectVersion) -> bool {
        self.versions.contains(&entry.version)
            || (entry.is_current && self.keys.contains(&entry.key))
    }
}

impl Pass<'_> {
    pub async fn clean_up(&mut self) -> Result<Next> {
        let is_due = self.state.cleanup_due || self.has_versions_to_delete();
        if !is_due || self.state.deployment.is_some() {
            return Ok(Next::Rest);
        }
        match self.prune().await {
            Err(error) if error.may_pass() => return Err(error),
            Err(error) => tracing::warn!(%error, "the clean-up was cut short"),
            Ok(()) => {}
        }
        match self.learn_aliases().await {
            Ok(Next::Again) => return Ok(Next::Again),
            Err(error) => tracing::info!(%error, "the next hotswap will read its aliases itself"),
            Ok(_) => {}
        }
        self.state.cleanup_due = false;
        Ok(Next::Rest)
    }

    async fn prune(&mut self) -> Result<()> {
        self.prune_versions().await?;
        let limit = usize::from(self.cx.policy.keep_versions.get()).max(2);
        let record = &mut self.state.record;
        record.kept.drain(..record.kept.len().saturating_sub(limit));
        let recorded = record.stack.as_ref().and_then(|stack| stack.release.clone());
        let kept: BTreeSet<_> = record.kept.iter().cloned().chain(recorded).collect();
        record.saved_code.retain(|saved| kept.contains(&saved.release));
        // Until the limit is reached there is too little to be worth the calls.
        if record.kept.len() < limit && !kept.is_empty() {
            return Ok(());
        }
        // The journal stops naming them before they go.
        self.save().await?;
        self.prune_objects(&kept).await
    }

    async fn prune_objects(&mut self, kept: &BTreeSet<String>) -> Result<()> {
        let cx = self.cx;
        let (drop_bucket, state_bucket) =
            (&cx.installation.drop_bucket, &cx.installation.state_bucket);
        let kept_prefix = cx.target.kept_prefix();
        let mut needed = Needed::default();
        let mut served_from_bucket = false;
        for id in kept {
            needed.keys.insert(Store::release_key(cx.target, id));
            let release = cx.store.release(cx.target, id).await?;
            needed.add_release(&release);
            // A rollback may need our copy of what has been overwritten since.
            let copies = releases::artifacts(&release).map(|one| files::kept(cx, &one.sha256));
            copies.for_each(|copy| needed.add(&copy));
        }
        if let Some(live) = self.live().await? {
            let mut modes =
                live.slots.values().filter_map(|slot| slot.code.as_ref()?.storage_mode.as_deref());
            served_from_bucket = modes.any(|mode| mode == crate::swap::update::BY_REFERENCE);
        }
        let record = &self.state.record;
        record.saved_code.iter().for_each(|saved| needed.add(&saved.artifact.object));
        for seal in record.stack.iter().flat_map(|stack| stack.seals.values()) {
            if let Place::Object(object) = &seal.place {
                needed.add(object);
            }
        }
        needed.keys.extend(
            record
                .stack
                .iter()
                .flat_map(|stack| &stack.files)
                .map(|file| format!("{kept_prefix}{file}")),
        );

        let mut doomed = Vec::new();
        for prefix in [Store::releases_prefix(cx.target), Store::code_prefix(cx.target)] {
            let stored = cx.cloud.objects.list_versions(state_bucket, &prefix).await?;
            doomed.extend(stored.into_iter().map(|entry| (state_bucket, entry)));
        }
        // Lambda keeps no copy of such code, and any version that an alias serves may run from it.
        if !served_from_bucket {
            let is_old = |entry: &ObjectVersion| cx.since(entry.modified) > ARTIFACT_GRACE;
            let copies = cx.cloud.objects.list_versions(drop_bucket, &kept_prefix).await?;
            let dropped = self.listing().await?;
            let spent = dropped.iter().filter(|entry| match drop_key::classify(&entry.key) {
                _ if !self.state.consumed.contains(&entry.version) => false,
                Some((_, DropKind::Artifact)) => is_old(entry),
                Some(_) => !entry.is_current,
                None => false,
            });
            doomed.extend(
                spent
                    .cloned()
                    .chain(copies.into_iter().filter(is_old))
                    .map(|entry| (drop_bucket, entry)),
            );
        }
        for (bucket, entry) in doomed.into_iter().filter(|(_, entry)| !needed.includes(entry)) {
            if cx.time_left().is_zero() {
                break;
            }
            cx.hold().await?;
            let object =
                ObjectRef { bucket: bucket.clone(), key: entry.key, version: Some(entry.version) };
            cx.cloud.objects.delete(&object).await?;
        }
        Ok(())
    }
}
