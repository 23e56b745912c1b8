//! When a change set has been made. No event says so, so it is polled.

use hotdrop_cloud::stacks::ChangeSet;

use crate::{Pace, Verdict};

/// The reasons that CloudFormation gives for a change set with nothing to do. An empty list of
/// changes proves nothing, since a set that changes only outputs has one too.
const NO_CHANGES: [&str; 2] =
    ["The submitted information didn't contain changes", "No updates are to be performed"];

/// Done with the set, or with `None` if there is nothing to change.
pub fn made(set: Option<ChangeSet>) -> Verdict<Option<ChangeSet>> {
    let Some(set) = set else { return Verdict::Failed("the change set was deleted".to_owned()) };
    let reason = set.status_reason.as_deref().unwrap_or("CloudFormation gave no reason");
    match set.status.as_str() {
        "CREATE_COMPLETE" => Verdict::Done(Some(set)),
        "CREATE_PENDING" | "CREATE_IN_PROGRESS" => Verdict::Pending(Pace::Steady),
        "FAILED" if NO_CHANGES.iter().any(|text| reason.contains(text)) => Verdict::Done(None),
        _ => Verdict::Failed(reason.to_owned()),
    }
}

/// Whether early validation has failed the change set. The reason then has no details, and
/// `DescribeEvents` must be asked for them.
pub fn has_failed_validation(reason: &str) -> bool {
    reason.contains("AWS::EarlyValidation") || reason.contains("DescribeEvents")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn verdict(status: &str, reason: &str) -> Verdict<Option<ChangeSet>> {
        let status_reason = Some(reason.to_owned());
        made(Some(ChangeSet { status: status.into(), status_reason, ..ChangeSet::default() }))
    }

    #[test]
    fn only_the_known_wordings_mean_no_changes() {
        assert!(matches!(
            verdict("FAILED", "No updates are to be performed."),
            Verdict::Done(None)
        ));
        assert!(matches!(verdict("FAILED", "Template error"), Verdict::Failed(_)));
        assert!(matches!(verdict("CREATE_COMPLETE", ""), Verdict::Done(Some(_))));
        assert!(matches!(verdict("CREATE_PENDING", ""), Verdict::Pending(_)));
    }
}
