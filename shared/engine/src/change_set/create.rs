//! Makes a change set.

use std::{sync::Arc, time::Duration};

use hotdrop_cloud::{
    ErrorKind,
    stacks::{ChangeSetRequest, INLINE_TEMPLATE_LIMIT, Stack, TemplateSource},
};
use hotdrop_protocol::ErrorCode;
use hotdrop_store::{
    operation::{OperationStage, Purpose, StackOperation, Unexecuted},
    record::{Record, StackRecord},
};
use hotdrop_waiters::{Verdict, change_set, poll, stack::StackCondition};

use super::{
    Advance, Ending, Wishes, go_to,
    listing::stack_list,
    look_later,
    masked::{self, refuse_masked_text},
    settle_check::check_planned_settle,
};
use crate::{
    Error, Result,
    context::{Reader, Writer},
    error::ok_unless_retryable,
    flow::Flow,
    loaded::Loaded,
    releases,
};

const LONGEST_CREATION: Duration = Duration::from_secs(30 * 60);

/// `stack` is `None` for one that the change set is to create.
pub async fn change_set_request(
    cx: &Reader<'_>,
    record: &Record,
    name: String,
    release: &Loaded,
    template: String,
    stack: Option<&Stack>,
    looks_inside: bool,
) -> Result<ChangeSetRequest> {
    let template = if template.len() <= INLINE_TEMPLATE_LIMIT {
        TemplateSource::Body(template.into())
    } else {
        // The change set keeps its own copy, and the bucket's lifecycle rule removes this one.
        let key =
            format!("transient/{}.template", hotdrop_archive::sha256(template.as_bytes()).hex());
        cx.store.put(&key, template.into()).await?;
        TemplateSource::Url(cx.installation.url(cx.store.bucket(), &key))
    };
    let recorded = releases::load_if_any(cx, record, stack.and(record.recorded())).await?;
    Ok(ChangeSetRequest {
        stack: stack.map_or(cx.stack_name(), |stack| &stack.id).to_owned(),
        name,
        creates_stack: stack.is_none(),
        looks_inside: stack.is_some() && looks_inside,
        template,
        parameters: masked::parameters_to_send(release, recorded.as_deref()),
        tags: masked::tags_to_send(release, stack)?,
        notification_arns: None,
        role: Some(cx.role_for(stack)),
    })
}

/// Returns the stack's ARN if it is known, or else its name. A later stack of the same name never
/// shares the ARN.
pub fn stack_of(cx: &Reader<'_>, record: &Record, operation: &StackOperation) -> String {
    match &record.stack {
        Some(stack) if !operation.creates_stack => stack.id.clone(),
        _ => cx.stack_name().to_owned(),
    }
}

pub async fn make_change_set(
    cx: &Writer<'_>,
    record: &mut Record,
    operation: &mut StackOperation,
    wishes: Wishes,
) -> Result<Advance> {
    let looks_inside = wishes.looks_inside;
    let (stack, name) = (stack_of(cx, record, operation), operation.name());
    let release = release_of(cx, record, operation).await?;
    if cx.stacks.describe_change_set(&stack, &name).await?.is_none()
        && let Some(instead) = request_change_set(cx, record, operation, &release, wishes).await?
    {
        return Ok(instead);
    }
    let look =
        || async { cx.stacks.describe_change_set(&stack, &name).await.map(change_set::made) };
    let verdict = cx.unless_giving_way(poll(cx.patience(), look)).await?;
    if operation.creates_stack
        && let Some(set) = cx.stacks.describe_change_set(&stack, &name).await?
    {
        record.forget();
        record.stack = Some(StackRecord { id: set.stack_id, ..StackRecord::default() });
    }
    let reason = match verdict {
        Verdict::Done(Some(set)) => {
            let list = stack_list(cx, set, looks_inside).await?;
            masked::refuse_listed(&release, &list)?;
            return Ok(Advance::Made(release, list));
        }
        Verdict::Done(None) => {
            return Ok(go_to(cx, operation, OperationStage::Discard(Unexecuted::NoChanges)));
        }
        Verdict::Pending(_) if cx.since(operation.stage_since) < LONGEST_CREATION => {
            return Ok(look_later(cx, operation));
        }
        Verdict::Pending(_) => "it was not ready in time".to_owned(),
        Verdict::Failed(_) if was_overtaken(cx, record, operation).await? => {
            return Ok(discard_overtaken(cx, operation));
        }
        Verdict::Failed(reason)
            if looks_inside && reason.to_lowercase().contains("nested change set") =>
        {
            discard_overtaken(cx, operation);
            return Ok(Advance::CannotLookInside);
        }
        Verdict::Failed(reason) => explain(cx, &stack, &name, &reason).await?,
    };
    Err(Error::refused(
        ErrorCode::ChangeSetFailed,
        format!("CloudFormation could not make the change set: {reason}"),
    ))
}

pub async fn release_of(
    cx: &Reader<'_>,
    record: &Record,
    operation: &StackOperation,
) -> Result<Arc<Loaded>> {
    let id =
        operation.release.as_ref().ok_or(Error::Inconsistent("a destroy has no change set"))?;
    releases::load(cx, record, id).await
}

pub fn discard_overtaken(cx: &Reader<'_>, operation: &mut StackOperation) -> Advance {
    go_to(cx, operation, OperationStage::Discard(Unexecuted::Overtaken))
}

/// Asks CloudFormation for the change set. Returns `None` once it has the request, or else what
/// must happen first.
async fn request_change_set(
    cx: &Writer<'_>,
    record: &Record,
    operation: &mut StackOperation,
    release: &Loaded,
    Wishes { looks_inside, sets_topics }: Wishes,
) -> Result<Option<Advance>> {
    if was_overtaken(cx, record, operation).await? {
        return Ok(Some(Advance::Ended(Ending::Overtaken, None)));
    }
    let stack = if operation.creates_stack { None } else { cx.stack().await? };
    let is_sealed =
        |operation: &StackOperation| !(operation.seals.is_empty() && operation.files.is_empty());
    let was_sealed = is_sealed(operation);
    if !was_sealed {
        refuse_masked_text(cx, record, release).await?;
        if operation.purpose == Purpose::Settle {
            check_planned_settle(cx, record, release).await?;
        }
        operation.seals = releases::seal_release(cx, record, release).await?;
    }
    let rendered = releases::render(cx, release, &operation.seals)?;
    operation.files = rendered.files.keys().cloned().collect();
    // A retry could choose other seals, so they are journalled before CloudFormation gets them.
    if !was_sealed && is_sealed(operation) {
        return Ok(Some(Advance::Continues(Flow::Again)));
    }
    releases::upload_rendered(cx, rendered.files).await?;
    let mut request = change_set_request(
        cx,
        record,
        operation.name(),
        release,
        rendered.root,
        stack.as_ref(),
        looks_inside,
    )
    .await?;
    if sets_topics {
        request.notification_arns.clone_from(&release.release.notification_arns);
    }
    match cx.change_stacks().await?.create_change_set(&request).await {
        Err(error) if error.kind != ErrorKind::AlreadyExists => Err(error.into()),
        _ => Ok(None),
    }
}

pub async fn was_overtaken(
    cx: &Reader<'_>,
    record: &Record,
    operation: &StackOperation,
) -> Result<bool> {
    cx.forget_view();
    Ok(match cx.stack().await? {
        Some(stack) if operation.creates_stack => {
            StackCondition::of(&stack.status) != StackCondition::Shell
        }
        Some(stack) => !releases::is_as_recorded(record, &stack),
        None => !operation.creates_stack,
    })
}

/// Words the reason why a change set failed. After a failed early validation, the details take
/// another call.
pub async fn explain(cx: &Reader<'_>, stack: &str, name: &str, reason: &str) -> Result<String> {
    let mut details = Vec::new();
    if change_set::has_failed_validation(reason) {
        details = ok_unless_retryable(cx.stacks.validation_failures(stack, name).await)?
            .unwrap_or_default();
    }
    Ok(cx.scrub(&if details.is_empty() { reason.to_owned() } else { details.join("; ") }))
}
