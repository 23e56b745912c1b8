//! Follows a deployment through `status/<target>.json`, which an uploader can read.

use std::time::{Duration, Instant};

use hotdrop_cloud::{ErrorKind, objects::Objects};
use hotdrop_protocol::{
    ErrorCode, Target,
    policy::Period,
    report::{DeploymentReport, RECENT, State, Status},
};

use crate::{
    connection::Connection,
    error::{Error, Result},
    output::{Output, plain},
    render,
};

const LARGEST_STATUS: u64 = 64 << 20;

/// Without the right to list the bucket, a status that is not there yet reads as "denied".
const DENIED_FOR_GOOD: Duration = Duration::from_secs(60);

pub struct Follower<'a> {
    pub connection: &'a Connection,
    pub output: &'a Output,
    pub timeout: Option<Period>,
}

impl Follower<'_> {
    /// Reads the status until `judge` makes something of it.
    pub async fn until<T>(
        &self,
        target: &Target,
        mut judge: impl FnMut(Status) -> Option<T>,
    ) -> Result<T> {
        let object = self.connection.dropped(target.status_key());
        let start = Instant::now();
        loop {
            let found = match self.connection.aws.get(&object, LARGEST_STATUS).await {
                Err(error) if error.may_pass() => None,
                Err(error)
                    if error.kind == ErrorKind::Denied
                        && error.code != "ExpiredToken"
                        && start.elapsed() < DENIED_FOR_GOOD =>
                {
                    None
                }
                found => found?,
            };
            if let Some(found) = found {
                let status = serde_json::from_slice(&found.body).map_err(|error| {
                    Error::new(ErrorCode::UnreadableStatus, format!("cannot read {}: {error}", object.key))
                        .with_hint("use the `hotdrop` command of the same version as the deployer, or a newer one")
                })?;
                if let Some(outcome) = judge(status) {
                    return Ok(outcome);
                }
            }
            if self.timeout.is_some_and(|timeout| start.elapsed() >= timeout.0) {
                return Err(Error::new(
                    ErrorCode::Timeout,
                    format!("{target} has not finished in time; its deployment goes on"),
                )
                .with_hint(format!("`hotdrop status {target}` shows how it ends")));
            }
            tokio::time::sleep(
                (start.elapsed() / 20).clamp(Duration::from_millis(40), Duration::from_secs(2)),
            )
            .await;
        }
    }

    /// Shows each state of the deployment that `is_ours` picks, and answers the status as of its end.
    pub async fn deployment(
        &self,
        target: &Target,
        is_ours: impl Fn(&DeploymentReport) -> bool,
    ) -> Result<Status> {
        self.output.mark_deploying(target);
        let began = jiff::Timestamp::now();
        let mut shown = None;
        self.output.activity(format!("{target}: waiting for the deployer"));
        self.until(target, |status| {
            let Some(ours) = status.recent.iter().find(|report| is_ours(report)).cloned() else {
                let oldest = status.recent.last().filter(|_| status.recent.len() >= RECENT);
                return oldest
                    .is_some_and(|oldest| oldest.started_at > began)
                    .then(|| Err(lost_sight_of(target)));
            };
            if shown.replace(ours.state) != Some(ours.state) {
                self.show(target, &ours);
            }
            ours.state.is_final().then(|| Ok(about(status, ours)))
        })
        .await?
    }

    pub fn show(&self, target: &Target, report: &DeploymentReport) {
        let (output, paint) = (self.output, self.output.stderr);
        let route = report.route.map(|route| format!(" ({route})")).unwrap_or_default();
        output.step(&format!("{target}: {}{route}", render::state(report.state, paint)));
        if report.state == State::AwaitingApproval {
            // With an error, what waits is the deployment's rollback.
            report.error.iter().for_each(|error| output.warn(&error.message));
            output.note(&render::approval(target, report, paint));
        }
        if report.state.is_final() {
            report
                .plan
                .iter()
                .flat_map(|plan| &plan.warnings)
                .for_each(|warning| output.warn(&warning.message));
        } else {
            output.activity(format!("{target}: {} {}", plain(&report.deployment), report.state));
        }
    }
}

fn lost_sight_of(target: &Target) -> Error {
    Error::new(
        ErrorCode::OutOfSight,
        format!(
            "so many deployments of {target} have followed that its status no longer lists this one"
        ),
    )
    .about(target)
}

/// The status, with its deployment's fields taken from one that need not be the newest.
pub fn about(status: Status, report: DeploymentReport) -> Status {
    let DeploymentReport { deployment, drops, state, route, error, .. } = report;
    Status { deployment: Some(deployment), drops, state: Some(state), route, error, ..status }
}
