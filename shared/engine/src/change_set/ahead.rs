//! Writes, ahead of a change set, what CloudFormation will take to be there already.
//!
//! CloudFormation sends a function only what differs between its two templates, and then makes the
//! new Version from whatever the function holds. That may be someone's edit, or a hotswap that the
//! release takes back. The alias would serve the mixture.

use std::collections::{BTreeMap, BTreeSet};

use hotdrop_cloud::functions::Function;
use hotdrop_plan::{DesiredFunction, FunctionChange, LayerRef, Swap};
use hotdrop_protocol::{ErrorCode, ResourcePath, function::Setting, report::Failure};
use hotdrop_store::{
    operation::{OperationStage, Purpose, StackOperation},
    record::Record,
    swap::{SwapKind, SwapRun},
};
use jiff::Timestamp;

use super::fail;
use crate::{
    Error, Result,
    context::Reader,
    divergence::{self, Irreplaceable},
    flow::Flow,
    hotswap::{self, update},
    loaded::Loaded,
    releases::{self, PhysicalIds},
};

/// `None` if nothing needs writing. Otherwise the operation waits for a repair, or has been stopped.
pub async fn write_ahead(
    cx: &Reader<'_>,
    record: &mut Record,
    operation: &mut StackOperation,
) -> Result<Option<Flow>> {
    let (Some(release), Some(recorded)) = (
        releases::load_if_any(cx, record, operation.release.as_ref()).await?,
        releases::load_recorded(cx, record).await?,
    ) else {
        return Ok(None);
    };
    let is_settle = operation.purpose == Purpose::Settle;
    let functions = match is_settle {
        true => as_they_serve(cx, record, &release, &recorded).await?,
        false => overlooked(cx, record, &release, &recorded).await?,
    };
    let mut swap = Swap { functions, ..Swap::default() };
    let irreplaceable = add_unsent_code(cx, record, &mut swap, &release, &recorded).await?;
    swap.functions.retain(|change| {
        let (path, name) = (change.path.clone(), change.name.clone());
        irreplaceable.contains_key(&path)
            || *change != FunctionChange { path, name, ..FunctionChange::default() }
    });
    let run = hotswap::prepare(cx, SwapKind::Repair, &swap).await?;
    if let Err(Error::Refused(failure)) = divergence::refuse_foreign_code(cx, &swap, &irreplaceable)
    {
        fail(operation, failure, cx.now());
        return Ok(Some(Flow::Again));
    }
    let Some(run) = divergence::without_idle_steps(run) else { return Ok(None) };
    if is_settle {
        set_variables_aside(cx, operation, &run);
    }
    divergence::note_written(record, &run);

    operation.wrote_ahead = true;
    Ok(Some(Flow::Repair(Box::new(run))))
}

/// Whether a repair that interrupts this operation was begun by `write_ahead`.
pub fn is_writing_ahead(operation: &StackOperation) -> bool {
    operation.wrote_ahead
        && matches!(operation.stage, OperationStage::Decoys(None) | OperationStage::Execute { .. })
}

pub fn end_writing_ahead(operation: &mut StackOperation, run: &SwapRun, now: Timestamp) {
    let Some((_, failure)) = hotswap::step_failures(run).next() else { return };
    let message = format!(
        "the change set was not executed, because a function could not first be updated with the \
         code and settings for its new Version: {failure}"
    );
    fail(operation, Failure::new(ErrorCode::UpdateFailed, message), now);
}

/// Variables that a settle takes off `$LATEST` are put back after it.
fn set_variables_aside(cx: &Reader<'_>, operation: &mut StackOperation, run: &SwapRun) {
    for step in &run.functions {
        let written = step.forward.settings.iter().find_map(|setting| match setting {
            Setting::Environment(variables) => Some(variables),
            _ => None,
        });
        let running = cx.prepared().get(&step.name).and_then(update::variables_of).cloned();
        let Some((written, running)) = written.zip(running) else { continue };
        let environments = &mut operation.environments;
        let aside = environments.entry(step.path.clone()).or_insert_with(|| running.clone());
        aside.extend(running.into_iter().filter(|(name, value)| written.get(name) != Some(value)));
    }
}

/// Gives the live code to each function that is to get a Version of it, unless CloudFormation
/// is about to send other code anyway.
async fn add_unsent_code(
    cx: &Reader<'_>,
    record: &Record,
    swap: &mut Swap,
    release: &Loaded,
    recorded: &Loaded,
) -> Result<Irreplaceable> {
    let mut irreplaceable = Irreplaceable::new();
    let Some(live) = releases::load_live(cx, record).await? else { return Ok(irreplaceable) };
    for DesiredFunction { change: described, .. } in releases::describe(cx, record, &live).await? {
        let path = &described.path;
        let is_live_code = release.has_same_identity(&live, path);
        let change = swap.functions.iter_mut().find(|change| change.path == *path);
        let (Some(change), true) = (change, is_live_code) else { continue };
        let right = divergence::right_code(record, &described, &live);
        change.code = right.source;
        let is_sent = !release.has_same_identity(recorded, path);
        if change.code.is_none()
            && !is_sent
            && let Some(hash) = right.sha256
        {
            irreplaceable.insert(path.clone(), hash);
        }
    }
    Ok(irreplaceable)
}

/// Each function that a settle gives a Version, with the settings of the version that serves.
async fn as_they_serve(
    cx: &Reader<'_>,
    record: &Record,
    live: &Loaded,
    recorded: &Loaded,
) -> Result<Vec<FunctionChange>> {
    let ids = PhysicalIds::new(record, live);
    let mut left = descriptions_to_restore(cx, record, live).await?;
    let mut changes = Vec::new();
    for (path, _) in live.functions() {
        let version = live.versions_since(recorded, path).next();
        let Some((version, name)) = version.zip(ids.in_stack(path)) else { continue };
        let serving = match record.divergence.stand_ins().get(version) {
            Some(stand_in) => divergence::read_version(cx, &stand_in.arn).await?,
            None => None,
        };
        let settings = serving.into_iter().flat_map(|Function { settings, role, .. }| {
            Vec::from_iter(update::frozen(&settings).cloned().chain([Setting::Role(role)]))
        });
        let settings = settings.chain(left.remove(path)).collect();
        let (path, name) = (path.clone(), name.to_owned());
        changes.push(FunctionChange { path, name, settings, ..FunctionChange::default() });
    }
    Ok(changes)
}

/// A failed undo may have left a decoy's description. The version that serves does not tell the
/// right one, since a version can have a description of its own.
async fn descriptions_to_restore(
    cx: &Reader<'_>,
    record: &Record,
    live: &Loaded,
) -> Result<BTreeMap<ResourcePath, Setting>> {
    let unrepaired = record.divergence.unrepaired();
    if unrepaired.is_empty() {
        return Ok(BTreeMap::new());
    }
    let functions = releases::describe(cx, record, live).await?.into_iter().map(|one| one.change);
    let descriptions = functions.filter(|one| unrepaired.contains(&one.path)).filter_map(|one| {
        let mut settings = one.settings.into_iter();
        Some((one.path, settings.find(|setting| matches!(setting, Setting::Description(_)))?))
    });
    Ok(descriptions.collect())
}

/// For each function that is to get a Version, returns the properties that direct calls have
/// changed and that CloudFormation will not send, because both templates agree on them.
async fn overlooked(
    cx: &Reader<'_>,
    record: &Record,
    release: &Loaded,
    recorded: &Loaded,
) -> Result<Vec<FunctionChange>> {
    let (new, old) =
        (as_templated(cx, record, release).await?, as_templated(cx, record, recorded).await?);
    let is_kept = |path: &str| release.has_same_identity(recorded, path);
    let ids = PhysicalIds::new(record, release);
    let replaced_layers: BTreeSet<_> = release
        .slots
        .iter()
        .filter(|(path, slot)| slot.is_layer && !is_kept(path))
        .filter_map(|(path, _)| ids.in_stack(path))
        .collect();
    let is_replaced = |layer: &LayerRef| matches!(layer, LayerRef::Arn(arn) if replaced_layers.contains(arn.as_str()));
    let overlooked = new.into_iter().filter_map(|DesiredFunction { change, .. }| {
        release.versions_since(recorded, &change.path).next()?;
        let is_off_the_template =
            record.unsettled.is_some() || record.divergence.unrepaired().contains(&change.path);
        let touched = record.divergence.touched().get(&change.path).filter(|_| is_off_the_template);
        let old = &old.iter().find(|old| old.change.path == change.path)?.change;
        let mut change = divergence::restricted(change, touched.unwrap_or(&BTreeSet::new()));
        if !is_kept(&change.path) {
            change.code = None;
        }
        change.environment.take_if(|new| Some(&*new) != old.environment.as_ref());
        change
            .layers
            .take_if(|new| Some(&*new) != old.layers.as_ref() || new.iter().any(is_replaced));
        change.settings.retain(|new| !new.has_separate_call() && old.settings.contains(new));
        // A version has no tags.
        change.set_tags.clear();
        change.remove_tags.clear();
        Some(divergence::with_saved_code(record, change, release))
    });
    Ok(overlooked.collect())
}

/// Describes the functions as CloudFormation would see them. Stand-ins and the hashes of running
/// code are left out, since they belong to the live release.
async fn as_templated(
    cx: &Reader<'_>,
    record: &Record,
    release: &Loaded,
) -> Result<Vec<DesiredFunction>> {
    let stack_alone = Record { stack: record.stack.clone(), ..Record::default() };
    releases::answer_questions(cx, &stack_alone, release, |facts| {
        hotdrop_plan::describe(&release.model, facts)
    })
    .await
}
