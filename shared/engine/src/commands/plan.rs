//! What a drop would do, without doing it.

use std::{collections::BTreeMap, time::Duration};

use hotdrop_protocol::{
    ErrorCode, Secret,
    command::PlanRequest,
    plan::{PlanReport, Route, StackChange, Warning},
    release::{ReleaseFile, TemplateFile},
};
use hotdrop_waiters::{Verdict, change_set, poll, stack::Condition};
use tokio::time::Instant;

use crate::{
    Deployer, Error, Result,
    drops::Applied,
    pass::Pass,
    releases::{Loaded, Sources},
};

/// A person is waiting for this one, and there is no other way to hand them the answer.
const PREVIEW_PATIENCE: Duration = Duration::from_secs(45);

/// Compares two templates with no access to AWS. `old_parameters` override `parameters` on the old side.
pub fn diff(
    old: TemplateFile,
    new: TemplateFile,
    parameters: BTreeMap<String, Secret>,
    old_parameters: BTreeMap<String, Secret>,
) -> Result<PlanReport> {
    let [old, new] = hotdrop_plan::releases_to_diff(old, new, parameters, old_parameters);
    Ok(hotdrop_plan::diff(&old, &new)?)
}

impl Deployer {
    pub(super) async fn plan(
        &self,
        request: &PlanRequest,
        deadline: Instant,
    ) -> Result<PlanReport> {
        let cx = self.reader(&request.target, deadline).await?;
        let state = self.store.state(&request.target).await?.unwrap_or_default();
        let planned = Pass::new(&cx, state, None).dry_run(request).await;
        planned.or_else(|error| Err(cx.judge(error)?.into()))
    }
}

impl Pass<'_> {
    async fn dry_run(&mut self, request: &PlanRequest) -> Result<PlanReport> {
        if self.cx.target.is_function() {
            return self.dry_run_of_function(request).await;
        }
        let stack = self.stack().await?;
        match &stack {
            Some(stack) if self.owns(stack) => self.absorb_in_memory(stack).await?,
            _ => self.forget_stack(),
        }
        self.admit().await?;
        let template =
            request.template.clone().into_file(request.file_name.as_deref().unwrap_or("template"));
        let text =
            hotdrop_template::decode(template.text.expose().as_bytes()).map_err(|error| {
                Error::refused(ErrorCode::InvalidTemplate, format!("{}: {error}", template.name))
            })?;
        let template = TemplateFile { text: text.into(), ..template };
        let given = ReleaseFile {
            parameters: request.parameters.clone(),
            tags: request.tags.clone(),
            ..ReleaseFile::default()
        };
        let live = self.live().await?;
        let sources = Sources { planned: Some(request), ..Sources::default() };
        let draft = match live.as_deref() {
            Some(live) if *self.cx.target == hotdrop_protocol::Target::Own => {
                self.apply_own_template(live, template).await?
            }
            live => self.define(live, Some(template), &given, sources).await?,
        };
        let mut plan = self.plan(&draft.release).await?;
        self.add_restoration(&mut plan, &draft.release).await?;
        self.replace_refused_settle(&mut plan.report);
        let mut report = PlanReport { left: draft.left, ..plan.report };
        let mut warn = |code: &str, message: String| {
            report.warnings.push(Warning { code: code.to_owned(), message })
        };

        let usable = stack.is_some_and(|stack| Condition::of(&stack.status).is_usable());
        let mut change_set = None;
        if let Err(refusal) =
            self.check_strategy_allows(&PlanReport::new(report.route, report.changes.clone()))
        {
            warn("would_be_rejected", refusal.to_string());
        } else if report.route == Route::ChangeSet && usable {
            match self.preview(&draft.release, request, &report.changes).await {
                Ok(changes) => change_set = Some(changes),
                Err(error) => warn(
                    "no_preview",
                    format!(
                        "CloudFormation's own changes are not shown: {}",
                        self.cx.judge(error)?
                    ),
                ),
            }
        }
        Ok(PlanReport { change_set, ..report })
    }

    async fn dry_run_of_function(&mut self, request: &PlanRequest) -> Result<PlanReport> {
        self.admit_function().await?;
        let file = request
            .template
            .clone()
            .into_file(request.file_name.as_deref().unwrap_or("function.yaml"));
        let live = self.live().await?;
        match self.apply_definition(live.as_deref(), &file, false, Some(request)).await? {
            Applied::Draft(draft) => Ok(self.plan_function(&draft.release).await?.report),
            _ => Err(Error::refused(
                ErrorCode::InvalidDefinition,
                "it names no code and the function has none yet; add `filename`",
            )),
        }
    }

    /// Asks CloudFormation, by a change set that is deleted again.
    async fn preview(
        &mut self,
        release: &Loaded,
        request: &PlanRequest,
        planned: &[hotdrop_protocol::plan::Change],
    ) -> Result<Vec<StackChange>> {
        let seals = self.lasting_seals(release).await?;
        let rendered = self.render(release, &seals)?;
        let uploaded = self.state.record.stack.as_ref().map_or(&[][..], |own| &own.files);
        if !(rendered.files.keys().all(|file| uploaded.contains(file)) && request.nested.is_empty())
        {
            return Err(Error::refused(
                ErrorCode::NoPreview,
                "it needs nested templates that only `push` uploads",
            ));
        }
        let stacks = &self.cx.cloud.stacks;
        let name = format!("hotdrop-plan-{}", self.cx.cloud.clock.unique_id());
        let stack = self.stack().await?;
        let set = self.change_set_request(name, release, rendered.root, stack.as_ref()).await?;
        stacks.create_change_set(&set).await?;
        let look = || async {
            stacks.describe_change_set(&set.stack, &set.name).await.map(change_set::made)
        };
        let changes = match poll(PREVIEW_PATIENCE.min(self.cx.time_left()), look).await {
            Ok(Verdict::Done(Some(made))) => match self.stack_list(made).await {
                Ok(list) => self.stack_changes(&list, release, planned).await,
                Err(error) => Err(error),
            },
            Ok(Verdict::Done(None)) => Ok(Vec::new()),
            Ok(Verdict::Pending(_)) => {
                Err(Error::refused(ErrorCode::NoPreview, "it took too long to say"))
            }
            Ok(Verdict::Failed(reason)) => self
                .explain(&set.stack, &set.name, &reason)
                .await
                .and_then(|why| Err(Error::refused(ErrorCode::NoPreview, why))),
            Err(error) => Err(error.into()),
        };
        stacks.delete_change_set(&set.stack, &set.name).await?;
        changes
    }
}
