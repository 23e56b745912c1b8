//! Sends a command through the drop bucket, for a caller that has a role and may not invoke the deployer.

use std::time::{Duration, Instant};

use hotdrop_cloud::{
    ErrorKind,
    objects::{Condition, Objects},
    services::Clock,
};
use hotdrop_protocol::{
    ErrorCode,
    access::{REQUEST_LIFETIME, REQUESTS_OUTPUT, RequestKey, Role},
    command::Command,
};

use crate::{
    Client, Error, Result,
    ask::{ANSWER_TIMEOUT, broken_off},
};

const LARGEST_ANSWER: u64 = 64 << 20;

/// Tries each role that may give the command. `refusal` is Lambda's answer to the direct
/// invocation, and stands if none of the caller's roles may give the command either.
pub async fn send(
    client: &Client,
    command: &Command,
    payload: &[u8],
    refusal: Error,
) -> Result<Vec<u8>> {
    let roles: Vec<_> = Role::ALL.into_iter().filter(|role| role.may_give(command)).collect();
    let takes_requests = client.stack.outputs.contains_key(REQUESTS_OUTPUT);
    if !takes_requests {
        return Err(refusal);
    }
    let (Some(target), Some(first)) = (command.target(), roles.first()) else {
        return Err(match refusal.failure.code {
            ErrorCode::AccessDenied => refusal.with_hint(
                "no role from `hotdrop access` may do this; it needs permission to invoke the deployer",
            ),
            _ => refusal,
        });
    };
    for role in &roles {
        let name = format!("{}.json", client.aws.unique_id());
        let key = RequestKey { target: target.clone(), role: *role, name };
        // A retry after a lost reply must not leave the request twice.
        match client
            .aws
            .put(&client.drop_bucket, &key.request(), payload.to_vec().into(), Condition::Absent)
            .await
        {
            Err(error) if error.kind == ErrorKind::Denied => {}
            Err(error) if error.kind != ErrorKind::Stale => {
                return Err(broken_off(command, error.into()));
            }
            _ => {
                return await_answer(client, &key)
                    .await
                    .map_err(|error| broken_off(command, error));
            }
        }
    }
    if refusal.failure.code != ErrorCode::AccessDenied {
        return Err(refusal);
    }
    let message = format!(
        "these credentials may neither invoke the deployer nor act as the {first} of {target}"
    );
    let hint = format!(
        "an administrator gets the policy for that from `hotdrop access {target} --as {first}`"
    );
    Err(Error::new(ErrorCode::AccessDenied, message).with_hint(hint))
}

async fn await_answer(client: &Client, key: &RequestKey) -> Result<Vec<u8>> {
    let (object, start) = (client.in_drop_bucket(key.answer()), Instant::now());
    let patience = client.timeout.unwrap_or(Duration::MAX).min(REQUEST_LIFETIME + ANSWER_TIMEOUT);
    while start.elapsed() < patience {
        tokio::time::sleep(
            (start.elapsed() / 10).clamp(Duration::from_millis(100), Duration::from_secs(2)),
        )
        .await;
        match client.aws.get(&object, LARGEST_ANSWER).await {
            Ok(Some(answer)) => return Ok(answer.body.into()),
            // Without the right to list the bucket, an answer that is not there yet reads as "denied".
            Err(error) if error.code != "AccessDenied" && !error.is_retryable() => {
                return Err(error.into());
            }
            _ => {}
        }
    }
    Err(Error::new(ErrorCode::Timeout, "the deployer has not answered; it may still run the request, up to two minutes after it was sent")
        .with_hint("S3 needs some minutes after an install before it reports uploads; `hotdrop doctor` checks that it does"))
}
