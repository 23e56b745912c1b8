//! Changes the deployer's stack with the caller's rights, and waits for the end.

use std::{
    cell::Cell,
    collections::BTreeMap,
    time::{Duration, Instant},
};

use hotdrop_aws::Aws;
use hotdrop_client::{Error, Result};
use hotdrop_cloud::{
    services::Clock,
    stacks::{ChangeSetRequest, Stack, Stacks, TemplateSource},
};
use hotdrop_protocol::{ErrorCode, Secret};
use hotdrop_waiters::{
    Pace, Verdict, change_set, poll,
    stack::{self, STATUS_LAG, StackCondition},
};

const PATIENCE: Duration = Duration::from_secs(30 * 60);

pub struct DeployerStack<'a> {
    pub aws: &'a Aws,
    pub name: &'a str,
}

fn failed(cause: &str) -> Error {
    Error::new(
        ErrorCode::InstallFailed,
        format!("the deployer's stack could not be changed: {cause}"),
    )
    .with_hint("fix that, then run the command again; it is safe to repeat")
}

fn verdict<T>(verdict: Verdict<T>) -> Result<T> {
    match verdict {
        Verdict::Done(done) => Ok(done),
        Verdict::Failed(reason) => Err(failed(&reason)),
        Verdict::Pending(_) => Err(failed("CloudFormation has not finished after 30 minutes")),
    }
}

impl DeployerStack<'_> {
    /// The stack, once no operation is under way and it has had time to change from `before`.
    pub async fn at_rest(&self, before: Option<&Stack>) -> Result<Option<Stack>> {
        // A stale read can come at any point of the operation.
        let last_busy = Cell::new(Instant::now());
        let look = || async {
            Ok::<_, Error>(match self.aws.describe(self.name).await? {
                Some(stack) if StackCondition::of(&stack.status) == StackCondition::Busy => {
                    last_busy.set(Instant::now());
                    Verdict::Pending(Pace::Steady)
                }
                // A delete that is called off, as for an export in use, leaves the stack as it was.
                Some(stack)
                    if before.is_some_and(|before| before.stamp == stack.stamp)
                        && last_busy.get().elapsed() < STATUS_LAG =>
                {
                    Verdict::Pending(Pace::Steady)
                }
                stack => Verdict::Done(stack),
            })
        };
        verdict(poll(PATIENCE, look).await?)
    }

    pub fn request(
        &self,
        creates_stack: bool,
        template: TemplateSource,
        parameters: BTreeMap<String, Secret>,
    ) -> ChangeSetRequest {
        ChangeSetRequest {
            stack: self.name.to_owned(),
            name: format!("hotdrop-install-{}", self.aws.unique_id()),
            creates_stack,
            looks_inside: false,
            template,
            parameters: parameters.into_iter().map(|(name, value)| (name, Some(value))).collect(),
            tags: None,
            notification_arns: None,
            role: None,
        }
    }

    pub async fn deploy(&self, request: &ChangeSetRequest) -> Result<Stack> {
        self.aws.create_change_set(request).await?;
        self.execute(&request.name).await
    }

    pub async fn execute(&self, change_set: &str) -> Result<Stack> {
        let look = || async {
            self.aws.describe_change_set(self.name, change_set).await.map(change_set::made)
        };
        let made = match poll(PATIENCE, look).await? {
            // The details go with the change set, which is deleted below.
            Verdict::Failed(reason) if change_set::has_failed_validation(&reason) => {
                let details = self.aws.validation_failures(self.name, change_set).await;
                let details = details.ok().filter(|details| !details.is_empty());
                Err(failed(&details.map_or(reason, |details| details.join("; "))))
            }
            other => verdict(other),
        };
        let before =
            self.aws.describe(self.name).await?.ok_or_else(|| failed("it has been deleted"))?;
        if !matches!(made, Ok(Some(_))) {
            self.aws.delete_change_set(self.name, change_set).await?;
            return made.map(|_| before);
        }
        self.aws.execute_change_set(self.name, change_set).await?;
        match self.at_rest(Some(&before)).await? {
            Some(after)
                if StackCondition::of(&after.status) == StackCondition::Complete
                    && after.stamp != before.stamp =>
            {
                Ok(after)
            }
            _ => Err(self.cause(&before).await?),
        }
    }

    pub async fn delete(&self, stack: &Stack) -> Result<()> {
        self.aws
            .delete(&stack.id, None, &format!("hotdrop-uninstall-{}", self.aws.unique_id()))
            .await?;
        match self.at_rest(Some(stack)).await? {
            None => Ok(()),
            Some(after) => Err(failed(after.status_reason.as_deref().unwrap_or(&after.status))),
        }
    }

    /// Ends a rollback that has failed or was switched off, so that the stack can be updated.
    pub async fn made_usable(&self, stack: Stack) -> Result<Stack> {
        let token = format!("hotdrop-recover-{}", self.aws.unique_id());
        match StackCondition::of(&stack.status) {
            StackCondition::RollbackFailed => {
                self.aws.continue_rollback(&stack.id, None, &token).await?
            }
            StackCondition::HalfUpdated => self.aws.roll_back(&stack.id, None, &token).await?,
            _ => return Ok(stack),
        }
        match self.at_rest(Some(&stack)).await? {
            Some(after) if StackCondition::of(&after.status).is_usable() => Ok(after),
            _ => Err(self.cause(&stack).await?),
        }
    }

    async fn cause(&self, stack: &Stack) -> Result<Error> {
        let events = self.aws.events(&stack.id, None).await?;
        Ok(match stack::first_failure(stack::last_change(&events)) {
            Some(event) => failed(&format!(
                "{}: {}",
                event.logical_id,
                event.reason.as_deref().unwrap_or_default()
            )),
            None => failed("its events in CloudFormation say why"),
        })
    }
}
