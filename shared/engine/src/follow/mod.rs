//! Notices what other people have done to the stack.

mod absorb;

use futures::future::OptionFuture;
use hotdrop_protocol::{
    ErrorCode,
    report::{Failure, State},
};
use hotdrop_store::{deployment::Phase, state::TargetState, transition::Event};
use hotdrop_waiters::stack::StackCondition;

use self::absorb::absorb;
use crate::{Result, context::Reader, deployment, flow::Flow, intake, releases};

/// How the stack stands to the record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ForeignChange {
    None,
    /// Someone else's operation is under way.
    Busy,
    /// Someone else has updated or deleted it.
    Ended,
}

/// Reads the stack and the drops side by side.
pub async fn look(cx: &Reader<'_>, state: &TargetState) -> Result<ForeignChange> {
    // An app's member takes no drops, so it needs the listing only if it has no stack on record.
    let needs_listing = state.membership.is_none() || state.record.stack.is_none();
    let listing = OptionFuture::from(needs_listing.then(|| cx.listing()));
    let (stack, listing) = futures::join!(cx.stack(), listing);
    listing.transpose()?;
    let Some(recorded) = &state.record.stack else {
        // A stack that is not ours matters only to drops, which wait if it is about to be gone or adopted.
        if intake::pending_drops(cx, state).await?.is_empty() {
            return Ok(ForeignChange::None);
        }
        let is_worth_waiting = stack?.is_some_and(|stack| {
            StackCondition::of(&stack.status) == StackCondition::Busy
                && (cx.policy.adopt || stack.status == "DELETE_IN_PROGRESS")
        });
        return Ok(if is_worth_waiting { ForeignChange::Busy } else { ForeignChange::None });
    };
    let Some(stack) = stack?.filter(|stack| stack.id == recorded.id) else {
        return Ok(ForeignChange::Ended);
    };
    Ok(match StackCondition::of(&stack.status) {
        _ if releases::is_as_recorded(&state.record, &stack) => ForeignChange::None,
        StackCondition::Busy => ForeignChange::Busy,
        condition if condition.is_usable() || condition == StackCondition::Deleted => {
            ForeignChange::Ended
        }
        _ => ForeignChange::None,
    })
}

/// Acts on a change that [`look`] has found.
pub async fn follow_stack(cx: &Reader<'_>, state: &mut TargetState) -> Result<Flow> {
    // What was shown for approval, or is being tried on callers, was planned for another stack.
    if let Some(resting) = state.activity.deployment_mut()
        && *resting.phase() != Phase::Planning
    {
        return deployment::stop(
            cx,
            &mut state.record,
            resting,
            State::Superseded,
            deployment::overtaken(),
        )
        .await;
    }
    if let Some(stack) =
        cx.stack().await?.filter(|stack| releases::is_managed(&state.record, stack))
    {
        let flow = absorb(cx, state, &stack).await?;
        let (outcome, error) = match StackCondition::of(&stack.status) {
            StackCondition::Complete => (State::Succeeded, None),
            _ => (
                State::RolledBack,
                Some(Failure::new(
                    ErrorCode::StackFailed,
                    format!("the stack is {}", stack.status),
                )),
            ),
        };
        // An update by `hotdrop install` is not listed as another tool's.
        if !cx.rules.is_installed {
            state.note_external_update(outcome, error, cx.now());
        }
        return Ok(flow);
    }
    tracing::info!("the stack is gone");
    let was_live = state.record.live.is_some();
    state.record.forget();
    if was_live {
        let deleted = Failure::new(ErrorCode::StackDeleted, "the stack was deleted");
        state.note_external_update(State::Succeeded, Some(deleted), cx.now());
    }
    if let Some(planned) = state.activity.deployment_mut() {
        let message = "the stack was deleted; drop a template to create it again";
        let failure = Some(Failure::new(ErrorCode::StackDeleted, message));
        planned.apply(Event::End { state: State::Failed, failure })?;
    }
    Ok(Flow::Again)
}

/// For a plan, which saves nothing: takes in what no turn has seen yet.
pub async fn follow_in_memory(cx: &Reader<'_>, state: &mut TargetState) -> Result<()> {
    let Some(stack) = cx.stack().await?.filter(|stack| releases::is_managed(&state.record, stack))
    else {
        if cx.rules.has_stack {
            state.record.forget();
        }
        return Ok(());
    };
    let is_at_rest = state.activity.operation().is_none() && state.activity.deployment().is_none();
    if is_at_rest
        && StackCondition::of(&stack.status).is_usable()
        && !releases::is_as_recorded(&state.record, &stack)
    {
        absorb(cx, state, &stack).await?;
        if let Some(repin) = state.activity.take_deployment() {
            state.record.live = repin.requested;
        }
    }
    Ok(())
}
