//! The policy, which only those who may invoke the deployer can change.

use hotdrop_protocol::{command::Document, policy::PolicyFile};
use hotdrop_runtimes::Catalogue;

use crate::{
    Deployer, Error, Result,
    context::{catalogue, today},
};

impl Deployer {
    pub(super) async fn apply_policy(&self, document: Document) -> Result<PolicyFile> {
        let file = document.into_file("the policy");
        let policy: PolicyFile = hotdrop_template::from_bytes(file.text.expose().as_bytes())
            .map_err(|error| Error::refused("invalid_policy", format!("{}: {error}", file.name)))?;
        Catalogue::validate(&policy.runtimes)
            .map_err(|error| Error::refused("invalid_policy", error.to_string()))?;
        self.store.put_policy(&policy).await?;
        Ok(policy)
    }

    pub(super) async fn runtimes(&self) -> Result<serde_json::Value> {
        let listing = catalogue(&self.store.policy().await?).listing(today(self.cloud.clock.now()));
        Ok(serde_json::json!({ "runtimes": listing }))
    }
}
