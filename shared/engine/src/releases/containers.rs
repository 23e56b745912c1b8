//! Under `follow_images`, gives each container the digest that its tag names.

use hotdrop_plan::{Container, is_content_addressed};
use hotdrop_protocol::release::PinnedContainer;
use hotdrop_store::record::Record;

use super::{evaluate, facts::answer_questions};
use crate::{Result, context::Reader, error::ok_unless_retryable, loaded::Loaded};

/// Whether a push can make this image URI name something else.
pub fn is_moving_tag(uri: &str) -> bool {
    uri.contains(".dkr.ecr") && !uri.contains('@') && !is_content_addressed(uri)
}

pub async fn containers_with_tags(
    cx: &Reader<'_>,
    record: &Record,
    release: &Loaded,
) -> Result<Vec<Container>> {
    let mut containers =
        answer_questions(cx, record, release, |facts| release.model.containers(facts)).await?;
    containers.retain(|container| is_moving_tag(&container.image));
    Ok(containers)
}

/// A container that is pinned already keeps its digest. One whose tag cannot be read keeps its tag.
pub async fn with_pinned_containers(
    cx: &Reader<'_>,
    record: &Record,
    loaded: Loaded,
) -> Result<Loaded> {
    let earlier = &loaded.release.inputs.containers;
    let mut pins = Vec::new();
    for Container { path, index, image: tag } in containers_with_tags(cx, record, &loaded).await? {
        let digest = match earlier.iter().chain(&pins).find(|pin| pin.tag == tag) {
            Some(pin) => Some(pin.digest.clone()),
            None => ok_unless_retryable(cx.lookups.image_digest(&tag).await)?.flatten(),
        };
        pins.extend(digest.map(|digest| PinnedContainer { path, index, tag, digest }));
    }
    if pins == *earlier {
        return Ok(loaded);
    }
    let mut release = loaded.release;
    release.inputs.containers = pins;
    evaluate(cx, record, release)
}
