//! `AWS::StepFunctions::StateMachine` and SAM's. The definition is hotswapped, and a plain one's logging and tracing.

pub mod definition;

use std::collections::BTreeSet;

use hotdrop_evaluate::{Properties, Resource, Value};

use super::{
    ResourceKind,
    in_place::{self, row_of},
};
use crate::{
    Reason, ResourceUpdate, Wanted,
    compare::{Draft, Modified},
    model::{Tree, property},
    resolver::{Gap, Resolver},
};

pub struct StateMachine;

pub const TYPES: [&str; 2] = ["AWS::StepFunctions::StateMachine", "AWS::Serverless::StateMachine"];

const VERSION: &str = "AWS::StepFunctions::StateMachineVersion";
const DEFINITION: &str = "DefinitionString";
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
            } else if !definition::is_made_from(property) && !is_setting(change.new, property) {
                draft.block_unsupported(property);
            }
        }
        if has_versions(change.path, change.new, &draft.sides.new.effective) {
            let message = "a state machine with versions or aliases is not hotswapped";
            draft.block(Reason::StateMachineVersions, "", message);
        }
        let update =
            update(change.path, change.new, (change.old, &change.properties), &mut draft.resolver);
        draft.add_update(change, update);
    }

    fn describe(
        &self,
        path: &str,
        resource: &Resource,
        touched: Option<&BTreeSet<String>>,
        resolver: &mut Resolver<'_>,
    ) -> Option<ResourceUpdate> {
        update(path, resource, (resource, touched.unwrap_or(&BTreeSet::new())), resolver).ok()
    }
}

/// Whether it is hotswapped, and is no part of the definition.
fn is_setting(machine: &Resource, name: &str) -> bool {
    !definition::is_made_from(name)
        && row_of(&machine.resource_type).is_some_and(|row| row.swapped_as(name).is_some())
}

fn update(
    path: &str,
    machine: &Resource,
    (live, changed): (&Resource, &BTreeSet<String>),
    resolver: &mut Resolver<'_>,
) -> Result<ResourceUpdate, Gap> {
    // Every value is resolved before a gap stops the work, so that all questions are asked in one
    // round.
    let arn = resolver.physical_id(path);
    let settings: BTreeSet<_> =
        changed.iter().filter(|it| is_setting(machine, it)).cloned().collect();
    let subjects = [machine, live].map(|side| in_place::subject(path, side, resolver.model));
    let patch = match subjects {
        [Some(new), Some(live)] if !settings.is_empty() => {
            Some(new.update(&settings, live, resolver))
        }
        _ => None,
    };
    let definition = definition::read(machine, resolver)?;
    let Some(mut update) = patch.transpose()? else {
        return Ok(ResourceUpdate::new(path, arn?, Wanted::StateMachineDefinition(definition)));
    };
    // One request carries both, since Cloud Control writes back the definition that it has read.
    if let Wanted::Patch(patch) = &mut update.wanted {
        patch.changed.insert(DEFINITION.to_owned());
        patch.values.insert(DEFINITION, definition.expose().into());
        patch.secrets = in_place::values::secrets_in(&patch.values, resolver.model);
    }
    Ok(update)
}

/// A Version that names its state machine in any way but by reference may be this one's.
fn has_versions(path: &str, machine: &Resource, tree: &Tree) -> bool {
    let may_be_ours = |arn: &Value| arn.as_reference().is_none_or(|to| to.path == path);
    machine.properties.contains_key("AutoPublishAlias")
        || tree
            .of_type(VERSION)
            .any(|(_, version)| may_be_ours(property(version, "StateMachineArn")))
}
