//! Follows a deployment or a settle through `status/<target>.json`, which an uploader can read.

use std::time::{Duration, Instant};

use hotdrop_cloud::{CloudError, ErrorKind, objects::Objects};
use hotdrop_protocol::{
    ErrorCode, Target,
    report::{DeploymentReport, DropRef, Failure, RECENT, State, Status},
};
use jiff::Timestamp;

use crate::{Client, Error, Event, Result, file_names::FileNames};

const LARGEST_STATUS: u64 = 64 << 20;

/// A right that has just been granted may take this long to work.
const DENIED_FOR_GOOD: Duration = Duration::from_secs(60);

/// Without the right to list the bucket, a status that is not there yet reads as "denied". A new
/// bucket's notification takes minutes to work, and the schedule then finds the drop.
const MISSING_FOR_GOOD: Duration = Duration::from_secs(15 * 60);

/// How a wait has ended.
#[derive(Clone, Debug)]
pub struct Followed {
    /// The last status that was read. Its deployment is the one that was followed, if any was.
    pub status: Status,
    pub end: End,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum End {
    /// The work is over, and the status says whether it has succeeded.
    Finished,
    /// The deployer cannot go on. It continues the work by itself once this cause is fixed.
    Blocked(Failure),
}

impl Followed {
    /// The deployment that was followed.
    pub fn report(&self) -> Option<&DeploymentReport> {
        let id = self.status.deployment.as_ref()?;
        self.status.recent.iter().find(|report| report.deployment == *id)
    }

    pub fn has_succeeded(&self) -> bool {
        self.end == End::Finished && self.status.state == Some(State::Succeeded)
    }
}

/// Follows the deployment that carries a drop.
pub(crate) async fn drop(
    client: &Client,
    target: &Target,
    drop: &DropRef,
    names: &FileNames,
) -> Result<Followed> {
    client.progress.report(Event::Waiting { target });
    let is_ours = |report: &DeploymentReport| report.drops.contains(drop);
    let Followed { mut status, end } = deployment(client, target, is_ours, names).await?;
    if !status.recent.iter().any(is_ours) {
        // A blocked deployer may be unable to list the drop. An older success must not stand for it.
        status.deployment = None;
        status.drops = vec![drop.clone()];
        status.state = Some(State::Queued);
        status.route = None;
        status.error = None;
        status.meta = Default::default();
    }
    Ok(Followed { status, end })
}

/// Follows the deployment that `is_ours` picks, and reports each of its states.
pub(crate) async fn deployment(
    client: &Client,
    target: &Target,
    is_ours: impl Fn(&DeploymentReport) -> bool,
    names: &FileNames,
) -> Result<Followed> {
    let began = Timestamp::now();
    let mut reader = Reader::new(client, target);
    let (mut reported, mut members) = (None, Vec::new());
    loop {
        let mut status = reader.next().await?;
        let ours = status.recent.iter_mut().find(|report| is_ours(report)).map(|report| {
            names.restore_in(report);
            report.clone()
        });
        if let Some(report) = &ours {
            let changed = report
                .members
                .iter()
                .filter(|it| !members.contains(&(it.target.clone(), it.state)));
            let changed: Vec<_> = changed.filter(|member| member.state.is_some()).collect();
            changed.into_iter().for_each(|member| client.progress.report(Event::Member(member)));
            members = report.members.iter().map(|it| (it.target.clone(), it.state)).collect();
            let now = Some((
                report.state,
                report.waiting_for.clone(),
                report.plan_id.clone(),
                report.canary.as_ref().map(|it| it.step),
            ));
            if reported != now {
                reported = now;
                client.progress.report(Event::Deployment { target, report });
            }
        }
        let state = ours.as_ref().map(|report| report.state);
        if let Some(end) = end_of_wait(&status, state, reader.first_check()) {
            let status = match ours {
                Some(report) => about(status, report),
                None => status,
            };
            return Ok(Followed { status, end });
        }
        let has_scrolled_away = status.recent.len() >= RECENT
            && status.recent.last().is_some_and(|oldest| oldest.started_at > began);
        if ours.is_none() && has_scrolled_away {
            return Err(out_of_sight(target));
        }
    }
}

/// Follows the settle that has been asked for.
pub(crate) async fn settle(client: &Client, target: &Target) -> Result<Followed> {
    let mut reader = Reader::new(client, target);
    loop {
        let status = reader.next().await?;
        // A status made without the target's state knows of no settle, and of no release either.
        let is_known = status.blocked.is_none() || status.release.is_some();
        if is_known && !status.settling {
            return Ok(Followed { status, end: End::Finished });
        }
        if let Some(end) = end_of_wait(&status, None, reader.first_check()) {
            return Ok(Followed { status, end });
        }
    }
}

/// Decides whether a status ends the wait. `ours` is the followed deployment's state, if it is listed.
///
/// A block from before our work may have been fixed a moment ago. So a block counts only if the
/// deployer has listed our deployment, or has met the cause again since the first status was read.
/// Both times are the deployer's, so the caller's clock may be wrong.
fn end_of_wait(
    status: &Status,
    ours: Option<State>,
    first_check: Option<Timestamp>,
) -> Option<End> {
    if ours.is_some_and(State::is_final) {
        return Some(End::Finished);
    }
    let blocked = status.blocked.as_ref()?;
    let is_current = ours.is_some() || first_check != Some(blocked.checked_at);
    is_current.then(|| End::Blocked(blocked.cause.clone()))
}

/// The status, with its deployment's fields taken from a deployment that need not be the newest.
pub(crate) fn about(status: Status, report: DeploymentReport) -> Status {
    let DeploymentReport { deployment, drops, state, route, error, origin, .. } = report;
    Status {
        deployment: Some(deployment),
        drops,
        state: Some(state),
        route,
        error,
        meta: origin.meta,
        ..status
    }
}

fn out_of_sight(target: &Target) -> Error {
    let message = format!(
        "so many deployments of {target} have followed that its status no longer lists this one"
    );
    Error::new(ErrorCode::OutOfSight, message).about(target)
}

/// S3 names the right to read where that is what the caller lacks.
fn may_be_missing(error: &CloudError) -> bool {
    error.code == "AccessDenied" && !error.message.contains("s3:GetObject")
}

fn no_status(target: &Target) -> Error {
    let message = format!("the deployer has published no status of {target} that you can read");
    Error::new(ErrorCode::Timeout, message).with_hint(
        "`hotdrop doctor` checks that uploads reach it, and `hotdrop uploader-policy` prints the \
         permissions that `push` needs",
    )
}

/// Reads a target's published status again and again, with growing pauses.
struct Reader<'a> {
    client: &'a Client,
    target: &'a Target,
    start: Instant,
    has_tried: bool,
    first: FirstRead,
}

enum FirstRead {
    NotYet,
    /// The first read found no status, or a status with no block.
    Clear,
    Blocked {
        checked_at: Timestamp,
    },
}

impl<'a> Reader<'a> {
    fn new(client: &'a Client, target: &'a Target) -> Self {
        Self { client, target, start: Instant::now(), has_tried: false, first: FirstRead::NotYet }
    }

    /// The `checked_at` of the block that was there at the first read.
    fn first_check(&self) -> Option<Timestamp> {
        match self.first {
            FirstRead::Blocked { checked_at } => Some(checked_at),
            FirstRead::NotYet | FirstRead::Clear => None,
        }
    }

    async fn next(&mut self) -> Result<Status> {
        let object = self.client.in_drop_bucket(self.target.status_key());
        loop {
            if self.has_tried {
                self.pause().await?;
            }
            self.has_tried = true;
            let found = match self.client.aws.get(&object, LARGEST_STATUS).await {
                Err(error) if error.is_retryable() => continue,
                Err(error) if may_be_missing(&error) => {
                    if self.start.elapsed() >= MISSING_FOR_GOOD {
                        return Err(no_status(self.target));
                    }
                    None
                }
                Err(error)
                    if error.kind == ErrorKind::Denied
                        && error.code != "ExpiredToken"
                        && self.start.elapsed() < DENIED_FOR_GOOD =>
                {
                    None
                }
                found => found?,
            };
            let status = found.map(|found| parse(&object.key, &found.body)).transpose()?;
            if matches!(self.first, FirstRead::NotYet) {
                self.first = match status.as_ref().and_then(|status| status.blocked.as_ref()) {
                    Some(blocked) => FirstRead::Blocked { checked_at: blocked.checked_at },
                    None => FirstRead::Clear,
                };
            }
            if let Some(status) = status {
                return Ok(status);
            }
        }
    }

    async fn pause(&self) -> Result<()> {
        let (target, elapsed) = (self.target, self.start.elapsed());
        if self.client.timeout.is_some_and(|timeout| elapsed >= timeout) {
            let message = format!("{target} has not finished in time; its deployment continues");
            return Err(Error::new(ErrorCode::Timeout, message).with_hint(format!(
                "`hotdrop status {target}` shows what it waits for, and how it ends"
            )));
        }
        let pause = (elapsed / 20).clamp(Duration::from_millis(40), Duration::from_secs(2));
        tokio::time::sleep(pause).await;
        Ok(())
    }
}

fn parse(key: &str, body: &[u8]) -> Result<Status> {
    serde_json::from_slice(body).map_err(|error| {
        Error::new(ErrorCode::UnreadableStatus, format!("cannot read {key}: {error}")).with_hint(
            "use the `hotdrop` command of the same version as the deployer, or a newer one",
        )
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn at(second: i64) -> Timestamp {
        Timestamp::from_second(second).unwrap()
    }

    fn status(checked_at: Option<i64>) -> Status {
        let blocked = checked_at.map(|second| {
            json!({"code": "aws_error", "message": "denied", "since": at(0), "checked_at": at(second)})
        });
        serde_json::from_value(json!({
            "target": "stacks/a", "settled": true, "settling": false, "blocked": blocked,
            "pins": [], "drops": [], "drifted": [], "recent": [],
        }))
        .unwrap()
    }

    #[test]
    fn a_denial_is_taken_for_one_only_if_it_names_the_right_to_read() {
        let denied = |code, message| CloudError::new(ErrorKind::Denied, "GetObject", code, message);
        assert!(may_be_missing(&denied(
            "AccessDenied",
            "not authorized to perform: s3:ListBucket"
        )));
        assert!(may_be_missing(&denied("AccessDenied", "Access Denied")));
        assert!(!may_be_missing(&denied(
            "AccessDenied",
            "not authorized to perform: s3:GetObject"
        )));
        assert!(!may_be_missing(&denied("InvalidAccessKeyId", "")));
    }

    #[test]
    fn only_a_current_block_ends_a_wait_and_a_final_deployment_outranks_it() {
        let blocked = Some(End::Blocked(Failure::new(ErrorCode::AwsError, "denied")));
        // The columns are the block at the first read, the block now, our deployment and the end.
        for (first, now, ours, expected) in [
            (None, None, None, None),
            (Some(5), None, Some(State::Queued), None),
            (Some(5), Some(5), None, None),
            (Some(5), Some(9), None, blocked.clone()),
            (Some(5), Some(4), None, blocked.clone()),
            (None, Some(5), None, blocked.clone()),
            (Some(5), Some(5), Some(State::Queued), blocked.clone()),
            (Some(5), Some(9), Some(State::Succeeded), Some(End::Finished)),
            (None, None, Some(State::Rejected), Some(End::Finished)),
        ] {
            let end = end_of_wait(&status(now), ours, first.map(at));
            assert_eq!(end, expected, "{first:?}, {now:?}, {ours:?}");
        }
    }
}
