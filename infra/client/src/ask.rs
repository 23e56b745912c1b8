//! Sends one command to the deployer, and reads its answer.

use std::time::Duration;

use aws_sdk_lambda::{
    config::{retry::RetryConfig, timeout::TimeoutConfig},
    primitives::Blob,
};
use hotdrop_cloud::ErrorKind;
use hotdrop_protocol::{ErrorCode, Target, command::Command, report::ErrorReport};
use serde::de::DeserializeOwned;

use crate::{Client, Error, Result};

/// This is a little over the handler's timeout.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(130);

/// Invokes the deployer exactly once. A refusal by the deployer is an error too.
pub async fn ask<T: DeserializeOwned>(client: &Client, command: &Command) -> Result<T> {
    let payload = serde_json::to_vec(command).map_err(deployer_failed)?;
    // The SDK must not retry, because a rollback that is sent twice undoes itself.
    let once = aws_sdk_lambda::Config::builder()
        .retry_config(RetryConfig::disabled())
        .timeout_config(TimeoutConfig::builder().operation_attempt_timeout(ANSWER_TIMEOUT).build());
    let request = client.aws.lambda().invoke().function_name(&client.invoke_function);
    let request = request.payload(Blob::new(payload)).customize().config_override(once);
    let answer = request.send().await.map_err(|error| {
        let is_throttled = error.raw_response().is_some_and(|raw| raw.status().as_u16() == 429);
        let error = hotdrop_aws::classify("Invoke", &error);
        if error.kind == ErrorKind::Transient && !is_throttled {
            broken_off(command, error.into())
        } else {
            error.into()
        }
    })?;
    let body = answer.payload.map(Blob::into_inner).unwrap_or_default();
    if answer.function_error.is_some() {
        return Err(broken_off(command, deployer_failed(String::from_utf8_lossy(&body))));
    }
    if let Ok(ErrorReport { error }) = serde_json::from_slice(&body) {
        let error = Error::from(error);
        return Err(match target_of(command) {
            Some(target) => error.about(&target),
            None => error,
        });
    }
    serde_json::from_slice(&body).map_err(|error| broken_off(command, deployer_failed(error)))
}

pub fn target_of(command: &Command) -> Option<Target> {
    serde_json::to_value(command).ok()?.get("target")?.as_str()?.parse().ok()
}

fn deployer_failed(cause: impl std::fmt::Display) -> Error {
    let message = format!("the deployer did not answer as it should: {cause}");
    Error::new(ErrorCode::DeployerFailed, message)
        .with_hint("`hotdrop doctor` checks it, and `hotdrop install` repairs or upgrades it")
}

/// Without an answer, nobody knows whether the deployer has recorded a command that acts.
fn broken_off(command: &Command, error: Error) -> Error {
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
        | Command::Drift { repair: false, .. } => None,
        Command::ConfigApply { .. } => Some("hotdrop config show".to_owned()),
        Command::Import { .. }
        | Command::Rollback { .. }
        | Command::Settle { .. }
        | Command::Unpin { .. }
        | Command::Cancel { .. }
        | Command::Approve { .. }
        | Command::Reject { .. }
        | Command::Destroy { .. }
        | Command::Drift { repair: true, .. } => Some(match target_of(command) {
            Some(target) => format!("hotdrop status {target}"),
            None => "hotdrop status".to_owned(),
        }),
    }
}
