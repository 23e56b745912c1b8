//! An evaluated template.

use std::collections::{BTreeMap, BTreeSet};

use hotdrop_template::Position;
use indexmap::IndexMap;

use crate::{Include, Refusal, Value, Wanted};

/// Values by name. No value in it is [`Value::Absent`].
pub type Properties = BTreeMap<String, Value>;

#[derive(Clone, Debug, Default)]
pub struct Stack {
    /// By logical id, with loops written out and SAM's functions, layers and applications lowered.
    pub resources: IndexMap<String, Resource>,
    pub outputs: IndexMap<String, Output>,
    pub parameters: IndexMap<String, Parameter>,
    /// Macros that may rewrite the template in ways we cannot see. If there is one, trust nothing else.
    pub unknown_macros: Vec<Macro>,
    /// The files that `AWS::Include` reads. One that may alter the whole template is an unknown
    /// macro too.
    pub includes: Vec<Include>,
    /// Why SAM or CloudFormation would refuse the template, although it can be evaluated.
    pub refusals: Vec<Refusal>,
    /// What the template reads from outside, whether or not the context had it. With that supplied,
    /// more may be wanted.
    pub wanted: BTreeSet<Wanted>,
    /// Rules that depend on something unknown. A broken rule is an error.
    pub undecided_rules: Vec<String>,
}

/// Whether a resource or an output exists.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Enabled {
    Yes,
    No,
    /// The condition, which can be compared with another.
    Unknown(Value),
}

#[derive(Clone, Debug)]
pub struct Resource {
    pub resource_type: String,
    pub enabled: Enabled,
    /// If `Properties` as a whole is unknown, that value is the only entry, named `Properties`.
    pub properties: Properties,
    /// Every key beside `Type`, `Properties`, `Condition` and `Metadata`. `DependsOn` is a sorted list
    /// of logical ids, and left out if empty.
    pub attributes: Properties,
    pub metadata: Value,
    /// What SAM turns into something other than this resource, by SAM's property name. What a
    /// generated role takes from the function's own settings is under `Role`.
    pub unmapped: Properties,
    /// Set on the resources that were lowered from a SAM type.
    pub sam: Option<SamOrigin>,
    pub at: Position,
    /// Of the entries of `properties`, `attributes` and `unmapped`.
    pub positions: BTreeMap<String, Position>,
}

impl Resource {
    /// Where a property or attribute is written, or else the resource.
    pub fn position_of(&self, name: &str) -> Position {
        self.positions.get(name).copied().unwrap_or(self.at)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SamOrigin {
    /// Such as `AWS::Serverless::Function`, also on that function's Version and Alias.
    pub resource_type: String,
    /// The logical id that the template declares.
    pub logical_id: String,
    /// For a Version or a layer: the deployed logical id is this and ten characters of a hash.
    pub hashed_id_prefix: Option<String>,
    /// For a Version or a layer: differs when that hash does. Only good for comparing.
    pub generation: Option<Value>,
}

#[derive(Clone, Debug)]
pub struct Output {
    pub enabled: Enabled,
    pub value: Value,
    pub export_name: Value,
    pub description: Value,
    pub at: Position,
}

#[derive(Clone, Debug)]
pub struct Parameter {
    pub no_echo: bool,
    /// What `Ref` gives.
    pub value: Value,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Macro {
    pub name: String,
    pub at: Position,
}
