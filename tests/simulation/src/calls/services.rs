use std::{collections::BTreeMap, time::Duration};

use async_trait::async_trait;
use hotdrop_cloud::{
    ErrorKind, Result,
    builds::{BuildRequest, BuildStatus, Builds},
    services::{Clock, LONGEST_DELAY, Lookups, Signals},
    state_machines::StateMachines,
};
use hotdrop_protocol::{Secret, command::Wake};
use jiff::Timestamp;

use super::{
    Guard::{Read, Unguarded},
    Link,
};
use crate::{
    model::{Event, error, lambda::ALARM},
    output,
};

#[async_trait]
impl Lookups for Link {
    async fn ssm_parameter(&self, name: &str) -> Result<Option<Secret>> {
        self.call("GetParameter", Read, name.to_owned(), |_| Ok(None)).await
    }

    async fn image_digest(&self, uri: &str) -> Result<Option<String>> {
        self.call("DescribeImages", Read, uri.to_owned(), |_| Ok(None)).await
    }

    async fn alarms(&self, names: &[String]) -> Result<BTreeMap<String, bool>> {
        let known: Vec<_> = names.iter().filter(|name| *name == ALARM).cloned().collect();
        self.call("DescribeAlarms", Read, names.join(" "), move |world| {
            Ok(known.iter().map(|name| (name.clone(), world.lambda.alarm_fires())).collect())
        })
        .await
    }
}

#[async_trait]
impl Signals for Link {
    async fn wake(&self, wake: &Wake, delay: Duration) -> Result<()> {
        let wake = wake.clone();
        self.call("SendMessage", Unguarded, format!("in {delay:?}"), move |world| {
            if delay > LONGEST_DELAY {
                return Err(error(ErrorKind::Refused, "InvalidParameterValue", "Delay too long"));
            }
            world.outbox.push((Event::Wake(wake.clone()), delay));
            Ok(())
        })
        .await
    }

    async fn announce(&self, detail_type: &str, detail: &serde_json::Value) -> Result<()> {
        output::show(detail.to_string());
        self.call("PutEvents", Unguarded, detail_type.to_owned(), |_| Ok(())).await
    }
}

impl Clock for Link {
    fn now(&self) -> Timestamp {
        self.hub.lock().world.timestamp()
    }

    fn unique_id(&self) -> String {
        format!("{:032x}", self.hub.lock().world.random.u128(..))
    }
}

#[async_trait]
impl Builds for Link {
    async fn start(&self, _: &BuildRequest) -> Result<String> {
        super::not_modelled("StartBuild")
    }

    async fn status(&self, _: &str) -> Result<BuildStatus> {
        super::not_modelled("BatchGetBuilds")
    }

    async fn stop(&self, _: &str) -> Result<()> {
        super::not_modelled("StopBuild")
    }
}

#[async_trait]
impl StateMachines for Link {
    async fn definition(&self, _: &str) -> Result<Option<Secret>> {
        super::not_modelled("DescribeStateMachine")
    }

    async fn update_definition(&self, _: &str, _: &Secret) -> Result<()> {
        super::not_modelled("UpdateStateMachine")
    }
}
