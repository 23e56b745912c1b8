//! What SAM hashes into the logical id of a Version or a layer.
//!
//! It hashes the template's own spelling, with parameters resolved in a few places only. So a
//! parameter that changes a variable makes no new Version, and quoting a number does.

use hotdrop_template::{Kind, Node};

use super::{Declaration, Serverless, function, is_truthy, location};
use crate::{
    Error, Function, Properties, Value,
    evaluator::{Evaluator, Reach},
    limits::{MAP_BYTES, SCALAR_BYTES},
    names::SAM_HASH_LENGTH,
    resources::set,
    syntax::{NO_ENTRIES, field, intrinsic},
};

#[derive(Clone, Copy, PartialEq)]
enum Parameters {
    Kept,
    Resolved,
}

pub(super) fn of_layer(evaluator: &mut Evaluator, layer: &Declaration) -> Result<Value, Error> {
    let mut hashed = Properties::new();
    for (name, node) in &layer.properties {
        let parameters = match name.as_str() {
            "LayerName" | "LicenseInfo" | "Description" | "RetentionPolicy" => Parameters::Resolved,
            _ => Parameters::Kept,
        };
        set(&mut hashed, name, spelling(evaluator, node, parameters)?);
    }
    for name in ["Condition", "DependsOn", "UpdatePolicy"] {
        let node = field(layer.definition, name).filter(|node| is_truthy(node));
        set(&mut hashed, name, optional(evaluator, node)?);
    }
    Ok(Value::Map(hashed))
}

pub(super) fn of_version(
    evaluator: &mut Evaluator,
    serverless: &Serverless,
    function: &Declaration,
    code_hash: Value,
) -> Result<Value, Error> {
    let code = function::code(evaluator, function, |evaluator, name| {
        let Some(node) = function.get(name) else { return Ok(Value::Absent) };
        let value = spelling(evaluator, node, Parameters::Resolved)?;
        Ok(if name == "CodeUri" { location::lower(value) } else { value })
    })?;
    let all = function.value(evaluator, "AutoPublishAliasAllProperties")?;
    let mut hashed = if all.is_absent() || all.as_bool() == Some(false) {
        usual_properties(evaluator, function)?
    } else {
        all_properties(evaluator, serverless, function)?
    };
    set(&mut hashed, "Code", code);
    let hashed = Value::Map(hashed);

    // A given hash stands in for SAM's own.
    match code_hash.as_str() {
        Some("") => Ok(hashed),
        Some(hash) => {
            let start: String = hash.chars().take(SAM_HASH_LENGTH).collect();
            Ok(Value::text(start).secret_if(code_hash.is_secret()))
        }
        None if code_hash.is_absent() => Ok(hashed),
        None => {
            let at = function.definition.at;
            let is_empty =
                evaluator.call(Function::Equals, vec![code_hash.clone(), "".into()], at)?;
            evaluator.call(Function::If, vec![is_empty, hashed, code_hash], at)
        }
    }
}

fn usual_properties(
    evaluator: &mut Evaluator,
    function: &Declaration,
) -> Result<Properties, Error> {
    let mut hashed = Properties::new();
    for name in ["Environment", "MemorySize"] {
        set(&mut hashed, name, optional(evaluator, function.truthy(name))?);
    }
    let snap_start = optional(evaluator, function.get("SnapStart"))?;
    let applies = snap_start.get("ApplyOn").is_some_and(|when| when.as_str() != Some("None"));
    if applies || snap_start.as_symbol().is_some() {
        set(&mut hashed, "SnapStart", snap_start);
    }
    Ok(hashed)
}

fn all_properties(
    evaluator: &mut Evaluator,
    serverless: &Serverless,
    function: &Declaration,
) -> Result<Properties, Error> {
    let mut hashed = Properties::new();
    for name in function::SAME.into_iter().chain(["CapacityProviderConfig", "Role", "VpcConfig"]) {
        set(&mut hashed, name, optional(evaluator, function.get(name))?);
    }
    if function::traces(evaluator, function)?.as_bool() != Some(false) {
        set(&mut hashed, "Tracing", optional(evaluator, function.get("Tracing"))?);
    }
    let queue = optional(evaluator, function.truthy("DeadLetterQueue"))?;
    set(&mut hashed, "DeadLetterQueue", queue.get("TargetArn").cloned().unwrap_or(queue));

    // SAM has made a list of the tags by the time it hashes them, so their order counts.
    let tags = function.truthy("Tags");
    let order =
        tags.and_then(Node::as_map).unwrap_or(&NO_ENTRIES).keys().map(|key| key.as_str().into());
    set(&mut hashed, "Tags", Value::list(order.chain([optional(evaluator, tags)?])));

    for id in layer_ids(evaluator, function)? {
        let layer = serverless.declarations.get(id.as_str());
        if let Some(layer) = layer.filter(|layer| layer.truthy("PublishLambdaVersion").is_some()) {
            let mut properties = Properties::new();
            for (name, node) in &layer.properties {
                set(&mut properties, name, spelling(evaluator, node, Parameters::Kept)?);
            }
            set(&mut hashed, &format!("Layers.{id}"), Value::Map(properties));
        }
    }
    Ok(hashed)
}

/// The members of `Layers` that SAM can see to be resources of this template.
fn layer_ids(evaluator: &mut Evaluator, function: &Declaration) -> Result<Vec<String>, Error> {
    let listed = optional(evaluator, function.get("Layers"))?;
    let ids = listed.as_list().unwrap_or_default().iter().filter_map(|layer| {
        let target = layer.get("Ref").or_else(|| layer.get("Fn::GetAtt"));
        let name = match (layer.as_reference(), target) {
            (Some(reference), _) => reference.path.rsplit('/').next()?,
            (_, Some(Value::List(parts))) => parts.first()?.as_str()?,
            (_, target) => target?.as_str()?.split('.').next()?,
        };
        Some(name.to_owned())
    });
    Ok(ids.collect())
}

fn optional(evaluator: &mut Evaluator, node: Option<&Node>) -> Result<Value, Error> {
    node.map_or(Ok(Value::Absent), |node| spelling(evaluator, node, Parameters::Kept))
}

/// The node as SAM receives it, as data in which `10` and `"10"` differ.
fn spelling(
    evaluator: &mut Evaluator,
    node: &Node,
    parameters: Parameters,
) -> Result<Value, Error> {
    evaluator.budget.spend(SCALAR_BYTES, node.at)?;
    let resolves = parameters == Parameters::Resolved;
    match intrinsic(node) {
        Some(_) if evaluator.transforms.serverless_sees_values => {
            return evaluator.within(Reach::Never, |evaluator| evaluator.value(node));
        }
        Some(("Ref", name)) if resolves => {
            if let Some(value) = name.as_str().and_then(|name| parameter(evaluator, name)) {
                return evaluator.budget.copy(&value, node.at);
            }
        }
        Some(("Fn::Sub", argument)) if resolves => {
            let list = argument.as_list().and_then(<[Node]>::split_first);
            if let Some(pattern) = list.map_or(argument, |(pattern, _)| pattern).as_str() {
                let mut parts = vec![with_parameters(evaluator, pattern, node)?];
                for variables in list.map_or(&[][..], |(_, rest)| rest) {
                    parts.push(spelling(evaluator, variables, parameters)?);
                }
                return Ok(Value::map([("Fn::Sub", Value::List(parts))]));
            }
        }
        _ => {}
    }
    Ok(match &node.kind {
        Kind::String(_) => evaluator.literal(node)?,
        Kind::List(members) => {
            let members = members.iter().map(|member| spelling(evaluator, member, parameters));
            Value::list(members.collect::<Result<Vec<_>, _>>()?)
        }
        Kind::Map(entries) => {
            evaluator.budget.spend(MAP_BYTES, node.at)?;
            let mut spelt = Properties::new();
            for (key, member) in entries {
                evaluator.budget.spend(key.len(), node.at)?;
                set(&mut spelt, key, spelling(evaluator, member, parameters)?);
            }
            Value::Map(spelt)
        }
        _ => Value::opaque("unquoted", evaluator.literal(node)?),
    })
}

/// What SAM puts in place of a `Ref` to this name, where it resolves one.
pub(super) fn parameter(evaluator: &Evaluator, name: &str) -> Option<Value> {
    match name {
        "AWS::Region" | "AWS::Partition" => evaluator.pseudo_parameter(name),
        _ => evaluator.stack.parameters.get(name).map(|parameter| parameter.value.clone()),
    }
}

/// The text of an `Fn::Sub` with its parameters filled in, and all else as it is.
fn with_parameters(evaluator: &mut Evaluator, pattern: &str, node: &Node) -> Result<Value, Error> {
    let mut parts = Vec::new();
    for piece in pattern.split_inclusive('}') {
        let variable = piece.strip_suffix('}').and_then(|open| open.rsplit_once("${"));
        evaluator.budget.spend(SCALAR_BYTES + piece.len(), node.at)?;
        match variable.and_then(|(before, name)| Some((before, parameter(evaluator, name)?))) {
            Some((before, value)) => {
                evaluator.budget.weigh(&value, node.at)?;
                parts.extend([before.into(), value]);
            }
            None => parts.push(piece.into()),
        }
    }
    evaluator.within(Reach::Possible, |evaluator| evaluator.call(Function::Concat, parts, node.at))
}
