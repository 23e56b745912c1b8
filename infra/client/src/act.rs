//! Sends a command that acts on a target, and waits for the outcome.

use hotdrop_protocol::{
    ErrorCode, Target,
    command::Command,
    report::{DeploymentReport, Status},
};

use crate::{
    Client, Event, Result, ask,
    file_names::FileNames,
    follow::{self, End, Followed},
};

/// For a command that starts, continues or stops a deployment, such as `rollback` or `cancel`.
///
/// The status names that deployment in `acted_on`, which is empty if there was nothing to do.
pub async fn on_deployment(client: &Client, command: &Command) -> Result<Followed> {
    if let Some(target) = command.target() {
        client.progress.report(Event::Waiting { target });
    }
    let answer: Status = ask(client, command).await?;
    let Some(id) = answer.acted_on.clone() else {
        return Ok(Followed { status: answer, end: End::Finished });
    };
    let target = &answer.target.clone();
    let is_ours = |report: &DeploymentReport| report.deployment == id;
    let answered = answer.recent.iter().find(|report| is_ours(report)).cloned();
    if let Some(report) = answered.as_ref().filter(|report| report.state.is_final()) {
        client.progress.report(Event::Deployment { target, report });
        return Ok(Followed { status: follow::about(answer, report.clone()), end: End::Finished });
    }
    let Followed { mut status, end } =
        follow::deployment(client, target, is_ours, &FileNames::default()).await?;
    // A blocked deployer may be unable to list the deployment, which its answer still described.
    if !status.recent.iter().any(is_ours)
        && let Some(report) = answered
    {
        status = follow::about(status, report);
    }
    Ok(Followed { status: Status { acted_on: Some(id), ..status }, end })
}

/// Asks for a settle, and waits until none is under way.
pub async fn settle(client: &Client, target: &Target) -> Result<Followed> {
    follow_settle(client, &Command::Settle { target: target.clone(), hand_over: false }).await
}

/// The same, for a stack that another tool is to deploy next.
pub async fn hand_over(client: &Client, target: &Target) -> Result<Followed> {
    match follow_settle(client, &Command::Settle { target: target.clone(), hand_over: true }).await
    {
        // An older deployer knows only the plain settle.
        Err(error) if error.failure.code == ErrorCode::InvalidCommand => {
            settle(client, target).await
        }
        followed => followed,
    }
}

async fn follow_settle(client: &Client, command: &Command) -> Result<Followed> {
    let answer: Status = ask(client, command).await?;
    if answer.settling {
        follow::settle(client, &answer.target).await
    } else {
        Ok(Followed { status: answer, end: End::Finished })
    }
}
