//! One deployer: where it lives, and what holds for it as a target.

use std::{num::NonZeroU8, time::Duration};

use hotdrop_protocol::{
    ErrorCode, Target,
    command::Wake,
    handler::{BUILD, Handler, PACKAGE_KEY, PACKAGE_SHA256},
    policy::{Period, Policy, PolicyFile, Probe, RoleArn, Strategy},
    release::ObjectRef,
    report::Failure,
    selftest,
};
use wildmatch::WildMatch;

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
    /// Patterns of the optional types that its rights let it hotswap.
    pub hotswap_types: Vec<String>,
}

impl Installation {
    /// The name of a target's stack.
    pub(crate) fn stack_of<'a>(&'a self, target: &'a Target) -> &'a str {
        if *target == Target::Deployer { &self.name } else { target.name() }
    }

    pub(crate) fn policy_of(&self, target: &Target, file: &PolicyFile) -> Policy {
        match target {
            Target::Deployer => deployer_policy(file, self),
            Target::Stack(name) if selftest::is_name(name) => {
                selftest::policy(file.resolve(target))
            }
            _ => file.resolve(target),
        }
    }

    /// Whether a deployer of this name has made that role for users' stacks, now or earlier.
    pub(crate) fn has_made_execution_role(&self, arn: &str) -> bool {
        let Self { partition, account, name, .. } = self;
        let Some(rest) =
            arn.strip_prefix(&format!("arn:{partition}:iam::{account}:role/hotdrop/{name}/"))
        else {
            return false;
        };
        !rest.contains('/')
    }

    pub(crate) fn function_of(&self, handler: Handler) -> String {
        format!("{}-{}", self.name, handler.name())
    }

    pub(crate) fn provider_service_token(&self) -> String {
        let Self { partition, region, account, .. } = self;
        let function = self.function_of(Handler::Provider);
        format!("arn:{partition}:lambda:{region}:{account}:function:{function}:live")
    }

    /// A template chooses its provider, and must not have the deployer call itself.
    pub(crate) fn check_provider(&self, provider: &str) -> std::result::Result<(), Failure> {
        let is_handler =
            |part: &str| Handler::ALL.iter().any(|handler| part == self.function_of(*handler));
        if provider.split(':').any(is_handler) {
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

    pub(crate) fn may_hotswap(&self, resource_type: &str) -> bool {
        self.hotswap_types.iter().any(|pattern| WildMatch::new(pattern).matches(resource_type))
    }

    /// Names the current version of a key in the drop bucket.
    pub(crate) fn drop_object(&self, key: String) -> ObjectRef {
        ObjectRef { bucket: self.drop_bucket.clone(), key, version: None }
    }

    pub(crate) fn url(&self, bucket: &str, key: &str) -> String {
        hotdrop_cloud::object_url(&self.partition, &self.region, bucket, key)
    }
}

/// The parameters of the deployer's stack that say which build it runs.
pub const BUILD_PARAMETERS: [&str; 3] = [PACKAGE_KEY, PACKAGE_SHA256, BUILD];

/// The stack that holds the role with which CloudFormation changes a deployer's own.
pub fn self_role_stack(deployer: &str) -> String {
    format!("{deployer}-self-deploy-role")
}

/// Returns the policy for the deployer itself. Rules that are meant for users' stacks must neither
/// lock it out nor bypass its probes.
fn deployer_policy(file: &PolicyFile, installation: &Installation) -> Policy {
    let Installation { partition, account, name, region, .. } = installation;
    let installed =
        format!("arn:{partition}:iam::{account}:role/hotdrop/{name}/self/{name}-self-{region}");
    let by_name = file.targets.iter().filter(|entry| entry.pattern == Target::Deployer.name());
    let role = by_name.filter_map(|entry| entry.execution_role.clone()).next_back().flatten();
    let policy = file.resolve(&Target::Deployer);
    Policy {
        execution_role: role.or(Some(RoleArn(installed))),
        strategy: match policy.strategy {
            Strategy::ChangeSet | Strategy::AppendOnly | Strategy::Auto => Strategy::Auto,
            Strategy::HotswapOnly => Strategy::HotswapOnly,
        },
        probes: Handler::ALL
            .map(|one| {
                (
                    one.logical_id("Function").into(),
                    deployer_probe(Handler::check_event(), one.check_reply()),
                )
            })
            .into(),
        ..policy
    }
}

pub fn deployer_probe(payload: serde_json::Value, expect: serde_json::Value) -> Probe {
    Probe {
        payload,
        expect: Some(expect),
        timeout: Some(Period(Duration::from_secs(20))),
        delay: Some(Period(Duration::ZERO)),
        // A check makes calls of its own, any of which can fail by chance.
        attempts: NonZeroU8::new(2),
    }
}

/// Where, in the state bucket, the upload of a proof is answered.
pub fn proof_answer(token: u64) -> String {
    format!("transient/proof/{token}")
}

/// Makes a wake-up that does nothing. It names the deployer's stack as an ordinary target, under
/// which nothing is ever deployed.
pub fn idle_wake(installation: &Installation) -> Wake {
    Wake::of(Target::Stack(installation.name.clone()))
}
