//! The schedule: one wake-up for each target, so that none can hold up another.

use std::{collections::BTreeSet, time::Duration};

use futures::{StreamExt, stream};
use hotdrop_protocol::{Target, command::Wake};

use crate::{Deployer, Result, context::PARALLEL};

/// Spreads the wake-ups, to leave most of CloudFormation's low rate limit to deployments.
const TARGETS_PER_SECOND: usize = 4;

impl Deployer {
    /// Picks up drops whose event was lost and deployments that stalled, and reconciles drift.
    pub async fn sweep(&self) -> Result<()> {
        let dropped = self.targets_under(&self.installation.drop_bucket, "");
        let (mut targets, dropped) = futures::try_join!(self.known_targets(), dropped)?;
        targets.extend(dropped);
        let sends = targets.into_iter().enumerate().map(|(index, target)| async move {
            let delay = Duration::from_secs((index / TARGETS_PER_SECOND) as u64);
            let wake = Wake { target, due: None, hops: 0, reconcile: true };
            self.cloud.signals.wake(&wake, delay).await
        });
        let sent: Vec<_> = stream::iter(sends).buffer_unordered(PARALLEL).collect().await;
        Ok(sent.into_iter().collect::<hotdrop_cloud::Result<()>>()?)
    }

    /// Those that have a state.
    pub(crate) async fn known_targets(&self) -> Result<BTreeSet<Target>> {
        self.targets_under(self.store.bucket(), "targets/").await
    }

    async fn targets_under(&self, bucket: &str, prefix: &str) -> Result<BTreeSet<Target>> {
        let mut targets = BTreeSet::new();
        for folder in ["stacks/", "functions/"] {
            let names =
                self.cloud.objects.list_folders(bucket, &format!("{prefix}{folder}")).await?;
            targets.extend(
                names.iter().filter_map(|name| format!("{folder}{name}").parse::<Target>().ok()),
            );
        }
        Ok(targets)
    }
}
