//! Hands each kind of work to the module that does it, and ends that work if an error says so.

use std::ops::ControlFlow;

use hotdrop_protocol::{
    command::Wake,
    report::{Failure, State},
};
use hotdrop_store::{
    activity::Activity, deployment::Deployment, operation::StackOperation, record::Record,
    state::TargetState, swap::SwapStage,
};

use super::{
    errors::{Handling, Stakes, explain_error, handling_of},
    go_ahead::go_ahead,
    wake::Request,
};
use crate::{
    Error, Result, actions, apps, change_set, cleanup,
    context::{Reader, Writer},
    deployment, divergence, drift,
    flow::Flow,
    follow, hotswap, intake, membership,
    next::Work,
    settle,
};

pub async fn perform(
    cx: &Writer<'_>,
    state: &mut TargetState,
    work: Work,
    tick: &mut Option<Wake>,
    request: Request<'_>,
) -> Result<Flow> {
    let failing_for = request.failing_for(cx);
    let stakes = stakes_of(work, &state.activity);
    let error = match attempt(cx, state, work, tick, request).await {
        Err(error) => error,
        flow => return flow,
    };
    let ending = if matches!(error, Error::Refused(_)) { State::Rejected } else { State::Failed };
    match handling_of(&error, stakes, failing_for) {
        Handling::Fail => fail(cx, state, work, ending, explain_error(cx, &error)).await,
        Handling::Retry | Handling::Stall => Err(error),
    }
}

async fn attempt(
    cx: &Writer<'_>,
    state: &mut TargetState,
    work: Work,
    tick: &mut Option<Wake>,
    request: Request<'_>,
) -> Result<Flow> {
    match work {
        Work::Steer => return Box::pin(apps::advance(cx, state)).await,
        Work::FollowApp | Work::JoinApp => {
            let may_join = work == Work::JoinApp;
            return Box::pin(membership::follow(cx, state, request.invitation, may_join)).await;
        }
        Work::Continue => {
            return continue_activity(cx, &mut state.record, &mut state.activity).await;
        }
        Work::GoAhead => return go_ahead(cx, state).await,
        Work::FollowRollback => {
            return Ok(Flow::after(divergence::follow_rollback(cx, &mut state.record).await?));
        }
        Work::FollowStack => return follow::follow_stack(cx, state).await,
        Work::BeginRollback => return actions::begin_queued_rollback(cx, state).await,
        Work::TakeDrops => return intake::take_drops(cx, state).await,
        Work::CheckDrift => return drift::reconcile(cx, &mut state.record, tick.take()).await,
        Work::CleanUp => return cleanup::clean_up(cx, &mut state.record, &state.consumed).await,
        Work::DeleteGarbage => cleanup::collect_garbage(cx, &mut state.record).await?,
        Work::BeginSettle => settle::begin(state, cx.now()),
        Work::BeginSpacers => {
            let occasion = state.next_deployment_id();
            if let Some(run) = divergence::spacer_run(cx, &mut state.record, &occasion).await? {
                state.activity.begin_spacing(run);
            }
        }
        Work::Look | Work::Pause(_) => {}
    }
    Ok(Flow::Again)
}

async fn continue_activity(
    cx: &Writer<'_>,
    record: &mut Record,
    activity: &mut Activity,
) -> Result<Flow> {
    let mut flow = Flow::Again;
    let has_hotswap_beside =
        activity.is_housekeeping() && activity.deployment().and_then(Deployment::run).is_some();
    match activity {
        Activity::Idle => return Ok(Flow::Rest),
        Activity::Deploying(deployment) => {
            return deployment::advance(cx, record, deployment, None).await;
        }
        Activity::Spacing { .. } | Activity::Repairing { .. } if has_hotswap_beside => {
            return Ok(Flow::Rest);
        }
        Activity::Settling { settle, waiting } => {
            let run = waiting.as_deref().and_then(Deployment::run);
            match Box::pin(settle::advance(cx, record, settle, run)).await? {
                ControlFlow::Continue(flow) => return Ok(flow),
                ControlFlow::Break(after) => flow = after,
            }
        }
        // Waiting minutes for Lambda to provision would leave the settle's other aliases unwatched.
        Activity::Repairing { run, interrupted }
            if run.stage == SwapStage::Provisioning
                && interrupted.settle().is_some_and(StackOperation::is_executed) =>
        {
            run.enter(SwapStage::Done, cx.now());
            return Ok(Flow::Again);
        }
        Activity::Spacing { run, .. } | Activity::Repairing { run, .. } if !run.is_over() => {
            return hotswap::advance(cx, run).await;
        }
        Activity::Spacing { run, .. } => divergence::end_spacers(cx, record, run).await?,
        Activity::Repairing { run, interrupted } => match interrupted.operation().cloned() {
            // What it wrote is not the live release's, so none of it goes on record.
            Some(mut operation)
                if change_set::is_writing_ahead(&operation) && !interrupted.awaits_approval() =>
            {
                change_set::end_writing_ahead(&mut operation, run, cx.now());
                interrupted.update_operation(operation)?;
            }
            _ => {
                if let Some(failure) = divergence::record_repair(cx, record, run).await? {
                    tracing::warn!(error = failure.message, "a repair failed");
                    interrupted
                        .deployment_mut()
                        .map_or(Ok(()), |one| deployment::note_failed_repair(one, &failure))?;
                }
            }
        },
    }
    activity.resume();
    Ok(flow)
}

fn stakes_of(work: Work, activity: &Activity) -> Stakes {
    match (work, activity) {
        (Work::BeginSpacers | Work::CheckDrift | Work::CleanUp, _) => Stakes::Nothing,
        (Work::Continue, Activity::Deploying(one)) if deployment::can_fail(one) => {
            Stakes::CleanFailure
        }
        (Work::Continue, Activity::Settling { settle, .. }) if change_set::can_fail(settle) => {
            Stakes::CleanFailure
        }
        (Work::BeginRollback, Activity::Idle) => Stakes::CleanFailure,
        _ => Stakes::HalfDone,
    }
}

async fn fail(
    cx: &Reader<'_>,
    state: &mut TargetState,
    work: Work,
    ending: State,
    failure: Failure,
) -> Result<Flow> {
    match (work, &mut state.activity) {
        (Work::Continue, Activity::Deploying(deployment)) => {
            return deployment::fail(cx, &mut state.record, deployment, ending, failure).await;
        }
        (Work::Continue, Activity::Settling { settle, .. }) => {
            change_set::fail(settle, failure, cx.now())
        }
        (Work::BeginRollback, _) => {
            actions::withdraw_rollback(state, ending, &failure, cx.now());
        }
        // Housekeeping is tried again when it is next due.
        _ => {
            tracing::warn!(?work, error = failure.message, "housekeeping was cut short");
            match work {
                Work::CheckDrift => state.record.drift.incomplete = Some(failure.message),
                Work::CleanUp => state.record.cleanup_due = false,
                _ => {}
            }
            return Ok(Flow::Rest);
        }
    }
    Ok(Flow::Again)
}
