//! The direct calls that a hotswap consists of, with nothing left to decide.

use std::collections::{BTreeMap, BTreeSet};

use hotdrop_protocol::{
    CodeHash, ResourcePath, Secret, SecretMap,
    function::{Code, Layer, Setting},
    provider::Properties,
    release::Artifact,
};

use crate::resources::{
    BUCKET_DEPLOYMENT, GRAPHQL_SCHEMA, HTTP_API, api::BODY, in_place::timing_of,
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
    /// What the live release has, for the undo of what cannot be read from the resource itself.
    pub former: Option<Wanted>,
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
            former: None,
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
    Patch(Patch),
    Creation(Creation),
    ApiDocument(ApiDocument),
    /// All the properties of one of the CDK's bucket deployments.
    BucketDeployment(Properties),
}

impl Wanted {
    /// The type by which `hotdrop install --hotswap-types` allows it. `None` if it is always allowed.
    pub fn optional_type(&self) -> Option<&str> {
        match self {
            Self::StateMachineDefinition(_) | Self::ProviderProperties(_) => None,
            Self::Patch(Patch { resource_type, .. })
            | Self::Creation(Creation { resource_type, .. }) => Some(resource_type),
            Self::ApiDocument(ApiDocument { kind: ApiKind::GraphQl, .. }) => Some(GRAPHQL_SCHEMA),
            Self::ApiDocument(_) => Some(HTTP_API),
            Self::BucketDeployment(_) => Some(BUCKET_DEPLOYMENT),
        }
    }

    /// The properties that it changes. There are none if it is written as a whole.
    pub fn properties(&self) -> Vec<String> {
        match self {
            Self::Patch(patch) => patch.changed.iter().cloned().collect(),
            Self::ApiDocument(ApiDocument { kind: ApiKind::Http { .. }, .. }) => vec![BODY.into()],
            _ => Vec::new(),
        }
    }

    pub fn timing(&self) -> Timing {
        match self {
            Self::StateMachineDefinition(_) | Self::ProviderProperties(_) => Timing::BeforeProbes,
            Self::Patch(Patch { resource_type, .. })
            | Self::Creation(Creation { resource_type, .. }) => timing_of(resource_type),
            Self::ApiDocument(_) | Self::BucketDeployment(_) => Timing::AfterProbes,
        }
    }
}

/// When a hotswap changes a resource, and when the resource's users see the change.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Timing {
    /// It is changed before the probes, and nobody sees the change until a later step exposes it.
    Staged,
    /// New code may rely on it, so it is changed before the probes, although its users see the
    /// change at once.
    BeforeProbes,
    #[default]
    AfterProbes,
}

/// An update in place, through Cloud Control.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Patch {
    pub resource_type: String,
    /// One that has no value in the fields below is removed.
    pub changed: BTreeSet<String>,
    /// The values of the changed properties, and of the write-only ones, which every update must
    /// repeat. A `null` inside a value stands for a part that cannot be looked up, and keeps what
    /// is live.
    pub values: SecretMap,
    /// The values that lie in S3. A property whose name ends in `S3Location` is given the file's
    /// place, and any other its text.
    pub files: BTreeMap<String, Artifact>,
    /// The properties that are to name what another step creates, each with that step's path.
    pub links: BTreeMap<String, ResourcePath>,
    /// What AWS's messages about it must not show.
    pub secrets: Vec<Secret>,
}

/// A resource that is never updated, since each change makes a new one. The new one stands in for the
/// stack's own until the settle. The update's physical id is that of the resource that it succeeds.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Creation {
    pub resource_type: String,
    /// A `null` takes the value that the resource before it has.
    pub values: SecretMap,
    pub secrets: Vec<Secret>,
}

/// A GraphQL API's schema, or an HTTP API's definition. The update's physical id is the API's.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ApiDocument {
    pub kind: ApiKind,
    pub source: TextSource,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ApiKind {
    GraphQl,
    Http { fails_on_warnings: bool },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum TextSource {
    Inline(Secret),
    File(Artifact),
}

/// This swap updates the provider itself, so it is asked for its diff once the functions are done.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AskFirst {
    /// The attributes that the template reads.
    pub needs_stable: Vec<String>,
}

/// Whether two definitions are the same JSON. Layout and the order of keys are ignored, since
/// CloudFormation does not keep them.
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
