//! A *nudge* asks a deployer to look at a target's drops, sooner than S3's event would.
//!
//! It is an EventBridge event. IAM can limit a caller to one source and one detail type, so the
//! right to nudge one target allows nothing else.

use serde_json::{Value, json};

use crate::Target;

const SOURCE_PREFIX: &str = "hotdrop.nudge.";

/// The most keys that a nudge asks the deployer to prefetch.
pub const MOST_KEYS: usize = 8;

pub fn source(deployer: &str) -> String {
    format!("{SOURCE_PREFIX}{deployer}")
}

pub fn is_source(source: &str) -> bool {
    source.starts_with(SOURCE_PREFIX)
}

pub fn detail_type(target: &Target) -> String {
    target.to_string()
}

pub fn target_of(detail_type: &str) -> Option<Target> {
    detail_type.parse().ok()
}

/// `keys` are relative to the target, and only tell the deployer what is worth reading at once.
pub fn detail(keys: &[&str]) -> Value {
    // An older deployer knows no nudges. The empty `bucket` and `object` make it take this for S3's
    // event about another bucket, which it ignores.
    json!({"keys": keys[..keys.len().min(MOST_KEYS)], "bucket": {}, "object": {}})
}

pub fn keys_in(detail: &Value) -> Vec<String> {
    let keys = detail["keys"].as_array().into_iter().flatten().filter_map(Value::as_str);
    keys.filter(|key| !key.contains("..")).map(str::to_owned).collect()
}
