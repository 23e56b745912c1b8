//! The cloud traits over the AWS SDK: paging, error classes and pacing.

mod apis;
mod builds;
mod custom_resource;
mod error;
mod lambda;
mod metrics;
mod objects;
mod resources;
mod services;
mod stacks;
mod state_machines;

use std::{
    sync::{Arc, OnceLock},
    time::Duration,
};

use aws_config::{
    BehaviorVersion, Region, SdkConfig, retry::RetryConfig,
    stalled_stream_protection::StalledStreamProtectionConfig, timeout::TimeoutConfig,
};
use aws_smithy_runtime_api::client::interceptors::{Intercept, SharedInterceptor};
use hotdrop_cloud::Cloud;

pub use crate::{
    custom_resource::answer_custom_resource, error::classify, objects::listing::decode_key,
};

/// One attempt must end within the margin that a lease keeps for a call.
const ATTEMPT_TIMEOUT: Duration = Duration::from_secs(10);

/// For the calls that move a whole package.
const LONG_ATTEMPT_TIMEOUT: Duration = Duration::from_secs(90);

/// How long a transfer may make no progress. The SDK's five seconds are too few for a poor connection.
const LONGEST_STALL: Duration = Duration::from_secs(60);

fn timeouts(attempt: Duration) -> TimeoutConfig {
    TimeoutConfig::builder()
        .connect_timeout(Duration::from_secs(3))
        .operation_attempt_timeout(attempt)
        .build()
}

/// Credentials, region and endpoint, found as the AWS CLI finds them.
pub async fn load_config(profile: Option<&str>, region: Option<String>) -> SdkConfig {
    let retries = RetryConfig::standard()
        .with_max_attempts(6)
        .with_initial_backoff(Duration::from_millis(150))
        .with_max_backoff(Duration::from_secs(2));
    let stalls = StalledStreamProtectionConfig::enabled().grace_period(LONGEST_STALL).build();
    let mut loader = aws_config::defaults(BehaviorVersion::latest())
        .retry_config(retries)
        .stalled_stream_protection(stalls)
        .timeout_config(timeouts(ATTEMPT_TIMEOUT));
    if let Some(profile) = profile {
        loader = loader.profile_name(profile);
    }
    if let Some(region) = region {
        loader = loader.region(Region::new(region));
    }
    loader.load().await
}

pub struct OwnResources {
    pub wake_queue: String,
    pub build_project: String,
    /// Where people are told of failures.
    pub topic: Option<String>,
}

/// One account and region. Each client is built when it is first needed, which keeps cold starts short.
pub struct Aws {
    config: SdkConfig,
    /// Only the deployer has these.
    own: Option<OwnResources>,
    interceptors: Vec<SharedInterceptor>,
    pacer: lambda::Pacer,
    schemas: resources::Schemas,
    apigatewayv2: OnceLock<aws_sdk_apigatewayv2::Client>,
    appsync: OnceLock<aws_sdk_appsync::Client>,
    cloudcontrol: OnceLock<aws_sdk_cloudcontrol::Client>,
    s3: OnceLock<aws_sdk_s3::Client>,
    lambda: OnceLock<aws_sdk_lambda::Client>,
    cloudformation: OnceLock<aws_sdk_cloudformation::Client>,
    codebuild: OnceLock<aws_sdk_codebuild::Client>,
    sfn: OnceLock<aws_sdk_sfn::Client>,
    sns: OnceLock<aws_sdk_sns::Client>,
    sqs: OnceLock<aws_sdk_sqs::Client>,
    ssm: OnceLock<aws_sdk_ssm::Client>,
    ecr: OnceLock<aws_sdk_ecr::Client>,
    cloudwatch: OnceLock<aws_sdk_cloudwatch::Client>,
    eventbridge: OnceLock<aws_sdk_eventbridge::Client>,
}

/// Builds the client of one SDK crate. The crates' builders have the same methods, but share no trait.
macro_rules! client {
    ($aws:expr, $sdk:ident $(, $option:ident($value:expr))*) => {{
        let mut config = $sdk::config::Builder::from(&$aws.config)$(.$option($value))*;
        for interceptor in &$aws.interceptors {
            config.push_interceptor(interceptor.clone());
        }
        $sdk::Client::from_conf(config.build())
    }};
}

impl Aws {
    pub fn new(config: SdkConfig, own: Option<OwnResources>) -> Self {
        Self {
            config,
            own,
            interceptors: Vec::new(),
            codebuild: OnceLock::new(),
            pacer: lambda::Pacer::new(),
            schemas: resources::Schemas::default(),
            apigatewayv2: OnceLock::new(),
            appsync: OnceLock::new(),
            cloudcontrol: OnceLock::new(),
            s3: OnceLock::new(),
            lambda: OnceLock::new(),
            cloudformation: OnceLock::new(),
            sfn: OnceLock::new(),
            sns: OnceLock::new(),
            sqs: OnceLock::new(),
            ssm: OnceLock::new(),
            ecr: OnceLock::new(),
            cloudwatch: OnceLock::new(),
            eventbridge: OnceLock::new(),
        }
    }

    /// Adds an interceptor to every client that has not been built yet.
    pub fn with_interceptor(mut self, interceptor: impl Intercept + 'static) -> Self {
        self.interceptors.push(SharedInterceptor::new(interceptor));
        self
    }

    pub fn into_cloud(self) -> Cloud {
        let aws = Arc::new(self);
        Cloud {
            objects: aws.clone(),
            functions: aws.clone(),
            stacks: aws.clone(),
            builds: aws.clone(),
            state_machines: aws.clone(),
            resources: aws.clone(),
            apis: aws.clone(),
            lookups: aws.clone(),
            signals: aws.clone(),
            clock: aws,
        }
    }

    pub fn config(&self) -> &SdkConfig {
        &self.config
    }

    pub fn region(&self) -> Option<&str> {
        self.config.region().map(AsRef::as_ref)
    }

    pub fn s3(&self) -> &aws_sdk_s3::Client {
        self.s3.get_or_init(|| {
            // An endpoint of one's own seldom has a host name for each bucket.
            let by_path = self.config.endpoint_url().is_some()
                || std::env::var_os("AWS_ENDPOINT_URL_S3").is_some();
            client!(self, aws_sdk_s3, force_path_style(by_path))
        })
    }

    pub fn lambda(&self) -> &aws_sdk_lambda::Client {
        self.lambda.get_or_init(|| {
            client!(self, aws_sdk_lambda, interceptor(self.pacer.throttles.clone()))
        })
    }

    pub fn cloudformation(&self) -> &aws_sdk_cloudformation::Client {
        self.cloudformation.get_or_init(|| client!(self, aws_sdk_cloudformation))
    }

    pub fn sqs(&self) -> &aws_sdk_sqs::Client {
        self.sqs.get_or_init(|| client!(self, aws_sdk_sqs))
    }

    pub fn ssm(&self) -> &aws_sdk_ssm::Client {
        self.ssm.get_or_init(|| client!(self, aws_sdk_ssm))
    }

    pub fn ecr(&self) -> &aws_sdk_ecr::Client {
        self.ecr.get_or_init(|| client!(self, aws_sdk_ecr))
    }

    pub fn cloudwatch(&self) -> &aws_sdk_cloudwatch::Client {
        self.cloudwatch.get_or_init(|| client!(self, aws_sdk_cloudwatch))
    }

    fn own(&self, operation: &'static str) -> hotdrop_cloud::Result<&OwnResources> {
        let refused = || {
            error::local(
                hotdrop_cloud::ErrorKind::Refused,
                operation,
                "only the deployer does this",
            )
        };
        self.own.as_ref().ok_or_else(refused)
    }

    fn apigatewayv2(&self) -> &aws_sdk_apigatewayv2::Client {
        self.apigatewayv2.get_or_init(|| client!(self, aws_sdk_apigatewayv2))
    }

    fn appsync(&self) -> &aws_sdk_appsync::Client {
        self.appsync.get_or_init(|| client!(self, aws_sdk_appsync))
    }

    fn cloudcontrol(&self) -> &aws_sdk_cloudcontrol::Client {
        self.cloudcontrol.get_or_init(|| client!(self, aws_sdk_cloudcontrol))
    }

    fn codebuild(&self) -> &aws_sdk_codebuild::Client {
        self.codebuild.get_or_init(|| client!(self, aws_sdk_codebuild))
    }

    fn sfn(&self) -> &aws_sdk_sfn::Client {
        self.sfn.get_or_init(|| client!(self, aws_sdk_sfn))
    }

    fn sns(&self) -> &aws_sdk_sns::Client {
        self.sns.get_or_init(|| client!(self, aws_sdk_sns))
    }

    fn eventbridge(&self) -> &aws_sdk_eventbridge::Client {
        self.eventbridge.get_or_init(|| client!(self, aws_sdk_eventbridge))
    }
}

fn text(value: Option<&str>) -> String {
    value.unwrap_or_default().to_owned()
}

fn non_empty(value: Option<&str>) -> Option<String> {
    value.filter(|value| !value.is_empty()).map(str::to_owned)
}
