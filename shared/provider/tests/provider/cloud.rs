//! A bucket, a clock and one function. No other call is expected.

use std::{
    collections::BTreeMap,
    sync::{
        Arc, Mutex,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use async_trait::async_trait;
use bytes::Bytes;
use hotdrop_cloud::{
    Cloud, CloudError, ErrorKind, Result, apis::*, builds::*, functions::*, objects::*,
    resources::*, services::*, stacks::*, state_machines::*,
};
use hotdrop_protocol::{
    Secret,
    command::Wake,
    function::{Code, Layer, Setting},
    release::ObjectRef,
    report::Resource,
};
use hotdrop_provider::adapter::Dispatcher;
use jiff::Timestamp;
use tokio::time::{Instant, sleep};

use crate::support::Things;

pub struct Fake {
    pub objects: Mutex<BTreeMap<String, Object>>,
    /// The next calls of a method end in these ways, and do not reach the provider.
    pub replies: Mutex<Vec<(&'static str, Result<Reply>)>>,
    /// Every write fails with this.
    pub write_fault: Mutex<Option<ErrorKind>>,
    provider: Dispatcher<Things>,
    counter: AtomicU64,
    start: Instant,
}

impl Fake {
    pub fn new(provider: Things) -> Arc<Self> {
        Arc::new(Self {
            objects: Mutex::default(),
            replies: Mutex::default(),
            write_fault: Mutex::default(),
            provider: Dispatcher::new(provider),
            counter: AtomicU64::default(),
            start: Instant::now(),
        })
    }

    pub fn cloud(self: &Arc<Self>) -> Cloud {
        Cloud {
            objects: self.clone(),
            functions: self.clone(),
            stacks: self.clone(),
            builds: self.clone(),
            state_machines: self.clone(),
            resources: self.clone(),
            apis: self.clone(),
            lookups: self.clone(),
            signals: self.clone(),
            clock: self.clone(),
        }
    }
}

impl Clock for Fake {
    fn now(&self) -> Timestamp {
        Timestamp::UNIX_EPOCH.checked_add(self.start.elapsed()).unwrap()
    }

    fn unique_id(&self) -> String {
        self.counter.fetch_add(1, Ordering::Relaxed).to_string()
    }
}

/// Implements a trait with the methods in the braces, and a panic for each signature after them.
macro_rules! fake {
    ($name:ident { $($real:tt)* } $($method:ident($($argument:ty),*) -> $answer:ty;)*) => {
        #[async_trait]
        impl $name for Fake {
            $($real)*
            $(async fn $method(&self, $(_: $argument),*) -> Result<$answer> {
                panic!("unexpected call of {}", stringify!($method))
            })*
        }
    };
}

fake! {
    Objects {
        async fn get(&self, object: &ObjectRef, _: u64) -> Result<Option<Object>> {
            let found = self.objects.lock().unwrap().get(&object.key).cloned();
            // Lets another delivery come between a read and the write that depends on it.
            sleep(Duration::from_millis(10)).await;
            Ok(found)
        }

        async fn put(&self, _: &str, key: &str, body: Bytes, when: Condition<'_>) -> Result<ObjectInfo> {
            let mut objects = self.objects.lock().unwrap();
            let holds = match (when, objects.get(key)) {
                (Condition::Always, _) | (Condition::Absent, None) => true,
                (Condition::Matches(etag), Some(found)) => found.info.etag == etag,
                _ => false,
            };
            if let Some(kind) = self.write_fault.lock().unwrap().or((!holds).then_some(ErrorKind::Stale)) {
                return Err(CloudError::new(kind, "PutObject", "Fault", ""));
            }
            let (etag, size) = (self.unique_id(), body.len() as u64);
            let info = ObjectInfo { version: None, etag, size, sha256: None, copied_for: None, metadata: Default::default() };
            objects.insert(key.to_owned(), Object { info: info.clone(), body });
            Ok(info)
        }
    }
    head(&ObjectRef) -> Option<ObjectInfo>;
    stream(&ObjectRef, &mut (dyn for<'c> FnMut(&'c [u8]) + Send)) -> Option<ObjectInfo>;
    copy_if_absent(&ObjectRef, &ObjectRef, &hotdrop_protocol::Target) -> ();
    put_file(&str, &str, &std::path::Path, Option<&str>) -> ObjectInfo;
    presign(&ObjectRef, Access) -> Secret;
    save_download(&str, &str, &str) -> ();
    list_versions(&str, &str) -> Vec<ObjectVersion>;
    list_folders(&str, &str) -> Vec<String>;
    delete(&ObjectRef) -> ();
}

fake! {
    Functions {
        async fn invoke(&self, _: &str, _: Option<&str>, payload: Bytes, _: Duration) -> Result<Reply> {
            let event: serde_json::Value = serde_json::from_slice(&payload).unwrap();
            {
                let mut replies = self.replies.lock().unwrap();
                if let Some(index) = replies.iter().position(|(method, _)| event["method"] == *method) {
                    return replies.remove(index).1;
                }
            }
            Ok(Reply::Payload(self.provider.dispatch(event).await.to_string().into()))
        }
    }
    get(&str, Option<&str>) -> Option<Function>;
    invoke_traced(&str, Option<&str>, Bytes, Duration) -> (Reply, hotdrop_cloud::functions::Trace);
    create(&str, &Code, &[Setting], &BTreeMap<String, String>) -> hotdrop_protocol::CodeHash;
    delete(&str) -> ();
    create_alias(&str, &str, &str) -> Alias;
    delete_alias(&str, &str) -> ();
    get_setting(&str, &Setting) -> Setting;
    put_setting(&str, &Setting) -> ();
    update_settings(&str, &[Setting], &str) -> ();
    update_code(&str, &Code, &str, bool) -> Function;
    tag(&str, &BTreeMap<String, String>) -> ();
    untag(&str, &[String]) -> ();
    publish_version(&str, PublishRequest<'_>) -> Function;
    search_versions(&str, usize) -> VersionSearch;
    has_layer_version(&str) -> bool;
    delete_version(&str, &str) -> ();
    get_alias(&str, &str) -> Option<Alias>;
    list_aliases(&str) -> Vec<Alias>;
    update_alias(&str, &str, &Routing, &str) -> Alias;
    provisioning(&str, &str) -> Provisioning;
    publish_layer(&Layer) -> String;
    delete_layer_version(&str) -> ();
    invoke_later(&str, Bytes) -> ();
}

fake! {
    Stacks {}
    describe(&str) -> Option<Stack>;
    describe_all() -> Vec<Stack>;
    importers(&str) -> Vec<String>;
    set_termination_protection(&str, bool) -> ();
    owner_of(&str) -> Option<String>;
    template(&str) -> Secret;
    resources(&str) -> Vec<Resource>;
    newest_event_id(&str) -> Option<String>;
    events(&str, Option<&str>) -> Vec<StackEvent>;
    policy(&str) -> String;
    exports() -> BTreeMap<String, String>;
    create_change_set(&ChangeSetRequest) -> ();
    describe_change_set(&str, &str) -> Option<ChangeSet>;
    validation_failures(&str, &str) -> Vec<String>;
    execute_change_set(&str, &str) -> ();
    delete_change_set(&str, &str) -> ();
    cancel_update(&str) -> ();
    continue_rollback(&str, Option<&str>, &str) -> ();
    roll_back(&str, Option<&str>, &str) -> ();
    delete(&str, Option<&str>, &str) -> ();
    detect_drift(&str) -> String;
    detection(&str) -> Detection;
    drifts(&str) -> Vec<ResourceDrift>;
}

fake! {
    Lookups {}
    ssm_parameter(&str) -> Option<Secret>;
    image_digest(&str) -> Option<String>;
    alarms(&[String]) -> BTreeMap<String, bool>;
    usage(&[hotdrop_cloud::services::VersionOfAlias], jiff::Timestamp) -> Vec<hotdrop_protocol::canary::Usage>;
}

fake! {
    Signals {}
    wake(&Wake, Duration) -> ();
    announce(&str, &serde_json::Value) -> ();
    notify(&str, &str) -> ();
}

fake! {
    Builds {}
    start(&BuildRequest) -> String;
    status(&str) -> BuildStatus;
    stop(&str) -> ();
}

fake! {
    StateMachines {}
    definition(&str) -> Option<Secret>;
    update_definition(&str, &Secret) -> ();
}

fake! {
    Resources {}
    schema(&str) -> Arc<serde_json::Value>;
    read(&str, &str, &str) -> Option<hotdrop_protocol::SecretMap>;
    begin(&Request) -> String;
    status(&str) -> RequestStatus;
    cancel(&str) -> ();
}

fake! {
    Apis {}
    begin_graphql_schema(&str, &Secret) -> ();
    graphql_schema_status(&str) -> SchemaStatus;
    reimport_http_api(&str, &Secret, bool) -> ();
}
