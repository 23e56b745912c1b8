//! Turns a template, a `sam build` folder, a `cdk.out` or a `.serverless` folder into files to drop.
//!
//! It reads the user's files and writes zips to a temporary folder. It calls no service, runs no
//! command and prints nothing.

mod artifacts;
mod cdk;
mod error;
mod freshness;
mod home;
mod inputs;
mod layout;
mod local;
mod options;
mod parameters;
mod project;
mod samconfig;
mod serverless;
mod source;

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

pub use artifacts::has_zip_extension;
pub use error::Error;
pub use home::{Home, real_path};
use hotdrop_protocol::{
    Target,
    release::{ReleaseFile, TemplateFile},
};
pub use inputs::Inputs;
pub use layout::refuse_archive;
pub use options::{Choice, Options};
pub use parameters::{ParameterSet, parse_parameters, read_parameter_file};
pub use project::Project;
pub use source::{read_bytes, read_if_present};
use tempfile::TempDir;

use crate::artifacts::Artifacts;

/// Keep it until the artifacts are uploaded: dropping it removes the zips that were made.
#[derive(Debug)]
pub struct Bundle {
    /// Each stack comes after those that it depends on.
    pub stacks: Vec<StackBundle>,
    /// Where each of the stacks belongs, in the same order.
    pub places: Vec<Place>,
    pub warnings: Vec<String>,
    pub inputs: Inputs,
    pub directory: TempDir,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Place {
    /// The region of the deployer that the stack is bundled for.
    pub region: String,
    /// The path of a CDK stack in its app, such as `Prod/Api`.
    pub construct_path: Option<String>,
    /// The path of the CDK Stage that holds the stack.
    pub stage: Option<String>,
    /// The bundle's stacks that this one depends on.
    pub after: Vec<Target>,
}

impl Place {
    pub fn in_region(region: &str) -> Self {
        Self { region: region.to_owned(), construct_path: None, stage: None, after: Vec::new() }
    }
}

#[derive(Clone, Debug)]
pub struct StackBundle {
    pub target: Target,
    /// Clean text, which differs from the user's file only where that names local paths.
    pub template: TemplateFile,
    /// No two have the same key.
    pub artifacts: Vec<ArtifactFile>,
    /// Its `template` is left for the uploader to fill in.
    pub release: ReleaseFile,
    /// Nested templates at any depth, included files and state machines' definitions, by the
    /// `<bucket>/<key>` at which a template looks for them. Each is among the artifacts too.
    pub nested: BTreeMap<String, TemplateFile>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ArtifactFile {
    /// Relative to the target: `artifacts/<SHA-256 in hex>.<extension>`.
    pub key: String,
    pub path: PathBuf,
    pub sha256_base64: String,
}

/// Opens and bundles a [`Project`] for one deployer.
pub fn bundle(path: &Path, options: &Options) -> Result<Bundle, Error> {
    let choice = Choice { target: options.target.clone(), ..Choice::default() };
    Project::open(path, &choice)?.bundle(|_| Some(options))
}

/// Packages one function's code. The folder holds any zip that was made.
pub fn package_code(path: &Path) -> Result<(ArtifactFile, TempDir), Error> {
    let mut artifacts = Artifacts::new()?;
    Ok((artifacts.code(path)?, artifacts.directory))
}
