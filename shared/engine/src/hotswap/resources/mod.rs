//! Hotswaps of every type of resource but Lambda's own. A type is a module, and an arm in `with_type`.

mod api_document;
mod bucket_deployment;
mod cloud_control;
mod order;
mod provider;
mod state_machine;

use std::{sync::Arc, time::Duration};

use hotdrop_plan::{ResourceUpdate, Timing, Wanted};
use hotdrop_protocol::{ErrorCode, report::Failure};
use hotdrop_store::swap::{Output, ResourceStep, SwapKind, SwapRun, Wave};
use hotdrop_waiters::{Pace, Verdict};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

pub use self::cloud_control::{created_by, delete_created};
use self::{
    api_document::Document,
    bucket_deployment::BucketDeployment,
    cloud_control::{Creating, Patching},
    order::{Direction, EarlierOutputs, in_order},
    provider::ProviderResource,
    state_machine::StateMachine,
};
use super::attempt::{Attempt, Outcome};
use crate::{
    Error, Result,
    context::{Reader, Writer},
};

/// CloudFormation waits this long for an ECS service.
const LONGEST_UPDATE: Duration = Duration::from_secs(3 * 3600);

/// What `advance` answers when its progress must be in the journal before it makes its call.
const JOURNAL_FIRST: Verdict<Output> = Verdict::Pending(Pace::Fast);
const UNDER_WAY: Verdict<Output> = Verdict::Pending(Pace::Steady);

/// How one type of resource is read and changed.
pub trait Swappable {
    /// The state that a resource is to reach.
    type Want;

    /// What an update must remember between two looks. It is kept in the journal.
    type Progress: Default + Serialize + DeserializeOwned;

    /// What an undo would apply. An error sends the release by change set, unless a retry can help.
    async fn undo_of(cx: &Reader<'_>, update: &ResourceUpdate, want: &Self::Want)
    -> Result<Wanted>;

    /// The properties in which the resource differs from what is wanted.
    async fn drift(cx: &Reader<'_>, id: &str, want: &Self::Want) -> Result<Vec<String>>;

    /// Whether a repair has to write it. That is so too where a difference could not be seen.
    async fn may_differ(cx: &Reader<'_>, id: &str, want: &Self::Want) -> Result<bool> {
        Ok(!Self::drift(cx, id, want).await?.is_empty())
    }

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
    pub path: &'a str,
    pub id: &'a str,
    pub want: &'a Want,
    pub purpose: Purpose,
    /// A worker was lost, so a call may have been made that the progress does not show.
    pub is_uncertain: bool,
    /// What the steps that have finished gave, by their paths.
    pub earlier: &'a EarlierOutputs,
    /// What the live release has, where the planner has said so.
    pub former: Option<&'a Wanted>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Deploy,
    /// A repair trusts no record of the resource's state.
    Repair,
    Undo,
}

/// Has the release undone, and then deployed by change set.
fn needs_change_set(reason: impl Into<String>) -> Error {
    Error::refused(ErrorCode::NeedsChangeSet, reason)
}

fn former_of(update: &ResourceUpdate) -> Result<Wanted> {
    update.former.clone().ok_or(Error::Inconsistent("a step lacks the live release's value"))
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
            Wanted::Patch($want) => {
                type $type = Patching;
                $body
            }
            Wanted::Creation($want) => {
                type $type = Creating;
                $body
            }
            Wanted::ApiDocument($want) => {
                type $type = Document;
                $body
            }
            Wanted::BucketDeployment($want) => {
                type $type = BucketDeployment;
                $body
            }
        }
    };
}

pub async fn drift(cx: &Reader<'_>, id: &str, wanted: &Wanted) -> Result<Vec<String>> {
    with_type!(wanted, |Type, want| Type::drift(cx, id, want).await)
}

/// `None` for a repair that has nothing to do.
pub async fn prepare_step(
    cx: &Reader<'_>,
    kind: SwapKind,
    update: &ResourceUpdate,
) -> Result<Option<ResourceStep>> {
    let (id, wanted) = (&update.physical_id, &update.wanted);
    let step = |undo| ResourceStep {
        update: update.clone(),
        wave: if wanted.timing() == Timing::AfterProbes { Wave::Expose } else { Wave::Prepare },
        undo,
        sent: false,
        finished: false,
        progress: None,
        output: Output::new(),
        failure: None,
    };
    if kind == SwapKind::Repair {
        // A resource that cannot be read may have drifted, so its update is tried and can say why not.
        let drifted = with_type!(wanted, |Type, want| Type::may_differ(cx, id, want).await);
        let drifted = drifted.or_else(|error| cx.failure_unless_retryable(error).map(|_| true))?;
        return Ok(drifted.then(|| step(None)));
    }
    let undo = with_type!(wanted, |Type, want| Box::pin(Type::undo_of(cx, update, want)).await)?;
    Ok(Some(step(Some(undo))))
}

pub async fn update_wave(attempt: Attempt<'_>, run: &mut SwapRun, wave: Wave) -> Result<Outcome> {
    let is_repair = run.kind == SwapKind::Repair;
    let purpose = if is_repair { Purpose::Repair } else { Purpose::Deploy };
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
            verdict = apply(attempt, &mut step, &update.wanted, purpose, &earlier).await;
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
            verdict = apply(attempt, &mut step, &undo, Purpose::Undo, &earlier).await;
            // What refused the change may refuse its undo too, and then nothing is amiss.
            // A type that keeps progress knows more, and judges that itself.
            let id = &step.update.physical_id;
            if verdict.is_err()
                && step.progress.is_none()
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
    attempt: Attempt<'_>,
    step: &mut ResourceStep,
    wanted: &Wanted,
    purpose: Purpose,
    earlier: &EarlierOutputs,
) -> Result<Verdict<Output>> {
    let ResourceUpdate { path, physical_id: id, former, wanted: forward, .. } = &step.update;
    // An undo goes from what the step has wanted.
    let former = if purpose == Purpose::Undo { Some(forward) } else { former.as_ref() };
    let is_uncertain = attempt.uncertain;
    with_type!(wanted, |Type, want| {
        let task = Task { path, id, want, purpose, is_uncertain, earlier, former };
        Box::pin(advance_journalled::<Type>(attempt.cx, task, &mut step.progress)).await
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
        Ok(Verdict::Pending(Pace::Fast)) => Outcome::Announced,
        Ok(Verdict::Pending(_)) => {
            attempt.still_waiting_within(LONGEST_UPDATE, path, "still updating")
        }
        Ok(Verdict::Failed(reason)) => failed(ErrorCode::UpdateFailed, &attempt.cx.scrub(&reason)),
        Err(Error::Cloud(error)) => attempt.after_error(path, &error),
        Err(Error::Refused(failure)) => failed(failure.code, &failure.message),
        Err(error) => return Err(error),
    };
    step.finished = matches!(outcome, Outcome::Done | Outcome::Failed(_));
    Ok(outcome)
}
