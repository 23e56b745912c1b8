//! What operators hear of: an event at each change of a deployment's state, and metrics.

use std::collections::BTreeMap;

use hotdrop_protocol::{
    DeploymentId, Target,
    report::{Blocked, Cause, DeploymentReport, State},
};
use hotdrop_store::state::TargetState;
use serde_json::{Value, json};
use tokio::sync::mpsc::UnboundedSender;

use crate::{context::Reader, drift, notices, status};

const STATE_CHANGE: &str = "Deployment State Change";

/// Metrics are log lines in CloudWatch's embedded format, under this tracing target.
pub const METRICS_TARGET: &str = "metrics";

/// Passes on each deployment whose state differs from when it was last noted.
pub struct Changes {
    seen: BTreeMap<DeploymentId, State>,
    to: UnboundedSender<DeploymentReport>,
}

impl Changes {
    pub fn since(
        target: &Target,
        state: &TargetState,
        to: UnboundedSender<DeploymentReport>,
    ) -> Self {
        let seen = status::timeline(target, state)
            .into_iter()
            .map(|report| (report.deployment, report.state));
        Self { seen: seen.collect(), to }
    }

    /// Only for a state that has been journalled.
    pub fn note(&mut self, target: &Target, state: &TargetState) {
        for report in status::timeline(target, state).into_iter().rev() {
            if self.seen.insert(report.deployment.clone(), report.state) != Some(report.state) {
                // The receiver outlives every sender.
                let _ = self.to.send(report);
            }
        }
    }
}

/// Best effort: the status is the record, and no deployment waits for a chat room.
pub async fn announce(cx: &Reader<'_>, report: DeploymentReport) {
    let mut detail = json!(DeploymentReport { plan: None, ..report.clone() });
    detail["deployer"] = cx.installation.name.clone().into();
    detail["target"] = cx.target.to_string().into();
    if let Err(error) = cx.signals.announce(STATE_CHANGE, &detail).await {
        tracing::warn!(deployment = %report.deployment, %error, "a change of state was not announced");
    }
    notices::of_deployment(cx, &report).await;
    if report.state.is_final() && report.cause != Cause::External {
        let route = report.route.map_or(json!("none"), |route| json!(route));
        let context =
            json!({"deployment": report.deployment, "Route": route, "Outcome": report.state});
        emit(cx, "Deployments", "Count", 1.0, &["Route", "Outcome"], context.clone());
        if report.state == State::Succeeded
            && let Some((live, dropped)) = report.finished_at.zip(report.dropped_at)
        {
            let seconds = live.duration_since(dropped).as_secs_f64().max(0.0);
            emit(cx, "DropToLive", "Seconds", seconds, &["Route"], context.clone());
        }
        if report.state == State::NeedsAttention {
            emit(cx, "NeedsAttention", "Count", 1.0, &[], context);
        }
    }
}

/// What the schedule finds of one target. Their maximum over a period is the whole account's.
pub fn take_readings(cx: &Reader<'_>, state: &TargetState) {
    let record = &state.record;
    let drifted = drift::found(record).filter(|one| !one.repaired).count();
    emit(cx, "DriftedResources", "Count", drifted as f64, &[], json!({}));
    // A target that is never to settle is not late.
    let unsettled = cx.policy.settle_after.0.and(record.unsettled.as_ref());
    let age = unsettled.map_or(0.0, |unsettled| cx.since(unsettled.since).as_secs_f64());
    emit(cx, "UnsettledAge", "Seconds", age, &[], json!({}));
}

/// The target is no dimension, since CloudWatch charges for each combination.
fn emit(cx: &Reader<'_>, name: &str, unit: &str, value: f64, dimensions: &[&str], mut line: Value) {
    let dimensions = [&["Deployer"], dimensions].concat();
    let metrics = json!([{
        "Namespace": "hotdrop",
        "Dimensions": [dimensions],
        "Metrics": [{"Name": name, "Unit": unit}],
    }]);
    line["_aws"] = json!({"Timestamp": cx.now().as_millisecond(), "CloudWatchMetrics": metrics});
    line["Deployer"] = cx.installation.name.clone().into();
    line["target"] = cx.target.to_string().into();
    line[name] = value.into();
    tracing::info!(target: METRICS_TARGET, "{line}");
}

/// `None` says that the target is no longer blocked.
pub async fn announce_block(cx: &Reader<'_>, blocked: Option<&Blocked>) {
    let detail = json!({"deployer": cx.installation.name, "target": cx.target, "blocked": blocked});
    let detail_type = if blocked.is_some() { "Target Blocked" } else { "Target Unblocked" };
    if let Err(error) = cx.signals.announce(detail_type, &detail).await {
        tracing::warn!(%error, "{detail_type} was not announced");
    }
    if let Some(blocked) = blocked {
        notices::of_failure(cx, "blocked", &blocked.cause).await;
        emit(cx, "NeedsAttention", "Count", 1.0, &[], json!({}));
    }
}
