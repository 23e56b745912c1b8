//! The reconcile schedule has fired.

use aws_lambda_events::eventbridge::EventBridgeEvent;
use hotdrop_engine::Deployer;
use serde_json::Value;

use crate::error::{HandlerError, parse};

pub async fn handle(deployer: &Deployer, event: Value) -> Result<(), HandlerError> {
    parse::<EventBridgeEvent>("a scheduled event", event)?;
    Ok(deployer.sweep().await?)
}
