mod changes;
mod read;

use std::collections::BTreeMap;

use async_trait::async_trait;
use aws_sdk_cloudformation::types::{
    Capability, ChangeSetType, EventFilter, Parameter, StackDriftDetectionStatus,
    StackResourceDriftStatus, Tag, TemplateStage,
};
use hotdrop_cloud::{
    ErrorKind, Result,
    stacks::{
        ChangeSet, ChangeSetRequest, Detection, ResourceDrift, Stack, StackEvent, Stacks,
        TemplateSource,
    },
};
use hotdrop_protocol::{Secret, report::Resource};

use crate::{
    Aws,
    error::{Optional, SdkResult},
    non_empty, text,
};

const FUNCTION_TYPE: &str = "AWS::Lambda::Function";

const MOST_EVENTS_WITHOUT_MARK: usize = 1000;

/// `DescribeStackResources` stops at this many, and has no further pages.
const MOST_DESCRIBED_RESOURCES: usize = 100;

/// A change set is addressed by its stack's name. Only the stack that has the name now has any.
fn name_of(stack: &str) -> &str {
    stack.split('/').nth(1).unwrap_or(stack)
}

#[async_trait]
impl Stacks for Aws {
    async fn describe(&self, stack: &str) -> Result<Option<Stack>> {
        let found = self.cloudformation().describe_stacks().stack_name(stack).send().await;
        let found = found.called("DescribeStacks").optional()?;
        let stack = found.and_then(|found| found.stacks().first().map(read::stack));
        Ok(stack.filter(|stack| stack.status != "DELETE_COMPLETE"))
    }

    async fn describe_all(&self) -> Result<Vec<Stack>> {
        let stacks = self.cloudformation().describe_stacks().into_paginator().items();
        Ok(stacks
            .send()
            .try_collect()
            .await
            .called("DescribeStacks")?
            .iter()
            .map(read::stack)
            .collect())
    }

    async fn owner_of(&self, function_name: &str) -> Result<Option<String>> {
        let request =
            self.cloudformation().describe_stack_resources().physical_resource_id(function_name);
        let found = match request.send().await.called("DescribeStackResources") {
            // "No such resource" has no code of its own.
            Err(error) if error.code == "ValidationError" => return Ok(None),
            found => found?,
        };
        // The reply describes the stack that has any kind of resource with this physical id.
        let described = found.stack_resources();
        let Some(first) = described.first() else { return Ok(None) };
        let is_function = |resource_type: Option<&str>, physical_id: Option<&str>| {
            resource_type == Some(FUNCTION_TYPE) && physical_id == Some(function_name)
        };
        let mut is_owner = described
            .iter()
            .any(|one| is_function(one.resource_type(), one.physical_resource_id()));
        if !is_owner && described.len() >= MOST_DESCRIBED_RESOURCES {
            is_owner = match self.resources(&text(first.stack_id().or(first.stack_name()))).await {
                // Taking over a stack's function does more harm than leaving a free function alone.
                Err(error) if error.kind == ErrorKind::Denied => true,
                all => all?
                    .iter()
                    .any(|one| is_function(Some(&one.resource_type), one.physical_id.as_deref())),
            };
        }
        Ok(is_owner.then(|| text(first.stack_name())))
    }

    async fn template(&self, stack: &str) -> Result<Secret> {
        let request = self
            .cloudformation()
            .get_template()
            .stack_name(stack)
            .template_stage(TemplateStage::Original);
        Ok(text(request.send().await.called("GetTemplate")?.template_body()).into())
    }

    async fn resources(&self, stack: &str) -> Result<Vec<Resource>> {
        let resources =
            self.cloudformation().list_stack_resources().stack_name(stack).into_paginator().items();
        let found = resources.send().try_collect().await.called("ListStackResources").optional()?;
        Ok(found.iter().flatten().map(read::resource).collect())
    }

    async fn newest_event_id(&self, stack: &str) -> Result<Option<String>> {
        let page = self.cloudformation().describe_stack_events().stack_name(stack).send().await;
        let page = page.called("DescribeStackEvents").optional()?;
        Ok(page.and_then(|page| non_empty(page.stack_events().first()?.event_id())))
    }

    async fn events(&self, stack: &str, after: Option<&str>) -> Result<Vec<StackEvent>> {
        let mut newest_first = self
            .cloudformation()
            .describe_stack_events()
            .stack_name(stack)
            .into_paginator()
            .items()
            .send();
        let mut events = Vec::new();
        while let Some(Some(event)) =
            newest_first.try_next().await.called("DescribeStackEvents").optional()?
        {
            if event.event_id() == after
                || (after.is_none() && events.len() == MOST_EVENTS_WITHOUT_MARK)
            {
                break;
            }
            events.push(read::event(&event));
        }
        events.reverse();
        Ok(events)
    }

    async fn policy(&self, stack: &str) -> Result<String> {
        let found = self.cloudformation().get_stack_policy().stack_name(stack).send().await;
        Ok(text(found.called("GetStackPolicy")?.stack_policy_body()))
    }

    async fn exports(&self) -> Result<BTreeMap<String, String>> {
        let exports = self
            .cloudformation()
            .list_exports()
            .into_paginator()
            .items()
            .send()
            .try_collect()
            .await;
        Ok(exports
            .called("ListExports")?
            .iter()
            .map(|export| (text(export.name()), text(export.value())))
            .collect())
    }

    async fn importers(&self, export: &str) -> Result<Vec<String>> {
        let pages = self.cloudformation().list_imports().export_name(export).into_paginator();
        match pages.items().send().try_collect().await.called("ListImports") {
            // CloudFormation answers with an error where the list is empty.
            Err(error) if error.message.contains("is not imported by any stack") => Ok(Vec::new()),
            importers => importers,
        }
    }

    async fn set_termination_protection(&self, stack: &str, is_on: bool) -> Result<()> {
        let request = self.cloudformation().update_termination_protection().stack_name(stack);
        let request = request.enable_termination_protection(is_on);
        request.send().await.called("UpdateTerminationProtection").map(drop)
    }

    async fn create_change_set(&self, set: &ChangeSetRequest) -> Result<()> {
        let parameter = |(name, value): (&String, &Option<Secret>)| match value {
            Some(value) => {
                Parameter::builder().parameter_key(name).parameter_value(value.expose()).build()
            }
            None => Parameter::builder().parameter_key(name).use_previous_value(true).build(),
        };
        let tag = |(key, value)| Tag::builder().key(key).value(value).build();
        let request = self
            .cloudformation()
            .create_change_set()
            .stack_name(name_of(&set.stack))
            .change_set_name(&set.name)
            // The prefix keeps this token apart from that of `ExecuteChangeSet`, which is the bare
            // name.
            .client_token(format!("create-{}", set.name))
            .change_set_type(if set.creates_stack {
                ChangeSetType::Create
            } else {
                ChangeSetType::Update
            })
            // What a template may do is bounded by the execution role.
            .capabilities(Capability::CapabilityIam)
            .capabilities(Capability::CapabilityNamedIam)
            .capabilities(Capability::CapabilityAutoExpand)
            .include_nested_stacks(set.looks_inside)
            .set_parameters(Some(set.parameters.iter().map(parameter).collect()))
            // Sent even if empty, which is what clears them.
            .set_tags(set.tags.as_ref().map(|tags| tags.iter().map(tag).collect()))
            .set_notification_arns(set.notification_arns.clone())
            .set_role_arn(set.role.clone());
        let request = match &set.template {
            TemplateSource::Body(text) => request.template_body(text.expose()),
            TemplateSource::Url(url) => request.template_url(url),
        };
        request.send().await.called("CreateChangeSet").map(drop)
    }

    async fn describe_change_set(&self, stack: &str, name: &str) -> Result<Option<ChangeSet>> {
        let request = self
            .cloudformation()
            .describe_change_set()
            .stack_name(name_of(stack))
            .change_set_name(name);
        let (mut found, mut token) = (Vec::new(), None);
        loop {
            let page = request.clone().set_next_token(token).send().await;
            let Some(page) = page.called("DescribeChangeSet").optional()? else { return Ok(None) };
            found.extend(
                page.changes().iter().filter_map(|change| change.resource_change().cloned()),
            );
            token = non_empty(page.next_token());
            if token.is_none() {
                return Ok(Some(ChangeSet {
                    id: text(page.change_set_id()),
                    stack_id: text(page.stack_id()),
                    status: read::word(page.status()),
                    status_reason: non_empty(page.status_reason()),
                    execution_status: read::word(page.execution_status()),
                    changes: changes::read(&found),
                }));
            }
        }
    }

    async fn validation_failures(&self, stack: &str, name: &str) -> Result<Vec<String>> {
        let failed = EventFilter::builder().failed_events(true).build();
        let request =
            self.cloudformation().describe_events().stack_name(name_of(stack)).filters(failed);
        let of_set = request
            .clone()
            .change_set_name(name)
            .into_paginator()
            .items()
            .send()
            .try_collect()
            .await;
        let mut events = of_set.called("DescribeEvents").optional()?.unwrap_or_default();
        // What is found only as the set is executed belongs to the stack's newest operation.
        if events.iter().all(|event| event.validation_status_reason().is_none()) {
            events =
                request.send().await.called("DescribeEvents")?.operation_events.unwrap_or_default();
            let newest = events.first().and_then(|event| event.operation_id.clone());
            events.retain(|event| event.operation_id == newest);
        }
        let described = events.iter().filter_map(|event| {
            let place =
                [event.logical_resource_id(), event.validation_path()].into_iter().flatten();
            Some(format!(
                "{}: {}",
                place.collect::<Vec<_>>().join(" "),
                event.validation_status_reason()?
            ))
        });
        Ok(described.collect())
    }

    async fn execute_change_set(&self, stack: &str, name: &str) -> Result<()> {
        let request = self
            .cloudformation()
            .execute_change_set()
            .stack_name(name_of(stack))
            .change_set_name(name);
        request
            .client_request_token(name)
            .disable_rollback(false)
            .send()
            .await
            .called("ExecuteChangeSet")
            .map(drop)
    }

    async fn delete_change_set(&self, stack: &str, name: &str) -> Result<()> {
        let request = self
            .cloudformation()
            .delete_change_set()
            .stack_name(name_of(stack))
            .change_set_name(name);
        request.send().await.called("DeleteChangeSet").optional().map(drop)
    }

    async fn cancel_update(&self, stack: &str) -> Result<()> {
        self.cloudformation()
            .cancel_update_stack()
            .stack_name(stack)
            .send()
            .await
            .called("CancelUpdateStack")
            .map(drop)
    }

    async fn continue_rollback(&self, stack: &str, role: Option<&str>, token: &str) -> Result<()> {
        let request = self
            .cloudformation()
            .continue_update_rollback()
            .stack_name(stack)
            .client_request_token(token);
        request
            .set_role_arn(role.map(str::to_owned))
            .send()
            .await
            .called("ContinueUpdateRollback")
            .map(drop)
    }

    async fn roll_back(&self, stack: &str, role: Option<&str>, token: &str) -> Result<()> {
        let request =
            self.cloudformation().rollback_stack().stack_name(stack).client_request_token(token);
        request.set_role_arn(role.map(str::to_owned)).send().await.called("RollbackStack").map(drop)
    }

    async fn delete(&self, stack: &str, role: Option<&str>, token: &str) -> Result<()> {
        let request =
            self.cloudformation().delete_stack().stack_name(stack).client_request_token(token);
        request.set_role_arn(role.map(str::to_owned)).send().await.called("DeleteStack").map(drop)
    }

    async fn detect_drift(&self, stack: &str) -> Result<String> {
        let begun = self.cloudformation().detect_stack_drift().stack_name(stack).send().await;
        Ok(text(begun.called("DetectStackDrift")?.stack_drift_detection_id()))
    }

    async fn detection(&self, id: &str) -> Result<Detection> {
        let request = self
            .cloudformation()
            .describe_stack_drift_detection_status()
            .stack_drift_detection_id(id);
        let found = request.send().await.called("DescribeStackDriftDetectionStatus")?;
        Ok(match found.detection_status() {
            Some(StackDriftDetectionStatus::DetectionInProgress) => Detection::InProgress,
            Some(StackDriftDetectionStatus::DetectionComplete) => Detection::Finished,
            _ => Detection::Failed(text(found.detection_status_reason())),
        })
    }

    async fn drifts(&self, stack: &str) -> Result<Vec<ResourceDrift>> {
        let request = self
            .cloudformation()
            .describe_stack_resource_drifts()
            .stack_name(stack)
            .stack_resource_drift_status_filters(StackResourceDriftStatus::Modified)
            .stack_resource_drift_status_filters(StackResourceDriftStatus::Deleted);
        let pages = request
            .into_paginator()
            .send()
            .try_collect()
            .await
            .called("DescribeStackResourceDrifts")?;
        Ok(pages.iter().flat_map(|page| page.stack_resource_drifts()).map(read::drift).collect())
    }
}
