//! The JSON that a provider is invoked with, and answers.
//!
//! Whatever holds inputs or outputs has no `Debug`, so that it cannot reach a log.

use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value};

pub type Object = Map<String, Value>;

#[derive(Clone, Serialize, Deserialize)]
pub struct Request {
    #[serde(flatten)]
    pub call: Call,
    /// The resource's `ProviderConfig`.
    #[serde(default, deserialize_with = "or_default")]
    pub config: Object,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(tag = "method", rename_all = "lowercase")]
pub enum Call {
    Check { olds: Object, news: Object },
    Diff { id: String, olds: Object, news: Object },
    Create { news: Object },
    Read { id: String, olds: Object },
    Update { id: String, olds: Object, news: Object },
    Delete { id: String, olds: Object },
}

impl Call {
    pub fn method(&self) -> &'static str {
        match self {
            Self::Check { .. } => "check",
            Self::Diff { .. } => "diff",
            Self::Create { .. } => "create",
            Self::Read { .. } => "read",
            Self::Update { .. } => "update",
            Self::Delete { .. } => "delete",
        }
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct CheckResult {
    /// They replace the given ones.
    pub inputs: Option<Object>,
    #[serde(default, deserialize_with = "or_default")]
    pub failures: Vec<CheckFailure>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct CheckFailure {
    pub property: String,
    pub reason: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct DiffResult {
    /// `None` leaves it to a comparison of the inputs.
    pub changes: Option<bool>,
    #[serde(default, deserialize_with = "or_default")]
    pub replaces: Vec<String>,
    #[serde(default, deserialize_with = "or_default")]
    pub stables: Vec<String>,
    #[serde(default, deserialize_with = "or_default")]
    pub delete_before_replace: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct CreateResult {
    pub id: String,
    #[serde(default, deserialize_with = "or_default")]
    pub outs: Object,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct ReadResult {
    /// `None` if the resource is gone.
    pub id: Option<String>,
    #[serde(default, deserialize_with = "or_default")]
    pub props: Object,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct UpdateResult {
    /// `None` keeps the last ones.
    pub outs: Option<Object>,
}

/// The `error` of an answer.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct MethodError {
    #[serde(default, deserialize_with = "or_default")]
    pub message: String,
    /// Present if the resource exists, but did not initialise.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub properties: Option<Object>,
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "Vec::is_empty")]
    pub reasons: Vec<String>,
}

impl MethodError {
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), ..Self::default() }
    }
}

/// Most languages write `null` for a field that was not set.
fn or_default<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(
    deserializer: D,
) -> Result<T, D::Error> {
    Ok(Option::deserialize(deserializer)?.unwrap_or_default())
}
