//! Evaluated releases, which a warm process keeps from one invocation to the next.
//!
//! A release never changes, and its id follows from its content, so an entry cannot go stale.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use hotdrop_plan::{CodeSlot, Environment, Model};
use hotdrop_protocol::{CodeHash, ReleaseId, ResourcePath, release::Release};

/// A release with its evaluated templates.
pub struct Loaded {
    pub id: ReleaseId,
    pub release: Release,
    pub model: Model,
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

const MOST_RELEASES: usize = 32;

/// The most template text that the cache holds. Evaluated, it takes some twenty times as much
/// memory.
const MOST_BYTES: usize = 1 << 20;

/// The most recently used release comes last, and stays whatever its size.
#[derive(Clone, Default)]
pub struct ReleaseCache(Arc<Mutex<Vec<Arc<Loaded>>>>);

fn size(loaded: &Loaded) -> usize {
    let nested = loaded.release.inputs.templates.values().flatten();
    nested.chain([&loaded.release.template]).map(|file| file.text.expose().len()).sum()
}

impl ReleaseCache {
    pub(crate) fn find(&self, id: &str, environment: &Environment) -> Option<Arc<Loaded>> {
        let entries = locked(&self.0);
        entries.iter().find(|one| one.id == id && one.environment == *environment).cloned()
    }

    pub(crate) fn add(&self, loaded: &Arc<Loaded>) {
        let mut entries = locked(&self.0);
        entries.retain(|one| one.id != loaded.id);
        entries.push(Arc::clone(loaded));
        let mut bytes: usize = entries.iter().map(|one| size(one)).sum();
        while entries.len() > MOST_RELEASES || (bytes > MOST_BYTES && entries.len() > 1) {
            bytes -= size(&entries.remove(0));
        }
    }
}

/// A panic ends the process, so no lock is ever found poisoned.
pub fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
