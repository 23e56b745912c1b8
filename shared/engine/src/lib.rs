//! The deployment state machine, settle and reconcile.
//!
//! Every trigger means the same: advance this target from what its journal and AWS say now.

mod adopt;
mod bypass;
mod catch_up;
mod cleanup;
mod commands;
mod context;
mod deployment;
mod drift;
mod drops;
mod error;
mod facts;
mod follow;
mod observe;
mod operation;
mod pass;
mod planning;
mod releases;
mod repair;
mod session;
mod settle;
mod standalone;
mod status;
mod swap;
mod sweep;

use hotdrop_cloud::Cloud;
use hotdrop_protocol::{command::Wake, report::Failure};
use hotdrop_provider::Providers;
use hotdrop_store::Store;

pub use crate::{
    commands::diff, drops::BUILD_TARGET_VARIABLE, error::Error, observe::METRICS_TARGET,
};

type Result<T> = std::result::Result<T, Error>;

/// Where one deployer lives.
#[derive(Clone, Debug)]
pub struct Installation {
    /// The name of its own stack.
    pub name: String,
    pub partition: String,
    pub region: String,
    pub account: String,
    pub drop_bucket: String,
    pub state_bucket: String,
    /// For stacks that have no role of their own.
    pub execution_role: String,
}

/// The endings of the names of a deployer's functions.
const HANDLERS: [&str; 6] = ["upload", "stack-event", "schedule", "wake", "invoke", "provider"];

impl Installation {
    fn provider_service_token(&self) -> String {
        let Self { partition, region, account, name, .. } = self;
        format!("arn:{partition}:lambda:{region}:{account}:function:{name}-provider:live")
    }

    /// A template chooses its provider, and must not have the deployer call itself.
    fn check_provider(&self, provider: &str) -> std::result::Result<(), Failure> {
        let own =
            |part: &str| HANDLERS.iter().any(|handler| part == format!("{}-{handler}", self.name));
        if provider.split(':').any(own) {
            return Err(Failure::new(
                "forbidden_reference",
                "`Provider` names one of the deployer's own functions",
            ));
        }
        Ok(())
    }

    /// The form in which CloudFormation takes a template's place.
    fn url(&self, bucket: &str, key: &str) -> String {
        let suffix = hotdrop_cloud::url_suffix(&self.partition);
        format!("https://s3.{}.{suffix}/{bucket}/{key}", self.region)
    }
}

/// Why a target is looked at. It is only a hint: what happens follows from the state.
#[derive(Clone, Debug)]
pub enum Trigger {
    Upload,
    StackEvent,
    Wake(Wake),
}

pub struct Deployer {
    cloud: Cloud,
    installation: Installation,
    store: Store,
    providers: Providers,
}

impl Deployer {
    pub fn new(cloud: Cloud, installation: Installation) -> Self {
        let store = Store::new(cloud.clone(), installation.state_bucket.clone());
        let guard = installation.clone();
        let providers =
            Providers::new(cloud.clone(), store.clone(), move |arn| guard.check_provider(arn));
        Self { cloud, installation, store, providers }
    }

    pub fn providers(&self) -> &Providers {
        &self.providers
    }

    pub fn installation(&self) -> &Installation {
        &self.installation
    }
}
