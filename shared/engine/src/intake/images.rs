//! Under `follow_images`, treats a push to an image tag of the live release as a drop.
//!
//! The tags are read at each pass, so the scheduled pass finds a push whose event was lost.

use std::collections::BTreeMap;

use hotdrop_protocol::{
    meta::Meta,
    report::{Cause, DeploymentReport, State},
};
use hotdrop_store::{deployment::Deployment, state::TargetState};

use super::supersede;
use crate::{
    Result,
    context::{Reader, Writer},
    error::ok_unless_retryable,
    flow::Flow,
    releases, targets,
};

type Digests = BTreeMap<String, String>;

/// Begins a deployment of the pushed images. Returns `Flow::Again` if the state has moved on.
pub async fn take_pushes(cx: &Writer<'_>, state: &mut TargetState) -> Result<Flow> {
    let live = match cx.policy.follow_images {
        true => releases::load_live(cx, &state.record).await?,
        false => None,
    };
    let Some(live) = live else { return Ok(Flow::Rest) };
    let tags = releases::followed_tags(cx, &state.record, &live).await?;
    let (mut seen, mut pushed) = (state.record.seen_images.clone(), Digests::new());
    seen.retain(|tag, _| tags.contains_key(tag));
    let on_its_way = digests_being_deployed(cx, state).await?;
    for (tag, in_release) in tags {
        let Some(Some(digest)) = ok_unless_retryable(cx.lookups.image_digest(&tag).await)? else {
            continue;
        };
        // A digest that has failed, or was rolled back, must not return by itself.
        let known = [in_release.as_ref(), seen.get(&tag), on_its_way.get(&tag)];
        if !known.contains(&Some(&digest)) {
            pushed.insert(tag.clone(), digest.clone());
        }
        seen.insert(tag, digest);
    }
    if pushed.is_empty() {
        state.record.seen_images = seen;
        return Ok(Flow::Rest);
    }
    if let Some(flow) = supersede(cx, state).await? {
        return Ok(flow);
    }
    let made = async {
        targets::kind_of(cx.target)?.admit(cx, &mut state.record, false).await?;
        releases::with_images(cx, &state.record, &live, &pushed).await
    };
    match Box::pin(made).await {
        Ok(release) => {
            let release = Some(releases::register(cx, &state.record, release).id.clone());
            let report = state.open_report(Cause::Drop, Vec::new(), cx.now());
            let images: Vec<_> =
                pushed.iter().map(|(tag, digest)| format!("{tag}@{digest}")).collect();
            let origin = Meta::bounded([("image".to_owned(), images.join(" "))]).into();
            state.activity.begin_deployment(Deployment::new(DeploymentReport {
                release,
                origin,
                ..report
            }));
        }
        Err(error) => {
            state.end_drops(
                Vec::new(),
                State::Rejected,
                cx.failure_unless_retryable(error)?,
                cx.now(),
            );
        }
    }
    state.record.seen_images = seen;
    Ok(Flow::Again)
}

/// A deployment that waits may have read the tags already, and is then not to be superseded for them.
async fn digests_being_deployed(cx: &Reader<'_>, state: &TargetState) -> Result<Digests> {
    let goal = state.activity.deployment().and_then(|deployment| deployment.goal.release());
    let Some(release) = releases::load_if_any(cx, &state.record, goal).await? else {
        return Ok(Digests::new());
    };
    let tags = releases::followed_tags(cx, &state.record, &release).await?;
    Ok(tags.into_iter().filter_map(|(tag, digest)| Some((tag, digest?))).collect())
}
