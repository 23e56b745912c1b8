//! Takes the secrets out of what a viewer's template is planned against.
//!
//! Masking the answer is not enough: a template can split a secret, test it in a condition, or
//! declare it again without `NoEcho`. So the planner is not given the secrets at all.

use std::sync::Arc;

use hotdrop_protocol::{ErrorCode, command::PlanRequest, policy::Strategy};
use hotdrop_store::record::Record;

use crate::{
    Error, Result,
    context::Reader,
    release_cache::Loaded,
    releases::{self, MASK},
};

/// Makes a copy of the live release without its secrets the live one, in this record alone.
/// Answers the secret parameters to which the request gave values. Those are taken out, or the
/// plan would confirm a guess.
pub async fn hide_secrets(
    cx: &Reader<'_>,
    record: &mut Record,
    request: &mut PlanRequest,
) -> Result<Vec<String>> {
    if cx.policy.strategy == Strategy::AppendOnly {
        let message =
            "a viewer cannot plan under `append-only`, where its template could read the live one";
        return Err(Error::refused(ErrorCode::NotAllowed, message));
    }
    let Some(live) = releases::load_live(cx, record).await? else { return Ok(Vec::new()) };
    let (mut release, secrets) = (live.release.clone(), live.model.secrets());
    let mut uncompared = Vec::new();
    for declared in live.model.parameters().into_iter().filter(|declared| declared.no_echo) {
        release.parameters.remove(&declared.name);
        uncompared.extend(request.parameters.remove_entry(&declared.name).map(|(name, _)| name));
        release.hidden_parameters.insert(declared.name);
    }
    let inputs = &mut release.inputs;
    for value in inputs.ssm.values_mut().chain(inputs.stack_outputs.values_mut()).flatten() {
        if secrets.iter().any(|secret| secret.expose().contains(value.expose())) {
            *value = MASK.into();
        }
    }
    make_live(cx, record, releases::evaluate(cx, record, release)?);
    Ok(uncompared)
}

/// A file that the viewer has not sent is not read for it. The live release then goes without that
/// file too, so that it does not look changed.
pub fn hide_unsent_files(
    cx: &Reader<'_>,
    record: &mut Record,
    live: &Loaded,
    new: &Loaded,
) -> Result<()> {
    let mut release = live.release.clone();
    for (url, file) in &mut release.inputs.templates {
        if new.release.inputs.templates.get(url).is_some_and(Option::is_none) {
            *file = None;
        }
    }
    if release != live.release {
        make_live(cx, record, releases::evaluate(cx, record, release)?);
    }
    Ok(())
}

fn make_live(cx: &Reader<'_>, record: &mut Record, release: Loaded) {
    record.live = Some(release.id.clone());
    cx.releases().by_id.insert(release.id.clone(), Arc::new(release));
}
