//! What keeps a whole template from being hotswapped: a macro or an included file that may change
//! what the planner cannot see, and anything for which SAM or CloudFormation would refuse it.

use hotdrop_evaluate::Refusal;
use hotdrop_protocol::plan::Change;

use super::{
    Sides, blocked,
    stacks::{parameter_differs, stack_change},
};
use crate::{
    Reason,
    model::{Included, LoadedStack},
};

pub fn change(sides: Sides<'_>, old: &LoadedStack, new: &LoadedStack) -> Option<Change> {
    macros(old, new)
        .or_else(|| refusal(sides, old, new))
        .or_else(|| uncertain_files(old, new))
        .or_else(|| inputs_of_unseen_files(old, new))
}

/// A macro sees the whole template and every parameter, so any difference may matter.
fn macros(old: &LoadedStack, new: &LoadedStack) -> Option<Change> {
    let found = new.unknown_macros.first().or(old.unknown_macros.first())?;
    let differs =
        old.node != new.node || new.parameters.keys().any(|name| parameter_differs(old, new, name));
    differs.then(|| {
        let change =
            stack_change(new, "Transform", new.unknown_macros.first().map(|found| found.at));
        let message =
            format!("only CloudFormation knows what the macro `{}` turns this into", found.name);
        blocked(change, Reason::UnknownMacro, message)
    })
}

/// An included file with new text, where it is not certain what CloudFormation makes of that.
fn uncertain_files(old: &LoadedStack, new: &LoadedStack) -> Option<Change> {
    let changed = new.includes.iter().find(|after| {
        let is_same = |before: &Included| {
            before.digest == after.digest
                && (after.splice.is_some() || before.include.location == after.include.location)
        };
        after.digest.is_some() && !after.is_certain && !old.includes.iter().any(is_same)
    })?;
    let change = stack_change(new, "Transform", Some(changed.include.written.at));
    let message = "the file that `AWS::Include` names has changed, and only CloudFormation knows \
                   the result";
    Some(blocked(change, Reason::UnknownMacro, message))
}

/// A file that is not at hand may use any parameter, mapping or condition that it could before.
fn inputs_of_unseen_files(old: &LoadedStack, new: &LoadedStack) -> Option<Change> {
    let include = new.unseen_includes().next()?;
    let parameter = old.parameters.keys().find(|name| parameter_differs(old, new, name));
    let name = parameter.map(String::as_str).or_else(|| {
        ["Mappings", "Conditions"].into_iter().find_map(|section| {
            let mut entries = old.node.get(section)?.entries();
            let changed =
                entries.find(|(name, it)| new.node.get_path(&[section, name]) != Some(it));
            changed.map(|(name, _)| name)
        })
    })?;
    let change = stack_change(new, "Transform", Some(include.written.at));
    let message =
        format!("`{name}` changes, and a file of `AWS::Include` that cannot be read may use it");
    Some(blocked(change, Reason::UnknownMacro, message))
}

fn refusal(sides: Sides<'_>, old: &LoadedStack, new: &LoadedStack) -> Option<Change> {
    // If the deployed template has the same fault, AWS accepts it, and the planner's rule is out of
    // date.
    let is_deployed = sides.old.place.account.is_some();
    let is_disproved = |refusal: &Refusal| {
        is_deployed && old.refusals.iter().any(|earlier| earlier.message == refusal.message)
    };
    let refusal = new.refusals.iter().find(|refusal| !is_disproved(refusal))?;
    let change = stack_change(new, "Template", Some(refusal.at));
    let message = format!("AWS is expected to refuse this: {}", refusal.message);
    Some(blocked(change, Reason::TemplateRefused, message))
}
