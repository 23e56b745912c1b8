//! The parts of the CDK's files that matter here. Other fields are ignored, so newer schemas work.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use hotdrop_protocol::Secret;
use indexmap::IndexMap;
use serde::{Deserialize, de::DeserializeOwned};

use crate::{Error, Inputs};

/// A manifest may be far larger than any template, so it is not read as one.
pub(super) fn read<T: DeserializeOwned>(path: &Path, inputs: &mut Inputs) -> Result<T, Error> {
    inputs.add(path);
    let bytes = fs::read(path).map_err(Error::read(path))?;
    let json = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
    serde_json::from_slice(json).map_err(|error| Error::Manifest {
        path: path.to_owned(),
        cause: format!("line {} is not in the format that the CDK writes", error.line()),
    })
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Manifest {
    pub artifacts: IndexMap<String, Artifact>,
    pub missing: Vec<MissingContext>,
}

#[derive(Deserialize)]
pub(super) struct MissingContext {
    pub key: String,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Artifact {
    #[serde(rename = "type")]
    pub kind: ArtifactKind,
    pub environment: Option<String>,
    pub properties: Properties,
    pub dependencies: Vec<String>,
    pub metadata: Metadata,
    pub additional_metadata_file: Option<PathBuf>,
    /// A stack's construct path.
    pub display_name: Option<String>,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
pub(super) enum ArtifactKind {
    #[serde(rename = "aws:cloudformation:stack")]
    Stack,
    #[serde(rename = "cdk:asset-manifest")]
    Assets,
    #[serde(rename = "cdk:cloud-assembly")]
    Assembly,
    #[default]
    #[serde(other)]
    Other,
}

/// The properties of all kinds of artifact together.
#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Properties {
    pub template_file: Option<PathBuf>,
    pub stack_name: Option<String>,
    pub parameters: BTreeMap<String, Secret>,
    pub tags: BTreeMap<String, String>,
    pub termination_protection: Option<bool>,
    pub notification_arns: Option<Vec<String>>,
    pub file: Option<PathBuf>,
    pub directory_name: Option<PathBuf>,
    /// A Stage's construct path.
    pub display_name: Option<String>,
}

/// By the path of a construct.
pub(super) type Metadata = BTreeMap<String, Vec<MetadataEntry>>;

#[derive(Clone, Deserialize)]
pub(super) struct MetadataEntry {
    #[serde(rename = "type")]
    pub kind: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct ValidationReport {
    pub plugin_reports: Vec<PluginReport>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct PluginReport {
    pub plugin_name: String,
    pub conclusion: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct AssetManifest {
    pub files: IndexMap<String, FileAsset>,
    pub docker_images: IndexMap<String, ImageAsset>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct FileAsset {
    pub display_name: Option<String>,
    pub source: FileSource,
    pub destinations: IndexMap<String, FileDestination>,
}

#[derive(Deserialize)]
pub(super) struct FileSource {
    /// Absent if a command makes the file.
    pub path: Option<PathBuf>,
    pub executable: Option<Vec<String>>,
    #[serde(default)]
    pub packaging: Packaging,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Packaging {
    #[default]
    File,
    Zip,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct FileDestination {
    pub bucket_name: String,
    pub object_key: String,
    pub region: Option<String>,
}

#[derive(Deserialize)]
pub(super) struct ImageAsset {
    pub destinations: IndexMap<String, ImageDestination>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct ImageDestination {
    pub repository_name: String,
    pub image_tag: String,
    pub region: Option<String>,
}
