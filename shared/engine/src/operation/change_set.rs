//! Makes a change set, and deletes one that will not be executed.

use hotdrop_protocol::ErrorCode;
use std::{collections::BTreeSet, time::Duration};

use hotdrop_cloud::{
    ErrorKind,
    objects::Condition as Write,
    stacks::{ChangeSetRequest, INLINE_TEMPLATE_LIMIT, Stack, TemplateSource},
};
use hotdrop_store::{
    operation::{Operation, Purpose, Stage, Unexecuted},
    state::StackRecord,
};
use hotdrop_waiters::{Verdict, change_set, poll, stack::Condition};

use super::{Ending, masked};
use crate::{
    Error, Result,
    error::if_allowed,
    pass::{Next, Pass},
    releases::Loaded,
};

const LONGEST_CREATION: Duration = Duration::from_secs(30 * 60);

impl Pass<'_> {
    pub fn role_for(&self, stack: Option<&Stack>) -> String {
        let by_policy = self.cx.policy.execution_role.as_ref().map(|role| &role.0);
        let own = stack.and_then(|stack| stack.role.as_ref());
        by_policy.or(own).unwrap_or(&self.cx.installation.execution_role).clone()
    }

    /// `stack` is `None` for one that the change set is to create.
    pub async fn change_set_request(
        &mut self,
        name: String,
        release: &Loaded,
        template: String,
        stack: Option<&Stack>,
    ) -> Result<ChangeSetRequest> {
        let template = if template.len() <= INLINE_TEMPLATE_LIMIT {
            TemplateSource::Body(template.into())
        } else {
            // The change set keeps its own copy, and the bucket's lifecycle rule removes this one.
            let key = format!(
                "transient/{}.template",
                hotdrop_archive::sha256(template.as_bytes()).hex()
            );
            self.cx.store.put(&key, template.into()).await?;
            TemplateSource::Url(self.cx.installation.url(self.cx.store.bucket(), &key))
        };
        let recorded = self.recorded().await?.filter(|_| stack.is_some());
        Ok(ChangeSetRequest {
            stack: stack.map_or(self.cx.stack_name(), |stack| &stack.id).to_owned(),
            name,
            creates_stack: stack.is_none(),
            looks_inside: stack.is_some() && self.looks_inside(),
            template,
            parameters: masked::parameters_to_send(release, recorded.as_deref()),
            tags: masked::tags_to_send(release, stack)?,
            role: Some(self.role_for(stack)),
        })
    }

    /// Whether CloudFormation is asked what it would do inside nested stacks.
    pub(super) fn looks_inside(&self) -> bool {
        let state = &self.state;
        match state.operation.as_ref().map(|operation| operation.purpose) {
            Some(Purpose::Settle) => {
                state.record.unsettled.as_ref().is_none_or(|one| !one.nested_unseen)
            }
            _ => state.deployment.as_ref().is_none_or(|deployment| !deployment.nested_unseen),
        }
    }

    /// The stack's ARN where it has one, which no stack that is made later shares.
    pub(super) fn stack_of(&self, operation: &Operation) -> String {
        let own = self.state.record.stack.as_ref().filter(|_| !operation.creates_stack);
        own.map_or(self.cx.stack_name(), |stack| &stack.id).to_owned()
    }

    pub(super) async fn make_change_set(&mut self, operation: &Operation) -> Result<Next> {
        let stacks = &self.cx.cloud.stacks;
        let (stack, name) = (self.stack_of(operation), operation.name());
        let release = self.load_if_any(operation.release.clone()).await?;
        let release = release.ok_or(Error::Inconsistent("the operation has no release"))?;
        if stacks.describe_change_set(&stack, &name).await?.is_none()
            && !self.request(operation, &release).await?
        {
            return self.conclude(operation, Ending::Overtaken).await;
        }

        let mut stack_id = None;
        let verdict = poll(self.cx.patience(), || async {
            stacks.describe_change_set(&stack, &name).await.map(change_set::made)
        });
        let verdict = verdict.await?;
        if operation.creates_stack {
            stack_id = stacks.describe_change_set(&stack, &name).await?.map(|set| set.stack_id);
        }
        if let Some(id) = stack_id {
            self.forget_stack();
            self.state.record.stack = Some(StackRecord { id, ..StackRecord::default() });
        }
        let reason = match verdict {
            Verdict::Done(Some(set)) => return self.review(operation, &release, set).await,
            Verdict::Done(None) => return self.go_to(Stage::Discard(Unexecuted::NoChanges)).await,
            Verdict::Pending(_) if self.cx.since(operation.stage_since) < LONGEST_CREATION => {
                return Ok(Next::look_later(self.cx, operation.stage_since));
            }
            Verdict::Pending(_) => "it was not ready in time".to_owned(),
            Verdict::Failed(_) if self.was_overtaken(operation).await? => {
                return self.go_to(Stage::Discard(Unexecuted::Overtaken)).await;
            }
            Verdict::Failed(reason)
                if reason.to_lowercase().contains("nested change set") && self.looks_inside() =>
            {
                match (&mut self.state.record.unsettled, operation.purpose) {
                    (Some(unsettled), Purpose::Settle) => unsettled.nested_unseen = true,
                    _ => self.deployment()?.nested_unseen = true,
                }
                return self.go_to(Stage::Discard(Unexecuted::Overtaken)).await;
            }
            Verdict::Failed(reason) => self.explain(&stack, &name, &reason).await?,
        };
        Err(Error::refused(
            ErrorCode::ChangeSetFailed,
            format!("CloudFormation could not make the change set: {reason}"),
        ))
    }

    /// False if someone else has got to the stack first.
    async fn request(&mut self, operation: &Operation, release: &Loaded) -> Result<bool> {
        if self.was_overtaken(operation).await? {
            return Ok(false);
        }
        let stack = self.stack().await?.filter(|_| !operation.creates_stack);
        self.refuse_masked_text(release).await?;
        if operation.purpose == Purpose::Settle {
            self.check_planned_settle(release).await?;
        }
        let seals = self.seal(release).await?;
        let rendered = self.render(release, &seals)?;
        let files = Vec::from_iter(rendered.files.keys().cloned());
        // Another look could seal otherwise, so the journal has these before CloudFormation does.
        if (&seals, &files) != (&operation.seals, &operation.files) {
            let operation = self.operation()?;
            (operation.seals, operation.files) = (seals, files);
            self.save().await?;
        }
        for (file, text) in rendered.files {
            let key = format!("{}{file}", self.cx.target.kept_prefix());
            self.cx
                .cloud
                .objects
                .put(&self.cx.installation.drop_bucket, &key, text.into(), Write::Always)
                .await?;
        }
        let request = self
            .change_set_request(operation.name(), release, rendered.root, stack.as_ref())
            .await?;
        self.cx.hold().await?;
        match self.cx.cloud.stacks.create_change_set(&request).await {
            Err(error) if error.kind != ErrorKind::AlreadyExists => Err(error.into()),
            _ => Ok(true),
        }
    }

    pub(super) async fn was_overtaken(&mut self, operation: &Operation) -> Result<bool> {
        self.forget_what_was_seen();
        Ok(match self.stack().await? {
            Some(stack) if operation.creates_stack => {
                Condition::of(&stack.status) != Condition::Shell
            }
            Some(stack) => !self.is_as_recorded(&stack),
            None => !operation.creates_stack,
        })
    }

    /// A set that early validation has failed says only that it did.
    pub async fn explain(&self, stack: &str, name: &str, reason: &str) -> Result<String> {
        let mut details = Vec::new();
        if reason.contains("AWS::EarlyValidation") || reason.contains("DescribeEvents") {
            details = if_allowed(self.cx.cloud.stacks.validation_failures(stack, name).await)?
                .unwrap_or_default();
        }
        Ok(self.cx.scrub(&if details.is_empty() { reason.to_owned() } else { details.join("; ") }))
    }

    pub(super) async fn discard(&mut self, operation: &Operation, why: Unexecuted) -> Result<Next> {
        let stacks = &self.cx.cloud.stacks;
        self.cx.hold().await?;
        if operation.purpose != Purpose::Destroy {
            if_allowed(
                stacks.delete_change_set(&self.stack_of(operation), &operation.name()).await,
            )?;
        }
        if operation.creates_stack
            && let Some(shell) = self.stack().await?
            && self.owns(&shell)
            && Condition::of(&shell.status) == Condition::Shell
        {
            if_allowed(stacks.delete(&shell.id, None, &operation.token("discard")).await)?;
        }
        // After someone else's update, the catch-up that follows it does this.
        if operation.wrote_ahead && !self.was_overtaken(operation).await? {
            self.catch_up(None, &BTreeSet::new()).await?;
        }
        let ending = match why {
            Unexecuted::NoChanges if !self.was_overtaken(operation).await? => {
                self.record_success(operation, None).await?;
                if operation.purpose == Purpose::Deploy {
                    self.repair_after_no_changes().await?;
                }
                Ending::Succeeded
            }
            Unexecuted::NoChanges | Unexecuted::Overtaken => Ending::Overtaken,
            Unexecuted::Stopped { state, failure } => Ending::Failed(state, failure),
        };
        self.conclude(operation, ending).await
    }
}
