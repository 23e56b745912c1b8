//! How large a file may be. CloudFormation itself takes 1 MB and no aliases.

use crate::{Error, ErrorKind, Position};

/// The size of the clean text, in UTF-8.
pub const MAX_BYTES: usize = 2 * 1024 * 1024;

/// How deeply maps and lists may nest, with aliases expanded and short tags in their long forms.
pub const MAX_DEPTH: usize = 128;

/// How many values a file may hold. An anchor and each alias count as one more copy.
pub const MAX_VALUES: usize = 600_000;

/// How many of those values may be such copies.
pub const MAX_COPIED_VALUES: usize = 200_000;

/// The size of all keys and scalars. An anchor and each alias count as one more copy.
pub const MAX_EXPANDED_BYTES: usize = 8 * 1024 * 1024;

/// How many of `, : ? [ ] { } ! & *` a YAML text may hold. The scanner keeps every token of a
/// `[...]` or `{...}` in memory before it yields the first value, so counting values comes too
/// late.
pub const MAX_YAML_PUNCTUATION: usize = 300_000;

pub(crate) fn check_size(bytes: usize) -> Result<(), Error> {
    if bytes <= MAX_BYTES {
        return Ok(());
    }
    Err(too_large(Position::START, format!("is larger than {} MiB", MAX_BYTES >> 20)))
}

pub(crate) fn check_yaml_punctuation(text: &str) -> Result<(), Error> {
    let marks = text.bytes().filter(|b| b",:?[]{}!&*".contains(b));
    if marks.count() <= MAX_YAML_PUNCTUATION {
        return Ok(());
    }
    let excess = format!("has more than {MAX_YAML_PUNCTUATION} marks of YAML punctuation");
    Err(too_large(Position::START, excess))
}

pub(crate) fn check_depth(depth: usize, at: Position) -> Result<(), Error> {
    if depth <= MAX_DEPTH { Ok(()) } else { Err(too_deep(at)) }
}

pub(crate) fn too_deep(at: Position) -> Error {
    Error::new(
        ErrorKind::Limit,
        at,
        format!("values nest more than {MAX_DEPTH} deep; flatten them"),
    )
}

/// What has been built so far.
#[derive(Default)]
pub(crate) struct Budget {
    values: usize,
    copies: usize,
    bytes: usize,
}

impl Budget {
    pub(crate) fn copy(&mut self, values: usize, at: Position) -> Result<(), Error> {
        self.copies += values;
        if self.copies <= MAX_COPIED_VALUES {
            return Ok(());
        }
        Err(too_large(at, format!("repeats more than {MAX_COPIED_VALUES} values through aliases")))
    }

    pub(crate) fn spend(&mut self, values: usize, bytes: usize, at: Position) -> Result<(), Error> {
        self.values += values;
        self.bytes += bytes;
        if self.values > MAX_VALUES {
            return Err(too_large(at, format!("expands to more than {MAX_VALUES} values")));
        }
        if self.bytes > MAX_EXPANDED_BYTES {
            return Err(too_large(
                at,
                format!("expands to more than {} MiB", MAX_EXPANDED_BYTES >> 20),
            ));
        }
        Ok(())
    }
}

fn too_large(at: Position, excess: String) -> Error {
    Error::new(ErrorKind::Limit, at, format!("the file {excess}; make it smaller, or split it"))
}
