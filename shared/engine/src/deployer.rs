//! What every handler starts from. Its triggers are in `worker`, `schedule` and `commands`.

use hotdrop_cloud::Cloud;
use hotdrop_provider::Providers;
use hotdrop_store::Store;

use crate::{installation::Installation, release_cache::ReleaseCache};

pub struct Deployer {
    pub(crate) cloud: Cloud,
    pub(crate) installation: Installation,
    pub(crate) store: Store,
    pub(crate) providers: Providers,
    pub(crate) releases: ReleaseCache,
}

impl Deployer {
    pub fn new(cloud: Cloud, installation: Installation) -> Self {
        let store = Store::new(cloud.clone(), installation.state_bucket.clone());
        let guard = installation.clone();
        let providers =
            Providers::new(cloud.clone(), store.clone(), move |arn| guard.check_provider(arn));
        Self { cloud, installation, store, providers, releases: ReleaseCache::default() }
    }

    /// Starts from the releases that another has evaluated, as if it ran in the same process.
    pub fn with_releases(self, releases: ReleaseCache) -> Self {
        Self { releases, ..self }
    }

    pub fn providers(&self) -> &Providers {
        &self.providers
    }

    pub fn installation(&self) -> &Installation {
        &self.installation
    }
}

/// How many calls of one kind are in flight at once. Lambda's rate is paced by the adapter.
pub const PARALLEL: usize = 32;
