//! Step Functions.

use async_trait::async_trait;
use hotdrop_protocol::Secret;

use crate::Result;

/// A definition may hold substituted parameters, so it counts as a secret.
#[async_trait]
pub trait StateMachines: Send + Sync {
    /// `None` if the state machine does not exist.
    async fn definition(&self, arn: &str) -> Result<Option<Secret>>;

    /// Leaves the role, logging, tracing and encryption as they are, and publishes no version.
    async fn update_definition(&self, arn: &str, definition: &Secret) -> Result<()>;
}
