//! Executes a change set once, and learns from the stack's events how that ended.

use std::collections::BTreeSet;

use hotdrop_cloud::{
    ErrorKind,
    stacks::{Stack, StackEvent},
};
use hotdrop_protocol::{
    ErrorCode,
    report::{Failure, State},
};
use hotdrop_store::operation::{Operation, Stage, Unexecuted};
use hotdrop_waiters::stack::{self, Condition, STATUS_LAG};

use super::{Ending, cause};
use crate::{
    Error, Result,
    error::if_allowed,
    pass::{Next, Pass},
};

impl Pass<'_> {
    fn own_stack_id(&self) -> Result<String> {
        let own = self.state.record.stack.as_ref();
        own.map(|stack| stack.id.clone()).ok_or(Error::Inconsistent("the operation has no stack"))
    }

    pub(super) async fn go_to_execute(&mut self, operation: &Operation) -> Result<Next> {
        let after = self.cx.cloud.stacks.newest_event_id(&self.own_stack_id()?).await?;
        self.enter_stage(Stage::Execute { after })?;
        self.write_ahead(operation).await?;
        self.save().await.map(|()| Next::Again)
    }

    pub(super) async fn execute(
        &mut self,
        operation: &Operation,
        after: Option<String>,
    ) -> Result<Next> {
        let stacks = &self.cx.cloud.stacks;
        let (stack, name) = (self.own_stack_id()?, operation.name());
        let set = stacks.describe_change_set(&stack, &name).await?;
        let status = set.as_ref().map_or("", |set| &set.execution_status);
        if status == "AVAILABLE"
            && self.unsealed_inputs_hold(operation).await?
            && !self.was_overtaken(operation).await?
        {
            if operation.cancelled {
                return self.discard_cancelled().await;
            }
            self.cx.hold().await?;
            match stacks.execute_change_set(&stack, &name).await {
                Ok(()) => {}
                Err(error) if error.kind == ErrorKind::AlreadyExists => {}
                // The next look tells whether an earlier try of ours got there, or someone else.
                Err(error) if matches!(error.kind, ErrorKind::Conflict | ErrorKind::NotFound) => {
                    return Ok(Next::look_later(self.cx, operation.stage_since));
                }
                Err(error) => return Err(error.into()),
            }
        } else if !status.starts_with("EXECUTE_")
            && stack::operation(&stacks.events(&stack, after.as_deref()).await?, &name).is_none()
        {
            return self.go_to(Stage::Discard(Unexecuted::Overtaken)).await;
        }
        self.go_to(Stage::Watch { after, continued: None }).await
    }

    pub(super) async fn watch(
        &mut self,
        operation: &Operation,
        after: &Option<String>,
        continued: &Option<String>,
    ) -> Result<Next> {
        let stacks = &self.cx.cloud.stacks;
        let later = Next::look_later(self.cx, operation.stage_since);
        let Some(stack) = stacks.describe(&self.own_stack_id()?).await? else {
            let failure = Failure::new(
                ErrorCode::StackDeleted,
                "the stack was deleted while it was being updated",
            );
            return self.conclude(operation, Ending::Failed(State::Failed, failure)).await;
        };
        if operation.cancelled && stack.status == "UPDATE_IN_PROGRESS" {
            let events = stacks.events(&stack.id, after.as_deref()).await?;
            if stack::operation(&events, &operation.name())
                .is_some_and(|ours| ours.last().map(|e| &e.id) == events.last().map(|e| &e.id))
            {
                self.cx.hold().await?;
                if_allowed(stacks.cancel_update(&stack.id).await)?;
            }
        }
        let condition = Condition::of(&stack.status);
        if matches!(condition, Condition::Busy | Condition::Shell) {
            return Ok(later);
        }
        let events = stacks.events(&stack.id, after.as_deref()).await?;
        let Some(ours) = stack::operation(&events, &operation.name()) else { return Ok(later) };
        let Some(end) = ours.iter().rfind(|event| event.is_stack) else { return Ok(later) };
        let overtaken = ours.last().map(|event| &event.id) != events.last().map(|event| &event.id);
        let outcome = Condition::of(&end.status);
        let description_lags =
            !overtaken && (stack.status != end.status || self.is_as_recorded(&stack));
        let continuing = continued.as_ref() == Some(&end.id)
            && self.cx.since(operation.stage_since) < STATUS_LAG;
        if outcome == Condition::Busy || description_lags || continuing {
            return Ok(later);
        }
        if outcome == Condition::RollbackFailed && continued.is_none() && !overtaken {
            self.cx.hold().await?;
            if_allowed(stacks.continue_rollback(&stack.id, &operation.token("continue")).await)?;
            self.show(operation, State::RollingBack)?;
            return self
                .go_to(Stage::Watch { after: after.clone(), continued: Some(end.id.clone()) })
                .await;
        }

        // CloudFormation tidies up after a success, but leaves the set of a failed update.
        self.cx.hold().await?;
        let _ = stacks.delete_change_set(&stack.id, &operation.name()).await;
        let ending = self.ending(operation, outcome, &stack, ours).await?;
        if overtaken {
            self.record_overtaken(operation, &ending).await?;
        } else if outcome != Condition::NeverCreated {
            self.survey(&stack).await?;
            match ending {
                Ending::Succeeded => self.record_success(operation, Some(&stack)).await?,
                _ => self.catch_up(None, &BTreeSet::new()).await?,
            }
        }
        self.conclude(operation, ending).await
    }

    /// Another update has followed ours. What runs is put right when that one is followed.
    async fn record_overtaken(&mut self, operation: &Operation, ending: &Ending) -> Result<()> {
        if let (Ending::Succeeded, Some(release)) =
            (ending, self.load_if_any(operation.release.clone()).await?)
        {
            self.go_live_settled(&release);
            self.record_what_was_sent(operation);
            if let Some(own) = &mut self.state.record.stack {
                own.template_hash = None;
            }
        }
        Ok(())
    }

    async fn ending(
        &self,
        operation: &Operation,
        outcome: Condition,
        stack: &Stack,
        events: &[StackEvent],
    ) -> Result<Ending> {
        if outcome == Condition::Complete {
            return Ok(Ending::Succeeded);
        }
        let cause = cause::root_cause(self.cx, events).await?;
        let by_stack = || {
            events
                .iter()
                .filter(|event| event.is_stack)
                .skip(1)
                .find_map(|event| event.reason.as_deref())
        };
        let cause = match cause {
            Some(cause) => cause,
            None => {
                self.explain(
                    &stack.id,
                    &operation.name(),
                    by_stack().unwrap_or("CloudFormation gave no reason"),
                )
                .await?
            }
        };
        Ok(match outcome {
            Condition::RolledBack if operation.cancelled => Ending::Failed(
                State::RolledBack,
                Failure::new(ErrorCode::Cancelled, "it was cancelled, and rolled back"),
            ),
            Condition::RolledBack => {
                Ending::Failed(State::RolledBack, Failure::new(ErrorCode::StackFailed, cause))
            }
            Condition::NeverCreated => {
                Ending::Failed(State::Failed, Failure::new(ErrorCode::StackFailed, cause))
            }
            _ => {
                let stuck = self.stuck(stack).await?;
                Ending::Failed(
                    State::NeedsAttention,
                    Failure { message: format!("{cause}. Now {stuck}"), ..stuck },
                )
            }
        })
    }
}
