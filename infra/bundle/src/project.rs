//! A project is read in two steps. Its files first say which regions and profile it is for. Once
//! the caller has found the deployers there, it is bundled for them.

use std::path::{Path, PathBuf};

use hotdrop_protocol::Target;

use crate::{
    Bundle, Choice, Error, Options, Place, StackBundle,
    artifacts::Artifacts,
    cdk, freshness,
    layout::{self, Layout},
    local,
    samconfig::{self, Environment},
    serverless,
};

/// It has no `Debug`, because a parameter may be a secret.
pub struct Project {
    /// The project's own profile, unless the user has named one.
    pub profile: Option<String>,
    /// Says which of the project's settings apply.
    pub note: Option<String>,
    /// The warnings so far. Those that the caller does not take are passed on to the bundle.
    pub warnings: Vec<String>,
    /// The project's own region, unless the user has named one. A CDK app has one for each stack.
    region: Option<String>,
    content: Content,
    artifacts: Artifacts,
}

enum Content {
    Template { file: PathBuf, target: Target, environment: Box<Environment> },
    App(cdk::App),
    Serverless(PathBuf),
}

impl Project {
    /// Reads a template file, a `sam build` folder, a `cdk.out`, a `.serverless` folder, or a
    /// project folder that holds one of them.
    pub fn open(path: &Path, choice: &Choice) -> Result<Self, Error> {
        let (mut artifacts, mut warnings) = (Artifacts::new()?, Vec::new());
        let layout = layout::find(path, &mut warnings)?;
        check_flags(path, &layout, choice)?;
        let (mut region, mut profile, mut note) = (None, None, None);
        let content = match layout {
            Layout::Assembly(folder) => {
                warnings.extend(freshness::of_assembly(&folder));
                Content::App(cdk::App::open(&folder, choice, &mut artifacts.inputs, &mut warnings)?)
            }
            Layout::Serverless(folder) => {
                region = serverless::region(&folder)?;
                Content::Serverless(folder)
            }
            Layout::Templates(found) => {
                let (folder, inputs) = (&found.project, &mut artifacts.inputs);
                let environment = samconfig::environment(folder, choice, inputs, &mut warnings)?;
                note = environment.as_ref().map(|environment| describe(environment, choice));
                let environment = Box::new(environment.unwrap_or_default());
                let configured = environment.template.clone().filter(|_| found.is_whole_project);
                let file = configured.or(found.template);
                let file = file.ok_or_else(|| Error::NothingToDeploy(path.to_owned()))?;
                if let Some(source) = layout::source_of_build(&file) {
                    warnings.extend(freshness::of_sam_build(&source, &file));
                }
                let target = choice.target.clone().or_else(|| environment.target.clone());
                let target = target.ok_or_else(|| Error::NoTarget(file.clone()))?;
                (region, profile) = (environment.region.clone(), environment.profile.clone());
                Content::Template { file, target, environment }
            }
        };
        let region = region.filter(|_| choice.region.is_none());
        let profile = profile.filter(|_| choice.profile.is_none());
        let project = Self { profile, note, warnings, region, content, artifacts };
        match project.regions().into_iter().flatten().find(|region| !is_region(region)) {
            Some(region) => Err(Error::NotARegion { path: path.to_owned(), region }),
            None => Ok(project),
        }
    }

    /// The regions whose deployers are needed. `None` is the caller's own region, and comes first.
    pub fn regions(&self) -> Vec<Option<String>> {
        match &self.content {
            Content::App(app) => app.regions(),
            Content::Template { .. } | Content::Serverless(_) => vec![self.region.clone()],
        }
    }

    /// Packages the project. `options_in` is asked only for what [`Self::regions`] lists.
    pub fn bundle<'given>(
        self,
        options_in: impl Fn(Option<&str>) -> Option<&'given Options>,
    ) -> Result<Bundle, Error> {
        let Self { mut warnings, region, content, mut artifacts, .. } = self;
        let options_in = |region: Option<&str>| {
            options_in(region).ok_or_else(|| Error::NoDeployer(region.map(str::to_owned)))
        };
        let alone = |stack, options: &'given Options| {
            vec![(stack, Place::in_region(&options.region), options)]
        };
        let placed = match content {
            Content::App(app) => app.bundle(options_in, &mut artifacts, &mut warnings)?,
            Content::Serverless(folder) => {
                let options = options_in(region.as_deref())?;
                alone(serverless::bundle(&folder, options, &mut artifacts, &mut warnings)?, options)
            }
            Content::Template { file, target, environment } => {
                let options = options_in(region.as_deref())?;
                let merged = options.on_top_of(&environment.parameters, &environment.tags);
                let mut stack =
                    local::bundle(&file, target, &merged, &mut artifacts, &mut warnings)?;
                warnings.extend(undeclared_parameters(&environment, &stack));
                stack.release.notification_arns = environment.notification_arns;
                alone(stack, options)
            }
        };
        let is_taken = |name: &String| {
            placed.iter().any(|(stack, ..)| stack.release.parameters.contains_key(name))
        };
        let mut given = placed.iter().flat_map(|(.., options)| options.parameters.keys());
        if let Some(name) = given.find(|name| !is_taken(name)) {
            return Err(Error::UndeclaredParameter(name.clone()));
        }
        let (stacks, places) = placed.into_iter().map(|(stack, place, _)| (stack, place)).unzip();
        let Artifacts { mut inputs, directory, .. } = artifacts;
        warnings.extend(inputs.take_warnings());
        Ok(Bundle { stacks, places, warnings, inputs, directory })
    }
}

/// Refuses a flag that means nothing for this kind of project, since ignoring it could deploy
/// what the user did not choose.
fn check_flags(path: &Path, layout: &Layout, choice: &Choice) -> Result<(), Error> {
    let (is_sam, is_cdk) =
        (matches!(layout, Layout::Templates(_)), matches!(layout, Layout::Assembly(_)));
    let (flag, kind) = if !is_cdk && !choice.stacks.is_empty() {
        ("--stack", "a CDK app")
    } else if !is_sam && choice.config_env.is_some() {
        ("--config-env", "a SAM project")
    } else if !is_sam && choice.config_file.is_some() {
        ("--config-file", "a SAM project")
    } else {
        return Ok(());
    };
    Err(Error::ForeignFlag { flag, kind, path: path.to_owned() })
}

/// Names an environment, and those of its settings that no flag overrides.
fn describe(environment: &Environment, choice: &Choice) -> String {
    let unless = |flag: &Option<String>, label: &str, value: &Option<String>| {
        value.as_ref().filter(|_| flag.is_none()).map(|value| format!("{label} {value}"))
    };
    let settings = [
        environment.target.as_ref().map(|target| format!("stack {}", target.name())),
        unless(&choice.region, "region", &environment.region),
        unless(&choice.profile, "profile", &environment.profile),
    ];
    match settings.into_iter().flatten().collect::<Vec<_>>().join(", ") {
        settings if settings.is_empty() => format!("Using {}", environment.title),
        settings => format!("Using {}: {settings}", environment.title),
    }
}

/// `sam deploy` ignores these, so an environment may well have some.
fn undeclared_parameters(environment: &Environment, stack: &StackBundle) -> Option<String> {
    let names = environment.parameters.keys();
    let unused = names.filter(|name| !stack.release.parameters.contains_key(*name));
    let unused: Vec<_> = unused.map(|name| format!("{name:?}")).collect();
    (!unused.is_empty()).then(|| {
        format!(
            "{} sets parameters that the template does not declare, and they are ignored: {}",
            environment.title,
            unused.join(", ")
        )
    })
}

/// A region's name becomes part of a host name.
fn is_region(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
}
