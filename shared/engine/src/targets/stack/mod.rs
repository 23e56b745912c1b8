//! A CloudFormation stack as a target.

mod adopt;
mod assets;
mod canary;
mod drops;
mod exact_code;
mod optional_types;
mod options;
mod outputs;
mod plan;
mod warnings;

use std::collections::BTreeMap;

use async_trait::async_trait;
use hotdrop_cloud::stacks::Stack;
use hotdrop_protocol::{
    ErrorCode,
    command::PlanRequest,
    plan::PlanReport,
    release::{ReleaseFile, TemplateFile},
};
use hotdrop_store::{
    deployment::{Deployment, Goal},
    record::Record,
};

pub use self::{
    adopt::{DEPLOYER_OUTPUTS, is_deployer},
    canary::held_functions,
    drops::{define, require_base},
    options::{changes_topics, planned_protection},
    plan::plan_stack,
};
use self::{
    adopt::{adopt, require_managed_stack},
    drops::apply_to_stack,
    plan::account_for_unrepaired,
};
use super::{
    Planned, TargetKind,
    draft::{Applied, Batch, Draft, PendingDrop},
};
use crate::{Error, Result, context::Reader, loaded::Loaded, releases::Sources};

pub struct StackTarget;

#[async_trait]
impl TargetKind for StackTarget {
    async fn admit(&self, cx: &Reader<'_>, record: &mut Record, adopts: bool) -> Result<()> {
        if adopts && cx.stack().await?.is_some() {
            adopt(cx, record).await?;
        }
        require_managed_stack(cx, record).await
    }

    async fn import(&self, cx: &Reader<'_>, record: &mut Record, code_only: bool) -> Result<()> {
        if code_only {
            return Err(Error::refused(
                ErrorCode::InvalidCommand,
                "`--code-only` is for a target under functions/",
            ));
        }
        adopt(cx, record).await
    }

    async fn apply_drop(
        &self,
        cx: &Reader<'_>,
        record: &Record,
        batch: Batch<'_>,
        drop: &PendingDrop,
    ) -> Result<Applied> {
        apply_to_stack(cx, record, batch, drop).await
    }

    async fn apply_planned(
        &self,
        cx: &Reader<'_>,
        record: &Record,
        live: Option<&Loaded>,
        request: &PlanRequest,
    ) -> Result<Draft> {
        if let Some(code) = &request.code {
            return drops::plan_code(cx, record, live, code);
        }
        let given = ReleaseFile {
            parameters: request.parameters.clone(),
            tags: request.tags.clone(),
            termination_protection: request.termination_protection,
            notification_arns: request.notification_arns.clone(),
            ..ReleaseFile::default()
        };
        let sources = Sources { planned: Some(request), ..Sources::default() };
        define(cx, record, live, Some(planned_template(request)?), &given, sources).await
    }

    async fn plan(
        &self,
        cx: &Reader<'_>,
        record: &Record,
        new: &Loaded,
        deployment: Option<&Deployment>,
    ) -> Result<Planned> {
        let planned = plan_stack(cx, record, new, deployment, |_| None).await?;
        Ok(account_for_unrepaired(cx, record, planned))
    }

    async fn split(
        &self,
        cx: &Reader<'_>,
        record: &Record,
        deployment: Option<&Deployment>,
        new: &Loaded,
        plan: &mut PlanReport,
    ) -> Result<Option<Goal>> {
        Box::pin(canary::first_half(cx, record, deployment, new, plan)).await
    }

    async fn admit_destroy(&self, cx: &Reader<'_>, record: &Record) -> Result<bool> {
        require_managed_stack(cx, record).await?;
        match cx.stack().await? {
            Some(Stack { termination_protection: true, name, .. }) => Err(Error::refused(
                ErrorCode::TerminationProtection,
                format!(
                    "the stack {name} has termination protection; switch it off with `aws cloudformation \
                     update-termination-protection --no-enable-termination-protection --stack-name {name}`"
                ),
            )),
            stack => Ok(stack.is_some()),
        }
    }

    async fn outputs(
        &self,
        cx: &Reader<'_>,
        record: &Record,
    ) -> Result<Option<BTreeMap<String, String>>> {
        outputs::read(cx, record).await
    }
}

pub fn planned_template(request: &PlanRequest) -> Result<TemplateFile> {
    let file =
        request.template.clone().into_file(request.file_name.as_deref().unwrap_or("template"));
    let text = hotdrop_template::decode(file.text.expose().as_bytes()).map_err(|error| {
        Error::refused(ErrorCode::InvalidTemplate, format!("{}: {error}", file.name))
    })?;
    Ok(TemplateFile { text: text.into(), ..file })
}
