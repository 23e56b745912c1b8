//! A release as the engine works with it.

use std::collections::BTreeMap;

use hotdrop_plan::{CodeSlot, Environment, Model};
use hotdrop_protocol::{CodeHash, ReleaseId, ResourcePath, release::Release};

/// A release with its evaluated templates.
pub struct Loaded {
    pub id: ReleaseId,
    pub release: Release,
    pub model: Model,
    /// Each function and layer has a *slot*, which describes its code.
    pub slots: BTreeMap<ResourcePath, CodeSlot>,
    /// The CDK's names for the slots.
    pub by_construct_path: BTreeMap<String, ResourcePath>,
    pub environment: Environment,
}

impl Loaded {
    /// The path of the function or layer that a user names, by its logical id or its construct path.
    /// A name that is neither comes back as it is.
    pub fn path_of<'a>(&'a self, name: &'a str) -> &'a str {
        match self.by_construct_path.get(name) {
            Some(path) if !self.slots.contains_key(name) => path,
            _ => name,
        }
    }

    /// Lists the slots of the functions, without those of the layers.
    pub fn functions(&self) -> impl Iterator<Item = (&ResourcePath, &CodeSlot)> {
        self.slots.iter().filter(|(_, slot)| !slot.is_layer)
    }

    pub fn is_function(&self, path: &str) -> bool {
        self.slots.get(path).is_some_and(|slot| !slot.is_layer)
    }

    /// Returns the hash of a function's or layer's code, if the release knows it.
    pub fn code_hash(&self, path: &str) -> Option<&CodeHash> {
        self.slots.get(path)?.code.as_ref()?.sha256.as_ref()
    }

    /// Whether the function or layer at `path` has the same identity in both releases, or is in neither.
    pub fn has_same_identity(&self, other: &Self, path: &str) -> bool {
        self.identity_of(path, None) == other.identity_of(path, None)
    }

    /// Returns the identity of the function or layer at `path`, which differs exactly when
    /// CloudFormation would update its code. With `function`, it returns the identity of that
    /// function's Version at `path`.
    pub fn identity_of(&self, path: &str, function: Option<&ResourcePath>) -> Option<&String> {
        match function {
            Some(function) => self.slots.get(function)?.versions.get(path),
            None => self.slots.get(path).map(|slot| &slot.identity),
        }
    }

    /// The Versions of `function` that CloudFormation makes on its way here from `recorded`.
    pub fn versions_since<'a>(
        &'a self,
        recorded: &'a Self,
        function: &'a ResourcePath,
    ) -> impl Iterator<Item = &'a ResourcePath> {
        let versions = self.slots.get(function).into_iter().flat_map(|slot| &slot.versions);
        versions
            .filter(|(path, identity)| recorded.identity_of(path, Some(function)) != Some(identity))
            .map(|(path, _)| path)
    }
}
