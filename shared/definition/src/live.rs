//! The definition of a function that exists, for `import`.

use std::collections::BTreeMap;

use hotdrop_protocol::function::{self, Setting};

use crate::{
    Aliases, ApplicationLogLevel, ApplyOn, Architecture, DeadLetterConfig, Definition,
    EphemeralStorage, FileSystemConfig, ImageConfig, LogFormat, LoggingConfig, SnapStart,
    SystemLogLevel, TracingConfig, TracingMode, VpcConfig,
    settings::{EPHEMERAL_STORAGE, MEMORY_SIZE, TIMEOUT, default_log_group},
};

impl Definition {
    /// Leaves out defaults and AWS's own tags. Only [`named`](Self::named) can tell the default log group.
    pub fn of_live(
        role: &str,
        architecture: &str,
        image: Option<&str>,
        settings: &[Setting],
        mut tags: BTreeMap<String, String>,
        aliases: Vec<String>,
        publish: bool,
    ) -> Self {
        tags.retain(|key, _| !key.starts_with("aws:"));
        let architecture = unless(Architecture::named(architecture), Architecture::X86_64);
        let mut definition = Self {
            role: role.to_owned(),
            architectures: architecture.into_iter().collect(),
            image_uri: image.map(str::to_owned),
            tags,
            aliases: Aliases(aliases.into_iter().collect()),
            publish,
            ..Self::default()
        };
        settings.iter().cloned().for_each(|setting| definition.take(setting));
        definition
    }

    /// Writes `function_name`, and leaves out the log group if it is that function's default.
    pub fn named(mut self, function_name: &str) -> Self {
        let logging = self.logging_config.map(|logging| LoggingConfig {
            log_group: unless(logging.log_group, default_log_group(function_name)),
            ..logging
        });
        self.logging_config = unless(logging, LoggingConfig::default());
        Self { function_name: Some(function_name.to_owned()), ..self }
    }

    fn take(&mut self, setting: Setting) {
        match setting {
            Setting::Description(text) => self.description = text,
            Setting::Handler(handler) => self.handler = filled(handler),
            Setting::Runtime(runtime) => self.runtime = filled(runtime),
            Setting::MemorySize(size) => self.memory_size = unless(Some(size), MEMORY_SIZE),
            Setting::Timeout(seconds) => self.timeout = unless(Some(seconds), TIMEOUT),
            Setting::EphemeralStorage(size) => {
                self.ephemeral_storage =
                    (size != EPHEMERAL_STORAGE).then_some(EphemeralStorage { size });
            }
            Setting::KmsKeyArn(arn) => self.kms_key_arn = arn,
            Setting::DeadLetterConfig(arn) => {
                self.dead_letter_config =
                    filled(arn).map(|target_arn| DeadLetterConfig { target_arn });
            }
            Setting::TracingConfig(mode) => {
                let mode = unless(TracingMode::named(&mode), TracingMode::PassThrough);
                self.tracing_config = mode.map(|mode| TracingConfig { mode });
            }
            Setting::SnapStart(apply_on) => {
                let apply_on = unless(ApplyOn::named(&apply_on), ApplyOn::None);
                self.snap_start = apply_on.map(|apply_on| SnapStart { apply_on });
            }
            Setting::Layers(arns) => self.layers = arns,
            Setting::Environment(variables) => self.environment.variables = variables,
            Setting::VpcConfig(vpc) => {
                self.vpc_config = (!vpc.subnet_ids.is_empty()).then_some(VpcConfig {
                    subnet_ids: vpc.subnet_ids,
                    security_group_ids: vpc.security_group_ids,
                    ipv6_allowed_for_dual_stack: vpc.ipv6_allowed_for_dual_stack,
                });
            }
            // Lambda mounts one at most.
            Setting::FileSystemConfigs(mounts) => {
                self.file_system_config = mounts.into_iter().next().map(|mount| FileSystemConfig {
                    arn: mount.arn,
                    local_mount_path: mount.local_mount_path,
                });
            }
            Setting::ImageConfig(image) => {
                self.image_config = filled(ImageConfig {
                    entry_point: image.entry_point,
                    command: image.command,
                    working_directory: image.working_directory,
                });
            }
            Setting::LoggingConfig(live) => self.logging_config = filled(logging(live)),
            Setting::ReservedConcurrentExecutions(limit) => {
                self.reserved_concurrent_executions = limit;
            }
            // A definition does not govern these.
            Setting::RecursiveLoop(_)
            | Setting::RuntimeManagementConfig(_)
            | Setting::CodeSigningConfigArn(_) => {}
        }
    }
}

fn logging(live: function::LoggingConfig) -> LoggingConfig {
    let application = live.application_level.as_deref().and_then(ApplicationLogLevel::named);
    let system = live.system_level.as_deref().and_then(SystemLogLevel::named);
    LoggingConfig {
        log_format: unless(LogFormat::named(&live.format), LogFormat::Text),
        log_group: filled(live.group),
        application_log_level: unless(application, ApplicationLogLevel::Info),
        system_log_level: unless(system, SystemLogLevel::Info),
    }
}

fn unless<T: PartialEq>(value: Option<T>, default: T) -> Option<T> {
    value.filter(|value| *value != default)
}

fn filled<T: Default + PartialEq>(value: T) -> Option<T> {
    unless(Some(value), T::default())
}
