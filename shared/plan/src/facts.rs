//! What the planner is told, and how it asks for more.

use std::collections::BTreeMap;

use hotdrop_protocol::{ResourcePath, Secret, release::ObjectRef};

/// Where the stack lives: the source of the pseudo parameters.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Environment {
    pub partition: String,
    pub region: String,
    pub account: String,
    pub stack_name: String,
    /// `None` before the stack exists.
    pub stack_id: Option<String>,
    pub notification_arns: Vec<String>,
    /// The `ServiceToken` of the resources that this deployer's providers manage.
    pub provider_service_token: String,
}

/// Something that a release must record in its `inputs` before it can be planned.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Input {
    Ssm(String),
    /// Only outputs in the stack's own account and region are asked for.
    StackOutput {
        stack: String,
        output: String,
    },
    Object(ObjectRef),
    Image(String),
    /// A nested template or a state machine's definition, and the resource that it is for.
    Template {
        url: String,
        stack: ResourcePath,
    },
    /// What an `AWS::Include` names, by URL.
    Snippet(String),
    /// Any other file that CloudFormation reads for a resource, such as an API's definition.
    File(ObjectRef),
}

/// Something about the deployed stack that one plan needs.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Question {
    PhysicalId(ResourcePath),
    Export(String),
    /// The policy of a nested stack, or of the root stack for an empty path. No policy is empty text.
    StackPolicy(ResourcePath),
    /// What a provider makes of these properties, which are JSON with sorted keys. The answer is a
    /// [`hotdrop_protocol::provider::Preview`] as JSON.
    ProviderDiff {
        path: ResourcePath,
        physical_id: String,
        properties: Secret,
    },
    /// The attributes of a provider's resource, as a JSON object.
    ProviderAttributes {
        physical_id: String,
    },
}

/// Answers so far. `None` means that it was asked and could not be had.
pub type Facts = BTreeMap<Question, Option<String>>;

#[derive(Debug)]
pub enum Outcome<T> {
    Ready(T),
    /// Call again with the answers to these questions. The list is never empty, and repeats no
    /// question that has an answer.
    Needs(Vec<Question>),
}
