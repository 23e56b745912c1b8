//! Keeps account of what direct calls have done behind CloudFormation's back.

use std::collections::BTreeMap;

use hotdrop_plan::{FunctionChange, Swap};
use hotdrop_protocol::{ResourcePath, Secret, function::Setting};
use hotdrop_store::{
    state::{OwnVersion, Retired, StandIn},
    swap::SwapRun,
};

use crate::{
    Result,
    facts::PhysicalIds,
    pass::Pass,
    releases::Loaded,
    swap::{
        self,
        update::{CODE, ENVIRONMENT, LAYERS, TAGS},
    },
};

pub fn tag_property(key: &str) -> String {
    format!("{TAGS}.{key}")
}

fn properties(change: &FunctionChange) -> impl Iterator<Item = String> {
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
pub fn own_versions(run: &SwapRun) -> impl Iterator<Item = OwnVersion> {
    let functions = run.functions.iter().filter_map(|step| {
        let version = step.version.as_ref().filter(|version| version.is_new)?.number.clone();
        Some(OwnVersion::Function { name: step.name.clone(), version })
    });
    functions.chain(
        run.layers.iter().filter_map(|step| Some(OwnVersion::Layer { arn: step.arn.clone()? })),
    )
}

impl Pass<'_> {
    /// Noted before the calls are made, since a stack update may cross even those that are undone.
    pub fn note_touched(&mut self, swap: &Swap) {
        let touched = &mut self.state.record.touched;
        for change in &swap.functions {
            touched.entry(change.path.clone()).or_default().extend(properties(change));
        }
        let layers = swap.layers.iter().map(|layer| &layer.path);
        let resources = swap.resources.iter().map(|resource| &resource.path);
        for path in layers.chain(resources).chain(swap.aliases.iter().map(|alias| &alias.path)) {
            touched.entry(path.clone()).or_default();
        }
    }

    /// The same for what a prepared run will really send. Variables are left out: those that a
    /// settle sets aside are another tool's, and must not be replaced by the release's afterwards.
    pub fn note_written(&mut self, run: &SwapRun) {
        for step in &run.functions {
            let written = swap::update::properties(&step.forward).into_iter();
            let touched = self.state.record.touched.entry(step.path.clone()).or_default();
            touched.extend(
                written
                    .filter(|property| ![TAGS, ENVIRONMENT].contains(property))
                    .map(str::to_owned),
            );
        }
    }

    /// The environments that another tool has changed, of the functions that a settle will update.
    /// CloudFormation may send a function all of its settings when only its code has changed.
    pub async fn foreign_environments(
        &mut self,
    ) -> Result<BTreeMap<ResourcePath, BTreeMap<String, Secret>>> {
        let Some(live) = self.live().await? else { return Ok(BTreeMap::new()) };
        let untouched = self
            .state
            .record
            .touched
            .iter()
            .filter(|(_, properties)| !properties.contains(ENVIRONMENT));
        let is_function = |path: &&String| live.slots.get(*path).is_some_and(|slot| !slot.is_layer);
        let paths = untouched.map(|(path, _)| path).filter(is_function).cloned().collect();
        let running = self.read_functions(&live, paths).await?;
        let mut environments = BTreeMap::new();
        for desired in self.describe(&live).await? {
            let Some(function) = running.get(&desired.change.path) else { continue };
            let drift = swap::update::difference(&desired.change, function).update;
            if let Some(Setting::Environment(variables)) = function.setting(ENVIRONMENT)
                && swap::update::properties(&drift).contains(&ENVIRONMENT)
            {
                environments.insert(desired.change.path, variables.clone());
            }
        }
        Ok(environments)
    }

    pub fn record_swapped(&mut self, run: &SwapRun, release: &Loaded) {
        let ids = PhysicalIds::new(&self.state.record, release);
        let stand_in = |path: &String, function: Option<&String>, arn: &String| {
            let identity = release.identity_of(path, function)?.clone();
            let instead_of = ids.in_stack(path).map(str::to_owned);
            Some((
                path.clone(),
                StandIn { arn: arn.clone(), function: function.cloned(), identity, instead_of },
            ))
        };
        let versions =
            run.functions.iter().filter(|step| step.failure.is_none()).filter_map(|step| {
                stand_in(
                    &step.publish.as_ref()?.path,
                    Some(&step.path),
                    &step.version.as_ref()?.arn,
                )
            });
        let layers = run
            .layers
            .iter()
            .filter_map(|step| stand_in(&step.publish.path, None, step.arn.as_ref()?));
        let stand_ins: Vec<_> = versions.chain(layers).collect();

        let record = &mut self.state.record;
        record.stand_ins.retain(|path, old| {
            release.identity_of(path, old.function.as_ref()) == Some(&old.identity)
        });
        record.stand_ins.extend(stand_ins);
        for step in &run.functions {
            let Some(version) = &step.version else { continue };
            let guard = step.publish.as_ref().and_then(|publish| publish.code_sha256.as_ref());
            let hash = step.code_sha256.as_ref().or(guard);
            record.version_code.extend(hash.map(|hash| (version.arn.clone(), hash.clone())));
            if let Some(unsettled) = &mut record.unsettled {
                unsettled.past_their_version.remove(&step.path);
            }
        }
        for version in own_versions(run) {
            if !record.own_versions.contains(&version) {
                record.own_versions.push(version);
            }
        }
        self.record_code_hashes(run);
        self.note_served(run);
    }

    pub fn record_code_hashes(&mut self, run: &SwapRun) {
        let updated = run.functions.iter().filter(|step| step.failure.is_none());
        let hashes =
            updated.filter_map(|step| Some((step.path.clone(), step.code_sha256.clone()?)));
        self.state.record.code_hashes.extend(hashes);
    }

    /// For an undone run that someone else's update has crossed. That update may have deleted what
    /// the undo went back to, and its Version may be one of the run's. The catch-up that follows it
    /// writes all that the run has touched, and the clean-up spares what the stack uses.
    pub fn record_crossed(&mut self, run: &mut SwapRun) {
        self.note_served(run);
        self.state.record.own_versions.extend(own_versions(run));
        run.functions.iter_mut().for_each(|step| step.failure = None);
        run.aliases.iter_mut().for_each(|step| step.failure = None);
    }

    pub fn record_undone(&mut self, run: &SwapRun) {
        self.note_served(run);
        let is_clean = swap::step_failures(run).next().is_none();
        for version in own_versions(run) {
            let served = run
                .aliases
                .iter()
                .find(|step| version.is_of(&step.to.function_name) && (step.sent || run.uncertain));
            if is_clean && served.is_none() {
                self.state.garbage.push(version);
                continue;
            }
            // Callers may still meet it, and after a failed undo something may still point at it.
            let record = &mut self.state.record;
            if let Some(step) = served.filter(|_| is_clean) {
                record.retired.push(Retired { version: version.clone(), since: None });
                record.spacers_due.extend(record.stack.as_ref().map(|_| step.to.function.clone()));
            }
            if !record.own_versions.contains(&version) {
                record.own_versions.push(version);
            }
        }
    }
}
