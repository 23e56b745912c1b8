//! A *decoy* is a version with another description, which no alias serves. It is published only to be
//! its function's newest, since CloudFormation refuses to create a Version that equals the newest.

use hotdrop_plan::{FunctionChange, VersionPublish};
use hotdrop_protocol::{CodeHash, function::Setting};

const DESCRIPTION: &str = "Briefly set for ";

/// Recognises a decoy's description. Someone else's update can publish its Version while the
/// function still has it.
pub fn is_decoy_description(setting: &Setting) -> bool {
    matches!(setting, Setting::Description(text) if text.strip_prefix(DESCRIPTION).is_some_and(|name| name.starts_with("hotdrop-")))
}

/// Publishes the function under another description. `code_sha256` is the code that it must hold.
pub fn decoy_change(
    path: &str,
    name: &str,
    version: &str,
    occasion: &str,
    code_sha256: Option<CodeHash>,
) -> FunctionChange {
    FunctionChange {
        path: path.into(),
        name: name.to_owned(),
        settings: vec![Setting::Description(format!("{DESCRIPTION}{occasion}"))],
        publish: Some(VersionPublish { path: version.into(), description: None, code_sha256 }),
        ..FunctionChange::default()
    }
}
