//! What people ask for, by the command line or by invoking the deployer.

mod act;
mod config;
mod plan;
mod read;

use std::time::Duration;

use futures::{StreamExt, TryStreamExt, stream};
use hotdrop_protocol::{
    ErrorCode, Target,
    command::Command,
    report::{DriftReport, Failure, Status, Statuses},
};
use hotdrop_store::state::TargetState;
use hotdrop_waiters::{Pace, Verdict, poll, stack::Condition};
use serde::Serialize;
use serde_json::{Value, json};
use tokio::time::Instant;

pub use self::{act::Act, plan::diff};
use crate::{
    Deployer, Error, Result, adopt, drift,
    session::{self, Errand, Turn},
    status,
};

/// Longer than a lease, so that a worker that has died does not make a command fail.
const WAIT_FOR_LEASE: Duration = Duration::from_secs(25);

/// How long an answer is held back for the outcome. After that the caller follows the status.
const LINGER: Duration = Duration::from_secs(8);

const PARALLEL_TARGETS: usize = 4;

fn document(value: impl Serialize) -> Result<Value> {
    serde_json::to_value(value)
        .map_err(|_| Error::Inconsistent("an answer cannot be written as JSON"))
}

fn not_found(target: &Target) -> Error {
    Error::refused(
        ErrorCode::NotFound,
        format!(
            "hotdrop manages no {target}; push a template to it, or run `hotdrop import {}`",
            target
        ),
    )
}

impl Deployer {
    pub async fn execute(
        &self,
        command: Command,
        time_limit: Duration,
    ) -> std::result::Result<Value, Failure> {
        self.dispatch(command, session::deadline(time_limit)).await.map_err(|error| match error {
            Error::Refused(failure) => failure,
            other => Failure::new(other.code(), other.to_string()),
        })
    }

    async fn dispatch(&self, command: Command, deadline: Instant) -> Result<Value> {
        let (target, act) = match command {
            Command::Status { target: Some(target) } => {
                return document(self.status(&target, deadline).await?);
            }
            Command::Status { target: None } => return document(self.statuses().await?),
            Command::History { target } => return document(self.history(&target).await?),
            Command::Outputs { target, require, fallback } => {
                return document(self.outputs(target, &require, fallback, deadline).await?);
            }
            Command::Plan(request) => return document(self.plan(&request, deadline).await?),
            Command::Diff { old, new, parameters, old_parameters } => {
                return document(diff(
                    old.into_file("old"),
                    new.into_file("new"),
                    parameters,
                    old_parameters,
                )?);
            }
            Command::ConfigApply { policy } => return document(self.apply_policy(policy).await?),
            Command::ConfigShow { target: None } => return document(self.store.policy().await?),
            Command::ConfigShow { target: Some(target) } => {
                return document(self.installation.policy_of(&target, &self.store.policy().await?));
            }
            Command::Drift { target: Some(target), repair, resume } => {
                return document(self.drift(target, repair, resume, deadline).await?);
            }
            Command::Drift { target: None, repair, resume } => {
                return self.drift_of_all(repair, resume, deadline).await;
            }
            Command::Runtimes {} => return self.runtimes().await,
            Command::Import { target: None, tags, .. } => {
                return document(self.import_by_tags(&tags, deadline).await?);
            }
            Command::Import { target: Some(target), code_only, .. } => {
                self.carry_out(&target, Some(&Act::Import { code_only }), deadline).await?;
                return document(self.status(&target, deadline).await?);
            }
            Command::Rollback { target, to } => (target, Act::Rollback { to }),
            Command::Settle { target } => (target, Act::Settle),
            Command::Unpin { target, id } => (target, Act::Unpin { path: id }),
            Command::Cancel { target } => (target, Act::Cancel),
            Command::Approve { target, deployment } => (target, Act::Approve { deployment }),
            Command::Reject { target, deployment } => (target, Act::Reject { deployment }),
            Command::Destroy { target, yes: true } => (target, Act::Destroy),
            Command::Destroy { target, yes: false } => {
                let message = format!(
                    "this deletes {target} and all that it holds; confirm with `--yes` (`\"yes\": true`)"
                );
                return Err(Error::refused(ErrorCode::NotConfirmed, message));
            }
        };
        let (state, acted_on) = self.carry_out(&target, Some(&act), deadline).await?;
        document(Status { acted_on, ..status::of(&target, &state) })
    }

    /// Acts under the lease, and stays for the outcome if that is a matter of seconds.
    async fn carry_out(
        &self,
        target: &Target,
        act: Option<&Act>,
        deadline: Instant,
    ) -> Result<(TargetState, Option<String>)> {
        let errand = Errand { act, wait_for_lease: WAIT_FOR_LEASE, ..Errand::default() };
        let Turn::Taken { state, acted_on } = self.take_turn(target, errand, deadline).await?
        else {
            return Err(Error::refused(
                ErrorCode::Busy,
                format!("{target} is being worked on; try again in a moment"),
            ));
        };
        if !is_busy(&state) {
            return Ok((*state, acted_on));
        }
        let look = || async {
            Ok::<_, Error>(match self.take_turn(target, Errand::default(), deadline).await? {
                Turn::Taken { state, .. } if !is_busy(&state) => Verdict::Done(()),
                _ => Verdict::Pending(Pace::Steady),
            })
        };
        // The act is recorded and will be continued, so an error from here on is not the caller's.
        let _ = poll(LINGER.min(deadline.saturating_duration_since(Instant::now())), look).await;
        Ok((self.store.state(target).await.ok().flatten().unwrap_or(*state), acted_on))
    }

    async fn import_by_tags(&self, tags: &[String], deadline: Instant) -> Result<Statuses> {
        let wanted = tags.iter().map(|tag| tag.split_once('=')).collect::<Option<Vec<_>>>();
        let wanted = wanted.filter(|wanted| !wanted.is_empty()).ok_or_else(|| {
            Error::refused(
                ErrorCode::InvalidCommand,
                "`import` needs a target, or tags in the form KEY=VALUE",
            )
        })?;
        let mut stacks = self.cloud.stacks.describe_all().await?;
        stacks.retain(|stack| {
            let tagged = wanted
                .iter()
                .any(|(key, value)| stack.tags.get(*key).is_some_and(|has| has == value));
            let gone = Condition::of(&stack.status) == Condition::Deleted
                || stack.status == "DELETE_IN_PROGRESS";
            tagged && !gone && !stack.is_nested && !adopt::is_deployer(stack)
        });
        let targets: std::collections::BTreeSet<_> =
            stacks.iter().filter_map(|stack| Target::stack(&stack.name).ok()).collect();
        let imports = targets.into_iter().map(|target| async move {
            let (state, _) =
                self.carry_out(&target, Some(&Act::Import { code_only: false }), deadline).await?;
            Ok::<_, Error>(status::of(&target, &state))
        });
        // Each runs to its end, so that one refusal leaves no other half done.
        let imported: Vec<_> = stream::iter(imports).buffered(PARALLEL_TARGETS).collect().await;
        Ok(Statuses { targets: imported.into_iter().collect::<Result<_>>()? })
    }

    async fn drift(
        &self,
        target: Target,
        repair: bool,
        resume: bool,
        deadline: Instant,
    ) -> Result<DriftReport> {
        let act = (!resume).then_some(Act::Drift { repair });
        let (state, _) = self.carry_out(&target, act.as_ref(), deadline).await?;
        let in_progress = state.repair.is_some() || !state.record.drift.detections.is_empty();
        Ok(DriftReport {
            drifted: drift::found(&state.record).collect(),
            target,
            in_progress,
            incomplete: state.record.drift.incomplete,
        })
    }

    async fn drift_of_all(&self, repair: bool, resume: bool, deadline: Instant) -> Result<Value> {
        let live =
            self.statuses().await?.targets.into_iter().filter(|status| status.release.is_some());
        let reports = live.map(|status| self.drift(status.target, repair, resume, deadline));
        let reports: Vec<_> =
            stream::iter(reports).buffered(PARALLEL_TARGETS).try_collect().await?;
        Ok(json!({ "targets": reports }))
    }
}

/// Whether work is under way that ends without a person.
fn is_busy(state: &TargetState) -> bool {
    use hotdrop_protocol::report::State::AwaitingApproval;
    let moving =
        state.deployment.as_ref().map(|deployment| deployment.report.state != AwaitingApproval);
    moving.unwrap_or(state.operation.is_some())
        || state.repair.is_some()
        || !state.record.drift.detections.is_empty()
}
