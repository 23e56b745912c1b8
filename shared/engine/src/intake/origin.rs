//! Finds out where drops came from: their metadata, and the uploader that S3's event names.

use std::{collections::BTreeMap, time::Duration};

use futures::{StreamExt, TryStreamExt, stream};
use hotdrop_cloud::objects::Condition;
use hotdrop_protocol::{
    meta::DropMetadata,
    report::{Caller, DropRef, Origin},
};
use hotdrop_store::{Store, state::TargetState};
use jiff::Timestamp;

use crate::{
    Result, context::Reader, deployer::PARALLEL, error::ok_unless_retryable, targets::PendingDrop,
};

/// How long after a deployment has begun its uploader is still looked for.
const LATEST_EVENT: Duration = Duration::from_secs(5 * 60);
/// The uploader is looked for only among this many of the newest deployments.
const RECENT: usize = 3;

/// What S3's event says of one object version.
#[derive(Clone, Debug)]
pub struct Upload {
    pub version: String,
    pub principal: String,
}

/// The drops' metadata, by version id.
pub type Metas = BTreeMap<String, DropMetadata>;

pub async fn read_metas(cx: &Reader<'_>, drops: &[PendingDrop]) -> Result<Metas> {
    let reads: Vec<_> = drops.iter().map(|drop| read_meta(cx, drop)).collect();
    let metas: Vec<_> = stream::iter(reads).buffered(PARALLEL).try_collect().await?;
    Ok(drops.iter().map(|drop| drop.reference.version_id.clone()).zip(metas).collect())
}

pub async fn read_meta(cx: &Reader<'_>, drop: &PendingDrop) -> Result<DropMetadata> {
    let object = drop.object(&cx.installation.drop_bucket);
    let info = match cx.read_ahead(&object) {
        Some(found) => Some(found.info),
        None => ok_unless_retryable(cx.objects.head(&object).await)?.flatten(),
    };
    Ok(info.map(|info| DropMetadata::of_object(info.metadata)).unwrap_or_default())
}

/// The newest drop of each recent deployment whose uploader is not known yet, with when that began.
fn unnamed(state: &mut TargetState) -> impl Iterator<Item = (&DropRef, &mut Origin, Timestamp)> {
    let running = state.activity.deployment_mut();
    let running =
        running.and_then(|one| Some((one.drops.last()?, &mut one.origin, one.started_at)));
    let queued = state.queued_origin.as_mut().zip(state.queued_at);
    let queued = queued.map(|((drop, origin), since)| (&*drop, origin, since));
    let ended = state.history.iter_mut().rev().take(RECENT);
    let ended = ended.filter_map(|one| Some((one.drops.last()?, &mut one.origin, one.started_at)));
    let rollout = state.app.rollout.as_mut().map(|rollout| &mut rollout.report);
    let rollout =
        rollout.and_then(|one| Some((one.drops.last()?, &mut one.origin, one.started_at)));
    let all = running.into_iter().chain(rollout).chain(queued).chain(ended);
    all.filter(|(_, origin, _)| origin.requested_by.is_none())
}

/// After a nudge, a deployment has often ended before S3's event names its uploader.
pub fn name_uploaders(state: &mut TargetState, uploads: &[Upload]) {
    for (drop, origin, _) in unnamed(state) {
        let upload = uploads.iter().find(|upload| upload.version == drop.version_id);
        origin.requested_by =
            upload.map(|it| Caller { verified: Some(it.principal.clone()), claimed: None });
    }
}

/// Nothing deletes an uploader's note: the bucket's lifecycle rule removes it.
fn note_key(version: &str) -> String {
    format!("transient/uploaders/{version}")
}

/// Leaves the uploaders' names for a later turn, when another worker has the target. No deployment
/// depends on a name, so a failure is ignored.
pub async fn leave_uploaders(store: &Store, uploads: &[Upload]) {
    for Upload { version, principal } in uploads {
        let _ = store.put_document(&note_key(version), principal, Condition::Always).await;
    }
}

pub async fn name_uploaders_from_notes(cx: &Reader<'_>, state: &mut TargetState) {
    let recent = unnamed(state).filter(|(_, _, since)| cx.since(*since) < LATEST_EVENT);
    let versions: Vec<_> = recent.map(|(drop, ..)| drop.version_id.clone()).collect();
    for version in versions {
        if let Ok(Some((principal, _))) = cx.store.document(&note_key(&version)).await {
            name_uploaders(state, &[Upload { version, principal }]);
        }
    }
}
