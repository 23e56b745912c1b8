//! Keeps change sets from moving the deployer's aliases, which CloudFormation would do unprobed.
//!
//! A release that needs one goes in two halves: its template under the old build, and then its
//! build by hotswap. If the second half fails, the first is taken back.

use hotdrop_plan::Swap;
use hotdrop_protocol::{ErrorCode, plan::PlanReport};
use hotdrop_store::{
    deployment::{Deployment, Goal},
    record::Record,
};

use crate::{
    Error, Result,
    context::Reader,
    installation::BUILD_PARAMETERS,
    loaded::Loaded,
    releases::{self, Sources},
};

pub fn unprobed(why: &str) -> Error {
    Error::refused(
        ErrorCode::NotHotswappable,
        format!(
            "CloudFormation would move the deployer's aliases before any probe, since {why}; use `hotdrop install`"
        ),
    )
}

/// Objects to a setting that holds for every version at once, since it could stop the old build
/// from undoing the swap.
pub fn unversioned_setting(swap: &Swap) -> Option<(&'static str, String)> {
    let mut settings = swap.functions.iter().flat_map(|function| &function.settings);
    let name = settings.find(|setting| setting.has_separate_call())?.property();
    Some((
        "unversioned",
        format!("`{name}` is not versioned, so it would also affect the running build"),
    ))
}

/// `None` if the release leaves the build as it is, and so needs only its change set.
pub async fn first_half(
    cx: &Reader<'_>,
    record: &Record,
    deployment: &Deployment,
    new: &Loaded,
    plan: &PlanReport,
) -> Result<Option<Goal>> {
    let live = releases::load_live(cx, record)
        .await?
        .ok_or_else(|| unprobed("its template cannot be read"))?;
    // A revert follows a settled first half, so all that direct calls have done since is undone.
    if record.has_hotswaps() && !deployment.goal.is_revert() {
        return Err(unprobed("its last update could not be settled"));
    }
    let mut half = new.release.clone();
    for name in BUILD_PARAMETERS {
        let value = live.release.parameters.get(name);
        half.parameters.extend(value.map(|value| (name.to_owned(), value.clone())));
    }
    if half == new.release {
        let moves_alias = |kind: &str| kind.ends_with("::Version") || kind.ends_with("::Alias");
        return match plan.changes.iter().find(|change| moves_alias(&change.resource_type)) {
            Some(change) => Err(unprobed(&format!("it changes {}", change.logical_id))),
            None => Ok(None),
        };
    }
    if half.template == live.release.template || deployment.goal.is_revert() {
        let reason = plan.blockers().find_map(|change| change.reason.as_deref());
        return Err(unprobed(reason.unwrap_or("the build cannot be hotswapped")));
    }
    half.inputs = Default::default();
    let half = releases::complete_release(
        cx,
        record,
        half,
        Sources { base: Some(&live), ..Sources::default() },
    )
    .await?;
    Ok(Some(Goal::FirstHalf(releases::register(cx, record, half).id.clone())))
}
