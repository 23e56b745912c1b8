//! Breaks long lines between words, where a terminal would break them within one.

use std::{borrow::Cow, sync::LazyLock};

use console::{Term, measure_text_width, strip_ansi_codes};
use regex::Regex;

/// What a line may start with. Its further lines start beneath the text that follows.
const MARKERS: [&str; 6] = ["error: ", "hint: ", "warning: ", "- ", "! ", "| "];

/// Text for a pipe or a file stays as it is.
pub fn to_fit(text: &str, stream: &Term) -> String {
    match stream.size_checked() {
        Some((_, columns)) => {
            text.split('\n').map(|line| wrap(line, columns.into())).collect::<Vec<_>>().join("\n")
        }
        None => text.to_owned(),
    }
}

fn margin_after(line: &str) -> String {
    let line = strip_ansi_codes(line);
    if line.starts_with("│ ") {
        return "│   ".to_owned();
    }
    let text = line.trim_start_matches(' ');
    let marker = MARKERS.iter().find(|marker| text.starts_with(**marker));
    " ".repeat(line.len() - text.len() + marker.map_or(2, |marker| marker.len()))
}

/// A plan shows a package's old and new key as `old -> new`. With a whole hash, neither fits a line.
fn with_short_hashes(line: &str) -> Cow<'_, str> {
    static HASH: LazyLock<Result<Regex, regex::Error>> =
        LazyLock::new(|| Regex::new(r"([0-9a-f]{12})[0-9a-f]{52}\.zip"));
    match &*HASH {
        Ok(hash) if line.contains(" -> ") => hash.replace_all(line, "$1….zip"),
        _ => line.into(),
    }
}

fn wrap(line: &str, columns: usize) -> String {
    let line = &*with_short_hashes(line);
    let margin = margin_after(line);
    let margin_width = measure_text_width(&margin);
    // A command in backticks stays whole, so that it can be copied.
    let mut quoted = false;
    let words = line.split_inclusive(|c| {
        quoted ^= c == '`';
        c == ' ' && !quoted
    });
    let (mut text, mut used) = (String::new(), 0);
    for word in words {
        let width = measure_text_width(word.trim_end());
        if width > 0 && used + width > columns && used > margin_width {
            text = format!("{}\n{margin}", text.trim_end());
            used = margin_width;
        }
        text += word;
        used += measure_text_width(word);
    }
    text
}

#[cfg(test)]
mod tests {
    use super::wrap;

    #[test]
    fn a_line_breaks_between_words_and_never_within_a_command() {
        for (line, expected) in [
            ("A    B    fits in 20", "A    B    fits in 20"),
            (
                "\x1b[31merror:\x1b[0m one two three four",
                "\x1b[31merror:\x1b[0m one two three\n       four",
            ),
            (" hint: run `hotdrop a b` now", " hint: run\n       `hotdrop a b`\n       now"),
            ("│ one two three four five", "│ one two three four\n│   five"),
            ("an-arn-that-is-longer-than-a-line", "an-arn-that-is-longer-than-a-line"),
        ] {
            assert_eq!(wrap(line, 20), expected);
        }
    }

    #[test]
    fn a_hash_is_shortened_only_where_a_plan_compares_two() {
        let key = format!("artifacts/{}.zip", "0123456789abcdef".repeat(4));
        assert_eq!(wrap(&format!("a -> {key}"), 80), "a -> artifacts/0123456789ab….zip");
        assert_eq!(wrap(&key, 80), key);
    }
}
