//! CloudFormation's delete of a Version waits while any alias names it, and the stack stays busy.

use futures::{StreamExt, TryStreamExt, stream};
use hotdrop_plan::DesiredFunction;
use hotdrop_protocol::ErrorCode;
use hotdrop_store::record::Record;

use crate::{
    Error, Result,
    context::Reader,
    deployer::PARALLEL,
    error::ok_unless_retryable,
    loaded::Loaded,
    releases::{self, PhysicalIds},
};

/// Refuses a settle that would delete a Version which an alias outside the stack still names.
pub async fn refuse_held_versions(
    cx: &Reader<'_>,
    record: &Record,
    functions: &[DesiredFunction],
    live: &Loaded,
    recorded: &Loaded,
) -> Result<()> {
    let ids = PhysicalIds::new(record, recorded);
    let checks: Vec<_> = functions
        .iter()
        .map(|function| {
            let dropped = recorded.versions_since(live, &function.change.path);
            let deleted =
                dropped.filter(|version| !recorded.model.is_retained(version, &live.model));
            let numbers = deleted.filter_map(|path| releases::version_number(ids.in_stack(path)?));
            check(cx, function, numbers.map(|number| number.to_string()).collect())
        })
        .collect();
    stream::iter(checks).buffered(PARALLEL).try_collect().await
}

async fn check(cx: &Reader<'_>, function: &DesiredFunction, deleted: Vec<String>) -> Result<()> {
    if deleted.is_empty() {
        return Ok(());
    }
    let aliases = ok_unless_retryable(cx.functions.list_aliases(&function.change.name).await)?;
    for alias in aliases.into_iter().flatten() {
        let is_the_stacks = function.aliases.iter().any(|own| own.name == alias.name);
        let extra = alias.routing.extra.map(|(version, _)| version);
        let mut named = extra.into_iter().chain([alias.routing.version]);
        if !is_the_stacks && let Some(version) = named.find(|version| deleted.contains(version)) {
            let message = format!(
                "the settle would delete version {version} of {}, and CloudFormation would wait \
                 for the alias {} to stop pointing to it; move or delete that alias, then run \
                 `hotdrop settle {}`",
                function.change.path, alias.name, cx.target
            );
            return Err(Error::refused(ErrorCode::VersionInUse, message));
        }
    }
    Ok(())
}
