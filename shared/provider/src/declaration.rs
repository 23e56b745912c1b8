//! A resource's properties, sorted by whom they are meant for.

use hotdrop_protocol::{ErrorCode, mask, report::Failure};
use serde_json::Value;

use crate::{Properties, ProviderError, Result, wire::Object};

pub const INVALID_PROPERTY: ErrorCode = ErrorCode::InvalidProperty;

const RESERVED: [&str; 4] = ["ServiceToken", "ServiceTimeout", "Provider", "ProviderConfig"];

/// Masking shorter values would garble ordinary words.
const SHORTEST_SECRET: usize = 6;
const LONGEST_MESSAGE: usize = 1000;

pub struct Declaration {
    pub properties: Properties,
    pub provider: String,
    pub config: Object,
    /// As given, before `check`.
    pub inputs: Object,
}

impl Declaration {
    pub fn read(properties: &Properties) -> Result<Self> {
        let invalid = |message| ProviderError::Refused(Failure::new(INVALID_PROPERTY, message));
        let all = properties.expose();
        let provider = all.get("Provider").and_then(Value::as_str).filter(|arn| is_function(arn));
        let provider = provider.ok_or_else(|| invalid("`Provider` must be a function's ARN"))?;
        let config = match all.get("ProviderConfig") {
            None => Object::new(),
            Some(Value::Object(config)) => config.clone(),
            Some(_) => return Err(invalid("`ProviderConfig` must be a map")),
        };
        let mut inputs = all.clone();
        inputs.retain(|name, _| !RESERVED.contains(&name.as_str()));
        Ok(Self { properties: properties.clone(), provider: provider.to_owned(), config, inputs })
    }

    /// Whether the inputs and the configuration are the same. A different `Provider` alone is no
    /// change.
    pub fn asks_the_same_as(&self, other: &Properties) -> bool {
        Self::read(other).is_ok_and(|it| it.inputs == self.inputs && it.config == self.config)
    }
}

fn is_function(arn: &str) -> bool {
    let fields: Vec<_> = arn.split(':').collect();
    matches!(
        fields[..],
        ["arn", _, "lambda", _, _, "function", _] | ["arn", _, "lambda", _, _, "function", _, _]
    )
}

/// A provider's own words, without the values in `sent`. Nothing tells which of those are NoEcho.
pub fn scrub(message: &str, sent: &[&Object]) -> String {
    let mut values = Vec::new();
    sent.iter().flat_map(|object| object.values()).for_each(|value| texts(value, &mut values));
    let masked = mask(message, values.into_iter().filter(|value| value.len() >= SHORTEST_SECRET));
    masked.chars().take(LONGEST_MESSAGE).map(|c| if c.is_control() { ' ' } else { c }).collect()
}

fn texts<'a>(value: &'a Value, found: &mut Vec<&'a str>) {
    match value {
        Value::String(text) => found.push(text),
        Value::Array(members) => members.iter().for_each(|member| texts(member, found)),
        Value::Object(entries) => entries.values().for_each(|member| texts(member, found)),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::{Object, scrub};

    #[test]
    fn values_that_overlap_in_a_message_are_both_hidden() {
        let sent = [("User", "admin-key"), ("Token", "key-123456"), ("Mode", "bad")];
        let sent: Object =
            sent.map(|(name, value)| (name.into(), value.into())).into_iter().collect();
        assert_eq!(scrub("bad login admin-key-123456", &[&sent]), "bad login ****");
    }
}
