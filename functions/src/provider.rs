//! CloudFormation has a request for a provider's resource. This function is its `ServiceToken`.

use std::time::Duration;

use hotdrop_engine::Deployer;
use hotdrop_provider::CustomResourceRequest;
use serde_json::Value;

use crate::error::{HandlerError, parse};

/// Kept back for sending the answer.
const TIME_TO_ANSWER: Duration = Duration::from_secs(10);

pub async fn handle(
    deployer: &Deployer,
    event: Value,
    time_limit: Duration,
) -> Result<(), HandlerError> {
    let request: CustomResourceRequest = parse("a custom resource request", event)?;
    let url = request.response_url.clone();
    let response =
        deployer.providers().handle(request, time_limit.saturating_sub(TIME_TO_ANSWER)).await;
    let answered = hotdrop_aws::answer_custom_resource(&url, response.body().into()).await;
    Ok(answered.map_err(hotdrop_engine::Error::from)?)
}
