//! The services of which hotdrop needs a call or two.

use std::{collections::BTreeMap, time::Duration};

use async_trait::async_trait;
use hotdrop_protocol::{Secret, canary::Usage, command::Wake};
use jiff::Timestamp;

use crate::Result;

/// SQS delays a message by no more than this.
pub const LONGEST_DELAY: Duration = Duration::from_secs(900);

/// One of the versions between which an alias splits its traffic.
#[derive(Clone, Debug)]
pub struct VersionOfAlias {
    pub function: String,
    pub alias: String,
    pub version: String,
}

#[async_trait]
pub trait Lookups: Send + Sync {
    /// A plain SSM parameter. A `SecureString` is never decrypted, and reads as `None`.
    async fn ssm_parameter(&self, name: &str) -> Result<Option<Secret>>;

    /// The digest (`sha256:<hex>`) that an ECR image URI names now.
    async fn image_digest(&self, uri: &str) -> Result<Option<String>>;

    /// Whether each of these alarms fires. One that does not exist is left out.
    async fn alarms(&self, names: &[String]) -> Result<BTreeMap<String, bool>>;

    /// Lambda's metrics of each version, from the start of the minute of `since` until now.
    async fn usage(&self, versions: &[VersionOfAlias], since: Timestamp) -> Result<Vec<Usage>>;
}

#[async_trait]
pub trait Signals: Send + Sync {
    async fn wake(&self, wake: &Wake, delay: Duration) -> Result<()>;

    /// Puts an event on the default bus.
    async fn announce(&self, detail_type: &str, detail: &serde_json::Value) -> Result<()>;

    /// Sends people a message, if the installation has a topic for that.
    async fn notify(&self, subject: &str, message: &str) -> Result<()>;
}

pub trait Clock: Send + Sync {
    fn now(&self) -> Timestamp;

    /// Returns an id that no other call, in any process, returns.
    fn unique_id(&self) -> String;
}
