//! Gets CloudFormation past "A version for this Lambda function exists".
//!
//! It refuses to create a Version equal to the last one published, and a hotswap has just published
//! that. So a throwaway version with another description is published first, and deleted afterwards.

use hotdrop_plan::{FunctionChange, Swap, VersionPublish};
use hotdrop_protocol::function::Setting;
use hotdrop_store::{
    operation::{Operation, Purpose, Stage},
    swap::{Kind, Stage as SwapStage, SwapRun},
};

use crate::{
    Result,
    facts::{PhysicalIds, if_allowed},
    pass::{Next, Pass},
    swap,
};

impl Pass<'_> {
    pub(super) async fn continue_decoys(
        &mut self,
        operation: &Operation,
        run: Option<Box<SwapRun>>,
    ) -> Result<Next> {
        let Some(mut run) = run else {
            if operation.purpose == Purpose::Settle {
                self.operation()?.environments = self.foreign_environments().await?;
            }
            let swap = self.decoys(operation).await?;
            let prepared = if swap.functions.is_empty() {
                None
            } else {
                swap::prepare(self.cx, Kind::Decoy, &swap, None).await?.ok()
            };
            let Some(prepared) = prepared else { return self.go_to_execute().await };
            self.note_touched(&swap);
            return self.go_to(Stage::Decoys(Some(Box::new(prepared.run)))).await;
        };
        let next = swap::advance(self.cx, &mut run).await?;
        if run.stage == SwapStage::Undone {
            self.record_undone(&run);
            return self.go_to_execute().await;
        }
        let stage = Stage::Decoys(Some(run));
        if stage != operation.stage {
            self.operation()?.stage = stage;
            self.save().await?;
        }
        Ok(next)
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
            let is_new = |(version, identity): &(&String, &String)| {
                recorded.identity_of(version, Some(path)) != Some(identity)
            };
            let (Some((version, _)), Some(name)) =
                (slot.versions.iter().find(is_new), ids.in_stack(path))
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
                swap.functions.push(FunctionChange {
                    path: path.clone(),
                    name: name.to_owned(),
                    settings: vec![Setting::Description(format!(
                        "Briefly set for {}",
                        operation.name()
                    ))],
                    publish: Some(VersionPublish {
                        path: version.clone(),
                        description: None,
                        code_sha256: None,
                    }),
                    ..FunctionChange::default()
                });
            }
        }
        Ok(swap)
    }
}
