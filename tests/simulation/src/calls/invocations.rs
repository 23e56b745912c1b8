//! What an invoked function does: an app's function, the provider, or a handler of the deployer.

use std::time::Duration;

use hotdrop_cloud::{Result, functions::Reply};
use hotdrop_engine::Trigger;
use hotdrop_protocol::{command::Wake, handler::Handler};
use serde_json::{Value, json};

use super::{
    Guard::{Read, Unguarded},
    Link,
};
use crate::{
    driver::deployer,
    model::{
        cloudformation::template::text,
        lambda::{function_name, handler_function},
        provider::PROVIDER,
        take_one,
    },
};

impl Link {
    pub(super) async fn invocation(
        &self,
        name: &str,
        qualifier: Option<&str>,
        payload: &[u8],
        time_limit: Duration,
    ) -> Result<Reply> {
        let (name, qualifier) = (function_name(name).to_owned(), qualifier.map(str::to_owned));
        let event: Value = serde_json::from_slice(payload).unwrap_or_default();
        if name == PROVIDER {
            let method = text(&event["method"]);
            let guard = if ["check", "diff", "read"].contains(&method) { Read } else { Unguarded };
            let subject = format!("{name} {method} {}", event["news"]["Value"]);
            return self
                .call("Invoke", guard, subject, move |w| Ok(reply(w.provide(&event))))
                .await;
        }
        let handler = Handler::ALL.into_iter().find(|handler| name == handler_function(*handler));
        let invoked = self.call("Invoke", Read, format!("{name} {qualifier:?}"), move |world| {
            if take_one(&mut world.lambda.failing_invokes) {
                return Err(super::transient("Invoke"));
            }
            world.lambda.invoke(&name, qualifier.as_deref())
        });
        match (invoked.await?, handler) {
            (Reply::Payload(payload), Some(handler)) if payload.starts_with(br#"{"ok": true"#) => {
                let answer = Box::pin(self.run_handler(handler, event, time_limit)).await;
                let crash = |why| Reply::Error(json!({"errorMessage": why}).to_string().into());
                Ok(answer.map_or_else(crash, reply))
            }
            (reply, _) => Ok(reply),
        }
    }

    /// What a working build of the deployer makes of an event that the old build sends it.
    async fn run_handler(
        &self,
        handler: Handler,
        event: Value,
        time_limit: Duration,
    ) -> std::result::Result<Value, String> {
        let deployer = deployer(self);
        if event == Handler::check_event() {
            if self.hub.lock().handlers_check {
                deployer.check(handler, time_limit).await.map_err(|error| error.to_string())?;
            }
            return Ok(handler.check_reply());
        }
        if let Some(body) = event["Records"][0]["body"].as_str() {
            let wake: Wake = serde_json::from_str(body).unwrap();
            let advanced = deployer.advance(&wake.target, Trigger::Wake(wake.clone()), time_limit);
            let failed = advanced.await.err().map(|_| json!({"itemIdentifier": "proof"}));
            return Ok(json!({"batchItemFailures": Vec::from_iter(failed)}));
        }
        let answer = deployer
            .execute(serde_json::from_value(event).unwrap(), &Default::default(), time_limit)
            .await;
        Ok(answer.unwrap_or_else(|failure| json!({"error": failure})))
    }
}

fn reply(answer: Value) -> Reply {
    Reply::Payload(answer.to_string().into())
}
