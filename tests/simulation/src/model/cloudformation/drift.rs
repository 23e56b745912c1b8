//! Drift detection, which sees settings and aliases but never code.

use hotdrop_cloud::{
    Result,
    stacks::{Detection, ResourceDrift},
};

use super::{
    CloudFormation, Resource,
    template::{self, ALIAS, FUNCTION},
    wrong_status,
};
use crate::model::{Event, Timer, World, lambda::Lambda};

impl CloudFormation {
    pub fn detection(&self, id: &str) -> Detection {
        if self.detections.contains_key(id) { Detection::InProgress } else { Detection::Finished }
    }
}

impl World {
    pub fn detect_drift(&mut self, stack: &str) -> Result<String> {
        let stack = self.cloudformation.existing(stack)?;
        if !stack.takes_updates() {
            return Err(wrong_status(stack));
        }
        let (stack, id) = (stack.id.clone(), self.fresh_id("detection-"));
        self.cloudformation.detections.insert(id.clone(), stack);
        self.after(5000..40_000, Timer::DriftDetected(id.clone()));
        Ok(id)
    }

    pub(in crate::model) fn finish_detection(&mut self, id: &str) {
        let stack = self.cloudformation.detections.remove(id).unwrap();
        let stack = self.cloudformation.stack_mut(&stack);
        let drifts = stack.resources.iter().filter_map(|(logical_id, resource)| {
            let paths = drifted_paths(resource, &self.lambda);
            paths.as_ref().is_none_or(|paths| !paths.is_empty()).then(|| ResourceDrift {
                logical_id: logical_id.clone().into(),
                resource_type: resource.kind.clone(),
                deleted: paths.is_none(),
                property_paths: paths.unwrap_or_default(),
            })
        });
        stack.drifts = drifts.collect();
        let target = stack.target();
        self.emit(Event::Status(target));
    }
}

/// `None` for a resource that is gone.
fn drifted_paths(resource: &Resource, lambda: &Lambda) -> Option<Vec<String>> {
    let Resource { physical_id, properties, .. } = resource;
    let drifted = match resource.kind.as_str() {
        FUNCTION => {
            let live = &lambda.function(physical_id).ok()?.latest.settings;
            let mut written = template::settings(physical_id, properties);
            written.retain(|name, setting| !properties[name].is_null() && live[name] != *setting);
            written.into_keys().collect()
        }
        ALIAS => {
            let live = &lambda.alias(physical_id, resource.qualifier()).ok()?.routing;
            Vec::from_iter(
                (properties["FunctionVersion"] != live.version).then_some("FunctionVersion"),
            )
        }
        _ => Vec::new(),
    };
    Some(drifted.into_iter().map(|property| format!("/{property}")).collect())
}
