//! What a release's outputs are while its stack is behind, and which of them may give a secret away.

use std::collections::{BTreeMap, BTreeSet};

use hotdrop_evaluate::{Function, Output, Symbol, Value};

use crate::{
    Facts, Model, Outcome,
    resolver::{Resolver, plain_text},
    resources::{FUNCTION, NESTED_STACK, is_custom, is_published},
};

/// Whether an output can reveal a NoEcho parameter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Secrecy {
    Plain,
    /// It comes from something that was given a secret, or that the planner cannot see into.
    MayQuote,
    /// It is made from a secret.
    Secret,
}

/// The outputs that name a Version or a layer, with the values that the facts give them.
pub fn outputs_of_versions(model: &Model, facts: &Facts) -> Outcome<BTreeMap<String, String>> {
    let mut resolver = Resolver::new(model, Some(facts));
    let resources = &model.effective.resources;
    let mut values = BTreeMap::new();
    for (name, output) in model.effective.stacks.get("").iter().flat_map(|root| &root.outputs) {
        let references = output.value.references();
        let mut named = references.iter().filter_map(|to| resources.get(to.path.as_str()));
        if named.any(|resource| is_published(&resource.resource_type))
            && let Ok(Some(value)) = resolver.text(&output.value)
        {
            values.insert(name.clone(), value);
        }
    }
    resolver.outcome(values)
}

impl Model {
    fn output(&self, name: &str) -> Option<&Output> {
        self.effective.stacks.get("")?.outputs.get(name)
    }

    /// The name under which the root stack exports this output.
    pub fn export_name(&self, output: &str) -> Option<&str> {
        plain_text(&self.output(output)?.export_name)
    }

    pub fn secrecy_of_output(&self, name: &str) -> Secrecy {
        match self.output(name) {
            Some(output) if output.value.is_secret() => Secrecy::Secret,
            Some(output) if !self.has_macro("") && !self.may_quote_a_secret(&output.value) => {
                Secrecy::Plain
            }
            _ => Secrecy::MayQuote,
        }
    }

    /// A resource can give back what it was given, as a queue's ARN holds its name.
    fn may_quote_a_secret(&self, value: &Value) -> bool {
        let (mut pending, mut seen) = (vec![value], BTreeSet::new());
        while let Some(value) = pending.pop() {
            let mut is_opaque =
                |part: &Value| matches!(part.as_symbol(), Some(Symbol::Call(Function::Opaque, _)));
            if value.is_secret() || value.any(&mut is_opaque) {
                return true;
            }
            for to in value.references().into_iter().filter(|to| seen.insert(to.path.clone())) {
                // What SAM generates is not listed, and a custom resource answers whatever its code knows.
                let resource = self.effective.resources.get(to.path.as_str());
                let Some(resource) = resource.filter(|resource| !is_custom(resource)) else {
                    return true;
                };
                let shown = resource.properties.iter().filter(|(name, _)| {
                    match resource.resource_type.as_str() {
                        FUNCTION => *name == "FunctionName",
                        NESTED_STACK => to.attribute.is_some(),
                        _ => true,
                    }
                });
                pending.extend(shown.map(|(_, value)| value));
            }
        }
        false
    }
}
