//! CloudFormation.

use std::collections::BTreeMap;

use async_trait::async_trait;
use hotdrop_protocol::{ResourcePath, Secret, plan::Action, report::Resource};

use crate::Result;

pub const STACK_TYPE: &str = "AWS::CloudFormation::Stack";
pub const ALIAS_TYPE: &str = "AWS::Lambda::Alias";
pub const VERSION_TYPE: &str = "AWS::Lambda::Version";
pub const LAYER_TYPE: &str = "AWS::Lambda::LayerVersion";

/// The largest template that may be sent in the request itself.
pub const INLINE_TEMPLATE_LIMIT: usize = 51_200;

#[derive(Clone, Debug, Default)]
pub struct Stack {
    pub id: String,
    pub name: String,
    pub status: String,
    pub status_reason: Option<String>,
    /// Changes with each operation on the stack: when that began, in nanoseconds, and the status.
    pub stamp: String,
    pub is_nested: bool,
    pub role: Option<String>,
    pub termination_protection: bool,
    pub parameters: BTreeMap<String, StackParameter>,
    pub tags: BTreeMap<String, String>,
    pub outputs: BTreeMap<String, String>,
    pub notification_arns: Vec<String>,
}

impl Stack {
    /// Whether this description is older than the one that had `stamp`, which was taken while the
    /// stack was at rest. `DescribeStacks` can show an older state than it has already shown.
    pub fn is_older_than(&self, stamp: &str) -> bool {
        let parts = |stamp: &'_ str| {
            let (time, status) = stamp.split_once(' ')?;
            Some((time.parse::<i128>().ok()?, status.ends_with("_COMPLETE")))
        };
        let (Some((time, _)), Some((then, had_ended))) = (parts(&self.stamp), parts(stamp)) else {
            return false;
        };
        // A delete keeps the time of the last update.
        let is_under_way =
            self.status.ends_with("_IN_PROGRESS") && self.status != "DELETE_IN_PROGRESS";
        time < then || (time == then && had_ended && is_under_way)
    }
}

#[derive(Clone, Debug)]
pub struct StackParameter {
    /// Stars for a NoEcho parameter; the name for an SSM-typed one.
    pub value: Secret,
    /// The value in use of an SSM-typed parameter.
    pub resolved: Option<Secret>,
}

#[derive(Clone, Debug)]
pub struct StackEvent {
    pub id: String,
    pub logical_id: ResourcePath,
    pub physical_id: Option<String>,
    pub resource_type: String,
    /// It is about the stack itself, not one of its resources.
    pub is_stack: bool,
    pub status: String,
    pub reason: Option<String>,
    pub token: Option<String>,
}

impl StackEvent {
    /// Whether its resource has been created or updated.
    pub fn is_complete(&self) -> bool {
        matches!(self.status.as_str(), "CREATE_COMPLETE" | "UPDATE_COMPLETE")
    }
}

#[derive(Clone, Debug)]
pub enum TemplateSource {
    Body(Secret),
    Url(String),
}

#[derive(Clone, Debug)]
pub struct ChangeSetRequest {
    pub stack: String,
    /// Also the token that makes the request safe to repeat.
    pub name: String,
    pub creates_stack: bool,
    /// Have CloudFormation say what it would do inside nested stacks. It then takes each value that
    /// one passes to another for changed, which can give false replacements, or fail the set.
    pub looks_inside: bool,
    pub template: TemplateSource,
    /// `None` keeps the previous value.
    pub parameters: BTreeMap<String, Option<Secret>>,
    /// `None` keeps the stack's tags.
    pub tags: Option<BTreeMap<String, String>>,
    /// `None` keeps the stack's topics.
    pub notification_arns: Option<Vec<String>>,
    pub role: Option<String>,
}

#[derive(Clone, Debug, Default)]
pub struct ChangeSet {
    pub id: String,
    pub stack_id: String,
    pub status: String,
    pub status_reason: Option<String>,
    pub execution_status: String,
    pub changes: Vec<ResourceChange>,
}

#[derive(Clone, Debug)]
pub struct ResourceChange {
    pub logical_id: ResourcePath,
    pub resource_type: String,
    /// `Replace` includes "may replace".
    pub action: Action,
    pub replaces_for_certain: bool,
    /// The properties and attributes, but `Metadata`, that are known to get another value. That
    /// leaves out those which only refer to what is updated. `None` if no details were given.
    pub differing: Option<Vec<String>>,
    /// A nested stack's own change set, and that stack.
    pub nested: Option<(String, String)>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Detection {
    InProgress,
    Finished,
    /// The detection failed for some resources, for this reason. It still has results for the
    /// others.
    Failed(String),
}

#[derive(Clone, Debug)]
pub struct ResourceDrift {
    pub logical_id: ResourcePath,
    pub resource_type: String,
    pub deleted: bool,
    /// As CloudFormation writes them, such as `/Tags/0/Value`.
    pub property_paths: Vec<String>,
}

/// `stack` is a name or an ARN. Reads answer `None` for what does not exist, or no longer does.
#[async_trait]
pub trait Stacks: Send + Sync {
    async fn describe(&self, stack: &str) -> Result<Option<Stack>>;

    async fn describe_all(&self) -> Result<Vec<Stack>>;

    /// The name of the stack that has a function of this name.
    async fn owner_of(&self, function_name: &str) -> Result<Option<String>>;

    /// The template as it was submitted.
    async fn template(&self, stack: &str) -> Result<Secret>;

    async fn resources(&self, stack: &str) -> Result<Vec<Resource>>;

    async fn newest_event_id(&self, stack: &str) -> Result<Option<String>>;

    /// Oldest first: those after the event `after`, or else the last thousand.
    async fn events(&self, stack: &str, after: Option<&str>) -> Result<Vec<StackEvent>>;

    /// Returns the stack policy, or empty text if the stack has none.
    async fn policy(&self, stack: &str) -> Result<String>;

    async fn exports(&self) -> Result<BTreeMap<String, String>>;

    /// The names of the stacks that import this export.
    async fn importers(&self, export: &str) -> Result<Vec<String>>;

    async fn set_termination_protection(&self, stack: &str, is_on: bool) -> Result<()>;

    async fn create_change_set(&self, request: &ChangeSetRequest) -> Result<()>;

    async fn describe_change_set(&self, stack: &str, name: &str) -> Result<Option<ChangeSet>>;

    /// What early validation found wrong with a change set.
    async fn validation_failures(&self, stack: &str, name: &str) -> Result<Vec<String>>;

    /// Executes the change set with rollback switched on. Its name is also the request's token.
    async fn execute_change_set(&self, stack: &str, name: &str) -> Result<()>;

    async fn delete_change_set(&self, stack: &str, name: &str) -> Result<()>;

    async fn cancel_update(&self, stack: &str) -> Result<()>;

    async fn continue_rollback(&self, stack: &str, role: Option<&str>, token: &str) -> Result<()>;

    /// Rolls back a stack whose update failed with rollback switched off.
    async fn roll_back(&self, stack: &str, role: Option<&str>, token: &str) -> Result<()>;

    async fn delete(&self, stack: &str, role: Option<&str>, token: &str) -> Result<()>;

    /// Answers the detection's id.
    async fn detect_drift(&self, stack: &str) -> Result<String>;

    async fn detection(&self, id: &str) -> Result<Detection>;

    /// The resources that the last detection found modified or deleted.
    async fn drifts(&self, stack: &str) -> Result<Vec<ResourceDrift>>;
}
