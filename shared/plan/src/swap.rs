//! The direct calls that a hotswap consists of, with nothing left to decide.

use std::collections::{BTreeMap, BTreeSet};

use hotdrop_protocol::{
    CodeHash, ResourcePath, Secret,
    function::{Code, Layer, Setting},
    provider::Properties,
};

/// Applied in the order of its fields. Members of one list do not depend on each other, except as
/// [`ResourceUpdate::after`] says.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Swap {
    pub layers: Vec<LayerPublish>,
    pub functions: Vec<FunctionChange>,
    pub resources: Vec<ResourceUpdate>,
    pub aliases: Vec<AliasMove>,
}

/// What a resource outside Lambda must become. Its undo is the same with what it was before.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ResourceUpdate {
    pub path: ResourcePath,
    pub physical_id: String,
    pub wanted: Wanted,
    pub ask_first: Option<AskFirst>,
    /// The other updates of the same swap that CloudFormation would finish first, because this
    /// resource depends on them directly or through other resources. These lists form no cycle.
    pub after: Vec<ResourcePath>,
}

impl ResourceUpdate {
    pub fn new(path: &str, physical_id: &str, wanted: Wanted) -> Self {
        Self {
            path: path.into(),
            physical_id: physical_id.to_owned(),
            wanted,
            ask_first: None,
            after: Vec::new(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Wanted {
    /// JSON, with its substitutions made. Compare it with [`is_same_definition`].
    StateMachineDefinition(Secret),
    ProviderProperties(Properties),
}

/// This swap updates the provider itself, so it is asked for its diff once the functions are done.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AskFirst {
    /// The attributes that the template reads.
    pub needs_stable: Vec<String>,
}

/// Whatever their layout and the order of their keys, which CloudFormation does not keep.
pub fn is_same_definition(one: &Secret, other: &Secret) -> bool {
    let [one_json, other_json] =
        [one, other].map(|text| text.expose().parse::<serde_json::Value>().ok());
    one == other || (one_json.is_some() && one_json == other_json)
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LayerPublish {
    pub path: ResourcePath,
    pub layer: Layer,
}

/// What a function must become. Whatever is not named stays as it is.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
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

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Variable {
    Set(Secret),
    /// Its live value stays. The fallback, where it is known without asking, serves if it has none.
    Keep {
        fallback: Option<Secret>,
    },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum LayerRef {
    Arn(String),
    /// The version that this swap publishes for that `LayerVersion`.
    Published(ResourcePath),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct VersionPublish {
    /// The `AWS::Lambda::Version` in the new release.
    pub path: ResourcePath,
    pub description: Option<String>,
    /// The template's own guard on the code.
    pub code_sha256: Option<CodeHash>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AliasMove {
    pub path: ResourcePath,
    pub function: ResourcePath,
    pub function_name: String,
    pub name: String,
    pub to: VersionRef,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum VersionRef {
    /// A version number, or `$LATEST`.
    Existing(String),
    /// The version that this swap publishes for the alias's function.
    Published,
    /// The alias is deleted.
    Nothing,
}
