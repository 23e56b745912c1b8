//! Deletes the versions that hotdrop has published, once nothing needs them and no caller can meet them.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use hotdrop_cloud::ErrorKind;
use hotdrop_store::record::{ManagedVersion, Record, Retired};
use jiff::Timestamp;

use crate::{
    Result,
    context::{Reader, Writer},
    divergence,
};

/// Lambda may send callers to an alias's former version for a while after the move.
const KEPT_AFTER_SERVING: Duration = Duration::from_secs(10 * 60);

pub async fn collect_garbage(cx: &Writer<'_>, record: &mut Record) -> Result<()> {
    for version in std::mem::take(&mut record.garbage) {
        if !delete_version(cx, &version).await? {
            record.managed_versions.insert(0, version);
        }
    }
    Ok(())
}

/// Returns whether the version is gone. A refusal, as for a version that is replicated to the edge,
/// is only logged.
async fn delete_version(cx: &Writer<'_>, version: &ManagedVersion) -> Result<bool> {
    let lambda = cx.change_functions().await?;
    let deleted = match version {
        ManagedVersion::Function { name, version } => lambda.delete_version(name, version).await,
        ManagedVersion::Layer { arn } => lambda.delete_layer_version(arn).await,
    };
    let refusal = deleted.err().filter(|error| error.kind != ErrorKind::NotFound);
    if let Some(error) = refusal.clone().filter(|error| error.kind == ErrorKind::Transient) {
        return Err(error.into());
    }
    Ok(refusal
        .inspect(|error| tracing::warn!(?version, %error, "a version was not deleted"))
        .is_none())
}

pub fn has_waited(retired: &Retired, now: Timestamp) -> bool {
    retired.since.is_some_and(|since| since + KEPT_AFTER_SERVING <= now)
}

/// A function's version is first retired, and deleted by a later clean-up.
pub async fn prune_versions(cx: &Writer<'_>, record: &mut Record) -> Result<()> {
    let surplus = surplus_versions(cx, record);
    record.retired.retain(|retired| surplus.contains(&retired.version));
    let mut aliased = BTreeMap::new();
    for version in surplus.into_iter().take_while(|_| !cx.time_left().is_zero()) {
        let retired = record.retired.iter().find(|one| one.version == version);
        let retired = retired.filter(|retired| retired.since.is_some());
        let is_old = retired.map(|retired| has_waited(retired, cx.now()));
        if is_old == Some(false) {
            continue;
        }
        let is_aliased = is_aliased(cx, &version, &mut aliased).await?;
        let is_layer = matches!(version, ManagedVersion::Layer { .. });
        let is_due = is_old.is_some() || is_layer;
        let is_gone = is_due && !is_aliased && delete_version(cx, &version).await?;
        record.retired.retain(|retired| retired.version != version);
        if is_gone {
            record.managed_versions.retain(|managed| *managed != version);
        } else if !is_aliased && !is_layer {
            // One that Lambda would not delete is tried again after the same time.
            record.retired.push(Retired { version, since: Some(cx.now()) });
        }
    }
    let used: BTreeSet<_> = divergence::in_use(record).map(str::to_owned).collect();
    record.version_code.retain(|arn, _| used.contains(arn.as_str()));
    prune_spacers(cx, record).await
}

fn surplus_versions(cx: &Reader<'_>, record: &Record) -> Vec<ManagedVersion> {
    let is_settled = record.stack.is_some() && record.unsettled.is_none();
    let mut newer = BTreeMap::<&str, u16>::new();
    let mut surplus = Vec::new();
    for version in record.managed_versions.iter().rev() {
        let (family, arn_ending) = match version {
            ManagedVersion::Function { name, version } => {
                (name.as_str(), format!(":{name}:{version}"))
            }
            ManagedVersion::Layer { arn } => {
                (arn.rsplit_once(':').unwrap_or_default().0, arn.to_string())
            }
        };
        let is_retired = record.retired.iter().any(|retired| retired.version == *version);
        let count = newer.entry(family).or_default();
        *count = count.saturating_add((!is_retired).into());
        let is_surplus = is_retired
            || *count > cx.policy.keep_versions.get()
            || (is_settled && divergence::is_ahead(record, version));
        if is_surplus && !divergence::in_use(record).any(|arn| arn.ends_with(&arn_ending)) {
            surplus.push(version.clone());
        }
    }
    surplus
}

/// `known` holds the aliased versions of the functions that have been asked about.
async fn is_aliased(
    cx: &Reader<'_>,
    version: &ManagedVersion,
    known: &mut BTreeMap<String, BTreeSet<String>>,
) -> Result<bool> {
    let ManagedVersion::Function { name, version } = version else { return Ok(false) };
    if !known.contains_key(name) {
        let aliases = cx.functions.list_aliases(name).await?;
        let versions = aliases.iter().flat_map(|alias| divergence::versions_of(&alias.routing));
        known.insert(name.clone(), versions.cloned().collect());
    }
    Ok(known.get(name).is_some_and(|versions| versions.contains(version)))
}

async fn prune_spacers(cx: &Writer<'_>, record: &mut Record) -> Result<()> {
    for spacer in record.spacers.clone().into_iter().take_while(|_| !cx.time_left().is_zero()) {
        let ManagedVersion::Function { name, .. } = &spacer else { continue };
        let is_needed = divergence::is_newest(record, &spacer)
            && (divergence::is_shared(record) || divergence::has_version_ahead(record, name));
        if !is_needed && delete_version(cx, &spacer).await? {
            record.spacers.retain(|kept| *kept != spacer);
        }
    }
    Ok(())
}
