//! The built-in runtimes, with what a policy and the deployer's variables add to them.

use std::{collections::BTreeMap, sync::LazyLock};

use hotdrop_protocol::runtime::{BuildStep, ProbeDefaults, Runtime};
use jiff::civil::Date;

use crate::{InvalidRuntime, UnknownRuntime, job};

static BUILT_IN: LazyLock<Catalogue> = LazyLock::new(|| {
    let runtimes: Vec<Runtime> = hotdrop_template::from_bytes(include_bytes!("../catalogue.yaml"))
        .expect("the built-in catalogue is valid");
    Catalogue { entries: runtimes.iter().flat_map(Resolved::each_version).collect() }
});

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Catalogue {
    pub(crate) entries: Vec<Resolved>,
}

/// One version of one runtime.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Resolved {
    /// What Lambda calls it, such as `python3.13`.
    pub name: String,
    pub id: String,
    pub version: String,
    pub suffix: String,
    pub dependency_file: String,
    pub lock_files: Vec<String>,
    pub inline: bool,
    pub probe: ProbeDefaults,
    pub deprecated: Option<Date>,
    pub installation: Option<BuildStep>,
    pub compilation: Option<BuildStep>,
    pub runtime: Option<BuildStep>,
}

impl Resolved {
    fn each_version(runtime: &Runtime) -> impl Iterator<Item = Self> {
        runtime.versions.iter().cloned().map(|version| Self {
            name: version.name.unwrap_or_else(|| format!("{}{}", runtime.id, version.version)),
            id: runtime.id.clone(),
            version: version.version,
            suffix: runtime.suffix.clone(),
            dependency_file: runtime.dependency_file.clone(),
            lock_files: runtime.lock_files.clone(),
            inline: runtime.inline,
            probe: runtime.probe,
            deprecated: version.deprecated,
            installation: version.installation,
            compilation: version.compilation,
            runtime: version.runtime,
        })
    }

    /// How the variables that override its images start: `PYTHON3_13`.
    pub fn variable_prefix(&self) -> String {
        let name = format!("{}{}", self.id, self.version).to_ascii_uppercase();
        name.replace(|c: char| !c.is_ascii_alphanumeric(), "_")
    }

    fn override_images(&mut self, overrides: &BTreeMap<String, String>) {
        let prefix = self.variable_prefix();
        for (phase, step) in [
            ("INSTALLATION", &mut self.installation),
            ("COMPILATION", &mut self.compilation),
            ("RUNTIME", &mut self.runtime),
        ] {
            let image = overrides.get(&format!("{prefix}_{phase}")).filter(|it| !it.is_empty());
            if let (Some(step), Some(image)) = (step, image) {
                step.image.clone_from(image);
            }
        }
    }
}

impl Catalogue {
    pub fn built_in() -> &'static Self {
        &BUILT_IN
    }

    /// An extension replaces the entries that have its id and name, and adds to the others.
    /// `overrides` may be the whole environment.
    pub fn with(extensions: &[Runtime], overrides: &BTreeMap<String, String>) -> Self {
        let mut entries = BUILT_IN.entries.clone();
        for added in extensions.iter().flat_map(Resolved::each_version) {
            match entries.iter_mut().find(|it| it.id == added.id && it.name == added.name) {
                Some(entry) => *entry = added,
                None => entries.push(added),
            }
        }
        entries.iter_mut().for_each(|entry| entry.override_images(overrides));
        Self { entries }
    }

    /// For refusing a policy when it is applied, and not when a build needs it.
    pub fn validate(extensions: &[Runtime]) -> Result<(), InvalidRuntime> {
        extensions.iter().try_for_each(|runtime| match problem(runtime) {
            Some(problem) => Err(InvalidRuntime { id: runtime.id.clone(), problem }),
            None => Ok(()),
        })
    }

    /// The entry with this name. Where several languages share a name, it is the first, and
    /// [`inspect`](crate::inspect) tells them apart.
    pub fn find(&self, runtime: &str) -> Result<Resolved, UnknownRuntime> {
        self.named(runtime).next().cloned().ok_or_else(|| {
            let mut available: Vec<_> = self.entries.iter().map(|it| it.name.clone()).collect();
            available.sort();
            available.dedup();
            UnknownRuntime { runtime: runtime.to_owned(), available }
        })
    }

    /// A warning, from the day that Lambda deprecates the runtime.
    pub fn deprecation(&self, runtime: &str, today: Date) -> Option<String> {
        let since = self.named(runtime).find_map(|it| it.deprecated).filter(|day| *day <= today)?;
        Some(format!(
            "the runtime {runtime} has been deprecated since {since} and gets no security \
             updates; `hotdrop runtimes` lists newer ones"
        ))
    }

    pub fn probe_defaults(&self, runtime: &str) -> ProbeDefaults {
        self.nearest(runtime).map(|entry| entry.probe).unwrap_or_default()
    }

    /// The file in which CloudFormation puts inline code, if it takes any for this runtime.
    pub fn inline_file_name(&self, runtime: &str) -> Option<String> {
        let entry = self.nearest(runtime).filter(|entry| entry.inline)?;
        Some(format!("index{}", entry.suffix))
    }

    pub(crate) fn named(&self, runtime: &str) -> impl Iterator<Item = &Resolved> {
        self.entries.iter().filter(move |entry| entry.name == runtime)
    }

    /// A version that came out after this catalogue is like the others of its language.
    fn nearest(&self, runtime: &str) -> Option<&Resolved> {
        let of_language = || self.entries.iter().rfind(|entry| runtime.starts_with(&entry.id));
        self.named(runtime).next().or_else(of_language)
    }
}

fn problem(runtime: &Runtime) -> Option<&'static str> {
    let steps: Vec<_> = runtime
        .versions
        .iter()
        .flat_map(|version| version.installation.iter().chain(&version.compilation))
        .collect();
    let file = runtime.dependency_file.strip_prefix('*').unwrap_or(&runtime.dependency_file);
    if runtime.id.is_empty() || runtime.versions.is_empty() {
        Some("needs an `id` and at least one of `versions`")
    } else if file.is_empty() || file.contains(['/', '*']) {
        Some("needs a `dependency_file` at the top of the source, such as `Gemfile` or `*.csproj`")
    } else if steps.iter().any(|step| step.image.is_empty() || step.command.trim().is_empty()) {
        Some("needs an `image` and a `command` for each `installation` and `compilation`")
    } else if steps.iter().flat_map(|step| step.variables.keys()).any(|it| !job::is_free(it)) {
        Some("has a variable whose name is invalid, or is set by the build itself; rename it")
    } else {
        None
    }
}
