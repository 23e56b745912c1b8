//! Stacks. CloudFormation compares a template with the one before it, never with what runs.

mod change_sets;
mod drift;
mod operation;
mod resources;
pub mod template;

use std::{collections::BTreeMap, sync::Arc};

use hotdrop_cloud::{
    CloudError, ErrorKind, Result,
    stacks::{self, ResourceDrift, STACK_TYPE, StackEvent, StackParameter},
};
use hotdrop_protocol::report;

pub use self::resources::{Resource, TAKEN_NAME};
use self::{
    change_sets::ChangeSet,
    operation::Operation,
    template::{Definition, entries, text},
};
use super::{Event, World, arn, error};

#[derive(Clone, Default)]
pub struct CloudFormation {
    /// By ARN. Deleted ones stay.
    pub stacks: BTreeMap<String, Stack>,
    /// The name of each change set that was executed, each time that it was.
    pub executed: Vec<String>,
    /// So many of the next updates fail, after they have changed every resource.
    pub failing_updates: u32,
    /// So many of the next rollbacks fail, before they have undone anything.
    pub failing_rollbacks: u32,
    /// The stack of each drift detection that is under way.
    detections: BTreeMap<String, String>,
}

#[derive(Clone, Default)]
pub struct Stack {
    pub id: String,
    pub name: String,
    pub status: String,
    pub definition: Arc<Definition>,
    pub resources: BTreeMap<String, Resource>,
    pub change_sets: BTreeMap<String, ChangeSet>,
    pub events: Vec<StackEvent>,
    pub drifts: Vec<ResourceDrift>,
    role: Option<String>,
    operations_begun: u32,
    tokens: Vec<String>,
    operation: Option<Operation>,
}

impl Stack {
    pub fn takes_updates(&self) -> bool {
        ["CREATE_COMPLETE", "UPDATE_COMPLETE", "UPDATE_ROLLBACK_COMPLETE"].contains(&&*self.status)
    }

    pub fn resolve(&self, id: &str, attribute: Option<&str>) -> Option<String> {
        self.resources.get(id).map(|resource| resource.attribute(attribute))
    }

    pub fn shown(&self) -> stacks::Stack {
        let definition = &self.definition;
        let parameters = definition.parameters.iter().map(|(name, value)| {
            let value = if definition.is_hidden(name) { "****" } else { value };
            (name.clone(), StackParameter { value: value.into(), resolved: None })
        });
        let outputs = entries(&definition.tree["Outputs"]).map(|(name, output)| {
            let value = definition.evaluate(&output["Value"], &|id, a| self.resolve(id, a));
            (name.clone(), text(&value).to_owned())
        });
        stacks::Stack {
            id: self.id.clone(),
            name: self.name.clone(),
            status: self.status.clone(),
            stamp: format!("operation-{}", self.operations_begun),
            role: self.role.clone(),
            parameters: parameters.collect(),
            tags: definition.tags.clone(),
            outputs: outputs.collect(),
            ..stacks::Stack::default()
        }
    }

    pub fn shown_resources(&self) -> Vec<report::Resource> {
        let shown = |(id, resource): (&String, &Resource)| report::Resource {
            logical_id: id.clone(),
            resource_type: resource.kind.clone(),
            physical_id: Some(resource.physical_id.clone()),
            status: "CREATE_COMPLETE".into(),
        };
        self.resources.iter().map(shown).collect()
    }

    pub fn events_after(&self, after: Option<&str>) -> Vec<StackEvent> {
        let seen = self.events.iter().position(|event| Some(event.id.as_str()) == after);
        self.events[seen.map_or(0, |index| index + 1)..].to_vec()
    }
}

impl CloudFormation {
    /// By name or ARN, unless it is deleted.
    pub fn find(&self, stack: &str) -> Option<&Stack> {
        let mut live = self.stacks.values().filter(|found| found.status != "DELETE_COMPLETE");
        live.find(|found| found.id == stack || found.name == stack)
    }

    /// A deleted stack can still be read by its ARN.
    pub fn read(&self, stack: &str) -> Result<&Stack> {
        self.find(stack).or(self.stacks.get(stack)).ok_or_else(|| does_not_exist(stack))
    }

    fn existing(&self, stack: &str) -> Result<&Stack> {
        self.find(stack).ok_or_else(|| does_not_exist(stack))
    }

    fn stack_mut(&mut self, id: &str) -> &mut Stack {
        self.stacks.get_mut(id).unwrap()
    }
}

impl World {
    /// What `aws cloudformation deploy` does, run by someone else.
    pub fn deploy_by_hand(&mut self, name: &str, definition: Definition) -> Result<()> {
        let id = match self.cloudformation.find(name) {
            Some(stack) if stack.takes_updates() => stack.id.clone(),
            Some(stack) => return Err(wrong_status(stack)),
            None => self.create_shell(name),
        };
        if *self.cloudformation.stacks[&id].definition != definition {
            for set in self.cloudformation.stack_mut(&id).change_sets.values_mut() {
                set.make_obsolete();
            }
            let token = self.fresh_id("by-hand-");
            self.begin_change(&id, Arc::new(definition), &token);
        }
        Ok(())
    }

    fn create_shell(&mut self, name: &str) -> String {
        let id = arn("cloudformation", &self.fresh_id(&format!("stack/{name}/")));
        let stack = Stack { id: id.clone(), name: name.to_owned(), ..Stack::default() };
        self.cloudformation.stacks.insert(id.clone(), stack);
        self.set_status(&id, "REVIEW_IN_PROGRESS");
        id
    }

    fn set_status(&mut self, id: &str, status: &str) {
        let stack = self.cloudformation.stack_mut(id);
        stack.status = status.to_owned();
        let name = stack.name.clone();
        self.record_event(id, &name, STACK_TYPE, status, None);
        self.emit(Event::Stack);
    }

    fn record_event(
        &mut self,
        id: &str,
        logical_id: &str,
        kind: &str,
        status: &str,
        reason: Option<String>,
    ) {
        let event_id = self.fresh_id("event-");
        let keeps_token = self.quirks.rollback_events_keep_the_token;
        let stack = self.cloudformation.stack_mut(id);
        let has_token = keeps_token || !stack.status.contains("ROLLBACK");
        let is_stack = kind == STACK_TYPE;
        let resource = stack.resources.get(logical_id).map(|found| found.physical_id.clone());
        stack.events.push(StackEvent {
            id: event_id,
            logical_id: logical_id.to_owned(),
            physical_id: if is_stack { Some(id.to_owned()) } else { resource },
            resource_type: kind.to_owned(),
            is_stack,
            status: status.to_owned(),
            reason,
            token: stack.tokens.last().cloned().filter(|_| has_token),
        });
    }
}

fn does_not_exist(stack: &str) -> CloudError {
    error(ErrorKind::NotFound, "ValidationError", &format!("Stack with id {stack} does not exist"))
}

fn wrong_status(stack: &Stack) -> CloudError {
    let busy = stack.status.ends_with("_IN_PROGRESS");
    let message =
        format!("Stack:{} is in {} state and can not be updated.", stack.id, stack.status);
    error(if busy { ErrorKind::Conflict } else { ErrorKind::Refused }, "ValidationError", &message)
}

fn invalid(message: &str) -> CloudError {
    error(ErrorKind::Refused, "ValidationError", message)
}
