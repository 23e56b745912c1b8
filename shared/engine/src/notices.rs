//! Messages for people, on the installation's SNS topic: each failure, wait for approval and drift.

use hotdrop_plan::text::printable;
use hotdrop_protocol::{
    ErrorCode,
    report::{Cause, DeploymentReport, Drifted, Failure, State},
};

use crate::context::Reader;

/// SNS takes a subject of under 100 characters.
const LONGEST_SUBJECT: usize = 99;
/// Far within SNS's 256 KB, and more than anyone reads in a mail.
const MOST_LINES: usize = 80;

pub async fn of_deployment(cx: &Reader<'_>, report: &DeploymentReport) {
    let (target, id) = (cx.target, &report.deployment);
    // Whoever has stopped a deployment knows of it, and an app speaks for its members.
    let was_asked_for = report.error.as_ref().is_some_and(|error| {
        use ErrorCode::*;
        matches!(error.code, Cancelled | NotApproved | Superseded | AppTakenBack)
    });
    let mut lines = Vec::new();
    if !report.origin.meta.is_empty() {
        lines.push(format!("From: {}", report.origin.meta.summary()));
    }
    lines.extend(report.origin.requested_by.iter().map(|caller| format!("Asked for by: {caller}")));
    lines.extend(report.error.iter().flat_map(lines_of));
    match report.state {
        _ if report.cause == Cause::External => return,
        State::AwaitingApproval => {
            let reasons = report.plan.iter().flat_map(|plan| &plan.approval_reasons);
            lines.extend(reasons.map(|reason| format!("It waits because {reason}.")));
            lines.push(format!("To see its plan: hotdrop status {target}"));
            lines.push(format!("To go ahead: {}", report.approval_command(target)));
            lines.push(format!("To refuse: hotdrop reject {target} {id}"));
        }
        State::NeedsAttention => {}
        State::Failed | State::RolledBack | State::Rejected if !was_asked_for => {}
        _ => return,
    }
    send(cx, &format!("deployment {id}: {}", report.state), lines).await;
}

pub async fn of_drift(cx: &Reader<'_>, drifted: &[Drifted]) {
    let line = |one: &Drifted| {
        let outcome = if one.repaired { " (repaired)" } else { "" };
        format!("{}: {}{outcome}", one.logical_id, one.properties.join(", "))
    };
    let check = format!("To check again: hotdrop drift {}", cx.target);
    send(cx, "drift", [check].into_iter().chain(drifted.iter().map(line)).collect()).await;
}

/// For a failure that belongs to no deployment. `what` is such as "blocked".
pub async fn of_failure(cx: &Reader<'_>, what: &str, failure: &Failure) {
    send(cx, what, lines_of(failure)).await;
}

fn lines_of(failure: &Failure) -> Vec<String> {
    let mut lines = failure.message.lines();
    let first = format!("Cause ({}): {}", failure.code, lines.next().unwrap_or_default());
    // The prefix keeps a line of a user's log from passing for one of hotdrop's.
    [first].into_iter().chain(lines.map(|line| format!("  | {line}"))).collect()
}

/// Best effort, like the events: the status is the record.
async fn send(cx: &Reader<'_>, what: &str, lines: Vec<String>) {
    let installation = cx.installation;
    let headline = format!("{}: {what}", cx.target);
    let subject: String = format!("hotdrop: {headline}").chars().take(LONGEST_SUBJECT).collect();
    let lines: Vec<_> = lines.iter().take(MOST_LINES).map(|line| printable(line)).collect();
    let message = format!(
        "{headline}\n\n{}\n\nDeployer {} in account {}, {}",
        lines.join("\n"),
        installation.name,
        installation.account,
        installation.region
    );
    if let Err(error) = cx.signals.notify(&subject, &message).await {
        tracing::warn!(%error, subject, "a message was not sent to the topic");
    }
}
