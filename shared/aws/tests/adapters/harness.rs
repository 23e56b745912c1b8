//! Builds an `Aws` whose clients answer from rules, and records the requests that they send.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
    time::Duration,
};

use aws_config::{SdkConfig, retry::RetryConfig, timeout::TimeoutConfig};
use aws_sdk_s3::config::{Credentials, SharedCredentialsProvider, StalledStreamProtectionConfig};
use aws_smithy_mocks::{MockResponseInterceptor, Rule, create_mock_http_client};
use aws_smithy_runtime_api::{
    box_error::BoxError,
    client::{
        http::{HttpConnector, HttpConnectorFuture, SharedHttpConnector, http_client_fn},
        interceptors::{Intercept, context::BeforeTransmitInterceptorContextRef},
        orchestrator::HttpRequest,
        runtime_components::RuntimeComponents,
    },
};
use aws_smithy_types::config_bag::ConfigBag;
use hotdrop_aws::{Aws, OwnResources};
use percent_encoding::percent_decode_str;
use serde_json::Value;

pub const ENDPOINT: &str = "http://127.0.0.1:9";
pub const REGION: &str = "eu-west-1";
pub const TOPIC: &str = "arn:aws:sns:eu-west-1:111122223333:deploys";
pub const WAKE_QUEUE: &str = "http://127.0.0.1:9/111122223333/wake";

/// A rule that gives one operation these raw replies, one for each attempt.
macro_rules! replies {
    ($operation:expr, $replies:expr) => {{
        let mut sequence = aws_smithy_mocks::mock!($operation).sequence();
        for reply in $replies {
            sequence = sequence.http_response(move || reply.to_http());
        }
        sequence.build()
    }};
}

/// The product's own configuration, with made-up credentials and an HTTP client that opens no socket.
pub async fn config() -> SdkConfig {
    let credentials = Credentials::new("TESTKEY", "test-secret", None, None, "test");
    hotdrop_aws::load_config(None, Some(REGION.to_owned()))
        .await
        .into_builder()
        .credentials_provider(SharedCredentialsProvider::new(credentials))
        .endpoint_url(ENDPOINT)
        .http_client(create_mock_http_client())
        .build()
}

/// A test that provokes retries must pause the clock, or use `without_retries`.
pub async fn mocked(rules: impl IntoIterator<Item = Rule>) -> (Aws, Sent) {
    mocked_with(config().await, rules)
}

pub async fn without_retries(rules: impl IntoIterator<Item = Rule>) -> (Aws, Sent) {
    mocked_with(config().await.into_builder().retry_config(RetryConfig::disabled()).build(), rules)
}

pub fn mocked_with(config: SdkConfig, rules: impl IntoIterator<Item = Rule>) -> (Aws, Sent) {
    let mocks = MockResponseInterceptor::new();
    let mocks = rules.into_iter().fold(mocks, |mocks, rule| mocks.with_rule(&rule));
    let (aws, sent) = recorded(config);
    (aws.with_interceptor(mocks), sent)
}

/// An `Aws` whose requests are never answered.
pub async fn unanswered() -> (Aws, Sent) {
    let client = http_client_fn(|_, _| SharedHttpConnector::new(Silence));
    recorded(config().await.into_builder().http_client(client).build())
}

fn recorded(config: SdkConfig) -> (Aws, Sent) {
    let own = OwnResources {
        wake_queue: WAKE_QUEUE.into(),
        build_project: "builder".into(),
        topic: Some(TOPIC.into()),
    };
    let sent = Sent::default();
    (Aws::new(config, Some(own)).with_interceptor(sent.clone()), sent)
}

#[derive(Debug)]
struct Silence;

impl HttpConnector for Silence {
    fn call(&self, _: HttpRequest) -> HttpConnectorFuture {
        HttpConnectorFuture::new(std::future::pending())
    }
}

/// One attempt at a call, with the limits that the SDK applied to it.
#[derive(Clone, Debug)]
pub struct Request {
    pub method: String,
    pub path: String,
    pub query: BTreeMap<String, String>,
    headers: BTreeMap<String, String>,
    /// Empty for a streamed body.
    pub body: String,
    pub attempt_timeout: Option<Duration>,
    pub stall_protection: Option<StalledStreamProtectionConfig>,
}

impl Request {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(String::as_str)
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap()
    }

    /// The parameters of a CloudFormation call.
    pub fn form(&self) -> BTreeMap<String, String> {
        pairs(&self.body)
    }
}

pub fn pairs(text: &str) -> BTreeMap<String, String> {
    let decode = |part| percent_decode_str(part).decode_utf8().unwrap().into_owned();
    text.split('&')
        .filter(|pair| !pair.is_empty())
        .map(|pair| pair.split_once('=').unwrap_or((pair, "")))
        .map(|(name, value)| (decode(name), decode(value)))
        .collect()
}

#[derive(Clone, Debug, Default)]
pub struct Sent(Arc<Mutex<Vec<Request>>>);

impl Sent {
    pub fn all(&self) -> Vec<Request> {
        self.0.lock().unwrap().clone()
    }

    pub fn count(&self) -> usize {
        self.all().len()
    }

    #[track_caller]
    pub fn only(&self) -> Request {
        let [request] = self.all().try_into().expect("exactly one request");
        request
    }
}

impl Intercept for Sent {
    fn name(&self) -> &'static str {
        "Sent"
    }

    // After this hook the SDK wraps the body in a stream, which cannot be read here.
    fn read_after_signing(
        &self,
        context: &BeforeTransmitInterceptorContextRef<'_>,
        _: &RuntimeComponents,
        config: &mut ConfigBag,
    ) -> Result<(), BoxError> {
        let request = context.request();
        let address = request.uri().trim_start_matches(ENDPOINT);
        let (path, query) = address.split_once('?').unwrap_or((address, ""));
        let headers = request.headers().iter().map(|(name, value)| (name.into(), value.into()));
        let timeouts = config.load::<TimeoutConfig>();
        self.0.lock().unwrap().push(Request {
            method: request.method().to_owned(),
            path: path.to_owned(),
            query: pairs(query),
            headers: headers.collect(),
            body: String::from_utf8_lossy(request.body().bytes().unwrap_or_default()).into_owned(),
            attempt_timeout: timeouts.and_then(TimeoutConfig::operation_attempt_timeout),
            stall_protection: config.load::<StalledStreamProtectionConfig>().cloned(),
        });
        Ok(())
    }
}
