//! Keeps what runs equal to the live release, or says where it is not.

mod aliases;
mod detection;
mod finding;
mod functions;
mod restoration;

use std::time::Duration;

use hotdrop_plan::DesiredFunction;
use hotdrop_protocol::{command::Wake, policy::DriftPolicy, report::Drifted};
use hotdrop_store::state::Record;

use crate::{
    Result,
    pass::{Next, Pass},
};

/// CloudFormation's detection reads every resource, so the schedule asks for it no more often.
const DETECT_EVERY: Duration = Duration::from_secs(3600);

/// At the rate at which the schedule wakes targets, this many each take half of `GetFunction`'s limit.
const FEW_READS: usize = 12;

/// The property under which a resource that no longer exists is reported.
pub const DELETED: &str = "Deleted";

pub fn found(record: &Record) -> impl Iterator<Item = Drifted> {
    record.drift.functions.iter().chain(&record.drift.resources).cloned()
}

impl Pass<'_> {
    /// The schedule's share, and whatever is left of an earlier reconciliation.
    pub async fn reconcile(&mut self) -> Result<Next> {
        let policy = self.cx.policy.drift;
        if let Some(tick) = self.tick.take()
            && policy != DriftPolicy::Ignore
            && self.is_comparable().await?
            && let Some(desired) = self.take_turn_to_compare(tick).await?
        {
            self.compare_functions(desired, policy == DriftPolicy::Repair).await?;
            if self
                .state
                .record
                .drift
                .detected_at
                .is_none_or(|at| self.cx.since(at) >= DETECT_EVERY)
            {
                self.begin_detection().await?;
            }
            if self.state.repair.is_some() {
                self.save().await?;
                return Ok(Next::Again);
            }
        }
        let next = self.continue_detection().await?;
        self.announce_drift().await?;
        Ok(next)
    }

    /// Reconciles at a person's request, whatever the policy and however often it was repaired.
    pub async fn reconcile_now(&mut self, repair: bool) -> Result<()> {
        if repair {
            self.state.record.drift.repairs.clear();
        }
        let desired = self.desired_functions().await?;
        self.compare_functions(desired, repair).await?;
        self.begin_detection().await?;
        self.save().await
    }

    async fn desired_functions(&mut self) -> Result<Vec<DesiredFunction>> {
        match self.live().await? {
            Some(live) => self.describe(&live).await,
            None => Ok(Vec::new()),
        }
    }

    /// What to compare now. Large targets at once would use up `GetFunction`'s rate for the account.
    async fn take_turn_to_compare(&mut self, tick: Wake) -> Result<Option<Vec<DesiredFunction>>> {
        let desired = self.desired_functions().await?;
        let reads: usize = desired.iter().map(|function| 1 + function.aliases.len()).sum();
        if reads <= FEW_READS || tick.stagger == 0 {
            return Ok(Some(desired));
        }
        let delay = Duration::from_secs(tick.stagger.into());
        self.cx.cloud.signals.wake(&Wake { stagger: 0, ..tick }, delay).await?;
        Ok(None)
    }

    async fn is_comparable(&mut self) -> Result<bool> {
        let usable = self.usable_stack().await?.is_some();
        Ok((usable || self.cx.target.is_function()) && self.state.record.live.is_some())
    }

    /// One event for each new finding, not one for each pass.
    async fn announce_drift(&mut self) -> Result<()> {
        let drift = &self.state.record.drift;
        let drifted: Vec<_> = found(&self.state.record).collect();
        if drifted == drift.announced {
            return Ok(());
        }
        if drifted.iter().any(|one| !drift.announced.contains(one)) {
            tracing::warn!(resources = drifted.len(), "drift");
            self.cx.hold().await?;
            let detail = serde_json::json!({
                "deployer": self.cx.installation.name,
                "target": self.cx.target,
                "drifted": drifted,
            });
            self.cx.cloud.signals.announce("Drift Detected", &detail).await?;
        }
        self.state.record.drift.announced = drifted;
        Ok(())
    }
}
