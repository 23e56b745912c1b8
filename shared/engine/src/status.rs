//! A target's state as its users see it.

use hotdrop_cloud::objects::Condition;
use hotdrop_protocol::{
    Target,
    release::ObjectRef,
    report::{Cause, DeploymentReport, RECENT, State, Status},
};
use hotdrop_store::{operation::Purpose, state::TargetState};
use jiff::Timestamp;

use crate::{Deployer, Error, Result};

const LARGEST_STATUS: u64 = 32 << 20;

/// A successor that is still at work changes the status faster than it can be mended.
const MENDS: u32 = 3;

/// Newest first.
pub fn deployments(state: &TargetState) -> Vec<DeploymentReport> {
    let queued = state.queued_at.filter(|_| !state.queued.is_empty()).map(|at| DeploymentReport {
        drops: state.queued.clone(),
        state: if state.build.is_some() { State::Building } else { State::Queued },
        ..new_report(state.next_deployment_id(), Cause::Drop, at)
    });
    let active = state.deployment.as_ref().map(|deployment| deployment.report.clone());
    let mut reports: Vec<_> = state.history.iter().cloned().chain(active).chain(queued).collect();
    // A drop can be refused while an earlier deployment is still under way.
    reports.sort_by_key(|report| std::cmp::Reverse(number(&report.deployment)));
    reports
}

fn number(deployment_id: &str) -> Option<u64> {
    deployment_id.strip_prefix('d')?.split('-').next()?.parse().ok()
}

pub fn new_report(deployment: String, cause: Cause, started_at: Timestamp) -> DeploymentReport {
    DeploymentReport {
        deployment,
        cause,
        drops: Vec::new(),
        state: State::Planning,
        route: None,
        error: None,
        release: None,
        dropped_at: None,
        started_at,
        finished_at: None,
        plan: None,
    }
}

pub fn of(target: &Target, state: &TargetState) -> Status {
    let record = &state.record;
    let mut recent = deployments(state);
    recent.truncate(RECENT);
    let newest = recent.first();
    let purpose = state.operation.as_ref().map(|operation| operation.purpose);
    let restoring = state.repair.is_some();
    Status {
        target: target.clone(),
        release: record.live.clone(),
        settled: record.unsettled.is_none() && !restoring,
        settle_error: record.settle_error.clone(),
        pins: record.pins.clone(),
        deployment: newest.map(|report| report.deployment.clone()),
        drops: newest.map(|report| report.drops.clone()).unwrap_or_default(),
        state: newest.map(|report| report.state),
        route: newest.and_then(|report| report.route),
        error: newest.and_then(|report| report.error.clone()),
        settling: purpose == Some(Purpose::Settle)
            || restoring
            || record.unsettled.as_ref().is_some_and(|unsettled| unsettled.requested),
        drifted: crate::drift::found(record).filter(|drifted| !drifted.repaired).collect(),
        recent,
        acted_on: None,
        resources: None,
        definition: None,
    }
}

impl Deployer {
    pub(crate) async fn is_published(&self, status: &Status) -> Result<bool> {
        let bucket = self.installation.drop_bucket.clone();
        let object = ObjectRef { bucket, key: status.target.status_key(), version: None };
        let found = self.cloud.objects.get(&object, LARGEST_STATUS).await?;
        let published = found.and_then(|found| serde_json::from_slice(&found.body).ok());
        Ok(published.as_ref() == Some(status))
    }

    /// For a worker without the lease. Its write may land late too, so it looks again afterwards.
    pub(crate) async fn mend_published_status(&self, target: &Target) -> Result<()> {
        for _ in 0..MENDS {
            let Some(state) = self.store.state(target).await? else { break };
            let status = of(target, &state);
            if self.is_published(&status).await? {
                break;
            }
            self.publish_status(&status).await?;
        }
        Ok(())
    }

    pub(crate) async fn publish_status(&self, status: &Status) -> Result<()> {
        let body = serde_json::to_vec_pretty(status)
            .map_err(|_| Error::Inconsistent("the status cannot be written as JSON"))?;
        let (bucket, key) = (&self.installation.drop_bucket, status.target.status_key());
        self.cloud.objects.put(bucket, &key, body.into(), Condition::Always).await?;
        Ok(())
    }
}
