//! What differs between a stack, a standalone function and the deployer itself.

mod deployer;
mod draft;
mod function;
mod stack;

use std::collections::BTreeMap;

use async_trait::async_trait;
use hotdrop_plan::Plan;
use hotdrop_protocol::{ErrorCode, Target, command::PlanRequest, plan::PlanReport};
use hotdrop_store::{
    deployment::{Deployment, Goal},
    record::Record,
};

use self::{deployer::DeployerTarget, function::FunctionTarget, stack::StackTarget};
pub use self::{
    deployer::expand_deployer_template,
    draft::{Applied, Batch, Draft, PendingDrop},
    stack::{changes_topics, held_functions, is_deployer, planned_protection},
};
use crate::{Error, Result, context::Reader, loaded::Loaded};

pub struct Planned {
    pub plan: Plan,
    /// False if the release is live already, and the plan only puts back what has drifted.
    pub changes_the_record: bool,
    /// The function must be deleted before the plan can be carried out.
    pub deletes_first: bool,
}

#[async_trait]
pub trait TargetKind: Sync {
    /// Refuses a target that hotdrop may not deploy. With `adopts`, it takes over another tool's instead.
    async fn admit(&self, cx: &Reader<'_>, record: &mut Record, adopts: bool) -> Result<()>;

    /// Takes over what another tool has made. Changes nothing if it fails, or if that is done already.
    async fn import(&self, cx: &Reader<'_>, record: &mut Record, code_only: bool) -> Result<()>;

    async fn apply_drop(
        &self,
        cx: &Reader<'_>,
        record: &Record,
        batch: Batch<'_>,
        drop: &PendingDrop,
    ) -> Result<Applied>;

    /// What dropping the request's file would make of the live release. Nothing is copied.
    async fn apply_planned(
        &self,
        cx: &Reader<'_>,
        record: &Record,
        live: Option<&Loaded>,
        request: &PlanRequest,
    ) -> Result<Draft>;

    /// `deployment` is `None` for the command `plan`.
    async fn plan(
        &self,
        cx: &Reader<'_>,
        record: &Record,
        new: &Loaded,
        deployment: Option<&Deployment>,
    ) -> Result<Planned>;

    /// A goal that the deployment must reach first, if one change set may not do all of `plan`.
    /// With no `deployment`, it only adds to the plan what would happen.
    async fn split(
        &self,
        _: &Reader<'_>,
        _: &Record,
        _: Option<&Deployment>,
        _: &Loaded,
        _: &mut PlanReport,
    ) -> Result<Option<Goal>> {
        Ok(None)
    }

    /// Refuses a destroy, or answers whether there is anything to delete.
    async fn admit_destroy(&self, cx: &Reader<'_>, record: &Record) -> Result<bool>;

    /// `None` if the stack or function does not exist.
    async fn outputs(
        &self,
        cx: &Reader<'_>,
        record: &Record,
    ) -> Result<Option<BTreeMap<String, String>>>;
}

pub fn kind_of(target: &Target) -> Result<&'static dyn TargetKind> {
    Ok(match target {
        Target::Stack(_) => &StackTarget,
        Target::Function(_) => &FunctionTarget,
        Target::Deployer => &DeployerTarget,
        Target::App(_) => return Err(only_for_members(target)),
    })
}

/// An app has no stack, functions or outputs of its own.
pub fn only_for_members(app: &Target) -> Error {
    let message = format!(
        "this command is for a stack or a function, and {app} is an app; `hotdrop status {app}` lists its members"
    );
    Error::refused(ErrorCode::InvalidCommand, message)
}
