//! `AWS::Serverless::StateMachine`. It keeps its type; only its definition is read as SAM reads it.

use hotdrop_template::{Kind, Node};

use super::{Declaration, location};
use crate::{
    Error, Properties, Resource, Value,
    evaluator::Evaluator,
    resources::set,
    syntax::{intrinsic, literal},
};

pub(super) fn lower(
    evaluator: &mut Evaluator,
    machine: &Declaration,
    resource: &mut Resource,
) -> Result<(), Error> {
    evaluator.read_each_property(&machine.properties, resource)?;
    let properties = &mut resource.properties;
    if let Some(uri) = properties.get("DefinitionUri").filter(|uri| uri.as_str().is_some())
        && let Some(node) = machine.get("DefinitionUri")
    {
        let lowered = location::checked(evaluator, node, uri.clone());
        let names = [("Bucket", "S3Bucket"), ("Key", "S3Key"), ("Version", "S3ObjectVersion")];
        let renamed = names.map(|(to, from)| (to, lowered.get(from).cloned().unwrap_or_default()));
        let is_location = lowered.as_map().is_some();
        set(properties, "DefinitionUri", if is_location { Value::map(renamed) } else { lowered });
    }

    let Some(node) = machine.get("Definition") else { return Ok(()) };
    let mut generated = Properties::new();
    set(properties, "Definition", definition(evaluator, node, &mut generated)?);
    if !generated.is_empty() {
        let substitutions = match properties.remove("DefinitionSubstitutions") {
            None => Value::Map(generated),
            Some(Value::Map(given)) => Value::map(given.into_iter().chain(generated)),
            Some(other) => {
                Value::opaque("substitutions", Value::list([other, Value::Map(generated)]))
            }
        };
        set(properties, "DefinitionSubstitutions", substitutions);
    }
    Ok(())
}

/// SAM writes the tree out as JSON, nulls too, with a substitution in the place of each call.
fn definition(
    evaluator: &mut Evaluator,
    node: &Node,
    substitutions: &mut Properties,
) -> Result<Value, Error> {
    if intrinsic(node).is_some() {
        let value = evaluator.value(node)?;
        if evaluator.transforms.serverless_sees_values && value.is_known() {
            return Ok(value);
        }
        let name = format!("definition_substitution_{}", substitutions.len() + 1);
        let placeholder = format!("${{{name}}}");
        substitutions
            .insert(name, if value.is_absent() { Value::opaque("absent", value) } else { value });
        return Ok(placeholder.into());
    }
    Ok(match &node.kind {
        Kind::Null => Value::bare("null"),
        Kind::Number(digits) if is_decimal(digits) => Value::bare(digits),
        Kind::List(members) => {
            let members = members.iter().map(|member| definition(evaluator, member, substitutions));
            Value::list(members.collect::<Result<Vec<_>, _>>()?)
        }
        Kind::Map(entries) => {
            // Sorted, so that the order of keys does not number the substitutions.
            let mut entries: Vec<_> = entries.iter().collect();
            entries.sort_by_key(|(key, _)| *key);
            let mut members = Vec::new();
            for (key, member) in entries {
                members.push((key, definition(evaluator, member, substitutions)?));
            }
            Value::map(members)
        }
        _ => literal(node),
    })
}

/// YAML readers differ on whether `1e3` is a number.
fn is_decimal(digits: &str) -> bool {
    !digits.contains(['e', 'E']) && digits.parse::<serde_json::Number>().is_ok()
}
