//! Executes a change set once, and learns from the stack's events how that ended.

use std::{collections::BTreeSet, time::Duration};

use hotdrop_cloud::{ErrorKind, stacks::StackEvent};
use hotdrop_protocol::{
    ErrorCode,
    report::{Failure, State},
};
use hotdrop_store::{
    operation::{OperationStage, Purpose, StackOperation},
    record::Record,
};
use hotdrop_waiters::{
    Verdict,
    stack::{self, STATUS_LAG, StackCondition},
};

use super::{
    Advance, Ending,
    ahead::write_ahead,
    create::{discard_overtaken, was_overtaken},
    discard_stopped, fail_on_refusal, go_to, look_later,
    moved_aliases::{aliases_worth_reading, read_moved_aliases},
    outcome::{ending_of, record_overtaken_success, record_success},
};
use crate::{
    Error, Result,
    context::{Reader, Writer},
    divergence,
    error::ok_unless_retryable,
    flow::Flow,
    releases,
};

/// A stack that is at rest and has no event of any operation after this long has not taken the request.
const LONGEST_START: Duration = Duration::from_secs(5 * 60);

fn stack_id(record: &Record) -> Result<String> {
    let stack = record.stack.as_ref().ok_or(Error::Inconsistent("the operation has no stack"))?;
    Ok(stack.id.clone())
}

pub async fn go_to_execute(
    cx: &Reader<'_>,
    record: &mut Record,
    operation: &mut StackOperation,
) -> Result<Advance> {
    let after = cx.stacks.newest_event_id(&stack_id(record)?).await?;
    operation.enter(OperationStage::Execute { after }, cx.now());
    Ok(Advance::Continues(write_ahead(cx, record, operation).await?.unwrap_or(Flow::Again)))
}

pub async fn execute(
    cx: &Writer<'_>,
    record: &Record,
    operation: &mut StackOperation,
    after: Option<String>,
) -> Result<Advance> {
    let (stack, name) = (stack_id(record)?, operation.name());
    let set = cx.stacks.describe_change_set(&stack, &name).await?;
    let status = set.as_ref().map_or("", |set| &set.execution_status);
    if status == "AVAILABLE"
        && releases::unsealed_inputs_hold(cx, record, operation).await?
        && !was_overtaken(cx, record, operation).await?
    {
        if operation.stop.is_some() {
            return Ok(discard_stopped(cx, operation));
        }
        operation.unread_aliases =
            set.iter().flat_map(|set| aliases_worth_reading(cx, set)).collect();
        match cx.change_stacks().await?.execute_change_set(&stack, &name).await {
            Ok(()) => {}
            Err(error) if error.kind == ErrorKind::AlreadyExists => {}
            // The next look tells whether an earlier try of ours got there, or someone else.
            Err(error) if matches!(error.kind, ErrorKind::Conflict | ErrorKind::NotFound) => {
                return Ok(look_later(cx, operation));
            }
            Err(error) => return fail_on_refusal(cx, operation, error),
        }
    } else if !status.starts_with("EXECUTE_")
        && stack::operation(&cx.stacks.events(&stack, after.as_deref()).await?, &name).is_none()
    {
        return Ok(discard_overtaken(cx, operation));
    }
    Ok(go_to(cx, operation, OperationStage::Watch { after, continued: None }))
}

/// Finds our operation's events. AWS does not promise that events carry the token. But any
/// operation before ours would have made the change set obsolete, so the first one after the
/// request is ours.
pub fn events_of<'e>(
    operation: &StackOperation,
    events: &'e [StackEvent],
) -> Option<&'e [StackEvent]> {
    stack::operation(events, &operation.name()).or_else(|| stack::first_operation(events))
}

/// Whether no other operation has followed ours.
pub fn is_last(ours: &[StackEvent], all: &[StackEvent]) -> bool {
    ours.last().map(|event| &event.id) == all.last().map(|event| &event.id)
}

pub async fn watch(
    cx: &Writer<'_>,
    record: &mut Record,
    operation: &mut StackOperation,
    after: Option<String>,
    continued: Option<String>,
) -> Result<Advance> {
    let later = Ok(look_later(cx, operation));
    let Some(stack) = cx.stacks.describe(&stack_id(record)?).await? else {
        let failure = Failure::new(
            ErrorCode::StackDeleted,
            "the stack was deleted while it was being updated",
        );
        return Ok(Advance::Ended(Ending::Failed(State::Failed, failure), None));
    };
    // A settle's rollback would bring back older code, unless the stack's former release is live again.
    let may_cancel =
        operation.purpose != Purpose::Settle || record.live.as_ref() == record.recorded();
    if operation.stop.is_some() && may_cancel && stack.status == "UPDATE_IN_PROGRESS" {
        let events = cx.stacks.events(&stack.id, after.as_deref()).await?;
        if events_of(operation, &events).is_some_and(|ours| is_last(ours, &events)) {
            ok_unless_retryable(cx.change_stacks().await?.cancel_update(&stack.id).await)?;
        }
    }
    if cx.is_outdated(&stack) && cx.since(operation.stage_since) < LONGEST_START {
        return later;
    }
    if matches!(StackCondition::of(&stack.status), StackCondition::Busy | StackCondition::Shell) {
        read_moved_aliases(cx, record, operation, &stack, after.as_deref()).await?;
        return later;
    }
    let events = cx.stacks.events(&stack.id, after.as_deref()).await?;
    let waited = cx.since(operation.stage_since);
    let Some(ours) = events_of(operation, &events) else {
        return if waited < LONGEST_START { later } else { Ok(discard_overtaken(cx, operation)) };
    };
    let Some(end) = ours.iter().rfind(|event| event.is_stack) else { return later };
    let overtaken = !is_last(ours, &events);
    let outcome = StackCondition::of(&end.status);
    let description_lags =
        !overtaken && (stack.status != end.status || releases::is_as_recorded(record, &stack));
    let continuing = continued.as_ref() == Some(&end.id) && waited < STATUS_LAG;
    if outcome == StackCondition::Busy || description_lags || continuing {
        return later;
    }
    if outcome == StackCondition::RollbackFailed && continued.is_none() && !overtaken {
        let token = operation.token("continue");
        ok_unless_retryable(
            cx.change_stacks().await?.continue_rollback(&stack.id, None, &token).await,
        )?;
        return Ok(go_to(
            cx,
            operation,
            OperationStage::Watch { after, continued: Some(end.id.clone()) },
        ));
    }

    // CloudFormation tidies up after a success, but leaves the set of a failed update.
    let _ = cx.change_stacks().await?.delete_change_set(&stack.id, &operation.name()).await;
    let ending = ending_of(cx, operation, outcome, &stack, ours).await?;
    let succeeded = matches!(ending, Ending::Succeeded);
    if overtaken && succeeded {
        record_overtaken_success(cx, record, operation).await?;
    }
    if overtaken || outcome == StackCondition::NeverCreated {
        return Ok(Advance::Ended(ending, None));
    }
    operation.overlap.succeeded_at = succeeded.then(|| stack.stamp.clone());
    // For a large stack this takes seconds. It only reads, so it can be left for a later turn.
    let mut updated = record.clone();
    let account = async {
        divergence::survey(cx, &mut updated, &stack).await?;
        let repair = match succeeded {
            true => record_success(cx, &mut updated, operation, Some(&stack)).await,
            false => {
                divergence::catch_up(cx, &mut updated, Some(operation), None, BTreeSet::new()).await
            }
        };
        repair.map(Verdict::Done)
    };
    let Verdict::Done(repair) = cx.unless_giving_way(account).await? else { return later };
    *record = updated;
    Ok(Advance::Ended(ending, repair))
}
