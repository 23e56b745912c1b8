//! Calls one provider, and applies the protocol's defaults to what it leaves out.

use std::time::Duration;

use bytes::Bytes;
use hotdrop_cloud::{CloudError, ErrorKind, functions::Reply};
use hotdrop_protocol::report::Failure;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep, timeout_at};

use crate::{
    Preview, ProviderError, Providers, Result,
    attributes::ID,
    declaration::{Declaration, INVALID_PROPERTY, scrub},
    record::Resource,
    wire::{
        Call, CheckResult, CreateResult, DiffResult, MethodError, Object, ReadResult, Request,
        UpdateResult,
    },
};

const MOST_ATTEMPTS: u32 = 5;
const FIRST_RETRY: Duration = Duration::from_millis(250);

pub struct Client<'a> {
    pub providers: &'a Providers,
    pub declaration: &'a Declaration,
    pub deadline: Instant,
}

/// What `create` or `update` left behind.
pub struct Written {
    pub id: String,
    pub outs: Option<Object>,
    /// Empty unless the resource did not initialise.
    pub reasons: Vec<String>,
}

enum Answer<T> {
    Given(T),
    Unimplemented,
    /// Scrubbed.
    Error(MethodError),
}

impl Client<'_> {
    /// The inputs to go on with.
    pub async fn check(&self, old: Option<&Resource>) -> Result<Object> {
        let olds = old.map(|old| old.inputs.clone()).unwrap_or_default();
        let news = &self.declaration.inputs;
        let call = Call::Check { olds: olds.clone(), news: news.clone() };
        let CheckResult { inputs, failures } = self.ask(call).await?.unwrap_or_default();
        if failures.is_empty() {
            return Ok(inputs.unwrap_or_else(|| news.clone()));
        }
        let sent = [&olds, news, &self.declaration.config];
        let described = failures.iter().map(|failure| {
            format!("`{}`: {}", scrub(&failure.property, &[]), scrub(&failure.reason, &sent))
        });
        let message = described.collect::<Vec<_>>().join("; ");
        Err(ProviderError::Refused(Failure::new(INVALID_PROPERTY, message)))
    }

    pub async fn diff(&self, old: &Resource, news: &Object) -> Result<Preview> {
        let call = Call::Diff { id: old.id.clone(), olds: old.state(), news: news.clone() };
        let DiffResult { changes, replaces, mut stables, delete_before_replace } =
            self.ask(call).await?.unwrap_or_default();
        let changes = changes.unwrap_or(!replaces.is_empty() || old.inputs != *news);
        Ok(if changes && !replaces.is_empty() {
            Preview::Replace { replaces, delete_before_replace }
        } else if changes || old.in_doubt {
            stables.push(ID.to_owned());
            Preview::Update { stables }
        } else {
            Preview::Unchanged
        })
    }

    pub async fn create(&self, news: &Object) -> Result<Written> {
        let method = "create";
        match self.call(Call::Create { news: news.clone() }).await? {
            Answer::Given(CreateResult { id, .. }) if id.is_empty() => {
                Err(ProviderError::Nonsense { method })
            }
            Answer::Given(CreateResult { id, outs }) => {
                Ok(Written { id, outs: Some(outs), reasons: Vec::new() })
            }
            Answer::Unimplemented => {
                Err(ProviderError::Failed { method, message: "it is not implemented".to_owned() })
            }
            Answer::Error(error) => partly_written(method, error),
        }
    }

    pub async fn update(&self, id: &str, olds: Object, news: &Object) -> Result<Written> {
        let call = Call::Update { id: id.to_owned(), olds, news: news.clone() };
        let outs = match self.call(call).await? {
            Answer::Given(UpdateResult { outs }) => outs,
            Answer::Unimplemented => None,
            Answer::Error(error) => return partly_written("update", error),
        };
        Ok(Written { id: id.to_owned(), outs, reasons: Vec::new() })
    }

    /// `None` if the resource is gone.
    pub async fn read(&self, old: &Resource) -> Result<Option<Object>> {
        Ok(match self.ask(Call::Read { id: old.id.clone(), olds: old.state() }).await? {
            Some(ReadResult { id, props }) => id.filter(|id| !id.is_empty()).map(|_| props),
            None => Some(old.state()),
        })
    }

    pub async fn delete(&self, old: &Resource) -> Result<()> {
        let call = Call::Delete { id: old.id.clone(), olds: old.state() };
        self.ask::<IgnoredAny>(call).await.map(drop)
    }

    /// `None` if the method is not implemented.
    async fn ask<T: DeserializeOwned>(&self, call: Call) -> Result<Option<T>> {
        let method = call.method();
        match self.call(call).await? {
            Answer::Given(answer) => Ok(Some(answer)),
            Answer::Unimplemented => Ok(None),
            Answer::Error(error) => Err(ProviderError::Failed { method, message: error.message }),
        }
    }

    async fn call<T: DeserializeOwned>(&self, call: Call) -> Result<Answer<T>> {
        let method = call.method();
        let request = Request { call, config: self.declaration.config.clone() };
        let scrubbed = |message: &str| scrub(message, &self.values_in(&request));
        let answer = match self.invoke(&request).await? {
            Reply::Payload(payload) => serde_json::from_slice::<Value>(&payload).ok(),
            Reply::Error(payload) => {
                let crash: Value = serde_json::from_slice(&payload).unwrap_or_default();
                let message = scrubbed(crash["errorMessage"].as_str().unwrap_or("it crashed"));
                return Err(ProviderError::Failed { method, message });
            }
            Reply::TimedOut => return Err(ProviderError::TimedOut { method }),
        };
        let nonsense = || ProviderError::Nonsense { method };
        let mut answer = answer.filter(Value::is_object).ok_or_else(nonsense)?;
        if !answer["error"].is_null() {
            let mut error: MethodError =
                serde_json::from_value(answer["error"].take()).map_err(|_| nonsense())?;
            for text in error.reasons.iter_mut().chain([&mut error.message]) {
                *text = scrubbed(text);
            }
            Ok(Answer::Error(error))
        } else if answer["unimplemented"] == true {
            Ok(Answer::Unimplemented)
        } else {
            serde_json::from_value(answer).map(Answer::Given).map_err(|_| nonsense())
        }
    }

    fn values_in<'a>(&'a self, request: &'a Request) -> Vec<&'a Object> {
        let mut sent = vec![&request.config, &self.declaration.inputs];
        match &request.call {
            Call::Check { olds, news }
            | Call::Diff { olds, news, .. }
            | Call::Update { olds, news, .. } => sent.extend([olds, news]),
            Call::Create { news } => sent.push(news),
            Call::Read { olds, .. } | Call::Delete { olds, .. } => sent.push(olds),
        }
        sent
    }

    async fn invoke(&self, request: &Request) -> Result<Reply> {
        let provider = &self.declaration.provider;
        (self.providers.guard)(provider).map_err(ProviderError::Refused)?;
        let functions = &self.providers.cloud.functions;
        let payload = Bytes::from(json!(request).to_string());
        let mut attempt = 1;
        loop {
            let left = self.deadline.saturating_duration_since(Instant::now());
            if left.is_zero() {
                return Err(ProviderError::OutOfTime);
            }
            tracing::info!(provider, method = request.call.method(), "calling a provider");
            let reply = functions.invoke(provider, None, payload.clone(), left);
            let delay = FIRST_RETRY * (1 << (attempt - 1));
            match timeout_at(self.deadline, reply).await.unwrap_or(Ok(Reply::TimedOut)) {
                Err(error) if attempt < MOST_ATTEMPTS && may_repeat(&request.call, &error) => {
                    sleep(delay.min(left)).await;
                }
                reply => return reply.map_err(ProviderError::Unreachable),
            }
            attempt += 1;
        }
    }
}

/// A second `create` would make a second resource, so it needs proof that the first never ran.
fn may_repeat(call: &Call, error: &CloudError) -> bool {
    let never_ran = error.kind == ErrorKind::Conflict || error.code == "TooManyRequestsException";
    never_ran || (error.is_retryable() && !matches!(call, Call::Create { .. }))
}

fn partly_written(method: &'static str, error: MethodError) -> Result<Written> {
    let MethodError { message, id, properties, mut reasons } = error;
    let Some(id) = id.filter(|id| !id.is_empty()) else {
        return Err(ProviderError::Failed { method, message });
    };
    if !reasons.contains(&message) {
        reasons.insert(0, message);
    }
    Ok(Written { id, outs: properties, reasons })
}
