//! The places in a release that hold code.

use std::collections::BTreeMap;

use hotdrop_evaluate::Resource;
use hotdrop_protocol::{ResourcePath, function::Code};

use super::{Model, property};
use crate::{
    Facts, Input, pins,
    resolver::{Resolver, plain_text},
    resources::function::code::DEFAULT_ARCHITECTURE,
    resources::{LAYER, code_identity, code_of, function, named_code, version},
};

/// The code of one function or layer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CodeSlot {
    pub is_layer: bool,
    pub is_image: bool,
    pub is_inline: bool,
    /// The object or image that the template names without its pins.
    pub named: Option<Input>,
    /// Differs exactly when CloudFormation would update the code.
    pub identity: String,
    /// The code with its pin applied, if that is known without asking the account.
    pub code: Option<Code>,
    /// A function's Versions, or those of the functions that use a layer. Each has a hash
    /// that differs exactly when CloudFormation would create it anew.
    pub versions: BTreeMap<ResourcePath, String>,
    /// `None` unless the template gives the name as plain text.
    pub function_name: Option<String>,
    /// The runtime, the handler and the architecture are `None` unless they are known as plain
    /// text.
    pub runtime: Option<String>,
    pub handler: Option<String>,
    pub architecture: Option<String>,
    /// True also if the function may have layers that the planner cannot see.
    pub has_layers: bool,
    /// The names of its variables.
    pub variables: Vec<String>,
}

impl Model {
    pub fn code_slots(&self) -> BTreeMap<ResourcePath, CodeSlot> {
        let no_facts = Facts::new();
        let mut resolver = Resolver::new(self, Some(&no_facts));
        let mut slots = BTreeMap::new();
        for (path, resource) in &self.effective.resources {
            let Some(code) = code_of(resource) else { continue };
            let unpinned = self.unpinned.resources.get(path).and_then(code_of);
            let text = |name| plain_text(property(resource, name)).map(str::to_owned);
            let variables =
                property(resource, "Environment").get("Variables").and_then(|v| v.as_map());
            let slot = CodeSlot {
                is_layer: resource.resource_type == LAYER,
                is_image: function::is_image(resource),
                is_inline: code.get("ZipFile").is_some(),
                named: unpinned.and_then(named_code),
                identity: code_identity(code),
                code: function::code::read(path, resource, &mut resolver).ok(),
                versions: pins::versions_running(&self.effective, path)
                    .map(|(path, resource)| (path.into(), version::identity(path, resource)))
                    .collect(),
                function_name: text("FunctionName"),
                runtime: text("Runtime"),
                handler: text("Handler"),
                architecture: match property(resource, "Architectures") {
                    absent if absent.is_absent() => Some(DEFAULT_ARCHITECTURE.to_owned()),
                    given => given
                        .as_list()
                        .and_then(|list| plain_text(list.first()?))
                        .map(str::to_owned),
                },
                has_layers: self.may_load_code_from_elsewhere(path, resource),
                variables: variables
                    .into_iter()
                    .flat_map(|variables| variables.keys().cloned())
                    .collect(),
            };
            slots.insert(path.clone(), slot);
        }
        slots
    }

    /// Whether it has layers, or may have layers or a search path that the planner cannot see.
    fn may_load_code_from_elsewhere(&self, path: &str, function: &Resource) -> bool {
        let (layers, environment) =
            (property(function, "Layers"), property(function, "Environment"));
        let mut variables = [Some(environment), environment.get("Variables")].into_iter().flatten();
        (!layers.is_absent() && layers.as_list().is_none_or(|layers| !layers.is_empty()))
            || variables.any(|value| value.as_symbol().is_some())
            || function::is_opaque(function)
            || self.effective.may_be_rewritten(path)
    }
}
