//! Evaluated releases, which a warm process keeps from one invocation to the next.
//!
//! A release never changes, and its id follows from its content, so an entry cannot go stale.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use hotdrop_plan::Environment;

use crate::loaded::Loaded;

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
