//! Someone has invoked the deployer, by hand or through the `hotdrop` command.

use std::time::Duration;

use hotdrop_engine::Deployer;
use hotdrop_protocol::{ErrorCode, report::Failure};
use serde_json::{Value, json};

use crate::error::without_value;

/// A command that cannot be carried out is answered too, with the document that `--json` prints.
pub async fn handle(deployer: &Deployer, event: Value, time_limit: Duration) -> Value {
    let answer = match serde_json::from_value(event) {
        Ok(command) => deployer.execute(command, time_limit).await,
        Err(error) => {
            let example = r#"{"command": "status", "target": "stacks/orders"}"#;
            Err(Failure::new(
                ErrorCode::InvalidCommand,
                format!("{}; a command looks like {example}", without_value(&error)),
            ))
        }
    };
    answer.unwrap_or_else(|error| json!({ "error": error }))
}
