//! One difference between what runs and a release, and the calls that would end it.

use hotdrop_plan::{AliasMove, FunctionChange, ResourceUpdate, Swap, VersionPublish, VersionRef};
use hotdrop_protocol::{ResourcePath, report::Drifted};

use crate::{divergence, hotswap::DELETED};

pub struct Finding {
    pub drifted: Drifted,
    pub fix: Option<Fix>,
}

pub enum Fix {
    Function(Box<FunctionChange>),
    Alias(AliasMove),
    /// The alias's own version is gone or wrong, so another is published for that Version resource.
    NewVersion(AliasMove, ResourcePath),
    Resource(Box<ResourceUpdate>),
    /// A standalone function, with its version and aliases.
    Creation(Swap),
}

impl Finding {
    pub fn new(
        path: &str,
        properties: impl IntoIterator<Item = impl ToString>,
        fix: Option<Fix>,
    ) -> Self {
        let properties = properties.into_iter().map(|property| property.to_string()).collect();
        let drifted = Drifted { logical_id: path.into(), properties, repaired: false, note: None };
        Self { drifted, fix }
    }

    pub fn with_note(mut self, note: impl Into<String>) -> Self {
        self.drifted.note = Some(note.into());
        self
    }

    /// What is left of it without the properties that the policy ignores.
    pub fn without(mut self, is_ignored: impl Fn(&str) -> bool) -> Option<Self> {
        let found = self.drifted.properties.len();
        self.drifted.properties.retain(|property| !is_ignored(property));
        let left = &self.drifted.properties;
        if left.len() < found {
            // Only a function's fix can be cut down. Any other would overwrite what is ignored.
            self.fix = match self.fix {
                Some(Fix::Function(change)) => {
                    let left = left.iter().cloned().collect();
                    Some(Fix::Function(Box::new(divergence::restricted(*change, &left))))
                }
                _ => None,
            };
        }
        (!self.drifted.properties.is_empty()).then_some(self)
    }

    pub fn deleted(path: &str) -> Self {
        Self::new(path, [DELETED], None)
            .with_note("it has been deleted, and hotdrop does not recreate it automatically")
    }
}

impl Fix {
    /// A function's own fix must be added before those of its aliases.
    pub fn add_to(self, swap: &mut Swap) {
        match self {
            Self::Function(change) => swap.functions.push(*change),
            Self::Alias(alias) => swap.aliases.push(alias),
            Self::NewVersion(alias, path) => {
                let publish = Some(VersionPublish { path, description: None, code_sha256: None });
                match swap.functions.iter_mut().find(|change| change.path == alias.function) {
                    Some(change) => change.publish = publish,
                    None => swap.functions.push(FunctionChange {
                        path: alias.function.clone(),
                        name: alias.function_name.clone(),
                        publish,
                        ..FunctionChange::default()
                    }),
                }
                swap.aliases.push(AliasMove { to: VersionRef::Published, ..alias });
            }
            Self::Resource(update) => swap.resources.push(*update),
            Self::Creation(whole) => *swap = whole,
        }
    }
}
