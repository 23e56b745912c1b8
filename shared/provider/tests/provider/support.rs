//! A provider whose inputs choose what it does, and CloudFormation's side of the protocol.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
    time::Duration,
};

use async_trait::async_trait;
use hotdrop_protocol::report::Failure;
use hotdrop_provider::{
    CustomResourceRequest, CustomResourceResponse, LARGEST_RESPONSE, Properties, Providers, Status,
    adapter::{Provider, Result},
    wire::*,
};
use hotdrop_store::Store;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use crate::cloud::Fake;

pub const PROVIDER: &str = "arn:aws:lambda:eu-west-1:111122223333:function:things";
pub const LIMIT: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct World {
    pub calls: Vec<String>,
    pub things: BTreeMap<String, Object>,
    pub last_olds: Object,
    made: usize,
}

#[derive(Clone, Default)]
pub struct Things(pub Arc<Mutex<World>>);

pub fn object(value: Value) -> Object {
    serde_json::from_value(value).unwrap()
}

impl Things {
    fn log(&self, call: String, olds: Object) {
        let mut world = self.0.lock().unwrap();
        world.calls.push(call);
        world.last_olds = olds;
    }

    async fn write(&self, id: &str, news: Object) -> Result<Object> {
        let fail = news.get("fail").and_then(Value::as_str);
        sleep(Duration::from_secs(if fail == Some("hang") { 3600 } else { 1 })).await;
        if fail == Some("throw") {
            return Err(MethodError::new(format!("cannot take {}", news["value"])).into());
        }
        self.0.lock().unwrap().things.insert(id.to_owned(), news.clone());
        let outs = object(json!({"echo": news["value"], "where": {"port": 80}}));
        if fail == Some("init") {
            let (id, reasons) = (Some(id.to_owned()), vec!["cold".to_owned()]);
            let error = MethodError::new("not ready");
            return Err(MethodError { id, properties: Some(outs), reasons, ..error }.into());
        }
        Ok(outs)
    }
}

#[async_trait]
impl Provider for Things {
    async fn check(&self, olds: Object, mut news: Object) -> Result<CheckResult> {
        self.log("check".into(), olds);
        let failure = CheckFailure { property: "value".into(), reason: "is bad".into() };
        let failures = Vec::from_iter((news["value"] == "invalid").then_some(failure));
        news.entry("zone").or_insert("a".into());
        Ok(CheckResult { inputs: Some(news), failures })
    }

    async fn diff(&self, _: &str, olds: Object, news: Object) -> Result<DiffResult> {
        let differs = |name: &&str| olds.get(*name) != news.get(*name);
        self.log("diff".into(), olds.clone());
        Ok(DiffResult {
            changes: None,
            replaces: ["zone", "name"].into_iter().filter(differs).map(Into::into).collect(),
            stables: vec!["where".into()],
            delete_before_replace: differs(&"name"),
        })
    }

    async fn create(&self, news: Object) -> Result<CreateResult> {
        let id = {
            let mut world = self.0.lock().unwrap();
            world.made += 1;
            news.get("id").and_then(Value::as_str).map_or(format!("t{}", world.made), Into::into)
        };
        self.log(format!("create {id}"), Object::new());
        Ok(CreateResult { outs: self.write(&id, news).await?, id })
    }

    async fn read(&self, id: &str, olds: Object) -> Result<ReadResult> {
        self.log(format!("read {id}"), olds);
        let found = self.0.lock().unwrap().things.get(id).cloned();
        Ok(found.map(|props| ReadResult { id: Some(id.into()), props }).unwrap_or_default())
    }

    async fn update(&self, id: &str, olds: Object, news: Object) -> Result<UpdateResult> {
        self.log(format!("update {id} to {}", news["value"].as_str().unwrap()), olds);
        Ok(UpdateResult { outs: Some(self.write(id, news).await?) })
    }

    async fn delete(&self, id: &str, olds: Object) -> Result<()> {
        self.log(format!("delete {id}"), olds);
        self.0.lock().unwrap().things.remove(id);
        Ok(())
    }
}

pub struct Account {
    pub providers: Providers,
    pub fake: Arc<Fake>,
    pub world: Arc<Mutex<World>>,
}

/// With `value` 1 unless it is given.
pub fn properties(inputs: Value) -> Properties {
    let mut all = object(json!({"ServiceToken": "token", "Provider": PROVIDER, "value": 1}));
    all.extend(object(inputs));
    all.into()
}

impl Account {
    pub fn new() -> Self {
        let things = Things::default();
        let fake = Fake::new(things.clone());
        let guard = |arn: &str| match arn.starts_with(PROVIDER) {
            true => Ok(()),
            false => Err(Failure::new(
                hotdrop_protocol::ErrorCode::ForbiddenReference,
                "that function is out of reach",
            )),
        };
        let providers =
            Providers::new(fake.cloud(), Store::new(fake.cloud(), "state".into()), guard);
        Self { providers, fake, world: things.0 }
    }

    /// With the resource `t1`, whose physical id is returned.
    pub async fn with_thing() -> (Self, String) {
        let account = Self::new();
        let id = succeeded(account.send("Create", "", json!({})).await);
        account.saw("check, create t1");
        (account, id)
    }

    pub fn request(&self, kind: &str, physical_id: &str, inputs: Value) -> CustomResourceRequest {
        let request = json!({
            "RequestType": kind,
            "ResponseURL": "https://responses.invalid/signed",
            "StackId": "stack",
            "RequestId": self.fake.cloud().clock.unique_id(),
            "LogicalResourceId": "Thing",
            "PhysicalResourceId": (!physical_id.is_empty()).then_some(physical_id),
            "ResourceProperties": properties(inputs),
        });
        serde_json::from_value(request).unwrap()
    }

    pub async fn deliver(&self, request: &CustomResourceRequest) -> CustomResourceResponse {
        let start = Instant::now();
        let response = self.providers.handle(request.clone(), LIMIT).await;
        assert!(start.elapsed() < LIMIT && response.body().len() <= LARGEST_RESPONSE);
        response
    }

    pub async fn send(
        &self,
        kind: &str,
        physical_id: &str,
        inputs: Value,
    ) -> CustomResourceResponse {
        self.deliver(&self.request(kind, physical_id, inputs)).await
    }

    /// The calls since the last look.
    #[track_caller]
    pub fn saw(&self, expected: &str) {
        let calls = std::mem::take(&mut self.world.lock().unwrap().calls);
        assert_eq!(calls.join(", "), expected);
    }

    pub fn last_olds(&self) -> Value {
        self.world.lock().unwrap().last_olds.clone().into()
    }
}

/// Returns the physical id.
#[track_caller]
pub fn succeeded(response: CustomResourceResponse) -> String {
    assert_eq!(response.status, Status::Success, "{response:?}");
    response.physical_resource_id
}

/// Returns the physical id.
#[track_caller]
pub fn failed(response: CustomResourceResponse, reason: &str) -> String {
    assert_eq!(response.status, Status::Failed);
    assert!(response.reason.as_ref().unwrap().contains(reason), "{response:?}");
    response.physical_resource_id
}
