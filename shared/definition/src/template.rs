//! The CloudFormation template that means the same as a definition.

use hotdrop_protocol::{
    ResourcePath,
    drop_key::FUNCTION,
    function::{CodeSource, Setting},
    release::TemplateFile,
};
use serde_json::{Map, Value, json};
use sha2::{Digest, Sha256};

use crate::Definition;

/// An alias's logical id. Ids hold only letters and digits, so the hash tells `a-b` from `a_b`.
pub fn alias_id(name: &str) -> ResourcePath {
    let plain: String = name.chars().filter(char::is_ascii_alphanumeric).collect();
    format!("Alias{plain}{}", short_hash(name, 4)).into()
}

impl Definition {
    /// `code_hash` stands for the code in the version's id, so the same bytes in another place
    /// publish nothing.
    pub fn template(
        &self,
        function_name: &str,
        code: &CodeSource,
        code_hash: &str,
    ) -> TemplateFile {
        let mut properties = self.properties(function_name);
        let concurrency = properties.shift_remove("ReservedConcurrentExecutions");
        // What is there so far is what a version freezes.
        let version =
            format!("Version{}", short_hash(&json!([code_hash, properties]).to_string(), 8));
        properties.extend(concurrency.map(|limit| ("ReservedConcurrentExecutions".into(), limit)));
        properties.insert("Code".into(), code_property(code));
        if !self.tags.is_empty() {
            let tags = self.tags.iter().map(|(key, value)| json!({"Key": key, "Value": value}));
            properties.insert("Tags".into(), tags.collect());
        }

        let mut resources = Map::new();
        resources.insert(FUNCTION.into(), resource("Function", properties.into()));
        if self.publishes() {
            let properties = json!({"FunctionName": {"Ref": FUNCTION}});
            resources.insert(version.clone(), resource("Version", properties));
        }
        for name in &self.aliases.0 {
            let properties = json!({
                "FunctionName": {"Ref": FUNCTION},
                "Name": name,
                "FunctionVersion": {"Fn::GetAtt": [version, "Version"]},
            });
            resources.insert(alias_id(name).into(), resource("Alias", properties));
        }
        let text = format!("{:#}", json!({"Resources": resources}));
        TemplateFile { name: "function.yaml".into(), text: text.into() }
    }

    /// Defaults are left out, so that writing one down changes nothing.
    fn properties(&self, function_name: &str) -> Map<String, Value> {
        let mut properties = Map::new();
        properties.insert("FunctionName".into(), function_name.into());
        properties.insert("Role".into(), self.role.as_str().into());
        properties.insert("Architectures".into(), json!([self.architecture()]));
        if self.is_image() {
            properties.insert("PackageType".into(), "Image".into());
        }
        let blank = Self { image_uri: self.image_uri.clone(), ..Self::default() };
        let defaults = blank.settings(function_name);
        let settings = self.settings(function_name);
        let chosen = settings.iter().filter(|setting| !defaults.contains(setting));
        properties.extend(chosen.map(|setting| (setting.property().into(), property(setting))));
        properties
    }
}

fn resource(kind: &str, properties: Value) -> Value {
    json!({"Type": format!("AWS::Lambda::{kind}"), "Properties": properties})
}

fn code_property(code: &CodeSource) -> Value {
    match code {
        CodeSource::Object(object) => without_nulls(json!({
            "S3Bucket": object.bucket, "S3Key": object.key, "S3ObjectVersion": object.version,
        })),
        CodeSource::Image(uri) => json!({"ImageUri": uri}),
        CodeSource::Inline { text, .. } => json!({"ZipFile": text}),
    }
}

fn property(setting: &Setting) -> Value {
    match setting {
        Setting::Description(text)
        | Setting::Handler(text)
        | Setting::Runtime(text)
        | Setting::KmsKeyArn(text)
        | Setting::Role(text)
        | Setting::RecursiveLoop(text)
        | Setting::CodeSigningConfigArn(text) => json!(text),
        Setting::MemorySize(number) | Setting::Timeout(number) => json!(number),
        Setting::ReservedConcurrentExecutions(limit) => json!(limit),
        Setting::EphemeralStorage(size) => json!({"Size": size}),
        Setting::DeadLetterConfig(arn) => json!({"TargetArn": arn}),
        Setting::TracingConfig(mode) => json!({"Mode": mode}),
        Setting::SnapStart(apply_on) => json!({"ApplyOn": apply_on}),
        Setting::Layers(arns) => json!(arns),
        Setting::Environment(variables) => {
            let mut variables = json!(variables);
            // Alone in its map, a variable named `Ref` would be read as a reference.
            if variables.get("Ref").is_some() {
                variables["_"] = json!({"Ref": "AWS::NoValue"});
            }
            json!({"Variables": variables})
        }
        Setting::VpcConfig(vpc) => json!({
            "SubnetIds": vpc.subnet_ids,
            "SecurityGroupIds": vpc.security_group_ids,
            "Ipv6AllowedForDualStack": vpc.ipv6_allowed_for_dual_stack,
        }),
        Setting::FileSystemConfigs(mounts) => mounts
            .iter()
            .map(|mount| json!({"Arn": mount.arn, "LocalMountPath": mount.local_mount_path}))
            .collect(),
        Setting::ImageConfig(image) => json!({
            "EntryPoint": image.entry_point,
            "Command": image.command,
            "WorkingDirectory": image.working_directory,
        }),
        Setting::LoggingConfig(logging) => without_nulls(json!({
            "LogFormat": logging.format,
            "LogGroup": logging.group,
            "ApplicationLogLevel": logging.application_level,
            "SystemLogLevel": logging.system_level,
        })),
        Setting::RuntimeManagementConfig(management) => without_nulls(json!({
            "UpdateRuntimeOn": management.update_runtime_on,
            "RuntimeVersionArn": management.runtime_version_arn,
        })),
    }
}

fn without_nulls(mut value: Value) -> Value {
    if let Some(members) = value.as_object_mut() {
        members.retain(|_, member| !member.is_null());
    }
    value
}

fn short_hash(text: &str, bytes: usize) -> String {
    hex::encode(&Sha256::digest(text)[..bytes])
}
