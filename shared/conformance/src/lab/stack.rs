//! Change sets on the lab's stack.

use std::collections::BTreeMap;

use hotdrop_cloud::stacks::{ChangeSet, ChangeSetRequest, Stack, TemplateSource};
use hotdrop_waiters::{
    Pace, Verdict, change_set,
    stack::{self, STATUS_LAG, StackCondition},
};
use serde_json::{Value, json};

use super::{Lab, RUNTIME, despite_throttling, wait};
use crate::{Error, Result};

impl Lab<'_> {
    /// A template with the lab's function, as `Function`.
    pub(crate) fn function_template(&self, code: u32) -> Value {
        json!({"Resources": {"Function": {"Type": "AWS::Lambda::Function", "Properties": {
            "FunctionName": self.name,
            "Role": self.fixtures.role,
            "Runtime": RUNTIME,
            "Handler": "index.handler",
            "Code": {"ZipFile": (self.fixtures.source)(code)},
        }}}})
    }

    /// The same, with a Version of this logical id and an alias on that.
    pub(crate) fn aliased_template(&self, code: u32, version: &str) -> Value {
        let (mut template, function) = (self.function_template(code), json!({"Ref": "Function"}));
        template["Resources"][version] =
            json!({"Type": "AWS::Lambda::Version", "Properties": {"FunctionName": function}});
        template["Resources"]["Alias"] = json!({"Type": "AWS::Lambda::Alias", "Properties": {
            "FunctionName": function,
            "Name": Self::ALIAS,
            "FunctionVersion": {"Fn::GetAtt": [version, "Version"]},
        }});
        template
    }

    /// The request for a change set. That creates the stack if the stack has had no operation yet.
    pub async fn request(&self, template: &Value) -> Result<ChangeSetRequest> {
        let stack = self.describe(&self.name).await?;
        let is_shell = |stack: Stack| StackCondition::of(&stack.status) == StackCondition::Shell;
        Ok(ChangeSetRequest {
            stack: self.name.clone(),
            name: format!("case-{}", self.cloud.clock.unique_id()),
            creates_stack: stack.is_none_or(is_shell),
            looks_inside: false,
            template: TemplateSource::Body(template.to_string().into()),
            parameters: BTreeMap::new(),
            tags: None,
            notification_arns: None,
            role: None,
        })
    }

    /// `None` if CloudFormation finds nothing to change.
    pub(crate) async fn make(&self, request: &ChangeSetRequest) -> Result<Option<ChangeSet>> {
        let stacks = &self.cloud.stacks;
        stacks.create_change_set(request).await?;
        wait("the change set", || async {
            let look = || stacks.describe_change_set(&self.name, &request.name);
            Ok(change_set::made(despite_throttling(look).await?))
        })
        .await
    }

    /// Makes and executes the change set, and answers the stack as it was before.
    pub(crate) async fn begin(&self, request: &ChangeSetRequest) -> Result<Stack> {
        let no_changes = || Error::Untried("the change set has no changes".to_owned());
        self.make(request).await?.ok_or_else(no_changes)?;
        let before = self.stack().await?;
        self.cloud.stacks.execute_change_set(&self.name, &request.name).await?;
        Ok(before)
    }

    /// Waits for the first description of the stack that shows an update after `before`.
    pub(crate) async fn next_description(&self, before: &Stack) -> Result<Stack> {
        wait("the update", || async {
            let stack = self.stack().await?;
            let is_next = stack.stamp != before.stamp && stack.status.starts_with("UPDATE_");
            Ok(if is_next { Verdict::Done(stack) } else { Verdict::Pending(Pace::Fast) })
        })
        .await
    }

    /// The inner error is the reason why the operation has failed.
    pub(crate) async fn outcome(
        &self,
        before: &Stack,
    ) -> Result<std::result::Result<Stack, String>> {
        let after = wait("the stack operation", || async {
            let stack = self.stack().await?;
            let is_over = stack.stamp != before.stamp && !stack.status.ends_with("_IN_PROGRESS");
            Ok(if is_over { Verdict::Done(stack) } else { Verdict::Pending(Pace::Steady) })
        })
        .await?;
        if StackCondition::of(&after.status) == StackCondition::Complete {
            return Ok(Ok(after));
        }
        let events = self.cloud.stacks.events(&after.id, None).await?;
        let failure = stack::first_failure(stack::last_change(&events));
        let reason =
            failure.and_then(|it| Some(format!("{}: {}", it.logical_id, it.reason.as_ref()?)));
        Ok(Err(reason.unwrap_or(after.status)))
    }

    pub(crate) async fn try_deploy(
        &self,
        template: &Value,
    ) -> Result<std::result::Result<Stack, String>> {
        self.outcome(&self.begin(&self.request(template).await?).await?).await
    }

    pub async fn execute(&self, request: &ChangeSetRequest) -> Result<Stack> {
        self.outcome(&self.begin(request).await?).await?.map_err(Error::Untried)
    }

    pub async fn deploy(&self, template: &Value) -> Result<Stack> {
        self.execute(&self.request(template).await?).await
    }

    async fn describe(&self, stack: &str) -> Result<Option<Stack>> {
        despite_throttling(|| self.cloud.stacks.describe(stack)).await
    }

    pub(crate) async fn stack(&self) -> Result<Stack> {
        let found = self.describe(&self.name).await?;
        found.ok_or_else(|| Error::Untried(format!("the stack {} is missing", self.name)))
    }

    /// Waits for any operation that is under way, and then for the delete.
    pub async fn delete_stack(&self) -> Result<()> {
        let stacks = &self.cloud.stacks;
        let idle = wait("the stack operation", || async {
            Ok(match self.describe(&self.name).await? {
                Some(stack) if StackCondition::of(&stack.status) == StackCondition::Busy => {
                    Verdict::Pending(Pace::Steady)
                }
                stack => Verdict::Done(stack),
            })
        });
        let Some(before) = idle.await? else { return Ok(()) };
        let clock = &self.cloud.clock;
        let token = format!("case-{}", clock.unique_id());
        despite_throttling(|| stacks.delete(&before.id, None, &token)).await?;
        // A delete that fails once more leaves the stack as it was.
        let shown_by = clock.now() + STATUS_LAG;
        let is_new = |stack: &Stack| stack.stamp != before.stamp || clock.now() > shown_by;
        wait("deleting the stack", || async {
            Ok(match self.describe(&before.id).await? {
                None => Verdict::Done(()),
                Some(stack) if stack.status == "DELETE_FAILED" && is_new(&stack) => {
                    Verdict::Failed(stack.status_reason.unwrap_or(stack.status))
                }
                Some(_) => Verdict::Pending(Pace::Steady),
            })
        })
        .await
    }
}
