//! Keeps a change set from skipping the canary, which CloudFormation would do by moving the aliases.
//!
//! Such a release goes in two halves. The change set deploys it with the aliases left on their
//! versions, and a hotswap with a canary does the rest. If that fails, the first half is taken back.

use std::collections::{BTreeMap, BTreeSet};

use hotdrop_protocol::{ErrorCode, ResourcePath, plan::PlanReport};
use hotdrop_store::{
    deployment::{Deployment, Goal},
    record::Record,
};

use crate::{
    Error, Result,
    context::Reader,
    hotswap,
    loaded::Loaded,
    releases::{self, Sources},
};

const NOT_EDITABLE: &str = "hotdrop cannot deploy the rest of the release without its new version, \
                            or cannot hotswap that version afterwards";
const NOT_SETTLED: &str = "its last hotswap could not be settled";

/// `None` if one change set is to do it all. The plan then says which functions get no canary.
pub async fn first_half(
    cx: &Reader<'_>,
    record: &Record,
    deployment: Option<&Deployment>,
    new: &Loaded,
    plan: &mut PlanReport,
) -> Result<Option<Goal>> {
    match deployment.map(|deployment| &deployment.goal) {
        Some(Goal::SecondHalf(_)) => return Err(cannot_follow(plan)),
        Some(Goal::FirstHalf(_)) => return Ok(None),
        _ if !hotswap::is_canary_due(cx, deployment) => return Ok(None),
        _ => {}
    }
    let Some(live) = releases::load_live(cx, record).await? else { return Ok(None) };
    let mut functions = hotdrop_plan::canary_obstacles(&live.model, &new.model);
    // A deployment settles first. If that has failed, its change set makes the Versions that are due.
    if let Some(recorded) =
        releases::load_recorded(cx, record).await?.filter(|_| deployment.is_some())
    {
        for (path, obstacle) in &mut functions {
            if live.versions_since(&recorded, path).next().is_some() {
                obstacle.get_or_insert(NOT_SETTLED.to_owned());
            }
        }
    }
    let holdable = functions.iter().filter(|(_, obstacle)| obstacle.is_none());
    let holdable: BTreeSet<_> = holdable.map(|(path, _)| path.clone()).collect();
    let half = write_half(cx, record, &live, new, &holdable).await?;
    for (path, obstacle) in functions {
        match obstacle.as_deref().or(half.is_none().then_some(NOT_EDITABLE)) {
            Some(reason) => hotswap::note_skipped_canary(plan, &path, reason),
            None => plan.canary_follows.push(path),
        }
    }
    let Some((half, files)) = half.filter(|_| deployment.is_some()) else { return Ok(None) };
    releases::upload_rendered(cx, files).await?;
    Ok(Some(Goal::FirstHalf(releases::register(cx, record, half).id.clone())))
}

/// Makes the first half of the release, and returns it with the nested templates that it names
/// under `kept/`.
async fn write_half(
    cx: &Reader<'_>,
    record: &Record,
    live: &Loaded,
    new: &Loaded,
    functions: &BTreeSet<ResourcePath>,
) -> Result<Option<(Loaded, BTreeMap<String, String>)>> {
    let folder = releases::kept_folder(cx);
    let written = (!functions.is_empty()).then(|| {
        hotdrop_plan::hold_aliases(&live.model, &new.model, &new.release, functions, &folder)
    });
    let Some((half, files)) = written.flatten() else { return Ok(None) };
    let sources = Sources { base: Some(live), ..Sources::default() };
    let half = match releases::with_inputs(cx, record, half, sources).await {
        Ok(half) => half,
        // The old properties may refer to something that the new template lacks.
        Err(Error::Refused(_)) => return Ok(None),
        Err(error) => return Err(error),
    };
    Ok(hotdrop_plan::is_held(&live.model, &half.model, &new.model, functions)
        .then_some((half, files)))
}

fn cannot_follow(plan: &PlanReport) -> Error {
    let cause = plan.blockers().next().map_or_else(String::new, |change| {
        format!(": {}: {}", change.logical_id, change.reason.as_deref().unwrap_or_default())
    });
    let message = format!(
        "the canary could not follow the change set, since the rest cannot be hotswapped{cause}. \
         Fix that, or deploy this release once with `canary: null` in the policy"
    );
    Error::refused(ErrorCode::CanaryImpossible, message)
}

/// The functions whose aliases wait for the canary, while the first half is deployed.
pub fn held_functions(deployment: &Deployment) -> &[ResourcePath] {
    let plan = deployment.plan.as_ref().filter(|_| matches!(deployment.goal, Goal::FirstHalf(_)));
    plan.map_or(&[], |plan| &plan.canary_follows)
}
