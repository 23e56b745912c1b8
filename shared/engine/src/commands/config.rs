//! The policy, which only those who may invoke the deployer can change.

use hotdrop_protocol::{ErrorCode, command::Document, policy::PolicyFile};
use hotdrop_runtimes::Catalogue;

use crate::{Error, Result, context, deployer::Deployer};

impl Deployer {
    pub(super) async fn apply_policy(&self, document: Document) -> Result<PolicyFile> {
        let file = document.into_file("the policy");
        // A file that a failed redirect has emptied must not switch off every probe.
        if file.text.expose().trim().is_empty() {
            return Err(Error::refused(
                ErrorCode::InvalidPolicy,
                "the policy is empty; to go back to the built-in values, apply `{}`",
            ));
        }
        let policy: PolicyFile = hotdrop_template::from_bytes(file.text.expose().as_bytes())
            .map_err(|error| {
                Error::refused(ErrorCode::InvalidPolicy, format!("{}: {error}", file.name))
            })?;
        Catalogue::validate(&policy.runtimes)
            .map_err(|error| Error::refused(ErrorCode::InvalidPolicy, error.to_string()))?;
        let runtimes = context::catalogue(&policy).listing(context::today(self.cloud.clock.now()));
        let is_known = |name: &&String| {
            let phase = runtimes
                .iter()
                .find_map(|runtime| name.strip_prefix(&format!("{}_", runtime.variable_prefix)));
            matches!(phase, Some("INSTALLATION" | "COMPILATION" | "RUNTIME"))
        };
        if let Some(name) = policy.images.keys().find(|name| !is_known(name)) {
            let message = format!(
                "`images` has the key {name:?}, which names no phase of a runtime; write it like PYTHON3_13_RUNTIME"
            );
            return Err(Error::refused(ErrorCode::InvalidPolicy, message));
        }
        self.store.put_policy(&policy).await?;
        Ok(policy)
    }

    pub(super) async fn runtimes(&self) -> Result<serde_json::Value> {
        let listing = context::catalogue(&self.store.policy().await?)
            .listing(context::today(self.cloud.clock.now()));
        Ok(serde_json::json!({ "runtimes": listing }))
    }
}
