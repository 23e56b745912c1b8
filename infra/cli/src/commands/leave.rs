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
    hand_over(client, target, output).await?;
    let status: Status = ask(client, &Command::Forget { target: target.clone() }).await?;
    output.result(&status, |_| {
        format!("{target} is forgotten, and goes on running. `hotdrop import {target}` takes it over again.")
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
pub async fn settle_all(client: &Client, output: &Output) -> Result<()> {
    let all: Statuses = ask(client, &Command::Status { target: None }).await?;
    let others = || all.targets.iter().filter(|status| status.target != Target::Deployer);
    if let Some(busy) = others().find(|status| status.state.is_some_and(|state| !state.is_final()))
    {
        let (target, state) =
            (&busy.target, busy.state.map(|state| state.to_string()).unwrap_or_default());
        let message = format!(
            "a deployment of {target} is {state}; wait for it, or run `hotdrop cancel {target}`"
        );
        return Err(Error::new(ErrorCode::Busy, message));
    }
    for Status { target, .. } in
        others().filter(|status| status.release.is_some() && (!status.settled || status.settling))
    {
        hand_over(client, target, output).await?;
        output.step(&format!("{target}: settled"));
    }
    Ok(())
}
