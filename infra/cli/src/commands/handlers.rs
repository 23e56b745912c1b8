//! Whether the deployer's functions run what they should.

use hotdrop_aws::Aws;
use hotdrop_client::Result;
use hotdrop_cloud::{
    functions::Functions,
    stacks::{Stack, Stacks},
};
use hotdrop_protocol::{
    CodeHash,
    handler::{Handler, PACKAGE_SHA256},
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Expected {
    /// The stack's package, and behind each alias the version that the stack records.
    AsRecorded,
    /// All handlers run the same package, whichever that is.
    Alike,
}

/// The name of the first handler that is missing, or does not run what is expected.
pub async fn altered(aws: &Aws, stack: &Stack, expected: Expected) -> Result<Option<String>> {
    let is_recorded = expected == Expected::AsRecorded;
    let recorded = stack.parameters.get(PACKAGE_SHA256).filter(|_| is_recorded);
    let mut hash = recorded.map(|hash| CodeHash::from(hash.value.expose()));
    let resources = aws.resources(&stack.id).await?;
    for handler in Handler::ALL {
        let name = format!("{}-{}", stack.name, handler.name());
        let (Some(latest), Some(live)) =
            (aws.get(&name, None).await?, aws.get(&name, Some("live")).await?)
        else {
            return Ok(Some(name));
        };
        let hash = hash.get_or_insert_with(|| live.code_sha256.clone());
        let resource =
            resources.iter().find(|resource| resource.logical_id == handler.logical_id("Version"));
        let recorded_version =
            resource.and_then(|version| version.physical_id.as_deref()?.rsplit(':').next());
        let has_moved = is_recorded && recorded_version != Some(&live.version);
        if has_moved || latest.code_sha256 != *hash || live.code_sha256 != *hash {
            return Ok(Some(name));
        }
    }
    Ok(None)
}
