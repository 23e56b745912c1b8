//! Takes a deployment through the stages of its hotswap, and records how that ends.

use hotdrop_plan::Swap;
use hotdrop_protocol::{
    Target,
    plan::Change,
    policy::Approval,
    report::{Cause, State},
};
use hotdrop_store::{
    deployment::Phase,
    swap::{Stage, SwapRun},
};

use crate::{
    Result,
    deployment::overtaken,
    pass::{Next, Pass},
    planning::blocking,
    swap,
};

fn moves_first_alias(run: &SwapRun) -> bool {
    matches!(run.stage, Stage::Aliases | Stage::Shift(0)) && !run.aliases.iter().any(|a| a.sent)
}

impl Pass<'_> {
    pub async fn await_approval(&mut self) -> Result<Next> {
        self.enter(State::AwaitingApproval, Phase::Approval)?;
        self.save().await?;
        Ok(Next::Again)
    }

    /// The inner error is why the functions, as they run, cannot be hotswapped.
    pub async fn begin_swap(
        &mut self,
        swap: &Swap,
    ) -> Result<std::result::Result<Next, Box<Change>>> {
        let cause = self.deployment()?.report.cause;
        let needs_approval = self.cx.policy.approval == Approval::Always && cause != Cause::Repin;
        if needs_approval && !self.deployment()?.approved {
            return self.await_approval().await.map(Ok);
        }
        let (live, release) = (self.live().await?, self.deployment_release().await?);
        let mut whole = swap.clone();
        let irreplaceable = self.add_code_to_publish(&mut whole, &release).await?;
        let (cx, aliases) = (self.cx, self.state.record.aliases.clone());
        let preparation = Box::pin(swap::prepare_deployment(cx, &whole, live.as_deref(), &aliases));
        let (prepared, stored) = futures::join!(preparation, self.store_unstored());
        stored?;
        let mut prepared = match prepared? {
            Ok(prepared) => prepared,
            Err(blocked) => {
                let kind =
                    &release.model.resource_types().remove(&blocked.path).unwrap_or_default();
                return Ok(Err(Box::new(blocking(
                    &blocked.path,
                    kind,
                    "live_state",
                    blocked.reason,
                ))));
            }
        };
        self.refuse_foreign_code(&whole, &irreplaceable)?;
        // Going back must be quick, and pins were serving a moment ago.
        if cause == Cause::Drop && self.deployment()?.reverting.is_none() {
            prepared.run.canary.clone_from(&self.cx.policy.canary);
        }
        self.keep_saved_code(prepared.saved_code, live.as_deref());
        self.note_touched(swap);
        self.note_written(&prepared.run);
        self.enter(State::Applying, Phase::Swapping(Box::new(prepared.run)))?;
        self.save().await?;
        Ok(Ok(Next::Again))
    }

    pub async fn continue_canary(&mut self) -> Result<Option<Next>> {
        match self.state.deployment.as_ref().map(|deployment| deployment.phase.clone()) {
            Some(Phase::Swapping(run)) => self.continue_swap(run).await.map(Some),
            _ => Ok(None),
        }
    }

    pub async fn continue_swap(&mut self, mut run: Box<SwapRun>) -> Result<Next> {
        let before = run.clone();
        // What someone else's update has written meanwhile would have been published with ours.
        if moves_first_alias(&run)
            && self.stack().await?.is_some_and(|stack| !self.is_as_recorded(&stack))
        {
            swap::begin_undo(&mut run, overtaken(), self.cx.now());
            self.enter(State::RollingBack, Phase::Swapping(run))?;
            self.save().await?;
            return Ok(Next::Again);
        }
        let next = swap::advance(self.cx, &mut run).await?;
        self.forget_what_was_seen();
        let state = match run.stage {
            Stage::Done => return self.complete_swap(&run).await,
            Stage::Undone => {
                self.remember_aliases(&run);
                if self.has_update_to_follow().await? {
                    self.record_crossed(&mut run);
                } else {
                    self.record_undone(&run);
                }
                let (state, failure) = swap::outcome_of_undo(&run);
                self.deployment()?.enter(State::RollingBack)?;
                if state == State::RolledBack && failure.code == swap::NEEDS_CHANGE_SET {
                    self.deployment()?.needs_change_set = Some(failure.message);
                    self.enter(State::Planning, Phase::Planning)?;
                    return self.save().await.map(|()| Next::Again);
                }
                if *self.cx.target == Target::Own && run.aliases.iter().any(|alias| alias.sent) {
                    // The broken build may have lost events. Failing this, the schedule finds them.
                    let _ = self.cx.deployer.sweep().await;
                }
                if self.is_partly_live()? {
                    return self.revert(failure).await;
                }
                return self.finish(state, Some(failure)).await;
            }
            Stage::UndoAliases | Stage::UndoResources | Stage::UndoFunctions => State::RollingBack,
            Stage::Probes | Stage::Shift(_) | Stage::Bake(_) | Stage::Proof | Stage::HandOver => {
                State::Verifying
            }
            Stage::Layers
            | Stage::Functions
            | Stage::Resources
            | Stage::Aliases
            | Stage::Provisioning => State::Applying,
        };
        let (changed, stack_is_needed) = (run != before, moves_first_alias(&run));
        self.enter(state, Phase::Swapping(run))?;
        match (changed, stack_is_needed && next == Next::Again) {
            (true, true) => self.save_and_read_stack().await?,
            (true, false) => self.save().await?,
            (false, _) => {}
        }
        Ok(next)
    }

    async fn complete_swap(&mut self, run: &SwapRun) -> Result<Next> {
        let release = self.deployment_release().await?;
        self.note_functions_past_their_version(run).await?;
        self.record_swapped(run, &release);
        self.remember_aliases(run);
        self.state.record.replacing = false;
        self.go_live_unsettled(&release)?;
        self.retry_settle();
        self.finish(State::Succeeded, None).await
    }
}
