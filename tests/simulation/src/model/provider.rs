//! A user's provider of feature flags. A flag has a value, and is replaced when its zone changes.

use serde_json::{Value, json};

use super::{World, cloudformation::template::text, lambda::Mover};

/// The name of the provider's function.
pub const PROVIDER: &str = "flags";

/// The provider's `check` refuses this value.
pub const INVALID_VALUE: &str = "invalid";

/// The provider writes this value, and then fails with a message that quotes its inputs.
pub const FAILING_VALUE: &str = "failing";

pub fn flag_id(zone: &str) -> String {
    format!("flag-{zone}")
}

impl World {
    /// What the provider's function answers.
    pub fn provide(&mut self, request: &Value) -> Value {
        let (id, olds, news) = (text(&request["id"]), &request["olds"], &request["news"]);
        match text(&request["method"]) {
            "check" if news["Value"] == INVALID_VALUE => {
                json!({"failures": [{"property": "Value", "reason": "is not allowed"}]})
            }
            "diff" if olds["Zone"] != news["Zone"] => json!({"replaces": ["Zone"]}),
            "create" => self.write_flag(&flag_id(text(&news["Zone"])), news),
            "update" => self.write_flag(id, news),
            "read" => match self.flags.get(id) {
                Some(value) => json!({"id": id, "props": {"Value": value}}),
                None => json!({}),
            },
            "delete" => {
                self.flags.remove(id);
                json!({})
            }
            _ => json!({"unimplemented": true}),
        }
    }

    fn write_flag(&mut self, id: &str, inputs: &Value) -> Value {
        let old = self.flags.insert(id.to_owned(), inputs["Value"].clone());
        let mover = self.cloudformation.requester().unwrap_or(Mover::Deployer);
        self.note_applied(id, mover, old, inputs["Value"].clone());
        if inputs["Value"] == FAILING_VALUE {
            return json!({"error": {"id": id, "message": format!("cannot take {inputs}")}});
        }
        json!({"id": id})
    }
}
