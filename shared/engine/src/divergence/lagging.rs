//! Updates `$LATEST` after a rollback that could move only the aliases, because other work was
//! writing the function.

use std::collections::BTreeMap;

use hotdrop_plan::{DesiredFunction, VersionPublish, VersionRef};
use hotdrop_protocol::ResourcePath;
use hotdrop_store::{record::Record, swap::SwapRun};

use super::{
    repair::prepare_repair,
    restore::{Scope, restoration},
    right_code::use_saved_code,
};
use crate::{Result, context::Reader, loaded::Loaded, releases};

/// Functions, each with the Version for which an earlier version stands in.
pub type Lagging = BTreeMap<ResourcePath, Option<ResourcePath>>;

/// Gives a lagging function a new version for its aliases, since CloudFormation may be about to
/// delete the earlier version. With `stack_keeps_its_own`, CloudFormation deletes none of the
/// stack's Versions, so those need no replacement.
pub fn replace_earlier_version(
    record: &Record,
    lagging: &Lagging,
    DesiredFunction { change, aliases, .. }: &mut DesiredFunction,
    stack_keeps_its_own: bool,
) {
    let Some(Some(path)) = lagging.get(&change.path) else { return };
    let Some(stand_in) = record.divergence.stand_ins().get(path) else { return };
    if stack_keeps_its_own && stand_in.instead_of.as_ref() == Some(&stand_in.arn) {
        return;
    }
    let earlier = VersionRef::Existing(stand_in.arn.split().1.to_owned());
    for alias in aliases.iter_mut().filter(|alias| alias.to == earlier) {
        alias.to = VersionRef::Published;
    }
    change.publish =
        Some(VersionPublish { path: path.clone(), description: None, code_sha256: None });
}

/// The repair of these lagging functions.
pub async fn repair_lagging(
    cx: &Reader<'_>,
    record: &mut Record,
    live: &Loaded,
    lagging: &Lagging,
    stack_keeps_its_own: bool,
) -> Result<Option<Box<SwapRun>>> {
    let mut properties = record.divergence.touched().clone();
    properties.retain(|path, _| lagging.contains_key(path));
    let mut functions = releases::describe(cx, record, live).await?;
    for function in &mut functions {
        replace_earlier_version(record, lagging, function, stack_keeps_its_own);
    }
    let mut swap = restoration(&Scope { properties, ..Scope::default() }, functions, Vec::new());
    use_saved_code(record, &mut swap, live);
    prepare_repair(cx, record, swap, live).await
}

/// Repairs all lagging functions, once the work that was writing them has ended without a stack
/// update.
pub async fn follow_rollback(cx: &Reader<'_>, record: &mut Record) -> Result<Option<Box<SwapRun>>> {
    let lagging = record.divergence.take_lagging(|_, _| true);
    match releases::load_live(cx, record).await? {
        Some(live) => repair_lagging(cx, record, &live, &lagging, true).await,
        None => Ok(None),
    }
}
