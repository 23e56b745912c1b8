//! An entry of the runtime catalogue, as the built-in file and a policy write it.

use std::{collections::BTreeMap, num::NonZeroU8, time::Duration};

use jiff::civil::Date;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::policy::Period;

/// A language, and how its source is built.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Runtime {
    /// Such as `python`.
    pub id: String,
    /// Of a source file, such as `.py`.
    pub suffix: String,
    /// The file at the top of the source that lists dependencies. It may start with `*`.
    pub dependency_file: String,
    /// Other files and folders that decide what is installed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub lock_files: Vec<String>,
    /// Whether CloudFormation takes inline code in this language.
    #[serde(default)]
    pub inline: bool,
    #[serde(default)]
    pub probe: ProbeDefaults,
    pub versions: Vec<RuntimeVersion>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RuntimeVersion {
    /// Such as `3.13`.
    pub version: String,
    /// What Lambda calls it. Left out, the id and then the version: `python3.13`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// The day that Lambda deprecates it, such as `2029-06-30`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub deprecated: Option<Date>,
    /// Puts the dependencies into `$DEPENDENCIES_DIR`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub installation: Option<BuildStep>,
    /// Puts the finished package's files into `$PACKAGE_DIR`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub compilation: Option<BuildStep>,
    /// The image that matches what Lambda runs the package on. No build uses it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub runtime: Option<BuildStep>,
}

/// What one phase runs, and where.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct BuildStep {
    /// For a build it needs `bash`, `curl` and `python3`.
    pub image: String,
    /// Run by `bash` in the unpacked source.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub command: String,
    /// Not secret: builds and listings show them.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub variables: BTreeMap<String, String>,
    /// The ARN of a Secrets Manager secret with which CodeBuild pulls the image.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub registry_credentials: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ProbeDefaults {
    /// The wait before the first attempt.
    pub delay: Period,
    /// How long a reply may take.
    pub timeout: Period,
    pub attempts: NonZeroU8,
}

impl Default for ProbeDefaults {
    fn default() -> Self {
        Self {
            delay: Period(Duration::ZERO),
            timeout: Period(Duration::from_secs(30)),
            attempts: NonZeroU8::MIN,
        }
    }
}
