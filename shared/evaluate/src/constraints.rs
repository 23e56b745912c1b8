//! Whether a parameter's value meets its declaration. In doubt it does: CloudFormation checks too.

use std::collections::HashSet;

use hotdrop_template::Node;
use regex::bytes::{Regex, RegexBuilder};

use crate::syntax::{field, literal};

/// Compiling is slow, and CloudFormation takes no more parameters than this.
const MAX_PATTERNS: usize = 200;
const MAX_PATTERN_BYTES: usize = 1024;
const MAX_COMPILED_BYTES: usize = 128 << 10;
/// CloudFormation's limit on a value. A longer one is not matched.
const MAX_VALUE_BYTES: usize = 4096;

/// CloudFormation uses Java's patterns. This syntax is valid there and in the `regex` crate, but
/// with different meanings.
const AMBIGUOUS_SYNTAX: [&str; 8] = ["--", "~~", "[:", "\\<", "\\>", "\\v", "(?x", "[]"];

#[derive(Default)]
pub(crate) struct Constraints {
    patterns_compiled: usize,
}

impl Constraints {
    /// The first constraint that `value` breaks. A list's members are checked one by one.
    pub fn broken(
        &mut self,
        declaration: &Node,
        value_type: &str,
        is_list: bool,
        value: &str,
    ) -> Option<&'static str> {
        if value.len() > MAX_VALUE_BYTES {
            return None;
        }
        let items: Vec<_> =
            if is_list { value.split(',').map(str::trim).collect() } else { vec![value] };
        let holds =
            |test: &dyn Fn(&str) -> bool| test(value) || items.iter().all(|item| test(item));
        let bound = |name| literal(field(declaration, name)?).as_str().and_then(number);
        let is_numeric = matches!(value_type, "Number" | "List<Number>");

        if is_numeric && !value.is_empty() {
            let Some(numbers) = items.iter().map(|item| number(item)).collect::<Option<Vec<_>>>()
            else {
                return Some("Type");
            };
            if bound("MinValue").is_some_and(|min| numbers.iter().any(|number| *number < min)) {
                return Some("MinValue");
            }
            if bound("MaxValue").is_some_and(|max| numbers.iter().any(|number| *number > max)) {
                return Some("MaxValue");
            }
        }
        if value_type == "String" {
            // Of the two ways to count characters, each bound gets the more generous.
            if bound("MinLength").is_some_and(|min| (value.encode_utf16().count() as f64) < min) {
                return Some("MinLength");
            }
            if bound("MaxLength").is_some_and(|max| value.chars().count() as f64 > max) {
                return Some("MaxLength");
            }
        }
        if let Some(allowed) = allowed_values(declaration, is_numeric)
            && !holds(&|item| allowed.contains(&canonical(item, is_numeric)))
        {
            return Some("AllowedValues");
        }
        if !is_numeric
            && value.is_ascii()
            && let Some(pattern) = self.pattern(declaration)
            && !holds(&|item| pattern.is_match(item.as_bytes()))
        {
            return Some("AllowedPattern");
        }
        None
    }

    fn pattern(&mut self, declaration: &Node) -> Option<Regex> {
        let pattern = field(declaration, "AllowedPattern").and_then(Node::as_str)?;
        self.patterns_compiled += 1;
        if self.patterns_compiled > MAX_PATTERNS
            || pattern.len() > MAX_PATTERN_BYTES
            || AMBIGUOUS_SYNTAX.iter().any(|syntax| pattern.contains(syntax))
        {
            return None;
        }
        let mut whole = RegexBuilder::new(&format!(r"\A(?:{pattern})\z"));
        whole.unicode(false).size_limit(MAX_COMPILED_BYTES).build().ok()
    }
}

fn number(text: &str) -> Option<f64> {
    text.trim().parse().ok()
}

fn canonical(text: &str, is_numeric: bool) -> String {
    number(text).filter(|_| is_numeric).map_or_else(|| text.to_owned(), |n| n.to_string())
}

fn allowed_values(declaration: &Node, is_numeric: bool) -> Option<HashSet<String>> {
    let listed = field(declaration, "AllowedValues")?.as_list().filter(|list| !list.is_empty())?;
    listed
        .iter()
        .map(|node| literal(node).as_str().map(|text| canonical(text, is_numeric)))
        .collect()
}
