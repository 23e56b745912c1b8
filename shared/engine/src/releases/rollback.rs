//! Prepares a kept release, or a release that has lost a pin, to be deployed again.

use hotdrop_plan::{CodeSlot, FunctionChange, Input, Plan, VersionRef};
use hotdrop_protocol::{
    ErrorCode, ReleaseId,
    function::Setting,
    plan::Route,
    release::{Artifact, PinOrigin, PinnedCode, Release},
};
use hotdrop_store::record::Record;

use super::{
    evaluate,
    facts::answer_questions,
    files,
    inputs::{Sources, complete_with_fresh_values, with_inputs},
    pins::{add_pin, content, make_durable, same_bytes},
    storage::{load, load_live},
};
use crate::{
    Error, Result, context::Reader, error::ok_unless_retryable, installation::BUILD_PARAMETERS,
    loaded::Loaded,
};

impl Loaded {
    /// The code that the release deploys in a slot, where its bytes are known.
    fn code_in(&self, path: &str, slot: &CodeSlot) -> Option<PinnedCode> {
        let pinned = self.release.pins.get(path).map(|pin| pin.code.clone());
        pinned.or_else(|| content(&self.release.inputs, slot.named.as_ref()?))
    }
}

/// A kept release, with its code pinned wherever the name that it used has lost those bytes.
pub async fn release_to_return_to(
    cx: &Reader<'_>,
    record: &Record,
    id: &ReleaseId,
) -> Result<Loaded> {
    let kept = load(cx, record, id).await?;
    let live = load_live(cx, record).await?;
    let mut release = kept.release.clone();
    for (path, slot) in &kept.slots {
        let wanted = kept.code_in(path, slot);
        let unchanged = live.as_ref().is_some_and(|live| {
            let running = live.slots.get(path).filter(|running| running.identity == slot.identity);
            running.is_some_and(|running| live.code_in(path, running) == wanted)
        });
        if unchanged || slot.named.is_none() && wanted.is_none() {
            continue;
        }
        if let Some(code) = stand_in_for(cx, record, &kept, path, slot, wanted).await? {
            let origin = release.pins.get(path).map_or(PinOrigin::Content, |pin| pin.origin);
            add_pin(record, &mut release, &kept, path, make_durable(cx, code).await?, origin)?;
            keep_version_ids(&mut release, &kept, live.as_deref(), path);
        }
    }
    if let (Some(live), true) = (live, cx.rules.is_installed) {
        keep_options(&mut release, &live.release);
    }
    release.inputs.ssm.clear();
    release.inputs.stack_outputs.clear();
    with_inputs(cx, record, release, Sources::default()).await
}

/// `release` has lost its pin of `path`, and gets back the code that it recorded for the key or
/// tag in its template. Only if those bytes are gone is the key read again.
pub async fn release_without_pin(
    cx: &Reader<'_>,
    record: &Record,
    release: Release,
    live: &Loaded,
    path: &str,
) -> Result<Loaded> {
    let loaded = complete_with_fresh_values(cx, record, release, live).await?;
    let Some(slot) = loaded.slots.get(path) else { return Ok(loaded) };
    let mut release = loaded.release.clone();
    let found = stand_in_for(cx, record, &loaded, path, slot, loaded.code_in(path, slot)).await;
    match (found, &slot.named) {
        (Ok(None), _) => Ok(loaded),
        (Ok(Some(code)), _) => {
            add_pin(
                record,
                &mut release,
                &loaded,
                path,
                make_durable(cx, code).await?,
                PinOrigin::Content,
            )?;
            keep_version_ids(&mut release, &loaded, Some(live), path);
            evaluate(cx, record, release)
        }
        (Err(Error::Refused(_)), Some(Input::Object(object))) => {
            release.inputs.objects.remove(&object.to_string());
            complete_with_fresh_values(cx, record, release, live).await
        }
        (Err(error), _) => Err(error),
    }
}

/// Finds another source for the slot's code. Returns `None` if the key or tag that the release
/// names still holds that code.
async fn stand_in_for(
    cx: &Reader<'_>,
    record: &Record,
    kept: &Loaded,
    path: &str,
    slot: &CodeSlot,
    wanted: Option<PinnedCode>,
) -> Result<Option<PinnedCode>> {
    let is_pinned = kept.release.pins.contains_key(path);
    let artifact = match (wanted, &slot.named) {
        (Some(PinnedCode::Object(artifact)), _) => Some(artifact),
        (Some(PinnedCode::Image(image)), Some(Input::Image(uri))) if !is_pinned => {
            let digest = ok_unless_retryable(cx.lookups.image_digest(uri).await)?.flatten();
            let moved = digest.is_none_or(|digest| !image.ends_with(&digest));
            return Ok(moved.then_some(PinnedCode::Image(image)));
        }
        (_, Some(Input::Object(_))) => None,
        _ => return Ok(None),
    };
    if let Some(artifact) = &artifact {
        let as_named = match &slot.named {
            Some(Input::Object(object)) if !is_pinned => {
                Artifact { object: object.clone(), ..artifact.clone() }
            }
            _ => artifact.clone(),
        };
        if files::is_intact(cx, &as_named).await? {
            return Ok(None);
        }
        if files::is_intact(cx, artifact).await? {
            return Ok(Some(PinnedCode::Object(artifact.clone())));
        }
        let kept = files::kept(cx, &artifact.sha256);
        if let Some(copy) = files::keep(cx, artifact, &kept).await? {
            return Ok(Some(PinnedCode::Object(copy)));
        }
    }
    let saved = record.saved_code.iter().find(|saved| match &artifact {
        Some(artifact) => saved.artifact.sha256 == artifact.sha256,
        None => saved.path == path && saved.identity == slot.identity,
    });
    match saved {
        Some(saved) => Ok(Some(PinnedCode::Object(saved.artifact.clone()))),
        // The deployer could never read it, but CloudFormation's role may.
        None if artifact.is_none() => Ok(None),
        None => Err(Error::refused(
            ErrorCode::MissingObject,
            format!(
                "the code of {path} in release {} has been deleted; drop it again, or choose another release",
                kept.id
            ),
        )),
    }
}

/// A copy of the release's own bytes needs no Version of its own. With one, a plain deploy of the
/// template would create an equal Version, which CloudFormation refuses.
fn keep_version_ids(release: &mut Release, before: &Loaded, live: Option<&Loaded>, path: &str) {
    let versions = |of: &Loaded| of.slots.get(path).map(|slot| slot.versions.clone());
    let Some(pin) = release.pins.get_mut(path) else { return };
    let running = live.and_then(|live| live.code_in(path, live.slots.get(path)?));
    // Where the same Versions hold other bytes now, only a new one moves the aliases.
    if live.and_then(versions) != versions(before)
        || running.is_some_and(|running| same_bytes(&running, &pin.code))
    {
        let earlier = before.release.pins.get(path);
        pin.versions = earlier.map(|pin| pin.versions.clone()).unwrap_or_default();
    }
}

/// A rollback takes back a build or a template, and never what `install` has allowed since.
fn keep_options(release: &mut Release, live: &Release) {
    for (name, value) in &mut release.parameters {
        if !BUILD_PARAMETERS.contains(&name.as_str())
            && let Some(now) = live.parameters.get(name)
        {
            value.clone_from(now);
        }
    }
}

/// Whether going from one release to the other could change what a caller meets.
pub async fn differs_in_what_runs(
    cx: &Reader<'_>,
    record: &Record,
    from: &Loaded,
    to: &Loaded,
) -> Result<bool> {
    let plan = |facts: &_| hotdrop_plan::plan(Some(&from.model), &to.model, facts);
    let Plan { report, swap } = answer_questions(cx, record, to, plan).await?;
    let has_other_code =
        |path: &str| to.code_hash(path).is_none() || to.code_hash(path) != from.code_hash(path);
    let changes_behaviour = |change: &FunctionChange| {
        (change.code.is_some() && has_other_code(&change.path))
            || change.environment.is_some()
            || change.layers.is_some()
            || change.settings.iter().any(|setting| !matches!(setting, Setting::Description(_)))
    };
    Ok(report.route == Route::ChangeSet
        || swap.functions.iter().any(changes_behaviour)
        || swap.aliases.iter().any(|alias| alias.to != VersionRef::Published)
        || !swap.layers.is_empty()
        || !swap.resources.is_empty())
}
