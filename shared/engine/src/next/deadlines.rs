//! The waits that hotdrop cannot end by itself, and how long each may last before the target is blocked.
//!
//! A hotswap's stages and the making of a change set have limits of their own, after which they fail.

use std::time::Duration;

use hotdrop_protocol::{ErrorCode, Target, report::Failure};
use hotdrop_store::{deployment::Deployment, state::TargetState};
use jiff::Timestamp;

use crate::{intake, status};

const HOUR: Duration = Duration::from_secs(3600);

/// A database or a distribution can take an hour to update, and as long to roll back.
const LONGEST_STACK_OPERATION: Duration = Duration::from_secs(6 * HOUR.as_secs());
const LONGEST_BUILD: Duration = Duration::from_secs(2 * HOUR.as_secs());
const LONGEST_WAIT_FOR_A_HALF: Duration = Duration::from_secs(15 * 60);

/// Why a target that has paused counts as blocked, if it does.
pub fn overdue(target: &Target, state: &TargetState, now: Timestamp) -> Option<Failure> {
    if let Some(rollout) = &state.app.rollout {
        return rollout.blocked.clone();
    }
    let deployment = state.activity.deployment();
    let hours = LONGEST_STACK_OPERATION.as_secs() / HOUR.as_secs();
    let (since, limit, code, message) = match (state.activity.operation(), &state.build) {
        (Some(operation), _)
            if state.activity.settle().is_some()
                || !deployment.is_some_and(Deployment::awaits_approval) =>
        {
            (
                operation.stage_since,
                LONGEST_STACK_OPERATION,
                ErrorCode::Timeout,
                format!(
                    "the stack operation has not ended after {hours} hours; see the stack's \
                     events in CloudFormation, and cancel the update there if it hangs"
                ),
            )
        }
        _ if state.stack_busy_since.is_some() => {
            let is_asked_to_settle =
                state.record.unsettled.as_ref().is_some_and(|unsettled| unsettled.requested);
            if deployment.is_none()
                && state.queued_rollback.is_none()
                && state.queued.is_empty()
                && !is_asked_to_settle
            {
                return None;
            }
            (
                state.stack_busy_since?,
                LONGEST_STACK_OPERATION,
                ErrorCode::StackBusy,
                format!(
                    "someone else's operation has kept the stack busy for {hours} hours; see its \
                     events in CloudFormation, and cancel it there if it hangs"
                ),
            )
        }
        _ if state.frozen.is_some() => return None,
        (_, Some(build)) => (
            build.since,
            LONGEST_BUILD,
            ErrorCode::Timeout,
            format!(
                "the build {} has not ended; see it in CodeBuild, or run `hotdrop cancel {target}`",
                build.id
            ),
        ),
        _ if intake::lacks_a_half(target, state) => (
            state.queued_at?,
            LONGEST_WAIT_FOR_A_HALF,
            ErrorCode::IncompleteFunction,
            format!(
                "a new function needs a definition and code; drop {}",
                status::missing_half(state)
            ),
        ),
        _ => return None,
    };
    (since + limit <= now).then(|| Failure::new(code, message))
}
