//! Keeps account of what direct calls have done behind CloudFormation's back.

use std::collections::BTreeMap;

use hotdrop_plan::{FunctionChange, Swap};
use hotdrop_protocol::{ResourcePath, Secret, VersionArn, function::Setting};
use hotdrop_store::{
    divergence::StandIn,
    record::{ManagedVersion, Record, Retired},
    swap::SwapRun,
};

use super::{code_hashes::record_code_hashes, unrepaired::note_unrepaired, versions::note_served};
use crate::{
    Result,
    context::Reader,
    hotswap::{self, CODE, ENVIRONMENT, LAYERS, TAGS, update},
    loaded::Loaded,
    releases::{self, PhysicalIds},
};

pub fn tag_property(key: &str) -> String {
    format!("{TAGS}.{key}")
}

pub fn changed_properties(change: &FunctionChange) -> impl Iterator<Item = String> {
    let wholes = [
        change.code.as_ref().map(|_| CODE),
        change.environment.as_ref().map(|_| ENVIRONMENT),
        change.layers.as_ref().map(|_| LAYERS),
    ];
    let named = wholes.into_iter().flatten().chain(change.settings.iter().map(Setting::property));
    let tags = change.set_tags.keys().chain(&change.remove_tags);
    named.map(str::to_owned).chain(tags.map(|key| tag_property(key)))
}

/// The versions that a run has added.
pub fn added_versions(run: &SwapRun) -> impl Iterator<Item = ManagedVersion> {
    let functions = run.functions.iter().filter_map(|step| {
        let version = step.version.as_ref().filter(|version| version.is_new)?.number.clone();
        Some(ManagedVersion::Function { name: step.name.clone(), version })
    });
    functions.chain(
        run.layers.iter().filter_map(|step| Some(ManagedVersion::Layer { arn: step.arn.clone()? })),
    )
}

/// Notes what the swap will write. This comes before the calls, since a stack update may overlap
/// even calls that are later undone.
pub fn note_touched(record: &mut Record, swap: &Swap) {
    for change in &swap.functions {
        record.divergence.touch(&change.path, changed_properties(change));
    }
    for update in &swap.resources {
        record.divergence.touch(&update.path, update.wanted.properties());
    }
    let layers = swap.layers.iter().map(|layer| &layer.path);
    for path in layers.chain(swap.aliases.iter().map(|alias| &alias.path)) {
        record.divergence.touch(path, []);
    }
}

/// Notes what a prepared run will really send. Variables are left out: those that a settle sets
/// aside are another tool's, and must not be replaced by the release's afterwards.
pub fn note_written(record: &mut Record, run: &SwapRun) {
    for step in &run.functions {
        let written = update::properties(&step.forward).into_iter();
        record.divergence.touch(
            &step.path,
            written.filter(|property| ![TAGS, ENVIRONMENT].contains(property)).map(str::to_owned),
        );
    }
}

/// The environments that another tool has changed, of the functions that a settle will update.
/// CloudFormation may send a function all of its settings when only its code has changed.
pub async fn foreign_environments(
    cx: &Reader<'_>,
    record: &Record,
) -> Result<BTreeMap<ResourcePath, BTreeMap<String, Secret>>> {
    let Some(live) = releases::load_live(cx, record).await? else { return Ok(BTreeMap::new()) };
    let untouched = record
        .divergence
        .touched()
        .iter()
        .filter(|(_, properties)| !properties.contains(ENVIRONMENT));
    let is_function = |path: &&ResourcePath| live.is_function(path);
    let paths = untouched.map(|(path, _)| path).filter(is_function).cloned().collect();
    let running = releases::read_functions(cx, record, &live, paths).await?;
    let mut environments = BTreeMap::new();
    for desired in releases::describe(cx, record, &live).await? {
        let Some(function) = running.get(&desired.change.path) else { continue };
        let drift = update::difference(&desired.change, function).update;
        if let Some(Setting::Environment(variables)) = function.setting(ENVIRONMENT)
            && update::properties(&drift).contains(&ENVIRONMENT)
        {
            environments.insert(desired.change.path, variables.clone());
        }
    }
    Ok(environments)
}

pub fn record_swapped(record: &mut Record, run: &SwapRun, release: &Loaded) {
    let ids = PhysicalIds::new(record, release);
    let stand_in = |path: &ResourcePath, function: Option<&ResourcePath>, arn: &VersionArn| {
        let identity = release.identity_of(path, function)?.clone();
        let instead_of = ids.in_stack(path).map(VersionArn::from);
        Some((
            path.clone(),
            StandIn { arn: arn.clone(), function: function.cloned(), identity, instead_of },
        ))
    };
    let versions = run.functions.iter().filter(|step| step.failure.is_none()).filter_map(|step| {
        stand_in(&step.publish.as_ref()?.path, Some(&step.path), &step.version.as_ref()?.arn)
    });
    let layers =
        run.layers.iter().filter_map(|step| stand_in(&step.publish.path, None, step.arn.as_ref()?));
    let stand_ins: Vec<_> = versions.chain(layers).collect();

    let mut lasting = record.divergence.stand_ins().clone();
    lasting.retain(|path, old| {
        release.identity_of(path, old.function.as_ref()) == Some(&old.identity)
    });
    record.divergence.set_stand_ins(lasting.into_iter().chain(stand_ins));
    for step in &run.functions {
        let Some(version) = &step.version else { continue };
        let guard = step.publish.as_ref().and_then(|publish| publish.code_sha256.as_ref());
        let hash = step.code_sha256.as_ref().or(guard);
        record.version_code.extend(hash.map(|hash| (version.arn.clone(), hash.clone())));
        if let Some(unsettled) = &mut record.unsettled {
            unsettled.past_their_version.remove(&step.path);
        }
    }
    for version in added_versions(run) {
        if !record.managed_versions.contains(&version) {
            record.managed_versions.push(version);
        }
    }
    record_code_hashes(record, run);
    note_served(record, run);
}

/// Records an undone run that overlapped someone else's update. That update may have deleted what
/// the undo went back to, and its Version may be one of the run's. So no failure is kept:
/// `catch_up` rewrites all that the run has touched, and the clean-up spares what the stack uses.
pub fn record_crossed(record: &mut Record, run: &mut SwapRun) {
    note_served(record, run);
    record.managed_versions.extend(added_versions(run));
    run.functions.iter_mut().for_each(|step| step.failure = None);
    run.aliases.iter_mut().for_each(|step| step.failure = None);
}

/// Records the resources that a deployment's hotswap has created, for deletion once they are
/// replaced. What a repair creates is not recorded and stays, since it takes the place of a wrong
/// snapshot.
pub fn record_created(record: &mut Record, run: &SwapRun) {
    for step in &run.resources {
        hotswap::resources::created_by(step)
            .into_iter()
            .for_each(|created| record.note_created(&step.update.path, created));
    }
}

pub fn record_undone(record: &mut Record, run: &SwapRun) {
    note_served(record, run);
    note_unrepaired(record, run);
    let is_clean = hotswap::step_failures(run).next().is_none();
    for version in added_versions(run) {
        let served = run
            .aliases
            .iter()
            .find(|step| version.is_of(&step.to.function_name) && (step.sent || run.uncertain));
        if is_clean && served.is_none() {
            record.garbage.push(version);
            continue;
        }
        // Callers may still meet it, and after a failed undo something may still point at it.
        if is_clean && let Some(step) = served {
            record.retired.push(Retired { version: version.clone(), since: None });
            record.spacers_due.extend(record.stack.as_ref().map(|_| step.to.function.clone()));
        }
        if !record.managed_versions.contains(&version) {
            record.managed_versions.push(version);
        }
    }
}

/// Decoys are deleted as spacers are, by a clean-up, so that no hotswap has to wait for that.
pub fn record_decoys(record: &mut Record, run: &SwapRun) {
    let earlier = std::mem::take(&mut record.garbage);
    record_undone(record, run);
    let decoys = std::mem::replace(&mut record.garbage, earlier);
    record.spacers.extend(decoys);
    record.cleanup_due = true;
}
