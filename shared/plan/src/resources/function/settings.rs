//! The settings that Lambda updates in place. A property that is absent reads as its reset.

use hotdrop_evaluate::Value;
use hotdrop_protocol::function::{
    FileSystem, ImageConfig, LoggingConfig, RuntimeManagement, Setting, VpcConfig,
};

use crate::{
    resolver::Gap,
    resources::shape::{items, members, optional_integer, optional_text, text, text_or, texts},
};

/// Makes a setting from a known value and the function's name.
pub type Reader = fn(&Value, &str) -> Result<Setting, Gap>;

pub const READERS: &[(&str, Reader)] = &[
    ("Description", |value, _| text_or(value, "").map(Setting::Description)),
    ("Handler", |value, _| text(value).map(Setting::Handler)),
    ("Runtime", |value, _| text(value).map(Setting::Runtime)),
    ("MemorySize", |value, _| Ok(Setting::MemorySize(optional_integer(value)?.unwrap_or(128)))),
    ("Timeout", |value, _| Ok(Setting::Timeout(optional_integer(value)?.unwrap_or(3)))),
    ("EphemeralStorage", ephemeral_storage),
    ("KmsKeyArn", |value, _| text_or(value, "").map(Setting::KmsKeyArn)),
    ("DeadLetterConfig", |value, _| only(value, "TargetArn", "").map(Setting::DeadLetterConfig)),
    ("TracingConfig", |value, _| only(value, "Mode", "PassThrough").map(Setting::TracingConfig)),
    ("SnapStart", |value, _| only(value, "ApplyOn", "None").map(Setting::SnapStart)),
    ("VpcConfig", vpc),
    ("FileSystemConfigs", file_systems),
    ("ImageConfig", image),
    ("LoggingConfig", logging),
    ("ReservedConcurrentExecutions", |value, _| {
        optional_integer(value).map(Setting::ReservedConcurrentExecutions)
    }),
    ("RecursiveLoop", |value, _| text_or(value, "Terminate").map(Setting::RecursiveLoop)),
    ("RuntimeManagementConfig", runtime_management),
    ("CodeSigningConfigArn", |value, _| text_or(value, "").map(Setting::CodeSigningConfigArn)),
];

pub fn reader(property: &str) -> Option<Reader> {
    READERS.iter().find(|(name, _)| *name == property).map(|(_, read)| *read)
}

fn only(value: &Value, member: &str, default: &str) -> Result<String, Gap> {
    let [member] = members(value, [member])?;
    text_or(member, default)
}

fn ephemeral_storage(value: &Value, _: &str) -> Result<Setting, Gap> {
    let [size] = members(value, ["Size"])?;
    Ok(Setting::EphemeralStorage(optional_integer(size)?.unwrap_or(512)))
}

fn vpc(value: &Value, _: &str) -> Result<Setting, Gap> {
    let [subnets, groups, ipv6] =
        members(value, ["SubnetIds", "SecurityGroupIds", "Ipv6AllowedForDualStack"])?;
    let ipv6 = text_or(ipv6, "false")?.parse();
    Ok(Setting::VpcConfig(VpcConfig {
        subnet_ids: texts(subnets)?,
        security_group_ids: texts(groups)?,
        ipv6_allowed_for_dual_stack: ipv6
            .map_err(|_| Gap::invalid("given `true` or `false` for `Ipv6AllowedForDualStack`"))?,
    }))
}

fn file_systems(value: &Value, _: &str) -> Result<Setting, Gap> {
    let file_systems = items(value)?.iter().map(|item| {
        let [arn, mount] = members(item, ["Arn", "LocalMountPath"])?;
        Ok(FileSystem { arn: text(arn)?, local_mount_path: text(mount)? })
    });
    file_systems.collect::<Result<_, _>>().map(Setting::FileSystemConfigs)
}

fn image(value: &Value, _: &str) -> Result<Setting, Gap> {
    let [entry_point, command, directory] =
        members(value, ["EntryPoint", "Command", "WorkingDirectory"])?;
    Ok(Setting::ImageConfig(ImageConfig {
        entry_point: texts(entry_point)?,
        command: texts(command)?,
        working_directory: text_or(directory, "")?,
    }))
}

fn logging(value: &Value, function_name: &str) -> Result<Setting, Gap> {
    let [format, group, application, system] =
        members(value, ["LogFormat", "LogGroup", "ApplicationLogLevel", "SystemLogLevel"])?;
    let format = text_or(format, "Text")?;
    let level = |level: &Value| match (format.as_str(), level) {
        ("JSON", _) => text_or(level, "INFO").map(Some),
        (_, Value::Absent) => Ok(None),
        _ => Err(Gap::invalid("in the `JSON` format to have log levels")),
    };
    Ok(Setting::LoggingConfig(LoggingConfig {
        group: text_or(group, &format!("/aws/lambda/{function_name}"))?,
        application_level: level(application)?,
        system_level: level(system)?,
        format,
    }))
}

fn runtime_management(value: &Value, _: &str) -> Result<Setting, Gap> {
    let [mode, version] = members(value, ["UpdateRuntimeOn", "RuntimeVersionArn"])?;
    Ok(Setting::RuntimeManagementConfig(RuntimeManagement {
        update_runtime_on: text_or(mode, "Auto")?,
        runtime_version_arn: optional_text(version)?,
    }))
}
