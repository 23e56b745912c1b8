//! Leaves a target to other tools, as it runs.

use hotdrop_protocol::ErrorCode;
use hotdrop_store::{activity::Activity, state::TargetState};

use super::{is_known, not_found, request_settle, require_no_deployment};
use crate::{Error, Result, context::Reader, divergence, intake, releases};

/// Asks for a settle, and for the spacers without which another tool's next deployment could fail.
pub async fn hand_over(cx: &Reader<'_>, state: &mut TargetState) -> Result<()> {
    require_no_deployment(cx, state)?;
    let Some(live) = releases::load_live(cx, &state.record).await? else {
        return if is_known(state) { Ok(()) } else { Err(not_found(cx.target)) };
    };
    divergence::prepare_for_other_tools(&mut state.record, &live);
    request_settle(cx, state)
}

/// Nothing is deleted: the stack's templates may name objects in the drop bucket.
pub async fn forget(cx: &Reader<'_>, state: &mut TargetState) -> Result<()> {
    let target = cx.target;
    if !is_known(state) {
        return Err(not_found(target));
    }
    require_no_deployment(cx, state)?;
    let is_busy = state.activity != Activity::Idle || state.has_spacers_to_make();
    if is_busy || state.record.unsettled.is_some() {
        let why = match state.record.settle_error.as_ref().filter(|_| !is_busy) {
            Some(failure) => format!("its settle has failed: {failure}"),
            None => "its settle has not ended; run the command again once it has".to_owned(),
        };
        return Err(Error::refused(
            ErrorCode::Unsettled,
            format!("{target} cannot be forgotten yet, because {why}"),
        ));
    }
    if !intake::pending_drops(cx, state).await?.is_empty() || state.queued_rollback.is_some() {
        let message = format!(
            "a drop or rollback is queued for {target}; `hotdrop cancel {target}` withdraws it"
        );
        return Err(Error::refused(ErrorCode::Busy, message));
    }
    state.forget(cx.listing().await?.iter().map(|entry| entry.version.clone()).collect());
    Ok(())
}
