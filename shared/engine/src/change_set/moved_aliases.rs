//! Reads the aliases that a change set has moved while CloudFormation still cleans up.
//!
//! Each read is one of Lambda's few shared calls. Left until the operation has ended, a large
//! stack's would hold up the hotswap that follows it.

use hotdrop_cloud::stacks::{ALIAS_TYPE, ChangeSet, Stack};
use hotdrop_protocol::{ResourcePath, plan::Action, policy::Strategy};
use hotdrop_store::{operation::StackOperation, record::Record};

use crate::{
    Result,
    context::{Reader, Writer},
    divergence::{self, READS_IN_A_ROW},
    error::ok_unless_retryable,
};

/// Returns the aliases that the change set moves, or none if they are so few that they can be read
/// quickly afterwards.
pub fn aliases_worth_reading(cx: &Reader<'_>, set: &ChangeSet) -> Vec<ResourcePath> {
    let moved = set
        .changes
        .iter()
        .filter(|change| change.resource_type == ALIAS_TYPE && change.action != Action::Remove);
    let moved: Vec<_> = moved.map(|change| change.logical_id.clone()).collect();
    match moved.len() > READS_IN_A_ROW && cx.policy.strategy != Strategy::ChangeSet {
        true => moved,
        false => Vec::new(),
    }
}

pub async fn read_moved_aliases(
    cx: &Writer<'_>,
    record: &mut Record,
    operation: &mut StackOperation,
    stack: &Stack,
    after: Option<&str>,
) -> Result<()> {
    if operation.unread_aliases.is_empty() || stack.status.contains("ROLLBACK") {
        return Ok(());
    }
    let events = cx.stacks.events(&stack.id, after).await?;
    let moved = events.iter().filter(|event| event.is_complete());
    for event in moved.take_while(|_| !cx.time_left().is_zero()) {
        let arn = event.physical_id.as_deref().and_then(|arn| arn.rsplit_once(':'));
        let Some((function, alias)) = arn else { continue };
        if !operation.unread_aliases.remove(&event.logical_id) {
            continue;
        }
        // Hold the lease. Otherwise the turn that the operation's end starts could write the state
        // first, and these reads would be lost.
        cx.hold_lease().await?;
        let function = function.rsplit(':').next().unwrap_or(function);
        if let Some(found) =
            ok_unless_retryable(cx.functions.get_alias(function, alias).await)?.flatten()
        {
            divergence::remember_alias(
                record,
                &event.logical_id,
                Some(&found.routing),
                &found.revision,
            );
        }
    }
    Ok(())
}
