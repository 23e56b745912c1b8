//! Finds what would keep a canary from shifting a function's traffic step by step.

use std::collections::{BTreeMap, BTreeSet};

use hotdrop_evaluate::Value;
use hotdrop_protocol::ResourcePath;

use crate::{
    Model,
    compare::{Differences, Modified, Sides},
    holds_data,
    model::Tree,
    resources::{ALIAS, FUNCTION, NESTED_STACK, alias, is_published},
};

/// Lists the functions whose traffic a release moves. The value says why a canary cannot move it,
/// or is `None` if one can.
pub fn canary_obstacles(old: &Model, new: &Model) -> BTreeMap<ResourcePath, Option<String>> {
    let differences = Differences::between(Sides { old, new });
    let mut functions = BTreeMap::new();
    for (function, alias) in moved_aliases(&new.effective, &differences) {
        let obstacle: &mut Option<_> = functions.entry(function.into()).or_default();
        *obstacle =
            obstacle.take().or_else(|| obstacle_to(old, new, &differences, function, alias));
    }
    let has_new_code =
        |change: &&Modified<'_>| change.new.resource_type == FUNCTION && change.has("Code");
    for change in differences.modified.values().filter(has_new_code) {
        let reason = "none of its aliases moves to a new version";
        functions.entry(change.path.into()).or_insert(Some(reason.to_owned()));
    }
    for change in differences.modified.values() {
        let reason = match change.new.resource_type.as_str() {
            ALIAS
                if change.has("FunctionVersion")
                    && new.effective.function_of(change.path).is_none() =>
            {
                "its function is not in the template"
            }
            NESTED_STACK if new.is_partly_unknown(change.path) => {
                "hotdrop cannot read all of its definition"
            }
            _ => continue,
        };
        functions.insert(change.path.into(), Some(reason.to_owned()));
    }
    functions
}

/// The aliases that move to another version, each with the path of its function.
pub(crate) fn moved_aliases<'d, 'a>(
    tree: &'a Tree,
    differences: &'d Differences<'a>,
) -> impl Iterator<Item = (&'a str, &'d Modified<'a>)> {
    let moved = differences.modified.values();
    let moved =
        moved.filter(|change| change.new.resource_type == ALIAS && change.has("FunctionVersion"));
    moved.filter_map(|alias| Some((tree.function_of(alias.path)?, alias)))
}

fn obstacle_to(
    old: &Model,
    new: &Model,
    differences: &Differences<'_>,
    function: &str,
    alias: &Modified<'_>,
) -> Option<String> {
    let owner = new.effective.get(function, FUNCTION)?;
    if let Some(cause) = alias::traffic_shifting(alias.new, owner) {
        return Some(format!("its alias has a `{cause}`, which decides how its traffic moves"));
    }
    if alias.is_replaced() || differences.is_created(function) {
        return Some("the function or its alias is replaced".to_owned());
    }
    let sides = [alias.before("FunctionVersion"), alias.after("FunctionVersion")];
    if sides.iter().any(|version| version.as_str() == Some("$LATEST")) {
        return Some("Lambda cannot split traffic with `$LATEST`".to_owned());
    }
    let change = differences.modified.get(function);
    let mut unsplittable = ["Role", "DeadLetterConfig"].into_iter();
    if let Some(name) = unsplittable.find(|name| change.is_some_and(|change| change.has(name))) {
        return Some(format!(
            "Lambda cannot split traffic between versions that differ in `{name}`"
        ));
    }
    // The change set would delete a removed or replaced resource while the old version, which may
    // need it, still has most of the traffic.
    let before = Value::Map(old.effective.get(function, FUNCTION)?.properties.clone());
    let named: BTreeSet<_> = before.references().into_iter().map(|to| to.path.as_str()).collect();
    let replaced = differences.modified.values().filter(|change| change.is_replaced_for_certain());
    let mut lost = differences.removed.iter().copied().chain(replaced.map(|it| (it.path, it.old)));
    let (path, _) = lost.find(|(path, resource)| {
        let may_be_needed = named.contains(path) || holds_data(&resource.resource_type);
        let is_watcher = resource.resource_type.starts_with("AWS::Logs::");
        may_be_needed
            && !is_watcher
            && !is_published(&resource.resource_type)
            && !old.is_retained(path, new)
    })?;
    Some(format!("the release deletes {path}, which the old version may need"))
}
