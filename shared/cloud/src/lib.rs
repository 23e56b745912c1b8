//! The calls that hotdrop makes to AWS, as traits over plain data.
//!
//! `hotdrop-aws` implements them with the SDK, and the simulation with a model. So the store and the
//! engine build in seconds, and the simulation runs the very code that ships.

pub mod apis;
pub mod builds;
mod error;
pub mod functions;
pub mod objects;
pub mod resources;
pub mod services;
pub mod stacks;
pub mod state_machines;

use std::sync::Arc;

pub use error::{CloudError, ErrorKind, Result};
pub use hotdrop_protocol::partition::url_suffix;

#[derive(Clone)]
pub struct Cloud {
    pub objects: Arc<dyn objects::Objects>,
    pub functions: Arc<dyn functions::Functions>,
    pub stacks: Arc<dyn stacks::Stacks>,
    pub builds: Arc<dyn builds::Builds>,
    pub state_machines: Arc<dyn state_machines::StateMachines>,
    pub resources: Arc<dyn resources::Resources>,
    pub apis: Arc<dyn apis::Apis>,
    pub lookups: Arc<dyn services::Lookups>,
    pub signals: Arc<dyn services::Signals>,
    pub clock: Arc<dyn services::Clock>,
}

/// The fields of an ARN, in any partition.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Arn<'a> {
    pub partition: &'a str,
    pub region: &'a str,
    pub account: &'a str,
    pub resource: &'a str,
}

impl<'a> Arn<'a> {
    pub fn parse(text: &'a str) -> Option<Self> {
        match text.splitn(6, ':').collect::<Vec<_>>()[..] {
            ["arn", partition, _, region, account, resource] => {
                Some(Self { partition, region, account, resource })
            }
            _ => None,
        }
    }
}

/// Returns an object's URL, in the form that CloudFormation takes for a template.
pub fn object_url(partition: &str, region: &str, bucket: &str, key: &str) -> String {
    format!("https://s3.{region}.{}/{bucket}/{key}", url_suffix(partition))
}
