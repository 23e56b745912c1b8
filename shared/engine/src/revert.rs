//! The automatic return to the previous release, after a change set's probe has failed.
//!
//! Nobody has asked for it, so it loses no data unless a person approves. The old code does not wait
//! for that: it goes back by direct calls.

use hotdrop_plan::Effect;
use hotdrop_protocol::{
    plan::{PlanReport, Route, StackChange},
    report::{Failure, State},
};
use hotdrop_store::{deployment::Phase, operation::Stage};

use crate::{
    Error, Result,
    deployment::SUPERSEDED,
    operation::{
        StackList,
        settle_check::{refusal, verb},
    },
    pass::{Next, Pass},
    releases::Loaded,
    swap::update::CODE,
};

/// How a deployment ends that was returning because of `cause`, and was stopped by `failure`.
pub fn ending(cause: Failure, failure: Option<Failure>, was_waiting: bool) -> (State, Failure) {
    let (state, rest) = match failure {
        None => return (State::RolledBack, cause),
        Some(failure) if !was_waiting => (
            State::NeedsAttention,
            format!(
                "Deploying the previous release again failed too, so it is not live: {failure}. \
                 Drop a fixed release, or run `hotdrop rollback`"
            ),
        ),
        Some(failure) if failure.code == SUPERSEDED => {
            (State::Superseded, format!("The rest of the rollback was dropped: {failure}"))
        }
        Some(_) => (
            State::NeedsAttention,
            "The rest of the rollback was not approved, so the stack still has the failed release's \
             resources. Push a fixed release, or push the previous template again, which may need approval"
                .to_owned(),
        ),
    };
    (state, Failure { message: format!("{cause}. {rest}"), ..cause })
}

impl Pass<'_> {
    pub async fn revert(&mut self, failure: Failure) -> Result<Next> {
        let Some(previous) = self.deployment()?.previous.clone() else {
            let message = format!(
                "{failure}. The stack is new, so there is no release to go back to: \
                 drop a fixed one, or run `hotdrop destroy`"
            );
            return self.finish(State::NeedsAttention, Some(Failure { message, ..failure })).await;
        };
        self.enter(State::RollingBack, Phase::Planning)?;
        let deployment = self.deployment()?;
        (deployment.reverting, deployment.half) = (Some(failure), None);
        let release = match self.release_to_return_to(&previous).await {
            Ok(release) => self.store_release(release).await?,
            Err(error) => return self.finish(State::Failed, Some(self.cx.judge(error)?)).await,
        };
        let deployment = self.deployment()?;
        let broken = deployment.release.replace(release);
        deployment.approved = true;
        // `rollback` must not offer it.
        self.state.record.kept.retain(|id| Some(id) != broken.as_ref() || *id == previous);
        self.save().await?;
        Ok(Next::Again)
    }

    /// Makes `previous` live as far as direct calls can, once. The stack is then unsettled, in a way
    /// that no settle may end.
    pub async fn return_code_first(&mut self, previous: &Loaded, loss: &Effect) -> Result<()> {
        let Some(failed) = self.live().await?.filter(|live| live.id != previous.id) else {
            return Ok(());
        };
        let partial = |facts: &_| hotdrop_plan::partial_swap(&failed.model, &previous.model, facts);
        let mut swap = self.answering(previous, partial).await?;
        for change in &mut swap.functions {
            *change = self.with_saved_code(change.clone(), previous);
        }
        self.note_touched(&swap);
        self.go_live_unsettled(previous)?;
        self.begin_repair(swap, previous).await?;
        if let Some(unsettled) = &mut self.state.record.unsettled {
            unsettled.refusal = Some(refusal(loss, "to finish a rollback"));
        }
        let deployment = self.deployment()?;
        deployment.tried_settle = true;
        deployment.needs_change_set = Some("the stack still has the failed release".to_owned());
        Ok(())
    }

    /// Whether the return's change set would lose data, and so may not be executed yet.
    pub async fn holds_up_return(&mut self, previous: &Loaded, list: &StackList) -> Result<bool> {
        let failed = self.recorded().await?;
        let model = failed.as_ref().map(|failed| &failed.model);
        let plan = |facts: &_| hotdrop_plan::plan(model, &previous.model, facts);
        let plan = self.answering(previous, plan).await?.report;
        let mut changes = self.stack_changes(list, previous, &plan.changes).await?;
        // Where nobody can see inside a nested stack, anything in it may be lost.
        for change in changes.iter_mut().filter(|change| list.unseen.contains(&change.logical_id)) {
            let mut models = model.into_iter().chain([&previous.model]);
            change.destructive |= models.any(|model| model.is_partly_unknown(&change.logical_id));
        }
        let losses: Vec<_> = changes.iter().filter(|change| change.destructive).cloned().collect();
        let Some(StackChange { logical_id: path, resource_type, action, .. }) =
            losses.first().cloned()
        else {
            return Ok(false);
        };
        self.return_code_first(previous, &Effect { path, resource_type, action }).await?;
        if self.state.repair.is_some() {
            return Ok(true);
        }

        let code = match self.not_returned(previous, failed.as_deref()).join(", ") {
            paths if paths.is_empty() => "The previous release's code serves again".to_owned(),
            paths => format!("The previous release's code serves again, except in {paths}"),
        };
        let losses = losses.iter().map(|loss| format!("{} {}", verb(loss.action), loss.logical_id));
        let losses = Vec::from_iter(losses).join(" and ");
        let deployment = self.deployment()?;
        let cause =
            deployment.reverting.clone().ok_or(Error::Inconsistent("nothing is returning"))?;
        let message = format!(
            "{cause}. {code}. The rest of the rollback awaits approval, since it would {losses}, \
             and that may lose data"
        );
        deployment.report.error = Some(Failure { message, ..cause });
        deployment.report.plan =
            Some(PlanReport { route: Route::ChangeSet, change_set: Some(changes), ..plan });
        deployment.enter(State::AwaitingApproval)?;
        self.enter_stage(Stage::Approval)?;
        Ok(true)
    }

    /// The resources whose calls failed, and the functions whose code only the change set can return.
    fn not_returned(&self, previous: &Loaded, failed: Option<&Loaded>) -> Vec<String> {
        let record = &self.state.record;
        let left_out = previous.slots.iter().filter(|(path, slot)| {
            let is_sent =
                record.touched.get(*path).is_some_and(|one| slot.is_layer || one.contains(CODE));
            !is_sent
                && failed.and_then(|failed| failed.identity_of(path, None)) != Some(&slot.identity)
        });
        let stuck = record.drift.functions.iter().filter(|drifted| !drifted.repaired);
        left_out.map(|(path, _)| path).chain(stuck.map(|one| &one.logical_id)).cloned().collect()
    }
}
