use std::{collections::BTreeMap, time::Duration};

use async_trait::async_trait;
use aws_sdk_cloudwatch::types::{AlarmType, StateValue};
use aws_sdk_ecr::types::ImageIdentifier;
use aws_sdk_eventbridge::types::PutEventsRequestEntry;
use aws_sdk_ssm::types::ParameterType;
use hotdrop_cloud::{
    CloudError, ErrorKind, Result,
    services::{Clock, LONGEST_DELAY, Lookups, Signals, VersionOfAlias},
};
use hotdrop_protocol::{Secret, canary::Usage, command::Wake};
use jiff::Timestamp;

use crate::{
    Aws,
    error::{Optional, SdkResult, local},
    metrics, text,
};

const EVENT_SOURCE: &str = "hotdrop";
const ALARMS_PER_CALL: usize = 100;

#[async_trait]
impl Lookups for Aws {
    async fn ssm_parameter(&self, name: &str) -> Result<Option<Secret>> {
        // That path is Secrets Manager under another name.
        if name.contains("/aws/reference/secretsmanager/") {
            return Ok(None);
        }
        let found =
            self.ssm().get_parameter().name(name).send().await.called("GetParameter").optional()?;
        let parameter = found.and_then(|found| found.parameter);
        let plain =
            parameter.filter(|parameter| parameter.r#type() != Some(&ParameterType::SecureString));
        Ok(plain.and_then(|parameter| parameter.value).map(Secret::from))
    }

    async fn image_digest(&self, uri: &str) -> Result<Option<String>> {
        if let Some((_, digest)) = uri.split_once('@') {
            return Ok(Some(digest.to_owned()));
        }
        let Some((host, name)) = uri.split_once('/') else { return Ok(None) };
        let [account, "dkr", _, region, ..] = host.split('.').collect::<Vec<_>>()[..] else {
            return Ok(None);
        };
        if Some(region) != self.region() {
            return Ok(None);
        }
        let (repository, tag) = name.split_once(':').unwrap_or((name, "latest"));
        let request = self.ecr().describe_images().registry_id(account).repository_name(repository);
        let request = request.image_ids(ImageIdentifier::builder().image_tag(tag).build());
        let found = request.send().await.called("DescribeImages").optional()?;
        Ok(found.and_then(|found| found.image_details?.pop()?.image_digest))
    }

    async fn alarms(&self, names: &[String]) -> Result<BTreeMap<String, bool>> {
        let mut firing = BTreeMap::new();
        for names in names.chunks(ALARMS_PER_CALL) {
            let request = self.cloudwatch().describe_alarms().set_alarm_names(Some(names.to_vec()));
            let request =
                request.alarm_types(AlarmType::MetricAlarm).alarm_types(AlarmType::CompositeAlarm);
            for page in
                request.into_paginator().send().try_collect().await.called("DescribeAlarms")?
            {
                let metric = page
                    .metric_alarms()
                    .iter()
                    .map(|alarm| (alarm.alarm_name(), alarm.state_value()));
                let composite = page
                    .composite_alarms()
                    .iter()
                    .map(|alarm| (alarm.alarm_name(), alarm.state_value()));
                firing.extend(
                    metric
                        .chain(composite)
                        .map(|(name, state)| (text(name), state == Some(&StateValue::Alarm))),
                );
            }
        }
        Ok(firing)
    }

    async fn usage(&self, versions: &[VersionOfAlias], since: Timestamp) -> Result<Vec<Usage>> {
        metrics::usage(self.cloudwatch(), versions, since).await
    }
}

#[async_trait]
impl Signals for Aws {
    async fn wake(&self, wake: &Wake, delay: Duration) -> Result<()> {
        let refused = |cause: String| local(ErrorKind::Refused, "SendMessage", cause);
        let queue = &self.own("SendMessage")?.wake_queue;
        let body = serde_json::to_string(wake).map_err(|error| refused(error.to_string()))?;
        let seconds = delay.min(LONGEST_DELAY).as_secs_f64().ceil() as i32;
        let request =
            self.sqs().send_message().queue_url(queue).message_body(body).delay_seconds(seconds);
        request.send().await.called("SendMessage").map(drop)
    }

    async fn announce(&self, detail_type: &str, detail: &serde_json::Value) -> Result<()> {
        self.put_event(EVENT_SOURCE, detail_type, detail).await
    }

    async fn notify(&self, subject: &str, message: &str) -> Result<()> {
        let Some(topic) = &self.own("Publish")?.topic else { return Ok(()) };
        let request = self.sns().publish().topic_arn(topic).subject(subject).message(message);
        request.send().await.called("Publish").map(drop)
    }
}

impl Aws {
    /// Puts one event on the default bus.
    pub async fn put_event(
        &self,
        source: &str,
        detail_type: &str,
        detail: &serde_json::Value,
    ) -> Result<()> {
        let entry = PutEventsRequestEntry::builder().source(source).detail_type(detail_type);
        let request =
            self.eventbridge().put_events().entries(entry.detail(detail.to_string()).build());
        // The call succeeds even where its entry does not.
        match request
            .send()
            .await
            .called("PutEvents")?
            .entries()
            .iter()
            .find_map(|entry| entry.error_code())
        {
            Some(code) => Err(CloudError::new(ErrorKind::Transient, "PutEvents", code, "")),
            None => Ok(()),
        }
    }
}

impl Clock for Aws {
    fn now(&self) -> Timestamp {
        Timestamp::now()
    }

    fn unique_id(&self) -> String {
        uuid::Uuid::new_v4().simple().to_string()
    }
}
