//! Which object versions wait to be acted on, and in what order.

use std::collections::BTreeSet;

use hotdrop_cloud::objects::ObjectVersion;
use hotdrop_protocol::{
    ErrorCode,
    drop_key::{self, DropKind},
    report::{Cause, DropRef, State},
};
use hotdrop_store::state::TargetState;

use crate::{Result, context::Reader, releases, targets::PendingDrop};

/// Every version counts, not only the current one, so that the outcome does not depend on when we look.
fn unconsumed(listing: &[ObjectVersion], state: &TargetState) -> Vec<PendingDrop> {
    let mut overtaken = BTreeSet::new();
    let mut waiting = Vec::new();
    for entry in listing {
        if state.consumed.contains(&entry.version) {
            overtaken.insert(&entry.key);
        } else if let Some((_, kind)) = drop_key::classify(&entry.key) {
            let counts = entry.is_current || kind != DropKind::Artifact;
            let is_passed_over =
                overtaken.contains(&entry.key) && !state.requeued.contains(&entry.version);
            if counts && !entry.is_deleted && !is_passed_over {
                waiting.push((entry, kind));
            }
        }
    }
    // Oldest first within each key; the sort is stable.
    waiting.reverse();
    waiting.sort_by_key(|(entry, kind)| {
        (entry.modified.as_second(), !kind.is_definition(), entry.modified)
    });
    let as_drop = |(entry, kind): (&ObjectVersion, _)| PendingDrop {
        reference: DropRef { key: entry.key.clone(), version_id: entry.version.clone() },
        kind,
        modified: entry.modified,
    };
    waiting.into_iter().map(as_drop).collect()
}

pub async fn pending_drops(cx: &Reader<'_>, state: &TargetState) -> Result<Vec<PendingDrop>> {
    let mut drops = unconsumed(&cx.listing().await?, state);
    if drops.iter().any(|drop| drop.kind == DropKind::Artifact) {
        let live = releases::load_live(cx, &state.record).await?;
        let bucket = &cx.installation.drop_bucket;
        drops.retain(|drop| {
            drop.kind != DropKind::Artifact
                || live.as_ref().is_some_and(|live| {
                    releases::is_outdated_by(&live.release, &drop.object(bucket))
                })
        });
    }
    Ok(drops)
}

/// Consumes the artifacts that the live release does not name, so that none counts as a new drop
/// after a rollback.
pub async fn consume_artifacts(cx: &Reader<'_>, state: &mut TargetState) -> Result<()> {
    let still_pending: BTreeSet<_> =
        pending_drops(cx, state).await?.into_iter().map(|drop| drop.reference.version_id).collect();
    let inert = unconsumed(&cx.listing().await?, state).into_iter();
    let versions = inert.map(|drop| drop.reference.version_id);
    state.consumed.extend(versions.filter(|version| !still_pending.contains(version)));
    Ok(())
}

/// Returns the two halves, definition and code, of a new function whose deployment has failed. A
/// fixed version of one half is deployed with the other, as it would be if the function existed.
pub fn halves_of_failed_creation(
    listing: &[ObjectVersion],
    state: &TargetState,
) -> Vec<PendingDrop> {
    let since_destroy =
        state.history.iter().rev().take_while(|report| report.cause != Cause::Destroy);
    let failed =
        since_destroy.filter(|report| matches!(report.state, State::Failed | State::RolledBack));
    let not_cancelled = failed.filter(|report| {
        report.error.as_ref().is_none_or(|error| error.code != ErrorCode::Cancelled)
    });
    let halves =
        not_cancelled.flat_map(|report| report.drops.iter().rev()).filter_map(|reference| {
            let entry = listing
                .iter()
                .find(|entry| entry.version == reference.version_id && !entry.is_deleted)?;
            let (_, kind) = drop_key::classify(&entry.key)?;
            Some(PendingDrop { reference: reference.clone(), kind, modified: entry.modified })
        });
    let (definitions, code): (Vec<_>, Vec<_>) = halves.partition(|half| half.kind.is_definition());
    definitions.into_iter().take(1).chain(code.into_iter().take(1)).collect()
}

#[cfg(test)]
mod tests {
    use jiff::Timestamp;

    use super::*;

    fn order(entries: &[(&str, &str, i64)], consumed: &[&str]) -> Vec<String> {
        let entry = |&(key, version, millisecond): &(&str, &str, i64)| ObjectVersion {
            key: format!("stacks/a/{key}"),
            version: version.to_owned(),
            modified: Timestamp::from_millisecond(millisecond).unwrap(),
            is_current: true,
            is_deleted: false,
        };
        let listing: Vec<_> = entries.iter().map(entry).collect();
        let consumed = consumed.iter().map(|version| (*version).to_owned()).collect();
        let state = TargetState { consumed, ..TargetState::default() };
        unconsumed(&listing, &state).into_iter().map(|drop| drop.reference.version_id).collect()
    }

    #[test]
    fn within_a_second_definitions_come_first_and_versions_keep_their_order() {
        let listing = [
            ("code/Api.zip", "code-3", 2000),
            ("code/Api.zip", "code-2", 1000),
            ("code/Api.zip", "code-1", 1000),
            ("notes.txt", "stray", 0),
            ("template.yaml", "template", 1900),
        ];
        assert_eq!(order(&listing, &[]), ["template", "code-1", "code-2", "code-3"]);
    }

    #[test]
    fn a_version_behind_a_consumed_one_never_returns() {
        let listing = [
            ("code/Api.zip", "new", 3000),
            ("code/Api.zip", "seen", 2000),
            ("code/Api.zip", "old", 0),
        ];
        assert_eq!(order(&listing, &["seen"]), ["new"]);
    }
}
