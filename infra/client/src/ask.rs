//! Sends one command to the deployer, and reads its answer.

use std::time::{Duration, Instant};

use aws_sdk_lambda::{
    config::{retry::RetryConfig, timeout::TimeoutConfig},
    primitives::Blob,
};
use hotdrop_cloud::ErrorKind;
use hotdrop_protocol::{
    ErrorCode,
    command::{CLAIM, Command},
    report::ErrorReport,
};
use serde::de::DeserializeOwned;

use crate::{Client, Error, Result, origin, request};

/// This is a little over the handler's timeout.
pub(crate) const ANSWER_TIMEOUT: Duration = Duration::from_secs(130);

/// A new account may run only ten functions at once.
const LONGEST_THROTTLE: Duration = Duration::from_secs(60);
const SHORTEST_PAUSE: Duration = Duration::from_millis(200);
const LONGEST_PAUSE: Duration = Duration::from_secs(3);

/// Runs the command at most once. A refusal by the deployer is an error too.
pub async fn ask<T: DeserializeOwned>(client: &Client, command: &Command) -> Result<T> {
    let payload = serde_json::to_value(command).map_err(deployer_failed)?;
    if let Some(actor) = origin::actor().filter(|_| is_signed(command)) {
        let mut signed = payload.clone();
        signed[CLAIM] = actor.into();
        match exchange(client, command, signed.to_string().into_bytes()).await {
            // An older deployer knows no such field, and has done nothing.
            Err(error) if error.failure.code == ErrorCode::InvalidCommand => {}
            answer => return answer,
        }
    }
    exchange(client, command, payload.to_string().into_bytes()).await
}

/// Whether the deployer records who has given the command.
fn is_signed(command: &Command) -> bool {
    use Command::*;
    matches!(
        command,
        Rollback { dry_run: false, .. }
            | Unpin { .. }
            | Cancel { .. }
            | Approve { .. }
            | Reject { .. }
            | Destroy { .. }
            | Freeze { .. }
    )
}

async fn exchange<T: DeserializeOwned>(
    client: &Client,
    command: &Command,
    payload: Vec<u8>,
) -> Result<T> {
    let body = invoke(client, command, &payload).await?;
    if let Ok(ErrorReport { error }) = serde_json::from_slice(&body) {
        let error = Error::from(error);
        return Err(match command.target() {
            Some(target) => error.about(target),
            None => error,
        });
    }
    serde_json::from_slice(&body).map_err(|error| broken_off(command, deployer_failed(error)))
}

async fn invoke(client: &Client, command: &Command, payload: &[u8]) -> Result<Vec<u8>> {
    // The SDK must not retry, because a rollback that is sent twice undoes itself.
    let once = aws_sdk_lambda::Config::builder()
        .retry_config(RetryConfig::disabled())
        .timeout_config(TimeoutConfig::builder().operation_attempt_timeout(ANSWER_TIMEOUT).build());
    let request = client.aws.lambda().invoke().function_name(&client.invoke_function);
    let (request, start) = (request.payload(Blob::new(payload)), Instant::now());
    let answer = loop {
        let error = match request.clone().customize().config_override(once.clone()).send().await {
            Ok(answer) => break answer,
            Err(error) => error,
        };
        // A throttled invocation has not run, so it alone is safe to send again.
        let is_throttled = error.raw_response().is_some_and(|raw| raw.status().as_u16() == 429);
        if is_throttled
            && start.elapsed() < client.timeout.unwrap_or(LONGEST_THROTTLE).min(LONGEST_THROTTLE)
        {
            tokio::time::sleep((start.elapsed() / 2).clamp(SHORTEST_PAUSE, LONGEST_PAUSE)).await;
            continue;
        }
        let error = hotdrop_aws::classify("Invoke", &error);
        if error.kind == ErrorKind::Denied {
            return request::send(client, command, payload, error.into()).await;
        }
        return Err(match error.kind {
            _ if is_throttled => Error::from(error).with_hint(
                "nothing was done; the account's functions use all of Lambda's concurrency, so try \
                 again, or raise that quota",
            ),
            ErrorKind::Transient => broken_off(command, error.into()),
            _ => error.into(),
        });
    };
    let body = answer.payload.map(Blob::into_inner).unwrap_or_default();
    if answer.function_error.is_some() {
        return Err(broken_off(command, deployer_failed(String::from_utf8_lossy(&body))));
    }
    Ok(body)
}

fn deployer_failed(cause: impl std::fmt::Display) -> Error {
    let message = format!("the deployer returned an unexpected response: {cause}");
    Error::new(ErrorCode::DeployerFailed, message)
        .with_hint("`hotdrop doctor` checks it, and `hotdrop install` repairs or upgrades it")
}

/// Without an answer, nobody knows whether the deployer has recorded a command that acts.
pub(crate) fn broken_off(command: &Command, error: Error) -> Error {
    let Some(check) = shows_effect_of(command) else { return error };
    let hint = format!("check `{check}` before you run the command again");
    let message = format!("{}; the command may have been recorded", error.failure.message);
    Error::new(error.failure.code, message).with_hint(hint)
}

/// The command line that shows whether a command has acted, or `None` if the command only reads.
fn shows_effect_of(command: &Command) -> Option<String> {
    match command {
        Command::Status { .. }
        | Command::History { .. }
        | Command::Outputs { .. }
        | Command::Plan(_)
        | Command::Diff { .. }
        | Command::Runtimes {}
        | Command::ConfigShow { .. }
        | Command::LogGroups { .. }
        | Command::Build { .. }
        | Command::Rollback { dry_run: true, .. }
        | Command::Drift { repair: false, .. } => None,
        Command::ConfigApply { .. } => Some("hotdrop config show".to_owned()),
        Command::Import { .. }
        | Command::Rollback { .. }
        | Command::Settle { .. }
        | Command::Freeze { .. }
        | Command::Unfreeze { .. }
        | Command::Forget { .. }
        | Command::Unpin { .. }
        | Command::Cancel { .. }
        | Command::Approve { .. }
        | Command::Reject { .. }
        | Command::Destroy { .. }
        | Command::Drift { repair: true, .. } => Some(match command.target() {
            Some(target) => format!("hotdrop status {target}"),
            None => "hotdrop status".to_owned(),
        }),
    }
}
