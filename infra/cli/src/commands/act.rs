//! The commands that act on a target and wait for the outcome.

use hotdrop_client::{
    Client, Result, act, ask,
    follow::{End, Followed},
};
use hotdrop_protocol::{
    Target,
    command::Command,
    report::{State, Status, Statuses},
};

use super::{
    Outcome,
    ending::{self, Awaited},
};
use crate::{output::Output, render};

pub async fn deploy(client: &Client, command: &Command, output: &Output) -> Result<Outcome> {
    let followed = act::on_deployment(client, command).await?;
    let had_nothing_to_do = followed.status.acted_on.is_none();
    let outcome = Outcome::success_if(had_nothing_to_do || followed.has_succeeded());
    Ok(conclude(&followed, Awaited::Deployment, outcome, output))
}

/// Succeeds if the deployment has ended without going live.
pub async fn stop(client: &Client, command: &Command, output: &Output) -> Result<Outcome> {
    let followed = act::on_deployment(client, command).await?;
    if followed.has_succeeded() {
        output.complain(
            "the deployment went live before it could be stopped",
            "`hotdrop rollback` undoes it",
        );
    }
    // Queued drops can be withdrawn while the deployment ahead of them is past stopping.
    let is_running = |state: State| !state.is_final() && state != State::Queued;
    for report in followed.status.recent.iter().filter(|report| is_running(report.state)) {
        if Some(&report.deployment) != followed.status.deployment.as_ref() {
            output.warn(&format!(
                "deployment {} is {}, and can no longer be stopped",
                report.deployment, report.state
            ));
        }
    }
    let state = followed.status.state;
    let is_stopped = matches!(state, Some(State::RolledBack | State::Rejected | State::Superseded));
    let outcome = Outcome::success_if(followed.end == End::Finished && is_stopped);
    Ok(conclude(&followed, Awaited::Stop, outcome, output))
}

pub async fn settle(client: &Client, target: &Target, output: &Output) -> Result<Outcome> {
    output.mark_handed_over();
    output.activity(format!("{target}: settling"));
    let followed = act::settle(client, target).await?;
    // Being unsettled is no failure, because a drop that waited may have been hotswapped since.
    let has_failed = followed.status.settle_error.is_some() && !followed.status.settled;
    let outcome = Outcome::success_if(followed.end == End::Finished && !has_failed);
    Ok(conclude(&followed, Awaited::Settle, outcome, output))
}

/// For `freeze` and `unfreeze`.
pub async fn freeze(client: &Client, command: &Command, output: &Output) -> Result<Outcome> {
    let status: Status = ask(client, command).await?;
    let target = &status.target;
    let running = status
        .recent
        .iter()
        .filter(|report| !report.state.is_final() && report.state != State::Queued);
    for report in
        running.filter(|report| status.frozen.is_some() && report.state != State::AwaitingApproval)
    {
        let (id, state) = (&report.deployment, report.state);
        output.warn(&format!(
            "deployment {id} is {state}, and continues despite the freeze; `hotdrop cancel {target}` stops it"
        ));
    }
    output.result(&status, |_| match status.frozen {
        Some(_) => format!("{target} is frozen. Drops wait for `hotdrop unfreeze {target}`."),
        None => format!(
            "{target} is not frozen. Any queued drops will be deployed.\n{}",
            render::live(&status)
        ),
    });
    Ok(Outcome::Success)
}

/// Prints the status, and the reason for a failure.
fn conclude(followed: &Followed, awaited: Awaited, outcome: Outcome, output: &Output) -> Outcome {
    output.result(&ending::document(followed, awaited), |_| render::live(&followed.status));
    if outcome == Outcome::Failure {
        ending::explain_failure(followed, awaited, output);
    }
    outcome
}

pub async fn import(
    client: &Client,
    target: Option<Target>,
    tags: Vec<String>,
    code_only: bool,
    output: &Output,
) -> Result<Outcome> {
    let by_tag = target.is_none();
    let command = Command::Import { target, tags, code_only };
    if by_tag {
        let imported: Statuses = ask(client, &command).await?;
        output.result(&imported, |paint| match &imported.targets[..] {
            [] => "No stack has any of these tags.".to_owned(),
            targets => render::statuses(targets, render::Screen::of_stdout(), paint),
        });
    } else {
        let status: Status = ask(client, &command).await?;
        output.result(&status, |_| render::live(&status));
    }
    Ok(Outcome::Success)
}
