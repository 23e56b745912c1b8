//! The places in a release that hold code.

use std::collections::BTreeMap;

use hotdrop_protocol::{ResourcePath, function::Code};

use super::{Model, property};
use crate::{
    Facts, Input, pins,
    resolver::{Resolver, plain_text},
    resources::{LAYER, code_identity, code_of, function, named_code, version},
};

/// The code of one function or layer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CodeSlot {
    pub is_layer: bool,
    pub is_image: bool,
    /// The object or image that the template names without its pins.
    pub named: Option<Input>,
    /// Differs exactly when CloudFormation would update the code.
    pub identity: String,
    /// With its pin, where that is known without facts.
    pub code: Option<Code>,
    /// A function's Versions, or those of the functions that use a layer in its own stack. Each has a
    /// hash that differs exactly when CloudFormation would create it anew.
    pub versions: BTreeMap<ResourcePath, String>,
    /// Where the template gives it.
    pub function_name: Option<String>,
}

impl Model {
    pub fn code_slots(&self) -> BTreeMap<ResourcePath, CodeSlot> {
        let no_facts = Facts::new();
        let mut resolver = Resolver::new(self, Some(&no_facts));
        let mut slots = BTreeMap::new();
        for (path, resource) in &self.effective.resources {
            let Some(code) = code_of(resource) else { continue };
            let unpinned = self.unpinned.resources.get(path).and_then(code_of);
            let slot = CodeSlot {
                is_layer: resource.resource_type == LAYER,
                is_image: function::is_image(resource),
                named: unpinned.and_then(named_code),
                identity: code_identity(code),
                code: function::code::read(path, resource, &mut resolver).ok(),
                versions: pins::versions_running(&self.effective, path)
                    .map(|(path, resource)| (path.to_owned(), version::identity(path, resource)))
                    .collect(),
                function_name: plain_text(property(resource, "FunctionName")).map(str::to_owned),
            };
            slots.insert(path.clone(), slot);
        }
        slots
    }
}
