//! Cloud Control, which runs CloudFormation's own code for one resource at a time.

use std::sync::Arc;

use async_trait::async_trait;
use hotdrop_protocol::{Secret, SecretMap};
use serde::{Deserialize, Serialize};

use crate::Result;

/// The most characters that a patch or a new resource's properties may have.
pub const LARGEST_DOCUMENT: usize = 262_144;

/// A request is journalled, so that the next worker can repeat it exactly after a crash.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Request {
    pub resource_type: String,
    /// The work is done with this role's rights.
    pub role: String,
    /// A repeat with the same token starts nothing, and answers the first request.
    pub token: String,
    pub operation: Operation,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Operation {
    Create {
        properties: Secret,
    },
    /// The JSON Patch applies to what a read gives, which has no write-only property.
    Update {
        identifier: String,
        patch: Secret,
    },
    Delete {
        identifier: String,
    },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum RequestStatus {
    InProgress,
    /// Holds the resource's identifier.
    Succeeded(String),
    /// A part of it may have been done. The message may quote what was sent.
    Failed {
        code: String,
        message: Secret,
    },
    /// What it had begun may still take effect.
    Cancelled,
}

#[async_trait]
pub trait Resources: Send + Sync {
    /// The type's schema, as CloudFormation publishes it.
    async fn schema(&self, resource_type: &str) -> Result<Arc<serde_json::Value>>;

    /// `None` if the resource does not exist.
    async fn read(
        &self,
        resource_type: &str,
        identifier: &str,
        role: &str,
    ) -> Result<Option<SecretMap>>;

    /// Answers the request's id.
    async fn begin(&self, request: &Request) -> Result<String>;

    async fn status(&self, id: &str) -> Result<RequestStatus>;

    async fn cancel(&self, id: &str) -> Result<()>;
}
