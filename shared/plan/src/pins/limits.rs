//! Keeps what a pin writes within AWS's limits. Stored releases are evaluated again, so what fits
//! must stay as it is.

use hotdrop_evaluate::{Resource, SAM_HASH_LENGTH, SamOrigin};

use crate::{digest, model::property, resolver::plain_text};

const MAX_LOGICAL_ID: usize = 255;
const MAX_DESCRIPTION: usize = 256;

/// The logical id of a Version that pins renew.
pub fn version_id(id: &str, suffixes: &str) -> String {
    let whole = format!("{id}{suffixes}");
    if whole.chars().count() <= MAX_LOGICAL_ID {
        return whole;
    }
    // Hashing the whole id keeps apart two Versions that differ only in the part that is cut.
    let ending = format!("Pin{}", &digest::of_text(&whole)[..16]);
    format!("{}{ending}", start(id, MAX_LOGICAL_ID - ending.len()))
}

/// As much of `digest` as SAM can append to the logical id of this Version.
pub fn sam_hash<'a>(version: &SamOrigin, digest: &'a str) -> &'a str {
    let taken = version.hashed_id_prefix.as_ref().map_or(0, String::len);
    start(digest, MAX_LOGICAL_ID.saturating_sub(taken).clamp(1, SAM_HASH_LENGTH))
}

/// A shorter `Description`, if the function's own leaves SAM no room to append a space and `hash`.
pub fn sam_description<'a>(
    function: &'a Resource,
    version: &SamOrigin,
    hash: &str,
) -> Option<&'a str> {
    let description = property(function, "Description");
    let mut own = plain_text(description)?;
    // If the generation is text, it is the start of the template's `AutoPublishCodeSha256`, which
    // SAM appends to the description, and which the pin's hash replaces. If the description does
    // not end with that text, the template's hash is longer than the pin's, so the description only
    // gets shorter.
    if let Some(replaced) = version.generation.as_ref().and_then(|value| value.as_str()) {
        own = own.strip_suffix(replaced)?.strip_suffix(' ')?;
    }
    let kept = start(own, MAX_DESCRIPTION - 1 - hash.len());
    // No part of a NoEcho parameter may be written into a template.
    (kept != own).then_some(if description.is_secret() { "" } else { kept })
}

fn start(text: &str, characters: usize) -> &str {
    text.char_indices().nth(characters).map_or(text, |(end, _)| &text[..end])
}
