use lambda_runtime::Diagnostic;
use serde::de::DeserializeOwned;
use serde_json::Value;

/// Lambda tries an event that fails twice more, and then sends it to the failure queue.
#[derive(Debug, thiserror::Error)]
pub enum HandlerError {
    #[error("this is not {expected}: {cause}")]
    MalformedEvent { expected: &'static str, cause: String },
    #[error(transparent)]
    Engine(#[from] hotdrop_engine::Error),
}

impl From<HandlerError> for Diagnostic {
    fn from(error: HandlerError) -> Self {
        let error_type = match &error {
            HandlerError::MalformedEvent { .. } => hotdrop_protocol::ErrorCode::MalformedEvent,
            HandlerError::Engine(error) => error.code(),
        };
        Self { error_type: error_type.into(), error_message: error.to_string() }
    }
}

pub fn parse<T: DeserializeOwned>(expected: &'static str, event: Value) -> Result<T, HandlerError> {
    serde_json::from_value(event)
        .map_err(|error| HandlerError::MalformedEvent { expected, cause: without_value(&error) })
}

/// Serde quotes a value of the wrong type, which may be a secret.
pub fn without_value(error: &serde_json::Error) -> String {
    let message = error.to_string();
    match message.rsplit_once(", expected ").filter(|_| message.starts_with("invalid ")) {
        Some((_, expected)) => format!("a value has the wrong type, expected {expected}"),
        None => message,
    }
}
