//! What a released build has stored must open whole in every later one. The samples never change.

use hotdrop_protocol::{policy::PolicyFile, release::Release};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

use crate::{document, journal::Entry};

/// Later builds may add fields, but lose none.
fn holds_all_of(new: &Value, old: &Value) -> bool {
    match (new, old) {
        (Value::Object(new), Value::Object(old)) => {
            old.iter().all(|(key, old)| new.get(key).is_some_and(|new| holds_all_of(new, old)))
        }
        (Value::Array(new), Value::Array(old)) => {
            new.len() == old.len() && new.iter().zip(old).all(|(new, old)| holds_all_of(new, old))
        }
        _ => new == old,
    }
}

fn opens_whole<T: Serialize + DeserializeOwned>(name: &str) {
    let stored =
        std::fs::read(format!("{}/samples/{name}.json", env!("CARGO_MANIFEST_DIR"))).unwrap();
    let opened: T = document::decode(name, &stored).unwrap();
    let stored: Value = serde_json::from_slice(&stored).unwrap();
    assert!(holds_all_of(&serde_json::to_value(opened).unwrap(), &stored["content"]), "{name}");
}

#[test]
fn format_1_opens_whole() {
    opens_whole::<PolicyFile>("format-1/policy");
    opens_whole::<Release>("format-1/release-with-pin");
    opens_whole::<Release>("format-1/release-of-function");
    opens_whole::<Entry>("format-1/state-in-canary");
    opens_whole::<Entry>("format-1/state-awaiting-approval");
}
