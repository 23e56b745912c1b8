//! A deployment from its beginning to its line in the history.

use hotdrop_protocol::{
    ErrorCode,
    plan::PlanReport,
    report::{Cause, DeploymentReport, DropRef, Failure, State},
};
use hotdrop_store::{
    deployment::{Deployment, Half, Phase},
    operation::{Stage as OperationStage, Unexecuted},
    swap::Stage,
};

use crate::{
    Error, Result,
    pass::{Next, Pass},
    releases::Loaded,
    revert, status, swap,
};

/// How many finished deployments the state lists, and how many of those keep their plan.
const HISTORY: usize = 50;
const PLANS_KEPT: usize = 2;

pub const SUPERSEDED: ErrorCode = ErrorCode::Superseded;

pub fn overtaken() -> Failure {
    Failure::new(SUPERSEDED, "someone else changed the stack before it was live; drop it again")
}

impl Pass<'_> {
    pub fn deployment(&mut self) -> Result<&mut Deployment> {
        self.state.deployment.as_mut().ok_or(Error::Inconsistent("there is no deployment"))
    }

    pub fn open_report(&mut self, cause: Cause, drops: Vec<DropRef>) -> DeploymentReport {
        let report = status::new_report(self.state.next_deployment_id(), cause, self.cx.now());
        self.state.deployments_begun += 1;
        self.state.queued.retain(|queued| !drops.contains(queued));
        DeploymentReport { drops, ..report }
    }

    /// Answers the deployment's id.
    pub async fn begin_deployment(
        &mut self,
        cause: Cause,
        drops: Vec<DropRef>,
        release: Option<Loaded>,
    ) -> Result<String> {
        let release = match release {
            Some(release) => Some(self.store_release_soon(release).await?),
            None => None,
        };
        let report = DeploymentReport { release, ..self.open_report(cause, drops) };
        let id = report.deployment.clone();
        tracing::info!(deployment = id, ?cause, "deployment begun");
        self.state.deployment = Some(Deployment::new(report));
        Ok(id)
    }

    pub fn enter(&mut self, state: State, phase: Phase) -> Result<()> {
        let deployment = self.deployment()?;
        deployment.enter(state)?;
        deployment.phase = phase;
        Ok(())
    }

    pub fn show_plan(&mut self, plan: PlanReport) -> Result<()> {
        let deployment = self.deployment()?;
        if deployment.reverting.is_none() && deployment.half.is_none() {
            deployment.report.route = Some(plan.route);
            deployment.report.plan = Some(PlanReport { left: deployment.left.clone(), ..plan });
        }
        Ok(())
    }

    pub async fn finish(&mut self, state: State, failure: Option<Failure>) -> Result<Next> {
        let mut deployment = self.deployment()?.clone();
        let (state, failure) = match (deployment.reverting.take(), failure) {
            (None, failure) => (state, failure),
            (Some(cause), failure) => {
                let record = &mut self.state.record;
                let refusal = record.unsettled.as_ref().and_then(|one| one.refusal.clone());
                record.settle_error = refusal.or(record.settle_error.take());
                let was_waiting = deployment.report.state == State::AwaitingApproval;
                let (state, failure) = revert::ending(cause, failure, was_waiting);
                (state, Some(failure))
            }
        };
        deployment.enter(state)?;
        self.state.deployment = None;
        self.add_to_history(DeploymentReport { error: failure, ..deployment.report });
        self.state.cleanup_due = true;
        self.forget_what_was_seen();
        self.save().await?;
        Ok(Next::Again)
    }

    pub fn add_to_history(&mut self, report: DeploymentReport) {
        let error = report.error.as_ref().map(|failure| failure.message.as_str());
        tracing::info!(deployment = report.deployment, state = %report.state, error, "deployment ended");
        let history = &mut self.state.history;
        history.push(DeploymentReport { finished_at: Some(self.cx.now()), ..report });
        history.drain(..history.len().saturating_sub(HISTORY));
        history.iter_mut().rev().skip(PLANS_KEPT).for_each(|report| report.plan = None);
    }

    /// Ends the deployment as soon as that is safe, undoing what it has changed.
    pub async fn stop_deployment(&mut self, state: State, failure: Failure) -> Result<()> {
        let now = self.cx.now();
        let paused =
            self.state.operation.as_ref().is_some_and(|op| op.stage == OperationStage::Approval);
        let is_half_live = self.is_half_live();
        match &mut self.deployment()?.phase {
            Phase::Planning if is_half_live => return self.revert(failure).await.map(drop),
            Phase::Planning | Phase::Approval => {
                return self.finish(state, Some(failure)).await.map(drop);
            }
            Phase::Swapping(run) => {
                swap::begin_undo(run, failure, now);
                self.deployment()?.enter(State::RollingBack)?;
            }
            Phase::Operating if paused => {
                self.enter_stage(OperationStage::Discard(Unexecuted::Stopped { state, failure }))?;
            }
            Phase::Operating => self.operation()?.cancelled = true,
            Phase::Deleting | Phase::Probing { .. } | Phase::Ending { .. } => {}
        }
        self.save().await
    }

    /// `None` if there is no deployment, or if it is at a point where a newer drop may supersede it.
    pub async fn continue_uninterruptible(&mut self) -> Result<Option<Next>> {
        let Some(deployment) = &self.state.deployment else { return Ok(None) };
        Ok(Some(match deployment.phase.clone() {
            Phase::Swapping(run) if !matches!(run.stage, Stage::Bake(_)) => {
                self.continue_swap(run).await?
            }
            Phase::Probing { since } => self.probe_after_change_set(since).await?,
            Phase::Deleting => self.delete_function().await?,
            Phase::Ending { state, failure } => self.finish(state, failure).await?,
            _ => return Ok(None),
        }))
    }

    async fn probe_after_change_set(&mut self, since: jiff::Timestamp) -> Result<Next> {
        if self.cx.policy.probes.is_empty() || self.deployment()?.reverting.is_some() {
            return self.finish(State::Succeeded, None).await;
        }
        let release = self.deployment_release().await?;
        let functions = self.describe(&release).await?;
        let subjects = functions.iter().map(|function| swap::Subject {
            path: &function.change.path,
            name: &function.change.name,
            runtime: release
                .slots
                .get(&function.change.path)
                .and_then(|slot| slot.runtime.as_deref())
                .unwrap_or_default(),
            qualifier: swap::newest_alias(&function.aliases),
        });
        match swap::probe_all(self.cx, subjects.collect(), since).await {
            swap::Outcome::Done => match self.begin_second_half().await? {
                Some(next) => Ok(next),
                None => self.finish(State::Succeeded, None).await,
            },
            swap::Outcome::Pending(delay) => Ok(Next::Wait(delay)),
            swap::Outcome::Failed(failure) => self.revert(failure).await,
        }
    }

    /// Whether undoing its hotswap is not enough to bring the previous release back.
    pub fn is_partly_live(&mut self) -> Result<bool> {
        let replacing = self.state.record.replacing && self.deployment()?.reverting.is_none();
        Ok(replacing || self.is_half_live())
    }

    pub fn is_half_live(&self) -> bool {
        self.state.deployment.as_ref().is_some_and(|one| one.half == Some(Half::Build))
    }
}
