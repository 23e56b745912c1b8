//! Carries out a run of direct calls, one stage at a time. Each stage is safe to repeat.

mod alias;
mod analysis;
mod attempt;
mod canary;
mod first_move;
mod function;
mod layer;
mod lifecycle;
mod prepare;
mod probe;
mod probe_report;
mod proof;
mod provisioning;
mod publish;
pub mod resources;
mod running_code;
pub mod update;

use hotdrop_protocol::{
    ErrorCode,
    report::{Failure, State},
};
use hotdrop_store::swap::{FirstMove, SwapKind, SwapRun, SwapStage, Wave};

use self::attempt::Attempt;
pub use self::{
    attempt::Outcome,
    canary::{is_canary_due, note_skipped_canary, uses_canary, warn_of_skipped_canary},
    first_move::is_possible as can_move_first,
    prepare::{Obstacle, Prepared, prepare, prepare_deployment},
    probe::{Subject, newest_alias, probe_all},
    update::{
        ALIAS_TARGET, CODE, DELETED, Difference, ENVIRONMENT, LAYERS, TAGS, same_content,
        variables_of,
    },
};
use crate::{
    Result,
    context::{Reader, Writer},
    flow::Flow,
};

/// Works on the run's stage. The caller saves the run before the next one.
pub async fn advance(cx: &Writer<'_>, run: &mut SwapRun) -> Result<Flow> {
    let attempt = Attempt::at(cx, run);
    let moves_first = run.first_move == FirstMove::Due && run.failure.is_none();
    let outcome = match run.stage {
        _ if moves_first => first_move::make(attempt, run).await?,
        _ if run.is_at_gate() => return Ok(Flow::Rest),
        SwapStage::Layers => layer::publish_all(attempt, run).await?,
        SwapStage::Functions => function::update_all(attempt, run).await?,
        SwapStage::Resources => resources::update_wave(attempt, run, Wave::Prepare).await?,
        SwapStage::Probes => probe_all(cx, probe::subjects(run), run.stage_since).await,
        SwapStage::Shift(step) => canary::shift(attempt, run, step).await?,
        SwapStage::Bake(_) => canary::bake(attempt, run).await,
        SwapStage::Aliases => match alias::move_all(attempt, run, None).await? {
            Outcome::Done => resources::update_wave(attempt, run, Wave::Expose).await?,
            outcome => first_move::unless_version_is_gone(attempt, run, outcome).await?,
        },
        SwapStage::Proof => proof::watch(attempt, run).await?,
        SwapStage::HandOver => proof::hand_over(attempt, run).await?,
        SwapStage::Provisioning if run.kind == SwapKind::Deploy => {
            provisioning::await_all(attempt, run).await?
        }
        SwapStage::Provisioning => provisioning::await_moved(attempt, run).await?,
        SwapStage::UndoAliases => match resources::undo_wave(attempt, run, Wave::Expose).await? {
            Outcome::Done => alias::undo_all(attempt, run).await?,
            outcome => outcome,
        },
        SwapStage::UndoResources => resources::undo_wave(attempt, run, Wave::Prepare).await?,
        SwapStage::UndoFunctions => match function::undo_all(attempt, run).await? {
            Outcome::Done => provisioning::await_moved(attempt, run).await?,
            outcome => outcome,
        },
        SwapStage::Done | SwapStage::Undone => return Ok(Flow::Again),
    };
    cx.forget_view();
    match outcome {
        Outcome::Pending(delay) => {
            run.failing_since = None;
            return Ok(Flow::Wait(delay));
        }
        Outcome::Retry(delay) => {
            run.failing_since.get_or_insert(cx.now());
            return Ok(Flow::Wait(delay));
        }
        Outcome::Announced => {}
        Outcome::Failed(failure) => run.begin_undo(failure, cx.now()),
        Outcome::Done if moves_first => {
            run.first_move = FirstMove::Made;
            run.enter(run.stage, cx.now());
        }
        Outcome::Done => run.enter(following(cx, run, run.stage), cx.now()),
    }
    Ok(Flow::Again)
}

/// The next stage that has something to do, so that no journal write is spent on an empty one.
pub fn following(cx: &Reader<'_>, run: &SwapRun, stage: SwapStage) -> SwapStage {
    let canary_steps = canary::step_count(run);
    let next = match stage {
        SwapStage::Layers => SwapStage::Functions,
        SwapStage::Functions if run.kind == SwapKind::Decoy => SwapStage::UndoFunctions,
        SwapStage::Functions => SwapStage::Resources,
        SwapStage::Resources => SwapStage::Probes,
        SwapStage::Probes if canary_steps > 0 => SwapStage::Shift(0),
        SwapStage::Shift(step) => SwapStage::Bake(step),
        SwapStage::Bake(step) if step + 1 < canary_steps => SwapStage::Shift(step + 1),
        SwapStage::Probes | SwapStage::Bake(_) => SwapStage::Aliases,
        SwapStage::Aliases if proof::is_needed(cx, run) => SwapStage::Proof,
        SwapStage::Proof => SwapStage::HandOver,
        SwapStage::Aliases | SwapStage::HandOver => SwapStage::Provisioning,
        SwapStage::Provisioning | SwapStage::Done => SwapStage::Done,
        SwapStage::UndoAliases => SwapStage::UndoResources,
        // Resources are undone before functions, while the provider that changed a resource still
        // runs the code that did so.
        SwapStage::UndoResources => SwapStage::UndoFunctions,
        SwapStage::UndoFunctions | SwapStage::Undone => SwapStage::Undone,
    };
    let has_wave = |wave| run.resources.iter().any(|step| step.wave == wave);
    let idle = match next {
        SwapStage::Functions => run.functions.iter().all(|step| step.progress.finished),
        SwapStage::Probes => {
            run.kind != SwapKind::Deploy
                || !probe::subjects(run)
                    .iter()
                    .any(|subject| probe::probe_of(cx, subject.path).is_some())
        }
        SwapStage::Resources | SwapStage::UndoResources => !has_wave(Wave::Prepare),
        SwapStage::Aliases => run.aliases.is_empty() && !has_wave(Wave::Expose),
        SwapStage::Provisioning => run.aliases.is_empty(),
        _ => false,
    };
    if idle { following(cx, run, next) } else { next }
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
            let message = cause.followed_by(&format!(
                "Undoing it failed too: {stuck}. Fix that, then run `hotdrop drift --repair <target>`"
            ));
            (State::NeedsAttention, Failure::new(ErrorCode::RollbackFailed, message))
        }
        None if cause.code == ErrorCode::Superseded => (State::Superseded, cause),
        None => (State::RolledBack, cause),
    }
}
