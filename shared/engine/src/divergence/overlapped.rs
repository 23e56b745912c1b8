//! Accounts for a settle that has succeeded after another release has gone live beside it.

use std::collections::BTreeMap;

use hotdrop_protocol::{CodeHash, ResourcePath, VersionArn};
use hotdrop_store::{
    divergence::StandIn,
    operation::{Purpose, StackOperation},
    record::Record,
};

use super::stand_ins::retire_stand_ins;
use crate::{Result, context::Reader, loaded::Loaded, releases::PhysicalIds};

/// Whether the operation is a settle whose release is no longer the live one.
pub fn is_overlapped(record: &Record, operation: &StackOperation) -> bool {
    operation.purpose == Purpose::Settle && record.live != operation.release
}

/// Records that the stack describes `settled`. The next settle records the rest.
pub fn go_on_record(record: &mut Record, settled: &Loaded) {
    if let Some(stack) = &mut record.stack {
        stack.release = Some(settled.id.clone());
    }
    if let Some(unsettled) = &mut record.unsettled {
        unsettled.since = unsettled.last_change;
    }
    record.settle_error = None;
    record.cleanup_due = true;
}

/// Retires only the stand-ins that `live` shares with `settled`. The settle cannot have made an
/// equal Version for any other.
pub async fn retire_shared_stand_ins(
    cx: &Reader<'_>,
    record: &mut Record,
    live: &Loaded,
    settled: &Loaded,
    settled_from: Option<&Loaded>,
) -> Result<BTreeMap<String, String>> {
    let ids = PhysicalIds::new(record, live);
    let (mut shared, mut newer) = (Vec::new(), Vec::new());
    for (path, stand_in) in record.divergence.stand_ins().clone() {
        if settled.identity_of(&path, stand_in.function.as_ref()) == Some(&stand_in.identity) {
            shared.push((path, stand_in));
        } else {
            let instead_of = ids.in_stack(&path).map(VersionArn::from);
            newer.push((path, StandIn { instead_of, ..stand_in }));
        }
    }
    record.divergence.set_stand_ins(shared);
    let twins = retire_stand_ins(cx, record, live, true, settled_from).await?;
    let kept = record.divergence.stand_ins().clone();
    record.divergence.set_stand_ins(kept.into_iter().chain(newer));
    Ok(twins)
}

/// The hashes of the live code that the settle has not written. `$LATEST` may not hold it yet.
pub fn unwritten_code_hashes(
    record: &Record,
    live: &Loaded,
    settled: &Loaded,
) -> BTreeMap<ResourcePath, CodeHash> {
    let mut hashes = record.code_hashes.clone();
    hashes.retain(|path, _| !live.has_same_identity(settled, path));
    hashes
}
