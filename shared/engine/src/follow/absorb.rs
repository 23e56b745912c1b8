//! Makes what someone else has deployed the live release.

use std::{collections::BTreeSet, mem::take};

use hotdrop_cloud::stacks::Stack;
use hotdrop_plan::masked;
use hotdrop_protocol::{
    ErrorCode, ResourcePath, Secret,
    release::PinOrigin,
    report::{Cause, DeploymentReport, Failure, State},
};
use hotdrop_store::{
    deployment::{Deployment, Goal},
    record::{Record, StackRecord},
    state::TargetState,
};
use hotdrop_waiters::stack::StackCondition;
use jiff::Timestamp;

use crate::{
    Error, Result,
    context::Reader,
    deployment, divergence,
    flow::Flow,
    intake,
    loaded::Loaded,
    releases::{self, Sources},
};

/// Takes in an update that has ended.
pub async fn absorb(cx: &Reader<'_>, state: &mut TargetState, stack: &Stack) -> Result<Flow> {
    let record = &mut state.record;
    let template_hash = |record: &Record| record.stack.as_ref()?.template_hash.clone();
    let hash_before = template_hash(record);
    let template = divergence::survey(cx, record, stack).await?;
    let recorded = releases::load_recorded(cx, record).await?;
    let known = if hash_before == template_hash(record) { recorded.as_deref() } else { None };
    let is_as_base = match known {
        Some(known) => releases::has_nested_templates_of(cx, record, known).await?,
        None => false,
    };
    if is_as_base && known.is_some_and(|known| has_same_values(known, stack)) {
        let repair = divergence::catch_up(cx, record, None, None, BTreeSet::new()).await?;
        absorb_unseen_change(cx, record, stack).await?;
        return Ok(Flow::after(repair));
    }

    tracing::info!("someone else has updated the stack");
    let read = match known {
        Some(known) => {
            let sources = Sources { base: Some(known), is_as_base, ..Sources::default() };
            releases::read_release_over(cx, record, known.release.clone(), stack, sources).await
        }
        None => releases::read_release(cx, record, stack, template, recorded.as_deref()).await,
    };
    if let Some(stack) = &mut record.stack {
        stack.is_shared = true;
        if known.is_none() {
            stack.seals.clear();
            stack.files.clear();
        }
    }
    let theirs = match read {
        Ok(theirs) => theirs,
        Err(Error::Refused(failure)) => return give_up_release(cx, state, &failure).await,
        Err(error) => return Err(error),
    };
    let waiting = state.activity.deployment();
    let (repinned, mut spared) = with_live_pins(cx, record, waiting, &theirs).await?;
    // No repin follows, and a rollback is planned from their release, which must then be what runs.
    let is_rollback = waiting
        .is_some_and(|waiting| waiting.cause == Cause::Rollback && !waiting.goal.is_revert());
    if is_rollback {
        spared.clear();
    }
    let theirs = releases::register(cx, record, theirs);
    let repair = divergence::catch_up(cx, record, None, Some(theirs), spared).await?;

    // A deployment that is still being planned was made over the release before this one. The
    // deployer's template may even be why someone had to install the deployer again.
    match waiting.map(|waiting| (waiting.cause, &waiting.goal)) {
        Some((_, Goal::SecondHalf(_) | Goal::Revert { .. }) | (Cause::Unpin, _)) => {
            supersede(state, cx.now())
        }
        // An app's drop is not the member's to take again.
        Some((Cause::Drop, _)) if state.membership.is_some() => supersede(state, cx.now()),
        Some((Cause::Drop | Cause::Repin, _)) => intake::requeue_deployment(state),
        Some((Cause::Rollback | Cause::Destroy | Cause::External, _)) | None => {}
    }
    if repinned.is_some() && state.activity.deployment().is_none() {
        deployment::begin(cx, state, Cause::Repin, repinned);
    }
    Ok(Flow::after(repair))
}

/// Ends the waiting deployment as superseded. It goes straight into the history, so that the same
/// write of the journal can begin the repin.
fn supersede(state: &mut TargetState, now: Timestamp) {
    if let Some(deployment) = state.activity.take_deployment() {
        let error =
            Some(Failure::new(ErrorCode::Superseded, "someone else updated the stack first"));
        state.add_to_history(
            DeploymentReport { state: State::Superseded, error, ..deployment.report() },
            now,
        );
    }
}

/// Forgets the live release when the stack's template cannot be read. The next template then goes
/// by change set, which is always safe.
async fn give_up_release(
    cx: &Reader<'_>,
    state: &mut TargetState,
    failure: &Failure,
) -> Result<Flow> {
    tracing::warn!(error = failure.message, "the stack's template cannot be read");
    let record = &mut state.record;
    let (stack, kept) = (record.stack.take(), take(&mut record.kept));
    record.forget();
    record.stack = stack.map(|stack| StackRecord { release: None, ..stack });
    record.kept = kept;
    match state.activity.deployment_mut() {
        // A revert would now undo what they have deployed.
        Some(waiting) if deployment::is_half_live(waiting) => {
            supersede(state, cx.now());
            Ok(Flow::Again)
        }
        Some(waiting) => {
            deployment::stop(cx, record, waiting, State::Superseded, deployment::overtaken()).await
        }
        None => Ok(Flow::Again),
    }
}

/// Adds the pins that survive another tool's update to that tool's release. Returns the new
/// release, if it differs, and the pinned functions.
async fn with_live_pins(
    cx: &Reader<'_>,
    record: &Record,
    waiting: Option<&Deployment>,
    theirs: &Loaded,
) -> Result<(Option<Loaded>, BTreeSet<ResourcePath>)> {
    let repinning = waiting.filter(|deployment| deployment.cause == Cause::Repin);
    let id = repinning.map_or(record.live.as_ref(), |deployment| deployment.goal.release());
    let Some(live) = releases::load_if_any(cx, record, id).await? else {
        return Ok((None, BTreeSet::new()));
    };
    let mut release = theirs.release.clone();
    let dropped = live.release.pins.iter().filter(|(_, pin)| pin.origin == PinOrigin::Drop);
    release.pins.extend(dropped.map(|(path, pin)| (path.clone(), pin.clone())));
    hotdrop_plan::carry_pins(&mut release, &live.model, &releases::environment_of(cx, record))?;
    if release == theirs.release {
        return Ok((None, BTreeSet::new()));
    }
    let spared = release.pins.keys().cloned().collect();
    Ok((Some(releases::evaluate(cx, record, release)?), spared))
}

/// Takes in a failed update, or one that changed only values that a stack does not show.
async fn absorb_unseen_change(cx: &Reader<'_>, record: &mut Record, stack: &Stack) -> Result<()> {
    let (Some(live), Some(recorded)) =
        (releases::load_live(cx, record).await?, releases::load_recorded(cx, record).await?)
    else {
        return Ok(());
    };
    if StackCondition::of(&stack.status) != StackCondition::Complete {
        return Ok(());
    }
    let mut release = live.release.clone();
    releases::take_resolved_values(&mut release, stack);
    for name in live.model.parameters().into_iter().filter(|p| p.no_echo).map(|p| p.name) {
        if release.parameters.get(&name) == recorded.release.parameters.get(&name) {
            release.parameters.remove(&name);
            release.hidden_parameters.insert(name);
        }
    }
    let amended = releases::register(cx, record, releases::evaluate(cx, record, release)?);
    if live.id == recorded.id && record.unsettled.is_none() {
        divergence::go_live_settled(record, &amended);
    } else {
        divergence::go_live(record, &amended);
    }
    Ok(())
}

/// Whether the stack's tags, and the parameters that it shows, are this release's.
fn has_same_values(loaded: &Loaded, stack: &Stack) -> bool {
    let release = &loaded.release;
    let same = |declared: &hotdrop_plan::ParameterDeclaration| {
        let default = declared.default.clone().map(Secret::from);
        let shown = stack.parameters.get(&declared.name).map(|parameter| parameter.value.expose());
        match (release.parameters.get(&declared.name).or(default.as_ref()), shown) {
            _ if declared.no_echo => true,
            _ if release.hidden_parameters.contains(&declared.name) => {
                shown.is_some_and(masked::may_be_masked)
            }
            (Some(value), Some(shown)) => masked::is_shown_as(value.expose(), shown),
            (value, shown) => value.is_none() && shown.is_none(),
        }
    };
    let has_tag = |(key, value): (&String, &String)| {
        let mut shown = stack.tags.iter();
        shown.any(|shown| masked::is_shown_as(key, shown.0) && masked::is_shown_as(value, shown.1))
    };
    release.tags.len() == stack.tags.len()
        && release.tags.iter().all(has_tag)
        && loaded.model.parameters().iter().all(same)
}
