//! Drives one CloudFormation operation to its end, for a deployment, a settle or a destroy.

mod ahead;
mod cause;
mod create;
mod decoys;
mod execute;
mod held_versions;
mod listing;
mod masked;
mod moved_aliases;
mod outcome;
mod recover;
mod settle_check;

use std::sync::Arc;

use hotdrop_cloud::CloudError;
use hotdrop_protocol::{
    ErrorCode,
    report::{Failure, State},
};
use hotdrop_store::{
    operation::{OperationStage, StackOperation},
    record::Record,
    swap::SwapRun,
};
use jiff::Timestamp;

pub use self::{
    ahead::{end_writing_ahead, is_writing_ahead},
    create::{change_set_request, explain},
    execute::{events_of, is_last},
    listing::{StackList, expected_losses, stack_changes, stack_list},
    settle_check::{check_settle, settle_refusal, verb},
};
use self::{
    create::make_change_set,
    decoys::{begin_decoys, continue_decoys},
    execute::{execute, watch},
    outcome::discard,
    recover::recover,
};
use crate::{
    Result,
    context::{Reader, Writer},
    flow::Flow,
    loaded::Loaded,
};

/// What one piece of work on an operation has come to. The operation's owner takes it from there.
pub enum Advance {
    Continues(Flow),
    /// The change set is ready. The owner has it executed, by [`accept`], or discards it.
    Made(Arc<Loaded>, StackList),
    /// CloudFormation cannot say what it would do inside nested stacks. The set is discarded, and
    /// the next one must not ask.
    CannotLookInside,
    /// With the repair of what the operation has taken from the live release.
    Ended(Ending, Option<Box<SwapRun>>),
}

pub enum Ending {
    Succeeded,
    Failed(State, Failure),
    /// Someone else changed the stack first.
    Overtaken,
}

/// What the operation's owner wants of its change set, beside the release's templates and values.
#[derive(Clone, Copy)]
pub struct Wishes {
    /// CloudFormation is asked what it would do inside nested stacks.
    pub looks_inside: bool,
    /// The stack gets the release's topics. Otherwise it keeps those that it has.
    pub sets_topics: bool,
}

pub async fn advance(
    cx: &Writer<'_>,
    record: &mut Record,
    operation: &mut StackOperation,
    wishes: Wishes,
) -> Result<Advance> {
    use OperationStage::*;
    cx.forget_view();
    let advance = match operation.stage.clone() {
        Recover { .. } | Create | Decoys(None) if operation.stop.is_some() => {
            Ok(discard_stopped(cx, operation))
        }
        Recover { tried } => recover(cx, record, operation, tried.as_deref()).await,
        Create => make_change_set(cx, record, operation, wishes).await,
        Decoys(None) => begin_decoys(cx, record, operation).await,
        Decoys(Some(run)) => continue_decoys(cx, record, operation, run).await,
        Execute { after } => execute(cx, record, operation, after).await,
        Watch { after, continued } => watch(cx, record, operation, after, continued).await,
        Discard(why) => discard(cx, record, operation, why).await,
    };
    cx.forget_view();
    advance
}

pub fn accept(operation: &mut StackOperation, now: Timestamp) {
    operation.enter(OperationStage::Decoys(None), now);
}

/// Whether CloudFormation has certainly not been asked to change the stack, and no run is half done.
pub fn can_fail(operation: &StackOperation) -> bool {
    matches!(operation.stage, OperationStage::Create | OperationStage::Decoys(None))
}

/// Ends an operation that has not changed the stack.
pub fn fail(operation: &mut StackOperation, mut failure: Failure, now: Timestamp) {
    if failure.code == ErrorCode::AwsError {
        failure.code = ErrorCode::ChangeSetFailed;
    }
    operation.discard(State::Failed, failure, now);
}

pub fn go_to(cx: &Reader<'_>, operation: &mut StackOperation, stage: OperationStage) -> Advance {
    operation.enter(stage, cx.now());
    Advance::Continues(Flow::Again)
}

pub fn look_later(cx: &Reader<'_>, operation: &StackOperation) -> Advance {
    Advance::Continues(Flow::look_later(cx, operation.stage_since))
}

/// Handles an error from the one request that changes the stack. If CloudFormation refused that
/// request, nothing has changed.
pub fn fail_on_refusal(
    cx: &Reader<'_>,
    operation: &mut StackOperation,
    error: CloudError,
) -> Result<Advance> {
    fail(operation, cx.failure_unless_retryable(error.into())?, cx.now());
    Ok(Advance::Continues(Flow::Again))
}

/// Returns the ending of an operation that a person has stopped. Unless it was superseded, it ends
/// in the state `cancelled`, with `how` added to the message.
pub fn ending_as_asked(stop: &Failure, cancelled: State, how: &str) -> (State, Failure) {
    match stop.code {
        ErrorCode::Superseded => (State::Superseded, stop.clone()),
        _ => (cancelled, Failure::new(stop.code.clone(), format!("{stop}{how}"))),
    }
}

pub fn discard_stopped(cx: &Reader<'_>, operation: &mut StackOperation) -> Advance {
    if let Some(stop) = &operation.stop {
        let (state, failure) =
            ending_as_asked(stop, State::Rejected, " before it had changed anything");
        operation.discard(state, failure, cx.now());
    }
    Advance::Continues(Flow::Again)
}
