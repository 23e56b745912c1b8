use std::{collections::BTreeMap, time::Duration};

use async_trait::async_trait;
use hotdrop_cloud::{
    ErrorKind, Result,
    builds::{BuildRequest, BuildStatus, Builds},
    services::{Clock, LONGEST_DELAY, Lookups, Signals, VersionOfAlias},
    state_machines::StateMachines,
};
use hotdrop_protocol::{Secret, canary::Usage, command::Wake};
use jiff::Timestamp;

use super::{
    Guard::{Read, Unguarded},
    Link,
};
use crate::{
    model::{
        Event, error,
        lambda::{ALARM, Mover},
        take_one,
    },
    output,
};

#[async_trait]
impl Lookups for Link {
    async fn ssm_parameter(&self, name: &str) -> Result<Option<Secret>> {
        let name = name.to_owned();
        self.call("GetParameter", Read, name.clone(), move |world| {
            Ok(world.parameters.get(&name).map(|value| value.as_str().into()))
        })
        .await
    }

    async fn image_digest(&self, uri: &str) -> Result<Option<String>> {
        let uri = uri.to_owned();
        self.call("DescribeImages", Read, uri.clone(), move |world| {
            Ok(world.registry.digest(&uri).cloned())
        })
        .await
    }

    async fn alarms(&self, names: &[String]) -> Result<BTreeMap<String, bool>> {
        let known: Vec<_> = names.iter().filter(|name| *name == ALARM).cloned().collect();
        self.call("DescribeAlarms", Read, names.join(" "), move |world| {
            if take_one(&mut world.lambda.failing_alarm_reads) {
                return Err(super::transient("DescribeAlarms"));
            }
            Ok(known.iter().map(|name| (name.clone(), world.lambda.alarm_fires())).collect())
        })
        .await
    }

    async fn usage(&self, versions: &[VersionOfAlias], _: Timestamp) -> Result<Vec<Usage>> {
        let versions = versions.to_vec();
        self.call("GetMetricData", Read, String::new(), move |world| {
            Ok(versions.iter().map(|version| world.lambda.usage(version)).collect())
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
        let event = (detail_type.to_owned(), detail["target"].as_str().unwrap_or("").to_owned());
        self.call("PutEvents", Unguarded, detail_type.to_owned(), move |world| {
            world.journal.announced.push(event.clone());
            Ok(())
        })
        .await
    }

    /// The simulated installation has no topic, so there is no call. The text is still searched for secrets.
    async fn notify(&self, subject: &str, message: &str) -> Result<()> {
        output::show(format!("{subject}\n{message}"));
        Ok(())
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
    async fn start(&self, request: &BuildRequest) -> Result<String> {
        let request = request.clone();
        self.call("StartBuild", Unguarded, String::new(), move |w| w.start_build(&request)).await
    }

    async fn status(&self, id: &str) -> Result<BuildStatus> {
        let id = id.to_owned();
        self.call("BatchGetBuilds", Read, id.clone(), move |w| w.codebuild.status(&id)).await
    }

    async fn stop(&self, id: &str) -> Result<()> {
        let id = id.to_owned();
        self.call("StopBuild", Unguarded, id.clone(), move |world| world.stop_build(&id)).await
    }
}

#[async_trait]
impl StateMachines for Link {
    async fn definition(&self, arn: &str) -> Result<Option<Secret>> {
        let arn = arn.to_owned();
        self.call("DescribeStateMachine", Read, String::new(), move |world| {
            Ok(world.state_machines.get(&arn).map(|definition| definition.as_str().into()))
        })
        .await
    }

    async fn update_definition(&self, arn: &str, definition: &Secret) -> Result<()> {
        let (arn, definition) = (arn.to_owned(), definition.expose().to_owned());
        self.call("UpdateStateMachine", Unguarded, definition.clone(), move |world| {
            world.update_state_machine(&arn, &definition, Mover::Deployer)
        })
        .await
    }
}
