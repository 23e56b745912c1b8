//! Functions, as Lambda holds and shows them.

mod aliases;
mod updates;
mod versions;

use std::collections::BTreeMap;

use hotdrop_cloud::{
    CloudError, ErrorKind, Result,
    functions::{self, LATEST},
};
use hotdrop_protocol::{
    function::{ImageConfig, LoggingConfig, Setting, VpcConfig},
    handler::Handler,
};
use jiff::Timestamp;

pub use self::{
    aliases::{ALARM, Alias, Mover},
    versions::{LayerVersion, Version, VersionState},
};
use super::{
    DEPLOYER, arn,
    build::{Build, Package},
    error,
};

const ENVIRONMENT_LIMIT: usize = 4096;
const LOG_GROUPS: &str = "/aws/lambda/";

/// By property name.
pub type Settings = BTreeMap<&'static str, Setting>;

#[derive(Clone, Default)]
pub struct Lambda {
    pub functions: BTreeMap<String, Function>,
    /// By ARN. A deleted one stays, since the functions that have it keep it.
    pub layers: BTreeMap<String, LayerVersion>,
    /// When an alias was last on each version, by function and number.
    pub last_served: BTreeMap<(String, String), std::time::Duration>,
    /// Each version that the deployer has deleted after it served, and how long after.
    pub deleted_after: Vec<(String, std::time::Duration)>,
    /// How many of the next invocations meet an error of Lambda's own.
    pub failing_invokes: u32,
    /// Nobody calls the aliases, so the metrics are empty.
    pub has_no_traffic: bool,
    /// How many of the next reads of the alarm fail.
    pub failing_alarm_reads: u32,
    /// The next direct call that sends this is refused.
    pub refused_setting: Option<Setting>,
}

#[derive(Clone)]
pub struct Function {
    pub role: String,
    pub latest: Content,
    pub tags: BTreeMap<String, String>,
    pub versions: BTreeMap<u32, Version>,
    pub aliases: BTreeMap<String, Alias>,
    pub revision: String,
    /// Shown by reads, but not yet serving.
    pub updating: Option<Content>,
    /// It has just been created, and takes no update and no invocation yet.
    pending: bool,
    update_failed: bool,
    published_with_update: Option<u32>,
    updated_since_publish: bool,
    versions_published: u32,
    modified: Timestamp,
}

/// What a version freezes.
#[derive(Clone, PartialEq)]
pub struct Content {
    pub package: Package,
    pub settings: Settings,
}

/// Content as a caller could tell it apart: layers by what they hold, not by their ARNs.
#[derive(Clone, PartialEq)]
pub struct Behaviour {
    pub build: Build,
    pub layers: Vec<Build>,
    pub settings: Settings,
}

impl Behaviour {
    pub fn new(build: Build, layers: Vec<Build>, mut settings: Settings) -> Self {
        settings.retain(|property, setting| *property != "Layers" && !setting.has_separate_call());
        // The default log group is named after the function, whose name no template knows.
        if let Some(Setting::LoggingConfig(logging)) = settings.get_mut("LoggingConfig")
            && logging.group.starts_with(LOG_GROUPS)
        {
            logging.group.clear();
        }
        Self { build, layers, settings }
    }
}

impl Content {
    pub fn layers(&self) -> &[String] {
        match self.settings.get("Layers") {
            Some(Setting::Layers(arns)) => arns,
            _ => &[],
        }
    }
}

pub fn by_property(settings: impl IntoIterator<Item = Setting>) -> Settings {
    settings.into_iter().map(|setting| (setting.property(), setting)).collect()
}

pub fn default_settings(name: &str) -> Settings {
    by_property([
        Setting::Description(String::new()),
        Setting::Handler(String::new()),
        Setting::Runtime(String::new()),
        Setting::MemorySize(128),
        Setting::Timeout(3),
        Setting::EphemeralStorage(512),
        Setting::KmsKeyArn(String::new()),
        Setting::DeadLetterConfig(String::new()),
        Setting::TracingConfig("PassThrough".into()),
        Setting::SnapStart("None".into()),
        Setting::Layers(Vec::new()),
        Setting::Environment(BTreeMap::new()),
        Setting::VpcConfig(VpcConfig::default()),
        Setting::FileSystemConfigs(Vec::new()),
        Setting::ImageConfig(ImageConfig::default()),
        Setting::LoggingConfig(LoggingConfig {
            format: "Text".into(),
            group: format!("{LOG_GROUPS}{name}"),
            application_level: None,
            system_level: None,
        }),
        Setting::ReservedConcurrentExecutions(None),
        Setting::RecursiveLoop("Terminate".into()),
    ])
}

pub fn function_arn(name: &str) -> String {
    arn("lambda", &format!("function:{name}"))
}

/// The name of the deployer's function for a handler.
pub fn handler_function(handler: Handler) -> String {
    format!("{DEPLOYER}-{}", handler.name())
}

/// Lambda takes an ARN wherever it takes a name.
pub fn function_name(name_or_arn: &str) -> &str {
    name_or_arn.split(':').nth(6).unwrap_or(name_or_arn)
}

impl Lambda {
    pub fn function(&self, name: &str) -> Result<&Function> {
        self.functions.get(function_name(name)).ok_or_else(|| not_found(name))
    }

    pub fn function_mut(&mut self, name: &str) -> Result<&mut Function> {
        self.functions.get_mut(function_name(name)).ok_or_else(|| not_found(name))
    }

    pub fn behaviour(&self, content: &Content) -> Behaviour {
        let layers = content.layers().iter().map(|arn| self.layers[arn].build).collect();
        Behaviour::new(content.package.build, layers, content.settings.clone())
    }

    pub fn get(&self, name: &str, qualifier: Option<&str>) -> Option<functions::Function> {
        let function = self.function(name).ok()?;
        let arn = function_arn(function_name(name));
        let shown = |content: &Content| functions::Function {
            role: function.role.clone(),
            state: "Active".into(),
            update_status: Some("Successful".into()),
            code_sha256: content.package.sha256.clone().into(),
            architecture: "x86_64".into(),
            image: content.package.image.clone(),
            code_url: (content.package.image.is_none())
                .then(|| format!("https://code.invalid/{}", content.package.sha256).into()),
            settings: content
                .settings
                .values()
                .filter(|s| !s.has_separate_call())
                .cloned()
                .collect(),
            ..functions::Function::default()
        };
        let Some(qualifier) = qualifier.filter(|qualifier| *qualifier != LATEST) else {
            let (status, reason) = match function {
                Function { updating: Some(_), .. } => ("InProgress", None),
                Function { update_failed: true, .. } => ("Failed", Some(UNLOADABLE.to_owned())),
                _ => ("Successful", None),
            };
            let state = match function {
                Function { pending: true, update_failed: true, .. } => "Failed",
                Function { pending: true, .. } => "Pending",
                _ => "Active",
            };
            return Some(functions::Function {
                arn,
                state: state.into(),
                state_reason: reason.clone().filter(|_| function.pending),
                version: LATEST.into(),
                revision: function.revision.clone(),
                modified: Some(function.modified),
                update_status: (!function.pending).then(|| status.into()),
                update_reason: reason,
                tags: Some(function.tags.clone()),
                ..shown(function.updating.as_ref().unwrap_or(&function.latest))
            });
        };
        let number = function.aliases.get(qualifier).map_or(qualifier, |a| &a.routing.version);
        let version = function.version(number)?;
        let mut found = functions::Function {
            arn: format!("{arn}:{qualifier}"),
            version: number.to_owned(),
            revision: version.revision.clone(),
            modified: Some(version.modified),
            role: version.role.clone(),
            ..shown(&version.content)
        };
        if version.state != VersionState::Active {
            found.state = format!("{:?}", version.state);
            found.state_reason = Some("The snapshot is not ready".into());
            found.update_status = None;
        }
        Some(found)
    }

    /// What a `code_url` serves.
    pub fn download(&self, url: &str) -> Result<Package> {
        let contents = self.functions.values().flat_map(|function| {
            function.versions.values().map(|version| &version.content).chain([&function.latest])
        });
        let mut packages = contents.map(|content| &content.package);
        packages.find(|package| url.ends_with(&package.sha256)).cloned().ok_or(not_found(url))
    }

    /// For the settings that a request sends.
    fn validate(&self, settings: &Settings) -> Result<()> {
        if let Some(Setting::Environment(variables)) = settings.get("Environment") {
            let measured = serde_json::to_string(variables).unwrap();
            if measured.len() > ENVIRONMENT_LIMIT {
                // Lambda really does quote the values.
                let message = format!("Exceeded the 4KB limit. String measured: {measured}");
                return Err(invalid(&message));
            }
        }
        let Some(Setting::Layers(arns)) = settings.get("Layers") else { return Ok(()) };
        match arns.iter().find(|arn| !self.has_layer_version(arn)) {
            Some(arn) => Err(invalid(&format!("Layer version {arn} does not exist."))),
            None => Ok(()),
        }
    }
}

const UNLOADABLE: &str = "Lambda could not load the package";

fn not_found(what: &str) -> CloudError {
    error(ErrorKind::NotFound, "ResourceNotFoundException", &format!("Not found: {what}"))
}

fn conflict(message: &str) -> CloudError {
    error(ErrorKind::Conflict, "ResourceConflictException", message)
}

fn invalid(message: &str) -> CloudError {
    error(ErrorKind::Refused, "InvalidParameterValueException", message)
}
