//! A function with no stack as a target.

mod drops;
mod import;
mod outputs;
mod plan;

use std::collections::BTreeMap;

use async_trait::async_trait;
use hotdrop_protocol::{ErrorCode, command::PlanRequest};
use hotdrop_store::{deployment::Deployment, record::Record};

use self::{
    drops::{apply_definition, apply_to_function},
    import::{admit_function, import_function},
    outputs::function_outputs,
    plan::plan_function,
};
use super::{
    Planned, TargetKind,
    draft::{Applied, Batch, Draft, PendingDrop},
};
use crate::{Error, Result, context::Reader, loaded::Loaded, releases};

pub struct FunctionTarget;

#[async_trait]
impl TargetKind for FunctionTarget {
    async fn admit(&self, cx: &Reader<'_>, record: &mut Record, adopts: bool) -> Result<()> {
        admit_function(cx, record, adopts).await
    }

    async fn import(&self, cx: &Reader<'_>, record: &mut Record, code_only: bool) -> Result<()> {
        import_function(cx, record, code_only).await
    }

    async fn apply_drop(
        &self,
        cx: &Reader<'_>,
        record: &Record,
        batch: Batch<'_>,
        drop: &PendingDrop,
    ) -> Result<Applied> {
        apply_to_function(cx, record, batch, drop).await
    }

    async fn apply_planned(
        &self,
        cx: &Reader<'_>,
        record: &Record,
        live: Option<&Loaded>,
        request: &PlanRequest,
    ) -> Result<Draft> {
        let file = request
            .template
            .clone()
            .into_file(request.file_name.as_deref().unwrap_or("function.yaml"));
        match apply_definition(cx, record, live, &file, false, Some(request)).await? {
            Applied::Draft(draft) => Ok(*draft),
            _ => Err(Error::refused(
                ErrorCode::InvalidDefinition,
                "it names no code and the function has none yet; add `filename`",
            )),
        }
    }

    async fn plan(
        &self,
        cx: &Reader<'_>,
        record: &Record,
        new: &Loaded,
        deployment: Option<&Deployment>,
    ) -> Result<Planned> {
        plan_function(cx, record, new, deployment).await
    }

    async fn admit_destroy(&self, cx: &Reader<'_>, record: &Record) -> Result<bool> {
        match releases::load_live(cx, record).await? {
            Some(live) if releases::is_code_only(&live) => Err(Error::refused(
                ErrorCode::CodeOnly,
                "another tool owns this function; delete it with that tool",
            )),
            live => Ok(live.is_some()),
        }
    }

    async fn outputs(
        &self,
        cx: &Reader<'_>,
        _: &Record,
    ) -> Result<Option<BTreeMap<String, String>>> {
        function_outputs(cx).await
    }
}
