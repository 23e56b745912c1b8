//! A delayed wake-up is due.

use std::time::Duration;

use aws_lambda_events::sqs::{SqsEvent, SqsMessage};
use hotdrop_engine::{Deployer, Trigger};
use hotdrop_protocol::command::Wake;
use serde_json::{Value, json};

use crate::error::{HandlerError, parse};

/// Only the messages that failed are delivered again, until the queue gives them up.
pub async fn handle(
    deployer: &Deployer,
    event: Value,
    time_limit: Duration,
) -> Result<Value, HandlerError> {
    let messages = parse::<SqsEvent>("an SQS event", event)?.records;
    let outcomes = messages.iter().map(|message| async move {
        let error = wake(deployer, message, time_limit).await.err()?;
        tracing::error!(message_id = message.message_id, %error, "a wake-up failed");
        Some(json!({ "itemIdentifier": message.message_id }))
    });
    let failures: Vec<_> =
        futures::future::join_all(outcomes).await.into_iter().flatten().collect();
    Ok(json!({ "batchItemFailures": failures }))
}

async fn wake(
    deployer: &Deployer,
    message: &SqsMessage,
    time_limit: Duration,
) -> Result<(), HandlerError> {
    let body =
        serde_json::from_str(message.body.as_deref().unwrap_or_default()).unwrap_or_default();
    let wake: Wake = parse("a wake-up", body)?;
    Ok(deployer.advance(&wake.target.clone(), Trigger::Wake(wake), time_limit).await?)
}
