//! Turns what `push` or `plan` is given into files to drop.

mod deployer;
mod function;

use std::path::{Path, PathBuf};

use hotdrop_bundle::{ArtifactFile, Bundle, Inputs, Options, StackBundle};
use hotdrop_protocol::{ErrorCode, Target, release::TemplateFile};
use tempfile::TempDir;

use crate::{Client, Error, Result};

/// What to deploy. It has no `Debug`, because a parameter may be a secret.
#[derive(Clone, Default)]
pub struct Project {
    /// A template, a `sam build` folder, a `cdk.out`, a function's definition or a deployer's package.
    pub path: PathBuf,
    pub target: Option<Target>,
    /// Each is `Name=value` or `file://path`. They outrank the files, and later ones win.
    pub parameters: Vec<String>,
    pub parameter_files: Vec<PathBuf>,
    pub tags: Vec<(String, String)>,
}

impl Project {
    /// Whether this is a Lambda package for the deployer itself.
    pub fn is_deployer_build(&self) -> bool {
        self.target == Some(Target::Deployer)
            && self.path.extension().is_some_and(|end| end == "zip")
    }

    fn has_values(&self) -> bool {
        !(self.parameters.is_empty() && self.parameter_files.is_empty() && self.tags.is_empty())
    }
}

/// Reads the project's files and zips its code. It calls no service.
pub fn bundle(client: &Client, project: &Project) -> Result<Bundle> {
    if project.target == Some(Target::Deployer) {
        return deployer::bundle(project);
    }
    match function::definition_of(project) {
        Some(definition) => function::bundle(&definition, project, &client.drop_bucket),
        None => bundle_stacks(client, project),
    }
}

fn bundle_stacks(client: &Client, project: &Project) -> Result<Bundle> {
    // These are checked alone first, so that an error counts only what was given as `--parameter`.
    hotdrop_bundle::parse_parameters(&project.parameters)?;
    let files = project.parameter_files.iter().map(|path| format!("file://{}", path.display()));
    let arguments: Vec<_> = files.chain(project.parameters.iter().cloned()).collect();
    let mut given = hotdrop_bundle::parse_parameters(&arguments)?;
    if !project.tags.is_empty() {
        given.tags.get_or_insert_default().extend(project.tags.iter().cloned());
    }
    let place = client.place()?;
    let options = Options {
        target: project.target.clone(),
        parameters: given.parameters,
        tags: given.tags,
        drop_bucket: client.drop_bucket.clone(),
        partition: place.partition.to_owned(),
        region: place.region.to_owned(),
        account: place.account.to_owned(),
    };
    let mut bundle = hotdrop_bundle::bundle(&project.path, &options)?;
    given.files.iter().for_each(|path| bundle.inputs.add(path));
    bundle.warnings = [given.warnings, bundle.warnings].concat();
    Ok(bundle)
}

/// A build of the deployer is the only artifact of a stack that has no template.
pub(crate) fn deployer_build(stack: &StackBundle) -> Option<&ArtifactFile> {
    match (&stack.target, &stack.artifacts[..]) {
        (Target::Deployer, [build]) => Some(build),
        _ => None,
    }
}

/// Reads a file as clean text, however it was saved. A file that is not text gets the error `code`.
pub fn read_text(path: &Path, code: ErrorCode) -> Result<TemplateFile> {
    let bytes = hotdrop_bundle::read_bytes(path).map_err(|error| Error::unreadable(path, error))?;
    let name = path.display().to_string();
    let text = hotdrop_template::decode(&bytes)
        .map_err(|error| Error::new(code, format!("{name}: {error}")))?;
    Ok(TemplateFile { name, text: text.into() })
}

/// The code of a project that has at most one artifact.
struct Code {
    artifact: Option<ArtifactFile>,
    /// Holds any zip that was made.
    directory: TempDir,
    inputs: Inputs,
}

impl Code {
    fn package(path: Option<&Path>) -> Result<Self> {
        let mut inputs = Inputs::default();
        let Some(path) = path else {
            let directory = tempfile::tempdir()
                .map_err(|error| Error::unreadable(&std::env::temp_dir(), error))?;
            return Ok(Self { artifact: None, directory, inputs });
        };
        let (artifact, directory) =
            hotdrop_bundle::package_code(path).map_err(|error| match error {
                hotdrop_bundle::Error::BrokenZip { .. } => {
                    Error::new(ErrorCode::InvalidPackage, error.to_string())
                }
                _ => Error::unreadable(path, error),
            })?;
        inputs.add(path);
        Ok(Self { artifact: Some(artifact), directory, inputs })
    }

    /// `source` is the file that the user named.
    fn into_bundle(mut self, target: Target, template: TemplateFile, source: &Path) -> Bundle {
        self.inputs.add(source);
        let stack = StackBundle {
            target,
            template,
            artifacts: Vec::from_iter(self.artifact),
            release: Default::default(),
            nested: Default::default(),
        };
        let Self { directory, inputs, .. } = self;
        Bundle { stacks: vec![stack], warnings: Vec::new(), inputs, directory }
    }
}
