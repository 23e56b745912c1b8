//! The schedule: one wake-up for each target, so that none can hold up another.

use std::{collections::BTreeSet, time::Duration};

use futures::{StreamExt, stream};
use hotdrop_protocol::{Target, command::Wake};
use hotdrop_store::Store;

use crate::{
    Result,
    deployer::{Deployer, PARALLEL},
};

/// Spreads the wake-ups, to leave most of CloudFormation's low rate limit to deployments.
const TARGETS_PER_SECOND: usize = 4;

/// Each target adds this much to the window over which drift checks are spread. It is about the
/// time that a hundred aliased functions take at half of `GetFunction`'s limit.
const TURN_SECONDS: usize = 5;

/// The window must fit within the default schedule's five minutes.
const LONGEST_STAGGER: usize = 240;

/// Returns the delay of a large target's drift check. The schedule's role cannot read which targets
/// are large, and large ones may be neighbours by name. Steps of the golden ratio spread any run of
/// neighbours evenly.
fn stagger(index: usize, targets: usize) -> u32 {
    let window = (targets * TURN_SECONDS).min(LONGEST_STAGGER);
    ((index as f64 * 0.618_034).fract() * window as f64) as u32
}

impl Deployer {
    /// Picks up drops whose event was lost and deployments that stalled, and reconciles drift.
    pub async fn sweep(&self) -> Result<()> {
        let targets = self.targets_to_sweep().await?;
        let count = targets.len();
        let sends = targets.into_iter().enumerate().map(|(index, target)| async move {
            let delay = Duration::from_secs((index / TARGETS_PER_SECOND) as u64);
            let wake = Wake { reconcile: true, stagger: stagger(index, count), ..Wake::of(target) };
            self.cloud.signals.wake(&wake, delay).await
        });
        let sent: Vec<_> = stream::iter(sends).buffer_unordered(PARALLEL).collect().await;
        Ok(sent.into_iter().collect::<hotdrop_cloud::Result<()>>()?)
    }

    /// Wakes every target that follows images, after a push to any repository. Only a target's own
    /// pass knows which tags its release names.
    pub async fn wake_image_followers(&self) -> Result<()> {
        let policy = self.store.policy().await?;
        let by_entry = policy.targets.iter().any(|entry| entry.follow_images == Some(true));
        if !(by_entry || policy.defaults.follow_images) {
            return Ok(());
        }
        for target in self.known_targets().await? {
            if policy.resolve(&target).follow_images {
                self.cloud.signals.wake(&Wake::of(target), Duration::ZERO).await?;
            }
        }
        Ok(())
    }

    pub(crate) async fn targets_to_sweep(&self) -> Result<BTreeSet<Target>> {
        let dropped = self.targets_under(&self.installation.drop_bucket, "");
        let (mut targets, dropped) = futures::try_join!(self.known_targets(), dropped)?;
        targets.extend(dropped);
        Ok(targets)
    }

    /// Lists the targets that have a stored state.
    pub(crate) async fn known_targets(&self) -> Result<BTreeSet<Target>> {
        self.targets_under(self.store.bucket(), Store::TARGETS).await
    }

    async fn targets_under(&self, bucket: &str, prefix: &str) -> Result<BTreeSet<Target>> {
        let mut targets = BTreeSet::new();
        let objects = &self.cloud.objects;
        for folder in objects.list_folders(bucket, prefix).await? {
            if folder == Target::Deployer.name() {
                targets.insert(Target::Deployer);
            } else if ["stacks", "functions", "apps"].contains(&folder.as_str()) {
                let names = objects.list_folders(bucket, &format!("{prefix}{folder}/")).await?;
                targets.extend(
                    names
                        .iter()
                        .filter_map(|name| format!("{folder}/{name}").parse::<Target>().ok()),
                );
            }
        }
        Ok(targets)
    }
}

#[cfg(test)]
mod tests {
    use super::{LONGEST_STAGGER, stagger};

    #[test]
    fn ten_neighbours_are_seconds_apart_among_any_number_of_targets() {
        for (first, targets) in [(0, 10), (7, 40), (500, 2000)] {
            let mut turns: Vec<_> =
                (first..first + 10).map(|index| stagger(index, targets)).collect();
            turns.sort_unstable();
            assert!(turns.windows(2).all(|pair| pair[1] - pair[0] >= 2), "{turns:?}");
            assert!(turns[9] < LONGEST_STAGGER as u32);
        }
    }
}
