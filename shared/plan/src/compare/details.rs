//! The values that differ, in a form that is short and safe to show.

use std::collections::BTreeSet;

use hotdrop_evaluate::{Function, Properties, Symbol, Value};
use hotdrop_protocol::plan::Detail;

use super::{Differences, Modified};
use crate::path;

const MOST_DETAILS: usize = 25;
const LONGEST_VALUE: usize = 100;
pub const MASK: &str = "****";

/// What is below a key that holds one of these is masked, whatever the resource's type. A nested
/// stack's `Parameters` may be NoEcho in a template that is not at hand.
const SENSITIVE_KEYS: [&str; 7] =
    ["environment", "variables", "parameters", "password", "privatekey", "secret", "token"];

pub fn of_resource(change: &Modified<'_>, differences: &Differences<'_>) -> Vec<Detail> {
    let mut details = Details::new(differences);
    if change.old_path != change.path {
        let [old, new] =
            [change.old_path, change.path].map(|path| Value::from(path::logical_id(path)));
        details.add("LogicalId", &old, &new);
    }
    let sections = [
        (&change.properties, &change.before, &change.after),
        (&change.unmapped, &change.old.unmapped, &change.new.unmapped),
        (&change.attributes, &change.old.attributes, &change.new.attributes),
    ];
    for (names, before, after) in sections {
        for name in names {
            details.add(name, member(Some(before), name), member(Some(after), name));
        }
    }
    details.finish()
}

pub struct Details<'a> {
    differences: &'a Differences<'a>,
    found: Vec<Detail>,
}

impl<'a> Details<'a> {
    pub fn new(differences: &'a Differences<'a>) -> Self {
        Self { differences, found: Vec::new() }
    }

    pub fn finish(mut self) -> Vec<Detail> {
        if self.found.len() > MOST_DETAILS {
            let more = self.found.split_off(MOST_DETAILS).len();
            self.found.push(Detail { path: format!("and {more} more"), old: None, new: None });
        }
        self.found
    }

    /// Adds each leaf in which the two values differ, or that refers to something which this
    /// release changes.
    pub fn add(&mut self, path: &str, old: &Value, new: &Value) {
        let is_altered = self.differences.altered_reference(new).is_some();
        if old == new && !is_altered {
            return;
        }
        if let Some((old, new)) =
            members(old).zip(members(new)).filter(|(a, b)| a.len() + b.len() > 0)
        {
            for key in old.keys().chain(new.keys()).collect::<BTreeSet<_>>() {
                self.add(
                    &format!("{path}.{key}"),
                    member(Some(&old), key),
                    member(Some(&new), key),
                );
            }
            return;
        }
        let is_masked = is_sensitive(path) || old.is_secret() || new.is_secret();
        let is_code = path.ends_with("ZipFile") || path.ends_with("InlineCode");
        let [old_text, new_text] = shorten([summary(old), summary(new)]);
        let show = |value: &Value, text: String| match value {
            Value::Absent => None,
            _ if is_code => Some("(inline code)".to_owned()),
            _ if is_masked => Some(MASK.to_owned()),
            _ => Some(text),
        };
        let suffix = if old == new && !is_masked { " (new)" } else { "" };
        let new = show(new, new_text).map(|text| text + suffix);
        self.found.push(Detail { path: path.to_owned(), old: show(old, old_text), new });
    }
}

fn member<'a>(members: Option<&'a Properties>, key: &str) -> &'a Value {
    members.and_then(|members| members.get(key)).unwrap_or(&Value::Absent)
}

pub fn is_sensitive(path: &str) -> bool {
    let path = path.to_ascii_lowercase();
    !path.starts_with("tags.") && SENSITIVE_KEYS.iter().any(|key| path.contains(key))
}

/// A map's members, tags by their key, or a list of maps by position. `None` for a leaf.
fn members(value: &Value) -> Option<Properties> {
    match value {
        Value::Absent => Some(Properties::new()),
        Value::Map(entries) => Some(entries.clone()),
        Value::List(items) if items.iter().any(|item| item.as_map().is_some()) => {
            let tags: Option<Properties> = items.iter().map(as_tag).collect();
            let by_position = || {
                items.iter().enumerate().map(|(i, item)| (i.to_string(), item.clone())).collect()
            };
            Some(tags.filter(|tags| tags.len() == items.len()).unwrap_or_else(by_position))
        }
        _ => None,
    }
}

fn as_tag(item: &Value) -> Option<(String, Value)> {
    let has_only_tag_members = item.as_map()?.keys().all(|key| key == "Key" || key == "Value");
    let key = item.get("Key").filter(|key| has_only_tag_members && !key.is_secret())?.as_str()?;
    Some((key.to_owned(), item.get("Value").cloned().unwrap_or_else(|| "".into())))
}

/// Never shows the inside of a map, since its keys decide what is masked.
pub fn summary(value: &Value) -> String {
    match value {
        Value::Absent => String::new(),
        Value::Text(text) => text.as_str().to_owned(),
        Value::List(items) => {
            format!("[{}]", items.iter().map(summary).collect::<Vec<_>>().join(", "))
        }
        Value::Map(_) => "{...}".to_owned(),
        Value::Unknown(unknown) => match unknown.symbol() {
            Symbol::Resource(to) => match &to.attribute {
                Some(attribute) => format!("${{{}.{attribute}}}", to.path),
                None => format!("${{{}}}", to.path),
            },
            Symbol::Parameter(name) | Symbol::Pseudo { name, .. } => format!("${{{name}}}"),
            Symbol::Call(Function::Concat, parts) => parts.iter().map(summary).collect(),
            Symbol::Call(Function::ImportValue, parts) => {
                format!("${{import {}}}", parts.iter().map(summary).collect::<String>())
            }
            Symbol::Call(..) => "(computed)".to_owned(),
        },
    }
}

/// Cuts long texts to the part in which they first differ, and keeps their ends, where hashes stand.
fn shorten(texts: [String; 2]) -> [String; 2] {
    const KEPT: usize = LONGEST_VALUE / 2;
    let texts = texts.map(|text| text.chars().collect::<Vec<_>>());
    let alike = texts[0].iter().zip(&texts[1]).take_while(|(old, new)| old == new).count();
    texts.map(|text| {
        if text.len() <= LONGEST_VALUE {
            return String::from_iter(text);
        }
        let end = text.len() - KEPT;
        let start = if alike < KEPT || alike >= end { 0 } else { alike - KEPT / 2 };
        let part = |from: usize, to: usize| String::from_iter(&text[from..to]);
        let lead = if start == 0 { "" } else { "..." };
        match start + KEPT < end {
            true => format!("{lead}{}...{}", part(start, start + KEPT), part(end, text.len())),
            false => format!("{lead}{}", part(start, text.len())),
        }
    })
}
