//! Merging `Globals` into a resource: maps merge, lists are appended, and else the resource wins.

use std::collections::HashSet;

use hotdrop_template::{Kind, Map, Node};

use super::schema;
use crate::{
    Error, Function, Symbol, Value,
    error::malformed,
    evaluator::{Evaluator, Reach},
    syntax::{NO_ENTRIES, field, intrinsic, section},
};

pub(super) fn apply(
    evaluator: &mut Evaluator,
    globals: &Map,
    kind: &str,
    definition: &Node,
) -> Result<Map, Error> {
    let shared = match globals.get(kind).filter(|node| !node.is_null()) {
        Some(node) => node
            .as_map()
            .ok_or_else(|| malformed(format!("`{kind}` in `Globals`"), "a map", node.at))?,
        None => &NO_ENTRIES,
    };
    let ignored = field(definition, "IgnoreGlobals");
    let ignored = match ignored.map(|node| (node, node.as_str(), node.as_list())) {
        Some((_, Some("*"), _)) => shared.keys().map(String::as_str).collect(),
        Some((_, _, Some(names))) => names.iter().filter_map(Node::as_str).collect(),
        Some((node, ..)) => return Err(malformed("`IgnoreGlobals`", "`*` or a list", node.at)),
        None => HashSet::new(),
    };
    let mut merged = Map::new();
    for (name, node) in shared {
        // Every resource gets a copy, which weighs about what its value does.
        evaluator.literal(node)?;
        evaluator.budget.spend(name.len(), node.at)?;
        if ignored.contains(name.as_str()) {
            continue;
        }
        let is_refused = matches!(kind, "Function" | "LayerVersion")
            && schema::is_global(kind, name) == Some(false);
        // A global that SAM refuses gets a name that nothing translates, so a change to it is
        // noticed but has no effect.
        let name = if is_refused { format!("Globals.{name}") } else { name.clone() };
        merged.insert(name, node.clone());
    }
    merge_entries(evaluator, &mut merged, section(definition, "Properties")?, true)?;
    merged.retain(|_, node| !node.is_null());
    Ok(merged)
}

fn merge_entries(
    evaluator: &mut Evaluator,
    merged: &mut Map,
    local: &Map,
    is_top: bool,
) -> Result<(), Error> {
    for (name, node) in local {
        match merged.get_mut(name).filter(|_| !(is_top && name == "Architectures")) {
            Some(global) => merge(evaluator, global, node)?,
            None => {
                merged.insert(name.clone(), node.clone());
            }
        }
    }
    Ok(())
}

fn merge(evaluator: &mut Evaluator, merged: &mut Node, local: &Node) -> Result<(), Error> {
    let has_call = is_call(merged) || is_call(local);
    if has_call
        && evaluator.transforms.serverless_sees_values
        && !local_wins(evaluator, merged, local)?
    {
        // No such function exists, so the result is unknown and still changes with either side.
        let both = Node::new(Kind::List(vec![merged.clone(), local.clone()]), local.at);
        merged.kind = Kind::Map(Map::from([("Fn::MergeGlobals".to_owned(), both)]));
    } else {
        match (&mut merged.kind, &local.kind) {
            (Kind::Map(into), Kind::Map(from)) if !has_call => {
                merge_entries(evaluator, into, from, false)?;
            }
            (Kind::List(into), Kind::List(from)) => into.extend(from.iter().cloned()),
            (into, from) => *into = from.clone(),
        }
    }
    merged.at = local.at;
    Ok(())
}

fn is_call(node: &Node) -> bool {
    intrinsic(node).is_some()
        || node.as_map().is_some_and(|map| map.len() == 1 && map.contains_key("Condition"))
}

/// Whether the resource's value wins, whichever of the two calls LanguageExtensions replaces first.
fn local_wins(evaluator: &mut Evaluator, global: &Node, local: &Node) -> Result<bool, Error> {
    let mut peek =
        |node| evaluator.within(Reach::Never, |this| this.forgivingly(|this| this.value(node)));
    let (global, local) = (peek(global)?, peek(local)?);
    Ok(!local.may_be_absent() && (is_scalar(&local) || is_scalar(&global) || global.is_absent()))
}

fn is_scalar(value: &Value) -> bool {
    match value.as_symbol() {
        Some(Symbol::Call(Function::If, arguments)) => arguments.iter().skip(1).all(is_scalar),
        Some(Symbol::Call(function, _)) => matches!(
            function,
            Function::Concat | Function::Join | Function::ImportValue | Function::Ssm
        ),
        Some(_) => true,
        None => value.as_str().is_some(),
    }
}
