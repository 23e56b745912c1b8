//! Change sets, from their request to their execution.

use std::{collections::BTreeMap, sync::Arc};

use hotdrop_cloud::{
    CloudError, ErrorKind, Result,
    stacks::{self, ChangeSetRequest, INLINE_TEMPLATE_LIMIT, ResourceChange, TemplateSource},
};
use hotdrop_protocol::plan::Action;

use super::{
    Stack, invalid,
    template::{Definition, text},
    wrong_status,
};
use crate::model::{Timer, World, arn, error};

const NO_CHANGES: &str = "The submitted information didn't contain changes. \
                          Submit different information to create a change set.";

#[derive(Clone)]
pub struct ChangeSet {
    pub shown: stacks::ChangeSet,
    definition: Arc<Definition>,
    role: Option<String>,
}

impl ChangeSet {
    /// An executed set can still be described, but is no longer listed.
    pub fn was_executed(&self) -> bool {
        self.shown.execution_status.starts_with("EXECUTE_")
    }

    pub(super) fn make_obsolete(&mut self) {
        if !self.was_executed() && self.shown.status != "FAILED" {
            self.shown.execution_status = "OBSOLETE".into();
        }
    }
}

impl Stack {
    pub fn change_set(&self, name: &str) -> Option<&ChangeSet> {
        self.change_sets.get(name).or(self.change_sets.values().find(|set| set.shown.id == name))
    }

    fn changes(&self, wanted: &Definition) -> Vec<ResourceChange> {
        let change = |id: &str, kind: &str, action| ResourceChange {
            logical_id: id.to_owned(),
            resource_type: kind.to_owned(),
            action,
            replaces_for_certain: action == Action::Replace,
            differing: None,
            nested: None,
        };
        let mut changes: Vec<ResourceChange> = Vec::new();
        for id in wanted.order() {
            let renewed =
                |id: &str| changes.iter().any(|c| c.logical_id == id && c.action != Action::Modify);
            let properties = wanted.properties(&id, &|id, attribute| {
                self.resolve(id, attribute).filter(|_| !renewed(id))
            });
            let action = match self.resources.get(&id) {
                None => Action::Add,
                Some(old) if old.is_replaced_by(&properties) => Action::Replace,
                Some(old) if !old.matches(&properties, &wanted.tags) => Action::Modify,
                Some(_) => continue,
            };
            changes.push(change(&id, text(&wanted.resource(&id)["Type"]), action));
        }
        let removed = self.resources.iter().filter(|(id, _)| wanted.resource(id).is_null());
        changes.extend(removed.map(|(id, old)| change(id, &old.kind, Action::Remove)));
        changes
    }
}

impl World {
    pub fn create_change_set(&mut self, request: &ChangeSetRequest) -> Result<()> {
        let stack = self.cloudformation.find(&request.stack);
        // The name is the request's token too, so a repeat is answered as the first was.
        if stack.is_some_and(|stack| stack.change_sets.contains_key(&request.name)) {
            return Ok(());
        }
        if !request.creates_stack {
            let stack = self.cloudformation.existing(&request.stack)?;
            if !stack.takes_updates() {
                return Err(wrong_status(stack));
            }
        } else if stack.is_some_and(|stack| stack.status != "REVIEW_IN_PROGRESS") {
            let message = "Stack already exists and cannot be created again with the changeSet";
            return Err(error(ErrorKind::AlreadyExists, "ValidationError", message));
        }
        let definition = Arc::new(requested(request, stack)?);
        let stack_id = match stack {
            Some(stack) => stack.id.clone(),
            None => self.create_shell(&request.stack),
        };
        let id = arn("cloudformation", &self.fresh_id(&format!("changeSet/{}/", request.name)));
        self.after(1500..8000, Timer::ChangeSetMade(id.clone()));
        let shown = stacks::ChangeSet {
            id,
            stack_id: stack_id.clone(),
            status: "CREATE_IN_PROGRESS".into(),
            execution_status: "UNAVAILABLE".into(),
            ..stacks::ChangeSet::default()
        };
        let set = ChangeSet { shown, definition, role: request.role.clone() };
        self.cloudformation.stack_mut(&stack_id).change_sets.insert(request.name.clone(), set);
        Ok(())
    }

    pub(in crate::model) fn finish_change_set(&mut self, id: &str) {
        for stack in self.cloudformation.stacks.values_mut() {
            let Some(set) = stack.change_set(id) else { continue };
            let changes = stack.changes(&set.definition);
            let same_outputs = set.definition.tree["Outputs"] == stack.definition.tree["Outputs"];
            let sets = stack.change_sets.values_mut();
            let shown = sets.map(|set| &mut set.shown).find(|shown| shown.id == id).unwrap();
            if changes.is_empty() && same_outputs {
                (shown.status, shown.status_reason) = ("FAILED".into(), Some(NO_CHANGES.into()));
            } else {
                (shown.status, shown.changes) = ("CREATE_COMPLETE".into(), changes);
                if shown.execution_status == "UNAVAILABLE" {
                    shown.execution_status = "AVAILABLE".into();
                }
            }
        }
    }

    pub fn execute_change_set(&mut self, stack: &str, name: &str) -> Result<()> {
        let stack = self.cloudformation.existing(stack)?;
        let missing = || error(ErrorKind::NotFound, "ChangeSetNotFound", "No such change set");
        let set = stack.change_set(name).ok_or_else(missing)?.clone();
        if set.shown.execution_status != "AVAILABLE" {
            return Err(wrong_set_status(&set));
        }
        let id = stack.id.clone();
        let stack = self.cloudformation.stack_mut(&id);
        stack.role = set.role.or(stack.role.take());
        stack.change_sets.retain(|other, set| other == name || set.was_executed());
        stack.change_sets.get_mut(name).unwrap().shown.execution_status =
            "EXECUTE_IN_PROGRESS".into();
        self.cloudformation.executed.push(name.to_owned());
        self.begin_change(&id, set.definition, name);
        Ok(())
    }

    pub fn delete_change_set(&mut self, stack: &str, name: &str) -> Result<()> {
        let Some(stack) = self.cloudformation.find(stack) else { return Ok(()) };
        let Some(set) = stack.change_set(name) else { return Ok(()) };
        if set.shown.status == "CREATE_IN_PROGRESS" || set.was_executed() {
            return Err(wrong_set_status(set));
        }
        let id = stack.id.clone();
        self.cloudformation.stack_mut(&id).change_sets.remove(name);
        Ok(())
    }
}

fn requested(request: &ChangeSetRequest, stack: Option<&Stack>) -> Result<Definition> {
    let TemplateSource::Body(body) = &request.template else {
        panic!("the model takes no template by URL");
    };
    if body.expose().len() > INLINE_TEMPLATE_LIMIT {
        return Err(invalid("The template's body is too long"));
    }
    let mut parameters = BTreeMap::new();
    for (name, given) in &request.parameters {
        let previous = stack.and_then(|stack| stack.definition.parameters.get(name).cloned());
        let value = given.as_ref().map(|value| value.expose().to_owned()).or(previous);
        let value = value.ok_or_else(|| invalid(&format!("{name} has no previous value")))?;
        parameters.insert(name.clone(), value);
    }
    let tags = request.tags.clone().or_else(|| Some(stack?.definition.tags.clone()));
    Definition::new(body.expose(), parameters, tags.unwrap_or_default())
        .map_err(|why| invalid(&why))
}

fn wrong_set_status(set: &ChangeSet) -> CloudError {
    let stacks::ChangeSet { status, execution_status, .. } = &set.shown;
    let message = format!("The change set is {status} and {execution_status}");
    error(ErrorKind::Conflict, "InvalidChangeSetStatus", &message)
}
