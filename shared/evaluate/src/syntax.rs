//! Reading the template's tree, with no evaluation.

use hotdrop_template::{Kind, Map, Node};

use crate::{Error, Value, error::malformed};

pub(crate) static NO_ENTRIES: Map = Map::new();

/// A map's member. A key with nothing behind it counts as left out.
pub(crate) fn field<'n>(node: &'n Node, key: &str) -> Option<&'n Node> {
    node.get(key).filter(|member| !member.is_null())
}

/// A member that must be a map if it is there.
pub(crate) fn section<'n>(node: &'n Node, key: &str) -> Result<&'n Map, Error> {
    match field(node, key) {
        Some(member) => {
            member.as_map().ok_or_else(|| malformed(format!("`{key}`"), "a map", member.at))
        }
        None => Ok(&NO_ENTRIES),
    }
}

/// The name and the argument of an intrinsic function.
pub(crate) fn intrinsic(node: &Node) -> Option<(&str, &Node)> {
    node.only_entry().filter(|_| node.is_intrinsic())
}

pub(crate) fn arguments<'n, const N: usize>(
    function: &str,
    expected: &'static str,
    argument: &'n Node,
) -> Result<&'n [Node; N], Error> {
    let fixed = argument.as_list().and_then(|members| members.try_into().ok());
    fixed.ok_or_else(|| malformed_argument(function, expected, argument))
}

pub(crate) fn malformed_argument(function: &str, expected: &'static str, argument: &Node) -> Error {
    malformed(format!("the argument of `{function}`"), expected, argument.at)
}

/// The tree as data: intrinsic functions are maps like any other.
pub(crate) fn literal(node: &Node) -> Value {
    match &node.kind {
        // CloudFormation refuses a null in most places, so it must not pass for `AWS::NoValue`.
        Kind::Null => Value::opaque("null", Value::Absent),
        Kind::Bool(truth) => Value::from(*truth),
        Kind::Number(digits) if is_plain_number(digits) => Value::bare(digits),
        Kind::Number(digits) => Value::opaque("number", Value::text(digits.as_str())),
        Kind::String(text) => Value::text(text.as_str()),
        Kind::List(members) => Value::list(members.iter().map(literal)),
        Kind::Map(entries) => Value::map(entries.iter().map(|(key, node)| (key, literal(node)))),
    }
}

/// Whether a number reads the same after a trip through a parser, as `1.10`, `010` and `1e3` may not.
fn is_plain_number(number: &str) -> bool {
    let is_digits = |text: &str| !text.is_empty() && text.bytes().all(|b| b.is_ascii_digit());
    let is_whole = |text: &str| is_digits(text) && (text == "0" || !text.starts_with('0'));
    let unsigned = number.strip_prefix('-').unwrap_or(number);
    let Some((whole, fraction)) = unsigned.split_once('.') else {
        return is_whole(unsigned) && number != "-0";
    };
    // Outside these bounds a float loses digits, or is printed with an exponent.
    let in_bounds =
        whole.len() <= 7 && unsigned.len() <= 16 && !(whole == "0" && fraction.starts_with("000"));
    let unpadded = fraction == "0" || !fraction.ends_with('0');
    is_whole(whole) && is_digits(fraction) && in_bounds && unpadded
}
