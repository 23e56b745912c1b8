//! Functions and their updates, which a reply only starts.

mod aliases;
mod versions;

use std::collections::BTreeMap;

use hotdrop_cloud::{
    CloudError, ErrorKind, Result,
    functions::{self, LATEST},
};
use hotdrop_protocol::{
    function::{ImageConfig, LoggingConfig, Setting, VpcConfig},
    release::ObjectRef,
};
use jiff::Timestamp;

pub use self::{
    aliases::{ALARM, Alias, Mover, Served},
    versions::{LayerVersion, Version, VersionState},
};
use super::{
    Defect, Timer, World, arn,
    build::{Build, Health, Package},
    error,
};

const ENVIRONMENT_LIMIT: usize = 4096;

/// By property name.
pub type Settings = BTreeMap<&'static str, Setting>;

#[derive(Clone, Default)]
pub struct Lambda {
    pub functions: BTreeMap<String, Function>,
    /// By ARN. A deleted one stays, since the functions that have it keep it.
    pub layers: BTreeMap<String, LayerVersion>,
    /// All that any alias has ever sent traffic to.
    pub served: Vec<Served>,
    /// When an alias was last on each version, by function and number.
    pub last_served: BTreeMap<(String, String), std::time::Duration>,
    /// Each version that the deployer has deleted after it served, and how long after.
    pub deleted_after: Vec<(String, std::time::Duration)>,
    /// How many of the next invocations meet an error of Lambda's own.
    pub failing_invokes: u32,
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
            group: format!("/aws/lambda/{name}"),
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
        let mut settings = content.settings.clone();
        settings.retain(|property, setting| *property != "Layers" && !setting.has_own_call());
        let layers = content.layers().iter().map(|arn| self.layers[arn].build).collect();
        Behaviour { build: content.package.build, layers, settings }
    }

    pub fn get(&self, name: &str, qualifier: Option<&str>) -> Option<functions::Function> {
        let function = self.function(name).ok()?;
        let arn = function_arn(function_name(name));
        let shown = |content: &Content| functions::Function {
            role: function.role.clone(),
            state: "Active".into(),
            update_status: Some("Successful".into()),
            code_sha256: content.package.sha256.clone(),
            architecture: "x86_64".into(),
            code_url: Some(format!("https://code.invalid/{}", content.package.sha256).into()),
            settings: content.settings.values().filter(|s| !s.has_own_call()).cloned().collect(),
            ..functions::Function::default()
        };
        let Some(qualifier) = qualifier.filter(|qualifier| *qualifier != LATEST) else {
            let (status, reason) = match function {
                Function { updating: Some(_), .. } => ("InProgress", None),
                Function { update_failed: true, .. } => ("Failed", Some(UNLOADABLE.to_owned())),
                _ => ("Successful", None),
            };
            return Some(functions::Function {
                arn,
                version: LATEST.into(),
                revision: function.revision.clone(),
                modified: Some(function.modified),
                update_status: Some(status.into()),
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

    fn validate(&self, settings: &Settings, attached: &[String]) -> Result<()> {
        if let Some(Setting::Environment(variables)) = settings.get("Environment") {
            let measured = serde_json::to_string(variables).unwrap();
            if measured.len() > ENVIRONMENT_LIMIT {
                // Lambda really does quote the values.
                let message = format!("Exceeded the 4KB limit. String measured: {measured}");
                return Err(invalid(&message));
            }
        }
        let Some(Setting::Layers(arns)) = settings.get("Layers") else { return Ok(()) };
        let exists = |arn: &String| self.layers.get(arn).is_some_and(|layer| !layer.deleted);
        match arns.iter().find(|arn| !exists(arn) && !attached.contains(arn)) {
            Some(arn) => Err(invalid(&format!("Layer version {arn} does not exist."))),
            None => Ok(()),
        }
    }
}

const UNLOADABLE: &str = "Lambda could not load the package";

impl World {
    pub fn fetch_package(&self, object: &ObjectRef) -> Result<Package> {
        let missing = "Error occurred while GetObject. S3 Error Code: NoSuchKey";
        let stored = self.s3.find(object).ok_or_else(|| invalid(missing))?;
        stored.package().ok_or_else(|| invalid("Could not unzip uploaded file."))
    }

    pub fn create_function(&mut self, name: &str, role: &str, latest: Content) -> Result<()> {
        self.lambda.validate(&latest.settings, &[])?;
        if latest.package.build.health == Health::Unloadable {
            return Err(invalid(UNLOADABLE));
        }
        let function = Function {
            role: role.to_owned(),
            latest,
            tags: BTreeMap::new(),
            versions: BTreeMap::new(),
            aliases: BTreeMap::new(),
            revision: self.fresh_id("revision-"),
            updating: None,
            update_failed: false,
            published_with_update: None,
            updated_since_publish: false,
            versions_published: 0,
            modified: self.timestamp(),
        };
        self.lambda.functions.insert(name.to_owned(), function);
        Ok(())
    }

    pub fn update_code(
        &mut self,
        name: &str,
        object: &ObjectRef,
        revision: Option<&str>,
    ) -> Result<String> {
        let settings = self.ready(name, revision)?.latest.settings.clone();
        let package = self.fetch_package(object)?;
        let sha256 = package.sha256.clone();
        self.begin_update(name, Content { package, settings })?;
        Ok(sha256)
    }

    pub fn update_settings(
        &mut self,
        name: &str,
        settings: &[Setting],
        revision: Option<&str>,
    ) -> Result<()> {
        let function = self.ready(name, revision)?;
        let mut content = function.latest.clone();
        content.settings.extend(by_property(settings.iter().cloned()));
        self.lambda.validate(&content.settings, function.latest.layers())?;
        let undoes = function.versions.values().any(|v| v.content.settings == content.settings);
        if undoes && self.defect == Some(Defect::SwallowsUndo) {
            content = function.latest.clone();
        }
        self.begin_update(name, content)
    }

    pub fn put_setting(&mut self, name: &str, setting: &Setting) -> Result<()> {
        let function = self.lambda.function_mut(name)?;
        for content in function.updating.iter_mut().chain([&mut function.latest]) {
            content.settings.insert(setting.property(), setting.clone());
        }
        Ok(())
    }

    pub fn change_tags(
        &mut self,
        name: &str,
        set: &BTreeMap<String, String>,
        remove: &[String],
    ) -> Result<()> {
        self.ready(name, None)?;
        if set.keys().chain(remove).any(|key| key.starts_with("aws:")) {
            return Err(invalid("System tags cannot be changed"));
        }
        let revision = self.quirks.tags_change_the_revision.then(|| self.fresh_id("revision-"));
        let function = self.lambda.function_mut(name)?;
        function.tags.retain(|key, _| !remove.contains(key));
        function.tags.extend(set.clone());
        function.revision = revision.unwrap_or(function.revision.clone());
        Ok(())
    }

    /// Ends the update that is under way, for callers that would poll for it.
    pub fn await_update(&mut self, name: &str) -> Result<()> {
        self.timers.retain(|_, timer| !matches!(timer, Timer::FunctionUpdated(of) if of == name));
        self.finish_update(name);
        if self.lambda.function(name)?.update_failed { Err(invalid(UNLOADABLE)) } else { Ok(()) }
    }

    pub(super) fn finish_update(&mut self, name: &str) {
        let revision = self.fresh_id("revision-");
        let Ok(function) = self.lambda.function_mut(name) else { return };
        let Some(content) = function.updating.take() else { return };
        function.revision = revision;
        function.update_failed = content.package.build.health == Health::Unloadable;
        if !function.update_failed {
            function.latest = content;
            function.updated_since_publish = true;
        }
        if let Some(number) = function.published_with_update.take() {
            self.make_version_ready(name, number);
        }
    }

    fn ready(&self, name: &str, revision: Option<&str>) -> Result<&Function> {
        let function = self.lambda.function(name)?;
        if function.updating.is_some() {
            return Err(conflict("An update is in progress for resource"));
        }
        self.fence(revision.is_none_or(|revision| revision == function.revision))?;
        Ok(function)
    }

    fn begin_update(&mut self, name: &str, content: Content) -> Result<()> {
        let in_vpc = content.settings["VpcConfig"] != Setting::VpcConfig(VpcConfig::default());
        let takes = if in_vpc { 20_000..30_000 } else { 400..1200 };
        self.after(takes, Timer::FunctionUpdated(function_name(name).to_owned()));
        let (revision, now) = (self.fresh_id("revision-"), self.timestamp());
        let function = self.lambda.function_mut(name)?;
        (function.updating, function.revision, function.modified) = (Some(content), revision, now);
        Ok(())
    }
}

fn not_found(what: &str) -> CloudError {
    error(ErrorKind::NotFound, "ResourceNotFoundException", &format!("Not found: {what}"))
}

fn conflict(message: &str) -> CloudError {
    error(ErrorKind::Conflict, "ResourceConflictException", message)
}

fn invalid(message: &str) -> CloudError {
    error(ErrorKind::Refused, "InvalidParameterValueException", message)
}
