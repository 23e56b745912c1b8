//! The image tags that a release names, and the release that a push to them makes.

use std::collections::BTreeMap;

use hotdrop_definition::NamedCode;
use hotdrop_plan::Input;
use hotdrop_protocol::release::{Inputs, PinnedCode};
use hotdrop_store::record::Record;

use super::{
    containers::{containers_with_tags, is_moving_tag},
    definitions::{definition_parts, function_release},
    inputs::complete_with_fresh_values,
    pins::content,
};
use crate::{Error, Result, context::Reader, loaded::Loaded};

/// Returns each tag with the digest that the release has for it. The digest is `None` if a user of
/// the tag lacks one.
pub async fn followed_tags(
    cx: &Reader<'_>,
    record: &Record,
    release: &Loaded,
) -> Result<BTreeMap<String, Option<String>>> {
    let inputs = &release.release.inputs;
    let mut tags = inputs.images.clone();
    if let Ok((standalone, definition)) = definition_parts(&release.release)
        && let (Some(NamedCode::Image(tag)), PinnedCode::Image(running)) =
            (definition.named_code(), &standalone.code)
    {
        tags.insert(tag, running.split_once('@').map(|(_, digest)| digest.to_owned()));
    }
    tags.retain(|tag, _| is_moving_tag(tag));
    for container in containers_with_tags(cx, record, release).await? {
        let pin = inputs.containers.iter().find(|pin| pin.tag == container.image);
        tags.insert(container.image, pin.map(|pin| pin.digest.clone()));
    }
    Ok(tags)
}

/// `live` with these digests for its tags.
pub async fn with_images(
    cx: &Reader<'_>,
    record: &Record,
    live: &Loaded,
    digests: &BTreeMap<String, String>,
) -> Result<Loaded> {
    if live.release.function.is_some() {
        let (standalone, definition) = definition_parts(&live.release)?;
        let images = digests.iter().map(|(tag, digest)| (tag.clone(), Some(digest.clone())));
        let inputs = Inputs { images: images.collect(), ..Inputs::default() };
        let code = digests.keys().find_map(|tag| content(&inputs, &Input::Image(tag.clone())));
        let code = code.ok_or(Error::Inconsistent("no image was pushed"))?;
        return function_release(cx, record, &definition, code, standalone.code_only);
    }
    let mut release = live.release.clone();
    for (tag, digest) in digests {
        release.inputs.images.entry(tag.clone()).and_modify(|known| *known = Some(digest.clone()));
        let pins = release.inputs.containers.iter_mut().filter(|pin| pin.tag == *tag);
        pins.for_each(|pin| pin.digest.clone_from(digest));
    }
    complete_with_fresh_values(cx, record, release, live).await
}
