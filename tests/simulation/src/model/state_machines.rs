//! Step Functions: a state machine is its definition.

use hotdrop_cloud::{ErrorKind, Result};
use serde_json::Value;

use super::{World, cloudformation::template::text, error, lambda::Mover};

impl World {
    /// Creates the state machine if there is none.
    pub fn define_state_machine(&mut self, arn: &str, definition: &str, by: Mover) -> Result<()> {
        let new: Value = serde_json::from_str(definition).unwrap_or_default();
        if new["States"][text(&new["StartAt"])].is_null() {
            let message = "Invalid State Machine Definition: MISSING_TRANSITION_TARGET";
            return Err(error(ErrorKind::Refused, "InvalidDefinition", message));
        }
        let old = self.state_machines.insert(arn.to_owned(), definition.to_owned());
        let old = old.map(|old| serde_json::from_str(&old).unwrap());
        self.note_applied(arn, by, old, new);
        Ok(())
    }

    pub fn update_state_machine(&mut self, arn: &str, definition: &str, by: Mover) -> Result<()> {
        if !self.state_machines.contains_key(arn) {
            return Err(error(
                ErrorKind::NotFound,
                "StateMachineDoesNotExist",
                "It does not exist",
            ));
        }
        self.define_state_machine(arn, definition, by)
    }
}
