//! The direct calls that a hotswap consists of, with nothing left to decide.

use std::collections::{BTreeMap, BTreeSet};

use hotdrop_protocol::{
    ResourcePath, Secret,
    function::{Code, Layer, Setting},
};
use serde::{Deserialize, Serialize};

/// Applied in the order of its fields. Members of one list do not depend on each other.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Swap {
    pub layers: Vec<LayerPublish>,
    pub functions: Vec<FunctionChange>,
    pub aliases: Vec<AliasMove>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LayerPublish {
    pub path: ResourcePath,
    pub layer: Layer,
}

/// What a function must become. Whatever is not named stays as it is.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct FunctionChange {
    pub path: ResourcePath,
    /// The physical name.
    pub name: String,
    pub code: Option<Code>,
    /// Never `Environment` or `Layers`, which need the live function or another step to complete them.
    pub settings: Vec<Setting>,
    /// Every variable that the function is to have.
    pub environment: Option<BTreeMap<String, Variable>>,
    pub layers: Option<Vec<LayerRef>>,
    pub set_tags: BTreeMap<String, String>,
    pub remove_tags: BTreeSet<String>,
    pub publish: Option<VersionPublish>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Variable {
    Set(Secret),
    /// Its live value stays. The fallback, where it is known without asking, serves if it has none.
    Keep {
        fallback: Option<Secret>,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LayerRef {
    Arn(String),
    /// The version that this swap publishes for that `LayerVersion`.
    Published(ResourcePath),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct VersionPublish {
    /// The `AWS::Lambda::Version` in the new release.
    pub path: ResourcePath,
    pub description: Option<String>,
    /// The template's own guard on the code.
    pub code_sha256: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct AliasMove {
    pub path: ResourcePath,
    pub function: ResourcePath,
    pub function_name: String,
    pub name: String,
    pub to: VersionRef,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum VersionRef {
    /// A version number, or `$LATEST`.
    Existing(String),
    /// The version that this swap publishes for the alias's function.
    Published,
    /// The alias is deleted.
    Nothing,
}
