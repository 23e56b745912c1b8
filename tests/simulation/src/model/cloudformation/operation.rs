//! A stack operation: one resource at a time, then a clean-up, or a rollback to the old template.

use std::{collections::VecDeque, sync::Arc};

use hotdrop_cloud::{Result, stacks::STACK_TYPE};

use super::{
    Resource, invalid,
    template::{CUSTOM, Definition, text},
};
use crate::model::{Defect, Timer, World, take_one};

#[derive(Clone, Default)]
pub struct Operation {
    creates: bool,
    previous: Arc<Definition>,
    /// Rollback is switched off.
    pub keeps_failure: bool,
    to_apply: VecDeque<String>,
    /// The change that a nested stack or a custom resource's handler is making.
    awaited: Option<Change>,
    /// Each resource that has been reached, as it was before.
    to_undo: VecDeque<(String, Option<Resource>)>,
    /// Deleted if the operation succeeds.
    pub replaced: Vec<(String, Resource)>,
    /// Deleted if it does not.
    pub created: Vec<(String, Resource)>,
}

#[derive(Clone)]
struct Change {
    logical_id: String,
    old: Option<Resource>,
    /// It has no physical id until it has been created.
    new: Resource,
    undoes: bool,
}

impl World {
    pub(super) fn begin_change(&mut self, id: &str, definition: Arc<Definition>, token: &str) {
        let stack = self.cloudformation.stack_mut(id);
        let creates = stack.status == "REVIEW_IN_PROGRESS";
        stack.operation = Some(Operation {
            creates,
            to_apply: definition.order.clone().into(),
            previous: std::mem::replace(&mut stack.definition, definition),
            ..Operation::default()
        });
        self.begin(id, if creates { "CREATE_IN_PROGRESS" } else { "UPDATE_IN_PROGRESS" }, token);
    }

    pub(super) fn begin(&mut self, id: &str, status: &str, token: &str) {
        let stack = self.cloudformation.stack_mut(id);
        stack.operations_begun += 1;
        stack.tokens.push(token.to_owned());
        if !stack.is_nested() {
            self.after(2000..5000, Timer::StackStep(id.to_owned()));
        }
        self.set_status(id, status);
    }

    pub(in crate::model) fn step_stack(&mut self, id: &str) {
        self.step_once(id);
        if self.cloudformation.stacks[id].status.ends_with("_IN_PROGRESS") {
            self.after(2000..7000, Timer::StackStep(id.to_owned()));
        }
    }

    pub(super) fn step_once(&mut self, id: &str) {
        let stack = self.cloudformation.stack_mut(id);
        if let Some(change) = stack.operation.as_mut().and_then(|it| it.awaited.take()) {
            return self.await_change(id, change);
        }
        let stack = &self.cloudformation.stacks[id];
        if stack.resources.values().any(|resource| resource.is_busy(&self.lambda)) {
            return;
        }
        match stack.status.as_str() {
            _ if stack.ending.is_some() => self.await_deletions(id),
            "CREATE_IN_PROGRESS" | "UPDATE_IN_PROGRESS" => self.apply_next(id),
            "ROLLBACK_IN_PROGRESS" | "UPDATE_ROLLBACK_IN_PROGRESS" => self.undo_next(id),
            "DELETE_IN_PROGRESS" => self.delete_all(id),
            _ => self.clean_up(id),
        }
    }

    pub(super) fn operation(&mut self, id: &str) -> &mut Operation {
        self.cloudformation.stack_mut(id).operation.as_mut().unwrap()
    }

    fn apply_next(&mut self, id: &str) {
        while let Some(logical_id) = self.operation(id).to_apply.pop_front() {
            let stack = &self.cloudformation.stacks[id];
            let definition = &stack.definition;
            let properties = definition.properties(&logical_id, &|id, a| stack.resolve(id, a));
            let old = stack.resources.get(&logical_id);
            let matches = |old: &Resource| old.matches(&properties, &definition.tags);
            let is_renewed = logical_id == "Queue" && self.defect == Some(Defect::ReplacesQueues);
            if old.is_some_and(|old| old.kind != STACK_TYPE && matches(old)) && !is_renewed {
                continue;
            }
            let declared = definition.resource(&logical_id);
            let kept = old.filter(|old| !old.is_replaced_by(&properties) && !is_renewed);
            let new = Resource {
                kind: text(&declared["Type"]).to_owned(),
                physical_id: kept.map(|old| old.physical_id.clone()).unwrap_or_default(),
                retained: declared["DeletionPolicy"] == "Retain",
                stack_tags: definition.tags.clone(),
                properties,
            };
            let change = Change { logical_id, old: old.cloned(), new, undoes: false };
            return self.make_change(id, change);
        }
        let is_nested = self.cloudformation.stacks[id].is_nested();
        if self.operation(id).creates {
            self.finish(id, "CREATE_COMPLETE");
        } else if !is_nested && take_one(&mut self.cloudformation.failing_updates) {
            self.record_outage(id);
            self.fail(id);
        } else {
            self.set_status(id, "UPDATE_COMPLETE_CLEANUP_IN_PROGRESS");
        }
    }

    fn make_change(&mut self, id: &str, mut change: Change) {
        let Change { logical_id, old, new, undoes } = &mut change;
        let creates = new.physical_id.is_empty();
        let is_protected = self.cloudformation.stacks[id].protected.as_ref() == Some(logical_id);
        if is_protected && old.is_some() && !*undoes {
            let denial = Err(invalid("Action denied by stack policy"));
            self.record_outcome(id, logical_id, &new.kind, "UPDATE", denial);
            return self.fail(id);
        }
        let result = match (new.kind.as_str(), old.as_ref().filter(|_| !creates)) {
            (CUSTOM, _) => {
                self.send_request(id, logical_id, if creates { "Create" } else { "Update" }, new);
                None
            }
            (STACK_TYPE, _) if *undoes => {
                self.begin_child_rollback(&new.physical_id);
                None
            }
            (STACK_TYPE, _) => self.begin_child(id, logical_id, new).err().map(Err),
            (_, Some(old)) => Some(self.update_resource(id, old, new)),
            (_, None) => Some(self.create_resource(id, logical_id, new).map(|made| {
                new.physical_id = made;
            })),
        };
        match result {
            Some(result) => self.end_change(id, change, result),
            None => self.operation(id).awaited = Some(change),
        }
    }

    fn await_change(&mut self, id: &str, mut change: Change) {
        let result = match change.new.kind.as_str() {
            STACK_TYPE => self.step_child(&change.new.physical_id, change.undoes),
            _ => self.take_response(id, &mut change.new),
        };
        match result {
            Some(result) => self.end_change(id, change, result),
            None => self.operation(id).awaited = Some(change),
        }
    }

    fn end_change(&mut self, id: &str, change: Change, result: Result<()>) {
        let Change { logical_id, old, new, undoes } = change;
        let (verb, kind) = (if old.is_some() { "UPDATE" } else { "CREATE" }, new.kind.clone());
        let stack = self.cloudformation.stack_mut(id);
        let operation = stack.operation.as_mut().unwrap();
        if undoes && result.is_err() {
            operation.to_undo.push_front((logical_id.clone(), Some(new)));
        } else if undoes {
            stack.resources.insert(logical_id.clone(), new);
        } else if !new.physical_id.is_empty() {
            if old.as_ref().is_none_or(|old| old.physical_id != new.physical_id) {
                operation.created.push((logical_id.clone(), new.clone()));
                operation.replaced.extend(old.clone().map(|old| (logical_id.clone(), old)));
            }
            operation.to_undo.push_back((logical_id.clone(), old));
            stack.resources.insert(logical_id.clone(), new);
        }
        let was_cancelled = stack.status.contains("ROLLBACK");
        match self.record_outcome(id, &logical_id, &kind, verb, result) {
            false if undoes => self.finish(id, "UPDATE_ROLLBACK_FAILED"),
            false if !was_cancelled => self.fail(id),
            _ => {}
        }
    }

    fn fail(&mut self, id: &str) {
        if self.operation(id).keeps_failure {
            self.finish(id, "UPDATE_FAILED");
        } else {
            self.begin_rollback(id);
        }
    }

    pub(super) fn begin_rollback(&mut self, id: &str) {
        if self.operation(id).creates {
            return self.set_status(id, "ROLLBACK_IN_PROGRESS");
        }
        self.restore_definition(id);
        self.set_status(id, "UPDATE_ROLLBACK_IN_PROGRESS");
    }

    pub(super) fn restore_definition(&mut self, id: &str) {
        self.cloudformation.stack_mut(id).definition = self.operation(id).previous.clone();
    }

    fn undo_next(&mut self, id: &str) {
        let creates = self.operation(id).creates;
        let may_fail = !creates && !self.cloudformation.stacks[id].is_nested();
        if may_fail && take_one(&mut self.cloudformation.failing_rollbacks) {
            self.record_outage(id);
            return self.finish(id, "UPDATE_ROLLBACK_FAILED");
        }
        while let Some((logical_id, before)) = self.operation(id).to_undo.pop_front() {
            let resources = &mut self.cloudformation.stack_mut(id).resources;
            let now = resources[&logical_id].clone();
            match before {
                None => _ = resources.remove(&logical_id),
                Some(it) if it.physical_id != now.physical_id => {
                    resources.insert(logical_id, it);
                }
                Some(new) => {
                    let change = Change { logical_id, old: Some(now), new, undoes: true };
                    return self.make_change(id, change);
                }
            }
        }
        if creates {
            self.clean_up(id);
        } else {
            self.set_status(id, "UPDATE_ROLLBACK_COMPLETE_CLEANUP_IN_PROGRESS");
        }
    }

    pub(super) fn finish(&mut self, id: &str, status: &str) {
        let outcome =
            if status.contains("ROLLBACK") { "EXECUTE_FAILED" } else { "EXECUTE_COMPLETE" };
        for set in self.cloudformation.stack_mut(id).change_sets.values_mut() {
            if set.shown.execution_status == "EXECUTE_IN_PROGRESS" {
                set.shown.execution_status = outcome.into();
            }
        }
        self.set_status(id, status);
    }

    fn record_outage(&mut self, id: &str) {
        let (logical_id, resource) =
            self.cloudformation.stacks[id].resources.iter().next().unwrap();
        let (logical_id, kind) = (logical_id.clone(), resource.kind.clone());
        self.record_outcome(id, &logical_id, &kind, "UPDATE", Err(invalid("Internal failure")));
    }

    /// Answers whether it succeeded.
    pub(super) fn record_outcome(
        &mut self,
        id: &str,
        logical_id: &str,
        kind: &str,
        verb: &str,
        result: Result<()>,
    ) -> bool {
        let reason = result.err().map(|error| error.message);
        let succeeded = reason.is_none();
        let status = format!("{verb}_{}", if succeeded { "COMPLETE" } else { "FAILED" });
        self.record_event(id, Some((logical_id, kind)), &status, reason);
        succeeded
    }
}
