//! The function model that the planner, the executor and the Lambda adapter share.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::{CodeHash, Secret, release::ObjectRef};

/// Where a function's or layer's code comes from.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CodeSource {
    Object(ObjectRef),
    /// An image by digest, if its tag could be resolved.
    Image(String),
    /// The text of a package's only file.
    Inline {
        file_name: String,
        text: Secret,
    },
}

/// All that `UpdateFunctionCode` takes. Lambda resets what is left out, so it travels together.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Code {
    pub source: CodeSource,
    /// As Lambda reports it: base64 for a zip, hex for an image. `None` where only Lambda knows.
    pub sha256: Option<CodeHash>,
    pub architecture: String,
    pub storage_mode: Option<String>,
    pub source_kms_key_arn: Option<String>,
}

/// One setting that Lambda updates in place, named as in a template.
///
/// "Not set" is spelt as Lambda reads it back (empty, or the default), so equal settings compare equal.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Setting {
    Description(String),
    Handler(String),
    Runtime(String),
    MemorySize(i32),
    Timeout(i32),
    EphemeralStorage(i32),
    KmsKeyArn(String),
    /// The target's ARN.
    DeadLetterConfig(String),
    /// The mode.
    TracingConfig(String),
    /// `ApplyOn`.
    SnapStart(String),
    Layers(Vec<String>),
    Environment(BTreeMap<String, Secret>),
    VpcConfig(VpcConfig),
    FileSystemConfigs(Vec<FileSystem>),
    ImageConfig(ImageConfig),
    LoggingConfig(LoggingConfig),
    ReservedConcurrentExecutions(Option<i32>),
    RecursiveLoop(String),
    RuntimeManagementConfig(RuntimeManagement),
    CodeSigningConfigArn(String),
    /// Only a standalone function's is changed by a direct call.
    Role(String),
}

impl Setting {
    /// The template's name for this setting.
    pub fn property(&self) -> &'static str {
        match self {
            Self::Description(_) => "Description",
            Self::Handler(_) => "Handler",
            Self::Runtime(_) => "Runtime",
            Self::MemorySize(_) => "MemorySize",
            Self::Timeout(_) => "Timeout",
            Self::EphemeralStorage(_) => "EphemeralStorage",
            Self::KmsKeyArn(_) => "KmsKeyArn",
            Self::DeadLetterConfig(_) => "DeadLetterConfig",
            Self::TracingConfig(_) => "TracingConfig",
            Self::SnapStart(_) => "SnapStart",
            Self::Layers(_) => "Layers",
            Self::Environment(_) => "Environment",
            Self::VpcConfig(_) => "VpcConfig",
            Self::FileSystemConfigs(_) => "FileSystemConfigs",
            Self::ImageConfig(_) => "ImageConfig",
            Self::LoggingConfig(_) => "LoggingConfig",
            Self::ReservedConcurrentExecutions(_) => "ReservedConcurrentExecutions",
            Self::RecursiveLoop(_) => "RecursiveLoop",
            Self::RuntimeManagementConfig(_) => "RuntimeManagementConfig",
            Self::CodeSigningConfigArn(_) => "CodeSigningConfigArn",
            Self::Role(_) => "Role",
        }
    }

    /// Whether a call other than `UpdateFunctionConfiguration` writes it.
    pub fn has_separate_call(&self) -> bool {
        matches!(
            self,
            Self::ReservedConcurrentExecutions(_)
                | Self::RecursiveLoop(_)
                | Self::RuntimeManagementConfig(_)
                | Self::CodeSigningConfigArn(_)
        )
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct VpcConfig {
    pub subnet_ids: BTreeSet<String>,
    pub security_group_ids: BTreeSet<String>,
    pub ipv6_allowed_for_dual_stack: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileSystem {
    pub arn: String,
    pub local_mount_path: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ImageConfig {
    pub entry_point: Vec<String>,
    pub command: Vec<String>,
    pub working_directory: String,
}

/// With `JSON` both levels default to `INFO`; with `Text` there are none.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LoggingConfig {
    pub format: String,
    pub group: String,
    pub application_level: Option<String>,
    pub system_level: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RuntimeManagement {
    pub update_runtime_on: String,
    pub runtime_version_arn: Option<String>,
}

/// All that `PublishLayerVersion` takes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Layer {
    pub name: String,
    pub content: ObjectRef,
    pub description: Option<String>,
    pub license_info: Option<String>,
    pub compatible_runtimes: Vec<String>,
    pub compatible_architectures: Vec<String>,
}
