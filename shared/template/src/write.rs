//! From the tree to text.

use crate::{Error, Kind, Node, Position, parse, scalar};

impl Node {
    /// Text that CloudFormation reads as it would the file that this tree came from.
    ///
    /// That is JSON, unless the tree [needs YAML](Self::needs_yaml). What CloudFormation makes of a
    /// number such as `012345670123` is not its digits, so it stays unquoted, as it was written.
    /// The text is read back, and refused if that gives another tree.
    pub fn to_text(&self) -> Result<String, Error> {
        let text = if self.needs_yaml() {
            let mut yaml = String::new();
            write_block(self, 0, &mut yaml);
            yaml.trim_start().to_owned() + "\n"
        } else {
            self.to_json()
        };
        if parse(&text)? == *self {
            return Ok(text);
        }
        let message =
            "it cannot be rewritten without changing a value; quote numbers such as `1e3`";
        Err(Error::syntax(Position::START, message))
    }

    /// JSON on one line, with keys in their order.
    ///
    /// A number keeps its digits: `1.10` stays `1.10`, and one that JSON cannot spell, such as
    /// `010`, becomes a string. For a template, that is a change: use [`Self::to_text`].
    pub fn to_json(&self) -> String {
        let mut json = String::new();
        write(self, COMPACT, &mut json);
        json
    }
}

#[derive(Clone, Copy)]
struct Separators {
    comma: &'static str,
    colon: &'static str,
}

const COMPACT: Separators = Separators { comma: ",", colon: ":" };
const SPACED: Separators = Separators { comma: ", ", colon: ": " };

fn write(node: &Node, separators: Separators, json: &mut String) {
    match &node.kind {
        Kind::Null => json.push_str("null"),
        Kind::Bool(value) => json.push_str(if *value { "true" } else { "false" }),
        Kind::Number(text) if scalar::is_json_number(text) => json.push_str(text),
        Kind::Number(text) | Kind::String(text) => write_string(text, json),
        Kind::List(items) => {
            json.push('[');
            for (index, item) in items.iter().enumerate() {
                json.push_str(if index == 0 { "" } else { separators.comma });
                write(item, separators, json);
            }
            json.push(']');
        }
        Kind::Map(entries) => {
            json.push('{');
            for (index, (key, value)) in entries.iter().enumerate() {
                json.push_str(if index == 0 { "" } else { separators.comma });
                write_string(key, json);
                json.push_str(separators.colon);
                write(value, separators, json);
            }
            json.push('}');
        }
    }
}

/// Only the way down to what needs YAML is indented, which keeps a large template small.
fn write_block(node: &Node, depth: usize, yaml: &mut String) {
    let new_line = format!("\n{}", "  ".repeat(depth));
    match &node.kind {
        Kind::List(items) if node.needs_yaml() => {
            for item in items {
                yaml.extend([&new_line, "-"]);
                write_block(item, depth + 1, yaml);
            }
        }
        Kind::Map(entries) if node.needs_yaml() => {
            for (key, value) in entries {
                yaml.push_str(&new_line);
                if value.spelling.has_typed_key && scalar::is_typed_key(key) {
                    yaml.push_str(key);
                } else {
                    write_string(key, yaml);
                }
                yaml.push(':');
                write_block(value, depth + 1, yaml);
            }
        }
        Kind::Number(text) => yaml.extend([" ", text]),
        _ => {
            yaml.push(' ');
            write_inline(node, yaml);
        }
    }
}

/// JSON that YAML 1.1 reads too, which wants a space after each colon.
pub(crate) fn write_inline(node: &Node, text: &mut String) {
    write(node, SPACED, text);
}

pub(crate) fn write_string(text: &str, json: &mut String) {
    if text.bytes().all(|byte| matches!(byte, b' '..=b'~') && !matches!(byte, b'"' | b'\\')) {
        return json.extend(["\"", text, "\""]);
    }
    for character in serde_json::Value::from(text).to_string().chars() {
        match character {
            // YAML refuses these, or takes them for line breaks.
            '\u{7f}'..='\u{9f}'
            | '\u{2028}'
            | '\u{2029}'
            | '\u{feff}'
            | '\u{fffe}'
            | '\u{ffff}' => {
                json.push_str(&format!("\\u{:04x}", u32::from(character)));
            }
            _ => json.push(character),
        }
    }
}
