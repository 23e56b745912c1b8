//! Turns waiting drops into one deployment.

mod apply;
mod assets;
mod pending;

use hotdrop_protocol::report::{Cause, DeploymentReport, DropRef, Failure, State};

use self::pending::Drop;
use crate::{
    Result,
    deployment::SUPERSEDED,
    pass::{Next, Pass},
};

impl Pass<'_> {
    /// Whether anything came of it.
    pub async fn take_drops(&mut self) -> Result<bool> {
        let drops = self.pending_drops().await?;
        if drops.is_empty() {
            return Ok(false);
        }
        let mut draft = None;
        let mut verdicts = Vec::new();
        let admission = match self.admit().await {
            Ok(()) => None,
            Err(error) => Some(self.cx.judge(error)?),
        };
        for drop in drops {
            let applied = match &admission {
                None => self.apply_drop(draft.as_ref(), &drop).await,
                Some(refusal) => Err(refusal.clone().into()),
            };
            match applied {
                Ok(next) => {
                    draft = Some(next);
                    verdicts.push((drop, None));
                }
                Err(error) => verdicts.push((drop, Some(self.cx.judge(error)?))),
            }
            if self.cx.time_left().is_zero() {
                break;
            }
        }

        let Some(draft) = draft else {
            self.consume(verdicts).await?;
            self.save().await?;
            return Ok(true);
        };
        if self.state.deployment.is_some() {
            let failure = Failure::new(SUPERSEDED, "a newer drop came before it was live");
            self.stop_deployment(State::Superseded, failure).await?;
            return Ok(true);
        }
        // Refusals that come last keep their turn, so that the status ends on the newest drop.
        while verdicts.last().is_some_and(|(_, refusal)| refusal.is_some()) {
            verdicts.pop();
        }
        let accepted = self.consume(verdicts).await?;
        self.consume_artifacts().await?;
        self.begin_deployment(Cause::Drop, accepted, Some(draft.release)).await?;
        self.deployment()?.left = draft.left;
        Ok(true)
    }

    /// Records the refused drops, and answers the others.
    async fn consume(&mut self, verdicts: Vec<(Drop, Option<Failure>)>) -> Result<Vec<DropRef>> {
        let listing = self.listing().await?;
        let existing: std::collections::BTreeSet<_> =
            listing.iter().map(|entry| &entry.version).collect();
        self.state.consumed.retain(|version| existing.contains(version));
        let mut accepted = Vec::new();
        for (drop, refusal) in verdicts {
            self.state.consumed.insert(drop.reference.version_id.clone());
            match refusal {
                None => accepted.push(drop.reference),
                error => {
                    let report = self.open_report(Cause::Drop, vec![drop.reference]);
                    self.add_to_history(DeploymentReport {
                        state: State::Rejected,
                        error,
                        ..report
                    });
                }
            }
        }
        Ok(accepted)
    }

    /// Shows drops that have to wait as `queued`.
    pub async fn note_queued_drops(&mut self, next: Next) -> Result<()> {
        let waiting = if next == Next::Rest { Vec::new() } else { self.pending_drops().await? };
        self.state.queued = waiting.into_iter().map(|drop| drop.reference).collect();
        self.state.queued_at =
            (!self.state.queued.is_empty()).then(|| self.state.queued_at.unwrap_or(self.cx.now()));
        Ok(())
    }

    /// Takes back a deployment that has changed nothing, so that its drops apply over a newer release.
    pub fn requeue_deployment(&mut self) {
        for drop in self.state.deployment.take().into_iter().flat_map(|d| d.report.drops) {
            self.state.consumed.remove(&drop.version_id);
        }
    }
}
