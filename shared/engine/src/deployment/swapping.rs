//! Takes a deployment through its hotswap, and records how that ends.

use std::collections::BTreeSet;

use futures::future::OptionFuture;
use hotdrop_cloud::ErrorKind;
use hotdrop_plan::Swap;
use hotdrop_protocol::{
    ErrorCode, ResourcePath,
    report::{Cause, Failure, State},
};
use hotdrop_store::{
    deployment::{Deployment, Gate, Goal},
    record::Record,
    swap::{SwapRun, SwapStage, asks_for_another_plan},
    transition::Event,
};

use super::{
    beside, end, go, goal_release, going_back::use_earlier_versions, needs_revert, overtaken,
    revert::revert, stop, succeed,
};
use crate::{
    Result,
    context::{Reader, Writer},
    divergence,
    flow::Flow,
    hotswap::{self, Obstacle, Prepared, uses_canary},
    loaded::Loaded,
    overlap::{Claims, Housekeeping},
    releases,
};

/// One push brings several events. If each of their workers read more functions than this, Lambda
/// would throttle them all.
const READ_WITHOUT_LEASE: usize = 8;

pub enum Hindrance {
    /// The functions, as they run, cannot be hotswapped.
    Obstacle(Obstacle),
    /// Housekeeping has yet to write these.
    Held(BTreeSet<ResourcePath>),
}

/// `claims` are those of the housekeeping that it goes ahead of.
pub async fn prepare_swap(
    cx: &Writer<'_>,
    record: &mut Record,
    deployment: &Deployment,
    release: &Loaded,
    swap: &Swap,
    claims: Option<&Claims<'_>>,
) -> Result<std::result::Result<Box<SwapRun>, Hindrance>> {
    // The deployer's aliases move in an order of their own, so that the old build can take them back.
    let goes_back = deployment.cause == Cause::Rollback && !cx.rules.needs_proof;
    let held = claims.map(|claims| beside::held_parts(record, claims, swap)).unwrap_or_default();
    if !goes_back && !held.is_empty() {
        return Ok(Err(Hindrance::Held(held)));
    }
    if swap.functions.len() > READ_WITHOUT_LEASE {
        cx.hold_lease().await?;
    }
    let live = releases::load_live(cx, record).await?;
    let mut whole = swap.clone();
    let irreplaceable = divergence::add_code_to_publish(cx, record, &mut whole, release).await?;
    let preparation =
        Box::pin(hotswap::prepare_deployment(cx, &whole, live.as_deref(), &record.aliases));
    let earlier =
        goes_back.then(|| Box::pin(divergence::read_earlier_versions(cx, record, release, swap)));
    let (prepared, earlier, stored) =
        futures::join!(preparation, OptionFuture::from(earlier), releases::store_registered(cx));
    stored?;
    let Prepared { mut run, saved_code } = match prepared? {
        Ok(prepared) => prepared,
        Err(obstacle) => return Ok(Err(Hindrance::Obstacle(obstacle))),
    };
    divergence::refuse_foreign_code(cx, &whole, &irreplaceable)?;
    if uses_canary(cx, deployment) {
        run.canary.clone_from(&cx.policy.canary);
    }
    run.holds_exposure = deployment.gate == Gate::Closed;
    divergence::keep_saved_code(record, saved_code, live.as_deref());
    divergence::note_touched(record, swap);
    divergence::note_written(record, &run);
    if let Some(earlier) = earlier {
        use_earlier_versions(cx, record, release, &mut run, earlier?, claims).await?;
    }
    let held = claims.map(|claims| beside::parts_that_hold_a_rollback(cx, record, claims, &run));
    Ok(match held.filter(|held| !held.is_empty()) {
        Some(held) => Err(Hindrance::Held(held)),
        None => Ok(Box::new(run)),
    })
}

pub async fn continue_swap(
    cx: &Writer<'_>,
    record: &mut Record,
    deployment: &mut Deployment,
    mut run: Box<SwapRun>,
    beside: Option<Housekeeping<'_>>,
) -> Result<Flow> {
    let reason_to_undo = match beside {
        _ if !run.is_between_waves() => None,
        Some(work) => beside::reason_to_undo(cx, record, work, &run).await?,
        // What someone else's update has written meanwhile would have been published with ours.
        None => {
            let stack = cx.stack().await?;
            stack.is_some_and(|stack| !releases::is_as_recorded(record, &stack)).then(overtaken)
        }
    };
    if let Some(failure) = reason_to_undo {
        return stop(cx, record, deployment, State::Superseded, failure).await;
    }
    // A probe that is named by a construct path is found only once the release has been loaded.
    // Loading it also makes its secrets known, which an error about an API or a site may quote.
    let has_probes = run.failure.is_none() && !cx.policy.probes.is_empty();
    if has_probes || run.resources.iter().any(|step| step.update.wanted.optional_type().is_some()) {
        goal_release(cx, record, deployment).await?;
    }
    let flow = hotswap::advance(cx, &mut run).await?;
    beside::excuse_overwrite(record, &mut run);
    deployment.apply(Event::Swap(run.clone()))?;
    // A run with no alias to move never stops between its waves, so the check above is made at its
    // end instead.
    if let Some(work) = beside.filter(|_| run.stage == SwapStage::Done && run.aliases.is_empty())
        && let Some(failure) = beside::reason_to_undo(cx, record, work, &run).await?
    {
        return stop(cx, record, deployment, State::Superseded, failure).await;
    }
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
    divergence::record_created(record, run);
    divergence::remember_aliases(record, run);
    record.replacing = false;
    record.divergence.retain_unrepaired(|_| false);
    divergence::go_live_unsettled(cx, record, &release, &deployment.id);
    divergence::note_serving(record, &release);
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
    if state == State::RolledBack && asks_for_another_plan(&failure) {
        if failure.code == ErrorCode::NeedsChangeSet {
            deployment.learnt.needs_change_set = Some(failure.message);
        }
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
