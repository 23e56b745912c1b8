//! Takes the secrets out of what a viewer's template is planned against.
//!
//! Masking the answer is not enough: a template can split a secret, test it in a condition, or
//! declare it again without `NoEcho`. So the planner is not given the secrets at all.

use std::sync::Arc;

use hotdrop_plan::ParameterDeclaration;
use hotdrop_protocol::{ErrorCode, command::PlanRequest, policy::Strategy, release::Release};
use hotdrop_store::record::Record;

use crate::{Error, Result, context::Reader, loaded::Loaded, releases};

/// Makes a copy of the live release without its secrets the live one, in this record alone.
/// Answers the secret parameters to which the request gave values. Those are taken out, or the
/// plan would confirm a guess.
pub async fn hide_secrets(
    cx: &Reader<'_>,
    record: &mut Record,
    request: &mut PlanRequest,
) -> Result<Vec<String>> {
    if cx.policy.strategy == Strategy::AppendOnly {
        let message = "a viewer cannot plan under `append-only`, because the viewer's template could read values from the live template";
        return Err(Error::refused(ErrorCode::NotAllowed, message));
    }
    let Some(live) = releases::load_live(cx, record).await? else { return Ok(Vec::new()) };
    let (mut release, masked) = (live.release.clone(), live.model.masked_texts());
    // A value may be only a part of a secret, so each is taken away to see what goes with it.
    let feeds_a_secret = |take_away: &dyn Fn(&mut Release)| {
        let mut without = live.release.clone();
        take_away(&mut without);
        let without = releases::evaluate(cx, record, without);
        !without.is_ok_and(|without| without.model.masked_texts().is_superset(&masked))
    };
    let mut uncompared = Vec::new();
    for ParameterDeclaration { name, no_echo, ssm, default } in live.model.parameters() {
        let value = release.parameters.get(&name);
        let is_known = value.is_none_or(|value| {
            ssm || request.parameters.get(&name) == Some(value)
                || default.as_deref() == Some(value.expose())
        });
        if no_echo {
            uncompared.extend(request.parameters.remove_entry(&name).map(|(name, _)| name));
        }
        if no_echo || (!is_known && feeds_a_secret(&|it| hide_parameter(it, &name))) {
            hide_parameter(&mut release, &name);
        }
    }
    for (name, value) in &mut release.inputs.ssm {
        if value.is_some() && feeds_a_secret(&|it| drop(it.inputs.ssm.insert(name.clone(), None))) {
            *value = None;
        }
    }
    for (name, value) in &mut release.inputs.stack_outputs {
        let take_away = |it: &mut Release| drop(it.inputs.stack_outputs.insert(name.clone(), None));
        if value.is_some() && feeds_a_secret(&take_away) {
            *value = None;
        }
    }
    make_live(cx, record, releases::evaluate(cx, record, release)?);
    Ok(uncompared)
}

fn hide_parameter(release: &mut Release, name: &str) {
    release.parameters.remove(name);
    release.hidden_parameters.insert(name.to_owned());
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
