//! How far CloudFormation has come with a settle, by the stack's events.

use std::collections::BTreeMap;

use hotdrop_cloud::stacks::StackEvent;
use hotdrop_protocol::ResourcePath;
use hotdrop_store::{
    operation::{OperationStage, StackOperation},
    record::Record,
};

use crate::{Result, change_set, context::Reader, releases};

#[derive(Debug, PartialEq, Eq)]
pub enum Course {
    /// The stack is as the record has it.
    Unexecuted,
    /// Holds the resources that CloudFormation has reached, and whether it has finished each.
    Writing(BTreeMap<ResourcePath, bool>),
    RollingBack,
    /// It writes nothing more, and may still be deleting.
    Written {
        succeeded: bool,
    },
}

impl Course {
    /// `None` if the stack is in someone else's hands, or nothing certain can be said.
    pub async fn read(
        cx: &Reader<'_>,
        record: &Record,
        settle: Option<&StackOperation>,
    ) -> Result<Option<Self>> {
        let Some(stack) = &record.stack else { return Ok(None) };
        if let Some(stamp) = settle.and_then(|settle| settle.overlap.succeeded_at.as_ref()) {
            let stack = cx.usable_stack().await?.filter(|stack| stack.stamp == *stamp);
            return Ok(stack.map(|_| Self::Written { succeeded: true }));
        }
        match settle.map(|settle| (settle, &settle.stage)) {
            Some((settle, OperationStage::Watch { after, .. })) => {
                let events = cx.stacks.events(&stack.id, after.as_deref()).await?;
                let ours = change_set::events_of(settle, &events);
                return Ok(match ours {
                    Some(ours) => change_set::is_last(ours, &events).then(|| Self::of(ours)),
                    None => Some(Self::of(&[])),
                });
            }
            // A lost worker may have sent the request.
            Some((settle, OperationStage::Execute { .. })) => {
                let set = cx.stacks.describe_change_set(&stack.id, &settle.name()).await?;
                if set.is_none_or(|set| set.execution_status != "AVAILABLE") {
                    return Ok(None);
                }
            }
            _ => {}
        }
        let stack =
            cx.usable_stack().await?.filter(|stack| releases::is_as_recorded(record, stack));
        Ok(stack.map(|_| Self::Unexecuted))
    }

    fn of(events: &[StackEvent]) -> Self {
        let status = events.iter().rfind(|event| event.is_stack).map(|event| event.status.as_str());
        match status.unwrap_or("UPDATE_IN_PROGRESS") {
            status if status.starts_with("UPDATE_COMPLETE") => Self::Written { succeeded: true },
            status if status.starts_with("UPDATE_ROLLBACK_COMPLETE") => {
                Self::Written { succeeded: false }
            }
            "UPDATE_IN_PROGRESS" if !events.iter().any(|one| one.status.ends_with("_FAILED")) => {
                let resources = events.iter().filter(|event| !event.is_stack);
                Self::Writing(
                    resources.map(|one| (one.logical_id.clone(), one.is_complete())).collect(),
                )
            }
            _ => Self::RollingBack,
        }
    }

    pub fn has_failed(&self) -> bool {
        matches!(self, Self::RollingBack | Self::Written { succeeded: false })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn course(events: &[(&str, &str)]) -> Course {
        let event = |&(id, status): &(&str, &str)| StackEvent {
            id: String::new(),
            logical_id: id.into(),
            physical_id: None,
            resource_type: String::new(),
            is_stack: id == "stack",
            status: status.to_owned(),
            reason: None,
            token: None,
        };
        Course::of(&Vec::from_iter(
            [("stack", "UPDATE_IN_PROGRESS")].iter().chain(events).map(event),
        ))
    }

    #[test]
    fn the_last_event_of_each_resource_counts_and_a_failure_outranks_them() {
        let writing = [
            ("Api", "UPDATE_IN_PROGRESS"),
            ("Api", "UPDATE_COMPLETE"),
            ("V", "CREATE_IN_PROGRESS"),
        ];
        let reached = [("Api".into(), true), ("V".into(), false)];
        assert_eq!(course(&writing), Course::Writing(reached.into()));
        assert_eq!(
            course(&[("Api", "UPDATE_COMPLETE"), ("V", "CREATE_FAILED")]),
            Course::RollingBack
        );
        assert_eq!(course(&[("stack", "UPDATE_ROLLBACK_FAILED")]), Course::RollingBack);
    }

    #[test]
    fn a_delete_that_fails_in_the_clean_up_changes_nothing() {
        let cleaning = [("stack", "UPDATE_COMPLETE_CLEANUP_IN_PROGRESS"), ("V", "DELETE_FAILED")];
        assert_eq!(course(&cleaning), Course::Written { succeeded: true });
    }
}
