//! What crosses a boundary: targets, drops, releases, policy, commands and reports.
//!
//! These types are serialised into buckets and replies, so their field names are promises.

pub mod access;
pub mod app;
pub mod build;
pub mod canary;
pub mod command;
pub mod drop_key;
mod error_code;
pub mod function;
pub mod handler;
mod ids;
pub mod meta;
pub mod nudge;
pub mod partition;
pub mod plan;
pub mod policy;
mod policy_values;
pub mod provider;
pub mod release;
pub mod report;
pub mod runtime;
mod secret;
pub mod selftest;
mod target;

pub use error_code::ErrorCode;
pub use ids::{CodeHash, DeploymentId, ReleaseId, ResourcePath, VersionArn};
pub use secret::{Secret, SecretMap, mask};
pub use target::{InvalidTarget, Target};
