//! Brings functions and aliases back to the live release, by the same journalled steps as a hotswap.

use hotdrop_cloud::functions::Routing;
use hotdrop_plan::{Swap, VersionRef};
use hotdrop_protocol::report::{Drifted, Failure};
use hotdrop_store::{
    record::Record,
    swap::{SwapKind, SwapRun, SwapStage, Update},
};

use super::{
    code_hashes::record_code_hashes,
    known_aliases::remember_aliases,
    right_code::add_code_to_publish,
    spacers::note_spacers_due,
    touched::{record_swapped, record_undone},
    unrepaired::note_unrepaired,
    versions::note_served,
};
use crate::{
    Result,
    context::Reader,
    hotswap::{self, ALIAS_TARGET, update},
    loaded::Loaded,
    releases,
};

/// Removes the steps that would change nothing. Returns `None` if no step is left.
pub fn without_idle_steps(mut run: SwapRun) -> Option<SwapRun> {
    run.functions.retain(|step| {
        step.forward != Update::default() || step.layers.is_some() || step.publish.is_some()
    });
    run.aliases.retain(|step| match &step.to.to {
        VersionRef::Existing(version) => step.at != Some(Routing::all_to(version)),
        _ => true,
    });
    let is_idle = run.functions.is_empty() && run.resources.is_empty() && run.aliases.is_empty();
    (!is_idle).then_some(run)
}

/// Prepares the run that makes the changes of `swap`. Returns `None` if nothing differs.
pub async fn prepare_repair(
    cx: &Reader<'_>,
    record: &mut Record,
    mut swap: Swap,
    live: &Loaded,
) -> Result<Option<Box<SwapRun>>> {
    // A publish of other code fails by its guard, and the repair's other steps go on.
    add_code_to_publish(cx, record, &mut swap, live).await?;
    let run = hotswap::prepare(cx, SwapKind::Repair, &swap).await?;
    record_code_hashes(record, &run);
    remember_aliases(record, &run);
    Ok(without_idle_steps(run).map(Box::new))
}

/// Records a repair that has ended, and returns the first of its steps' failures.
pub async fn record_repair(
    cx: &Reader<'_>,
    record: &mut Record,
    run: &mut SwapRun,
) -> Result<Option<Failure>> {
    if run.stage == SwapStage::Undone {
        // A layer could not be published, so none of the later steps was taken.
        record_undone(record, run);
        run.functions.iter_mut().for_each(|step| step.failure.clone_from(&run.failure));
        run.aliases.clear();
        run.resources.clear();
    } else {
        note_served(record, run);
        if let Some(live) = releases::load_live(cx, record).await? {
            // No spacer is published while `$LATEST` holds an edit, which may now be gone.
            note_spacers_due(record, &live, None);
            if run.functions.iter().any(|step| step.version.is_some()) || !run.layers.is_empty() {
                if run.functions.iter().any(|step| step.creates) {
                    record.managed_versions.clear();
                }
                record_swapped(record, run, &live);
            }
        }
    }
    // A rollback that has gone ahead of this repair has made other code the live one.
    run.functions
        .iter_mut()
        .filter(|step| record.divergence.lagging().contains_key(&step.path))
        .for_each(|step| step.code_sha256 = None);
    record_code_hashes(record, run);
    remember_aliases(record, run);
    note_unrepaired(record, run);
    report_as_drift(record, run);
    Ok(hotswap::step_failures(run).next().map(|(_, failure)| failure.clone()))
}

/// Marks known drift as repaired, and adds each step that has failed.
fn report_as_drift(record: &mut Record, run: &SwapRun) {
    let functions = run
        .functions
        .iter()
        .map(|step| (&step.path, update::properties(&step.forward), &step.failure));
    let aliases = run.aliases.iter().map(|step| (&step.to.path, vec![ALIAS_TARGET], &step.failure));
    let resources = run.resources.iter().map(|step| (&step.update.path, Vec::new(), &step.failure));
    let drifted = &mut record.drift.functions;
    for (path, properties, failure) in functions.chain(resources).chain(aliases) {
        let note = failure.as_ref().map(|failure| failure.message.clone());
        match drifted.iter_mut().find(|known| known.logical_id == *path) {
            Some(known) => {
                known.note = note.or(known.note.take());
                known.repaired = known.note.is_none();
            }
            None if note.is_some() => {
                let properties = properties.into_iter().map(str::to_owned).collect();
                drifted.push(Drifted {
                    logical_id: path.clone(),
                    properties,
                    repaired: false,
                    note,
                });
            }
            None => {}
        }
    }
}
