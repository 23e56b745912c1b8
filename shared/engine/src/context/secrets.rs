//! Masks the secrets that a turn has met in text that users will see.

use hotdrop_protocol::{Secret, mask};

use super::Reader;
use crate::release_cache::locked;

/// Shorter secrets, such as `1` or `on`, are not masked, since that would blank out unrelated
/// words.
pub const SHORTEST_SECRET: usize = 4;
const SHORTEST_SECRET_PART: usize = 8;

impl Reader<'_> {
    pub fn learn_secrets<'s>(&self, secrets: impl IntoIterator<Item = &'s Secret>) {
        let values = secrets.into_iter().map(Secret::expose);
        let mut known = locked(&self.secrets);
        known.extend(values.filter(|value| value.len() >= SHORTEST_SECRET).map(str::to_owned));
    }

    /// Masks the known secrets in a message from AWS.
    pub fn scrub(&self, text: &str) -> String {
        let known = locked(&self.secrets);
        scrub(text, known.iter().map(String::as_str))
    }

    /// Masks the known secrets in a function's own output, which may hold a secret as JSON, or line
    /// by line.
    pub fn scrub_output(&self, text: &str) -> String {
        let known = locked(&self.secrets);
        let quoted: Vec<_> =
            known.iter().map(|secret| serde_json::json!(secret).to_string()).collect();
        let in_json = quoted.iter().map(|quoted| &quoted[1..quoted.len() - 1]);
        let lines = known
            .iter()
            .flat_map(|secret| secret.lines())
            .filter(|line| line.len() >= SHORTEST_SECRET);
        // A function may log only the password out of a URL.
        let words = known.iter().flat_map(|secret| secret.split(|it: char| !it.is_alphanumeric()));
        let words = words.filter(|word| word.len() >= SHORTEST_SECRET_PART);
        mask(text, known.iter().map(String::as_str).chain(in_json).chain(lines).chain(words))
    }
}

pub fn scrub<'s>(text: &str, secrets: impl Iterator<Item = &'s str>) -> String {
    // Lambda quotes the whole environment when it is too large, resolved secrets and all.
    let text = text.split("String measured:").next().unwrap_or_default();
    mask(text, secrets)
}

#[cfg(test)]
mod tests {
    use super::scrub;

    #[test]
    fn overlapping_secrets_are_hidden_whole() {
        let secrets = ["pass", "my-password-é"].into_iter();
        assert_eq!(scrub("bad value 'my-password-é'", secrets), "bad value '****'");
    }

    #[test]
    fn a_quoted_environment_is_cut_off() {
        let message = r#"exceeded the 4KB limit. String measured: {"KEY":"resolved"}"#;
        assert_eq!(scrub(message, [].into_iter()), "exceeded the 4KB limit. ");
    }
}
