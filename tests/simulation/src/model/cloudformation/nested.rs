//! Nested stacks. The parent steps its child, and the child's clean-up waits for the parent's.

use std::sync::Arc;

use hotdrop_cloud::Result;
use serde_json::Value;

use super::{
    Resource, Stack, invalid,
    template::{self, Definition, Tags, text},
};
use crate::model::World;

impl Stack {
    /// Whether a nested stack has done all that it can do without its parent.
    fn awaits_parent(&self) -> bool {
        !self.status.ends_with("_IN_PROGRESS") || self.status.contains("CLEANUP")
    }
}

impl World {
    /// Reads the child's template as it is now, which CloudFormation does at every update.
    pub(super) fn child_definition(&self, properties: &Value, tags: &Tags) -> Result<Definition> {
        let stored = self.read_file(&template::url_object(text(&properties["TemplateURL"])))?;
        let definition = Definition::child(&stored.text(), properties, tags.clone());
        Ok(self.with_outside_values(definition.map_err(|why| invalid(&why))?))
    }

    /// Creates the child if `resource` has no physical id yet.
    pub(super) fn begin_child(
        &mut self,
        parent: &str,
        logical_id: &str,
        resource: &mut Resource,
    ) -> Result<()> {
        let definition = self.child_definition(&resource.properties, &resource.stack_tags)?;
        let Stack { name, prefix, tokens, .. } = &self.cloudformation.stacks[parent];
        let (root, prefix) = (name.clone(), format!("{prefix}{logical_id}/"));
        let token = tokens.last().unwrap().clone();
        self.note_read(parent, &template::url_object(text(&resource.properties["TemplateURL"])));
        if resource.physical_id.is_empty() {
            let name = self.fresh_id(&format!("{root}-{logical_id}-"));
            resource.physical_id = self.create_shell(&name, Some((root, prefix)));
        }
        self.begin_change(&resource.physical_id, Arc::new(definition), &token);
        Ok(())
    }

    pub(super) fn begin_child_rollback(&mut self, child: &str) {
        match self.cloudformation.stacks[child].status.as_str() {
            "UPDATE_COMPLETE_CLEANUP_IN_PROGRESS" => self.begin_rollback(child),
            "UPDATE_ROLLBACK_FAILED" => self.set_status(child, "UPDATE_ROLLBACK_IN_PROGRESS"),
            _ => {}
        }
    }

    /// `None` while the child is at work.
    pub(super) fn step_child(&mut self, child: &str, undoes: bool) -> Option<Result<()>> {
        if !self.cloudformation.stacks[child].awaits_parent() {
            self.step_once(child);
        }
        let stack = Some(&self.cloudformation.stacks[child]).filter(|it| it.awaits_parent())?;
        if stack.status.ends_with("FAILED") || (stack.status.contains("ROLLBACK") && !undoes) {
            return Some(Err(invalid(&format!("Embedded stack {child} was not successful"))));
        }
        Some(Ok(()))
    }
}
