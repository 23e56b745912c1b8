//! Turns what `push` or `plan` is given into files to drop.

mod code;
mod deployer;
mod function;

use std::path::{Path, PathBuf};

use hotdrop_bundle::{ArtifactFile, Bundle, Choice, Inputs, Options, Place, StackBundle};
use hotdrop_protocol::{ErrorCode, Target, release::TemplateFile};
use tempfile::TempDir;

use crate::{Client, Deployers, Error, Result, Settings};

/// What to deploy. It has no `Debug`, because a parameter may be a secret.
#[derive(Clone, Default)]
pub struct Project {
    /// A template, a `sam build`, `cdk.out` or `.serverless` folder, a function's definition or a zip.
    pub path: PathBuf,
    pub target: Option<Target>,
    /// For a zip: the logical id or construct path of the function or layer that gets it.
    pub function: Option<String>,
    /// For a CDK app: patterns that choose its stacks.
    pub stacks: Vec<String>,
    /// For a SAM project: an environment of its `samconfig` file.
    pub config_env: Option<String>,
    pub config_file: Option<PathBuf>,
    /// Each is `Name=value` or `file://path`. They outrank the files, and later ones win.
    pub parameters: Vec<String>,
    pub parameter_files: Vec<PathBuf>,
    pub tags: Vec<(String, String)>,
}

impl Project {
    /// Whether this is a Lambda package, for a function or for the deployer itself.
    pub fn is_zip(&self) -> bool {
        !self.path.is_dir() && hotdrop_bundle::has_zip_extension(&self.path)
    }

    /// Reads as much of the project as says where it goes. It calls no service.
    pub fn open(&self, settings: &Settings) -> Result<Opened> {
        if let Some(Target::App(name)) = &self.target {
            let message = "--target names a stack or a function, and not an app";
            return Err(
                Error::new(ErrorCode::Usage, message).with_hint(format!("write `--app {name}`"))
            );
        }
        let is_deployer = self.target == Some(Target::Deployer);
        if self.function.is_some() && (is_deployer || !self.is_zip()) {
            let message = "--function is for a zip that goes to a stack; leave it out";
            return Err(Error::new(ErrorCode::Usage, message));
        }
        let kind = if is_deployer {
            Kind::Deployer
        } else if self.is_zip() {
            Kind::Code(code::target_of(self)?)
        } else if let Some(definition) = function::definition_of(self) {
            Kind::Function(definition)
        } else {
            let choice = Choice {
                target: self.target.clone(),
                stacks: self.stacks.clone(),
                config_env: self.config_env.clone(),
                config_file: self.config_file.clone(),
                region: settings.region.clone(),
                profile: settings.profile.clone(),
            };
            Kind::Stacks(Box::new(hotdrop_bundle::Project::open(&self.path, &choice)?))
        };
        let chooses =
            !self.stacks.is_empty() || self.config_env.is_some() || self.config_file.is_some();
        if chooses && !matches!(kind, Kind::Stacks(_)) {
            let message = "--stack, --config-env and --config-file are for CDK and SAM projects; leave them out";
            return Err(Error::new(ErrorCode::Usage, message));
        }
        Ok(Opened { project: self.clone(), kind })
    }

    fn has_values(&self) -> bool {
        !(self.parameters.is_empty() && self.parameter_files.is_empty() && self.tags.is_empty())
    }
}

/// A project that is ready to be bundled, once its deployers have been found.
pub struct Opened {
    project: Project,
    kind: Kind,
}

enum Kind {
    Deployer,
    Code(Target),
    /// With the path of its definition.
    Function(PathBuf),
    Stacks(Box<hotdrop_bundle::Project>),
}

impl Opened {
    /// Says which of the project's own settings apply.
    pub fn note(&self) -> Option<&str> {
        self.stacks()?.note.as_deref()
    }

    /// The warnings so far, which the bundle then does not repeat.
    pub fn take_warnings(&mut self) -> Vec<String> {
        match &mut self.kind {
            Kind::Stacks(stacks) => std::mem::take(&mut stacks.warnings),
            _ => Vec::new(),
        }
    }

    /// Reads the project's files and zips its code. It uploads nothing.
    pub async fn bundle(self, deployers: &Deployers) -> Result<Bundle> {
        let project = &self.project;
        match self.kind {
            Kind::Deployer => deployer::bundle(deployers.first()?, project),
            Kind::Code(target) => code::bundle(deployers.first()?, project, target).await,
            Kind::Function(definition) => {
                function::bundle(deployers.first()?, project, &definition)
            }
            Kind::Stacks(stacks) => bundle_stacks(deployers, project, *stacks),
        }
    }

    /// `None` is the caller's own region, and comes first.
    pub(crate) fn regions(&self) -> Vec<Option<String>> {
        self.stacks().map_or(vec![None], hotdrop_bundle::Project::regions)
    }

    pub(crate) fn profile(&self) -> Option<&str> {
        self.stacks()?.profile.as_deref()
    }

    fn stacks(&self) -> Option<&hotdrop_bundle::Project> {
        match &self.kind {
            Kind::Stacks(stacks) => Some(stacks),
            _ => None,
        }
    }
}

fn bundle_stacks(
    deployers: &Deployers,
    project: &Project,
    stacks: hotdrop_bundle::Project,
) -> Result<Bundle> {
    // These are checked alone first, so that an error counts only what was given as `--parameter`.
    hotdrop_bundle::parse_parameters(&project.parameters)?;
    let files = project.parameter_files.iter().map(|path| format!("file://{}", path.display()));
    let arguments: Vec<_> = files.chain(project.parameters.iter().cloned()).collect();
    let mut given = hotdrop_bundle::parse_parameters(&arguments)?;
    if !project.tags.is_empty() {
        given.tags.get_or_insert_default().extend(project.tags.iter().cloned());
    }
    let options_for = |client: &Client| {
        let place = client.place()?;
        Ok(Options {
            target: project.target.clone(),
            parameters: given.parameters.clone(),
            tags: given.tags.clone(),
            drop_bucket: client.drop_bucket.clone(),
            partition: place.partition.to_owned(),
            region: client.region().to_owned(),
            account: place.account.to_owned(),
        })
    };
    let all: Vec<_> = deployers.clients().map(options_for).collect::<Result<_>>()?;
    let mut bundle = stacks.bundle(|region| {
        all.iter().find(|options| region.is_none_or(|region| options.region == region))
    })?;
    given.files.iter().for_each(|path| bundle.inputs.add(path));
    bundle.warnings = [given.warnings, bundle.warnings].concat();
    Ok(bundle)
}

/// The zip of a code drop or of a deployer's build. It is itself the drop, and so is not under
/// `artifacts/`.
pub(crate) fn dropped_package(stack: &StackBundle) -> Option<&ArtifactFile> {
    match &stack.artifacts[..] {
        [package] if !package.key.starts_with("artifacts/") => Some(package),
        _ => None,
    }
}

/// Reads a file as clean text, however it was saved. A file that is not text gets the error `code`.
pub fn read_text(path: &Path, code: ErrorCode) -> Result<TemplateFile> {
    hotdrop_bundle::refuse_archive(path)
        .map_err(|error| Error::new(code.clone(), error.to_string()))?;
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
                error if error.is_invalid_package() => error.into(),
                error @ (hotdrop_bundle::Error::Read { .. }
                | hotdrop_bundle::Error::Archive(hotdrop_archive::Error::Read {
                    ..
                })) => Error::new(ErrorCode::UnreadableFile, error.to_string()),
                error => Error::unreadable(path, error),
            })?;
        inputs.add(path);
        Ok(Self { artifact: Some(artifact), directory, inputs })
    }

    /// The package alone, to be dropped at `key`, which is relative to the target.
    fn into_drop(mut self, client: &Client, target: Target, key: String, source: &Path) -> Bundle {
        self.artifact = self.artifact.map(|artifact| ArtifactFile { key, ..artifact });
        let file = TemplateFile { name: source.display().to_string(), ..TemplateFile::default() };
        self.into_bundle(client, target, file, source)
    }

    /// `source` is the file that the user named.
    fn into_bundle(
        mut self,
        client: &Client,
        target: Target,
        template: TemplateFile,
        source: &Path,
    ) -> Bundle {
        self.inputs.add(source);
        let stack = StackBundle {
            target,
            template,
            artifacts: Vec::from_iter(self.artifact),
            release: Default::default(),
            nested: Default::default(),
        };
        let Self { directory, mut inputs, .. } = self;
        let places = vec![Place::in_region(client.region())];
        Bundle { stacks: vec![stack], places, warnings: inputs.take_warnings(), inputs, directory }
    }
}
