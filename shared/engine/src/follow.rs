//! Notices what other people have done to the stack, and makes that the live release.

use std::collections::BTreeSet;

use hotdrop_cloud::stacks::Stack;
use hotdrop_plan::masked;
use hotdrop_protocol::{
    ErrorCode, Secret,
    release::PinOrigin,
    report::{Cause, Failure, State},
};
use hotdrop_store::{deployment::Phase, state::Record};
use hotdrop_waiters::stack::Condition;

use crate::{
    Error, Result,
    deployment::{SUPERSEDED, overtaken},
    pass::Pass,
    releases::{Loaded, Sources},
};

pub enum Sight {
    Quiet,
    Busy,
    Changed,
}

impl Pass<'_> {
    pub async fn follow_stack(&mut self) -> Result<Sight> {
        let stack = self.stack().await?;
        let Some(own) = &self.state.record.stack else { return self.sight_of_foreign(stack).await };
        let stack = stack.filter(|stack| stack.id == own.id);
        let condition =
            stack.as_ref().map_or(Condition::Deleted, |stack| Condition::of(&stack.status));
        let unchanged = stack.as_ref().is_some_and(|stack| self.is_as_recorded(stack));
        if unchanged
            || !(condition.is_usable() || matches!(condition, Condition::Busy | Condition::Deleted))
        {
            return Ok(Sight::Quiet);
        }
        // What was shown for approval, or is being tried on callers, was planned for another stack.
        if self
            .state
            .deployment
            .as_ref()
            .is_some_and(|deployment| deployment.phase != Phase::Planning)
        {
            self.supersede_for_foreign_update().await?;
            return Ok(Sight::Changed);
        }
        match stack {
            Some(_) if condition == Condition::Busy => return Ok(Sight::Busy),
            Some(stack) => self.absorb(&stack).await?,
            None => {
                tracing::info!("the stack is gone");
                self.forget_stack();
                if self.state.deployment.is_some() {
                    let failure = Failure::new(
                        ErrorCode::StackDeleted,
                        "the stack was deleted; drop a template to make it again",
                    );
                    self.finish(State::Failed, Some(failure)).await?;
                }
            }
        }
        self.save().await?;
        Ok(Sight::Changed)
    }

    /// Whether someone else's update is under way, or has ended and is yet to be taken in.
    pub async fn has_update_to_follow(&mut self) -> Result<bool> {
        Ok(self.stack().await?.is_some_and(|stack| {
            let condition = Condition::of(&stack.status);
            !self.is_as_recorded(&stack) && (condition.is_usable() || condition == Condition::Busy)
        }))
    }

    /// A drop waits for a stack that is about to be gone, or to be adopted.
    async fn sight_of_foreign(&mut self, stack: Option<Stack>) -> Result<Sight> {
        let worth_waiting = stack.is_some_and(|stack| {
            let busy = Condition::of(&stack.status) == Condition::Busy;
            busy && (self.cx.policy.adopt || stack.status == "DELETE_IN_PROGRESS")
        });
        Ok(if worth_waiting && !self.pending_drops().await?.is_empty() {
            Sight::Busy
        } else {
            Sight::Quiet
        })
    }

    pub fn forget_stack(&mut self) {
        self.state.record = Record::default();
        self.state.cleanup_due = true;
        self.releases.clear();
    }

    async fn supersede_for_foreign_update(&mut self) -> Result<()> {
        self.stop_deployment(State::Superseded, overtaken()).await
    }

    /// For a plan, which saves nothing: takes in an update that no pass has seen yet.
    pub async fn absorb_in_memory(&mut self, stack: &Stack) -> Result<()> {
        let at_rest = self.state.operation.is_none() && self.state.deployment.is_none();
        if at_rest && Condition::of(&stack.status).is_usable() && !self.is_as_recorded(stack) {
            self.absorb(stack).await?;
            if let Some(repinned) = self.state.deployment.take() {
                self.state.record.live = repinned.release;
            }
        }
        Ok(())
    }

    async fn absorb(&mut self, stack: &Stack) -> Result<()> {
        let template_hash = |pass: &Self| {
            pass.state.record.stack.as_ref().and_then(|own| own.template_hash.clone())
        };
        let hash_before = template_hash(self);
        let template = self.survey(stack).await?;
        let recorded = self.recorded().await?;
        let known = recorded.as_deref().filter(|_| hash_before == template_hash(self));
        let is_as_base = match known {
            Some(known) => self.has_nested_templates_of(known).await?,
            None => false,
        };
        if is_as_base && known.is_some_and(|known| has_same_values(known, stack)) {
            return self.absorb_unseen_change(stack).await;
        }

        tracing::info!("someone else has updated the stack");
        let read = match known {
            Some(known) => {
                let sources = Sources { base: Some(known), is_as_base, ..Sources::default() };
                self.read_release_over(known.release.clone(), stack, sources).await
            }
            None => self.read_release(stack, template, recorded.as_deref()).await,
        };
        if let Some(own) = &mut self.state.record.stack {
            own.is_shared = true;
            if known.is_none() {
                (own.seals, own.files) = Default::default();
            }
        }
        let theirs = match read {
            Ok(theirs) => theirs,
            Err(Error::Refused(failure)) => return self.give_up_release(&failure).await,
            Err(error) => return Err(error),
        };
        let (repinned, mut spared) = self.with_live_pins(&theirs).await?;
        // No repin follows, and a rollback is planned from their release, which must then be what runs.
        let waiting = self.state.deployment.as_ref().filter(|d| d.reverting.is_none());
        if waiting.is_some_and(|deployment| deployment.report.cause == Cause::Rollback) {
            spared.clear();
        }
        let id = self.store_release(theirs).await?;
        let theirs = self.load(&id).await?;
        self.catch_up(Some(&theirs), &spared).await?;

        // A deployment that is still being planned was made over the release before this one.
        match self.state.deployment.as_ref().map(|d| (d.report.cause, d.reverting.is_some())) {
            // Its template may be why someone had to install the deployer again.
            Some(_) if self.is_half_live() => return self.replace_with_repin(repinned).await,
            Some((Cause::Drop | Cause::Repin, false)) => self.requeue_deployment(),
            Some((Cause::Unpin, _) | (_, true)) => return self.replace_with_repin(repinned).await,
            _ => {}
        }
        if let Some(repinned) = repinned.filter(|_| self.state.deployment.is_none()) {
            self.begin_deployment(Cause::Repin, Vec::new(), Some(repinned)).await?;
        }
        Ok(())
    }

    /// Both in one write of the journal, so that a crash between them cannot lose the pins.
    async fn replace_with_repin(&mut self, repinned: Option<Loaded>) -> Result<()> {
        if let Some(deployment) = self.state.deployment.take() {
            let error = Some(Failure::new(SUPERSEDED, "someone else updated the stack first"));
            self.add_to_history(hotdrop_protocol::report::DeploymentReport {
                state: State::Superseded,
                error,
                ..deployment.report
            });
        }
        if let Some(repinned) = repinned {
            self.begin_deployment(Cause::Repin, Vec::new(), Some(repinned)).await?;
        }
        Ok(())
    }

    /// Their release with the pins that outlast it, if that is another, and the functions so pinned.
    async fn with_live_pins(
        &mut self,
        theirs: &Loaded,
    ) -> Result<(Option<Loaded>, BTreeSet<String>)> {
        let repinning = self
            .state
            .deployment
            .as_ref()
            .filter(|deployment| deployment.report.cause == Cause::Repin);
        let id = repinning
            .map_or(self.state.record.live.clone(), |deployment| deployment.release.clone());
        let Some(live) = self.load_if_any(id).await? else { return Ok((None, BTreeSet::new())) };
        let mut release = theirs.release.clone();
        let dropped = live.release.pins.iter().filter(|(_, pin)| pin.origin == PinOrigin::Drop);
        release.pins.extend(dropped.map(|(path, pin)| (path.clone(), pin.clone())));
        hotdrop_plan::carry_pins(&mut release, &live.model, &self.environment())?;
        if release == theirs.release {
            return Ok((None, BTreeSet::new()));
        }
        let spared = release.pins.keys().cloned().collect();
        Ok((Some(self.evaluate(release)?), spared))
    }

    /// A failed update, or one that changed only what a stack does not show.
    async fn absorb_unseen_change(&mut self, stack: &Stack) -> Result<()> {
        self.catch_up(None, &BTreeSet::new()).await?;
        let (Some(live), Some(recorded)) = (self.live().await?, self.recorded().await?) else {
            return Ok(());
        };
        if Condition::of(&stack.status) != Condition::Complete {
            return Ok(());
        }
        let mut release = live.release.clone();
        crate::releases::take_resolved_values(&mut release, stack);
        for name in live.model.parameters().into_iter().filter(|p| p.no_echo).map(|p| p.name) {
            if release.parameters.get(&name) == recorded.release.parameters.get(&name) {
                release.parameters.remove(&name);
                release.hidden_parameters.insert(name);
            }
        }
        let amended = self.evaluate(release)?;
        let id = self.store_release(amended).await?;
        let amended = self.load(&id).await?;
        if live.id == recorded.id && self.state.record.unsettled.is_none() {
            self.go_live_settled(&amended);
        } else {
            self.go_live(&amended);
        }
        Ok(())
    }

    /// With no baseline, the next template goes by change set, which is always right.
    async fn give_up_release(&mut self, failure: &Failure) -> Result<()> {
        tracing::warn!(error = failure.message, "the stack's template cannot be read");
        let stack = self
            .state
            .record
            .stack
            .take()
            .map(|stack| hotdrop_store::state::StackRecord { release: None, ..stack });
        let kept = std::mem::take(&mut self.state.record.kept);
        self.state.record = Record { stack, kept, ..Record::default() };
        if self.state.deployment.is_some() {
            self.supersede_for_foreign_update().await?;
        }
        Ok(())
    }
}

/// Whether the stack's tags, and the parameters that it shows, are this release's.
fn has_same_values(loaded: &Loaded, stack: &Stack) -> bool {
    let release = &loaded.release;
    let same = |declared: &hotdrop_plan::ParameterDeclaration| {
        let default = declared.default.clone().map(Secret::from);
        let shown = stack.parameters.get(&declared.name).map(|parameter| parameter.value.expose());
        match (release.parameters.get(&declared.name).or(default.as_ref()), shown) {
            _ if declared.no_echo => true,
            _ if release.hidden_parameters.contains(&declared.name) => {
                shown.is_some_and(masked::may_be_masked)
            }
            (Some(value), Some(shown)) => masked::is_shown_as(value.expose(), shown),
            (value, shown) => value.is_none() && shown.is_none(),
        }
    };
    let has_tag = |(key, value): (&String, &String)| {
        let mut shown = stack.tags.iter();
        shown.any(|shown| masked::is_shown_as(key, shown.0) && masked::is_shown_as(value, shown.1))
    };
    release.tags.len() == stack.tags.len()
        && release.tags.iter().all(has_tag)
        && loaded.model.parameters().iter().all(same)
}
