//! The deployer as its own target.
//!
//! It is a stack like any other, under one rule: its aliases move only by hotswap, where the old
//! build probes the new one first and can take them back. See `docs/self-deployment.md`.

mod drops;
mod route;

use std::collections::BTreeMap;

use async_trait::async_trait;
use hotdrop_protocol::{
    ErrorCode,
    command::PlanRequest,
    drop_key::DropKind,
    plan::{PlanReport, Route},
};
use hotdrop_store::{
    deployment::{Deployment, Goal},
    record::Record,
};

pub use self::drops::expand_deployer_template;
use self::{
    drops::{apply_build, apply_deployer_template},
    route::{first_half, unprobed, unversioned_setting},
};
use super::{
    Planned, TargetKind,
    draft::{Applied, Batch, Draft, PendingDrop},
    stack::{StackTarget, plan_stack, planned_template, require_base},
};
use crate::{Error, Result, context::Reader, loaded::Loaded, releases::files};

pub struct DeployerTarget;

#[async_trait]
impl TargetKind for DeployerTarget {
    async fn admit(&self, cx: &Reader<'_>, record: &mut Record, adopts: bool) -> Result<()> {
        StackTarget.admit(cx, record, adopts).await
    }

    async fn import(&self, cx: &Reader<'_>, record: &mut Record, code_only: bool) -> Result<()> {
        StackTarget.import(cx, record, code_only).await
    }

    async fn apply_drop(
        &self,
        cx: &Reader<'_>,
        record: &Record,
        batch: Batch<'_>,
        drop: &PendingDrop,
    ) -> Result<Applied> {
        let (base, object) =
            (require_base(cx, batch.base)?, drop.object(&cx.installation.drop_bucket));
        let draft = match drop.kind {
            DropKind::Build => apply_build(cx, record, base, &object).await?,
            _ => {
                apply_deployer_template(cx, record, base, files::read_text(cx, &object).await?)
                    .await?
            }
        };
        Ok(draft.into())
    }

    async fn apply_planned(
        &self,
        cx: &Reader<'_>,
        record: &Record,
        live: Option<&Loaded>,
        request: &PlanRequest,
    ) -> Result<Draft> {
        apply_deployer_template(cx, record, require_base(cx, live)?, planned_template(request)?)
            .await
    }

    async fn plan(
        &self,
        cx: &Reader<'_>,
        record: &Record,
        new: &Loaded,
        deployment: Option<&Deployment>,
    ) -> Result<Planned> {
        let planned = plan_stack(cx, record, new, deployment, unversioned_setting).await?;
        let is_first_half =
            deployment.is_some_and(|deployment| matches!(deployment.goal, Goal::FirstHalf(_)));
        // A first half is no use unless it is a change set.
        if is_first_half && planned.plan.report.route != Route::ChangeSet {
            return Err(unprobed("a new build cannot be hotswapped under this template"));
        }
        Ok(planned)
    }

    async fn split(
        &self,
        cx: &Reader<'_>,
        record: &Record,
        deployment: Option<&Deployment>,
        new: &Loaded,
        plan: &mut PlanReport,
    ) -> Result<Option<Goal>> {
        let Some(deployment) = deployment else { return Ok(None) };
        first_half(cx, record, deployment, new, plan).await
    }

    async fn admit_destroy(&self, _: &Reader<'_>, _: &Record) -> Result<bool> {
        Err(Error::refused(
            ErrorCode::ForbiddenTarget,
            "the deployer does not delete itself; use `hotdrop uninstall`",
        ))
    }

    async fn outputs(
        &self,
        cx: &Reader<'_>,
        record: &Record,
    ) -> Result<Option<BTreeMap<String, String>>> {
        StackTarget.outputs(cx, record).await
    }
}
