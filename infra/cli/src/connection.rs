//! Finds the deployer, and talks to it.

use std::time::Duration;

use aws_config::{profile::ProfileFileCredentialsProvider, provider_config::ProviderConfig};
use aws_sdk_lambda::{
    config::{SharedCredentialsProvider, retry::RetryConfig, timeout::TimeoutConfig},
    primitives::Blob,
};
use hotdrop_aws::Aws;
use hotdrop_cloud::{
    Arn,
    stacks::{Stack, Stacks},
};
use hotdrop_protocol::{
    ErrorCode, Target, command::Command, release::ObjectRef, report::ErrorReport,
};
use serde::de::DeserializeOwned;

use crate::{
    args::Global,
    error::{Error, Result},
};

/// A little over the handler's own timeout.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(130);

pub async fn aws(global: &Global) -> Result<Aws> {
    let mut config =
        hotdrop_aws::load_config(global.profile.as_deref(), global.region.clone()).await;
    // For the AWS CLI `--profile` outranks keys in the environment, and for the SDK it does not.
    let has_keys = std::env::var_os("AWS_ACCESS_KEY_ID").is_some_and(|key| !key.is_empty());
    if let Some(profile) = global.profile.as_ref().filter(|_| has_keys) {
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

pub fn not_installed(global: &Global, aws: &Aws) -> Error {
    let (name, region) = (&global.name, aws.region().unwrap_or_default());
    Error::new(ErrorCode::NotInstalled, format!("hotdrop is not installed as {name:?} in {region}"))
        .with_hint("run `hotdrop install`, or check `--name`, `--region` and `--profile`")
}

/// An installed deployer.
pub struct Connection {
    pub aws: Aws,
    pub stack: Stack,
    pub drop_bucket: String,
    invoke_function: String,
}

impl Connection {
    pub async fn open(global: &Global) -> Result<Self> {
        let aws = aws(global).await?;
        let stack = aws.describe(&global.name).await?.unwrap_or_default();
        match (
            stack.outputs.get("DropBucket").cloned(),
            stack.outputs.get("InvokeFunction").cloned(),
        ) {
            (Some(drop_bucket), Some(invoke_function)) => {
                Ok(Self { aws, stack, drop_bucket, invoke_function })
            }
            _ => Err(not_installed(global, &aws)),
        }
    }

    pub fn place(&self) -> Result<Arn<'_>> {
        place_of(&self.stack)
    }

    pub fn dropped(&self, key: String) -> ObjectRef {
        ObjectRef { bucket: self.drop_bucket.clone(), key, version: None }
    }

    pub async fn ask<T: DeserializeOwned>(&self, command: &Command) -> Result<T> {
        let broken = |cause: &dyn std::fmt::Display| {
            Error::new(
                ErrorCode::DeployerFailed,
                format!("the deployer did not answer as it should: {cause}"),
            )
            .with_hint("`hotdrop doctor` checks it, and `hotdrop install` repairs or upgrades it")
        };
        let payload = serde_json::to_vec(command).map_err(|error| broken(&error))?;
        // Sent twice, a rollback would undo itself.
        let once =
            aws_sdk_lambda::Config::builder().retry_config(RetryConfig::disabled()).timeout_config(
                TimeoutConfig::builder().operation_attempt_timeout(ANSWER_TIMEOUT).build(),
            );
        let request = self
            .aws
            .lambda()
            .invoke()
            .function_name(&self.invoke_function)
            .payload(Blob::new(payload));
        let answer = request.customize().config_override(once).send().await;
        let answer = answer.map_err(|error| hotdrop_aws::classify("Invoke", &error))?;
        let body = answer.payload.map(Blob::into_inner).unwrap_or_default();
        if answer.function_error.is_some() {
            return Err(broken(&String::from_utf8_lossy(&body)));
        }
        if let Ok(ErrorReport { error }) = serde_json::from_slice(&body) {
            let error = Error::from(error);
            return Err(match target_of(command) {
                Some(target) => error.about(&target),
                None => error,
            });
        }
        serde_json::from_slice(&body).map_err(|error| broken(&error))
    }
}

pub fn target_of(command: &Command) -> Option<Target> {
    serde_json::to_value(command).ok()?.get("target")?.as_str()?.parse().ok()
}

/// The partition, region and account that a stack is in.
pub fn place_of(stack: &Stack) -> Result<Arn<'_>> {
    Arn::parse(&stack.id)
        .ok_or_else(|| Error::new(ErrorCode::AwsError, format!("{:?} is no stack's ARN", stack.id)))
}
