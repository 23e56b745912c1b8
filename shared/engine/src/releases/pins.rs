//! Pins code where the template alone would make CloudFormation deploy other bytes, or none.

use hotdrop_plan::{CodeSlot, Input};
use hotdrop_protocol::{
    ErrorCode, Target,
    release::{Artifact, Inputs, ObjectRef, PinOrigin, PinnedCode, Release},
};

use super::{Loaded, Sources, files};
use crate::{
    Error, Result,
    error::if_allowed,
    facts::{PhysicalIds, version_number},
    own,
    pass::Pass,
};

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

impl Loaded {
    /// The code that the release deploys in a slot, where its bytes are known.
    fn code_in(&self, path: &str, slot: &CodeSlot) -> Option<PinnedCode> {
        let pinned = self.release.pins.get(path).map(|pin| pin.code.clone());
        pinned.or_else(|| content(&self.release.inputs, slot.named.as_ref()?))
    }
}

impl Pass<'_> {
    pub fn pin(
        &self,
        release: &mut Release,
        of: &Loaded,
        path: &str,
        code: PinnedCode,
        origin: PinOrigin,
    ) -> Result<()> {
        let ids = PhysicalIds::new(&self.state.record, of);
        let versions = of.slots.values().flat_map(|slot| slot.versions.keys());
        // One that is not published yet is the newest.
        let number = |path: &String| ids.live(path).and_then(version_number).unwrap_or(u64::MAX);
        let numbers = versions.map(|path| (path.clone(), number(path))).collect();
        Ok(hotdrop_plan::pin(release, &of.model, path, code, origin, &numbers)?)
    }

    /// Ends the pins that the new template outdates, and pins what was overwritten under its old name.
    pub async fn with_pins_after(
        &self,
        loaded: Loaded,
        base: &Loaded,
        dry_run: bool,
    ) -> Result<Loaded> {
        let mut release = loaded.release.clone();
        hotdrop_plan::carry_pins(&mut release, &base.model, &self.environment())?;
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
                        && self.differs_from_unproven(base, path, slot, &now)
                }
            };
            if reread && is_overwritten {
                let code = if dry_run { as_if_kept(now) } else { self.durable(now).await? };
                self.pin(&mut release, &loaded, path, code, PinOrigin::Content)?;
            } else if reread && !dry_run && before.is_some() {
                self.renew_pin(&mut release, path, now).await?;
            }
        }
        if release == loaded.release { Ok(loaded) } else { self.evaluate(release) }
    }

    /// Whether a name whose bytes `base` did not know holds other code than was deployed under it.
    fn differs_from_unproven(
        &self,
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
        is_named_alike
            && self.state.record.code_hashes.get(path).is_some_and(|deployed| deployed != hash)
    }

    /// Gives a pin whose object has been deleted another with the same bytes.
    pub async fn renew_pin(
        &self,
        release: &mut Release,
        path: &str,
        code: PinnedCode,
    ) -> Result<()> {
        if let Some(pin) = release.pins.get_mut(path)
            && !self.is_still_there(&pin.code).await?
        {
            pin.code = self.durable(code).await?;
        }
        Ok(())
    }

    pub async fn is_still_there(&self, code: &PinnedCode) -> Result<bool> {
        match code {
            PinnedCode::Object(artifact) => files::is_intact(self.cx, artifact).await,
            PinnedCode::Image(_) => Ok(true),
        }
    }

    pub async fn pin_users_of(
        &self,
        release: &mut Release,
        base: &Loaded,
        object: &ObjectRef,
    ) -> Result<()> {
        let named = Input::Object(object.clone());
        let Some(code) = content(&release.inputs, &named) else { return Ok(()) };
        for (path, _) in base.slots.iter().filter(|(_, slot)| slot.named.as_ref() == Some(&named)) {
            if release.pins.get(path).is_none_or(|pin| pin.origin != PinOrigin::Drop) {
                self.pin(release, base, path, code.clone(), PinOrigin::Content)?;
            }
        }
        Ok(())
    }

    /// Code that a template can name for good: by version, and where the execution role can read it.
    pub async fn durable(&self, code: PinnedCode) -> Result<PinnedCode> {
        let installation = self.cx.installation;
        let artifact = match code {
            PinnedCode::Object(artifact)
                if artifact.object.version.is_none()
                    || artifact.object.bucket == installation.state_bucket =>
            {
                artifact
            }
            durable => return Ok(durable),
        };
        let copy = files::keep(self.cx, &artifact, &files::kept(self.cx, &artifact.sha256)).await?;
        copy.map(PinnedCode::Object).ok_or_else(|| files::missing(&artifact.object))
    }

    /// A kept release, with its code pinned wherever the name that it used has lost those bytes.
    pub async fn release_to_return_to(&mut self, id: &str) -> Result<Loaded> {
        let kept = self.load(id).await?;
        let live = self.live().await?;
        let mut release = kept.release.clone();
        for (path, slot) in &kept.slots {
            let wanted = kept.code_in(path, slot);
            let unchanged = live.as_ref().is_some_and(|live| {
                let running =
                    live.slots.get(path).filter(|running| running.identity == slot.identity);
                running.is_some_and(|running| live.code_in(path, running) == wanted)
            });
            if unchanged || slot.named.is_none() && wanted.is_none() {
                continue;
            }
            if let Some(code) = self.stand_in_for(&kept, path, slot, wanted).await? {
                let origin = release.pins.get(path).map_or(PinOrigin::Content, |pin| pin.origin);
                self.pin(&mut release, &kept, path, self.durable(code).await?, origin)?;
                keep_version_ids(&mut release, &kept, live.as_deref(), path);
            }
        }
        if let Some(live) = live.filter(|_| *self.cx.target == Target::Own) {
            own::keep_options(&mut release, &live.release);
        }
        release.inputs.ssm.clear();
        release.inputs.stack_outputs.clear();
        self.with_inputs(release, Sources::default()).await
    }

    /// `release` has lost its pin of `path`, and gets back the code that it recorded for the key or
    /// tag in its template. Only if those bytes are gone is the key read again.
    pub async fn release_without_pin(
        &self,
        release: Release,
        live: &Loaded,
        path: &str,
    ) -> Result<Loaded> {
        let loaded = self.complete_with_fresh_values(release, live).await?;
        let Some(slot) = loaded.slots.get(path) else { return Ok(loaded) };
        let mut release = loaded.release.clone();
        let found = self.stand_in_for(&loaded, path, slot, loaded.code_in(path, slot)).await;
        match (found, &slot.named) {
            (Ok(None), _) => Ok(loaded),
            (Ok(Some(code)), _) => {
                self.pin(
                    &mut release,
                    &loaded,
                    path,
                    self.durable(code).await?,
                    PinOrigin::Content,
                )?;
                keep_version_ids(&mut release, &loaded, Some(live), path);
                self.evaluate(release)
            }
            (Err(Error::Refused(_)), Some(Input::Object(object))) => {
                release.inputs.objects.remove(&object.to_string());
                self.complete_with_fresh_values(release, live).await
            }
            (Err(error), _) => Err(error),
        }
    }

    /// `None` if the release's own words still lead to its code.
    async fn stand_in_for(
        &self,
        kept: &Loaded,
        path: &str,
        slot: &CodeSlot,
        wanted: Option<PinnedCode>,
    ) -> Result<Option<PinnedCode>> {
        let is_pinned = kept.release.pins.contains_key(path);
        let artifact = match (wanted, &slot.named) {
            (Some(PinnedCode::Object(artifact)), _) => Some(artifact),
            (Some(PinnedCode::Image(image)), Some(Input::Image(uri))) if !is_pinned => {
                let digest = if_allowed(self.cx.cloud.lookups.image_digest(uri).await)?.flatten();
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
            if files::is_intact(self.cx, &as_named).await? {
                return Ok(None);
            }
            if files::is_intact(self.cx, artifact).await? {
                return Ok(Some(PinnedCode::Object(artifact.clone())));
            }
            let kept = files::kept(self.cx, &artifact.sha256);
            if let Some(copy) = files::keep(self.cx, artifact, &kept).await? {
                return Ok(Some(PinnedCode::Object(copy)));
            }
        }
        let saved = self.state.record.saved_code.iter().find(|saved| match &artifact {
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

/// A plan copies nothing, but must see the change that the copy would make.
fn as_if_kept(mut code: PinnedCode) -> PinnedCode {
    if let PinnedCode::Object(artifact) = &mut code {
        artifact.object.version.get_or_insert_with(|| artifact.etag.clone());
    }
    code
}
