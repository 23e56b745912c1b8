//! The two kinds of API definition that Cloud Control cannot write.

use async_trait::async_trait;
use hotdrop_protocol::Secret;

use crate::Result;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum SchemaStatus {
    Processing,
    Active,
    /// Holds AppSync's reason.
    Failed(String),
}

#[async_trait]
pub trait Apis: Send + Sync {
    async fn begin_graphql_schema(&self, api_id: &str, schema: &Secret) -> Result<()>;

    async fn graphql_schema_status(&self, api_id: &str) -> Result<SchemaStatus>;

    /// Replaces an HTTP API's routes and integrations with those of an OpenAPI document.
    async fn reimport_http_api(
        &self,
        api_id: &str,
        body: &Secret,
        fails_on_warnings: bool,
    ) -> Result<()>;
}
