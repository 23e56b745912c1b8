//! The calls that need no lease, because they change nothing that runs.

use std::{collections::BTreeMap, path::Path, sync::Arc, time::Duration};

use bytes::Bytes;
use hotdrop_cloud::{
    Result,
    apis::{Apis, SchemaStatus},
    builds::{BuildStatus, Builds},
    functions::{Alias, Function, Functions, Provisioning, Reply, Trace, VersionSearch},
    objects::{Access, Condition, Object, ObjectInfo, ObjectVersion, Objects},
    resources::{RequestStatus, Resources},
    stacks::{ChangeSet, ChangeSetRequest, Detection, ResourceDrift, Stack, StackEvent, Stacks},
    state_machines::StateMachines,
};
use hotdrop_protocol::{
    Secret, SecretMap, Target, function::Setting, release::ObjectRef, report::Resource,
};
use hotdrop_provider::{Drift, Preview, Properties, ProviderError, Providers};

macro_rules! clients {
    ($($(#[$attribute:meta])* $name:ident reads $inner:ty {
        $($(#[$method_attribute:meta])* fn $method:ident($($argument:ident: $type:ty),*) -> $answer:ty;)*
    })*) => {$(
        $(#[$attribute])*
        #[derive(Clone, Copy)]
        pub struct $name<'a>(&'a $inner);

        impl<'a> $name<'a> {
            pub(super) fn new(inner: &'a $inner) -> Self {
                Self(inner)
            }

            $($(#[$method_attribute])* pub async fn $method(&self, $($argument: $type),*) -> $answer {
                self.0.$method($($argument),*).await
            })*
        }
    )*};
}

type Sink<'s> = dyn for<'c> FnMut(&'c [u8]) + Send + 's;
type Answer<T> = std::result::Result<T, ProviderError>;

clients! {
    /// This client also writes, but only objects that are named by their content, and the published
    /// status.
    ObjectReads reads dyn Objects {
        fn head(object: &ObjectRef) -> Result<Option<ObjectInfo>>;
        fn get(object: &ObjectRef, max_size: u64) -> Result<Option<Object>>;
        fn stream(object: &ObjectRef, sink: &mut Sink<'_>) -> Result<Option<ObjectInfo>>;
        fn list_versions(bucket: &str, prefix: &str) -> Result<Vec<ObjectVersion>>;
        fn presign(object: &ObjectRef, access: Access) -> Result<Secret>;
        fn put(bucket: &str, key: &str, body: Bytes, condition: Condition<'_>) -> Result<ObjectInfo>;
        fn put_file(bucket: &str, key: &str, path: &Path, hash: Option<&str>) -> Result<ObjectInfo>;
        fn copy_if_absent(from: &ObjectRef, to: &ObjectRef, target: &Target) -> Result<()>;
        fn save_download(url: &str, bucket: &str, key: &str) -> Result<()>;
    }

    FunctionReads reads dyn Functions {
        fn get(name: &str, qualifier: Option<&str>) -> Result<Option<Function>>;
        fn get_setting(name: &str, like: &Setting) -> Result<Setting>;
        fn newest_version(name: &str) -> Result<Option<Function>>;
        fn search_versions(name: &str, most_pages: usize) -> Result<VersionSearch>;
        fn has_layer_version(arn: &str) -> Result<bool>;
        fn get_alias(name: &str, alias: &str) -> Result<Option<Alias>>;
        fn list_aliases(name: &str) -> Result<Vec<Alias>>;
        fn provisioning(name: &str, alias: &str) -> Result<Provisioning>;
        fn invoke_traced(name: &str, qualifier: Option<&str>, payload: Bytes, timeout: Duration) -> Result<(Reply, Trace)>;
    }

    StackReads reads dyn Stacks {
        fn describe(stack: &str) -> Result<Option<Stack>>;
        fn owner_of(function_name: &str) -> Result<Option<String>>;
        fn template(stack: &str) -> Result<Secret>;
        fn resources(stack: &str) -> Result<Vec<Resource>>;
        fn newest_event_id(stack: &str) -> Result<Option<String>>;
        fn events(stack: &str, after: Option<&str>) -> Result<Vec<StackEvent>>;
        fn policy(stack: &str) -> Result<String>;
        fn exports() -> Result<BTreeMap<String, String>>;
        fn importers(export: &str) -> Result<Vec<String>>;
        fn describe_change_set(stack: &str, name: &str) -> Result<Option<ChangeSet>>;
        fn validation_failures(stack: &str, name: &str) -> Result<Vec<String>>;
        fn detect_drift(stack: &str) -> Result<String>;
        fn detection(id: &str) -> Result<Detection>;
        fn drifts(stack: &str) -> Result<Vec<ResourceDrift>>;
    }

    BuildReads reads dyn Builds {
        fn status(id: &str) -> Result<BuildStatus>;
    }

    StateMachineReads reads dyn StateMachines {
        fn definition(arn: &str) -> Result<Option<Secret>>;
    }

    ResourceReads reads dyn Resources {
        fn schema(resource_type: &str) -> Result<Arc<serde_json::Value>>;
        fn read(resource_type: &str, identifier: &str, role: &str) -> Result<Option<SecretMap>>;
        fn status(id: &str) -> Result<RequestStatus>;
    }

    ApiReads reads dyn Apis {
        fn graphql_schema_status(api_id: &str) -> Result<SchemaStatus>;
    }

    ProviderReads reads Providers {
        fn current(id: &str) -> Answer<Option<Properties>>;
        fn attributes(id: &str) -> Answer<Option<Properties>>;
        fn preview(id: &str, properties: &Properties) -> Answer<Preview>;
        fn read_drift(id: &str) -> Answer<Drift>;
    }
}

impl ObjectReads<'_> {
    /// Deletes a copy that the caller has just found to hold the wrong bytes.
    pub async fn discard_copy(&self, copy: &ObjectRef) -> Result<()> {
        self.0.delete(copy).await
    }
}

/// A plan's change set has a name of its own, and is never executed.
impl StackReads<'_> {
    pub async fn create_preview(&self, request: &ChangeSetRequest) -> Result<()> {
        self.0.create_change_set(request).await
    }

    pub async fn delete_preview(&self, request: &ChangeSetRequest) -> Result<()> {
        self.0.delete_change_set(&request.stack, &request.name).await
    }
}
