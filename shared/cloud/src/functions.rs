//! Lambda.

use std::{collections::BTreeMap, time::Duration};

use async_trait::async_trait;
use bytes::Bytes;
use hotdrop_protocol::{
    CodeHash,
    function::{Code, Layer, Setting},
    release::ObjectRef,
};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::Result;

pub const LATEST: &str = "$LATEST";

pub fn default_log_group(function: &str) -> String {
    format!("/aws/lambda/{function}")
}

/// A function, or one of its versions, as `GetFunction` shows it.
#[derive(Clone, Debug, Default)]
pub struct Function {
    pub arn: String,
    pub version: String,
    pub revision: String,
    pub modified: Option<Timestamp>,
    pub role: String,
    pub vpc_id: Option<String>,
    /// `State` and `LastUpdateStatus` are open sets, so they stay text.
    pub state: String,
    pub state_reason: Option<String>,
    pub update_status: Option<String>,
    pub update_reason: Option<String>,
    pub code_sha256: CodeHash,
    pub architecture: String,
    /// The image's URI with its digest, for an image function.
    pub image: Option<String>,
    /// A pre-signed URL of the running package.
    pub code_url: Option<hotdrop_protocol::Secret>,
    /// Where the package lies, if Lambda keeps no copy of its own.
    pub referenced_object: Option<ObjectRef>,
    pub source_kms_key_arn: Option<String>,
    /// Lacks `Environment` if Lambda could not decrypt it, and what only a separate call can read.
    pub settings: Vec<Setting>,
    /// `None` if they could not be read.
    pub tags: Option<BTreeMap<String, String>>,
}

impl Function {
    pub fn setting(&self, property: &str) -> Option<&Setting> {
        self.settings.iter().find(|setting| setting.property() == property)
    }

    /// The log group of the function that has this `name`.
    pub fn log_group(&self, name: &str) -> String {
        match self.setting("LoggingConfig") {
            Some(Setting::LoggingConfig(config)) if !config.group.is_empty() => {
                config.group.clone()
            }
            _ => default_log_group(name),
        }
    }
}

/// Where an alias sends its traffic.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Routing {
    pub version: String,
    /// Another version, and its share from 0 to 1.
    pub extra: Option<(String, f64)>,
}

impl Routing {
    pub fn all_to(version: &str) -> Self {
        Self { version: version.to_owned(), extra: None }
    }
}

#[derive(Clone, Debug)]
pub struct Alias {
    pub name: String,
    pub routing: Routing,
    pub revision: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Provisioning {
    None,
    InProgress,
    Ready,
    Failed(String),
}

#[derive(Clone, Copy, Debug)]
pub struct PublishRequest<'a> {
    pub description: Option<&'a str>,
    pub code_sha256: &'a CodeHash,
    pub revision: &'a str,
}

#[derive(Clone, Debug, Default)]
pub struct VersionSearch {
    /// The newest on the pages that were read.
    pub newest: Option<Function>,
    pub has_more: bool,
}

#[derive(Clone, Debug)]
pub enum Reply {
    Payload(Bytes),
    /// The function failed, with this payload.
    Error(Bytes),
    TimedOut,
}

/// What Lambda tells of an invocation beside its reply.
#[derive(Clone, Debug, Default)]
pub struct Trace {
    pub request_id: Option<String>,
    /// The last 4 KB of its log, which may begin in the middle of a line.
    pub log: hotdrop_protocol::Secret,
}

/// Reads answer `None` for what does not exist. A `revision` that is no longer current is `Stale`.
#[async_trait]
pub trait Functions: Send + Sync {
    /// Apart from invocations, this is the only call here that does not count against Lambda's
    /// shared rate limit.
    async fn get(&self, name: &str, qualifier: Option<&str>) -> Result<Option<Function>>;

    /// `settings` holds the role, and none that has a separate call. Answers the code's hash.
    async fn create(
        &self,
        name: &str,
        code: &Code,
        settings: &[Setting],
        tags: &BTreeMap<String, String>,
    ) -> Result<CodeHash>;

    /// Deletes the function with all its versions and aliases.
    async fn delete(&self, name: &str) -> Result<()>;

    async fn create_alias(&self, name: &str, alias: &str, version: &str) -> Result<Alias>;

    async fn delete_alias(&self, name: &str, alias: &str) -> Result<()>;

    /// The live value of a setting that `get` does not show.
    async fn get_setting(&self, name: &str, like: &Setting) -> Result<Setting>;

    /// Writes a setting that has a separate call.
    async fn put_setting(&self, name: &str, setting: &Setting) -> Result<()>;

    async fn update_settings(&self, name: &str, settings: &[Setting], revision: &str)
    -> Result<()>;

    /// Returns the function without its settings. With `publish`, it returns the version that was
    /// published instead.
    async fn update_code(
        &self,
        name: &str,
        code: &Code,
        revision: &str,
        publish: bool,
    ) -> Result<Function>;

    async fn tag(&self, arn: &str, tags: &BTreeMap<String, String>) -> Result<()>;

    async fn untag(&self, arn: &str, keys: &[String]) -> Result<()>;

    /// Answers the last version if nothing has changed since.
    async fn publish_version(&self, name: &str, request: PublishRequest<'_>) -> Result<Function>;

    /// Lambda lists the oldest versions first, and each page of 50 is one of its shared calls.
    async fn search_versions(&self, name: &str, most_pages: usize) -> Result<VersionSearch>;

    async fn newest_version(&self, name: &str) -> Result<Option<Function>> {
        Ok(self.search_versions(name, usize::MAX).await?.newest)
    }

    async fn delete_version(&self, name: &str, version: &str) -> Result<()>;

    async fn get_alias(&self, name: &str, alias: &str) -> Result<Option<Alias>>;

    async fn list_aliases(&self, name: &str) -> Result<Vec<Alias>>;

    async fn update_alias(
        &self,
        name: &str,
        alias: &str,
        routing: &Routing,
        revision: &str,
    ) -> Result<Alias>;

    async fn provisioning(&self, name: &str, alias: &str) -> Result<Provisioning>;

    /// Answers the new version's ARN.
    async fn publish_layer(&self, layer: &Layer) -> Result<String>;

    /// A function keeps a deleted layer version, but cannot be given it again.
    async fn has_layer_version(&self, arn: &str) -> Result<bool>;

    async fn delete_layer_version(&self, arn: &str) -> Result<()>;

    /// [`Self::invoke`], with the end of the log.
    async fn invoke_traced(
        &self,
        name: &str,
        qualifier: Option<&str>,
        payload: Bytes,
        timeout: Duration,
    ) -> Result<(Reply, Trace)>;

    async fn invoke(
        &self,
        name: &str,
        qualifier: Option<&str>,
        payload: Bytes,
        timeout: Duration,
    ) -> Result<Reply>;

    /// Hands the event to Lambda's queue, and does not wait for the function.
    async fn invoke_later(&self, name: &str, payload: Bytes) -> Result<()>;
}
