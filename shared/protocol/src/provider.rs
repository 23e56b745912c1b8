//! What the planner, the engine and the `provider` handler say about a provider's resource.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::report::Failure;

/// A resource's properties as CloudFormation sends them, with every scalar as a string.
/// They may be stored but never shown.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "Map<String, Value>")]
pub struct Properties(Map<String, Value>);

impl Properties {
    pub fn expose(&self) -> &Map<String, Value> {
        &self.0
    }
}

impl From<Map<String, Value>> for Properties {
    fn from(mut properties: Map<String, Value>) -> Self {
        properties.values_mut().for_each(quote_scalars);
        Self(properties)
    }
}

impl fmt::Debug for Properties {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("****")
    }
}

/// Turns each number and boolean into a string, as CloudFormation does.
pub fn quote_scalars(value: &mut Value) {
    match value {
        Value::Bool(_) | Value::Number(_) => *value = value.to_string().into(),
        Value::Array(members) => members.iter_mut().for_each(quote_scalars),
        Value::Object(entries) => entries.values_mut().for_each(quote_scalars),
        Value::Null | Value::String(_) => {}
    }
}

/// What a provider would make of new properties.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "verdict", rename_all = "snake_case")]
pub enum Preview {
    Unchanged,
    /// The resource is updated in place. `stables` are the attributes that keep their values.
    Update {
        stables: Vec<String>,
    },
    Replace {
        replaces: Vec<String>,
        delete_before_replace: bool,
    },
    /// The provider's `check` has refused the properties. The message names each one at fault.
    Invalid(Failure),
    /// The provider could not be asked, or gave no usable answer.
    Unknown,
}

impl Preview {
    /// Whether it may be hotswapped in a template that reads these attributes.
    pub fn is_hotswappable(&self, read: &[String]) -> bool {
        matches!(self, Self::Unchanged | Self::Update { .. }) && self.unstable(read).is_none()
    }

    /// One of `read` that an update may alter. A stable `a` covers `a.b`.
    pub fn unstable<'a>(&self, read: &'a [String]) -> Option<&'a str> {
        let Self::Update { stables } = self else { return None };
        let covers = |stable: &String, name: &str| {
            name.strip_prefix(stable).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
        };
        read.iter().map(String::as_str).find(|name| !stables.iter().any(|s| covers(s, name)))
    }
}
