//! The commands that change a target's state.

use hotdrop_protocol::{
    ErrorCode, ResourcePath, Target,
    release::PinOrigin,
    report::{Cause, Failure, State},
};
use hotdrop_store::{deployment::Phase, operation::Stage};

use super::not_found;
use crate::{Error, Result, pass::Pass, standalone};

pub enum Act {
    Import { code_only: bool },
    Rollback { to: Option<String> },
    Settle,
    Unpin { path: ResourcePath },
    Cancel,
    Approve { deployment: String },
    Reject { deployment: String },
    Drift { repair: bool },
    Destroy,
}

impl Act {
    /// Whether drops and stack updates that came before it must be dealt with first.
    pub fn needs_current_state(&self) -> bool {
        !matches!(self, Self::Import { .. } | Self::Cancel | Self::Reject { .. })
    }
}

impl Pass<'_> {
    /// Answers the deployment that it concerns.
    pub async fn act(&mut self, act: &Act) -> Result<Option<String>> {
        let acted_on = match act {
            Act::Import { code_only } => self.import(*code_only).await.map(|()| None)?,
            Act::Settle => self.request_settle().map(|()| None)?,
            Act::Drift { repair } => return self.check_drift(*repair).await.map(|()| None),
            Act::Rollback { to } => Some(self.roll_back(to.as_deref()).await?),
            Act::Unpin { path } => Some(self.unpin(path).await?),
            Act::Cancel => Some(self.cancel().await?),
            Act::Approve { deployment } => Some(self.approve(deployment)?),
            Act::Reject { deployment } => Some(self.reject(deployment).await?),
            Act::Destroy => self.destroy().await?,
        };
        self.save().await?;
        Ok(acted_on)
    }

    fn require_live(&self) -> Result<String> {
        self.state.record.live.clone().ok_or_else(|| not_found(self.cx.target))
    }

    fn require_no_deployment(&self) -> Result<()> {
        let Some(deployment) = &self.state.deployment else { return Ok(()) };
        let (target, report) = (self.cx.target, &deployment.report);
        Err(Error::refused(
            ErrorCode::Busy,
            format!(
                "deployment {} of {target} is {}; wait for it, or run `hotdrop cancel {}`",
                report.deployment, report.state, target
            ),
        ))
    }

    async fn import(&mut self, code_only: bool) -> Result<()> {
        if self.cx.target.is_function() {
            self.require_no_deployment()?;
            return self.import_function(code_only).await;
        }
        if code_only {
            return Err(Error::refused(
                ErrorCode::InvalidCommand,
                "`--code-only` is for a target under functions/",
            ));
        }
        if self.stack().await?.is_none_or(|stack| !self.owns(&stack)) {
            self.require_no_deployment()?;
        }
        self.adopt().await
    }

    fn request_settle(&mut self) -> Result<()> {
        self.require_live()?;
        if self.state.record.unsettled.is_some()
            && self.state.operation.as_ref().is_some_and(|op| op.stage == Stage::Approval)
        {
            self.require_no_deployment()?;
        }
        if let Some(unsettled) = &mut self.state.record.unsettled {
            unsettled.requested = true;
        }
        self.retry_settle();
        Ok(())
    }

    async fn check_drift(&mut self, repair: bool) -> Result<()> {
        self.require_live()?;
        let paused = self
            .state
            .deployment
            .as_ref()
            .is_some_and(|d| d.report.state == State::AwaitingApproval);
        let stack_busy =
            self.stack().await?.is_some_and(|stack| stack.status.ends_with("_IN_PROGRESS"));
        let changing = self.state.deployment.is_some()
            || self.state.operation.is_some()
            || self.state.spacing.is_some();
        if stack_busy || self.state.repair.is_some() || (changing && !paused) {
            let message = format!(
                "{} is being changed, which is not drift; try again when that has ended",
                self.cx.target
            );
            return Err(Error::refused(ErrorCode::Busy, message));
        }
        self.reconcile_now(repair).await
    }

    async fn roll_back(&mut self, to: Option<&str>) -> Result<String> {
        let live = self.require_live()?;
        self.require_no_deployment()?;
        let mut kept = self.state.record.kept.iter().rev();
        let id =
            kept.find(|id| to.map_or(**id != live, |to| *id == to)).cloned().ok_or_else(|| {
                let wanted =
                    to.map_or("no earlier release".to_owned(), |to| format!("no release {to:?}"));
                let message = format!(
                    "{wanted} is kept; `hotdrop history {}` lists those that are",
                    self.cx.target
                );
                Error::refused(ErrorCode::UnknownRelease, message)
            })?;
        let release = self.release_to_return_to(&id).await?;
        self.begin_deployment(Cause::Rollback, Vec::new(), Some(release)).await
    }

    async fn unpin(&mut self, path: &str) -> Result<String> {
        let live = self.load(&self.require_live()?).await?;
        self.require_no_deployment()?;
        let mut release = live.release.clone();
        if release.pins.remove(path).is_none_or(|pin| pin.origin != PinOrigin::Drop) {
            let message =
                format!("{path:?} is not pinned; the pins are {:?}", self.state.record.pins);
            return Err(Error::refused(ErrorCode::NotPinned, message));
        }
        let release = self.release_without_pin(release, &live, path).await?;
        self.begin_deployment(Cause::Unpin, Vec::new(), Some(release)).await
    }

    async fn cancel(&mut self) -> Result<String> {
        let nothing = |why: String| Error::refused(ErrorCode::NothingToCancel, why);
        let Some(deployment) = &self.state.deployment else {
            let cancelled = self.cancel_build().await?;
            return cancelled
                .ok_or_else(|| nothing(format!("{} has no deployment under way", self.cx.target)));
        };
        let id = deployment.report.deployment.clone();
        let creating = self
            .state
            .operation
            .as_ref()
            .is_some_and(|op| op.creates_stack && matches!(op.stage, Stage::Watch { .. }));
        let past_return = creating
            || self.state.record.replacing
            || (deployment.reverting.is_some()
                && deployment.report.state != State::AwaitingApproval)
            || deployment.report.cause == Cause::Destroy
            || matches!(
                deployment.phase,
                Phase::Deleting | Phase::Probing { .. } | Phase::Ending { .. }
            );
        if past_return {
            return Err(nothing(format!(
                "deployment {id} can no longer be stopped; wait for it to end"
            )));
        }
        self.stop_deployment(
            State::Rejected,
            Failure::new(ErrorCode::Cancelled, "it was cancelled"),
        )
        .await?;
        Ok(id)
    }

    fn require_awaiting(&self, id: &str) -> Result<()> {
        let reports = crate::status::deployments(&self.state);
        match reports.iter().find(|report| report.deployment == id) {
            Some(report) if report.state == State::AwaitingApproval => Ok(()),
            found => {
                let state = found.map_or("unknown".to_owned(), |report| report.state.to_string());
                let name = self.cx.target;
                let message = format!(
                    "deployment {id:?} is {state}, not awaiting approval; see `hotdrop status {name}`"
                );
                Err(Error::refused(ErrorCode::NotAwaitingApproval, message))
            }
        }
    }

    fn approve(&mut self, id: &str) -> Result<String> {
        self.require_awaiting(id)?;
        let deployment = self.deployment()?;
        (deployment.approved, deployment.report.error) = (true, None);
        if self.deployment()?.phase == Phase::Approval {
            self.enter(State::Planning, Phase::Planning)?;
        } else if self.operation()?.stage == Stage::Approval {
            self.deployment()?.enter(State::Applying)?;
            self.enter_stage(Stage::Decoys(None))?;
        }
        Ok(id.to_owned())
    }

    async fn reject(&mut self, id: &str) -> Result<String> {
        self.require_awaiting(id)?;
        self.stop_deployment(
            State::Rejected,
            Failure::new(ErrorCode::NotApproved, "its plan was rejected"),
        )
        .await?;
        Ok(id.to_owned())
    }

    async fn destroy(&mut self) -> Result<Option<String>> {
        if *self.cx.target == Target::Own {
            let message = "the deployer does not delete itself; use `hotdrop uninstall`";
            return Err(Error::refused(ErrorCode::ForbiddenTarget, message));
        }
        if self.state.deployments_begun == 0 && self.state.record == Default::default() {
            return Err(not_found(self.cx.target));
        }
        self.require_no_deployment()?;
        self.cancel_build().await?;
        let stack = self.stack().await?;
        if self.cx.target.is_function() {
            match self.live().await? {
                None => return self.consume_everything().await.map(|()| None),
                Some(live) if standalone::is_code_only(&live) => {
                    return Err(Error::refused(
                        ErrorCode::CodeOnly,
                        "another tool owns this function; delete it with that",
                    ));
                }
                Some(_) => {}
            }
        } else if self.require_own_stack().await.map(|()| stack.is_none())? {
            return Ok(None);
        }
        if let Some(stack) = stack.filter(|stack| stack.termination_protection) {
            return Err(Error::refused(
                ErrorCode::TerminationProtection,
                format!(
                    "the stack {name} has termination protection; switch it off with `aws cloudformation \
                     update-termination-protection --no-enable-termination-protection --stack-name {name}`",
                    name = stack.name
                ),
            ));
        }
        self.consume_everything().await?;
        self.begin_deployment(Cause::Destroy, Vec::new(), None).await.map(Some)
    }
}
