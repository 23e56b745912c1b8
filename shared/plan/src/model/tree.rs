//! A stack and its nested stacks as one flat set of resources.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use hotdrop_evaluate::{
    Context, INCLUDE, Include, Macro, Output, Parameter, Refusal, Resource, Scope, Value,
};
use hotdrop_protocol::{ResourcePath, plan::Location, release::TemplateFile};
use hotdrop_template::{DuplicateKey, Node, Position};
use indexmap::IndexMap;

use super::{Included, load::Source};
use crate::{
    Input, PlanError, digest, path, references,
    resources::{ALIAS, FUNCTION, LAYER, VERSION},
};

#[derive(Default)]
pub struct Tree {
    pub stacks: BTreeMap<ResourcePath, LoadedStack>,
    /// All but those that a condition switches off. Outputs of nested stacks are substituted.
    pub resources: IndexMap<ResourcePath, Resource>,
    /// For each resource, the nested stacks whose outputs were substituted in it.
    pub outputs_read: BTreeMap<ResourcePath, BTreeSet<ResourcePath>>,
    /// For templates with included files: each resource's code identity before the files were
    /// spliced in. A stored pin may refer to that identity.
    pub code_as_written: BTreeMap<ResourcePath, String>,
    /// Nested stacks whose template is not at hand.
    pub unread: BTreeSet<ResourcePath>,
    /// What the templates read from outside, code aside.
    pub wanted: BTreeSet<Input>,
    /// The function of each Version and Alias that belongs to one of these templates.
    owners: BTreeMap<ResourcePath, ResourcePath>,
    /// The Versions and Aliases of each function, and the functions that use each layer.
    members: BTreeMap<ResourcePath, Vec<ResourcePath>>,
}

pub struct LoadedStack {
    pub file: Arc<TemplateFile>,
    pub(super) source: Source,
    /// With the included files in their places.
    pub node: Arc<Node>,
    /// Whether pins were written into `node`.
    pub edited: bool,
    pub context: Context,
    pub parameters: IndexMap<String, Parameter>,
    /// All but those that a condition switches off.
    pub outputs: IndexMap<String, Output>,
    pub unknown_macros: Vec<Macro>,
    pub includes: Vec<Included>,
    pub refusals: Vec<Refusal>,
    pub undecided_rules: Vec<String>,
}

impl LoadedStack {
    pub fn location(&self, at: Position) -> Location {
        Location { file: self.file.name.clone(), line: at.line.max(1) }
    }

    pub fn duplicate_keys(&self) -> &[DuplicateKey] {
        &self.source.duplicate_keys
    }

    /// The includes that are still in `node`, since what their files add is not known.
    pub fn unseen_includes(&self) -> impl Iterator<Item = &Include> {
        self.includes.iter().filter(|one| one.splice.is_none()).map(|one| &one.include)
    }

    /// Whether a macro or an included file adds something that is not in `node`.
    pub fn is_partly_unseen(&self) -> bool {
        !self.unknown_macros.is_empty() || self.unseen_includes().next().is_some()
    }

    /// The macros that may give another result at each update. A file that was read is sealed.
    pub fn unsealed_macros(&self) -> impl Iterator<Item = &str> {
        let names = self.unknown_macros.iter().map(|found| found.name.as_str());
        let is_unread = self.includes.iter().any(|one| one.digest.is_none());
        names
            .filter(|name| *name != INCLUDE || self.includes.is_empty())
            .chain(is_unread.then_some(INCLUDE))
    }

    /// Puts the includes back into an edited copy of `node`, where their files are still right.
    pub fn restore_includes(&self, template: &mut Node) {
        let splices = self.includes.iter().filter_map(|one| one.splice.as_ref());
        splices.rev().for_each(|splice| splice.undo(template));
    }

    /// The template in a form where each resource has an entry of its own to edit.
    pub fn without_loops(&self) -> Result<Node, PlanError> {
        hotdrop_evaluate::expand_loops(&self.node, &self.context)
            .map_err(|error| PlanError::Evaluation { file: self.file.name.clone(), error })
    }
}

pub fn property<'a>(resource: &'a Resource, name: &str) -> &'a Value {
    resource.properties.get(name).unwrap_or(&Value::Absent)
}

/// What SAM adds to a function is declared by that function.
pub fn declared_id<'a>(path: &'a str, resource: &'a Resource) -> &'a str {
    resource.sam.as_ref().map_or(path::logical_id(path), |sam| &sam.logical_id)
}

impl Tree {
    pub fn of_type(&self, wanted: &str) -> impl Iterator<Item = (&str, &Resource)> {
        let resources = self.resources.iter().map(|(path, resource)| (path.as_str(), resource));
        resources.filter(move |(_, resource)| resource.resource_type == wanted)
    }

    pub fn get(&self, path: &str, wanted: &str) -> Option<&Resource> {
        self.resources.get(path).filter(|resource| resource.resource_type == wanted)
    }

    /// The function of a Version or an Alias.
    pub fn function_of(&self, path: &str) -> Option<&str> {
        self.owners.get(path).map(ResourcePath::as_str)
    }

    /// A function's Versions or Aliases, or the functions that use a layer.
    pub fn members(&self, path: &str, wanted: &str) -> impl Iterator<Item = (&str, &Resource)> {
        let members = self.members.get(path).into_iter().flatten();
        members.filter_map(move |member| Some((member.as_str(), self.get(member, wanted)?)))
    }

    /// A place in the file that declares the resource at `path`.
    pub fn location(&self, path: &str, at: Position) -> Option<Location> {
        Some(self.stacks.get(path::stack_of(path))?.location(at))
    }

    /// The name of a macro that may rewrite the resource at `path`, or what its stack is given.
    pub fn macro_over(&self, path: &str) -> Option<&str> {
        let nested = path::stacks_above(path).filter(|stack| !stack.is_empty());
        [path].into_iter().chain(nested).find_map(|path| {
            let stack = self.stacks.get(path::stack_of(path))?;
            if let Some(found) = stack.unknown_macros.first() {
                return Some(found.name.as_str());
            }
            // What SAM generates is not listed, and may come from any resource.
            let id = self.resources.get(path).map(|resource| declared_id(path, resource));
            let fills_it = |include: &Include| match &include.scope {
                Scope::Resource(owner) => id.is_none_or(|id| id == owner),
                Scope::Metadata | Scope::Template => false,
            };
            stack.unseen_includes().any(fills_it).then_some(INCLUDE)
        })
    }

    /// Whether an included file that is not at hand can refer to the resource at `path`: by its
    /// logical id, by a parameter of a nested stack, or by an output of one.
    pub fn may_be_named_unseen(&self, path: &str) -> bool {
        let names_it = |value: &Value| value.references().iter().any(|to| to.path == path);
        let mut including =
            self.stacks.iter().filter(|(_, stack)| stack.unseen_includes().next().is_some());
        including.any(|(including, stack)| {
            let mut children = self.stacks.iter().filter(|(child, _)| {
                !child.is_empty() && path::stack_of(child) == including.as_str()
            });
            path::stack_of(path) == including.as_str()
                || stack.parameters.values().any(|parameter| names_it(&parameter.value))
                || children.any(|(_, child)| child.outputs.values().any(|one| names_it(&one.value)))
        })
    }

    /// Whether a macro may really alter the resource at `path`. An included file only takes the
    /// place of the `Fn::Transform` that names it.
    pub fn may_be_rewritten(&self, path: &str) -> bool {
        let has_transform = |node: &Node| {
            let mut found = false;
            references::for_each_entry(node, &mut |key, _| found |= key == "Fn::Transform");
            found
        };
        let nested = path::stacks_above(path).filter(|stack| !stack.is_empty());
        [path].into_iter().chain(nested).any(|path| {
            let Some(stack) = self.stacks.get(path::stack_of(path)) else { return false };
            stack.is_partly_unseen()
                && (stack.unknown_macros.iter().any(|found| found.name != INCLUDE)
                    || stack.node.get("Globals").is_some_and(has_transform)
                    || self.declaration(path).is_none_or(has_transform))
        })
    }

    /// The entry in `Resources` that the resource at `path` comes from, unless a loop writes it.
    pub fn declaration(&self, path: &str) -> Option<&Node> {
        let logical_id = declared_id(path, self.resources.get(path)?);
        self.stacks.get(path::stack_of(path))?.node.get_path(&["Resources", logical_id])
    }

    pub fn is_in_unread_stack(&self, path: &str) -> bool {
        path::stacks_above(path).any(|stack| self.unread.contains(stack))
    }

    pub(super) fn index_members(&mut self) {
        let by_name: BTreeMap<String, &str> = self
            .of_type(FUNCTION)
            .filter_map(|(path, f)| {
                Some((digest::of_value(f.properties.get("FunctionName")?), path))
            })
            .collect();
        let mut owners = BTreeMap::new();
        let mut members = BTreeMap::<ResourcePath, Vec<ResourcePath>>::new();
        for (path, resource) in self.of_type(VERSION).chain(self.of_type(ALIAS)) {
            let name = property(resource, "FunctionName");
            let by_reference = name
                .as_reference()
                .filter(|to| matches!(to.attribute.as_deref(), None | Some("Arn")))
                .map(|to| to.path.as_str())
                .filter(|to| self.get(to, FUNCTION).is_some());
            let owner = by_reference.or_else(|| by_name.get(&digest::of_value(name)).copied());
            if let Some(function) = owner {
                owners.insert(path.into(), function.into());
                members.entry(function.into()).or_default().push(path.into());
            }
        }
        for (path, function) in self.of_type(FUNCTION) {
            let layers = property(function, "Layers").references();
            for layer in layers.into_iter().filter(|to| self.get(&to.path, LAYER).is_some()) {
                members.entry(layer.path.as_str().into()).or_default().push(path.into());
            }
        }
        (self.owners, self.members) = (owners, members);
    }
}
