//! Finds the stacks whose outcome only CloudFormation knows, because of a macro or a template that
//! cannot be read.

use hotdrop_protocol::ResourcePath;

use super::{LoadedStack, Model, Tree};
use crate::path;

impl Model {
    /// `nested`, or a stack inside it, if that may come out differently at each update.
    pub(crate) fn opaque_stack_in(&self, nested: &str) -> Option<&str> {
        unknown_stack_in(&self.effective, nested, |stack| self.has_macro(stack))
    }

    /// An included file that the release has recorded is sealed. Any other macro may give another
    /// result each time.
    pub(crate) fn has_macro(&self, stack: &str) -> bool {
        self.effective
            .stacks
            .get(stack)
            .is_some_and(|stack| stack.unsealed_macros().next().is_some())
    }

    /// Whether the planner cannot list all the resources of this nested stack, or of one inside it.
    pub fn is_partly_unknown(&self, nested: &str) -> bool {
        let tree = &*self.effective;
        let has_macro =
            |stack: &str| tree.stacks.get(stack).is_some_and(LoadedStack::is_partly_unseen);
        unknown_stack_in(tree, nested, has_macro).is_some()
    }
}

/// `nested`, or a stack inside it, whose template is unread or has a macro that counts.
fn unknown_stack_in<'t>(
    tree: &'t Tree,
    nested: &str,
    has_macro: impl Fn(&str) -> bool,
) -> Option<&'t str> {
    let with_macros = tree.stacks.keys().filter(|stack| has_macro(stack));
    let mut unknown = tree.unread.iter().chain(with_macros).map(ResourcePath::as_str);
    unknown.find(|stack| *stack == nested || path::stacks_above(stack).any(|one| one == nested))
}
