//! Brings functions and aliases back to the live release, by the same journalled steps as a hotswap.

use hotdrop_cloud::functions::Routing;
use hotdrop_plan::{Swap, VersionRef};
use hotdrop_protocol::{
    ErrorCode,
    report::{Drifted, Failure, State},
};
use hotdrop_store::{
    deployment::Phase,
    swap::{Kind, Stage, SwapRun, Update},
};

use crate::{
    Error, Result,
    pass::{Next, Pass},
    releases::Loaded,
    swap::{self, update},
};

pub const ALIAS_TARGET: &str = "FunctionVersion";

/// `None` if no step is left.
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

impl Pass<'_> {
    /// Begins nothing if nothing differs.
    pub async fn begin_repair(&mut self, mut swap: Swap, live: &Loaded) -> Result<()> {
        // A publish of other code fails by its guard, and the repair's other steps go on.
        self.add_code_to_publish(&mut swap, live).await?;
        let run = swap::prepare(self.cx, Kind::Repair, &swap).await?;
        self.record_code_hashes(&run);
        if let Some(run) = without_idle_steps(run) {
            self.state.repair = Some(run);
        }
        Ok(())
    }

    pub async fn continue_repair(&mut self) -> Result<Next> {
        let mut run = self.state.repair.clone().ok_or(Error::Inconsistent("there is no repair"))?;
        let next = swap::advance(self.cx, &mut run).await?;
        self.forget_what_was_seen();
        if run.stage == Stage::Done && self.is_writing_ahead() {
            // What it wrote is not the live release's, so none of it goes on record.
            self.state.repair = None;
            self.end_writing_ahead(&run)?;
        } else if run.stage == Stage::Undone {
            // A layer could not be published, so none of the later steps was taken.
            self.record_undone(&run);
            run.functions.iter_mut().for_each(|step| step.failure.clone_from(&run.failure));
            run.aliases.clear();
            run.resources.clear();
            self.state.repair = None;
            self.end_repair(&run);
        } else if run.stage == Stage::Done {
            self.note_served(&run);
            let live = self.live().await?;
            // No spacer is published while `$LATEST` holds an edit, which may now be gone.
            if let Some(live) = &live {
                self.note_spacers_due(live, None);
            }
            let has_published =
                run.functions.iter().any(|step| step.version.is_some()) || !run.layers.is_empty();
            if let Some(live) = live.filter(|_| has_published) {
                if run.functions.iter().any(|step| step.creates) {
                    self.state.record.own_versions.clear();
                }
                self.record_swapped(&run, &live);
            }
            self.state.repair = None;
            self.end_repair(&run);
        } else if self.state.repair.replace(run.clone()) == Some(run) {
            return Ok(next);
        }
        self.save().await?;
        Ok(next)
    }

    fn end_repair(&mut self, run: &SwapRun) {
        self.record_code_hashes(run);
        let functions = run
            .functions
            .iter()
            .map(|step| (&step.path, update::properties(&step.forward), &step.failure));
        let aliases =
            run.aliases.iter().map(|step| (&step.to.path, vec![ALIAS_TARGET], &step.failure));
        let resources =
            run.resources.iter().map(|step| (&step.update.path, Vec::new(), &step.failure));
        let drifted = &mut self.state.record.drift.functions;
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
        let Some((_, failure)) = swap::step_failures(run).next() else { return };
        tracing::warn!(error = failure.message, "a repair failed");
        if let Some(deployment) = &mut self.state.deployment
            && matches!(deployment.phase, Phase::Probing { .. } | Phase::Ending { .. })
        {
            let message = format!(
                "the stack operation has ended, but a function could not be brought into line with \
                 the live release: {failure}. Mend that, then run `hotdrop drift --repair`"
            );
            let failure = Some(Failure::new(ErrorCode::RestoreFailed, message));
            deployment.phase = Phase::Ending { state: State::NeedsAttention, failure };
        }
    }
}
