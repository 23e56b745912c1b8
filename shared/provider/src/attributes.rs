//! What `Fn::GetAtt` reads.

use hotdrop_protocol::provider::quote_scalars;
use serde_json::{Value, json};

use crate::{Properties, record::Resource, wire::Object};

/// Strings and lists, by attribute name.
pub type Attributes = Properties;

/// The attribute that holds the provider's own id.
pub const ID: &str = "id";

/// The bytes that a response has left for attributes when its ids are at their longest. It is
/// fixed, so that a hotswap can read exactly the attributes that CloudFormation can.
const BUDGET: usize = 3300;

/// The resource's `outs` as attributes, with a map's members as `map.member`. The largest are
/// dropped until the rest fit.
pub fn of(resource: &Resource) -> Attributes {
    let mut all = Object::new();
    for (name, value) in &resource.outs {
        flatten(name.clone(), value, &mut all);
    }
    all.insert(ID.to_owned(), resource.id.clone().into());

    let size = |name: &str, value: &Value| json!({name: value}).to_string().len();
    let mut by_size: Vec<_> = all.into_iter().collect();
    by_size.sort_by_cached_key(|(name, value)| (name != ID, size(name, value), name.clone()));
    let mut left = BUDGET;
    by_size.retain(|(name, value)| {
        let rest = left.checked_sub(size(name, value));
        left = rest.unwrap_or(left);
        rest.is_some()
    });
    Object::from_iter(by_size).into()
}

fn flatten(name: String, value: &Value, found: &mut Object) {
    match value {
        Value::Null => {}
        Value::Object(members) => {
            members.iter().for_each(|(key, member)| flatten(format!("{name}.{key}"), member, found))
        }
        _ => {
            let mut value = value.clone();
            quote_scalars(&mut value);
            found.insert(name, value);
        }
    }
}
