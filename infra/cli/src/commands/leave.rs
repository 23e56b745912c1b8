//! Leaves targets to other tools, with their stacks telling the truth.

use hotdrop_client::{Client, Error, Result, act, ask, follow::End};
use hotdrop_protocol::{
    ErrorCode, Target,
    command::Command,
    report::{Status, Statuses},
};

use super::Outcome;
use crate::output::Output;

pub async fn forget(client: &Client, target: &Target, output: &Output) -> Result<Outcome> {
    output.mark_handed_over();
    if !target.is_app() {
        hand_over(client, target, output).await?;
    }
    let status: Status = ask(client, &Command::Forget { target: target.clone() }).await?;
    output.result(&status, |_| match target.is_app() {
        true => format!("{target} is forgotten. Its members keep running, and are still managed."),
        false => format!("{target} is forgotten, and keeps running. `hotdrop import {target}` takes it over again."),
    });
    Ok(Outcome::Success)
}

async fn hand_over(client: &Client, target: &Target, output: &Output) -> Result<()> {
    output.activity(format!("{target}: settling"));
    let followed = act::hand_over(client, target).await?;
    let cause = match followed.end {
        End::Blocked(cause) => Some(cause),
        End::Finished if followed.status.settled => return Ok(()),
        End::Finished => followed.status.settle_error,
    };
    let cause = cause.map_or("a new release has gone live".to_owned(), |cause| cause.message);
    Err(Error::new(ErrorCode::Unsettled, format!("{target} could not be settled: {cause}"))
        .about(target))
}

/// Before an uninstall, after which nothing would finish a deployment or settle a hotswap.
pub async fn settle_all(client: &Client, all: &Statuses, output: &Output) -> Result<()> {
    let others = || all.targets.iter().filter(|status| status.target != Target::Deployer);
    for Status { target, .. } in all.apps.iter().chain(others()) {
        // The newest deployment may have ended while an older one runs.
        let status: Status = ask(client, &Command::Status { target: Some(target.clone()) }).await?;
        if let Some(busy) = status.recent.iter().find(|report| !report.state.is_final()) {
            let message = format!(
                "a deployment of {target} is {}; wait for it, or run `hotdrop cancel {target}`",
                busy.state
            );
            return Err(Error::new(ErrorCode::Busy, message));
        }
    }
    let mut first_error = None;
    // A stack that is settled may still need spacers.
    let is_at_stake = |it: &&Status| it.release.is_some() && !it.target.is_function();
    for Status { target, settled, settling, .. } in others().filter(is_at_stake) {
        let is_needed = !settled || *settling;
        match hand_over(client, target, output).await {
            Ok(()) if is_needed => output.step(&format!("{target}: settled")),
            Ok(()) => {}
            Err(error) if is_needed && first_error.is_none() => first_error = Some(error),
            Err(error) => output.warn(&error.to_string()),
        }
    }
    first_error.map_or(Ok(()), Err)
}
