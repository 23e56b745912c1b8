//! A target's state as its users see it.

use hotdrop_protocol::{
    Target,
    report::{Cause, DeploymentReport, RECENT, State, Status},
};
use hotdrop_store::{operation::Purpose, state::TargetState};
use jiff::Timestamp;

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
        waiting_for: None,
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
            || state.spacing.is_some()
            || state.has_spacers_to_make()
            || record.unsettled.as_ref().is_some_and(|unsettled| unsettled.requested),
        drifted: crate::drift::found(record).filter(|drifted| !drifted.repaired).collect(),
        blocked: None,
        ignored: Vec::new(),
        recent,
        acted_on: None,
        resources: None,
        definition: None,
    }
}
