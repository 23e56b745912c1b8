//! From bytes as editors and shells save them to clean text.

use encoding_rs::{UTF_8, UTF_16BE, UTF_16LE};

use crate::{Error, ErrorKind, Position, limits};

/// Reads UTF-8 or UTF-16, with or without a byte order mark, and ends every line with `\n`.
pub fn decode(bytes: &[u8]) -> Result<String, Error> {
    // UTF-16 and CRLF can each double the size of the clean text.
    limits::check_size(bytes.len() / 4)?;
    // With no mark, the zero half of the first character, which is ASCII, gives the order away.
    let unmarked = match bytes {
        [_, 0, ..] => UTF_16LE,
        [0, _, ..] => UTF_16BE,
        _ => UTF_8,
    };
    let (text, _, is_malformed) = unmarked.decode(bytes);
    let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
    let is_not_text = |c| c == '\0' || (is_malformed && c == char::REPLACEMENT_CHARACTER);
    if let Some((before, _)) = text.split_once(is_not_text) {
        return Err(not_text(before.as_bytes()));
    }
    limits::check_size(text.len())?;
    Ok(text)
}

pub(crate) fn not_text(before: &[u8]) -> Error {
    let line = before.iter().filter(|byte| **byte == b'\n').count() + 1;
    let message = "this is not UTF-8 or UTF-16 text; save the file as UTF-8";
    Error::new(ErrorKind::Encoding, Position::new(line, 1), message)
}
