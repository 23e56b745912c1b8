//! What a drop does that changes nothing on record, where something else runs all the same.

use hotdrop_plan::{Plan, Swap};
use hotdrop_protocol::{
    Target,
    plan::{Action, Route},
    report::Drifted,
};

use super::finding::{Finding, Fix};
use crate::{
    Result,
    pass::Pass,
    planning::hotswappable,
    releases::Loaded,
    swap::update::{self, CODE, LAYERS},
};

impl Pass<'_> {
    /// Turns a plan with nothing to do into the hotswap that brings back what differs.
    pub async fn add_restoration(&self, plan: &mut Plan, release: &Loaded) -> Result<()> {
        // `hotdrop install` puts the deployer's own functions right.
        if plan.report.route != Route::Noop || *self.cx.target == Target::Own {
            return Ok(());
        }
        let types = release.model.resource_types();
        for Finding { drifted, fix } in self.to_restore(release).await? {
            plan.report.route = Route::Hotswap;
            let Drifted { logical_id, properties, .. } = drifted;
            let kind = types.get(&logical_id).map_or("", String::as_str);
            plan.report.changes.push(hotswappable(&logical_id, kind, Action::Modify, properties));
            fix.into_iter().for_each(|fix| fix.add_to(&mut plan.swap));
        }
        Ok(())
    }

    /// The same for a deployment whose change set was empty.
    pub async fn repair_after_no_changes(&mut self) -> Result<()> {
        let may_repair = self.state.repair.is_none() && *self.cx.target != Target::Own;
        let Some(live) = self.live().await?.filter(|_| may_repair) else { return Ok(()) };
        let mut swap = Swap::default();
        let fixes = self.to_restore(&live).await?.into_iter().filter_map(|finding| finding.fix);
        fixes.for_each(|fix| fix.add_to(&mut swap));
        self.begin_repair(swap, &live).await
    }

    /// Variables, tags and limits on concurrency stay, as they would under any other drop.
    async fn to_restore(&self, release: &Loaded) -> Result<Vec<Finding>> {
        let mut findings = self.findings(self.describe(release).await?, release).await?;
        findings.retain_mut(|finding| {
            let Some(Fix::Function(change)) = &mut finding.fix else {
                return finding.fix.is_some();
            };
            change.settings = update::frozen(&change.settings).cloned().collect();
            (change.environment, change.set_tags, change.remove_tags) = Default::default();
            finding.drifted.properties.retain(|name| match name.as_str() {
                CODE => change.code.is_some(),
                LAYERS => change.layers.is_some(),
                name => change.settings.iter().any(|setting| setting.property() == name),
            });
            !finding.drifted.properties.is_empty()
        });
        Ok(findings)
    }
}
