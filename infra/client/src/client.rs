//! Finds the credentials, and the installed deployer.

use std::{sync::Arc, time::Duration};

use aws_config::{profile::ProfileFileCredentialsProvider, provider_config::ProviderConfig};
use aws_sdk_lambda::config::SharedCredentialsProvider;
use hotdrop_aws::Aws;
use hotdrop_cloud::{
    Arn,
    stacks::{Stack, Stacks},
};
use hotdrop_protocol::{ErrorCode, app::APPS_OUTPUT, release::ObjectRef};

use crate::{Error, Progress, Result};

/// Which deployer to reach, and how.
#[derive(Clone, Debug)]
pub struct Settings {
    /// The name of the deployer's stack.
    pub name: String,
    pub region: Option<String>,
    pub profile: Option<String>,
    /// How long to follow one deployment or settle. `None` follows it to its end.
    pub timeout: Option<Duration>,
}

impl Settings {
    /// The SDK's clients for this profile and region. No deployer needs to be installed.
    pub async fn aws(&self) -> Result<Aws> {
        let mut config =
            hotdrop_aws::load_config(self.profile.as_deref(), self.region.clone()).await;
        // For the AWS CLI `--profile` outranks keys in the environment, and for the SDK it does not.
        let has_keys = std::env::var_os("AWS_ACCESS_KEY_ID").is_some_and(|key| !key.is_empty());
        if has_keys && let Some(profile) = &self.profile {
            let credentials = ProfileFileCredentialsProvider::builder()
                .configure(&ProviderConfig::without_region().with_region(config.region().cloned()))
                .profile_name(profile)
                .build();
            let credentials = SharedCredentialsProvider::new(credentials);
            config = config.into_builder().credentials_provider(credentials).build();
        }
        let aws = Aws::new(config, None);
        if aws.region().is_none() {
            return Err(Error::new(ErrorCode::NoRegion, "no AWS region is set")
                .with_hint("pass `--region`, set `AWS_REGION`, or run `aws configure`"));
        }
        Ok(aws)
    }
}

/// A connection to one installed deployer.
pub struct Client {
    pub aws: Aws,
    /// The deployer's stack, as it was when the client connected.
    pub stack: Stack,
    pub drop_bucket: String,
    pub(crate) invoke_function: String,
    pub(crate) timeout: Option<Duration>,
    pub(crate) progress: Arc<dyn Progress>,
}

impl Client {
    pub async fn connect(settings: &Settings, progress: Arc<dyn Progress>) -> Result<Self> {
        let aws = settings.aws().await?;
        let stack = aws.describe(&settings.name).await?.unwrap_or_default();
        let output = |name: &str| {
            let value = stack.outputs.get(name).cloned();
            value.ok_or_else(|| Error::not_installed(&settings.name, &aws))
        };
        let drop_bucket = output("DropBucket")?;
        let invoke_function = output("InvokeFunction")?;
        Ok(Self { aws, stack, drop_bucket, invoke_function, timeout: settings.timeout, progress })
    }

    pub fn region(&self) -> &str {
        self.aws.region().unwrap_or_default()
    }

    /// The partition, region and account that the deployer is in.
    pub fn place(&self) -> Result<Arn<'_>> {
        place_of(&self.stack)
    }

    /// Apps and promotion came in one release. `task` ends the sentence "it is too old to".
    pub fn require_apps(&self, task: &str) -> Result<()> {
        if self.stack.outputs.contains_key(APPS_OUTPUT) {
            return Ok(());
        }
        let message =
            format!("the deployer {:?} in {} is too old to {task}", self.stack.name, self.region());
        Err(Error::new(ErrorCode::NotInstalled, message).with_hint("`hotdrop install` upgrades it"))
    }

    pub(crate) fn in_drop_bucket(&self, key: String) -> ObjectRef {
        ObjectRef { bucket: self.drop_bucket.clone(), key, version: None }
    }
}

/// The partition, region and account that a stack is in.
pub fn place_of(stack: &Stack) -> Result<Arn<'_>> {
    Arn::parse(&stack.id)
        .ok_or_else(|| Error::new(ErrorCode::AwsError, format!("{:?} is no stack's ARN", stack.id)))
}
