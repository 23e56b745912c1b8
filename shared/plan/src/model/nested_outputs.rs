//! Carries the outputs of nested stacks to what reads them.

use std::collections::{BTreeMap, BTreeSet};

use hotdrop_evaluate::{Context, Lookup, Reference, Resource, Value, resolve};
use hotdrop_protocol::ResourcePath;
use indexmap::IndexMap;

use crate::{path, resources::NESTED_STACK};

const MAX_OUTPUT_BYTES: usize = 8 * 1024;

/// The logical ids of nested stacks, each after those whose outputs it reads.
pub fn nested_stacks_in_order(
    resources: &IndexMap<String, Resource>,
    context: &Context,
) -> Vec<String> {
    let mut ordered = Vec::new();
    let mut seen = BTreeSet::new();
    let stacks = resources.iter().filter(|(_, resource)| resource.resource_type == NESTED_STACK);
    let mut to_visit: Vec<_> = stacks.rev().map(|(id, _)| (id.as_str(), false)).collect();
    while let Some((logical_id, siblings_done)) = to_visit.pop() {
        let nested = resources.get(logical_id).filter(|r| r.resource_type == NESTED_STACK);
        let Some(nested) = nested else { continue };
        if siblings_done {
            ordered.push(logical_id.to_owned());
        } else if seen.insert(logical_id) {
            to_visit.push((logical_id, true));
            let read = nested.properties.values().flat_map(Value::references);
            let siblings = read.filter(|to| path::stack_of(&to.path) == context.path);
            to_visit.extend(siblings.map(|to| (path::logical_id(&to.path), false)));
        }
    }
    ordered
}

/// The outputs of the nested stacks that are loaded so far.
#[derive(Default)]
pub struct NestedOutputs(BTreeMap<Reference, Value>);

impl NestedOutputs {
    pub fn record(&mut self, stack: &str, name: &str, value: &Value) {
        // One that is too large stays a symbol, so that its readers cannot multiply it.
        let mut size = 0;
        if value.any(&mut |part| {
            size += part.as_str().map_or(16, str::len);
            size > MAX_OUTPUT_BYTES
        }) {
            return;
        }
        let attribute = Some(format!("Outputs.{name}"));
        self.0.insert(Reference { path: stack.to_owned(), attribute }, value.clone());
    }

    pub fn substitute(&mut self, value: &mut Value) {
        if value.any(&mut |part| part.as_reference().is_some_and(|to| self.0.contains_key(to))) {
            *value = resolve(value, self);
        }
    }

    /// Returns the nested stacks whose outputs were substituted, since `resource` no longer names them.
    pub fn substitute_in(&mut self, resource: &mut Resource) -> BTreeSet<ResourcePath> {
        let mut stacks = BTreeSet::new();
        if self.0.is_empty() {
            return stacks;
        }
        for section in [&mut resource.properties, &mut resource.attributes, &mut resource.unmapped]
        {
            for value in section.values_mut() {
                let outputs = value.references().into_iter().filter(|to| self.0.contains_key(to));
                stacks.extend(outputs.map(|to| to.path.as_str().into()));
                self.substitute(value);
            }
        }
        stacks
    }
}

impl Lookup for NestedOutputs {
    fn resource(&mut self, reference: &Reference) -> Option<Value> {
        self.0.get(reference).cloned()
    }

    fn export(&mut self, _name: &str) -> Option<Value> {
        None
    }
}
