//! Keys that a map has more than once.

use crate::{Error, ErrorKind, Map, Node, Position, error::printable_key};

const MOST_NOTED: usize = 100;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DuplicateKey {
    /// Shortened and escaped, so that it is safe to show.
    pub key: String,
    pub earlier: Position,
    pub at: Position,
}

impl From<&DuplicateKey> for Error {
    fn from(DuplicateKey { key, earlier, at }: &DuplicateKey) -> Self {
        let line = earlier.line;
        let message =
            format!("the key `{key}` is already on line {line}; remove or rename one of them");
        Self::new(ErrorKind::DuplicateKey, *at, message)
    }
}

/// Adds an entry. As in AWS's Python tools, a key that is there already keeps its place and takes
/// the new value.
#[inline]
pub(crate) fn insert(entries: &mut Map, key: String, value: Node, noted: &mut Vec<DuplicateKey>) {
    let Some(earlier) = entries.get_mut(&key) else { return entries.push(key, value) };
    if noted.len() < MOST_NOTED {
        noted.push(DuplicateKey { key: printable_key(&key), earlier: earlier.at, at: value.at });
    }
    *earlier = value;
}
