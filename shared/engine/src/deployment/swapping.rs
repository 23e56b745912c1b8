//! Takes a deployment through its hotswap, and records how that ends.

use hotdrop_cloud::ErrorKind;
use hotdrop_plan::Swap;
use hotdrop_protocol::{
    ErrorCode,
    report::{Cause, Failure, State},
};
use hotdrop_store::{
    deployment::{Deployment, Goal},
    record::Record,
    swap::{SwapRun, SwapStage},
    transition::Event,
};

use super::{end, go, goal_release, needs_revert, overtaken, revert::revert, stop, succeed};
use crate::{
    Result,
    context::{Reader, Writer},
    divergence,
    flow::Flow,
    hotswap::{self, Obstacle, Prepared},
    release_cache::Loaded,
    releases,
};

/// The inner error is why the functions, as they run, cannot be hotswapped.
pub async fn prepare_swap(
    cx: &Writer<'_>,
    record: &mut Record,
    deployment: &Deployment,
    release: &Loaded,
    swap: &Swap,
) -> Result<std::result::Result<Box<SwapRun>, Obstacle>> {
    let live = releases::load_live(cx, record).await?;
    let mut whole = swap.clone();
    let irreplaceable = divergence::add_code_to_publish(cx, record, &mut whole, release).await?;
    let preparation =
        Box::pin(hotswap::prepare_deployment(cx, &whole, live.as_deref(), &record.aliases));
    let (prepared, stored) = futures::join!(preparation, releases::store_registered(cx));
    stored?;
    let Prepared { mut run, saved_code } = match prepared? {
        Ok(prepared) => prepared,
        Err(obstacle) => return Ok(Err(obstacle)),
    };
    divergence::refuse_foreign_code(cx, &whole, &irreplaceable)?;
    // Going back must be quick, and pins were serving a moment ago.
    if deployment.cause == Cause::Drop && !deployment.goal.is_revert() {
        run.canary.clone_from(&cx.policy.canary);
    }
    divergence::keep_saved_code(record, saved_code, live.as_deref());
    divergence::note_touched(record, swap);
    divergence::note_written(record, &run);
    Ok(Ok(Box::new(run)))
}

pub async fn continue_swap(
    cx: &Writer<'_>,
    record: &mut Record,
    deployment: &mut Deployment,
    mut run: Box<SwapRun>,
) -> Result<Flow> {
    // What someone else's update has written meanwhile would have been published with ours.
    if run.is_between_waves()
        && cx.stack().await?.is_some_and(|stack| !releases::is_as_recorded(record, &stack))
    {
        return stop(cx, record, deployment, State::Superseded, overtaken()).await;
    }
    let flow = hotswap::advance(cx, &mut run).await?;
    deployment.apply(Event::Swap(run.clone()))?;
    match run.stage {
        SwapStage::Done => complete_swap(cx, record, deployment, &run).await,
        SwapStage::Undone => conclude_undo(cx, record, deployment, &mut run).await,
        _ => Ok(flow),
    }
}

async fn complete_swap(
    cx: &Reader<'_>,
    record: &mut Record,
    deployment: &mut Deployment,
    run: &SwapRun,
) -> Result<Flow> {
    let release = goal_release(cx, record, deployment).await?;
    divergence::note_functions_past_their_version(cx, record, run).await?;
    divergence::record_swapped(record, run, &release);
    divergence::remember_aliases(record, run);
    record.replacing = false;
    record.divergence.retain_unrepaired(|_| false);
    divergence::go_live_unsettled(cx, record, &release, &deployment.id);
    divergence::retry_settle(record);
    succeed(deployment)
}

async fn conclude_undo(
    cx: &Reader<'_>,
    record: &mut Record,
    deployment: &mut Deployment,
    run: &mut SwapRun,
) -> Result<Flow> {
    divergence::remember_aliases(record, run);
    if releases::has_update_to_follow(cx, record).await? {
        divergence::record_crossed(record, run);
    } else {
        divergence::record_undone(record, run);
    }
    let (state, failure) = hotswap::outcome_of_undo(run);
    if state == State::RolledBack && failure.code == ErrorCode::NeedsChangeSet {
        deployment.learnt.needs_change_set = Some(failure.message);
        return go(deployment, Event::Replan);
    }
    if cx.rules.needs_proof && run.aliases.iter().any(|alias| alias.sent) {
        // The broken build may have lost events. Failing this, the schedule finds them.
        let _ = cx.wake_every_target().await;
    }
    if needs_revert(record, deployment) {
        return revert(cx, record, deployment, failure).await;
    }
    end(deployment, state, failure)
}

pub async fn delete_function(
    cx: &Writer<'_>,
    record: &mut Record,
    deployment: &mut Deployment,
) -> Result<Flow> {
    let deleted = cx.change_functions().await?.delete(cx.target.name()).await;
    cx.forget_view();
    if let Some(error) = deleted.err().filter(|error| error.kind != ErrorKind::NotFound) {
        let failure = Failure::new(
            ErrorCode::UpdateFailed,
            cx.failure_unless_retryable(error.into())?.message,
        );
        return end(deployment, State::Failed, failure);
    }
    if deployment.goal == Goal::Destroy {
        record.forget();
        return succeed(deployment);
    }
    record.replacing = true;
    record.divergence.set_stand_ins([]);
    record.managed_versions.clear();
    go(deployment, Event::Replan)
}
