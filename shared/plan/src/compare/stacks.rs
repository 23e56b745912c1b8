//! What changes outside the resources: tags, outputs, rules and macros.

use hotdrop_evaluate::Value;
use hotdrop_protocol::plan::{Action, Change};
use hotdrop_template::{Node, Position};

use super::{Differences, Sides, blocked, change, details::Details, macros, outputs};
use crate::{Model, Reason, model::LoadedStack, path, references, resolver::Resolver};

pub fn changes(
    sides: Sides<'_>,
    differences: &Differences<'_>,
    resolver: &Resolver<'_>,
) -> Vec<Change> {
    let mut changes = Vec::from_iter(tags(sides, differences));
    for (path, new) in &sides.new.effective.stacks {
        if let Some(old) = sides.old.effective.stacks.get(path) {
            changes.extend(macros::change(sides, old, new));
            changes.extend(rules(old, new));
            changes.extend(outputs::changes(old, new, differences, resolver));
        }
    }
    changes.extend(half_read(sides, differences));
    changes
}

pub fn stack_change(stack: &LoadedStack, section: &str, at: Option<Position>) -> Change {
    let context = &stack.context;
    let name = if context.path.is_empty() {
        context.stack_name.as_deref().unwrap_or("Stack")
    } else {
        &context.path
    };
    let change = change(name, "Stack", Action::Modify, at.map(|at| stack.location(at)));
    Change { properties: vec![section.to_owned()], ..change }
}

fn tags(sides: Sides<'_>, differences: &Differences<'_>) -> Option<Change> {
    if sides.old.tags == sides.new.tags {
        return None;
    }
    let tags = |model: &Model| {
        Value::map(model.tags.iter().map(|(key, value)| (key.as_str(), value.as_str().into())))
    };
    let mut details = Details::new(differences);
    details.add("Tags", &tags(sides.old), &tags(sides.new));
    let change = stack_change(sides.new.effective.stacks.get("")?, "Tags", None);
    let change = Change { details: details.finish(), ..change };
    Some(blocked(
        change,
        Reason::StackTagsChanged,
        "CloudFormation copies the stack's tags to all of its resources",
    ))
}

fn rules(old: &LoadedStack, new: &LoadedStack) -> Option<Change> {
    new.undecided_rules.iter().find_map(|name| {
        let rule = new.node.get_path(&["Rules", name])?;
        let differs = old.node.get_path(&["Rules", name]) != Some(rule)
            || parameters_of_rule(rule).any(|name| parameter_differs(old, new, &name));
        differs.then(|| {
            let message = format!("only CloudFormation can check the rule `{name}`");
            blocked(stack_change(new, "Rules", Some(rule.at)), Reason::RuleUndecided, message)
        })
    })
}

fn parameters_of_rule(rule: &Node) -> impl Iterator<Item = String> {
    let mut names = references::names(rule);
    references::for_each_entry(rule, &mut |key, arguments| {
        let first = arguments.as_list().and_then(<[Node]>::first).and_then(Node::as_str);
        names.extend(first.filter(|_| key == "Fn::ValueOf").map(str::to_owned));
    });
    names.into_iter()
}

pub fn parameter_differs(old: &LoadedStack, new: &LoadedStack, name: &str) -> bool {
    let [old, new] =
        [old, new].map(|stack| stack.parameters.get(name).map(|parameter| &parameter.value));
    old != new
}

/// Blocks each unchanged nested stack whose template only one of the two releases could read. If
/// only the new release cannot read it, nothing is known to have changed, so it is blocked only if
/// it holds a pin, which could no longer be written.
fn half_read(sides: Sides<'_>, differences: &Differences<'_>) -> Vec<Change> {
    let (old, new) = (&sides.old.effective, &sides.new.effective);
    let newly_read = old.unread.iter().filter(|stack| new.stacks.contains_key(*stack));
    let pins_lost = new.unread.iter().filter(|stack| {
        sides
            .old
            .written_pins
            .keys()
            .any(|pinned| path::stacks_above(pinned).any(|above| above == *stack))
    });
    newly_read
        .chain(pins_lost)
        .filter(|stack| !differences.modified.contains_key(stack.as_str()))
        .filter_map(|stack| {
            let change =
                super::whole_resource(sides.new, stack, new.resources.get(stack)?, Action::Modify);
            let message = "this nested template can be read in only one of the two releases";
            Some(blocked(change, Reason::NestedTemplateUnavailable, message))
        })
        .collect()
}
