//! A caller with a role has uploaded a command, as S3's event says.

use std::time::Duration;

use hotdrop_engine::{Asker, Deployer};
use hotdrop_protocol::{
    ErrorCode,
    access::{REQUEST_LIFETIME, RequestKey},
    report::{Caller, Failure},
};
use jiff::Timestamp;
use serde_json::json;

use crate::{error::HandlerError, invoke, upload::Created};

pub async fn handle(
    deployer: &Deployer,
    key: RequestKey,
    created: &Created,
    time_limit: Duration,
) -> Result<(), HandlerError> {
    let Some(body) = deployer.take_request(&key, &created.version).await? else { return Ok(()) };
    let is_fresh = created.at.is_some_and(|at| Timestamp::now() < at + REQUEST_LIFETIME);
    let answer = match serde_json::from_slice(&body) {
        Err(error) => json!({"error": invoke::invalid(&error)}),
        Ok(_) if !is_fresh => {
            let message = "the request took too long to reach the deployer, so nothing was done; send it again";
            json!({"error": Failure::new(ErrorCode::Timeout, message)})
        }
        Ok(command) => {
            let caller = Caller { verified: created.principal.clone(), claimed: None };
            invoke::handle(
                deployer,
                command,
                Asker { caller, key: Some(key.clone()), sent_at: created.at },
                time_limit,
            )
            .await
        }
    };
    Ok(deployer.answer_request(&key, &answer).await?)
}
