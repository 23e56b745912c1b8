//! The deployer's one Lambda binary. The function's `Handler` chooses the trigger that it serves.

mod error;
mod invoke;
mod logging;
mod provider;
mod request;
mod schedule;
mod settings;
mod stack_event;
mod upload;
mod wake;

use std::time::{Duration, SystemTime};

use hotdrop_aws::Aws;
use hotdrop_engine::{Asker, Deployer};
use hotdrop_protocol::{handler::Handler, nudge};
use lambda_runtime::{Diagnostic, LambdaEvent, service_fn};
use serde_json::Value;

use crate::{error::HandlerError, settings::Settings};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), lambda_runtime::Error> {
    logging::start();
    let Settings { handler, installation, own } = Settings::from_environment()?;
    let aws = Aws::new(hotdrop_aws::load_config(None, None).await, Some(own));
    let deployer = &Deployer::new(aws.into_cloud(), installation);
    lambda_runtime::run(service_fn(|event: LambdaEvent<Value>| async move {
        let time_limit =
            event.context.deadline().duration_since(SystemTime::now()).unwrap_or_default();
        let handler = handler.unwrap_or_else(|| handler_for(&event.payload));
        handle(deployer, handler, event.payload, time_limit).await.map_err(Diagnostic::from)
    }))
    .await
}

/// Chooses the handler by the event's shape. This is for `Handler: any`, with which one process
/// serves every trigger during development.
fn handler_for(event: &Value) -> Handler {
    let source = event["source"].as_str().or(event["Records"][0]["eventSource"].as_str());
    match source {
        Some("aws:s3" | "aws.s3") => Handler::Upload,
        Some(source) if nudge::is_source(source) => Handler::Upload,
        Some("aws.cloudformation" | "aws.codebuild" | "aws.ecr") => Handler::StackEvent,
        Some("aws.events") => Handler::Schedule,
        Some("aws:sqs") => Handler::Wake,
        _ if event.get("ResponseURL").is_some() => Handler::Provider,
        _ => Handler::Invoke,
    }
}

async fn handle(
    deployer: &Deployer,
    handler: Handler,
    event: Value,
    time_limit: Duration,
) -> Result<Value, HandlerError> {
    if event == Handler::check_event() {
        deployer.check(handler, time_limit).await?;
        return Ok(handler.check_reply());
    }
    match handler {
        Handler::Upload => upload::handle(deployer, event, time_limit).await.map(|()| Value::Null),
        Handler::StackEvent => {
            stack_event::handle(deployer, event, time_limit).await.map(|()| Value::Null)
        }
        Handler::Schedule => schedule::handle(deployer, event).await.map(|()| Value::Null),
        Handler::Provider => {
            provider::handle(deployer, event, time_limit).await.map(|()| Value::Null)
        }
        Handler::Wake => wake::handle(deployer, event, time_limit).await,
        Handler::Invoke => Ok(invoke::handle(deployer, event, Asker::default(), time_limit).await),
    }
}
