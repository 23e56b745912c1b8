//! Records that a release has become the live one.

use std::collections::BTreeSet;

use hotdrop_protocol::{DeploymentId, release::PinOrigin};
use hotdrop_store::record::{Record, Unsettled};

use crate::{context::Reader, loaded::Loaded};

pub fn go_live(record: &mut Record, loaded: &Loaded) {
    if record.live.as_ref() != Some(&loaded.id) {
        record.drift.functions.clear();
        record.drift.repairs.clear();
    }
    record.set_live(loaded.id.clone());
    let dropped = loaded.release.pins.iter().filter(|(_, pin)| pin.origin == PinOrigin::Drop);
    record.pins = dropped.map(|(path, _)| path.clone()).collect();
}

/// Records that the stack describes this release, which is therefore live.
pub fn go_live_settled(record: &mut Record, release: &Loaded) {
    go_live(record, release);
    record.unsettled = None;
    record.settle_error = None;
    if let Some(stack) = &mut record.stack {
        stack.release = Some(release.id.clone());
    }
    record.cleanup_due = true;
}

/// Records that direct calls have made a release live. The settle is named after `deployment`.
pub fn go_live_unsettled(
    cx: &Reader<'_>,
    record: &mut Record,
    release: &Loaded,
    deployment: &DeploymentId,
) {
    if record.live.as_ref() == Some(&release.id) {
        return;
    }
    go_live(record, release);
    if !cx.rules.has_stack {
        return record.divergence.untouch_all_but(&BTreeSet::new());
    }
    let now = cx.now();
    let earlier = record.unsettled.take();
    record.unsettled = Some(Unsettled {
        // After a failed settle, `settle_within` starts again. Otherwise each drop would first wait
        // for another try.
        since: earlier.as_ref().filter(|u| u.failures == 0).map_or(now, |u| u.since),
        last_change: now,
        deployment: deployment.clone(),
        attempts: 0,
        failures: 0,
        failed_at: None,
        nested_unseen: earlier.as_ref().is_some_and(|earlier| earlier.nested_unseen),
        requested: earlier.as_ref().is_some_and(|earlier| earlier.requested),
        refusal: earlier.as_ref().and_then(|earlier| earlier.refusal.clone()),
        past_their_version: earlier.map(|one| one.past_their_version).unwrap_or_default(),
    });
}

/// Forgets the settle's failures, so that it is tried again. Their cause may be gone.
pub fn retry_settle(record: &mut Record) {
    if let Some(unsettled) = &mut record.unsettled {
        unsettled.failures = 0;
        unsettled.failed_at = None;
    }
}
