//! Holds a release to the code hashes that its file gives, whatever its keys and tags hold here.

use std::collections::BTreeMap;

use hotdrop_plan::{CodeSlot, Input};
use hotdrop_protocol::{
    CodeHash, ErrorCode, ResourcePath,
    build::key_of,
    release::{Inputs, PinOrigin, PinnedCode},
};
use hotdrop_store::record::Record;

use crate::{
    Error, Result,
    context::Reader,
    loaded::Loaded,
    releases::{self, files},
};

/// A function that this target's parameters switch off needs no code.
pub async fn with_exact_code(
    cx: &Reader<'_>,
    record: &Record,
    mut draft: Loaded,
    hashes: &BTreeMap<ResourcePath, CodeHash>,
) -> Result<Loaded> {
    for (path, hash) in hashes {
        let Some(slot) = draft.slots.get(path) else { continue };
        if slot.code.as_ref().and_then(|code| code.sha256.as_ref()) == Some(hash) {
            continue;
        }
        let is_dropped =
            draft.release.pins.get(path).is_some_and(|pin| pin.origin == PinOrigin::Drop);
        let Some(code) = find(cx, slot, hash).await?.filter(|_| !is_dropped) else {
            let message = match slot.is_image {
                true => format!(
                    "{path} must get the image sha256:{hash}, which is not in its repository; copy the image there"
                ),
                false => format!(
                    "{path} must get the code with the hash {hash:?}, but the available code has a different hash"
                ),
            };
            return Err(Error::refused(ErrorCode::HashMismatch, message));
        };
        let mut release = draft.release.clone();
        releases::add_pin(record, &mut release, &draft, path, code, PinOrigin::Content)?;
        draft = releases::evaluate(cx, record, release)?;
    }
    Ok(draft)
}

async fn find(cx: &Reader<'_>, slot: &CodeSlot, hash: &CodeHash) -> Result<Option<PinnedCode>> {
    if let Some(named @ Input::Image(tag)) = &slot.named {
        // A tag that is missing shows that the image has not been copied. One that has moved on is passed by.
        let is_published = slot.code.as_ref().is_some_and(|code| code.sha256.is_some());
        let images = [(tag.clone(), is_published.then(|| format!("sha256:{hash}")))].into();
        return Ok(releases::content(&Inputs { images, ..Inputs::default() }, named));
    }
    let Some(key) = key_of(hash, "zip") else { return Ok(None) };
    let found = files::identify(cx, &files::within_target(cx, &key)?, None).await?;
    Ok(found.filter(|found| found.sha256 == *hash).map(PinnedCode::Object))
}
