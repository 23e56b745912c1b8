//! Takes a deployment through its phases. Each change of phase is an `Event` of `hotdrop_store::transition`.

mod beside;
mod going_back;
mod operating;
mod planning;
mod protection;
mod revert;
mod swapping;

use std::sync::Arc;

use hotdrop_protocol::{
    DeploymentId, ErrorCode,
    report::{Cause, DeploymentReport, Failure, State},
};
use hotdrop_store::{
    deployment::{Deployment, Goal, Phase},
    operation::OperationStage,
    record::Record,
    state::TargetState,
    transition::Event,
};

use self::{
    operating::{continue_operation, probe_after_change_set},
    planning::choose_route,
    swapping::{continue_swap, delete_function},
};
pub use self::{planning::check_strategy_allows, revert::revert};
use crate::{
    Error, Result, change_set,
    context::{Reader, Writer},
    flow::Flow,
    loaded::Loaded,
    overlap::Housekeeping,
    releases,
};

/// `beside` is the work that it goes ahead of, if there is any.
pub async fn advance(
    cx: &Writer<'_>,
    record: &mut Record,
    deployment: &mut Deployment,
    beside: Option<Housekeeping<'_>>,
) -> Result<Flow> {
    let flow = match deployment.phase().clone() {
        Phase::Planning => Box::pin(choose_route(cx, record, deployment, beside)).await,
        Phase::Swapping(run) => Box::pin(continue_swap(cx, record, deployment, run, beside)).await,
        Phase::Operating(operation) => {
            Box::pin(continue_operation(cx, record, deployment, operation)).await
        }
        Phase::Probing { since } => probe_after_change_set(cx, record, deployment, since).await,
        Phase::Deleting => delete_function(cx, record, deployment).await,
        Phase::AwaitingApproval(_) => Ok(Flow::Rest),
        Phase::Ending { .. } => return Ok(Flow::Again),
    }?;
    protection::set_after_success(cx, record, deployment).await?;
    Ok(flow)
}

/// `release` is `None` for a destroy.
pub fn begin(
    cx: &Reader<'_>,
    state: &mut TargetState,
    cause: Cause,
    release: Option<Loaded>,
) -> DeploymentId {
    let release = release.map(|release| releases::register(cx, &state.record, release).id.clone());
    let report = DeploymentReport { release, ..state.open_report(cause, Vec::new(), cx.now()) };
    let id = report.deployment.clone();
    state.activity.begin_deployment(Deployment::new(report));
    id
}

pub fn go(deployment: &mut Deployment, event: Event) -> Result<Flow> {
    deployment.apply(event)?;
    Ok(Flow::Again)
}

pub fn succeed(deployment: &mut Deployment) -> Result<Flow> {
    go(deployment, Event::End { state: State::Succeeded, failure: None })
}

pub fn end(deployment: &mut Deployment, state: State, failure: Failure) -> Result<Flow> {
    go(deployment, Event::End { state, failure: Some(failure) })
}

pub async fn goal_release(
    cx: &Reader<'_>,
    record: &Record,
    deployment: &Deployment,
) -> Result<Arc<Loaded>> {
    let id = deployment.goal.release().ok_or(Error::Inconsistent("a destroy has no release"))?;
    releases::load(cx, record, id).await
}

pub fn overtaken() -> Failure {
    Failure::new(
        ErrorCode::Superseded,
        "someone else changed the stack before this release went live; drop it again",
    )
}

/// Whether the first half of a release is live, and only a revert can take it back.
pub fn is_half_live(deployment: &Deployment) -> bool {
    matches!(deployment.goal, Goal::SecondHalf(_))
}

/// Whether it has done something that no undo takes back: deleted a function, or deployed a first half.
pub fn needs_revert(record: &Record, deployment: &Deployment) -> bool {
    is_half_live(deployment)
        || (record.replacing && deployment.previous.is_some() && !deployment.goal.is_revert())
}

/// Whether an error that will not pass can simply end the deployment, with nothing left half done.
pub fn can_fail(deployment: &Deployment) -> bool {
    match deployment.phase() {
        Phase::Operating(operation) => change_set::can_fail(operation),
        phase => *phase == Phase::Planning,
    }
}

/// Ends the deployment with a failure. It must be one that [`can_fail`].
pub async fn fail(
    cx: &Reader<'_>,
    record: &mut Record,
    deployment: &mut Deployment,
    state: State,
    failure: Failure,
) -> Result<Flow> {
    match deployment.phase().clone() {
        Phase::Operating(mut operation) => {
            change_set::fail(&mut operation, failure, cx.now());
            go(deployment, Event::Operate(operation))
        }
        _ if needs_revert(record, deployment) => revert(cx, record, deployment, failure).await,
        _ => end(deployment, state, failure),
    }
}

/// Whether a person can still stop it. The others must run to their end to leave the target whole.
pub fn can_stop(record: &Record, deployment: &Deployment) -> bool {
    match deployment.phase() {
        Phase::AwaitingApproval(_) => true,
        _ if record.replacing
            || deployment.goal.is_revert()
            || deployment.goal == Goal::Destroy =>
        {
            false
        }
        Phase::Operating(operation) => {
            !(operation.creates_stack && matches!(operation.stage, OperationStage::Watch { .. }))
        }
        Phase::Planning | Phase::Swapping(_) => true,
        Phase::Probing { .. } => matches!(deployment.goal, Goal::FirstHalf(_)),
        Phase::Deleting | Phase::Ending { .. } => false,
    }
}

/// Ends the deployment as soon as that is safe, undoing what it has changed.
pub async fn stop(
    cx: &Reader<'_>,
    record: &mut Record,
    deployment: &mut Deployment,
    state: State,
    failure: Failure,
) -> Result<Flow> {
    if matches!(
        (&deployment.goal, deployment.phase()),
        (Goal::FirstHalf(_), Phase::Probing { .. })
            | (Goal::SecondHalf(_), Phase::Planning | Phase::AwaitingApproval(None))
    ) {
        return Box::pin(revert(cx, record, deployment, failure)).await;
    }
    go(deployment, Event::Stop { state, failure, now: cx.now() })
}

/// A deployment whose stack operation has ended answers for the repair that follows it.
pub fn note_failed_repair(deployment: &mut Deployment, failure: &Failure) -> Result<()> {
    let stuck = format!(
        "a resource could not be restored to match the live release: {failure}. Fix that, then \
         run `hotdrop drift --repair <target>`"
    );
    let message = match deployment.phase() {
        Phase::Ending { failure: Some(first), .. } => first.followed_by(&format!("Then {stuck}")),
        Phase::Probing { .. } | Phase::Ending { .. } => {
            format!("the stack operation has ended, but {stuck}")
        }
        _ => return Ok(()),
    };
    end(deployment, State::NeedsAttention, Failure::new(ErrorCode::RestoreFailed, message))?;
    Ok(())
}

/// Changes the outcome `rolled_back` to `needs_attention` if an earlier failure has left something
/// unrepaired. `rolled_back` promises that the live release serves, but an undo only puts back what
/// it found.
pub fn note_unrepaired(record: &Record, deployment: &mut Deployment) -> Result<()> {
    let ended = deployment.final_report().filter(|report| report.state == State::RolledBack);
    let cause = ended.and_then(|report| report.error);
    if let Some((cause, path)) = cause.zip(record.divergence.unrepaired().first()) {
        let message = cause.followed_by(&format!(
            "An earlier repair or undo left {path} different from the live release; run `hotdrop \
             drift --repair <target>`, or drop a fixed release"
        ));
        end(deployment, State::NeedsAttention, Failure::new(ErrorCode::RestoreFailed, message))?;
    }
    Ok(())
}
