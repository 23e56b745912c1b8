//! `AWS::StepFunctions::StateMachine` and SAM's. Only the definition is hotswapped.

pub mod definition;

use hotdrop_evaluate::{Properties, Resource, Value};

use super::ResourceKind;
use crate::{
    Reason, ResourceUpdate, Wanted,
    compare::{Draft, Modified},
    model::{Tree, property},
    resolver::{Gap, Resolver},
};

pub struct StateMachine;

pub const TYPES: [&str; 2] = ["AWS::StepFunctions::StateMachine", "AWS::Serverless::StateMachine"];

const VERSION: &str = "AWS::StepFunctions::StateMachineVersion";
const CREATE_ONLY: [&str; 4] = ["StateMachineName", "StateMachineType", "Name", "Type"];

impl ResourceKind for StateMachine {
    fn normalise(&self, properties: &mut Properties) {
        properties.get_mut("Definition").into_iter().for_each(definition::tell_types_apart);
    }

    fn tells_types_apart(&self) -> bool {
        true
    }

    fn replaces(&self, change: &Modified<'_>) -> bool {
        CREATE_ONLY.iter().any(|name| change.has(name))
    }

    fn alters(&self, change: &Modified<'_>, attribute: &str) -> bool {
        attribute == "StateMachineRevisionId" && !change.properties.is_empty()
    }

    fn swap(&self, change: &Modified<'_>, draft: &mut Draft<'_>) {
        for property in &change.properties {
            if CREATE_ONLY.contains(&property.as_str()) {
                draft.block_create_only(property);
            } else if !definition::is_made_from(property) {
                draft.block_unsupported(property);
            }
        }
        if has_versions(change.path, change.new, &draft.sides.new.effective) {
            let message = "a state machine with versions or aliases is not hotswapped";
            draft.block(Reason::StateMachineVersions, "", message);
        }
        let first = change.properties.first().map_or("", String::as_str);
        let update = update(change.path, change.new, &mut draft.resolver);
        let update = draft.accept(first, update);
        draft.swap.resources.extend(update);
    }

    fn describe(
        &self,
        path: &str,
        resource: &Resource,
        resolver: &mut Resolver<'_>,
    ) -> Option<ResourceUpdate> {
        update(path, resource, resolver).ok()
    }
}

fn update(
    path: &str,
    machine: &Resource,
    resolver: &mut Resolver<'_>,
) -> Result<ResourceUpdate, Gap> {
    // Both are looked at before either counts, so that their questions are asked together.
    let arn = resolver.physical_id(path);
    let wanted = Wanted::StateMachineDefinition(definition::read(machine, resolver)?);
    Ok(ResourceUpdate::new(path, arn?, wanted))
}

/// A Version that names its state machine in any way but by reference may be this one's.
fn has_versions(path: &str, machine: &Resource, tree: &Tree) -> bool {
    let may_be_ours = |arn: &Value| arn.as_reference().is_none_or(|to| to.path == path);
    machine.properties.contains_key("AutoPublishAlias")
        || tree
            .of_type(VERSION)
            .any(|(_, version)| may_be_ours(property(version, "StateMachineArn")))
}
