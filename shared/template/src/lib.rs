//! JSON and YAML as one tree with source positions.
//!
//! [`decode`] turns a file as it was saved into clean text, [`parse`] turns that into a [`Node`],
//! and [`from_node`] turns a node into a typed value. YAML is read as CloudFormation reads it:
//! version 1.1, with short tags such as `!Ref` becoming their long forms.
//!
//! Any value may be a secret, so an [`Error`] names keys and lines and never quotes a value.

mod decode;
mod deserialize;
mod error;
mod indentation;
mod json;
pub mod limits;
mod map;
mod node;
mod rewrite;
mod scalar;
mod tag;
mod write;
mod yaml;

pub use decode::decode;
pub use deserialize::from_node;
pub use error::{Error, ErrorKind};
pub use map::Map;
pub use node::{Kind, Node, Position};
pub use rewrite::rewrite;

/// Reads JSON or YAML. A text that holds no value is [`Kind::Null`].
pub fn parse(text: &str) -> Result<Node, Error> {
    read(text).map(|document| document.root)
}

/// [`decode`], [`parse`] and [`from_node`] in one step.
pub fn from_bytes<T: serde::de::DeserializeOwned>(bytes: &[u8]) -> Result<T, Error> {
    from_node(&parse(&decode(bytes)?)?)
}

/// Whether [`parse`] takes this text but CloudFormation would not, so that [`Node::to_text`] must
/// be sent in its place. That is so for anchors, merge keys, flow-style YAML at the top, an empty
/// second document, and YAML's `binary`, `omap`, `pairs`, `set` and `timestamp` tags.
pub fn needs_rewriting(text: &str) -> bool {
    read(text).is_ok_and(|document| document.needs_rewriting)
}

struct Document {
    root: Node,
    needs_rewriting: bool,
}

fn read(text: &str) -> Result<Document, Error> {
    limits::check_size(text.len())?;
    let text = text.strip_prefix('\u{feff}').unwrap_or(text);
    if !text.trim_start().starts_with(['{', '[']) {
        return yaml::parse(text);
    }
    match json::parse(text) {
        Ok(root) => Ok(Document { root, needs_rewriting: false }),
        Err(error) if error.kind == ErrorKind::Syntax && !is_meant_as_json(text) => {
            yaml::parse(text).map(|document| Document { needs_rewriting: true, ..document })
        }
        Err(error) => Err(error),
    }
}

/// Much broken JSON is valid YAML with another meaning, so it must not get a second reading.
fn is_meant_as_json(text: &str) -> bool {
    text.trim_start_matches(['{', '[', ' ', '\t', '\r', '\n']).starts_with(['"', '/'])
}
