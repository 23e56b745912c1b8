//! Resource types that users' own functions manage. `docs/providers.md` is the manual.
//!
//! CloudFormation ([`Providers::handle`]) and hotswaps ([`Update::apply`]) work from one stored
//! record per resource, and never from CloudFormation's idea of the old properties. That is why a
//! settle does not repeat a hotswap, and why a rollback undoes only what was begun.

pub mod adapter;
mod attributes;
mod claim;
mod client;
mod custom_resource;
mod declaration;
mod error;
mod handle;
mod hotswap;
mod lifecycle;
mod record;
pub mod wire;

use std::sync::Arc;

use hotdrop_cloud::Cloud;
pub use hotdrop_protocol::provider::{Preview, Properties};
use hotdrop_protocol::report::Failure;
use hotdrop_store::Store;

pub use crate::{
    attributes::Attributes,
    custom_resource::{
        CustomResourceRequest, CustomResourceResponse, LARGEST_RESPONSE, RequestType, Status,
    },
    error::ProviderError,
    hotswap::{Drift, Update},
};

type Result<T> = std::result::Result<T, ProviderError>;
type Guard = dyn Fn(&str) -> std::result::Result<(), Failure> + Send + Sync;

#[derive(Clone)]
pub struct Providers {
    cloud: Cloud,
    store: Store,
    guard: Arc<Guard>,
}

impl Providers {
    /// `guard` sees a provider's ARN before each call. A template chooses that ARN, so the guard
    /// is all that keeps it from borrowing the deployer's right to invoke.
    pub fn new(
        cloud: Cloud,
        store: Store,
        guard: impl Fn(&str) -> std::result::Result<(), Failure> + Send + Sync + 'static,
    ) -> Self {
        Self { cloud, store, guard: Arc::new(guard) }
    }
}
