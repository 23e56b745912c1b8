//! The texts of a release that no message may show.

use std::collections::BTreeSet;

use hotdrop_evaluate::{Properties, Value};
use hotdrop_protocol::Secret;

use super::{Model, property};
use crate::{compare::details, resources};

impl Model {
    /// Known NoEcho and environment values, longest first, for scrubbing messages.
    pub fn secrets(&self) -> Vec<Secret> {
        let mut values = Vec::new();
        for stack in self.effective.stacks.values() {
            for (name, parameter) in stack.parameters.iter().filter(|(_, p)| p.no_echo) {
                values.push(&parameter.value);
                values.extend(stack.context.parameters.get(name));
            }
        }
        let functions = self.effective.of_type(resources::FUNCTION);
        values.extend(functions.map(|(_, function)| property(function, "Environment")));

        let mut texts = Vec::new();
        values.into_iter().for_each(|value| known_texts(value, &mut texts));
        texts.sort_by_key(|text| (std::cmp::Reverse(text.len()), *text));
        texts.dedup();
        texts.into_iter().filter(|text| !text.is_empty()).map(Secret::from).collect()
    }

    /// The secrets, and all other texts that a plan would mask.
    pub fn masked_texts(&self) -> BTreeSet<String> {
        let mut texts = Vec::new();
        for resource in self.effective.resources.values() {
            texts_under_sensitive_keys(&resource.properties, &mut texts);
        }
        let secrets = self.secrets();
        texts.into_iter().chain(secrets.iter().map(Secret::expose)).map(str::to_owned).collect()
    }
}

fn texts_under_sensitive_keys<'a>(entries: &'a Properties, texts: &mut Vec<&'a str>) {
    for (key, value) in entries {
        if details::is_sensitive(key) {
            known_texts(value, texts);
            continue;
        }
        for inner in value.one_or_many().iter().filter_map(Value::as_map) {
            texts_under_sensitive_keys(inner, texts);
        }
    }
}

fn known_texts<'a>(value: &'a Value, texts: &mut Vec<&'a str>) {
    match value {
        Value::Text(text) => texts.push(text.as_str()),
        Value::List(members) => members.iter().for_each(|member| known_texts(member, texts)),
        Value::Map(entries) => entries.values().for_each(|member| known_texts(member, texts)),
        Value::Absent | Value::Unknown(_) => {}
    }
}
