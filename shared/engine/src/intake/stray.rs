//! Tells uploaders of keys that mean nothing to hotdrop.

use std::time::Duration;

use hotdrop_cloud::objects::ObjectVersion;
use hotdrop_protocol::{
    ErrorCode, drop_key,
    report::{DropRef, Failure, State},
};
use hotdrop_store::state::TargetState;
use jiff::Timestamp;

const MOST_SHOWN: usize = 10;

/// A misspelt key that is older than this is not refused, since nobody waits for its outcome any
/// more.
const WAITED_FOR: Duration = Duration::from_secs(3600);

fn is_stray(entry: &ObjectVersion) -> bool {
    let is_ours = entry.key.starts_with(drop_key::PROOFS) || entry.key.ends_with('/');
    entry.is_current && !is_ours && drop_key::classify(&entry.key).is_none()
}

pub fn stray_keys(listing: &[ObjectVersion]) -> Vec<String> {
    listing
        .iter()
        .filter(|entry| is_stray(entry))
        .map(|entry| entry.key.clone())
        .take(MOST_SHOWN)
        .collect()
}

/// A key that is nearly a drop's was meant as one, so it is refused as a drop would be.
pub fn refuse_misspelt_keys(state: &mut TargetState, listing: &[ObjectVersion], now: Timestamp) {
    for entry in listing.iter().filter(|entry| is_stray(entry) && entry.modified + WAITED_FOR > now)
    {
        let Some(meant) = drop_key::probably_meant(&entry.key) else { continue };
        if !state.consumed.contains(&entry.version) {
            let message = format!(
                "{:?} is not a key that hotdrop deploys; upload it as {meant:?}",
                entry.key
            );
            let drop = DropRef { key: entry.key.clone(), version_id: entry.version.clone() };
            state.end_drops(
                vec![drop],
                State::Rejected,
                Failure::new(ErrorCode::UnknownKey, message),
                now,
            );
        }
    }
}
