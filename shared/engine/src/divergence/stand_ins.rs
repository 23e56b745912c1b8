//! Versions of functions and layers that serve in place of the stack's own, after a stack operation.

use std::collections::BTreeMap;

use hotdrop_cloud::functions::Function;
use hotdrop_plan::{AliasMove, FunctionChange, VersionPublish, VersionRef};
use hotdrop_protocol::{
    VersionArn,
    function::{Code, CodeSource, Setting},
};
use hotdrop_store::{
    divergence::StandIn,
    record::Record,
    swap::{SwapRun, Update},
};

use super::decoy::is_decoy_description;
use crate::{
    Result,
    context::Reader,
    hotswap::update,
    loaded::Loaded,
    releases::{self, PhysicalIds},
};

/// CloudFormation makes a new Version from the function as it runs, hotswaps included. If that
/// Version lacks what is `wanted`, this returns a version to publish as its stand-in, and points
/// `aliases` there.
pub async fn replace_wrong_version(
    cx: &Reader<'_>,
    record: &mut Record,
    mut wanted: FunctionChange,
    aliases: &mut [AliasMove],
    live: &Loaded,
    new_since: &Loaded,
    twins: &BTreeMap<String, String>,
) -> Result<Option<VersionPublish>> {
    let ids = PhysicalIds::new(record, live);
    let function = wanted.path.clone();
    // A release can come back to a Version that was found to be wrong earlier, so those are checked
    // too.
    let known = &record.divergence;
    let all = live.slots.get(&function).into_iter().flat_map(|slot| slot.versions.keys());
    let met_again =
        all.filter(|path| ids.live(path).is_some_and(|arn| known.has_wrong_content(arn)));
    let suspects = live.versions_since(new_since, &function).chain(met_again);
    let numbered = suspects.filter_map(|path| {
        let arn = ids.live(path)?;
        Some((releases::version_number(arn)?, arn.to_owned(), path))
    });
    let Some((number, arn, path)) = numbered.max() else { return Ok(None) };
    let number = number.to_string();
    let Some(mut frozen) = cx.functions.get(&wanted.name, Some(&number)).await? else {
        return Ok(None);
    };
    for setting in &mut frozen.settings {
        if let Setting::Layers(arns) = setting {
            *arns = arns.iter().map(|arn| twins.get(arn).unwrap_or(arn).clone()).collect();
        }
    }
    frozen.settings.push(Setting::Role(frozen.role.clone()));
    // A version has a description of its own, and no tags.
    wanted.settings = update::frozen(&wanted.settings).cloned().collect();
    // Inline code has no hash only while a hotswap's code is in its place.
    let is_inline = |code: &Code| matches!(code.source, CodeSource::Inline { .. });
    wanted.code = wanted.code.filter(|code| code.sha256.is_some() || is_inline(code));
    let lacking = update::difference(&wanted, &frozen).update;
    if lacking.code.is_none()
        && lacking.settings.is_empty()
        && !frozen.settings.iter().any(is_decoy_description)
        && !known.has_wrong_content(&arn)
    {
        return Ok(None);
    }
    record.divergence.note_wrong_content(arn.into());
    let wrong = VersionRef::Existing(number);
    for alias in aliases.iter_mut().filter(|alias| alias.to == wrong) {
        alias.to = VersionRef::Published;
    }
    Ok(Some(VersionPublish { path: path.clone(), description: None, code_sha256: None }))
}

/// Drops each stand-in whose place the stack's own resource can take. Where the two held the same
/// content, the result maps the stand-in's ARN to the stack's. A settle must not change what
/// serves, so a stand-in stays if the settle's Version for it has other content.
pub async fn retire_stand_ins(
    cx: &Reader<'_>,
    record: &mut Record,
    live: &Loaded,
    succeeded: bool,
    settled_from: Option<&Loaded>,
) -> Result<BTreeMap<String, String>> {
    let ids = PhysicalIds::new(record, live);
    let (mut kept, mut twins, mut unequal) = (BTreeMap::new(), BTreeMap::new(), Vec::new());
    for (path, stand_in) in record.divergence.stand_ins() {
        if live.identity_of(path, stand_in.function.as_ref()) != Some(&stand_in.identity) {
            continue;
        }
        let in_stack = ids.in_stack(path).map(VersionArn::from);
        let is_new = in_stack != stand_in.instead_of;
        if is_new && !(settled_from.is_some() && in_stack.is_some()) {
            continue;
        }
        // Unless a settle has just made the Version, the template came back to what the stack had,
        // and CloudFormation made nothing.
        let stand_in = StandIn { instead_of: in_stack, ..stand_in.clone() };
        let made_after = if is_new { settled_from } else { None };
        if !(succeeded && equals_the_stacks_own(cx, record, &stand_in, made_after, live).await?) {
            if is_new {
                unequal.extend(stand_in.instead_of.clone());
            }
            kept.insert(path.clone(), stand_in);
        } else if !is_new && let Some(in_stack) = stand_in.instead_of {
            twins.insert(stand_in.arn.into(), in_stack.into());
        }
    }
    let Record { divergence, stack, .. } = record;
    divergence.set_stand_ins(kept);
    unequal.into_iter().for_each(|arn| divergence.note_wrong_content(arn));
    divergence.retain_wrong_content(|arn| {
        stack.iter().any(|stack| stack.physical_ids.values().any(|id| arn == id))
    });
    Ok(twins)
}

/// `settled_from` is given if a settle has just made the stack's own.
async fn equals_the_stacks_own(
    cx: &Reader<'_>,
    record: &Record,
    stand_in: &StandIn,
    settled_from: Option<&Loaded>,
    live: &Loaded,
) -> Result<bool> {
    let Some(theirs) = &stand_in.instead_of else { return Ok(false) };
    let Some(function) = &stand_in.function else { return Ok(true) };
    let (ours, theirs) =
        futures::try_join!(read_version(cx, &stand_in.arn), read_version(cx, theirs))?;
    let Some(mut theirs) = theirs else { return Ok(false) };
    // If the stand-in has been deleted, the Version that a settle has made is all that is left to
    // serve.
    let Some(mut ours) = ours else { return Ok(settled_from.is_some()) };
    // CloudFormation zips inline code to other bytes than we do.
    let is_inline = live.slots.get(function).is_some_and(|slot| slot.is_inline);
    let is_sent = settled_from.is_some_and(|before| !before.has_same_identity(live, function));
    if is_sent && is_inline {
        theirs.code_sha256.clone_from(&ours.code_sha256);
    }
    let ids = PhysicalIds::new(record, live);
    for setting in ours.settings.iter_mut().chain(&mut theirs.settings) {
        name_the_stacks_layers(record, setting, &ids);
    }
    Ok(update::same_content(&ours, &theirs) && !theirs.settings.iter().any(is_decoy_description))
}

/// A layer that stands in for one of the stack's holds the same, under another ARN.
fn name_the_stacks_layers(record: &Record, setting: &mut Setting, ids: &PhysicalIds<'_>) {
    let Setting::Layers(arns) = setting else { return };
    for arn in arns {
        let stand_in = record.divergence.stand_ins().iter().find(|(_, layer)| layer.arn == *arn);
        if let Some(in_stack) = stand_in.and_then(|(path, _)| ids.in_stack(path)) {
            in_stack.clone_into(arn);
        }
    }
}

/// Notes each function that a hotswap has taken away from its unsettled Version without
/// publishing another. A settle would make that Version from the function as it is now.
pub async fn note_functions_past_their_version(
    cx: &Reader<'_>,
    record: &mut Record,
    run: &SwapRun,
) -> Result<()> {
    let mut past = Vec::new();
    for step in run.functions.iter().filter(|step| step.publish.is_none()) {
        let settings = update::frozen(&step.forward.settings).cloned().collect();
        let written = Update { code: step.forward.code.clone(), settings, ..Update::default() };
        let stand_in = record.divergence.stand_in_of(&step.path);
        let Some(stand_in) = stand_in else { continue };
        if record.unsettled.is_none() || written == Update::default() {
            continue;
        }
        let version = read_version(cx, &stand_in.arn).await?;
        if version.is_some_and(|version| update::lacking(written, &version) != Update::default()) {
            past.push(step.path.clone());
        }
    }
    if let Some(unsettled) = &mut record.unsettled {
        unsettled.past_their_version.extend(past);
    }
    Ok(())
}

pub async fn read_version(cx: &Reader<'_>, arn: &VersionArn) -> Result<Option<Function>> {
    let (function, version) = arn.split();
    Ok(cx.functions.get(function, Some(version)).await?)
}
