//! Published versions of functions and layers, and what they answer.

use bytes::Bytes;
use hotdrop_cloud::{
    Result,
    functions::{LATEST, Reply},
};
use hotdrop_protocol::function::Setting;
use jiff::Timestamp;

use super::{Content, Function, Lambda, conflict, function_name, invalid, not_found};
use crate::model::{
    Timer, World, arn,
    build::{Build, Health},
};

#[derive(Clone)]
pub struct Version {
    pub content: Content,
    pub state: VersionState,
    pub revision: String,
    pub modified: Timestamp,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum VersionState {
    Pending,
    Active,
    Failed,
}

#[derive(Clone)]
pub struct LayerVersion {
    pub build: Build,
    pub deleted: bool,
}

impl Function {
    pub fn version(&self, number: &str) -> Option<&Version> {
        self.versions.get(&number.parse().ok()?)
    }

    /// The newest version, if `$LATEST` has the same content.
    pub fn unchanged_since(&self) -> Option<u32> {
        self.newest_if_it_has(&self.latest)
    }

    fn newest_if_it_has(&self, content: &Content) -> Option<u32> {
        let (number, newest) = self.versions.last_key_value()?;
        let frozen = |content: &Content| {
            content
                .settings
                .values()
                .filter(|s| !s.has_separate_call())
                .cloned()
                .collect::<Vec<_>>()
        };
        let same =
            newest.content.package == content.package && frozen(&newest.content) == frozen(content);
        same.then_some(*number)
    }
}

impl Lambda {
    pub fn delete_version(&mut self, name: &str, number: &str) -> Result<()> {
        let function = self.function_mut(name)?;
        if function.aliases.values().any(|alias| alias.versions().any(|used| used == number)) {
            return Err(conflict("Unable to delete version because aliases reference it"));
        }
        function.versions.remove(&number.parse().map_err(|_| invalid("Not a version number"))?);
        Ok(())
    }

    pub fn delete_layer_version(&mut self, arn: &str) {
        if let Some(layer) = self.layers.get_mut(arn) {
            layer.deleted = true;
        }
    }

    /// What an invocation would run.
    pub fn content(&self, name: &str, qualifier: Option<&str>) -> Result<&Content> {
        let function = self.function(name)?;
        let qualifier = qualifier.unwrap_or(LATEST);
        let number = function.aliases.get(qualifier).map_or(qualifier, |a| &a.routing.version);
        Ok(match function.version(number) {
            Some(Version { state: VersionState::Active, content, .. }) => content,
            Some(_) => return Err(conflict("The function is not in the Active state")),
            None if function.pending => return Err(conflict("The function is not active")),
            None if number == LATEST => &function.latest,
            None => return Err(not_found(qualifier)),
        })
    }

    pub fn invoke(&self, name: &str, qualifier: Option<&str>) -> Result<Reply> {
        let content = self.content(name, qualifier)?;
        let behaviour = self.behaviour(content);
        let mut builds = behaviour.layers.iter().chain([&behaviour.build]);
        // Careless code shows its environment when it fails.
        let environment = serde_json::to_string(&content.settings["Environment"]).unwrap();
        Ok(match builds.find(|build| !build.passes_probes()).map(|build| build.health) {
            None => Reply::Payload(Bytes::from_static(br#"{"ok": true, "more": 1}"#)),
            Some(Health::WrongReply) => {
                Reply::Payload(format!(r#"{{"ok": false, "seen": {environment}}}"#).into())
            }
            Some(_) => {
                let error = serde_json::json!({"errorType": "Error", "errorMessage": environment});
                Reply::Error(error.to_string().into())
            }
        })
    }
}

impl World {
    /// Answers the version's number. The code's hash and the revision are guards.
    pub fn publish_version(
        &mut self,
        name: &str,
        sha256: Option<&str>,
        revision: Option<&str>,
    ) -> Result<u32> {
        let function = self.ready(name, revision)?;
        if sha256.is_some_and(|sha256| sha256 != function.latest.package.sha256) {
            return Err(invalid("CodeSHA256 is different from current CodeSHA256 in $LATEST"));
        }
        let counts_as_changed =
            self.quirks.any_update_is_a_change && function.updated_since_publish;
        if let Some(number) = function.unchanged_since().filter(|_| !counts_as_changed) {
            return Ok(number);
        }
        let number = self.add_version(name, function.latest.clone());
        self.make_version_ready(name, number);
        Ok(number)
    }

    /// Freezes the update that has just begun. The version shares its fate.
    pub fn publish_with_update(&mut self, name: &str) -> u32 {
        let function = self.lambda.function(name).unwrap();
        let content = function.updating.clone().unwrap();
        let unchanged = function.newest_if_it_has(&content);
        unchanged.filter(|_| !self.quirks.any_update_is_a_change).unwrap_or_else(|| {
            let number = self.add_version(name, content);
            self.lambda.function_mut(name).unwrap().published_with_update = Some(number);
            number
        })
    }

    fn add_version(&mut self, name: &str, content: Content) -> u32 {
        let [revision, of_function] = [(); 2].map(|()| self.fresh_id("revision-"));
        let function = self.lambda.function_mut(name).unwrap();
        function.revision = of_function;
        function.versions_published += 1;
        let (state, modified) = (VersionState::Pending, function.modified);
        let number = function.versions_published;
        function.versions.insert(number, Version { content, state, revision, modified });
        number
    }

    pub(super) fn make_version_ready(&mut self, name: &str, number: u32) {
        let function = self.lambda.function_mut(name).unwrap();
        function.updated_since_publish = false;
        let Some(version) = function.versions.get_mut(&number) else { return };
        if version.content.package.build.health == Health::Unloadable {
            version.state = VersionState::Failed;
        } else if version.content.settings["SnapStart"] == Setting::SnapStart("None".into()) {
            version.state = VersionState::Active;
        } else {
            let function = function_name(name).to_owned();
            self.after(40_000..90_000, Timer::SnapshotTaken { function, version: number });
        }
    }

    pub(in crate::model) fn finish_snapshot(&mut self, name: &str, number: u32) {
        let function = self.lambda.functions.get_mut(name);
        if let Some(version) = function.and_then(|function| function.versions.get_mut(&number)) {
            let fails = version.content.package.build.health == Health::FailsInit;
            version.state = if fails { VersionState::Failed } else { VersionState::Active };
        }
    }

    /// Answers the new version's ARN.
    pub fn publish_layer(&mut self, name: &str, build: Build) -> String {
        let prefix = arn("lambda", &format!("layer:{name}:"));
        let earlier = self.lambda.layers.keys().filter(|arn| arn.starts_with(&prefix)).count();
        let arn = format!("{prefix}{}", earlier + 1);
        self.lambda.layers.insert(arn.clone(), LayerVersion { build, deleted: false });
        arn
    }
}
