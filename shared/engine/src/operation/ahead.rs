//! Writes, ahead of a change set, what CloudFormation will take to be there already.
//!
//! CloudFormation sends a function only what differs between its two templates, and then makes the
//! new Version from whatever the function holds. That may be someone's edit, or a hotswap that the
//! release takes back. The alias would serve the mixture.

use std::{collections::BTreeSet, mem::take};

use hotdrop_cloud::functions::Function;
use hotdrop_plan::{DesiredFunction, FunctionChange, LayerRef, Swap};
use hotdrop_protocol::{
    ErrorCode,
    function::Setting,
    report::{Failure, State},
};
use hotdrop_store::{
    operation::{Operation, Purpose, Stage, Unexecuted},
    swap::{Kind, SwapRun},
};

use crate::{
    Error, Result,
    catch_up::restricted,
    facts::PhysicalIds,
    pass::Pass,
    releases::Loaded,
    right_code::Irreplaceable,
    swap::{self, update},
};

impl Pass<'_> {
    /// Whether the operation has to wait for a repair, which a pass ends first, or has been stopped.
    pub(super) async fn write_ahead(&mut self, operation: &Operation) -> Result<bool> {
        let (Some(release), Some(recorded)) =
            (self.load_if_any(operation.release.clone()).await?, self.recorded().await?)
        else {
            return Ok(false);
        };
        let is_settle = operation.purpose == Purpose::Settle;
        let functions = match is_settle {
            true => self.as_they_serve(&release, &recorded).await?,
            false => self.overlooked(&release, &recorded).await?,
        };
        let mut swap = Swap { functions, ..Swap::default() };
        let irreplaceable = self.add_unsent_code(&mut swap, &release, &recorded).await?;
        swap.functions.retain(|change| {
            let (path, name) = (change.path.clone(), change.name.clone());
            irreplaceable.contains_key(&path)
                || *change != FunctionChange { path, name, ..FunctionChange::default() }
        });
        let run = swap::prepare(self.cx, Kind::Repair, &swap).await?;
        if let Err(Error::Refused(failure)) = self.refuse_foreign_code(&swap, &irreplaceable) {
            self.stop_before_executing(failure)?;
            return Ok(true);
        }
        let Some(run) = crate::repair::without_idle_steps(run) else { return Ok(false) };
        if is_settle {
            self.set_variables_aside(&run)?;
        }
        self.note_written(&run);
        self.state.repair = Some(run);
        self.operation()?.wrote_ahead = true;
        Ok(true)
    }

    /// Whether the repair in hand is that of `write_ahead`.
    pub fn is_writing_ahead(&self) -> bool {
        self.state.operation.as_ref().is_some_and(|op| {
            op.wrote_ahead && matches!(op.stage, Stage::Decoys(None) | Stage::Execute { .. })
        })
    }

    pub fn end_writing_ahead(&mut self, run: &SwapRun) -> Result<()> {
        let Some((_, failure)) = swap::step_failures(run).next() else { return Ok(()) };
        let message = format!(
            "the change set was not executed, since a function could not first be given what its \
             new Version is to hold: {failure}"
        );
        self.stop_before_executing(Failure::new(ErrorCode::UpdateFailed, message))
    }

    fn stop_before_executing(&mut self, failure: Failure) -> Result<()> {
        self.enter_stage(Stage::Discard(Unexecuted::Stopped { state: State::Failed, failure }))
    }

    /// Variables that a settle takes off `$LATEST` are put back after it.
    fn set_variables_aside(&mut self, run: &SwapRun) -> Result<()> {
        for step in &run.functions {
            let written = step.forward.settings.iter().find_map(|setting| match setting {
                Setting::Environment(variables) => Some(variables),
                _ => None,
            });
            let running =
                self.cx.prepared().get(&step.name).and_then(update::variables_of).cloned();
            let Some((written, running)) = written.zip(running) else { continue };
            let environments = &mut self.operation()?.environments;
            let aside = environments.entry(step.path.clone()).or_insert_with(|| running.clone());
            aside.extend(
                running.into_iter().filter(|(name, value)| written.get(name) != Some(value)),
            );
        }
        Ok(())
    }

    /// Gives the live code to each function that is to get a Version of it, unless CloudFormation
    /// is about to send other code anyway.
    async fn add_unsent_code(
        &mut self,
        swap: &mut Swap,
        release: &Loaded,
        recorded: &Loaded,
    ) -> Result<Irreplaceable> {
        let mut irreplaceable = Irreplaceable::new();
        let Some(live) = self.live().await? else { return Ok(irreplaceable) };
        for DesiredFunction { change: described, .. } in self.describe(&live).await? {
            let path = &described.path;
            let is_live_code = release.identity_of(path, None) == live.identity_of(path, None);
            let change = swap.functions.iter_mut().find(|change| change.path == *path);
            let Some(change) = change.filter(|_| is_live_code) else { continue };
            let right = self.right_code(&described, &live);
            change.code = right.source;
            let is_sent = release.identity_of(path, None) != recorded.identity_of(path, None);
            if let Some(hash) = right.sha256.filter(|_| change.code.is_none() && !is_sent) {
                irreplaceable.insert(path.clone(), hash);
            }
        }
        Ok(irreplaceable)
    }

    /// Each function that a settle gives a Version, with the settings of the version that serves.
    async fn as_they_serve(&self, live: &Loaded, recorded: &Loaded) -> Result<Vec<FunctionChange>> {
        let ids = PhysicalIds::new(&self.state.record, live);
        let mut changes = Vec::new();
        for (path, _) in live.slots.iter().filter(|(_, slot)| !slot.is_layer) {
            let version = live.versions_since(recorded, path).next();
            let Some((version, name)) = version.zip(ids.in_stack(path)) else { continue };
            let serving = match self.state.record.stand_ins.get(version) {
                Some(stand_in) => self.read_version(&stand_in.arn).await?,
                None => None,
            };
            let settings = serving.into_iter().flat_map(|Function { settings, role, .. }| {
                Vec::from_iter(update::frozen(&settings).cloned().chain([Setting::Role(role)]))
            });
            let (path, name, settings) = (path.clone(), name.to_owned(), settings.collect());
            changes.push(FunctionChange { path, name, settings, ..FunctionChange::default() });
        }
        Ok(changes)
    }

    /// Of each function that is to get a Version, what was hotswapped and is alike in both templates.
    async fn overlooked(
        &mut self,
        release: &Loaded,
        recorded: &Loaded,
    ) -> Result<Vec<FunctionChange>> {
        let (new, old) = (self.as_templated(release).await?, self.as_templated(recorded).await?);
        let is_kept =
            |path: &str| release.identity_of(path, None) == recorded.identity_of(path, None);
        let ids = PhysicalIds::new(&self.state.record, release);
        let replaced_layers: BTreeSet<_> = release
            .slots
            .iter()
            .filter(|(path, slot)| slot.is_layer && !is_kept(path))
            .filter_map(|(path, _)| ids.in_stack(path))
            .collect();
        let is_replaced = |layer: &LayerRef| matches!(layer, LayerRef::Arn(arn) if replaced_layers.contains(arn.as_str()));
        let overlooked = new.into_iter().filter_map(|DesiredFunction { change, .. }| {
            release.versions_since(recorded, &change.path).next()?;
            let record = &self.state.record;
            let touched = record.touched.get(&change.path).filter(|_| record.unsettled.is_some());
            let old = &old.iter().find(|old| old.change.path == change.path)?.change;
            let mut change = restricted(change, touched.unwrap_or(&BTreeSet::new()));
            change.code = change.code.filter(|_| is_kept(&change.path));
            change.environment.take_if(|new| Some(&*new) != old.environment.as_ref());
            change
                .layers
                .take_if(|new| Some(&*new) != old.layers.as_ref() || new.iter().any(is_replaced));
            change.settings.retain(|new| !new.has_own_call() && old.settings.contains(new));
            // A version has no tags.
            (change.set_tags, change.remove_tags) = Default::default();
            Some(self.with_saved_code(change, release))
        });
        Ok(overlooked.collect())
    }

    /// As CloudFormation would read it: stand-ins, and the hashes of running code, are the live release's.
    async fn as_templated(&mut self, release: &Loaded) -> Result<Vec<DesiredFunction>> {
        let stand_ins = take(&mut self.state.record.stand_ins);
        let described =
            self.answering(release, |facts| hotdrop_plan::describe(&release.model, facts)).await;
        self.state.record.stand_ins = stand_ins;
        described
    }
}
