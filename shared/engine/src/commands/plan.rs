//! What a drop or a rollback would do, without doing it.

use std::{collections::BTreeMap, time::Duration};

use futures::{StreamExt, TryStreamExt, stream};
use hotdrop_protocol::{
    ErrorCode, ReleaseId, Secret, Target,
    command::PlanRequest,
    plan::{PlanReport, RollbackPlan, Route, StackChange},
    release::TemplateFile,
    report::{Cause, DeploymentReport},
};
use hotdrop_store::{
    app::ReleasedMember, deployment::Deployment, record::Record, state::TargetState,
};
use hotdrop_waiters::{Verdict, change_set as waiters, poll};
use tokio::time::Instant;

use super::{Asker, PARALLEL_TARGETS, viewer};
use crate::{
    Error, Result, actions, approval, apps, change_set,
    context::{Reader, View},
    deployer::Deployer,
    deployment, follow,
    loaded::Loaded,
    releases::{self, files},
    targets::{self, Planned},
};

/// How long a plan waits for its change set. A person is waiting, and no later turn could give them
/// the answer.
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
        request: PlanRequest,
        asker: &Asker,
        deadline: Instant,
    ) -> Result<PlanReport> {
        let target = request.target.clone();
        let (cx, mut state) = self.reader_for_plan(&target, asker, deadline).await?;
        let planned = Box::pin(plan_drop(&cx, &mut state, request)).await;
        planned.or_else(|error| Err(cx.failure_unless_retryable(error)?.into()))
    }

    pub(super) async fn plan_rollback(
        &self,
        target: Target,
        to: Option<ReleaseId>,
        asker: &Asker,
        deadline: Instant,
    ) -> Result<RollbackPlan> {
        if !target.is_app() {
            return self.plan_rollback_of_one(&target, to, asker, deadline).await;
        }
        let (cx, state) = self.reader(&target, deadline).await?;
        let release = apps::destination(&cx, &state, to.as_ref())?;
        let members = state.app.releases.get(&release).map_or(&[][..], |kept| &kept.members);
        let plans = members.iter().map(|ReleasedMember { target, release, .. }| {
            self.plan_rollback_of_one(target, Some(release.clone()), asker, deadline)
        });
        let plans: Vec<_> = plans.collect();
        let plans: Vec<_> = stream::iter(plans).buffered(PARALLEL_TARGETS).try_collect().await?;
        let mut plan = PlanReport::of_members(plans.iter().map(|one| (&one.target, &one.plan)));
        let now = apps::states_of(&cx, members.iter().map(|member| &member.target)).await?;
        for (member, now) in members.iter().zip(now).filter(|_| state.app.rollout.is_none()) {
            apps::warn_if_changed(&state, &member.target, now.record.live.as_ref(), &mut plan);
        }
        Ok(RollbackPlan {
            target: target.clone(),
            meta: state.meta_of(Some(&release)),
            release,
            plan,
        })
    }

    async fn plan_rollback_of_one(
        &self,
        target: &Target,
        to: Option<ReleaseId>,
        asker: &Asker,
        deadline: Instant,
    ) -> Result<RollbackPlan> {
        let (cx, mut state) = self.reader_for_plan(target, asker, deadline).await?;
        let planned = Box::pin(plan_rollback(&cx, &mut state, to)).await;
        planned.or_else(|error| Err(cx.failure_unless_retryable(error)?.into()))
    }

    /// `watch` waits for a plan at each save, so the stack is read beside the state.
    async fn reader_for_plan<'a>(
        &'a self,
        target: &'a Target,
        asker: &Asker,
        deadline: Instant,
    ) -> Result<(Reader<'a>, TargetState)> {
        let (opened, view) =
            futures::join!(self.reader(target, deadline), View::of_live(self, target, true));
        let (mut cx, state) = opened?;
        cx.is_for_viewer = asker.is_viewer();
        // What was read just before the state was written would look like another tool's change.
        if view.agrees_with(&state.record) {
            cx.set_view(view);
        }
        cx.expect_stack(state.record.stack.as_ref());
        Ok((cx, state))
    }
}

async fn plan_drop(
    cx: &Reader<'_>,
    state: &mut TargetState,
    mut request: PlanRequest,
) -> Result<PlanReport> {
    let kind = targets::kind_of(cx.target)?;
    follow::follow_in_memory(cx, state).await?;
    let record = &mut state.record;
    kind.admit(cx, record, cx.policy.adopt && !cx.is_for_viewer).await?;
    let uncompared = match cx.is_for_viewer {
        true => viewer::hide_secrets(cx, record, &mut request).await?,
        false => Vec::new(),
    };
    let live = releases::load_live(cx, record).await?;
    let draft = kind.apply_planned(cx, record, live.as_deref(), &request).await?;
    if let Some(live) = live.filter(|_| cx.is_for_viewer) {
        viewer::hide_unsent_files(cx, record, &live, &draft.release)?;
    }
    let sent: Vec<_> = request.nested.into_keys().collect();
    let mut report = whole_plan(cx, record, &draft.release, None, &sent).await?;
    for name in uncompared {
        report.warn("not_compared", format!("the secret parameter {name} is planned as unchanged, since a viewer may not compare it"));
    }
    if let Some(frozen) = &state.frozen {
        report.warn(
            "frozen",
            format!("the target is frozen, so a push would wait: {}", frozen.reason),
        );
    }
    Ok(PlanReport { left: draft.left, ..report })
}

async fn plan_rollback(
    cx: &Reader<'_>,
    state: &mut TargetState,
    to: Option<ReleaseId>,
) -> Result<RollbackPlan> {
    follow::follow_in_memory(cx, state).await?;
    actions::require_live(cx, &state.record)?;
    let to = actions::destination(cx, state, to.as_ref()).await?;
    let release = releases::release_to_return_to(cx, &state.record, &to).await?;
    let rollback = Deployment::new(DeploymentReport {
        release: Some(release.id.clone()),
        ..DeploymentReport::new(state.next_deployment_id(), Cause::Rollback, cx.now())
    });
    let mut plan = whole_plan(cx, &state.record, &release, Some(&rollback), &[]).await?;
    if !state.queued.is_empty() || state.activity.deployment().is_some() {
        plan.warn(
            "supersedes",
            "the rollback would also cancel the deployment in progress and any queued drops"
                .to_owned(),
        );
    }
    Ok(RollbackPlan {
        target: cx.target.clone(),
        meta: state.meta_of(Some(&to)),
        release: to,
        plan,
    })
}

/// `sent` are the places of the nested templates that only a `push` would upload.
async fn whole_plan(
    cx: &Reader<'_>,
    record: &Record,
    release: &Loaded,
    deployment: Option<&Deployment>,
    sent: &[String],
) -> Result<PlanReport> {
    let kind = targets::kind_of(cx.target)?;
    let Planned { plan, deletes_first, .. } = kind.plan(cx, record, release, deployment).await?;
    let mut report = plan.report;
    approval::assess(cx, record, release, &mut report, deletes_first).await?;
    if let Err(refusal) = deployment::check_strategy_allows(cx, &report) {
        report.warn("would_be_rejected", refusal.to_string());
        return Ok(report);
    }
    if report.route != Route::ChangeSet || cx.usable_stack().await?.is_none() {
        return Ok(report);
    }
    if deployment.is_none() {
        kind.split(cx, record, None, release, &mut report).await?;
    }
    match preview(cx, record, release, sent, &report.changes).await {
        Ok(mut changes) => {
            leave_out_hotswaps(cx, record, release, &mut changes).await?;
            approval::assess_change_set(&cx.policy, release, &mut report, changes);
        }
        Err(error) => {
            let cause = cx.failure_unless_retryable(error)?;
            let message = format!(
                "CloudFormation's own changes are not shown: {cause}. CloudFormation may still find a replacement that needs approval"
            );
            report.warn("no_preview", message);
        }
    }
    Ok(report)
}

/// CloudFormation compares with the stack's template, so it also lists what is live and not yet settled.
async fn leave_out_hotswaps(
    cx: &Reader<'_>,
    record: &Record,
    new: &Loaded,
    changes: &mut Vec<StackChange>,
) -> Result<()> {
    let live = releases::load_live(cx, record).await?;
    if let Some((recorded, live)) = releases::load_recorded(cx, record).await?.zip(live) {
        let [past, coming] = [(&*recorded, &*live), (&*live, new)]
            .map(|(from, to)| hotdrop_plan::Settle::new(&from.model, &to.model));
        changes.retain(|change| {
            let id = &change.logical_id;
            change.destructive || coming.concerns(id) || !past.concerns(id)
        });
    }
    Ok(())
}

/// Asks CloudFormation, by a change set that is deleted again.
async fn preview(
    cx: &Reader<'_>,
    record: &Record,
    release: &Loaded,
    sent: &[String],
    planned: &[hotdrop_protocol::plan::Change],
) -> Result<Vec<StackChange>> {
    // CloudFormation would run the template's macros, and evaluate it with the real secrets.
    if cx.is_for_viewer {
        return Err(Error::refused(ErrorCode::NoPreview, "a viewer's plan makes no change set"));
    }
    let seals = releases::lasting_seals(cx, record, release).await?;
    let rendered = releases::render(cx, release, &seals)?;
    let uploaded = record.stack.as_ref().map_or(&[][..], |recorded| &recorded.files);
    let live = releases::load_live(cx, record).await?;
    let urls = live.iter().flat_map(|live| live.release.inputs.templates.keys());
    let in_use: Vec<_> = urls
        .filter_map(|url| files::parse_url(url))
        .map(|it| format!("{}/{}", it.bucket, it.key))
        .collect();
    if !(rendered.files.keys().all(|file| uploaded.contains(file))
        && sent.iter().all(|place| in_use.contains(place)))
    {
        return Err(Error::refused(
            ErrorCode::NoPreview,
            "it needs nested templates or other files that only `push` uploads",
        ));
    }
    let stacks = &cx.stacks;
    let name = format!("hotdrop-plan-{}", cx.unique_id());
    let stack = cx.stack().await?;
    let set = change_set::change_set_request(
        cx,
        record,
        name,
        release,
        rendered.root,
        stack.as_ref(),
        true,
    )
    .await?;
    stacks.create_preview(&set).await?;
    let look =
        || async { stacks.describe_change_set(&set.stack, &set.name).await.map(waiters::made) };
    let changes = match poll(PREVIEW_PATIENCE.min(cx.time_left()), look).await {
        Ok(Verdict::Done(Some(made))) => match change_set::stack_list(cx, made, true).await {
            Ok(list) => change_set::stack_changes(cx, record, &list, release, planned).await,
            Err(error) => Err(error),
        },
        Ok(Verdict::Done(None)) => Ok(Vec::new()),
        Ok(Verdict::Pending(_)) => {
            Err(Error::refused(ErrorCode::NoPreview, "the change set was not ready in time"))
        }
        Ok(Verdict::Failed(reason)) => change_set::explain(cx, &set.stack, &set.name, &reason)
            .await
            .and_then(|why| Err(Error::refused(ErrorCode::NoPreview, why))),
        Err(error) => Err(error.into()),
    };
    stacks.delete_preview(&set).await?;
    changes
}
