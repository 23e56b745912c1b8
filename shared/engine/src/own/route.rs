//! Keeps change sets from moving the deployer's aliases, which CloudFormation would do unprobed.
//!
//! A release that needs one goes in two halves: its template under the old build, and then its
//! build by hotswap. If the second half fails, the first is taken back.

use hotdrop_plan::Swap;
use hotdrop_protocol::{
    ErrorCode,
    plan::{PlanReport, Route},
    report::State,
};
use hotdrop_store::deployment::{Half, Phase};

use super::BUILD_PARAMETERS;
use crate::{
    Error, Result,
    pass::{Next, Pass},
    releases::{Loaded, Sources},
};

fn unprobed(why: &str) -> Error {
    Error::refused(
        ErrorCode::NotHotswappable,
        format!(
            "CloudFormation would move the deployer's aliases before any probe, since {why}; use `hotdrop install`"
        ),
    )
}

/// Such a setting holds for every version at once, so it could stop the build that must undo it.
pub fn unversioned_setting(swap: &Swap) -> Option<&'static str> {
    let mut settings = swap.functions.iter().flat_map(|function| &function.settings);
    settings.find(|setting| setting.has_own_call()).map(|setting| setting.property())
}

impl Pass<'_> {
    /// For a first half, which is no use unless it is a change set.
    pub fn require_change_set_for_first_half(&mut self, route: Route) -> Result<()> {
        if self.deployment()?.half == Some(Half::Template) && route != Route::ChangeSet {
            return Err(unprobed("a new build cannot be hotswapped under this template"));
        }
        Ok(())
    }

    /// `Some` if the deployment has been cut down to its first half, and must be planned again.
    pub async fn keep_build(&mut self, new: &Loaded, plan: &PlanReport) -> Result<Option<Next>> {
        let live = self.live().await?.ok_or_else(|| unprobed("its template cannot be read"))?;
        if self.state.record.has_hotswaps() {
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
        if half.template == live.release.template || self.deployment()?.reverting.is_some() {
            let reason = plan.blockers().find_map(|change| change.reason.as_deref());
            return Err(unprobed(reason.unwrap_or("the build cannot be hotswapped")));
        }
        half.inputs = Default::default();
        let half = self.complete(half, Sources { base: Some(&live), ..Sources::default() }).await?;
        let id = self.store_release(half).await?;
        let deployment = self.deployment()?;
        (deployment.release, deployment.half) = (Some(id), Some(Half::Template));
        Ok(Some(Next::Again))
    }

    /// After a change set and its probes. `None` if that was all of the deployment.
    pub async fn begin_second_half(&mut self) -> Result<Option<Next>> {
        if self.deployment()?.half != Some(Half::Template) {
            return Ok(None);
        }
        self.enter(State::Applying, Phase::Planning)?;
        let deployment = self.deployment()?;
        let half = std::mem::replace(&mut deployment.release, deployment.report.release.clone());
        deployment.half = Some(Half::Build);
        // `rollback` must not offer it.
        self.state.record.kept.retain(|id| Some(id) != half.as_ref());
        self.save().await?;
        Ok(Some(Next::Again))
    }
}
