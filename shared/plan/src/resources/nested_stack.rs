//! `AWS::CloudFormation::Stack`. Where its template is at hand, its resources speak for it.

use super::ResourceKind;
use crate::{
    Reason,
    compare::{Draft, Modified, Sides},
};

pub struct NestedStack;

fn shapes_the_child(property: &str) -> bool {
    matches!(property, "TemplateURL" | "Parameters")
}

impl ResourceKind for NestedStack {
    fn is_inert(&self, path: &str, property: &str, sides: Sides<'_>) -> bool {
        let is_understood = |model: &crate::Model| {
            model.effective.stacks.get(path).is_some_and(|stack| stack.unknown_macros.is_empty())
        };
        shapes_the_child(property) && is_understood(sides.old) && is_understood(sides.new)
    }

    fn replaces(&self, _change: &Modified<'_>) -> bool {
        false
    }

    /// Outputs that could be evaluated were substituted earlier, so this is asked only about the
    /// others.
    fn alters(&self, change: &Modified<'_>, _attribute: &str) -> bool {
        change.properties.iter().any(|property| shapes_the_child(property))
    }

    fn covers(&self, _change: &Modified<'_>) -> bool {
        false
    }

    fn swap(&self, change: &Modified<'_>, draft: &mut Draft<'_>) {
        let Sides { old, new } = draft.sides;
        let is_unread = [old, new].iter().any(|model| model.effective.unread.contains(change.path));
        for property in &change.properties {
            if !shapes_the_child(property) {
                draft.block_unsupported(property);
            } else if is_unread {
                let message =
                    format!("`{property}` changes, and the nested template cannot be read");
                draft.block(Reason::NestedTemplateUnavailable, property, message);
            } else {
                let message = format!("`{property}` changes, and the nested template uses a macro");
                draft.block(Reason::UnknownMacro, property, message);
            }
        }
    }
}
