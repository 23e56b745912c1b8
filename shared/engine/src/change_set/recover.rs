//! The defined outcome of each stack status, before a change set or a delete.

use hotdrop_cloud::{ErrorKind, stacks::Stack};
use hotdrop_protocol::{
    ErrorCode,
    report::{Failure, State},
};
use hotdrop_store::{
    operation::{OperationStage, Purpose, StackOperation},
    record::Record,
};
use hotdrop_waiters::stack::{STATUS_LAG, StackCondition};

use super::{Advance, Ending, cause, fail_on_refusal, go_to, look_later};
use crate::{
    Result,
    context::{Reader, Writer},
    releases,
};

pub async fn recover(
    cx: &Writer<'_>,
    record: &mut Record,
    operation: &mut StackOperation,
    tried: Option<&str>,
) -> Result<Advance> {
    let ended = |ending| Ok(Advance::Ended(ending, None));
    let destroying = operation.purpose == Purpose::Destroy;
    let stack = match cx.stack().await? {
        Some(stack) if releases::is_managed(record, &stack) => stack,
        _ if destroying => {
            record.forget();
            return ended(Ending::Succeeded);
        }
        None if record.live.is_none() => return Ok(create_stack(cx, operation)),
        _ => return ended(Ending::Overtaken),
    };
    let condition = StackCondition::of(&stack.status);
    let lagging = tried == Some(&stack.stamp) && cx.since(operation.stage_since) < STATUS_LAG;
    if condition == StackCondition::Busy || lagging {
        return Ok(look_later(cx, operation));
    }
    if condition == StackCondition::Shell && !destroying {
        return Ok(create_stack(cx, operation));
    }
    if condition.is_usable() && !destroying {
        return match releases::is_as_recorded(record, &stack) {
            true => Ok(go_to(cx, operation, OperationStage::Create)),
            false => ended(Ending::Overtaken),
        };
    }
    if tried.is_some() || (condition == StackCondition::Stuck && !destroying) {
        return ended(Ending::Failed(State::NeedsAttention, describe_stuck(cx, &stack).await?));
    }

    let stacks = cx.change_stacks().await?;
    // The token still says "mend", because an earlier build may have sent the same request with
    // that token.
    let token = operation.token("mend");
    let role = Some(&*cx.role_for(Some(&stack)));
    let asked = match condition {
        StackCondition::RollbackFailed if !destroying => {
            stacks.continue_rollback(&stack.id, role, &token).await
        }
        StackCondition::HalfUpdated if !destroying => {
            stacks.roll_back(&stack.id, role, &token).await
        }
        _ => stacks.delete(&stack.id, role, &operation.token("delete")).await,
    };
    match asked {
        Err(error) if error.kind != ErrorKind::AlreadyExists => {
            fail_on_refusal(cx, operation, error)
        }
        _ => Ok(go_to(cx, operation, OperationStage::Recover { tried: Some(stack.stamp) })),
    }
}

fn create_stack(cx: &Reader<'_>, operation: &mut StackOperation) -> Advance {
    operation.creates_stack = true;
    go_to(cx, operation, OperationStage::Create)
}

/// What a person has to do about a stack that we cannot recover.
pub async fn describe_stuck(cx: &Reader<'_>, stack: &Stack) -> Result<Failure> {
    let events = cx.stacks.events(&stack.id, None).await?;
    // After a delete that was called off, any failed event is of an earlier operation.
    let last_failed = match StackCondition::of(&stack.status).is_usable() {
        true => None,
        false => {
            events.iter().rposition(|event| !event.is_stack && event.status.ends_with("_FAILED"))
        }
    };
    let cause = cause::root_cause(cx, &events[last_failed.unwrap_or(events.len())..]).await?;
    let cause = cause.or(stack.status_reason.as_deref().map(|reason| cx.scrub(reason)));
    let Stack { name, status, .. } = stack;
    let fix = match StackCondition::of(status) {
        StackCondition::RollbackFailed => format!(
            "Fix that, or skip the resource with `aws cloudformation continue-update-rollback \
             --stack-name {name} --resources-to-skip <id>`; then drop it again"
        ),
        _ if status == "DELETE_FAILED" => {
            format!("Fix that, then run `hotdrop destroy {name} --yes`")
        }
        _ => "Fix the stack in CloudFormation, then drop it again".to_owned(),
    };
    let cause = cause.map(|cause| format!(" ({cause})")).unwrap_or_default();
    Ok(Failure::new(ErrorCode::StackStuck, format!("the stack {name} is {status}{cause}. {fix}")))
}
