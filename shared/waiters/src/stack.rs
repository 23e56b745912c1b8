//! What a stack's status allows, and how an operation on it ended.

use hotdrop_cloud::stacks::StackEvent;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StackCondition {
    /// Its last operation succeeded.
    Complete,
    /// Its last operation failed and was undone. It can be updated.
    RolledBack,
    Busy,
    /// The empty shell that an unexecuted first change set leaves.
    Shell,
    /// Its first create failed. It can only be deleted.
    NeverCreated,
    /// `ContinueUpdateRollback` may recover it.
    RollbackFailed,
    /// An update failed with rollback switched off. `RollbackStack` may recover it.
    HalfUpdated,
    /// Only a person can repair it. That includes `CREATE_FAILED`, whose resources were kept on purpose.
    Stuck,
    Deleted,
}

/// How long a stack may go on showing its old status after a request.
pub const STATUS_LAG: std::time::Duration = std::time::Duration::from_secs(20);

impl StackCondition {
    pub fn of(status: &str) -> Self {
        match status {
            "CREATE_COMPLETE" | "UPDATE_COMPLETE" | "IMPORT_COMPLETE" => Self::Complete,
            "UPDATE_ROLLBACK_COMPLETE" | "IMPORT_ROLLBACK_COMPLETE" => Self::RolledBack,
            "REVIEW_IN_PROGRESS" => Self::Shell,
            "ROLLBACK_COMPLETE" | "ROLLBACK_FAILED" => Self::NeverCreated,
            "UPDATE_ROLLBACK_FAILED" => Self::RollbackFailed,
            "UPDATE_FAILED" => Self::HalfUpdated,
            "DELETE_COMPLETE" => Self::Deleted,
            _ if status.ends_with("_IN_PROGRESS") => Self::Busy,
            _ => Self::Stuck,
        }
    }

    pub fn is_usable(self) -> bool {
        matches!(self, Self::Complete | Self::RolledBack)
    }
}

/// The events of the operation that carries `token`, among those that followed its request.
///
/// It ends where another operation starts. Rollback events need not carry the token, so only the
/// start is matched by it.
pub fn operation<'a>(events: &'a [StackEvent], token: &str) -> Option<&'a [StackEvent]> {
    let is_ours =
        |event: &StackEvent| starts_operation(event) && event.token.as_deref() == Some(token);
    first_operation(&events[events.iter().position(is_ours)?..])
}

/// The events of the first operation that starts among these.
pub fn first_operation(events: &[StackEvent]) -> Option<&[StackEvent]> {
    let events = &events[events.iter().position(starts_operation)?..];
    let ended = |event: &StackEvent| event.is_stack && !event.status.ends_with("_IN_PROGRESS");
    let end = events.iter().position(ended).unwrap_or(events.len());
    let next = events[end..].iter().position(starts_operation);
    Some(&events[..next.map_or(events.len(), |offset| end + offset)])
}

fn starts_operation(event: &StackEvent) -> bool {
    let starts = ["CREATE", "UPDATE", "DELETE", "IMPORT"];
    event.is_stack && event.status.strip_suffix("_IN_PROGRESS").is_some_and(|s| starts.contains(&s))
}

/// The events since the last create or update began. A failed nested create ends in a delete.
pub fn last_change(events: &[StackEvent]) -> &[StackEvent] {
    let starts =
        |event: &StackEvent| starts_operation(event) && event.status != "DELETE_IN_PROGRESS";
    &events[events.iter().rposition(starts).unwrap_or(0)..]
}

/// The first resource that failed by itself, and not because another had.
pub fn first_failure(events: &[StackEvent]) -> Option<&StackEvent> {
    let cancelled = |reason: &str| {
        ["Resource creation cancelled", "Resource update cancelled"]
            .iter()
            .any(|t| reason.contains(t))
    };
    events.iter().find(|event| {
        !event.is_stack
            && event.status.ends_with("_FAILED")
            && !event.reason.as_deref().is_some_and(cancelled)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn event(logical_id: &str, status: &str, reason: &str, token: Option<&str>) -> StackEvent {
        StackEvent {
            id: String::new(),
            logical_id: logical_id.into(),
            physical_id: None,
            resource_type: String::new(),
            is_stack: logical_id == "stack",
            status: status.into(),
            reason: Some(reason.into()),
            token: token.map(Into::into),
        }
    }

    #[test]
    fn every_status_has_a_condition() {
        for (status, expected) in [
            ("UPDATE_COMPLETE_CLEANUP_IN_PROGRESS", StackCondition::Busy),
            ("UPDATE_ROLLBACK_COMPLETE_CLEANUP_IN_PROGRESS", StackCondition::Busy),
            ("REVIEW_IN_PROGRESS", StackCondition::Shell),
            ("ROLLBACK_FAILED", StackCondition::NeverCreated),
            ("UPDATE_ROLLBACK_COMPLETE", StackCondition::RolledBack),
            ("DELETE_FAILED", StackCondition::Stuck),
            ("IMPORT_ROLLBACK_FAILED", StackCondition::Stuck),
        ] {
            assert_eq!(StackCondition::of(status), expected, "{status}");
        }
    }

    #[test]
    fn an_operation_ends_where_the_next_begins() {
        let events = [
            event("stack", "UPDATE_IN_PROGRESS", "", Some("ours")),
            event("Queue", "UPDATE_FAILED", "Resource update cancelled", None),
            event("Table", "UPDATE_FAILED", "no such index", None),
            event("stack", "UPDATE_ROLLBACK_COMPLETE", "", None),
            event("stack", "UPDATE_IN_PROGRESS", "", Some("theirs")),
            event("stack", "UPDATE_COMPLETE", "", Some("theirs")),
        ];
        let ours = operation(&events, "ours").unwrap();
        assert_eq!(ours.len(), 4);
        assert_eq!(first_failure(ours).unwrap().logical_id, "Table");
        assert!(operation(&events[4..], "ours").is_none());
    }
}
