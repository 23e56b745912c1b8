//! The policy, which only those who may invoke the deployer can change.

use hotdrop_protocol::{command::Document, policy::PolicyFile};

use crate::{Deployer, Error, Result};

impl Deployer {
    pub(super) async fn apply_policy(&self, document: Document) -> Result<PolicyFile> {
        let file = document.into_file("the policy");
        let policy = hotdrop_template::from_bytes(file.text.expose().as_bytes())
            .map_err(|error| Error::refused("invalid_policy", format!("{}: {error}", file.name)))?;
        self.store.put_policy(&policy).await?;
        Ok(policy)
    }
}
