//! One complete, immutable desired state of a stack, and the file that describes one.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{CodeHash, ResourcePath, Secret};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Release {
    /// As it was dropped: pins are written in only when it is planned or sent to CloudFormation.
    pub template: TemplateFile,
    pub parameters: BTreeMap<String, Secret>,
    /// NoEcho parameters whose value only the stack knows.
    pub hidden_parameters: BTreeSet<String>,
    pub tags: BTreeMap<String, String>,
    pub pins: BTreeMap<ResourcePath, Pin>,
    pub inputs: Inputs,
    /// For a standalone function, whose template is made from this.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub function: Option<Standalone>,
    /// `None` leaves the stack's protection as it is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub termination_protection: Option<bool>,
    /// `None` leaves the stack's topics as they are.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub notification_arns: Option<Vec<String>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Standalone {
    /// `function.yaml`, as JSON.
    pub definition: Secret,
    pub code: PinnedCode,
    /// Another tool owns the settings.
    pub code_only: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct TemplateFile {
    /// What messages call it.
    pub name: String,
    pub text: Secret,
}

/// What the template reads from outside, as it was when the release was made.
///
/// `None` means that it was looked for and could not be had.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Inputs {
    /// Values of SSM-typed parameters, by SSM name.
    pub ssm: BTreeMap<String, Option<Secret>>,
    /// Values of `Fn::GetStackOutput`, by `<stack>/<output>`.
    pub stack_outputs: BTreeMap<String, Option<Secret>>,
    /// Code, by the display form of the [`ObjectRef`] that the template names.
    pub objects: BTreeMap<String, Option<Artifact>>,
    /// Digests (`sha256:<hex>`), by the image URI that the template names.
    pub images: BTreeMap<String, Option<String>>,
    /// Nested templates and state machines' definitions, by URL.
    pub templates: BTreeMap<String, Option<TemplateFile>>,
    /// Under `follow_images`: the containers whose tags give way to digests.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub containers: Vec<PinnedContainer>,
}

/// One of a task definition's containers, with what its tag named.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PinnedContainer {
    pub path: ResourcePath,
    /// Its place in `ContainerDefinitions`.
    pub index: usize,
    /// The image URI that the template names.
    pub tag: String,
    /// `sha256:<hex>`.
    pub digest: String,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ObjectRef {
    pub bucket: String,
    pub key: String,
    pub version: Option<String>,
}

impl ObjectRef {
    /// The reverse of its display form.
    pub fn from_uri(uri: &str) -> Option<Self> {
        let (bucket, rest) = uri.strip_prefix("s3://")?.split_once('/')?;
        let (key, version) = match rest.split_once("?versionId=") {
            Some((key, version)) => (key, Some(version.to_owned())),
            None => (rest, None),
        };
        Some(Self { bucket: bucket.to_owned(), key: key.to_owned(), version })
    }
}

impl fmt::Display for ObjectRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "s3://{}/{}", self.bucket, self.key)?;
        match &self.version {
            Some(version) => write!(f, "?versionId={version}"),
            None => Ok(()),
        }
    }
}

/// An object as it was found. It has a version unless its bucket keeps none.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Artifact {
    pub object: ObjectRef,
    pub etag: String,
    /// Base64, as Lambda's `CodeSha256`.
    pub sha256: CodeHash,
}

/// Code that stands in for what the template names.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pin {
    pub origin: PinOrigin,
    pub code: PinnedCode,
    /// A hash of the evaluated `Code` that this pin replaced. The pin lasts while templates name that.
    pub replaced: String,
    /// `AWS::Lambda::Version` resources to be made anew for this code: the suffix that each one's id gains.
    pub versions: BTreeMap<ResourcePath, String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PinOrigin {
    /// A code drop. Only these are shown as pins, and ended by `unpin`.
    Drop,
    /// The key or tag that the template names holds other bytes than CloudFormation would deploy.
    Content,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PinnedCode {
    Object(Artifact),
    /// `<repository>@sha256:<hex>`.
    Image(String),
}

/// `release.yaml`: a template, its parameters and its tags in one drop.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ReleaseFile {
    /// A key relative to the target, such as `artifacts/t.yaml`. Left out, the live template stays.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub template: Option<String>,
    /// Parameters that are left out keep their values.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub parameters: BTreeMap<String, Secret>,
    /// All of the stack's tags. Left out, they stay.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tags: Option<BTreeMap<String, String>>,
    /// Files that the deployer copies to the CDK's asset bucket, unless they are there already.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub assets: Vec<Asset>,
    /// Image URIs that must have been published.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<String>,
    /// Whether the stack is protected from deletion. Left out, it stays as it is.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub termination_protection: Option<bool>,
    /// All the SNS topics that get the stack's events. Left out, they stay.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub notification_arns: Option<Vec<String>>,
    /// All of the stack's pins: a zip's key, relative to the target, by logical id. Left out, each
    /// pin lasts while the template names the code that it replaced.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pins: Option<BTreeMap<ResourcePath, String>>,
    /// The `CodeSha256` that each of these functions and layers must get. Where the template leads
    /// to other bytes, `artifacts/<that hash in hex>.zip` is deployed, or else the drop is refused.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub code_sha256: BTreeMap<ResourcePath, CodeHash>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Asset {
    /// A key relative to the target.
    pub source: String,
    pub bucket: String,
    pub key: String,
}
