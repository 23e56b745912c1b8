//! A *build* is the part of a release that `promote` carries to another target: its templates,
//! files and pins, and its `meta`. It has none of the parameters.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{
    CodeHash, ReleaseId, ResourcePath, Target,
    meta::Meta,
    release::{ObjectRef, TemplateFile},
};

/// A portable template has these marks where a deployed one names its installation and target.
pub mod marks {
    /// The drop bucket's name.
    pub const BUCKET: &str = "<<hotdrop:bucket>>";
    /// The drop bucket's URL, with the last `/`.
    pub const URL: &str = "<<hotdrop:url>>";
    /// The target's prefix in that bucket.
    pub const PREFIX: &str = "<<hotdrop:prefix>>";
    /// The account and the region, in the name of the CDK's asset bucket.
    pub const PLACE: &str = "<<hotdrop:place>>";
}

/// The answer to the command `build`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Build {
    pub target: Target,
    pub release: ReleaseId,
    pub meta: Meta,
    /// `None` for a standalone function, whose build is its code.
    pub template: Option<TemplateFile>,
    /// Other templates, which name files themselves. Each comes after those that it names.
    pub nested: Vec<NestedFile>,
    /// By their keys relative to a target, which are their hashes.
    pub files: BTreeMap<String, BuildFile>,
    /// The files that belong in the CDK's asset bucket.
    pub assets: Vec<crate::release::Asset>,
    /// The file of each pin.
    pub pins: BTreeMap<ResourcePath, String>,
    /// The hash of each function's and layer's code.
    pub code: BTreeMap<ResourcePath, CodeHash>,
    /// The reasons why the build may not work in another target, account or region.
    pub ties: Vec<Tie>,
    /// Since when it has been live with no drift found. `None` if there is drift, or nobody looks for any.
    pub sound_since: Option<Timestamp>,
    /// The deployer's own time.
    pub read_at: Timestamp,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct NestedFile {
    /// What portable templates call it.
    pub key: String,
    pub file: TemplateFile,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct BuildFile {
    pub sha256: CodeHash,
    /// Where the source installation has these bytes.
    pub object: ObjectRef,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tie {
    pub to: Scope,
    pub reason: String,
}

/// The place that a build is tied to, and cannot be promoted out of.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Scope {
    Target,
    Account,
    Region,
    AccountAndRegion,
}

/// A file's key relative to a target, by its base64 hash. `None` if that is no such hash.
pub fn key_of(sha256: &CodeHash, extension: &str) -> Option<String> {
    use base64::{Engine, engine::general_purpose::STANDARD};
    let bytes = STANDARD.decode(sha256.as_str()).ok().filter(|bytes| bytes.len() == 32)?;
    Some(format!("artifacts/{}.{extension}", hex::encode(bytes)))
}
