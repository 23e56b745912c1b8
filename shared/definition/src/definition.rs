//! The file's fields.

use std::collections::BTreeMap;

use hotdrop_protocol::{
    CodeHash,
    release::{ObjectRef, TemplateFile},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Aliases, Architecture, DeadLetterConfig, Environment, EphemeralStorage, Error,
    FileSystemConfig, HashMismatch, ImageConfig, LoggingConfig, PackageType, SnapStart,
    TracingConfig, VpcConfig, validate,
};

/// A function that has no stack. With no code named here, it runs the dropped `code.zip` or `source.zip`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Definition {
    /// If given, it must be the target's name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub function_name: Option<String>,
    /// The ARN of the role that the function runs as.
    pub role: String,
    /// Required for a zip.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub runtime: Option<String>,
    /// Required for a zip.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub handler: Option<String>,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    #[schemars(length(max = 256))]
    pub description: String,
    /// In MB. Left out, 128.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 128, max = 10_240))]
    pub memory_size: Option<i32>,
    /// In seconds. Left out, 3.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = 900))]
    pub timeout: Option<i32>,
    /// Left out, `[x86_64]`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 1))]
    pub architectures: Vec<Architecture>,
    #[serde(default, skip_serializing_if = "Environment::is_empty")]
    pub environment: Environment,
    /// ARNs of layer versions.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 5))]
    pub layers: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub vpc_config: Option<VpcConfig>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub tags: BTreeMap<String, String>,
    /// Publish a version whenever the code or a setting changes.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub publish: bool,
    /// Each follows the newest published version. Implies `publish`.
    #[serde(default, skip_serializing_if = "Aliases::is_empty")]
    pub aliases: Aliases,
    /// Left out, `Image` with `image_uri` and `Zip` without.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub package_type: Option<PackageType>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub image_uri: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub s3_bucket: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub s3_key: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub s3_object_version: Option<String>,
    /// A zip or a folder, relative to this file. Only `hotdrop push` can read it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub filename: Option<String>,
    /// The SHA-256 that the code must have: base64 for a zip, hex for an image.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source_code_hash: Option<CodeHash>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ephemeral_storage: Option<EphemeralStorage>,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub kms_key_arn: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub dead_letter_config: Option<DeadLetterConfig>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tracing_config: Option<TracingConfig>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub snap_start: Option<SnapStart>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub logging_config: Option<LoggingConfig>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub image_config: Option<ImageConfig>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub file_system_config: Option<FileSystemConfig>,
    /// Left out, or -1, there is no limit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = -1))]
    pub reserved_concurrent_executions: Option<i32>,
}

/// Code that a definition names itself.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum NamedCode {
    Object(ObjectRef),
    Image(String),
    /// A path on the machine that pushes.
    File(String),
}

impl Definition {
    /// Reads and checks the definition of the function that has this name.
    pub fn parse(file: &TemplateFile, function_name: &str) -> Result<Self, Error> {
        let refuse = |at, message| Error { file: file.name.clone(), at, message };
        let unreadable = |error: hotdrop_template::Error| refuse(error.at, error.message);
        let root = hotdrop_template::parse(file.text.expose()).map_err(unreadable)?;
        let definition = hotdrop_template::from_node(&root).map_err(unreadable)?;
        validate::check(&definition, &root, function_name)
            .map_err(|fault| refuse(fault.position(&root), fault.to_string()))?;
        Ok(definition)
    }

    pub fn named_code(&self) -> Option<NamedCode> {
        let object = self.s3_bucket.clone().zip(self.s3_key.clone()).map(|(bucket, key)| {
            NamedCode::Object(ObjectRef { bucket, key, version: self.s3_object_version.clone() })
        });
        object
            .or_else(|| self.image_uri.clone().map(NamedCode::Image))
            .or_else(|| self.filename.clone().map(NamedCode::File))
    }

    /// Compares `source_code_hash`, if there is one, with a hash as Lambda reports it.
    pub fn verify_code(&self, code_hash: &str) -> Result<(), HashMismatch> {
        match &self.source_code_hash {
            Some(expected) if expected != code_hash => {
                Err(HashMismatch { expected: expected.clone(), found: code_hash.into() })
            }
            _ => Ok(()),
        }
    }

    pub fn publishes(&self) -> bool {
        self.publish || !self.aliases.is_empty()
    }

    pub fn is_image(&self) -> bool {
        self.image_uri.is_some()
    }

    pub fn architecture(&self) -> &'static str {
        self.architectures.first().unwrap_or(&Architecture::X86_64).as_str()
    }

    /// A text that [`parse`](Self::parse) reads back. It holds the environment's values.
    pub fn to_json(&self) -> String {
        format!("{:#}\n", serde_json::json!(self))
    }
}
