//! Hotswaps of every type of resource but Lambda's own. A type is a module, and an arm in `with_type`.

mod order;
mod provider;
mod state_machine;

use std::sync::Arc;

use hotdrop_plan::{ResourceUpdate, Wanted};
use hotdrop_protocol::{ErrorCode, report::Failure};
use hotdrop_store::swap::{Output, ResourceStep, SwapKind, SwapRun, Wave};
use hotdrop_waiters::{Pace, Verdict};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

use self::{
    order::{Direction, EarlierOutputs, in_order},
    provider::ProviderResource,
    state_machine::StateMachine,
};
use super::attempt::{Attempt, Outcome};
use crate::{
    Error, Result,
    context::{Reader, Writer},
};

/// How one type of resource is read and changed.
pub trait Swappable {
    /// The state that a resource is to reach.
    type Want;

    /// What an update must remember between two looks. It is kept in the journal.
    type Progress: Default + Serialize + DeserializeOwned;

    const WAVE: Wave;

    /// What an undo would apply. `None` if that cannot be known.
    async fn read(cx: &Reader<'_>, id: &str) -> Result<Option<Wanted>>;

    /// The properties in which the resource differs from what is wanted.
    async fn drift(cx: &Reader<'_>, id: &str, want: &Self::Want) -> Result<Vec<String>>;

    /// Refuses what the plan could not judge yet, and turns out not to be hotswappable.
    async fn confirm(_: &Reader<'_>, _: &ResourceUpdate, _: &Self::Want) -> Result<()> {
        Ok(())
    }

    /// Starts the update, or looks at the one that `progress` describes. It must be safe to repeat.
    async fn advance(
        cx: &Writer<'_>,
        task: Task<'_, Self::Want>,
        progress: &mut Self::Progress,
    ) -> Result<Verdict<Output>>;
}

/// What one resource is asked to become.
pub struct Task<'a, Want> {
    pub id: &'a str,
    pub want: &'a Want,
    /// A repair trusts no record of what the resource is.
    pub is_repair: bool,
    /// What the steps that have finished gave, by their paths.
    #[allow(dead_code, reason = "neither of today's types uses another step's values")]
    pub earlier: &'a EarlierOutputs,
}

/// Evaluates `$body` with `$type` as the [`Swappable`] of a `Wanted`, and `$want` as its content.
macro_rules! with_type {
    ($wanted:expr, |$type:ident, $want:pat_param| $body:expr) => {
        match $wanted {
            Wanted::StateMachineDefinition($want) => {
                type $type = StateMachine;
                $body
            }
            Wanted::ProviderProperties($want) => {
                type $type = ProviderResource;
                $body
            }
        }
    };
}

pub async fn drift(cx: &Reader<'_>, id: &str, wanted: &Wanted) -> Result<Vec<String>> {
    with_type!(wanted, |Type, want| Type::drift(cx, id, want).await)
}

/// `None` for a hotswap that could not be undone, and for a repair that has nothing to do.
pub async fn prepare_step(
    cx: &Reader<'_>,
    kind: SwapKind,
    update: &ResourceUpdate,
) -> Result<Option<ResourceStep>> {
    let (id, wanted) = (&update.physical_id, &update.wanted);
    let step = |undo| ResourceStep {
        update: update.clone(),
        wave: with_type!(wanted, |Type, _| Type::WAVE),
        undo,
        sent: false,
        finished: false,
        progress: None,
        output: Output::new(),
        failure: None,
    };
    if kind == SwapKind::Repair {
        // A resource that cannot be read may have drifted, so its update is tried and can say why not.
        let drifted = drift(cx, id, wanted).await.map(|properties| !properties.is_empty());
        let drifted = drifted.or_else(|error| cx.failure_unless_retryable(error).map(|_| true))?;
        return Ok(drifted.then(|| step(None)));
    }
    let current = with_type!(wanted, |Type, _| Type::read(cx, id).await);
    let current = current.or_else(|error| cx.failure_unless_retryable(error).map(|_| None))?;
    Ok(current.map(|undo| step(Some(undo))))
}

pub async fn update_wave(attempt: Attempt<'_>, run: &mut SwapRun, wave: Wave) -> Result<Outcome> {
    let is_repair = run.kind == SwapKind::Repair;
    let update = |mut step: ResourceStep, earlier: Arc<EarlierOutputs>| async move {
        let (cx, update) = (attempt.cx, step.update.clone());
        let mut verdict = Ok(Verdict::Pending(Pace::Fast));
        if step.progress.is_none() {
            let confirmed =
                with_type!(&update.wanted, |Type, want| Type::confirm(cx, &update, want).await);
            verdict = confirmed.and(verdict);
        }
        if verdict.is_ok() {
            step.sent = true;
            verdict = apply(cx, &mut step, &update.wanted, is_repair, &earlier).await;
        }
        let outcome = conclude(attempt, &mut step, verdict)?;
        let outcome = if is_repair { outcome.kept_in(&mut step.failure) } else { outcome };
        Ok((step, outcome))
    };
    in_order(&mut run.resources, wave, Direction::Forward, update).await
}

pub async fn undo_wave(attempt: Attempt<'_>, run: &mut SwapRun, wave: Wave) -> Result<Outcome> {
    let undo = |mut step: ResourceStep, earlier: Arc<EarlierOutputs>| async move {
        let mut verdict = Ok(Verdict::Done(Output::new()));
        if step.sent || attempt.uncertain {
            let undo = step.undo.clone().ok_or(Error::Inconsistent("a step has no undo"))?;
            verdict = apply(attempt.cx, &mut step, &undo, false, &earlier).await;
            // What refused the change may refuse its undo too, and then nothing is amiss.
            let id = &step.update.physical_id;
            if verdict.is_err()
                && drift(attempt.cx, id, &undo).await.is_ok_and(|found| found.is_empty())
            {
                verdict = Ok(Verdict::Done(Output::new()));
            }
        }
        let outcome = conclude(attempt, &mut step, verdict)?.kept_in(&mut step.failure);
        Ok((step, outcome))
    };
    in_order(&mut run.resources, wave, Direction::Back, undo).await
}

async fn apply(
    cx: &Writer<'_>,
    step: &mut ResourceStep,
    wanted: &Wanted,
    is_repair: bool,
    earlier: &EarlierOutputs,
) -> Result<Verdict<Output>> {
    let (id, journalled) = (step.update.physical_id.as_str(), &mut step.progress);
    with_type!(wanted, |Type, want| {
        advance_journalled::<Type>(cx, Task { id, want, is_repair, earlier }, journalled).await
    })
}

async fn advance_journalled<Type: Swappable>(
    cx: &Writer<'_>,
    task: Task<'_, Type::Want>,
    journalled: &mut Option<Value>,
) -> Result<Verdict<Output>> {
    let unreadable = |_| Error::Inconsistent("a step's progress is not of its type");
    let progress =
        journalled.clone().map(serde_json::from_value).transpose().map_err(unreadable)?;
    let mut progress: Type::Progress = progress.unwrap_or_default();
    let verdict = Type::advance(cx, task, &mut progress).await;
    *journalled =
        Some(serde_json::to_value(progress).map_err(unreadable)?).filter(|json| !json.is_null());
    verdict
}

fn conclude(
    attempt: Attempt<'_>,
    step: &mut ResourceStep,
    verdict: Result<Verdict<Output>>,
) -> Result<Outcome> {
    let path = &step.update.path;
    let failed =
        |code, reason: &str| Outcome::Failed(Failure::new(code, format!("{path}: {reason}")));
    let outcome = match verdict {
        Ok(Verdict::Done(output)) => {
            step.output = output;
            Outcome::Done
        }
        Ok(Verdict::Pending(_)) => attempt.still_waiting(path, "still updating"),
        Ok(Verdict::Failed(reason)) => failed(ErrorCode::UpdateFailed, &attempt.cx.scrub(&reason)),
        Err(Error::Cloud(error)) => attempt.after_error(path, &error),
        Err(Error::Refused(failure)) => failed(failure.code, &failure.message),
        Err(error) => return Err(error),
    };
    step.finished = matches!(outcome, Outcome::Done | Outcome::Failed(_));
    Ok(outcome)
}
