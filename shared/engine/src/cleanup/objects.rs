//! Deletes the objects in the two buckets that no kept release names.

use std::{collections::BTreeSet, time::Duration};

use hotdrop_cloud::objects::ObjectVersion;
use hotdrop_plan::Place;
use hotdrop_protocol::{
    ReleaseId,
    drop_key::{self, DropKind},
    release::{ObjectRef, Release},
};
use hotdrop_store::{Store, record::Record};

use crate::{
    Result,
    context::Writer,
    hotswap::update,
    portable,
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
        let named = release.inputs.objects.keys().filter_map(|name| ObjectRef::from_uri(name));
        named.for_each(|object| self.add(&object));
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

pub async fn prune_objects(
    cx: &Writer<'_>,
    record: &Record,
    consumed: &BTreeSet<String>,
    kept: &BTreeSet<ReleaseId>,
) -> Result<()> {
    let (drop_bucket, state_bucket) = (&cx.installation.drop_bucket, &cx.installation.state_bucket);
    let kept_prefix = cx.target.kept_prefix();
    let mut needed = Needed::default();
    let mut served_from_bucket = false;
    for id in kept {
        needed.keys.insert(Store::release_key(cx.target, id));
        let release = cx.store.release(cx.target, id).await?;
        needed.add_release(&release);
        // `promote` needs the files of resources that only its destination switches on.
        let named = portable::artifact_keys(&release);
        needed.keys.extend(named.map(|key| format!("{}{key}", cx.target.drop_prefix())));
        // A rollback may need our copy of what has been overwritten since.
        let copies = releases::artifacts(&release).map(|one| files::kept(cx, &one.sha256));
        copies.for_each(|copy| needed.add(&copy));
    }
    if let Some(live) = releases::load_live(cx, record).await? {
        let mut modes =
            live.slots.values().filter_map(|slot| slot.code.as_ref()?.storage_mode.as_deref());
        served_from_bucket = modes.any(|mode| mode == update::BY_REFERENCE);
    }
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
        let stored = cx.objects.list_versions(state_bucket, &prefix).await?;
        doomed.extend(stored.into_iter().map(|entry| (state_bucket, entry)));
    }
    // Lambda keeps no copy of such code, and any version that an alias serves may run from it.
    if !served_from_bucket {
        let is_old = |entry: &ObjectVersion| cx.since(entry.modified) > ARTIFACT_GRACE;
        let copies = cx.objects.list_versions(drop_bucket, &kept_prefix).await?;
        let dropped = cx.listing().await?;
        let spent = dropped.iter().filter(|entry| match drop_key::classify(&entry.key) {
            _ if !consumed.contains(&entry.version) => false,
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

        let object =
            ObjectRef { bucket: bucket.clone(), key: entry.key, version: Some(entry.version) };
        cx.change_objects().await?.delete(&object).await?;
    }
    Ok(())
}
