//! What the planner is told, and how it asks for more.

use std::collections::BTreeMap;

use hotdrop_protocol::{ResourcePath, release::ObjectRef};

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
    /// A nested template, and the nested stack that it is for.
    Template {
        url: String,
        stack: ResourcePath,
    },
}

/// Something about the deployed stack that one plan needs.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Question {
    PhysicalId(ResourcePath),
    Export(String),
    /// The policy of a nested stack, or of the root stack for an empty path. No policy is empty text.
    StackPolicy(ResourcePath),
}

/// Answers so far. `None` means that it was asked and could not be had.
pub type Facts = BTreeMap<Question, Option<String>>;

#[derive(Debug)]
pub enum Outcome<T> {
    Ready(T),
    /// Ask again with these answered. Never empty, and never one that has an answer.
    Needs(Vec<Question>),
}
