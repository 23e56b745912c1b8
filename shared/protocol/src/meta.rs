//! What an uploader says in a dropped object's metadata.

use std::collections::BTreeMap;

use base64::{Engine, engine::general_purpose::STANDARD};
use serde::{Deserialize, Serialize};

/// The object metadata in which `push` sends all of it, as base64 of JSON. Sent key by key, S3
/// would lower the case of the keys and trim the values.
const HEADER: &str = "hotdrop-meta";
/// This key has no `hotdrop-` prefix, because the longest [`Meta`] leaves no room for one.
const HOTSWAP_ONLY: &str = "hotswap-only";

pub const COMMIT: &str = "commit";
pub const DIRTY: &str = "dirty";
pub const MOST_ENTRIES: usize = 20;
pub const LONGEST_KEY: usize = 64;
pub const LONGEST_VALUE: usize = 256;
/// In base64 and with its name, this much JSON fits S3's 2 KB of metadata.
pub const MOST_BYTES: usize = 1500;

/// An object's `x-amz-meta-*`, as hotdrop writes and reads it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct DropMetadata {
    pub meta: Meta,
    /// The drop is rejected if it needs a change set. This can only narrow what the policy allows.
    pub hotswap_only: bool,
}

impl DropMetadata {
    /// The keys come without the prefix `x-amz-meta-`.
    pub fn of_object(mut metadata: BTreeMap<String, String>) -> Self {
        // Any value counts, so that a misspelt one does not let a change set through.
        let hotswap_only = metadata.remove(HOTSWAP_ONLY).is_some();
        Self { meta: Meta::of_object(metadata), hotswap_only }
    }

    /// The reverse of [`Self::of_object`].
    pub fn entries(&self) -> impl Iterator<Item = (String, String)> {
        let meta = self.meta.to_header().map(|value| (HEADER.to_owned(), value));
        let limit = self.hotswap_only.then(|| (HOTSWAP_ONLY.to_owned(), "1".to_owned()));
        meta.into_iter().chain(limit)
    }
}

impl From<Meta> for DropMetadata {
    fn from(meta: Meta) -> Self {
        Self { meta, hotswap_only: false }
    }
}

/// Where a release came from. It is shown, and decides nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Meta(BTreeMap<String, String>);

impl Meta {
    /// Cuts long texts, and leaves out the entries that do not fit. Earlier entries have priority.
    pub fn bounded(entries: impl IntoIterator<Item = (String, String)>) -> Self {
        let cut = |text: String, length| text.chars().take(length).collect::<String>();
        let mut meta = Self::default();
        for (key, value) in entries {
            let key = cut(key, LONGEST_KEY);
            if key.is_empty() || meta.0.contains_key(&key) {
                continue;
            }
            meta.0.insert(key.clone(), cut(value, LONGEST_VALUE));
            if meta.0.len() > MOST_ENTRIES || meta.to_json().len() > MOST_BYTES {
                meta.0.remove(&key);
            }
        }
        meta
    }

    fn of_object(mut metadata: BTreeMap<String, String>) -> Self {
        let packed = metadata.remove(HEADER).and_then(|text| STANDARD.decode(text).ok());
        let packed = packed.and_then(|json| serde_json::from_slice::<Self>(&json).ok());
        Self::bounded(packed.unwrap_or_default().0.into_iter().chain(metadata))
    }

    /// The value of [`HEADER`], if there is anything to say.
    fn to_header(&self) -> Option<String> {
        (!self.is_empty()).then(|| STANDARD.encode(self.to_json()))
    }

    fn to_json(&self) -> String {
        serde_json::json!(self).to_string()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.0.get(key).map(String::as_str)
    }

    /// Such as `commit 3f2a9c01d7be (dirty)`. It is not escaped.
    pub fn commit(&self) -> Option<String> {
        let commit = self.get(COMMIT)?;
        let is_hash = commit.bytes().all(|byte| byte.is_ascii_hexdigit());
        let short = commit.get(..12).filter(|_| is_hash).unwrap_or(commit);
        let dirty = if self.get(DIRTY) == Some("true") { " (dirty)" } else { "" };
        Some(format!("{COMMIT} {short}{dirty}"))
    }

    /// All of it in one line, with the commit first. It is not escaped.
    pub fn summary(&self) -> String {
        let commit = self.commit();
        let is_said = |key: &str| commit.is_some() && [COMMIT, DIRTY].contains(&key);
        let rest = self.0.iter().filter(|(key, _)| !is_said(key));
        // Quotes keep a value from posing as what follows it, such as who approved.
        let word = |text: &String| match text.contains(char::is_whitespace) {
            true => format!("{text:?}"),
            false => text.clone(),
        };
        let rest = rest.map(|(key, value)| format!("{} {}", word(key), word(value)));
        commit.clone().into_iter().chain(rest).collect::<Vec<_>>().join(", ")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pairs(entries: &[(&str, &str)]) -> Vec<(String, String)> {
        entries.iter().map(|(key, value)| (key.to_string(), value.to_string())).collect()
    }

    #[test]
    fn what_push_sends_comes_back_exactly_and_outranks_plain_metadata() {
        let sent = Meta::bounded(pairs(&[("Ticket", " Größe\n1 "), ("commit", "abc")]));
        let header = sent.to_header().unwrap();
        let object = pairs(&[(HEADER, &header), ("commit", "other"), ("team", "shop")]);
        let read = Meta::of_object(object.into_iter().collect());
        assert_eq!(read.get("Ticket"), Some(" Größe\n1 "));
        assert_eq!((read.get("commit"), read.get("team")), (Some("abc"), Some("shop")));
        assert_eq!(read.get(HEADER), None);
    }

    #[test]
    fn hotswap_only_comes_back_and_is_no_part_of_meta() {
        let meta = Meta::bounded(pairs(&[("commit", "abc")]));
        let sent = DropMetadata { meta, hotswap_only: true };
        assert_eq!(DropMetadata::of_object(sent.entries().collect()), sent);
        let by_hand = pairs(&[(HOTSWAP_ONLY, "yes"), ("commit", "abc")]);
        assert_eq!(DropMetadata::of_object(by_hand.into_iter().collect()), sent);
    }

    #[test]
    fn any_amount_of_text_is_cut_to_what_s3_takes() {
        let long = (0..100).map(|index| (format!("k{index}"), "\u{1}é".repeat(60)));
        let meta = Meta::bounded(pairs(&[("commit", &"a".repeat(999))]).into_iter().chain(long));
        assert_eq!(meta.get("commit").unwrap().len(), LONGEST_VALUE);
        let longest = (0..6).map(|index| (index.to_string(), "a".repeat(243 - index / 5)));
        let longest = Meta::bounded(longest);
        assert_eq!(longest.to_json().len(), MOST_BYTES);
        for meta in [meta, longest] {
            let all = DropMetadata { meta, hotswap_only: true };
            let sizes = all.entries().map(|(key, value)| format!("x-amz-meta-{key}{value}").len());
            assert!(sizes.sum::<usize>() <= 2048);
        }
        let many = Meta::bounded((0..100).map(|index| (index.to_string(), String::new())));
        assert_eq!(many.0.len(), MOST_ENTRIES);
    }
}
