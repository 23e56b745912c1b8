//! CodeBuild, where users' code is built: never in the deployer's own process or role.

use std::collections::BTreeMap;

use async_trait::async_trait;
use hotdrop_protocol::Secret;

use crate::Result;

#[derive(Clone, Debug)]
pub struct BuildRequest {
    /// Makes the request safe to repeat for some minutes.
    pub token: String,
    pub image: String,
    pub environment_type: &'static str,
    /// The ARN of a secret that CodeBuild reads.
    pub registry_credentials: Option<String>,
    pub buildspec: String,
    pub variables: BTreeMap<String, Secret>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum BuildStatus {
    Running,
    Succeeded,
    /// Nothing ran, because the image's registry throttled CodeBuild or the queue took too long.
    /// Holds the reason.
    Throttled(String),
    /// Holds CodeBuild's reason.
    Failed(String),
}

#[async_trait]
pub trait Builds: Send + Sync {
    /// Answers the build's id.
    async fn start(&self, request: &BuildRequest) -> Result<String>;

    async fn status(&self, id: &str) -> Result<BuildStatus>;

    async fn stop(&self, id: &str) -> Result<()>;
}
