//! Reads the resources and functions that a release has made.

use std::collections::BTreeMap;

use futures::{StreamExt, TryStreamExt, stream};
use hotdrop_cloud::{
    functions::Function,
    stacks::{STACK_TYPE, Stack},
};
use hotdrop_protocol::{ResourcePath, report::Resource};
use hotdrop_store::record::Record;
use hotdrop_waiters::stack::StackCondition;

use super::facts::PhysicalIds;
use crate::{Result, context::Reader, deployer::PARALLEL, loaded::Loaded};

/// A stack's resources and those of its nested stacks, by path.
pub async fn all_resources(cx: &Reader<'_>, stack: &str) -> Result<Vec<Resource>> {
    let mut all = Vec::new();
    let mut stacks = vec![(String::new(), stack.to_owned())];
    while let Some((prefix, stack)) = stacks.pop() {
        for mut resource in cx.stacks.resources(&stack).await? {
            if resource.status == "DELETE_COMPLETE" {
                continue;
            }
            resource.logical_id = format!("{prefix}{}", resource.logical_id).into();
            if resource.resource_type == STACK_TYPE
                && let Some(child) = resource.physical_id.clone()
            {
                stacks.push((format!("{}/", resource.logical_id), child));
            }
            all.push(resource);
        }
    }
    Ok(all)
}

/// Those of these functions that exist.
pub async fn read_functions(
    cx: &Reader<'_>,
    record: &Record,
    release: &Loaded,
    paths: Vec<ResourcePath>,
) -> Result<BTreeMap<ResourcePath, Function>> {
    let ids = PhysicalIds::new(record, release);
    let functions = &cx.functions;
    let reads: Vec<_> = paths
        .into_iter()
        .filter_map(|path| {
            let name = ids.live(&path)?;
            Some(async move {
                functions.get(name, None).await.map(|found| found.map(|function| (path, function)))
            })
        })
        .collect();
    let found: Vec<_> = stream::iter(reads).buffered(PARALLEL).try_collect().await?;
    Ok(found.into_iter().flatten().collect())
}

/// Whether the stack has had no operation since the last one that the record accounts for.
pub fn is_as_recorded(record: &Record, stack: &Stack) -> bool {
    record.stack.as_ref().is_some_and(|recorded| recorded.stamp.as_ref() == Some(&stack.stamp))
}

pub fn is_managed(record: &Record, stack: &Stack) -> bool {
    record.stack.as_ref().is_some_and(|recorded| recorded.id == stack.id)
}

/// Whether someone else's update is under way, or has ended and is yet to be taken in.
pub async fn has_update_to_follow(cx: &Reader<'_>, record: &Record) -> Result<bool> {
    Ok(cx.stack().await?.is_some_and(|stack| {
        let condition = StackCondition::of(&stack.status);
        !is_as_recorded(record, &stack)
            && (condition.is_usable() || condition == StackCondition::Busy)
    }))
}
