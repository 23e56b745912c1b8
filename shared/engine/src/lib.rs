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
mod known_aliases;
mod observe;
mod old_versions;
mod operation;
mod own;
mod pass;
mod planning;
mod published;
mod releases;
mod repair;
mod revert;
mod right_code;
mod session;
mod settle;
mod spacers;
mod stand_ins;
mod standalone;
mod status;
mod swap;
mod swapping;
mod sweep;
mod view;

use hotdrop_cloud::Cloud;
use hotdrop_protocol::{
    ErrorCode, Target,
    command::Wake,
    handler::Handler,
    policy::{Policy, PolicyFile},
    report::Failure,
};
use hotdrop_provider::Providers;
use hotdrop_store::Store;
use wildmatch::WildMatch;

pub use crate::{
    commands::diff,
    drops::BUILD_TARGET_VARIABLE,
    error::Error,
    observe::METRICS_TARGET,
    own::{expand_own_template, self_role_stack},
    releases::ReleaseCache,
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
    /// Patterns of the ARNs that a template may name as a `Provider`.
    pub providers: Vec<String>,
}

impl Installation {
    /// The name of a target's stack.
    fn stack_of<'a>(&'a self, target: &'a Target) -> &'a str {
        if *target == Target::Own { &self.name } else { target.name() }
    }

    fn policy_of(&self, target: &Target, file: &PolicyFile) -> Policy {
        if *target == Target::Own { own::policy(file, self) } else { file.resolve(target) }
    }

    fn function_of(&self, handler: Handler) -> String {
        format!("{}-{}", self.name, handler.name())
    }

    fn provider_service_token(&self) -> String {
        let Self { partition, region, account, .. } = self;
        let function = self.function_of(Handler::Provider);
        format!("arn:{partition}:lambda:{region}:{account}:function:{function}:live")
    }

    /// A template chooses its provider, and must not have the deployer call itself.
    fn check_provider(&self, provider: &str) -> std::result::Result<(), Failure> {
        let own =
            |part: &str| Handler::ALL.iter().any(|handler| part == self.function_of(*handler));
        if provider.split(':').any(own) {
            return Err(Failure::new(
                ErrorCode::ForbiddenReference,
                "`Provider` names one of the deployer's own functions",
            ));
        }
        if !self.providers.iter().any(|pattern| WildMatch::new(pattern).matches(provider)) {
            let message =
                "`Provider` names a function that `hotdrop install --providers` does not allow";
            return Err(Failure::new(ErrorCode::ForbiddenReference, message));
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
    releases: ReleaseCache,
}

impl Deployer {
    pub fn new(cloud: Cloud, installation: Installation) -> Self {
        let store = Store::new(cloud.clone(), installation.state_bucket.clone());
        let guard = installation.clone();
        let providers =
            Providers::new(cloud.clone(), store.clone(), move |arn| guard.check_provider(arn));
        Self { cloud, installation, store, providers, releases: ReleaseCache::default() }
    }

    /// Starts from the releases that another has evaluated, as if it ran in the same process.
    pub fn with_releases(self, releases: ReleaseCache) -> Self {
        Self { releases, ..self }
    }

    pub fn providers(&self) -> &Providers {
        &self.providers
    }

    pub fn installation(&self) -> &Installation {
        &self.installation
    }
}
