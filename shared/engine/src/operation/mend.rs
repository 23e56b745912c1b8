//! The defined outcome of each stack status, before a change set or a delete.

use hotdrop_cloud::{ErrorKind, stacks::Stack};
use hotdrop_protocol::{
    ErrorCode,
    report::{Failure, State},
};
use hotdrop_store::operation::{Operation, Purpose, Stage};
use hotdrop_waiters::stack::{Condition, STATUS_LAG};

use super::{Ending, cause};
use crate::{
    Result,
    pass::{Next, Pass},
};

impl Pass<'_> {
    pub(super) async fn mend(
        &mut self,
        operation: &Operation,
        tried: Option<&str>,
    ) -> Result<Next> {
        let stack = self.stack().await?;
        let destroying = operation.purpose == Purpose::Destroy;
        let stack = match stack {
            Some(stack) if self.owns(&stack) => stack,
            _ if destroying => {
                self.forget_stack();
                return self.conclude(operation, Ending::Succeeded).await;
            }
            None if self.state.record.live.is_none() => return self.create_stack().await,
            _ => return self.conclude(operation, Ending::Overtaken).await,
        };
        let condition = Condition::of(&stack.status);
        let lagging =
            tried == Some(&stack.stamp) && self.cx.since(operation.stage_since) < STATUS_LAG;
        if condition == Condition::Busy || lagging {
            return Ok(Next::look_later(self.cx, operation.stage_since));
        }
        if condition == Condition::Shell && !destroying {
            return self.create_stack().await;
        }
        if condition.is_usable() && !destroying {
            if self.is_as_recorded(&stack) {
                return self.go_to(Stage::Create).await;
            }
            return self.conclude(operation, Ending::Overtaken).await;
        }
        if tried.is_some() || (condition == Condition::Stuck && !destroying) {
            let failure = self.stuck(&stack).await?;
            return self.conclude(operation, Ending::Failed(State::NeedsAttention, failure)).await;
        }

        let stacks = &self.cx.cloud.stacks;
        self.cx.hold().await?;
        let asked = match condition {
            Condition::RollbackFailed if !destroying => {
                stacks.continue_rollback(&stack.id, &operation.token("mend")).await
            }
            Condition::HalfUpdated if !destroying => {
                stacks.roll_back(&stack.id, &operation.token("mend")).await
            }
            _ => {
                stacks
                    .delete(
                        &stack.id,
                        Some(&self.role_for(Some(&stack))),
                        &operation.token("delete"),
                    )
                    .await
            }
        };
        if let Some(error) = asked.err().filter(|error| error.kind != ErrorKind::AlreadyExists) {
            return Err(error.into());
        }
        if destroying {
            self.show(operation, State::Applying)?;
        }
        self.go_to(Stage::Mend { tried: Some(stack.stamp) }).await
    }

    pub fn is_as_recorded(&self, stack: &Stack) -> bool {
        self.state.record.stack.as_ref().is_some_and(|own| own.stamp.as_ref() == Some(&stack.stamp))
    }

    async fn create_stack(&mut self) -> Result<Next> {
        self.operation()?.creates_stack = true;
        self.go_to(Stage::Create).await
    }

    /// What a person has to do about a stack that we cannot mend.
    pub(super) async fn stuck(&self, stack: &Stack) -> Result<Failure> {
        let events = self.cx.cloud.stacks.events(&stack.id, None).await?;
        // After a delete that was called off, any failed event is of an earlier operation.
        let last_failed = events
            .iter()
            .rposition(|event| !event.is_stack && event.status.ends_with("_FAILED"))
            .filter(|_| !Condition::of(&stack.status).is_usable());
        let cause =
            cause::root_cause(self.cx, &events[last_failed.unwrap_or(events.len())..]).await?;
        let cause = cause.or(stack.status_reason.as_deref().map(|reason| self.cx.scrub(reason)));
        let Stack { name, status, .. } = stack;
        let mend = match Condition::of(status) {
            Condition::RollbackFailed => format!(
                "Mend that, or skip the resource with `aws cloudformation continue-update-rollback \
                 --stack-name {name} --resources-to-skip <id>`; then drop it again"
            ),
            _ if status == "DELETE_FAILED" => {
                format!("Mend that, then run `hotdrop destroy {name} --yes`")
            }
            _ => "Mend the stack in CloudFormation, then drop it again".to_owned(),
        };
        let cause = cause.map(|cause| format!(" ({cause})")).unwrap_or_default();
        Ok(Failure::new(
            ErrorCode::StackStuck,
            format!("the stack {name} is {status}{cause}. {mend}"),
        ))
    }
}
