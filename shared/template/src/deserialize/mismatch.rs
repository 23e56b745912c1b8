//! Serde's complaints, reworded so that they name the field and leave the value out.

use std::fmt::Display;

use serde::de::{self, Expected, Unexpected};

use crate::{Error, ErrorKind, Node, Position, error::printable_key};

#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub(super) struct Mismatch {
    message: String,
    /// Whether a type's own code wrote the message, and so may have quoted the value.
    may_quote: bool,
    at: Option<Position>,
    /// Such as `.targets[0].match`.
    path: String,
}

impl Mismatch {
    pub(super) fn new(message: String) -> Self {
        Self { message, may_quote: false, at: None, path: String::new() }
    }

    pub(super) fn under_key(self, key: &str, node: &Node) -> Self {
        self.under(&format!(".{}", printable_key(key)), node)
    }

    pub(super) fn under_index(self, index: usize, node: &Node) -> Self {
        self.under(&format!("[{index}]"), node)
    }

    fn under(mut self, step: &str, node: &Node) -> Self {
        if self.at.is_none() {
            self.at = Some(node.at);
            if self.may_quote {
                hide_values(node, &mut self.message);
            }
        }
        self.path.insert_str(0, step);
        self
    }

    pub(super) fn into_error(self, root: &Node) -> Error {
        let Self { message, at, path, .. } = self.under("", root);
        let message = match path.strip_prefix('.').unwrap_or(&path) {
            "" => message,
            path => format!("`{path}`: {message}"),
        };
        Error::new(ErrorKind::Shape, at.unwrap_or(root.at), message)
    }
}

fn hide_values(node: &Node, message: &mut String) {
    const EXAMPLE: &str = "such as `";
    if let Some(value) = node.written_text().filter(|value| !value.is_empty()) {
        for quoted in [format!("{value:?}"), format!("`{value}`"), format!("'{value}'")] {
            *message = message.replace(&quoted, "the value");
        }
        // An example that happens to hold the value gives nothing away.
        let example = message.rfind(EXAMPLE).filter(|_| !value.contains(EXAMPLE));
        let (said, example) = message.split_at(example.unwrap_or(message.len()));
        *message = replace_word(said, value, "the value") + example;
    }
    let items = node.as_list().into_iter().flatten();
    items
        .chain(node.entries().map(|(_, value)| value))
        .for_each(|child| hide_values(child, message));
}

/// Whole words only, or the value `e` would garble the message.
fn replace_word(text: &str, word: &str, replacement: &str) -> String {
    let mut replaced = String::new();
    let mut copied = 0;
    for (start, _) in text.match_indices(word) {
        let end = start + word.len();
        if !text[..start].ends_with(char::is_alphanumeric)
            && !text[end..].starts_with(char::is_alphanumeric)
        {
            replaced.extend([&text[copied..start], replacement]);
            copied = end;
        }
    }
    replaced + &text[copied..]
}

fn one_of(names: &[&str]) -> String {
    names.iter().map(|name| format!("`{name}`")).collect::<Vec<_>>().join(", ")
}

/// Serde speaks of Rust's types, which the author of a file need not know.
fn in_plain_words(expected: &dyn Expected) -> String {
    match expected.to_string().as_str() {
        "u8" => "a whole number from 0 to 255".to_owned(),
        "u16" | "u32" | "u64" | "usize" => "a whole number that is not negative".to_owned(),
        "i8" | "i16" | "i32" | "i64" | "isize" => "a whole number".to_owned(),
        "f32" | "f64" => "a number".to_owned(),
        "a boolean" => "`true` or `false`".to_owned(),
        "a sequence" => "a list".to_owned(),
        other if other.starts_with("struct ") => "a map".to_owned(),
        other => other.to_owned(),
    }
}

impl de::Error for Mismatch {
    fn custom<T: Display>(message: T) -> Self {
        Self { may_quote: true, ..Self::new(message.to_string()) }
    }

    fn invalid_type(found: Unexpected<'_>, expected: &dyn Expected) -> Self {
        let found = match found {
            Unexpected::Bool(_) => "a boolean",
            Unexpected::Unsigned(_) | Unexpected::Signed(_) | Unexpected::Float(_) => "a number",
            Unexpected::Char(_) | Unexpected::Str(_) => "a string",
            Unexpected::Unit | Unexpected::Option => "nothing",
            Unexpected::Seq => "a list",
            Unexpected::Map => "a map",
            _ => "another kind of value",
        };
        Self::new(format!("found {found}; write {}", in_plain_words(expected)))
    }

    fn invalid_value(_: Unexpected<'_>, expected: &dyn Expected) -> Self {
        Self::new(format!("the value is out of range; write {}", in_plain_words(expected)))
    }

    fn unknown_variant(_: &str, expected: &'static [&'static str]) -> Self {
        Self::new(format!("unknown value; write one of {}", one_of(expected)))
    }

    fn unknown_field(_: &str, expected: &'static [&'static str]) -> Self {
        Self::new(format!("unknown key; remove it, or write one of {}", one_of(expected)))
    }

    fn missing_field(field: &'static str) -> Self {
        Self::new(format!("`{field}` is missing; add it"))
    }
}
