//! A definition in the terms of the shared function model.

use hotdrop_protocol::function::{self, FileSystem, Setting};

use crate::{ApplicationLogLevel, ApplyOn, Definition, LogFormat, SystemLogLevel, TracingMode};

pub(crate) const MEMORY_SIZE: i32 = 128;
pub(crate) const TIMEOUT: i32 = 3;
pub(crate) const EPHEMERAL_STORAGE: i32 = 512;

pub(crate) fn default_log_group(function_name: &str) -> String {
    format!("/aws/lambda/{function_name}")
}

impl Definition {
    /// Every setting that a definition governs, with the defaults filled in as Lambda reads them back.
    pub fn settings(&self, function_name: &str) -> Vec<Setting> {
        let storage = self.ephemeral_storage.as_ref().map(|storage| storage.size);
        let dead_letters = self.dead_letter_config.as_ref().map(|it| it.target_arn.clone());
        let tracing = self.tracing_config.as_ref().map_or(TracingMode::PassThrough, |it| it.mode);
        let snap_start = self.snap_start.as_ref().map_or(ApplyOn::None, |it| it.apply_on);
        let file_systems = self
            .file_system_config
            .iter()
            .cloned()
            .map(|mount| FileSystem { arn: mount.arn, local_mount_path: mount.local_mount_path });
        let mut settings = vec![
            Setting::Description(self.description.clone()),
            Setting::MemorySize(self.memory_size.unwrap_or(MEMORY_SIZE)),
            Setting::Timeout(self.timeout.unwrap_or(TIMEOUT)),
            Setting::EphemeralStorage(storage.unwrap_or(EPHEMERAL_STORAGE)),
            Setting::KmsKeyArn(self.kms_key_arn.clone()),
            Setting::DeadLetterConfig(dead_letters.unwrap_or_default()),
            Setting::TracingConfig(tracing.as_str().to_owned()),
            Setting::SnapStart(snap_start.as_str().to_owned()),
            Setting::Layers(self.layers.clone()),
            Setting::Environment(self.environment.variables.clone()),
            Setting::VpcConfig(self.vpc()),
            Setting::FileSystemConfigs(file_systems.collect()),
            Setting::LoggingConfig(self.logging(function_name)),
            Setting::ReservedConcurrentExecutions(
                self.reserved_concurrent_executions.filter(|limit| *limit >= 0),
            ),
        ];
        settings.extend(self.handler.clone().map(Setting::Handler));
        settings.extend(self.runtime.clone().map(Setting::Runtime));
        settings.extend(self.is_image().then(|| Setting::ImageConfig(self.image())));
        settings
    }

    fn vpc(&self) -> function::VpcConfig {
        let vpc = self.vpc_config.clone().filter(|vpc| !vpc.subnet_ids.is_empty());
        let vpc = vpc.unwrap_or_default();
        function::VpcConfig {
            subnet_ids: vpc.subnet_ids,
            security_group_ids: vpc.security_group_ids,
            ipv6_allowed_for_dual_stack: vpc.ipv6_allowed_for_dual_stack,
        }
    }

    fn logging(&self, function_name: &str) -> function::LoggingConfig {
        let logging = self.logging_config.clone().unwrap_or_default();
        let format = logging.log_format.unwrap_or(LogFormat::Text);
        let level = |level: &str| (format == LogFormat::Json).then(|| level.to_owned());
        let application = logging.application_log_level.unwrap_or(ApplicationLogLevel::Info);
        function::LoggingConfig {
            format: format.as_str().to_owned(),
            group: logging.log_group.unwrap_or_else(|| default_log_group(function_name)),
            application_level: level(application.as_str()),
            system_level: level(logging.system_log_level.unwrap_or(SystemLogLevel::Info).as_str()),
        }
    }

    fn image(&self) -> function::ImageConfig {
        let image = self.image_config.clone().unwrap_or_default();
        function::ImageConfig {
            entry_point: image.entry_point,
            command: image.command,
            working_directory: image.working_directory,
        }
    }
}
