//! What an unquoted scalar means in YAML 1.1. Dates stay strings, and so do `y` and `n`.

use crate::{Kind, Node, Position};

#[rustfmt::skip]
pub(crate) const BOOLEANS: [(&str, bool); 18] = [
    ("true", true), ("True", true), ("TRUE", true), ("false", false), ("False", false), ("FALSE", false),
    ("yes", true), ("Yes", true), ("YES", true), ("no", false), ("No", false), ("NO", false),
    ("on", true), ("On", true), ("ON", true), ("off", false), ("Off", false), ("OFF", false),
];

pub(crate) fn resolve(text: &str, at: Position) -> Node {
    let boolean = BOOLEANS.iter().zip(0..).find(|((spelling, _), _)| *spelling == text);
    let kind = match (boolean, text) {
        (Some(((_, value), _)), _) => Kind::Bool(*value),
        (_, "" | "~" | "null" | "Null" | "NULL") => Kind::Null,
        _ if is_yaml_number(text) => Kind::Number(text.to_owned()),
        _ => Kind::String(text.to_owned()),
    };
    let mut node = Node::new(kind, at);
    node.spelling.boolean = boolean.map(|(_, index)| index);
    node.spelling.is_yaml_number = matches!(node.kind, Kind::Number(_));
    node
}

/// Whether quotes around this key could change it, as they do `010` and `on` but not `200`.
pub(crate) fn is_typed_key(text: &str) -> bool {
    let is_boolean = BOOLEANS.iter().any(|(spelling, _)| *spelling == text);
    (is_boolean && !matches!(text, "true" | "false"))
        || (is_yaml_number(text) && !is_whole_number(text))
}

/// Whether this is a whole number in the one spelling that every parser gives back unchanged.
pub(crate) fn is_whole_number(text: &str) -> bool {
    is_json_number(text) && text != "-0" && !text.contains(['.', 'e', 'E'])
}

fn is_yaml_number(text: &str) -> bool {
    let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
    if !unsigned.starts_with(|c: char| c.is_ascii_digit() || c == '.') {
        return false;
    }
    if let Some(digits) = unsigned.strip_prefix("0x") {
        return is_grouped(digits, 16);
    }
    if let Some(digits) = unsigned.strip_prefix("0b") {
        return is_grouped(digits, 2);
    }
    match unsigned.split_once('.') {
        None => is_grouped(unsigned, 10) || (!unsigned.starts_with('0') && is_base_60(unsigned)),
        Some(("", "inf" | "Inf" | "INF" | "nan" | "NaN" | "NAN")) => true,
        Some((whole, rest)) => {
            let (fraction, exponent) = rest.split_once(['e', 'E']).unwrap_or((rest, "+0"));
            let whole_fits = is_grouped(whole, 10) || is_base_60(whole);
            let fraction_fits = is_grouped(fraction, 10);
            ((whole_fits && (fraction_fits || fraction.is_empty()))
                || (whole.is_empty() && fraction_fits))
                && exponent.strip_prefix(['-', '+']).is_some_and(is_digits)
        }
    }
}

fn is_grouped(text: &str, radix: u32) -> bool {
    text.starts_with(|c: char| c.is_digit(radix))
        && text.chars().all(|c| c.is_digit(radix) || c == '_')
}

fn is_base_60(text: &str) -> bool {
    let is_place = |place: &str| {
        place.len() <= 2 && is_digits(place) && place.parse::<u8>().is_ok_and(|n| n < 60)
    };
    text.split_once(':')
        .is_some_and(|(first, rest)| is_grouped(first, 10) && rest.split(':').all(is_place))
}

fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

pub(crate) fn is_json_number(text: &str) -> bool {
    let unsigned = text.strip_prefix('-').unwrap_or(text);
    let (mantissa, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, "0"));
    is_digits(whole)
        && (whole == "0" || !whole.starts_with('0'))
        && is_digits(fraction)
        && is_digits(exponent.strip_prefix(['-', '+']).unwrap_or(exponent))
}
