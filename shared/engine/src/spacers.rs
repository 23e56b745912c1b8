//! Keeps hotdrop's versions out of the way of other tools' deployments.
//!
//! CloudFormation may refuse to create a Version that equals the function's newest. Where the newest
//! is one that a plain deploy could want to create, a *spacer* is published after it. That is a
//! version with another description, which no alias ever serves.

use hotdrop_plan::Swap;
use hotdrop_store::{
    state::{OwnVersion, Record},
    swap::{Kind, Stage, SwapRun},
};

use crate::{
    Result,
    bypass::own_versions,
    old_versions::is_ahead,
    operation::decoy,
    pass::{Next, Pass},
    releases::Loaded,
    swap,
};

/// Whether a version of this function is kept for callers, and is newer than those in use.
fn has_version_ahead(record: &Record, function: &str) -> bool {
    record.own_versions.iter().any(|own| own.is_of(function) && is_ahead(record, own))
}

fn is_shared(record: &Record) -> bool {
    record.stack.as_ref().is_some_and(|stack| stack.is_shared)
}

impl Pass<'_> {
    /// `before` is the stack's earlier release, if our own change set has just replaced it.
    pub fn note_spacers_due(&mut self, release: &Loaded, before: Option<&Loaded>) {
        let record = &self.state.record;
        let ids = crate::facts::PhysicalIds::new(record, release);
        let named_by_sam = release.model.stack_id_prefixes();
        // SAM names a Version after the code's key, and a pin gives it an id of our own. So another
        // tool would ask for a new Version even with the same code.
        let has_own_id = |function: &String| {
            before.into_iter().flat_map(|before| release.versions_since(before, function)).any(
                |version| {
                    named_by_sam.contains_key(version)
                        || release.release.pins.contains_key(function)
                },
            )
        };
        let functions = release.slots.iter().filter(|(_, slot)| !slot.is_layer);
        let due = functions.map(|(path, _)| path).filter(|path| {
            (is_shared(record) && has_own_id(path))
                || ids.in_stack(path).is_some_and(|name| has_version_ahead(record, name))
        });
        let due: Vec<_> = due.cloned().collect();
        self.state.record.spacers_due.extend(due);
    }

    /// Whether it has changed the state. Each spacer is tried once, since all else works without it.
    pub async fn begin_spacers(&mut self) -> Result<bool> {
        if !self.state.has_spacers_to_make() {
            return Ok(false);
        }
        match self.spacer_run().await {
            Ok(run) => self.state.spacing = run,
            Err(error) if error.may_pass() => return Err(error),
            Err(error) => tracing::warn!(%error, "no spacer was published"),
        }
        self.state.record.spacers_due.clear();
        self.save().await?;
        Ok(true)
    }

    async fn spacer_run(&mut self) -> Result<Option<SwapRun>> {
        let is_usable = self.usable_stack().await?.is_some();
        // No other tool deploys the deployer.
        let is_own = *self.cx.target == hotdrop_protocol::Target::Own;
        let Some(live) = self.live().await?.filter(|_| is_usable && !is_own) else {
            return Ok(None);
        };
        let occasion = format!("hotdrop-spacer-{}", self.state.next_deployment_id());
        let mut swap = Swap::default();
        for desired in self.describe(&live).await? {
            let (path, name) = (&desired.change.path, &desired.change.name);
            let version = live.slots.get(path).and_then(|slot| slot.versions.keys().next());
            let is_due = self.state.record.spacers_due.contains(path);
            if let Some(version) = version.filter(|_| is_due && !self.has_newest_spacer(name)) {
                let guard = self.right_code(&desired.change, &live).sha256;
                swap.functions.push(decoy::change(path, name, version, &occasion, guard));
            }
        }
        let run = swap::prepare(self.cx, Kind::Decoy, &swap).await?;
        self.note_written(&run);
        Ok((!run.functions.is_empty()).then_some(run))
    }

    pub async fn continue_spacers(&mut self, mut run: SwapRun) -> Result<Next> {
        let next = swap::advance(self.cx, &mut run).await?;
        self.forget_what_was_seen();
        if run.stage == Stage::Undone {
            self.end_spacers(&mut run).await?;
            self.state.spacing = None;
        } else if self.state.spacing.replace(run.clone()) == Some(run) {
            return Ok(next);
        }
        self.save().await?;
        Ok(next)
    }

    async fn end_spacers(&mut self, run: &mut SwapRun) -> Result<()> {
        if self.has_update_to_follow().await? {
            self.record_crossed(run);
            return Ok(());
        }
        let record = &mut self.state.record;
        record.spacers.extend(own_versions(run));
        for step in run.functions.iter().filter(|step| step.failure.is_none()) {
            let Some(touched) = record.touched.get_mut(&step.path) else { continue };
            touched.retain(|name| step.forward.settings.iter().all(|one| one.property() != name));
            if touched.is_empty() {
                record.touched.remove(&step.path);
            }
        }
        self.state.cleanup_due = true;
        Ok(())
    }

    fn has_newest_spacer(&self, function: &str) -> bool {
        self.state
            .record
            .spacers
            .iter()
            .any(|spacer| spacer.is_of(function) && self.is_newest(spacer))
    }

    /// As far as the record knows.
    fn is_newest(&self, spacer: &OwnVersion) -> bool {
        let record = &self.state.record;
        let numbered = |own: &OwnVersion| match own {
            OwnVersion::Function { name, version } => {
                Some((name.clone(), version.parse::<u64>().ok()?))
            }
            OwnVersion::Layer { .. } => None,
        };
        let Some((function, number)) = numbered(spacer) else { return false };
        let mut others = record.own_versions.iter().chain(&record.spacers).filter_map(numbered);
        is_ahead(record, spacer) && others.all(|(name, other)| name != function || other <= number)
    }

    pub async fn prune_spacers(&mut self) -> Result<()> {
        for spacer in self.state.record.spacers.clone() {
            let OwnVersion::Function { name, .. } = &spacer else { continue };
            let record = &self.state.record;
            let is_needed =
                self.is_newest(&spacer) && (is_shared(record) || has_version_ahead(record, name));
            if !is_needed && self.delete_version(&spacer).await? {
                self.state.record.spacers.retain(|kept| *kept != spacer);
            }
        }
        Ok(())
    }
}
