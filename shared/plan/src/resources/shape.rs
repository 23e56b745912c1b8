//! Reads known values as the types that Lambda takes. Whatever does not fit is refused.

use hotdrop_evaluate::Value;

use crate::{Reason, resolver::Gap};

/// The members `names` of a map that has no others. An absent map has only absent members.
pub fn members<'a, const N: usize>(
    value: &'a Value,
    names: [&str; N],
) -> Result<[&'a Value; N], Gap> {
    match value {
        Value::Absent => {}
        Value::Map(entries) => {
            if let Some(other) = entries.keys().find(|key| !names.contains(&key.as_str())) {
                let predicate = format!("has the member `{other}`, which is not hotswapped");
                return Err(Gap::blocked(Reason::UnsupportedProperty, predicate));
            }
        }
        _ => return Err(Gap::invalid("a map")),
    }
    Ok(names.map(|name| value.get(name).unwrap_or(&Value::Absent)))
}

pub fn optional_text(value: &Value) -> Result<Option<String>, Gap> {
    if value.is_absent() { Ok(None) } else { text(value).map(Some) }
}

pub fn text(value: &Value) -> Result<String, Gap> {
    value.as_str().map(str::to_owned).ok_or_else(|| Gap::invalid("given, and be text"))
}

pub fn text_or(value: &Value, default: &str) -> Result<String, Gap> {
    Ok(optional_text(value)?.unwrap_or_else(|| default.to_owned()))
}

pub fn optional_integer(value: &Value) -> Result<Option<i32>, Gap> {
    let number = optional_text(value)?.map(|text| text.parse());
    number.transpose().map_err(|_| Gap::invalid("a whole number"))
}

pub fn items(value: &Value) -> Result<&[Value], Gap> {
    if value.is_absent() { Ok(&[]) } else { value.as_list().ok_or_else(|| Gap::invalid("a list")) }
}

pub fn texts<C: FromIterator<String>>(value: &Value) -> Result<C, Gap> {
    items(value)?.iter().map(text).collect()
}
