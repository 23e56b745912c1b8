//! Keeps the hashes of what runs, by which an edit is told from a release's code.

use std::collections::{BTreeMap, BTreeSet};

use futures::{StreamExt, stream};
use hotdrop_cloud::ErrorKind;
use hotdrop_plan::DesiredFunction;
use hotdrop_protocol::{
    ResourcePath, VersionArn,
    function::{Code, CodeSource},
};
use hotdrop_store::{record::Record, swap::SwapRun};

use crate::{
    Error, Result,
    context::Reader,
    deployer::PARALLEL,
    hotswap::CODE,
    loaded::Loaded,
    releases::{self, PhysicalIds},
};

/// Reads the hashes that only Lambda can tell, of the code that the operation has written.
/// Code that has to be sent again instead is added to `scope`.
pub async fn refresh_code_hashes(
    cx: &Reader<'_>,
    record: &mut Record,
    live: &Loaded,
    [was_recorded, was_live]: [Option<&Loaded>; 2],
    succeeded: bool,
    scope: &mut BTreeMap<ResourcePath, BTreeSet<String>>,
) -> Result<()> {
    // CloudFormation zips inline code anew for a rollback, and never to the same bytes. That cannot
    // be told from someone's edit, so inline code is sent again.
    if !succeeded && live.slots.values().any(|slot| slot.is_inline) {
        for DesiredFunction { change, .. } in releases::describe(cx, record, live).await? {
            let is_inline = |code: Code| matches!(code.source, CodeSource::Inline { .. });
            // A function whose hash has never been read is out of the deployer's reach.
            if change.code.is_some_and(is_inline) && record.code_hashes.contains_key(&change.path) {
                scope.entry(change.path).or_default().insert(CODE.to_owned());
            }
        }
    }
    let (mut unread, mut swapped_in) = (Vec::new(), BTreeMap::new());
    let hashes = &mut record.code_hashes;
    hashes.retain(|path, _| live.slots.contains_key(path));
    for (path, slot) in live.functions() {
        let differs_from = |other: Option<&Loaded>| {
            other.and_then(|o| o.identity_of(path, None)) != Some(&slot.identity)
        };
        let hotswapped = scope.get(path).is_some_and(|properties| properties.contains(CODE));
        let written = succeeded && differs_from(was_recorded);
        let rezipped = !succeeded && slot.named.is_none() && !hotswapped;
        if hotswapped && differs_from(was_live) {
            let before = was_live.and_then(|was_live| was_live.code_hash(path));
            swapped_in.extend(before.or(hashes.get(path)).map(|hash| (path, hash.clone())));
        }
        if written || rezipped || differs_from(was_live) {
            hashes.remove(path);
        }
        let known = hashes.contains_key(path)
            || slot.code.as_ref().is_some_and(|code| code.sha256.is_some());
        if known || (hotswapped && !written) {
            continue;
        }
        // `$LATEST` may hold an edit, so a hash that the stack's earlier release has recorded goes first.
        let recorded = was_recorded.filter(|recorded| !differs_from(Some(recorded)));
        match recorded.and_then(|recorded| recorded.code_hash(path)) {
            Some(hash) => {
                hashes.insert(path.clone(), hash.clone());
            }
            None => unread.push(path.clone()),
        }
    }
    // A template may make a function that the deployer has no right to. Its hash stays unknown.
    let reads: Vec<_> = unread
        .into_iter()
        .map(|path| releases::read_functions(cx, record, live, vec![path]))
        .collect();
    let mut running = BTreeMap::new();
    for read in stream::iter(reads).buffered(PARALLEL).collect::<Vec<_>>().await {
        match read {
            Err(Error::Cloud(error)) if error.kind == ErrorKind::Denied => {
                tracing::warn!(%error, "a function's code cannot be checked")
            }
            read => running.extend(read?),
        }
    }
    // An undo that has crossed the operation may have put the former code over CloudFormation's.
    running.retain(|path, function| swapped_in.get(path) != Some(&function.code_sha256));
    record
        .code_hashes
        .extend(running.into_iter().map(|(path, function)| (path, function.code_sha256)));
    Ok(())
}

/// Keeps the live hashes of code that `new` could not read. Such code is assumed to be unchanged.
pub fn keep_known_hashes(record: &mut Record, live: &Loaded, new: &Loaded) {
    for (path, slot) in new.functions() {
        if new.code_hash(path).is_none()
            && live.identity_of(path, None) == Some(&slot.identity)
            && let Some(hash) = live.code_hash(path)
        {
            record.code_hashes.insert(path.clone(), hash.clone());
        }
    }
}

/// Notes the code that the new Versions of a stack operation were meant to hold.
pub fn record_version_code(
    record: &mut Record,
    release: &Loaded,
    before: Option<&Loaded>,
    is_foreign: bool,
) {
    let ids = PhysicalIds::new(record, release);
    let mut hashes = Vec::new();
    for (function, slot) in release.functions() {
        // Inline code has no hash of its own. Unless it was sent again, it is what ran before.
        let is_unsent = is_foreign
            && before.and_then(|before| before.identity_of(function, None)) == Some(&slot.identity)
            && record
                .divergence
                .touched()
                .get(function)
                .is_none_or(|touched| !touched.contains(CODE));
        let running =
            if slot.is_inline && is_unsent { record.code_hashes.get(function) } else { None };
        let Some(hash) = slot.code.as_ref().and_then(|code| code.sha256.as_ref()).or(running)
        else {
            continue;
        };
        let versions: Vec<_> = match before {
            Some(before) => release.versions_since(before, function).collect(),
            None => slot.versions.keys().collect(),
        };
        let arns = versions.into_iter().filter_map(|version| ids.in_stack(version));
        hashes.extend(arns.map(|arn| (VersionArn::from(arn), hash.clone())));
    }
    record.version_code.extend(hashes);
}

pub fn record_code_hashes(record: &mut Record, run: &SwapRun) {
    let updated = run.functions.iter().filter(|step| step.failure.is_none());
    let hashes = updated.filter_map(|step| Some((step.path.clone(), step.code_sha256.clone()?)));
    record.code_hashes.extend(hashes);
}
