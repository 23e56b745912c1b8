//! `function.yaml`: a function that has no stack, in the attribute names of Terraform's
//! `aws_lambda_function`.
//!
//! A [`Definition`] turns into the equivalent CloudFormation template, so that one planner serves
//! stacks and standalone functions. That template is only ever evaluated, never deployed.

mod blocks;
mod collections;
mod definition;
mod error;
mod live;
mod settings;
mod template;
mod validate;

pub use blocks::{
    ApplicationLogLevel, ApplyOn, Architecture, DeadLetterConfig, EphemeralStorage,
    FileSystemConfig, ImageConfig, LogFormat, LoggingConfig, PackageType, SnapStart,
    SystemLogLevel, TracingConfig, TracingMode, VpcConfig,
};
pub use collections::{Aliases, Environment};
pub use definition::{Definition, NamedCode};
pub use error::{Error, HashMismatch};
pub use template::alias_id;
