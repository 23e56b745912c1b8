//! Gets CloudFormation past "A version for this Lambda function exists".
//!
//! It refuses to create a Version equal to the last one published, and a hotswap has just published
//! that. So a throwaway version with another description is published first, and deleted afterwards.

use hotdrop_plan::{FunctionChange, Swap, VersionPublish};
use hotdrop_protocol::{
    ErrorCode,
    function::Setting,
    report::{Failure, State},
};
use hotdrop_store::{
    operation::{Operation, Purpose, Stage, Unexecuted},
    swap::{Kind, Stage as SwapStage, SwapRun},
};

use crate::{
    Result,
    error::if_allowed,
    facts::PhysicalIds,
    pass::{Next, Pass},
    swap,
};

const DESCRIPTION: &str = "Briefly set for ";

/// Someone else's update can make its Version while the function has this.
pub fn is_decoys(setting: &Setting) -> bool {
    matches!(setting, Setting::Description(text) if text.strip_prefix(DESCRIPTION).is_some_and(|name| name.starts_with("hotdrop-")))
}

/// Publishes the function under another description. `code_sha256` is the code that it must hold.
pub fn change(
    path: &str,
    name: &str,
    version: &str,
    occasion: &str,
    code_sha256: Option<String>,
) -> FunctionChange {
    FunctionChange {
        path: path.to_owned(),
        name: name.to_owned(),
        settings: vec![Setting::Description(format!("{DESCRIPTION}{occasion}"))],
        publish: Some(VersionPublish { path: version.to_owned(), description: None, code_sha256 }),
        ..FunctionChange::default()
    }
}

impl Pass<'_> {
    pub(super) async fn continue_decoys(
        &mut self,
        operation: &Operation,
        run: Option<Box<SwapRun>>,
    ) -> Result<Next> {
        let Some(mut run) = run else {
            // Someone else's update would freeze what is written from here on.
            if self.was_overtaken(operation).await? {
                return self.go_to(Stage::Discard(Unexecuted::Overtaken)).await;
            }
            if operation.purpose == Purpose::Settle && !operation.wrote_ahead {
                self.operation()?.environments = self.foreign_environments().await?;
            }
            let swap = self.decoys(operation).await?;
            if swap.functions.is_empty() {
                return self.go_to_execute(operation).await;
            }
            // Even a throwaway version is not to hold someone's edit.
            if !operation.wrote_ahead && self.write_ahead(operation).await? {
                return self.save().await.map(|()| Next::Again);
            }
            let run = swap::prepare(self.cx, Kind::Decoy, &swap).await?;
            self.note_touched(&swap);
            return self.go_to(Stage::Decoys(Some(Box::new(run)))).await;
        };
        let next = swap::advance(self.cx, &mut run).await?;
        if run.stage == SwapStage::Undone {
            return self.end_decoys(operation, &mut run).await;
        }
        let stage = Stage::Decoys(Some(run));
        if stage != operation.stage {
            self.operation()?.stage = stage;
            self.save().await?;
        }
        Ok(next)
    }

    async fn end_decoys(&mut self, operation: &Operation, run: &mut SwapRun) -> Result<Next> {
        self.forget_what_was_seen();
        if self.has_update_to_follow().await? {
            self.record_crossed(run);
            return self.go_to(Stage::Discard(Unexecuted::Overtaken)).await;
        }
        self.record_undone(run);
        let Some((_, failure)) = swap::step_failures(run).next() else {
            return self.go_to_execute(operation).await;
        };
        // CloudFormation would freeze the description in its Version.
        let message =
            format!("a description that was briefly set could not be put back: {failure}");
        let failure = Failure::new(ErrorCode::UpdateFailed, message);
        self.operation()?.wrote_ahead = true;
        self.go_to(Stage::Discard(Unexecuted::Stopped { state: State::Failed, failure })).await
    }

    /// One for each function that is to get a Version which may equal its newest.
    async fn decoys(&mut self, operation: &Operation) -> Result<Swap> {
        let mut swap = Swap::default();
        let (Some(release), Some(recorded)) =
            (self.load_if_any(operation.release.clone()).await?, self.recorded().await?)
        else {
            return Ok(swap);
        };
        let ids = PhysicalIds::new(&self.state.record, &release);
        for (path, slot) in release.slots.iter().filter(|(_, slot)| !slot.is_layer) {
            let (Some(version), Some(name)) =
                (release.versions_since(&recorded, path).next(), ids.in_stack(path))
            else {
                continue;
            };
            let Some(newest) =
                if_allowed(self.cx.cloud.functions.newest_version(name).await)?.flatten()
            else {
                continue;
            };
            let hash = slot.code.as_ref().and_then(|code| code.sha256.as_ref());
            if hash.is_none_or(|hash| *hash == newest.code_sha256) {
                swap.functions.push(change(path, name, version, &operation.name(), None));
            }
        }
        Ok(swap)
    }
}
