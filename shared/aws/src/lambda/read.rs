//! Lambda's answers in the terms of the function model.

use aws_sdk_lambda::{
    Client,
    operation::{
        get_function::GetFunctionOutput, publish_version::PublishVersionOutput,
        update_function_code::UpdateFunctionCodeOutput,
    },
    types::{AliasRoutingConfiguration, FunctionConfiguration},
};
use hotdrop_cloud::{
    Result,
    functions::{Function, Routing},
};
use hotdrop_protocol::{
    Secret,
    function::{FileSystem, ImageConfig, LoggingConfig, RuntimeManagement, Setting, VpcConfig},
    release::ObjectRef,
};

use crate::{
    error::{Optional, SdkResult},
    non_empty, text,
};

fn word(value: Option<&impl AsRef<str>>, default: &str) -> String {
    value.map_or(default, AsRef::as_ref).to_owned()
}

/// The SDK gives each call's answer a type of its own, with the same getters.
macro_rules! summary {
    ($found:expr) => {
        Function {
            arn: text($found.function_arn()),
            version: text($found.version()),
            revision: text($found.revision_id()),
            modified: $found.last_modified().and_then(|time| time.parse().ok()),
            role: text($found.role()),
            vpc_id: non_empty($found.vpc_config().and_then(|vpc| vpc.vpc_id())),
            state: word($found.state(), "Active"),
            state_reason: non_empty($found.state_reason()),
            update_status: $found.last_update_status().map(|status| status.as_str().to_owned()),
            update_reason: non_empty($found.last_update_status_reason()).map(|reason| match $found
                .last_update_status_reason_code()
            {
                Some(code) => format!("{reason} ({code})"),
                None => reason,
            }),
            code_sha256: text($found.code_sha256()).into(),
            architecture: word($found.architectures().first(), "x86_64"),
            ..Function::default()
        }
    };
}

pub fn published(found: &PublishVersionOutput) -> Function {
    summary!(found)
}

pub fn updated(found: &UpdateFunctionCodeOutput) -> Function {
    summary!(found)
}

pub fn configuration(found: &FunctionConfiguration) -> Function {
    Function { settings: settings(found), ..summary!(found) }
}

pub fn function(found: GetFunctionOutput) -> Option<Function> {
    let mut function = configuration(found.configuration()?);
    let reserved =
        found.concurrency().and_then(|concurrency| concurrency.reserved_concurrent_executions());
    function.settings.push(Setting::ReservedConcurrentExecutions(reserved));
    if let Some(code) = found.code() {
        function.image = non_empty(code.resolved_image_uri()).or(non_empty(code.image_uri()));
        function.code_url = non_empty(code.location()).map(Secret::from);
        function.source_kms_key_arn = non_empty(code.source_kms_key_arn());
        function.referenced_object = code.resolved_s3_object().map(|object| ObjectRef {
            bucket: text(object.s3_bucket()),
            key: text(object.s3_key()),
            version: non_empty(object.s3_object_version()),
        });
    }
    function.tags = found.tags_error.is_none().then(|| found.tags.into_iter().flatten().collect());
    Some(function)
}

fn settings(found: &FunctionConfiguration) -> Vec<Setting> {
    let vpc = found.vpc_config().map(|vpc| VpcConfig {
        subnet_ids: vpc.subnet_ids().iter().cloned().collect(),
        security_group_ids: vpc.security_group_ids().iter().cloned().collect(),
        ipv6_allowed_for_dual_stack: vpc.ipv6_allowed_for_dual_stack().unwrap_or_default(),
    });
    let file_systems = found.file_system_configs().iter().map(|mounted| FileSystem {
        arn: mounted.arn().to_owned(),
        local_mount_path: mounted.local_mount_path().to_owned(),
    });
    let mut settings = vec![
        Setting::Description(text(found.description())),
        Setting::Handler(text(found.handler())),
        Setting::Runtime(word(found.runtime(), "")),
        Setting::MemorySize(found.memory_size().unwrap_or(128)),
        Setting::Timeout(found.timeout().unwrap_or(3)),
        Setting::EphemeralStorage(found.ephemeral_storage().map_or(512, |storage| storage.size())),
        Setting::KmsKeyArn(text(found.kms_key_arn())),
        Setting::DeadLetterConfig(text(
            found.dead_letter_config().and_then(|config| config.target_arn()),
        )),
        Setting::TracingConfig(word(
            found.tracing_config().and_then(|config| config.mode()),
            "PassThrough",
        )),
        Setting::SnapStart(word(found.snap_start().and_then(|config| config.apply_on()), "None")),
        Setting::Layers(found.layers().iter().map(|layer| text(layer.arn())).collect()),
        Setting::VpcConfig(vpc.unwrap_or_default()),
        Setting::FileSystemConfigs(file_systems.collect()),
        Setting::LoggingConfig(logging(found)),
    ];
    // An error stands in place of the value, which is then unknown, not empty.
    let environment = found.environment();
    if environment.is_none_or(|environment| environment.error().is_none()) {
        let variables =
            environment.and_then(|environment| environment.variables()).into_iter().flatten();
        settings.push(Setting::Environment(
            variables.map(|(name, value)| (name.clone(), value.as_str().into())).collect(),
        ));
    }
    let image = found.image_config_response();
    if image.is_none_or(|image| image.error().is_none()) {
        let config = image.and_then(|image| image.image_config()).map(|config| ImageConfig {
            entry_point: config.entry_point().to_vec(),
            command: config.command().to_vec(),
            working_directory: text(config.working_directory()),
        });
        settings.push(Setting::ImageConfig(config.unwrap_or_default()));
    }
    settings
}

fn logging(found: &FunctionConfiguration) -> LoggingConfig {
    let config = found.logging_config();
    let format = word(config.and_then(|config| config.log_format()), "Text");
    let has_levels = format == "JSON";
    let own_group = || format!("/aws/lambda/{}", text(found.function_name()));
    LoggingConfig {
        group: non_empty(config.and_then(|config| config.log_group())).unwrap_or_else(own_group),
        application_level: has_levels
            .then(|| word(config.and_then(|config| config.application_log_level()), "INFO")),
        system_level: has_levels
            .then(|| word(config.and_then(|config| config.system_log_level()), "INFO")),
        format,
    }
}

pub fn routing(version: Option<&str>, config: Option<&AliasRoutingConfiguration>) -> Routing {
    let weights = config.and_then(|config| config.additional_version_weights());
    let extra = weights
        .and_then(|weights| weights.iter().next())
        .map(|(version, share)| (version.clone(), *share));
    Routing { version: text(version), extra }
}

pub async fn separate_setting(lambda: &Client, name: &str, like: &Setting) -> Result<Setting> {
    Ok(match like {
        Setting::RecursiveLoop(_) => {
            let found = lambda.get_function_recursion_config().function_name(name).send().await;
            Setting::RecursiveLoop(word(
                found.called("GetFunctionRecursionConfig")?.recursive_loop(),
                "Terminate",
            ))
        }
        Setting::RuntimeManagementConfig(_) => {
            let found = lambda.get_runtime_management_config().function_name(name).send().await;
            let found = found.called("GetRuntimeManagementConfig")?;
            Setting::RuntimeManagementConfig(RuntimeManagement {
                update_runtime_on: word(found.update_runtime_on(), "Auto"),
                runtime_version_arn: non_empty(found.runtime_version_arn()),
            })
        }
        Setting::CodeSigningConfigArn(_) => {
            let found = lambda.get_function_code_signing_config().function_name(name).send().await;
            let found = found.called("GetFunctionCodeSigningConfig").optional()?;
            Setting::CodeSigningConfigArn(
                found.map(|found| found.code_signing_config_arn).unwrap_or_default(),
            )
        }
        other => return Err(super::write::has_no_call(other)),
    })
}
