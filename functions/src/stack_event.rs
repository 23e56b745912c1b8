//! A stack operation or a drift detection has ended.

use std::time::Duration;

use aws_lambda_events::eventbridge::EventBridgeEvent;
use hotdrop_cloud::Arn;
use hotdrop_engine::{Deployer, Trigger};
use hotdrop_protocol::Target;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::error::{HandlerError, parse};

const EXPECTED: &str = "a CloudFormation event";

#[derive(Serialize, Deserialize)]
struct Detail {
    #[serde(rename = "stack-id")]
    stack_id: String,
}

pub async fn handle(
    deployer: &Deployer,
    event: Value,
    time_limit: Duration,
) -> Result<(), HandlerError> {
    let Detail { stack_id } = parse::<EventBridgeEvent<_>>(EXPECTED, event)?.detail;
    let name = Arn::parse(&stack_id).and_then(|arn| arn.resource.split('/').nth(1));
    let target = name.and_then(|name| Target::stack(name).ok()).ok_or_else(|| {
        HandlerError::MalformedEvent {
            expected: EXPECTED,
            cause: "`stack-id` is no stack's ARN".to_owned(),
        }
    })?;
    Ok(deployer.advance(&target, Trigger::StackEvent, time_limit).await?)
}
