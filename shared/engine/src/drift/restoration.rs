//! Restores the release when a drop changes nothing on record, but what runs has drifted.

use hotdrop_plan::{Plan, Swap};
use hotdrop_protocol::{
    plan::{Action, Route, Warning},
    report::Drifted,
};
use hotdrop_store::{record::Record, swap::SwapRun};

use super::{finding::Finding, functions::find_drift};
use crate::{Result, context::Reader, divergence, hotswap::update, loaded::Loaded, releases};

/// Turns a plan with nothing to do into the hotswap that brings back what differs.
pub async fn add_restoration(
    cx: &Reader<'_>,
    record: &Record,
    plan: &mut Plan,
    release: &Loaded,
) -> Result<()> {
    // `hotdrop install` puts the deployer's own functions right.
    if plan.report.route != Route::Noop || cx.rules.is_installed {
        return Ok(());
    }
    let types = release.model.resource_types();
    for Finding { drifted, fix } in to_restore(cx, record, release).await? {
        let Drifted { logical_id, properties, note, .. } = drifted;
        plan.report.warnings.extend(note.map(|note| Warning {
            code: "still_drifted".to_owned(),
            message: format!("{logical_id} differs from the release: {note}"),
        }));
        let Some(fix) = fix else { continue };
        plan.report.route = Route::Hotswap;
        let kind = types.get(&logical_id).map_or("", String::as_str);
        plan.report.changes.push(releases::hotswappable(
            &logical_id,
            kind,
            Action::Modify,
            properties,
        ));
        fix.add_to(&mut plan.swap);
    }
    Ok(())
}

/// Prepares the repair of what has drifted, for a deployment whose change set was empty.
pub async fn repair_after_no_changes(
    cx: &Reader<'_>,
    record: &mut Record,
) -> Result<Option<Box<SwapRun>>> {
    if cx.rules.is_installed {
        return Ok(None);
    }
    let Some(live) = releases::load_live(cx, record).await? else { return Ok(None) };
    let mut swap = Swap::default();
    let fixes = to_restore(cx, record, &live).await?.into_iter().filter_map(|finding| finding.fix);
    fixes.for_each(|fix| fix.add_to(&mut swap));
    divergence::prepare_repair(cx, record, swap, &live).await
}

/// Finds the drift to restore. Variables, tags and limits on concurrency stay, as they would under
/// any other drop.
async fn to_restore(cx: &Reader<'_>, record: &Record, release: &Loaded) -> Result<Vec<Finding>> {
    let mut desired = releases::describe(cx, record, release).await?;
    for change in desired.iter_mut().map(|function| &mut function.change) {
        change.settings = update::frozen(&change.settings).cloned().collect();
        change.environment = None;
        change.set_tags.clear();
    }
    find_drift(cx, record, desired, release).await
}
