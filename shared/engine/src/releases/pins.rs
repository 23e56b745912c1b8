//! Pins code where the template alone would make CloudFormation deploy other bytes, or none.

use hotdrop_plan::{CodeSlot, Input};
use hotdrop_protocol::{
    ResourcePath,
    release::{Inputs, ObjectRef, PinOrigin, PinnedCode, Release},
};
use hotdrop_store::record::Record;

use super::{
    environment_of, evaluate,
    facts::{PhysicalIds, version_number},
    files,
    storage::load_live,
};
use crate::{Result, context::Reader, loaded::Loaded};

/// What the key or tag that a template names held when these inputs were read.
pub fn content(inputs: &Inputs, named: &Input) -> Option<PinnedCode> {
    match named {
        Input::Object(object) => {
            inputs.objects.get(&object.to_string())?.clone().map(PinnedCode::Object)
        }
        Input::Image(uri) => {
            let digest = inputs.images.get(uri)?.as_ref()?;
            let (registry, name) = uri.split_once('/')?;
            let repository = name.split([':', '@']).next()?;
            Some(PinnedCode::Image(format!("{registry}/{repository}@{digest}")))
        }
        _ => None,
    }
}

pub fn same_bytes(one: &PinnedCode, other: &PinnedCode) -> bool {
    match (one, other) {
        (PinnedCode::Object(one), PinnedCode::Object(other)) => one.sha256 == other.sha256,
        _ => one == other,
    }
}

pub fn add_pin(
    record: &Record,
    release: &mut Release,
    of: &Loaded,
    path: &str,
    code: PinnedCode,
    origin: PinOrigin,
) -> Result<()> {
    let ids = PhysicalIds::new(record, of);
    let versions = of.slots.values().flat_map(|slot| slot.versions.keys());
    // One that is not published yet is the newest.
    let number = |path: &ResourcePath| ids.live(path).and_then(version_number).unwrap_or(u64::MAX);
    let numbers = versions.map(|path| (path.clone(), number(path))).collect();
    Ok(hotdrop_plan::pin(release, &of.model, path, code, origin, &numbers)?)
}

/// Ends the pins that the new template outdates, and pins what was overwritten under its old name.
pub async fn with_pins_after(
    cx: &Reader<'_>,
    record: &Record,
    loaded: Loaded,
    base: &Loaded,
    dry_run: bool,
) -> Result<Loaded> {
    let mut release = loaded.release.clone();
    hotdrop_plan::carry_pins(&mut release, &base.model, &environment_of(cx, record))?;
    let live = load_live(cx, record).await?;
    for (path, slot) in &loaded.slots {
        let Some(now) = slot.named.as_ref().and_then(|named| content(&release.inputs, named))
        else {
            continue;
        };
        let before = match release.pins.get(path) {
            Some(pin) if pin.origin == PinOrigin::Drop => None,
            Some(pin) => Some(pin.code.clone()),
            None => base
                .slots
                .get(path)
                .filter(|old| old.named == slot.named)
                .and_then(|old| content(&base.release.inputs, old.named.as_ref()?)),
        };
        // A pin made by a rollback outlasts drops that did not read the key again.
        let reread =
            slot.named.as_ref().and_then(|named| content(&base.release.inputs, named)).as_ref()
                != Some(&now);
        let is_overwritten = match &before {
            Some(before) => !same_bytes(before, &now),
            None => {
                !release.pins.contains_key(path)
                    && differs_from_unproven(record, base, path, slot, &now)
            }
        };
        // The release may come back to a key that `base` does not deploy, as when a pin ends.
        let returns = !release.pins.contains_key(path)
            && (base.release.pins.contains_key(path) || before.is_none());
        if (reread && is_overwritten)
            || (returns && was_deployed_otherwise(record, live.as_deref(), path, slot, &now))
        {
            let code = if dry_run { as_if_kept(now) } else { make_durable(cx, now).await? };
            add_pin(record, &mut release, &loaded, path, code, PinOrigin::Content)?;
        } else if reread && !dry_run && before.is_some() {
            renew_pin(cx, &mut release, path, now).await?;
        }
    }
    if release == loaded.release { Ok(loaded) } else { evaluate(cx, record, release) }
}

/// Whether a name whose bytes `base` did not know holds other code than was deployed under it.
fn differs_from_unproven(
    record: &Record,
    base: &Loaded,
    path: &str,
    slot: &CodeSlot,
    now: &PinnedCode,
) -> bool {
    let is_named_alike = base
        .slots
        .get(path)
        .is_some_and(|old| old.named == slot.named && old.identity == slot.identity);
    let hash = match now {
        PinnedCode::Object(artifact) => &artifact.sha256,
        PinnedCode::Image(uri) => uri.rsplit(':').next().unwrap_or_default(),
    };
    is_named_alike && record.code_hashes.get(path).is_some_and(|deployed| deployed != hash)
}

/// Gives a pin whose object has been deleted another with the same bytes.
pub async fn renew_pin(
    cx: &Reader<'_>,
    release: &mut Release,
    path: &str,
    code: PinnedCode,
) -> Result<()> {
    if let Some(pin) = release.pins.get_mut(path)
        && !is_still_there(cx, &pin.code).await?
    {
        pin.code = make_durable(cx, code).await?;
    }
    Ok(())
}

pub async fn is_still_there(cx: &Reader<'_>, code: &PinnedCode) -> Result<bool> {
    match code {
        PinnedCode::Object(artifact) => files::is_intact(cx, artifact).await,
        PinnedCode::Image(_) => Ok(true),
    }
}

pub fn pin_users_of(
    record: &Record,
    release: &mut Release,
    base: &Loaded,
    object: &ObjectRef,
) -> Result<()> {
    let named = Input::Object(object.clone());
    let Some(code) = content(&release.inputs, &named) else { return Ok(()) };
    for (path, _) in base.slots.iter().filter(|(_, slot)| slot.named.as_ref() == Some(&named)) {
        if release.pins.get(path).is_none_or(|pin| pin.origin != PinOrigin::Drop) {
            add_pin(record, release, base, path, code.clone(), PinOrigin::Content)?;
        }
    }
    Ok(())
}

/// Code that a template can name for good: by version, and where the execution role can read it.
pub async fn make_durable(cx: &Reader<'_>, code: PinnedCode) -> Result<PinnedCode> {
    let installation = cx.installation;
    let artifact = match code {
        PinnedCode::Object(artifact)
            if artifact.object.version.is_none()
                || artifact.object.bucket == installation.state_bucket =>
        {
            artifact
        }
        durable => return Ok(durable),
    };
    let copy = files::keep(cx, &artifact, &files::kept(cx, &artifact.sha256)).await?;
    copy.map(PinnedCode::Object).ok_or_else(|| files::missing(&artifact.object))
}

/// A plan copies nothing, but must see the change that the copy would make.
fn as_if_kept(mut code: PinnedCode) -> PinnedCode {
    if let PinnedCode::Object(artifact) = &mut code {
        artifact.object.version.get_or_insert_with(|| artifact.etag.clone());
    }
    code
}

/// Whether the stack or the live release has other bytes than `now` under the name that `slot` uses.
fn was_deployed_otherwise(
    record: &Record,
    live: Option<&Loaded>,
    path: &str,
    slot: &CodeSlot,
    now: &PinnedCode,
) -> bool {
    let Some(named) = &slot.named else { return false };
    let live = live.filter(|live| live.slots.get(path).is_some_and(|old| old.named == slot.named));
    let in_live = live.and_then(|live| match live.release.pins.get(path) {
        None => content(&live.release.inputs, named),
        // A rollback's pin can leave the Versions their names, so its end would not renew them.
        Some(pin) => {
            (pin.origin == PinOrigin::Content && pin.versions.is_empty()).then(|| pin.code.clone())
        }
    });
    let (name, hash) = match (named, now) {
        (Input::Object(object), PinnedCode::Object(artifact)) => {
            (object.to_string(), artifact.sha256.as_str())
        }
        (Input::Image(tag), PinnedCode::Image(digest)) => (tag.clone(), digest.as_str()),
        _ => return false,
    };
    let mut seals = record.stack.iter().flat_map(|stack| stack.seals.values());
    in_live.is_some_and(|then| !same_bytes(&then, now))
        || seals.any(|seal| seal.named == name && seal.content != hash)
}
