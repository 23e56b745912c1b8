//! Takes one function through its update, or back.

use std::{
    sync::atomic::{AtomicBool, Ordering},
    time::Duration,
};

use hotdrop_cloud::{
    CloudError, ErrorKind,
    functions::{Function, Functions},
};
use hotdrop_protocol::{
    ErrorCode,
    function::{CodeSource, Setting},
    report::Failure,
};
use hotdrop_store::swap::{FunctionStep, Progress, SwapKind, SwapRun, Update};
use hotdrop_waiters::{Pace, Verdict, function as condition, poll};
use tokio::time::sleep;

use super::{
    attempt::{Attempt, Outcome, in_parallel},
    lifecycle,
    prepare::observe,
    publish, update,
};
use crate::{Result, context::PATIENCE};

/// How often a call that met another change is made again at once, before a wake-up is waited for.
const RACES: u32 = 3;

/// An update takes about a second. Looking sooner would spend the reads that other targets need.
const FIRST_LOOK: Duration = Duration::from_millis(400);

/// How Lambda refuses new code, and new layers, that make a function too large.
const TOO_LARGE: [&str; 2] = ["Unzipped size must be smaller", "combined with layers exceeds"];

/// One call. Lambda takes the next only once the last has ended.
#[derive(Clone, Debug, PartialEq, Eq)]
enum Part {
    Create,
    Setting(Setting),
    Settings(Vec<Setting>),
    Code,
    Untag,
    Tag,
    Publish,
}

/// Settings go before code, and both before the version that freezes them. An undo runs the other way.
fn parts(update: &Update, undoing: bool, publish: bool) -> Vec<Part> {
    let (separate, shared): (Vec<_>, Vec<_>) =
        update.settings.iter().cloned().partition(Setting::has_separate_call);
    let mut parts: Vec<_> = separate.into_iter().map(Part::Setting).collect();
    parts.extend((!shared.is_empty()).then_some(Part::Settings(shared)));
    parts.extend(update.code.as_ref().map(|_| Part::Code));
    if undoing {
        parts.reverse();
    }
    parts.extend((!update.remove_tags.is_empty()).then_some(Part::Untag));
    parts.extend((!update.set_tags.is_empty()).then_some(Part::Tag));
    parts.extend((publish && !undoing).then_some(Part::Publish));
    parts
}

/// What `CreateFunction` cannot take follows it.
fn parts_of_creation(update: &Update, publish: bool) -> Vec<Part> {
    let settings = update.settings.iter().filter(|setting| setting.has_separate_call()).cloned();
    [Part::Create]
        .into_iter()
        .chain(settings.map(Part::Setting))
        .chain(publish.then_some(Part::Publish))
        .collect()
}

pub async fn update_all(attempt: Attempt<'_>, run: &mut SwapRun) -> Result<Outcome> {
    let all_or_nothing = run.kind == SwapKind::Deploy;
    let doomed = &AtomicBool::new(false);
    let waiting = run.functions.iter_mut().filter(|step| !step.progress.finished);
    let updates = waiting.map(|step| async move {
        let outcome =
            FunctionUpdate { attempt, step: &mut *step, undoing: false }.run(doomed).await?;
        Ok(match outcome {
            Outcome::Failed(_) if all_or_nothing => {
                doomed.store(true, Ordering::Relaxed);
                outcome
            }
            outcome => give_up_on_failure(step, outcome),
        })
    });
    in_parallel(updates.collect()).await
}

pub async fn undo_all(attempt: Attempt<'_>, run: &mut SwapRun) -> Result<Outcome> {
    let touched =
        |step: &&mut FunctionStep| !step.progress.finished && (step.sent || attempt.uncertain);
    let begun = if run.kind == SwapKind::Deploy { run.begun } else { None };
    let undos = run.functions.iter_mut().filter(touched).map(|step| async move {
        let outcome = undo(attempt, step).await?;
        if outcome == Outcome::Done
            && let Some(begun) = begun
        {
            publish::find_unrecorded(attempt, step, begun).await?;
        }
        Ok(outcome)
    });
    in_parallel(undos.collect()).await
}

/// The undo is sent even where it looks needless. That changes the revision, so any late call of a
/// dead worker fails.
async fn undo(attempt: Attempt<'_>, step: &mut FunctionStep) -> Result<Outcome> {
    if step.creates {
        let outcome = lifecycle::undo_create(attempt, step).await?;
        return Ok(give_up_on_failure(step, outcome));
    }
    let mut outcome = FunctionUpdate { attempt, step: &mut *step, undoing: true }
        .run(&AtomicBool::new(false))
        .await?;
    if matches!(outcome, Outcome::Failed(_)) {
        // What refused the change may refuse its undo too, and then nothing is amiss.
        let live = observe(attempt.cx, &step.name, &step.undo.settings).await?;
        if live.is_some_and(|live| update::lacking(step.undo.clone(), &live) == Update::default()) {
            step.progress.finished = true;
            outcome = Outcome::Done;
        }
    }
    Ok(give_up_on_failure(step, outcome))
}

fn give_up_on_failure(step: &mut FunctionStep, outcome: Outcome) -> Outcome {
    step.progress.finished |= matches!(outcome, Outcome::Failed(_));
    outcome.kept_in(&mut step.failure)
}

struct FunctionUpdate<'a> {
    attempt: Attempt<'a>,
    step: &'a mut FunctionStep,
    undoing: bool,
}

impl FunctionUpdate<'_> {
    fn update(&self) -> &Update {
        if self.undoing { &self.step.undo } else { &self.step.forward }
    }

    fn failed(&self, code: ErrorCode, reason: &str) -> Outcome {
        Outcome::Failed(Failure::new(code, format!("{}: {reason}", self.step.path)))
    }

    async fn run(mut self, doomed: &AtomicBool) -> Result<Outcome> {
        let cx = self.attempt.cx;
        let publish = self.step.publish.is_some();
        let parts = match self.step.creates {
            true => parts_of_creation(self.update(), publish),
            false => parts(self.update(), self.undoing, publish),
        };
        if self.step.creates && self.step.progress.parts_sent == 0 {
            match lifecycle::create(self.attempt, self.step).await? {
                Outcome::Done => {}
                outcome => return Ok(outcome),
            }
        }
        let mut revision_before = String::new();
        let (mut races, mut has_made_room) = (0, false);
        // The first call is guarded by the very revision from which its undo was written.
        let is_fresh = !self.undoing && self.step.progress == Progress::default();
        let prepared = cx.prepared().remove(&self.step.name);
        let mut prepared = if is_fresh { prepared.map(condition::idle) } else { None };
        while self.step.progress.awaiting || self.step.progress.parts_sent < parts.len() {
            if doomed.load(Ordering::Relaxed) || cx.time_left().is_zero() {
                return Ok(Outcome::Pending(Duration::ZERO));
            }
            let last =
                self.step.progress.parts_sent.checked_sub(1).and_then(|last| parts.get(last));
            let function = match prepared.take() {
                Some(Verdict::Done(function)) => function,
                _ => match self.wait(last, &revision_before).await {
                    Ok(function) => function,
                    Err(outcome) => return Ok(outcome),
                },
            };
            let Some(part) = parts.get(self.step.progress.parts_sent) else { break };
            let lambda = cx.change_functions().await?;
            self.step.sent = true;
            match self.send(lambda, part, &function).await {
                Ok(awaiting) => {
                    self.step.progress.parts_sent += 1;
                    self.step.progress.awaiting = awaiting;
                    revision_before = function.revision;
                }
                Err(error)
                    if matches!(error.kind, ErrorKind::Conflict | ErrorKind::Stale)
                        && races < RACES =>
                {
                    races += 1;
                }
                Err(error)
                    if TOO_LARGE.iter().any(|words| error.message.contains(words))
                        && !has_made_room =>
                {
                    has_made_room = true;
                    let next = parts.get(self.step.progress.parts_sent + 1);
                    if let Err(error) = self.make_room(lambda, next, &function).await {
                        return Ok(self.attempt.after_error(&self.step.path, &error));
                    }
                }
                Err(error) => return Ok(self.attempt.after_error(&self.step.path, &error)),
            }
        }
        self.step.progress.finished = true;
        Ok(Outcome::Done)
    }

    /// When libraries move from the code to a layer, the new layer may not fit beside the old code,
    /// and nor may the old code in an undo. So the next part is sent early. It is sent again in its
    /// turn, which keeps the journal's count of parts true.
    async fn make_room(
        &self,
        lambda: &dyn Functions,
        next: Option<&Part>,
        function: &Function,
    ) -> hotdrop_cloud::Result<()> {
        let (name, revision) = (&self.step.name, &function.revision);
        let lacking = update::lacking(self.update().clone(), function);
        match (next, &lacking.code) {
            (Some(Part::Code), Some(code)) => {
                lambda.update_code(name, code, revision, false).await?;
            }
            (Some(Part::Settings(settings)), _) if !lacking.settings.is_empty() => {
                lambda.update_settings(name, settings, revision).await?;
            }
            _ => return Ok(()),
        }
        sleep(FIRST_LOOK).await;
        Ok(())
    }

    /// Waits until the last part has taken, or else until Lambda would accept the next.
    async fn wait(
        &mut self,
        last: Option<&Part>,
        revision_before: &str,
    ) -> std::result::Result<Function, Outcome> {
        let Attempt { cx, .. } = self.attempt;
        let awaited = if self.step.progress.awaiting { last } else { None };
        let version =
            if awaited == Some(&Part::Publish) { self.step.version.as_ref() } else { None };
        let look = || async {
            let found =
                cx.functions.get(&self.step.name, version.map(|v| v.number.as_str())).await?;
            Ok::<_, CloudError>(match (found, awaited) {
                (None, Some(Part::Create)) => Verdict::Pending(Pace::Fast),
                (None, _) => Verdict::Failed("the function has been deleted".to_owned()),
                (Some(function), None) => condition::idle(function),
                (Some(function), Some(Part::Publish)) => condition::active(function),
                (Some(function), Some(_)) => condition::updated(function, revision_before),
            })
        };
        // An update that an earlier pass has already waited for is slow, so it gets only one look
        // per wake-up.
        let is_resumed =
            awaited.is_some_and(|part| *part != Part::Create) && revision_before.is_empty();
        let is_slow = is_resumed && cx.since(self.attempt.since) >= PATIENCE / 2;
        let patience = if is_slow { Duration::ZERO } else { cx.patience() };
        let wait = async {
            if !is_resumed && matches!(awaited, Some(Part::Settings(_) | Part::Code)) {
                sleep(FIRST_LOOK.min(patience)).await;
            }
            poll(patience.saturating_sub(FIRST_LOOK), look).await
        };
        let function = match cx.unless_giving_way(wait).await {
            Ok(Verdict::Done(function)) => function,
            Ok(Verdict::Failed(reason)) => {
                return Err(self.failed(ErrorCode::UpdateFailed, &cx.scrub(&reason)));
            }
            Ok(Verdict::Pending(_)) => {
                return Err(self.attempt.still_waiting(&self.step.path, "still updating"));
            }
            Err(error) => return Err(self.attempt.after_error(&self.step.path, &error)),
        };
        if awaited == Some(&Part::Code) && !self.runs_what_was_sent(&function) {
            let reason = "its code is not the planned code, so its artifact or its code was changed during the deployment";
            return Err(self.failed(ErrorCode::ConcurrentChange, reason));
        }
        self.step.progress.awaiting = false;
        Ok(function)
    }

    fn runs_what_was_sent(&self, function: &Function) -> bool {
        let zip =
            self.update().code.as_ref().filter(|code| matches!(code.source, CodeSource::Object(_)));
        let planned = zip.and_then(|code| code.sha256.as_ref());
        [planned, self.step.code_sha256.as_ref()]
            .into_iter()
            .flatten()
            .all(|hash| *hash == function.code_sha256)
    }

    /// Answers whether the call only started something.
    async fn send(
        &mut self,
        lambda: &dyn Functions,
        part: &Part,
        function: &Function,
    ) -> hotdrop_cloud::Result<bool> {
        let (name, update) = (&self.step.name, self.update());
        match (part, &update.code) {
            (Part::Setting(setting), _) => lambda.put_setting(name, setting).await?,
            (Part::Settings(settings), _) => {
                lambda.update_settings(name, settings, &function.revision).await?
            }
            (Part::Code, Some(code)) if !self.undoing && publish::can_join_update(self.step) => {
                let code = code.clone();
                publish::with_update(self.attempt, lambda, self.step, &code, function).await?;
            }
            (Part::Code, Some(code)) => {
                let updated = lambda.update_code(name, code, &function.revision, false).await?;
                self.step.code_sha256 = update::hash_in_reply(code, &updated);
            }
            (Part::Code, None) | (Part::Create, _) => {}
            (Part::Untag, _) => {
                lambda.untag(&function.arn, &Vec::from_iter(update.remove_tags.clone())).await?
            }
            (Part::Tag, _) => lambda.tag(&function.arn, &update.set_tags).await?,
            (Part::Publish, _) if self.step.version.is_some() => return Ok(true),
            (Part::Publish, _) => {
                return publish::alone(self.attempt, lambda, self.step, function).await;
            }
        }
        Ok(matches!(part, Part::Settings(_) | Part::Code))
    }
}
