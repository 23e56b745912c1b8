//! Refuses a template that gives a function a package which Lambda could not run.

use std::{collections::BTreeMap, time::Duration};

use futures::{StreamExt, TryStreamExt, stream};
use hotdrop_plan::CodeSlot;
use hotdrop_protocol::{ErrorCode, function::CodeSource, release::ObjectRef, report::Failure};

use super::files;
use crate::{Error, Result, context::Reader, loaded::Loaded};

/// Few packages are checked at once, since each may take 250 MB of the handler's disk.
const PACKAGES_AT_ONCE: usize = 4;

/// With less time than this left, the remaining packages are not checked. A turn that ran out of
/// time would only start the same downloads again.
const TIME_TO_SPARE: Duration = Duration::from_secs(30);

/// Reads the packages that `base` has not already run in the same way.
pub async fn check_new_packages(
    cx: &Reader<'_>,
    new: &Loaded,
    base: Option<&Loaded>,
) -> Result<()> {
    let mut users = BTreeMap::<&ObjectRef, Vec<(&str, &CodeSlot)>>::new();
    for (path, slot) in new.slots.iter().filter(|_| !cx.rules.is_installed) {
        let Some(code) = &slot.code else { continue };
        // A package without a hash is one that the deployer cannot read.
        let (CodeSource::Object(object), Some(hash)) = (&code.source, &code.sha256) else {
            continue;
        };
        let before = base.and_then(|base| base.slots.get(path));
        let is_run_alike = before.is_none_or(|before| is_run_alike(before, slot));
        let had_it = before.and_then(|before| before.code.as_ref()?.sha256.as_ref()) == Some(hash);
        if !(is_run_alike && (had_it || is_packaged_by_push(cx, object))) {
            users.entry(object).or_default().push((path, slot));
        }
    }
    let checks: Vec<_> =
        users.into_iter().map(|(object, users)| check(cx, object, users)).collect();
    stream::iter(checks).buffered(PACKAGES_AT_ONCE).try_collect().await
}

fn is_run_alike(one: &CodeSlot, other: &CodeSlot) -> bool {
    let [one, other] = [one, other].map(files::expectation).map(|expected| {
        (expected.runtime, expected.handler, expected.architecture, expected.has_layers)
    });
    one == other
}

/// `push` has checked what it uploads under its hash, which spares a large hotswap the download.
pub fn is_packaged_by_push(cx: &Reader<'_>, object: &ObjectRef) -> bool {
    object.bucket == cx.installation.drop_bucket && hotdrop_plan::is_content_addressed(&object.key)
}

async fn check(cx: &Reader<'_>, object: &ObjectRef, users: Vec<(&str, &CodeSlot)>) -> Result<()> {
    if cx.time_left() < TIME_TO_SPARE {
        return Ok(());
    }
    let (paths, slots): (Vec<_>, Vec<_>) = users.into_iter().unzip();
    match files::read_package(cx, object, &slots).await {
        Err(Error::Refused(Failure { code: ErrorCode::InvalidPackage, message })) => {
            let others = if paths.len() > 1 { " and others" } else { "" };
            let message = format!("the code of {}{others}, {message}", paths[0]);
            Err(Error::refused(ErrorCode::InvalidPackage, message))
        }
        Err(error) if error.is_retryable() => Err(error),
        // `plan` has uploaded nothing, and CloudFormation's role may read what the deployer may not.
        _ => Ok(()),
    }
}
