//! What a drop does that changes nothing on record, where something else runs all the same.

use hotdrop_plan::{Plan, Swap};
use hotdrop_protocol::{
    Target,
    plan::{Action, Route, Warning},
    report::Drifted,
};

use super::finding::Finding;
use crate::{Result, pass::Pass, planning::hotswappable, releases::Loaded, swap::update};

impl Pass<'_> {
    /// Turns a plan with nothing to do into the hotswap that brings back what differs.
    pub async fn add_restoration(&self, plan: &mut Plan, release: &Loaded) -> Result<()> {
        // `hotdrop install` puts the deployer's own functions right.
        if plan.report.route != Route::Noop || *self.cx.target == Target::Own {
            return Ok(());
        }
        let types = release.model.resource_types();
        for Finding { drifted, fix } in self.to_restore(release).await? {
            let Drifted { logical_id, properties, note, .. } = drifted;
            plan.report.warnings.extend(note.map(|note| Warning {
                code: "still_drifted".to_owned(),
                message: format!("{logical_id} is not as the release has it: {note}"),
            }));
            let Some(fix) = fix else { continue };
            plan.report.route = Route::Hotswap;
            let kind = types.get(&logical_id).map_or("", String::as_str);
            plan.report.changes.push(hotswappable(&logical_id, kind, Action::Modify, properties));
            fix.add_to(&mut plan.swap);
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
        let mut desired = self.describe(release).await?;
        for change in desired.iter_mut().map(|function| &mut function.change) {
            change.settings = update::frozen(&change.settings).cloned().collect();
            (change.environment, change.set_tags) = Default::default();
        }
        self.findings(desired, release).await
    }
}
