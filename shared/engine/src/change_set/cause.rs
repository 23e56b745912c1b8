//! Finds the resource that failed first, and why.

use hotdrop_cloud::stacks::{STACK_TYPE, StackEvent};
use hotdrop_waiters::stack::{first_failure, last_change};

use crate::{Result, context::Reader, error::ok_unless_retryable};

/// A nested stack says only that something in it failed, so its own events are read in turn.
pub async fn root_cause(cx: &Reader<'_>, events: &[StackEvent]) -> Result<Option<String>> {
    let Some(mut failed) = first_failure(events).cloned() else { return Ok(None) };
    let mut path = failed.logical_id.to_string();
    let mut child = nested_stack(events, &failed);
    while let Some(stack) = child {
        let events = ok_unless_retryable(cx.stacks.events(&stack, None).await)?.unwrap_or_default();
        let events = last_change(&events);
        let Some(inner) = first_failure(events) else { break };
        path = format!("{path}/{}", inner.logical_id);
        child = nested_stack(events, inner);
        failed = inner.clone();
    }
    let reason = cx.scrub(failed.reason.as_deref().unwrap_or("CloudFormation gave no reason"));
    Ok(Some(format!("{path} ({}) failed: {reason}", failed.resource_type)))
}

/// Not every event of a resource carries its physical id.
fn nested_stack(events: &[StackEvent], failed: &StackEvent) -> Option<String> {
    if failed.resource_type != STACK_TYPE {
        return None;
    }
    let same =
        events.iter().filter(|event| event.logical_id == failed.logical_id && !event.is_stack);
    let mut ids = same
        .filter(|event| event.resource_type == STACK_TYPE)
        .filter_map(|event| event.physical_id.clone());
    let in_reason = || {
        Some(failed.reason.as_deref()?.split(' ').find(|word| word.contains(":stack/"))?.to_owned())
    };
    ids.find(|id| id.starts_with("arn:")).or_else(in_reason)
}
