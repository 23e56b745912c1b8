//! Changed outputs. No direct call can write one, so each blocks the hotswap or waits for the settle.

use hotdrop_evaluate::{Output, Symbol, Value};
use hotdrop_protocol::plan::{Action, Change, Warning};

use super::{Differences, blocked, change, deferred_change, details::Details};
use crate::{
    Model, Reason, WarningCode,
    model::LoadedStack,
    path,
    resolver::{Resolver, plain_text},
    resources::is_published,
};

/// What a plan calls an output's type.
pub const OUTPUT: &str = "Output";

pub fn changes(
    old: &LoadedStack,
    new: &LoadedStack,
    differences: &Differences<'_>,
    resolver: &Resolver<'_>,
) -> Vec<Change> {
    let output_change = |stack: &LoadedStack, name: &str, output: &Output, action| {
        let path = path::join(&stack.context.path, name);
        change(&path, OUTPUT, action, Some(stack.location(output.at)))
    };
    let mut changes = Vec::new();
    for (name, after) in &new.outputs {
        match old.outputs.get(name) {
            Some(before) => {
                let change = output_change(new, name, after, Action::Modify);
                let change = with_details(change, before, after, differences);
                if !change.properties.is_empty() {
                    changes.push(judge(change, new, before, after, differences, resolver));
                }
            }
            None => changes.push(not_hotswapped(output_change(new, name, after, Action::Add))),
        }
    }
    for (name, before) in old.outputs.iter().filter(|(name, _)| !new.outputs.contains_key(*name)) {
        changes.push(not_hotswapped(output_change(old, name, before, Action::Remove)));
    }
    changes
}

/// Offline, nobody can say whether an export may wait. The deployer asks CloudFormation who imports it.
pub fn unchecked_exports(new: &Model, changes: &[Change]) -> Option<Warning> {
    let outputs = &new.effective.stacks.get("")?.outputs;
    let is_exported =
        |name: &&str| outputs.get(*name).is_some_and(|it| !it.export_name.is_absent());
    let names: Vec<_> = changes.iter().filter_map(deferred_output).filter(is_exported).collect();
    (!names.is_empty()).then(|| Warning {
        code: WarningCode::ExportUnchecked.code().to_owned(),
        message: format!(
            "a change set is needed if another stack imports `{}`; `hotdrop plan` looks that up",
            names.join("` or `")
        ),
    })
}

/// The name of the output, if this change leaves its new value to the settle.
pub fn deferred_output(change: &Change) -> Option<&str> {
    let has_new_value = change.properties.iter().any(|name| name == "Value");
    (change.deferred && change.resource_type == OUTPUT && has_new_value)
        .then_some(&change.logical_id)
}

fn not_hotswapped(change: Change) -> Change {
    blocked(change, Reason::OutputChanged, "outputs are not hotswapped")
}

fn members(output: &Output) -> [(&'static str, &Value); 3] {
    [
        ("Value", &output.value),
        ("Export", &output.export_name),
        ("Description", &output.description),
    ]
}

fn with_details(
    mut change: Change,
    before: &Output,
    after: &Output,
    differences: &Differences<'_>,
) -> Change {
    let mut details = Details::new(differences);
    for ((name, before), (_, after)) in members(before).into_iter().zip(members(after)) {
        if before != after || differences.altered_reference(after).is_some() {
            change.properties.push(name.to_owned());
            details.add(name, before, after);
        }
    }
    if before.enabled != after.enabled {
        change.properties.push("Condition".to_owned());
    }
    Change { details: details.finish(), ..change }
}

fn judge(
    change: Change,
    stack: &LoadedStack,
    before: &Output,
    after: &Output,
    differences: &Differences<'_>,
    resolver: &Resolver<'_>,
) -> Change {
    // A parent stack reads a nested stack's outputs.
    let is_in_root = path::stack_of(&change.logical_id).is_empty();
    let can_ask_for_importers = resolver.is_offline() || plain_text(&after.export_name).is_some();
    let can_wait = |name: &String| match name.as_str() {
        "Value" => {
            is_in_root
                && only_follows(&before.value, &after.value, differences)
                && resolver.could_be_looked_up(&after.value)
                && (after.export_name.is_absent() || can_ask_for_importers)
        }
        "Description" => {
            has_accepted_description(stack, path::logical_id(&change.logical_id), after)
        }
        _ => false,
    };
    if change.properties.iter().all(can_wait) {
        return deferred_change(change);
    }
    let mut members = members(after).into_iter();
    match members.find_map(|(name, value)| Some((name, differences.altered_reference(value)?))) {
        Some((name, to)) => {
            let message = format!("`{name}` refers to `{}`, which this release changes", to.path);
            blocked(change, Reason::DependsOnChange, message)
        }
        None => not_hotswapped(change),
    }
}

/// CloudFormation takes only short, literal text as an output's description. Any other would fail
/// every settle.
fn has_accepted_description(stack: &LoadedStack, name: &str, output: &Output) -> bool {
    const MOST_BYTES: usize = 1024;
    let written = stack.node.get_path(&["Outputs", name, "Description"]);
    output.description.is_absent()
        || written.and_then(|node| node.as_str()).is_some_and(|text| text.len() <= MOST_BYTES)
}

/// Whether the two are the same expression, but for Versions and layers that are published anew.
fn only_follows(before: &Value, after: &Value, differences: &Differences<'_>) -> bool {
    let all_follow = |before: &[Value], after: &[Value]| {
        before.len() == after.len()
            && before.iter().zip(after).all(|(one, other)| only_follows(one, other, differences))
    };
    if differences.altered_reference(after).is_none() {
        return before == after;
    }
    match (before.as_symbol(), after.as_symbol()) {
        (Some(Symbol::Resource(old)), Some(Symbol::Resource(new))) => {
            old.attribute == new.attribute
                && differences.modified.get(new.path.as_str()).is_some_and(|change| {
                    change.old_path == old.path && is_published(&change.new.resource_type)
                })
        }
        (Some(Symbol::Call(old, before)), Some(Symbol::Call(new, after))) => {
            old == new && all_follow(before, after)
        }
        _ => before.as_list().zip(after.as_list()).is_some_and(|(old, new)| all_follow(old, new)),
    }
}
