//! What people ask for, by the command line or by invoking the deployer.

mod act;
mod check;
mod config;
mod plan;
mod read;
mod requests;
mod viewer;

use std::time::Duration;

use futures::{StreamExt, stream};
use hotdrop_protocol::{
    ErrorCode, Target,
    access::{RequestKey, Role},
    command::Command,
    report::{Caller, DriftReport, Failure, Status, Statuses},
};
use hotdrop_store::activity::Activity;
use hotdrop_waiters::stack::StackCondition;
use jiff::Timestamp;
use serde::Serialize;
use serde_json::{Value, json};
use tokio::time::Instant;

use crate::{Error, Result, actions::Act, deployer::Deployer, drift, status, targets, worker};

const PARALLEL_TARGETS: usize = 4;

/// Who gives a command. By default, someone unknown who may invoke the deployer, and so do anything.
#[derive(Clone, Debug, Default)]
pub struct Asker {
    pub caller: Caller,
    /// For a command that came as a request: the key, which is all that IAM has allowed.
    pub key: Option<RequestKey>,
    /// When such a request was sent.
    pub sent_at: Option<Timestamp>,
}

impl Asker {
    fn is_viewer(&self) -> bool {
        self.key.as_ref().is_some_and(|key| key.role == Role::Viewer)
    }
}

fn document(value: impl Serialize) -> Result<Value> {
    serde_json::to_value(value)
        .map_err(|_| Error::Inconsistent("an answer cannot be written as JSON"))
}

impl Deployer {
    pub async fn execute(
        &self,
        command: Command,
        asker: &Asker,
        time_limit: Duration,
    ) -> std::result::Result<Value, Failure> {
        if let Some(key) = asker.key.as_ref().filter(|key| !key.allows(&command)) {
            let message = format!("the {} of {} may not run this command", key.role, key.target);
            return Err(Failure::new(ErrorCode::NotAllowed, message));
        }
        self.dispatch(command, asker, worker::deadline_within(time_limit))
            .await
            .map_err(failure_for)
    }

    async fn dispatch(&self, command: Command, asker: &Asker, deadline: Instant) -> Result<Value> {
        let by = &asker.caller;
        let (target, act) = match command {
            Command::Status { target: Some(target) } => {
                return document(self.status(&target, deadline).await?);
            }
            Command::Status { target: None } => return document(self.statuses(deadline).await?),
            Command::History { target } => return document(self.history(&target).await?),
            Command::Outputs { target, require, fallback } => {
                return document(self.outputs(target, &require, fallback, deadline).await?);
            }
            Command::LogGroups { target } => {
                return document(self.log_groups(target, deadline).await?);
            }
            Command::Build { target } => return document(self.build(&target, deadline).await?),
            Command::Plan(request) => return document(self.plan(*request, asker, deadline).await?),
            Command::Rollback { target, to, dry_run: true } => {
                return document(self.plan_rollback(target, to, asker, deadline).await?);
            }
            Command::Diff { old, new, parameters, old_parameters } => {
                return document(plan::diff(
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
                let (state, _) =
                    self.order(&target, Some(Act::Import { code_only }), by, deadline).await?;
                // The import is recorded, so its answer can do without the details.
                let status = self.status(&target, deadline).await;
                return document(status.unwrap_or_else(|_| status::of(&target, &state)));
            }
            Command::Rollback { target, to, dry_run: false } => (
                target,
                Act::Rollback { to, given_at: asker.sent_at.unwrap_or(self.cloud.clock.now()) },
            ),
            Command::Settle { target, hand_over } => {
                (target, Act::Settle { hands_over: hand_over })
            }
            Command::Freeze { target, reason } => (target, Act::Freeze { reason }),
            Command::Unfreeze { target } => (target, Act::Unfreeze),
            Command::Forget { target } if target.is_app() => (target, Act::Forget),
            Command::Forget { target } => {
                self.order(&target, Some(Act::Settle { hands_over: true }), by, deadline).await?;
                (target, Act::Forget)
            }
            Command::Unpin { target, id } => (target, Act::Unpin { path: id }),
            Command::Cancel { target } => (target, Act::Cancel),
            Command::Approve { target, deployment, plan } => {
                (target, Act::Approve { deployment, plan })
            }
            Command::Reject { target, deployment } => (target, Act::Reject { deployment }),
            Command::Destroy { target, yes: true } => (target, Act::Destroy),
            Command::Destroy { target, yes: false } => {
                let message = format!(
                    "this deletes {target} and all of its resources; confirm with `--yes` (`\"yes\": true`)"
                );
                return Err(Error::refused(ErrorCode::NotConfirmed, message));
            }
        };
        let (state, acted_on) = self.order(&target, Some(act), by, deadline).await?;
        document(Status { acted_on, ..status::of(&target, &state) })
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
            let gone = StackCondition::of(&stack.status) == StackCondition::Deleted
                || stack.status == "DELETE_IN_PROGRESS";
            tagged && !gone && !stack.is_nested && !targets::is_deployer(stack)
        });
        let targets: std::collections::BTreeSet<_> =
            stacks.iter().filter_map(|stack| Target::stack(&stack.name).ok()).collect();
        let imports = targets.into_iter().map(|target| async move {
            let (state, _) = self
                .order(
                    &target,
                    Some(Act::Import { code_only: false }),
                    &Caller::default(),
                    deadline,
                )
                .await?;
            Ok::<_, Error>(status::of(&target, &state))
        });
        // Each runs to its end, so that one refusal leaves no other half done.
        let imported: Vec<_> = stream::iter(imports).buffered(PARALLEL_TARGETS).collect().await;
        Ok(Statuses { targets: imported.into_iter().collect::<Result<_>>()?, apps: Vec::new() })
    }

    async fn drift(
        &self,
        target: Target,
        repair: bool,
        resume: bool,
        deadline: Instant,
    ) -> Result<DriftReport> {
        let act = (!resume).then_some(Act::Drift { repair });
        let (state, _) = self.order(&target, act, &Caller::default(), deadline).await?;
        let in_progress = matches!(state.activity, Activity::Repairing { .. })
            || !state.record.drift.detections.is_empty();
        Ok(DriftReport {
            drifted: drift::found(&state.record).collect(),
            target,
            in_progress,
            incomplete: state.record.drift.incomplete,
        })
    }

    /// A target that cannot be checked is listed under `errors`, and does not stop the others.
    async fn drift_of_all(&self, repair: bool, resume: bool, deadline: Instant) -> Result<Value> {
        let statuses = self.statuses(deadline).await?.targets.into_iter();
        let live = statuses.filter(|status| status.release.is_some()).map(|status| status.target);
        let checks = live.map(|target| async move {
            (self.drift(target.clone(), repair, resume, deadline).await, target)
        });
        let (mut reports, mut errors) = (Vec::new(), Vec::new());
        for (outcome, target) in
            stream::iter(checks).buffered(PARALLEL_TARGETS).collect::<Vec<_>>().await
        {
            match outcome {
                Ok(report) => reports.push(report),
                Err(error) => errors.push(json!({"target": target, "error": failure_for(error)})),
            }
        }
        Ok(json!({ "targets": reports, "errors": errors }))
    }
}

fn failure_for(error: Error) -> Failure {
    match error {
        Error::Refused(failure) => failure,
        other => Failure::new(other.code(), other.to_string()),
    }
}
