//! Someone has invoked the deployer, by hand or through the `hotdrop` command.

use std::time::Duration;

use hotdrop_engine::{Asker, Deployer};
use hotdrop_protocol::{ErrorCode, command::CLAIM, report::Failure};
use serde_json::{Value, json};

use crate::error::without_value;

const LONGEST_CLAIM: usize = 100;

/// A command that cannot be carried out is answered too, with the document that `--json` prints.
pub async fn handle(
    deployer: &Deployer,
    mut event: Value,
    mut asker: Asker,
    time_limit: Duration,
) -> Value {
    let claim = event.as_object_mut().and_then(|fields| fields.remove(CLAIM));
    let claim = claim.as_ref().and_then(Value::as_str);
    asker.caller.claimed = claim.map(|claim| claim.chars().take(LONGEST_CLAIM).collect());
    let answer = match serde_json::from_value(event) {
        Ok(command) => deployer.execute(command, &asker, time_limit).await,
        Err(error) => Err(invalid(&error)),
    };
    answer.unwrap_or_else(|error| json!({ "error": error }))
}

pub fn invalid(error: &serde_json::Error) -> Failure {
    let example = r#"{"command": "status", "target": "stacks/orders"}"#;
    let message = format!("{}; a command looks like {example}", without_value(error));
    Failure::new(ErrorCode::InvalidCommand, message)
}
