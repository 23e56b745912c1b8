//! A target's state as its users see it, and the copy that uploaders read in the drop bucket.

use hotdrop_cloud::objects::Condition;
use hotdrop_protocol::{
    ErrorCode, Target, drop_key,
    report::{Cause, DeploymentReport, RECENT, State, Status},
};
use hotdrop_store::{activity::Activity, state::TargetState};

use crate::{Error, Result, context::Reader, drift, intake};

const LARGEST_STATUS: u64 = 32 << 20;

/// Lists the finished, running and queued deployments, newest first.
pub fn deployments(target: &Target, state: &TargetState) -> Vec<DeploymentReport> {
    let waiting_for = waiting_for(target, state);
    let rollback = state
        .queued_rollback
        .as_ref()
        .map(|rollback| DeploymentReport { waiting_for: waiting_for.clone(), ..rollback.report() });
    let drops = match state.queued_at {
        Some(since) if !state.queued.is_empty() => Some(DeploymentReport {
            drops: state.queued.clone(),
            state: if state.build.is_some() && state.frozen.is_none() {
                State::Building
            } else {
                State::Queued
            },
            waiting_for: match &state.frozen {
                Some(frozen) => Some(format!("the end of the freeze: {}", frozen.reason)),
                None => waiting_for.clone(),
            },
            origin: state.origin_of_queued(&state.queued),
            ..DeploymentReport::new(state.next_deployment_id(), Cause::Drop, since)
        }),
        _ => None,
    };
    let active = state.activity.deployment().map(|deployment| {
        let waits = state.activity.is_housekeeping() && deployment.shown() == State::Planning;
        DeploymentReport {
            waiting_for: waiting_for.clone().filter(|_| waits),
            ..deployment.report()
        }
    });
    let active = active.or(state.app.rollout.as_ref().map(|rollout| rollout.report.clone()));
    let mut reports: Vec<_> =
        state.history.iter().cloned().chain(active).chain(rollback).chain(drops).collect();
    // A drop can be refused while an earlier deployment is still under way.
    reports.sort_by_key(|report| std::cmp::Reverse(number_of(&report.deployment)));
    reports
}

/// Lists the deployments together with other tools' updates. A status leaves those updates out,
/// since older versions of the `hotdrop` command read it and would reject their cause.
pub fn timeline(target: &Target, state: &TargetState) -> Vec<DeploymentReport> {
    let mut reports = deployments(target, state);
    for update in &state.external_updates {
        let later = reports.iter().take_while(|report| {
            report.finished_at.is_none_or(|end| end > update.started_at)
                || report.started_at >= update.started_at
        });
        reports.insert(later.count(), update.clone());
    }
    reports
}

fn waiting_for(target: &Target, state: &TargetState) -> Option<String> {
    if let Some(rollout) = &state.app.rollout {
        return Some(format!("deployment {}", rollout.report.deployment));
    }
    let membership = state.membership.as_ref().filter(|_| !state.activity.is_housekeeping());
    if let Some(membership) = membership.filter(|_| state.queued_rollback.is_none()) {
        return Some(format!("the release of {}", membership.app));
    }
    Some(match &state.activity {
        _ if state.build.is_some() => return None,
        Activity::Idle
            if state
                .blocked
                .as_ref()
                .is_some_and(|blocked| blocked.cause.code != ErrorCode::IncompleteFunction) =>
        {
            return None;
        }
        Activity::Deploying(deployment) => format!("deployment {}", deployment.id),
        Activity::Settling { .. } | Activity::Spacing { .. } => "the settle".to_owned(),
        Activity::Repairing { .. } => "a repair".to_owned(),
        Activity::Idle if intake::lacks_a_half(target, state) => missing_half(state).to_owned(),
        Activity::Idle => return None,
    })
}

/// Names the file that a new function's waiting drops still need.
pub fn missing_half(state: &TargetState) -> &'static str {
    let mut kinds = state.queued.iter().filter_map(|drop| drop_key::classify(&drop.key));
    match kinds.any(|(_, kind)| kind.is_definition()) {
        true => "the function's code.zip or source.zip",
        false => "the function's function.yaml",
    }
}

pub fn number_of(deployment_id: &str) -> Option<u64> {
    deployment_id.strip_prefix('d')?.split('-').next()?.parse().ok()
}

pub fn of(target: &Target, state: &TargetState) -> Status {
    let record = &state.record;
    let mut recent = deployments(target, state);
    recent.truncate(RECENT);
    let newest = match &recent[..] {
        // Half of a new function may wait for long, and must not hide how the other half was refused.
        [half, refused, ..]
            if half.state == State::Queued
                && intake::lacks_a_half(target, state)
                && refused.state == State::Rejected
                && refused.started_at >= half.started_at =>
        {
            Some(refused)
        }
        _ => recent.first(),
    };
    let is_repairing = matches!(state.activity, Activity::Repairing { .. });
    // Half of a release has an id that nobody knows, and its aliases serve the release before it.
    let before_half = state.activity.deployment().and_then(|running| {
        let has_halves = !running.plan.as_ref()?.canary_follows.is_empty();
        let is_whole = [&running.previous, &running.requested].contains(&&record.live)
            || (running.goal.is_revert() && running.goal.release() == record.live.as_ref());
        running.previous.as_ref().filter(|_| has_halves && !is_whole)
    });
    let live = before_half.or(record.live.as_ref());
    Status {
        target: target.clone(),
        release: live.cloned(),
        release_meta: state.meta_of(live),
        // Only the command `status` reads an app's members.
        settled: record.unsettled.is_none()
            && !is_repairing
            && before_half.is_none()
            && !target.is_app(),
        settle_error: record.settle_error.clone(),
        pins: record.pins.clone(),
        deployment: newest.map(|report| report.deployment.clone()),
        drops: newest.map(|report| report.drops.clone()).unwrap_or_default(),
        state: newest.map(|report| report.state),
        route: newest.and_then(|report| report.route),
        error: newest.and_then(|report| report.error.clone()),
        meta: newest.map(|report| report.origin.meta.clone()).unwrap_or_default(),
        canary: recent.iter().find_map(|report| report.canary.clone()),
        frozen: state.frozen.clone(),
        blocked: state.blocked.clone(),
        ignored: state.ignored.clone(),
        settling: !matches!(state.activity, Activity::Idle | Activity::Deploying(_))
            || state.has_spacers_to_make()
            || record.unsettled.as_ref().is_some_and(|unsettled| unsettled.requested),
        drifted: drift::found(record).filter(|drifted| !drifted.repaired).collect(),
        recent,
        acted_on: None,
        resources: None,
        definition: None,
        digest: None,
        members: Vec::new(),
    }
}

/// Reads the published status. Returns `None` if it is missing or cannot be parsed.
pub async fn published(cx: &Reader<'_>) -> Result<Option<Status>> {
    let object = cx.installation.drop_object(cx.target.status_key());
    let found = cx.objects.get(&object, LARGEST_STATUS).await?;
    Ok(found.and_then(|found| serde_json::from_slice(&found.body).ok()))
}

pub async fn publish(cx: &Reader<'_>, status: &Status) -> Result<()> {
    let body = serde_json::to_vec_pretty(status)
        .map_err(|_| Error::Inconsistent("the status cannot be written as JSON"))?;
    let (bucket, key) = (&cx.installation.drop_bucket, status.target.status_key());
    cx.objects.put(bucket, &key, body.into(), Condition::Always).await?;
    Ok(())
}
