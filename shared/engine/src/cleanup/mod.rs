//! Deletes what hotdrop made, or was given, once nothing that is kept needs it.

mod objects;
mod versions;

use std::collections::BTreeSet;

use hotdrop_store::record::Record;
use jiff::Timestamp;

pub use self::versions::collect_garbage;
use self::{
    objects::prune_objects,
    versions::{has_waited, prune_versions},
};
use crate::{Result, context::Writer, divergence, flow::Flow, hotswap};

pub fn is_due(record: &Record, now: Timestamp) -> bool {
    record.cleanup_due || record.retired.iter().any(|retired| has_waited(retired, now))
}

/// `consumed` holds the dropped versions that have been acted on.
pub async fn clean_up(
    cx: &Writer<'_>,
    record: &mut Record,
    consumed: &BTreeSet<String>,
) -> Result<Flow> {
    let limit = cx.releases_to_keep();
    let listed = record.kept.len() + record.saved_code.len();
    record.kept.drain(..record.kept.len().saturating_sub(limit));
    let kept: BTreeSet<_> = record.kept.iter().chain(record.recorded()).cloned().collect();
    record.saved_code.retain(|saved| kept.contains(&saved.release));
    // The shorter lists must be journalled before anything that they named is deleted.
    if record.kept.len() + record.saved_code.len() < listed {
        return Ok(Flow::Again);
    }
    if let Err(error) = divergence::learn_aliases(cx, record).await {
        tracing::info!(%error, "the next hotswap will read its aliases itself");
    }
    while let Some(created) = record.discarded.last() {
        hotswap::resources::delete_created(cx, created).await?;
        record.discarded.pop();
    }
    prune_versions(cx, record).await?;
    if cx.time_left().is_zero() {
        return Ok(Flow::Again);
    }
    // Until the limit of kept releases is reached, there is too little to delete to be worth the
    // calls.
    if record.kept.len() == limit || kept.is_empty() {
        prune_objects(cx, record, consumed, &kept).await?;
    }
    record.cleanup_due = false;
    Ok(Flow::Rest)
}
