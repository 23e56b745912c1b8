//! Carries out a run of direct calls, one stage at a time. Each stage is safe to repeat.

mod alias;
mod canary;
mod function;
mod layer;
mod lifecycle;
mod prepare;
mod probe;
mod proof;
mod publish;
pub mod resources;
mod running_code;
pub mod update;

use std::time::Duration;

use futures::{StreamExt, TryStreamExt, stream};
use hotdrop_cloud::{CloudError, ErrorKind};
use hotdrop_protocol::{
    ErrorCode,
    report::{Failure, State},
};
use hotdrop_store::{
    deployment::Phase,
    operation::Stage as OperationStage,
    state::TargetState,
    swap::{Kind, Progress, Stage, SwapRun},
};
use jiff::Timestamp;

pub use self::{
    prepare::{prepare, prepare_deployment},
    probe::{Subject, newest_alias, probe_all},
};
use crate::{
    Result,
    context::{Context, PARALLEL},
    deployment::SUPERSEDED,
    pass::Next,
};

/// The longest that a stage may take. A SnapStart snapshot is allowed 26 minutes.
const STAGE_LIMIT: Duration = Duration::from_secs(30 * 60);

/// How long an error that reads like IAM or KMS lag is taken for that.
const LAG_LIMIT: Duration = Duration::from_secs(120);

/// A new function's role is often as new as the function.
const LAG_LIMIT_OF_CREATE: Duration = Duration::from_secs(600);

/// The code of a failure after which the release is planned again, for a change set.
pub const NEEDS_CHANGE_SET: ErrorCode = ErrorCode::NeedsChangeSet;

const RETRY: Duration = Duration::from_secs(2);

#[derive(Debug, PartialEq, Eq)]
pub enum Outcome {
    Done,
    Pending(Duration),
    Failed(Failure),
}

impl Outcome {
    /// Keeps a failure in its step, which lets the other steps go on.
    fn kept_in(self, step_failure: &mut Option<Failure>) -> Self {
        let Self::Failed(failure) = self else { return self };
        *step_failure = Some(failure);
        Self::Done
    }

    /// A failure counts before a wait.
    fn of_all(outcomes: impl IntoIterator<Item = Self>) -> Self {
        outcomes.into_iter().fold(Self::Done, |all, one| match (all, one) {
            (failed @ Self::Failed(_), _) | (_, failed @ Self::Failed(_)) => failed,
            (Self::Pending(one), Self::Pending(other)) => Self::Pending(one.min(other)),
            (Self::Done, outcome) | (outcome, Self::Done) => outcome,
        })
    }
}

/// What the steps of one stage share.
#[derive(Clone, Copy)]
struct Attempt<'a> {
    cx: &'a Context<'a>,
    since: Timestamp,
    uncertain: bool,
    lag_limit: Duration,
}

impl Attempt<'_> {
    fn pause(&self) -> Duration {
        (self.cx.since(self.since) / 8).clamp(RETRY, RETRY * 15)
    }

    fn after_error(&self, path: &str, error: &CloudError) -> Outcome {
        let lagging =
            error.kind == ErrorKind::Lagging && self.cx.since(self.since) < self.lag_limit;
        if (error.may_pass() && self.cx.since(self.since) < STAGE_LIMIT) || lagging {
            tracing::info!(resource = path, %error, "will try again");
            return Outcome::Pending(self.pause());
        }
        Outcome::Failed(Failure::new(
            ErrorCode::UpdateFailed,
            format!("{path}: {}", self.cx.failure_of(error)),
        ))
    }

    fn still_waiting(&self, path: &str, for_what: &str) -> Outcome {
        if self.cx.since(self.since) < STAGE_LIMIT {
            return Outcome::Pending(self.pause());
        }
        let minutes = STAGE_LIMIT.as_secs() / 60;
        Outcome::Failed(Failure::new(
            ErrorCode::Timeout,
            format!("{path}: {for_what} after {minutes} minutes"),
        ))
    }
}

async fn in_parallel(steps: Vec<impl Future<Output = Result<Outcome>>>) -> Result<Outcome> {
    let outcomes: Vec<_> = stream::iter(steps).buffer_unordered(PARALLEL).try_collect().await?;
    Ok(Outcome::of_all(outcomes))
}

/// Works on the run's stage. The caller saves the run before the next one.
pub async fn advance(cx: &Context<'_>, run: &mut SwapRun) -> Result<Next> {
    let lag_limit =
        if run.functions.iter().any(|step| step.creates) { LAG_LIMIT_OF_CREATE } else { LAG_LIMIT };
    let attempt = Attempt { cx, since: run.stage_since, uncertain: run.uncertain, lag_limit };
    let outcome = match run.stage {
        Stage::Layers => layer::publish_all(attempt, run).await?,
        Stage::Functions => function::update_all(attempt, run).await?,
        Stage::Resources => resources::update_all(attempt, run).await?,
        Stage::UndoResources => resources::undo_all(attempt, run).await?,
        Stage::Probes => probe_all(cx, probe::subjects(run), run.stage_since).await,
        Stage::Shift(step) => canary::shift(attempt, run, step).await?,
        Stage::Bake(_) => canary::bake(attempt, run).await,
        Stage::Aliases => alias::move_all(attempt, run, None).await?,
        Stage::Proof => proof::watch(attempt, run).await?,
        Stage::HandOver => proof::hand_over(attempt, run).await?,
        Stage::Provisioning => alias::await_provisioning(attempt, run).await?,
        Stage::UndoAliases => alias::undo_all(attempt, run).await?,
        Stage::UndoFunctions => function::undo_all(attempt, run).await?,
        Stage::Done | Stage::Undone => return Ok(Next::Again),
    };
    match outcome {
        Outcome::Pending(delay) => return Ok(Next::Wait(delay)),
        Outcome::Failed(failure) => begin_undo(run, failure, cx.now()),
        Outcome::Done => enter(run, following(cx, run, run.stage), cx.now()),
    }
    Ok(Next::Again)
}

/// The next stage that has something to do, so that no journal write is spent on an empty one.
fn following(cx: &Context<'_>, run: &SwapRun, stage: Stage) -> Stage {
    let canary_steps = canary::step_count(run);
    let next = match stage {
        Stage::Layers => Stage::Functions,
        Stage::Functions if run.kind == Kind::Decoy => Stage::UndoFunctions,
        Stage::Functions => Stage::Resources,
        Stage::Resources => Stage::Probes,
        Stage::Probes if canary_steps > 0 => Stage::Shift(0),
        Stage::Shift(step) => Stage::Bake(step),
        Stage::Bake(step) if step + 1 < canary_steps => Stage::Shift(step + 1),
        Stage::Probes | Stage::Bake(_) => Stage::Aliases,
        Stage::Aliases if proof::is_needed(cx, run) => Stage::Proof,
        Stage::Proof => Stage::HandOver,
        Stage::Aliases | Stage::HandOver => Stage::Provisioning,
        Stage::Provisioning | Stage::Done => Stage::Done,
        Stage::UndoAliases => Stage::UndoResources,
        // While the provider that made a change still has the code that knows it.
        Stage::UndoResources => Stage::UndoFunctions,
        Stage::UndoFunctions | Stage::Undone => Stage::Undone,
    };
    let idle = match next {
        Stage::Functions => run.functions.is_empty(),
        Stage::Probes => {
            run.kind != Kind::Deploy
                || !probe::subjects(run)
                    .iter()
                    .any(|subject| cx.policy.probes.contains_key(subject.path))
        }
        Stage::Resources | Stage::UndoResources => run.resources.is_empty(),
        Stage::Aliases => run.aliases.is_empty(),
        Stage::Provisioning => run.aliases.is_empty() || run.kind != Kind::Deploy,
        _ => false,
    };
    if idle { following(cx, run, next) } else { next }
}

fn enter(run: &mut SwapRun, stage: Stage, now: Timestamp) {
    if stage == Stage::UndoFunctions {
        for step in &mut run.functions {
            (step.progress, step.failure) = (Progress::default(), None);
        }
    }
    if stage == Stage::UndoResources {
        run.resources.iter_mut().for_each(|step| step.finished = false);
    }
    (run.stage, run.stage_since) = (stage, now);
}

pub fn begin_undo(run: &mut SwapRun, failure: Failure, now: Timestamp) {
    let first_undo = match run.stage {
        Stage::UndoAliases | Stage::UndoResources | Stage::UndoFunctions | Stage::Undone => return,
        Stage::Resources | Stage::Probes if !run.resources.is_empty() => Stage::UndoResources,
        Stage::Layers | Stage::Functions | Stage::Resources | Stage::Probes => Stage::UndoFunctions,
        _ => Stage::UndoAliases,
    };
    run.failure = Some(failure);
    enter(run, first_undo, now);
}

/// The steps of a repair or an undo that did not succeed.
pub fn step_failures(run: &SwapRun) -> impl Iterator<Item = (&str, &Failure)> {
    let functions =
        run.functions.iter().filter_map(|step| Some((step.path.as_str(), step.failure.as_ref()?)));
    let resources = run
        .resources
        .iter()
        .filter_map(|step| Some((step.update.path.as_str(), step.failure.as_ref()?)));
    functions.chain(resources).chain(
        run.aliases.iter().filter_map(|step| Some((step.to.path.as_str(), step.failure.as_ref()?))),
    )
}

pub fn outcome_of_undo(run: &SwapRun) -> (State, Failure) {
    let cause = run
        .failure
        .clone()
        .unwrap_or_else(|| Failure::new(ErrorCode::Internal, "undone without a cause"));
    match step_failures(run).next() {
        Some((_, stuck)) => {
            let message = format!(
                "{cause}. Undoing it failed too: {stuck}. Mend that, then run `hotdrop drift --repair`"
            );
            (State::NeedsAttention, Failure::new(ErrorCode::RollbackFailed, message))
        }
        None if cause.code == SUPERSEDED => (State::Superseded, cause),
        None => (State::RolledBack, cause),
    }
}

/// A worker has gone without recording what it sent last.
pub fn mark_uncertain(state: &mut TargetState) {
    if let Some(Phase::Swapping(run)) =
        state.deployment.as_mut().map(|deployment| &mut deployment.phase)
    {
        run.uncertain = true;
    }
    for run in state.repair.iter_mut().chain(&mut state.spacing) {
        run.uncertain = true;
    }
    if let Some(OperationStage::Decoys(Some(run))) =
        state.operation.as_mut().map(|op| &mut op.stage)
    {
        run.uncertain = true;
    }
}
