//! What a release must record about the world outside its templates.

use std::collections::BTreeSet;

use super::Model;
use crate::{
    Facts, Input, Outcome,
    resolver::Resolver,
    resources::{code_of, named_code},
};

impl Model {
    /// All that the release uses, so far as the inputs that it has reveal. Code is what the
    /// templates name without their pins.
    pub fn inputs(&self) -> Vec<Input> {
        let code = self.unpinned.resources.values().filter_map(code_of).filter_map(named_code);
        let inputs: BTreeSet<Input> = self.unpinned.wanted.iter().cloned().chain(code).collect();
        inputs.into_iter().collect()
    }

    /// The [`Self::inputs`] that the release has not recorded. Recording them may reveal more, as a
    /// nested template does.
    pub fn missing_inputs(&self) -> Vec<Input> {
        self.inputs().into_iter().filter(|input| !self.has_entry(input)).collect()
    }

    /// Code whose place depends on the deployed stack, such as a bucket that is imported, and that
    /// [`Self::inputs`] therefore cannot name. Without an entry, a change to it goes by change set.
    pub fn indirect_inputs(&self, facts: &Facts) -> Outcome<Vec<Input>> {
        let mut resolver = Resolver::new(self, Some(facts));
        let all_code = self.unpinned.resources.values().filter_map(code_of);
        let inputs: BTreeSet<Input> = all_code
            .filter(|code| !code.is_known() && code.get("ZipFile").is_none())
            .filter_map(|code| named_code(&resolver.known(code).ok()?))
            .collect();
        resolver.outcome(inputs.into_iter().collect())
    }

    /// Whether the release has recorded this input, even if only as unavailable.
    pub fn has_entry(&self, input: &Input) -> bool {
        match input {
            Input::Ssm(name) => self.recorded.ssm.contains_key(name),
            Input::StackOutput { stack, output } => {
                self.recorded.stack_outputs.contains_key(&format!("{stack}/{output}"))
            }
            Input::Object(object) | Input::File(object) => {
                self.recorded.objects.contains_key(&object.to_string())
            }
            Input::Image(uri) => self.recorded.images.contains_key(uri),
            Input::Template { url, .. } | Input::Snippet(url) => {
                self.recorded.templates.contains_key(url)
            }
        }
    }
}
