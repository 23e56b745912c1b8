//! Runs a function, and waits for its reply.

use std::time::Duration;

use aws_sdk_lambda::{
    config::retry::RetryConfig,
    error::SdkError,
    operation::{RequestId, invoke::builders::InvokeFluentBuilder},
    types::LogType,
};
use bytes::Bytes;
use hotdrop_cloud::{
    Result,
    functions::{Reply, Trace},
};

use crate::{error::SdkResult, timeouts};

pub async fn with_log(request: InvokeFluentBuilder, timeout: Duration) -> Result<(Reply, Trace)> {
    match once(request.clone().log_type(LogType::Tail), timeout).await {
        // Lambda refuses to return the log of a function on managed instances. It has not run the
        // function, so a second call is safe.
        Err(error) if error.message.contains("Tail logs are not supported") => {
            once(request, timeout).await
        }
        answer => answer,
    }
}

/// A function need not be safe to run twice, so the SDK does not retry.
pub async fn once(request: InvokeFluentBuilder, timeout: Duration) -> Result<(Reply, Trace)> {
    let config = aws_sdk_lambda::Config::builder()
        .retry_config(RetryConfig::disabled())
        .timeout_config(timeouts(timeout));
    let answer = match request.customize().config_override(config).send().await {
        Err(SdkError::TimeoutError(_)) => return Ok((Reply::TimedOut, Trace::default())),
        answer => answer.called("Invoke")?,
    };
    let log = answer.log_result().and_then(|log| aws_smithy_types::base64::decode(log).ok());
    let trace = Trace {
        request_id: answer.request_id().map(str::to_owned),
        log: String::from_utf8_lossy(&log.unwrap_or_default()).as_ref().into(),
    };
    let payload =
        answer.payload.map(|payload| Bytes::from(payload.into_inner())).unwrap_or_default();
    let has_failed = answer.function_error.is_some();
    Ok((if has_failed { Reply::Error(payload) } else { Reply::Payload(payload) }, trace))
}
