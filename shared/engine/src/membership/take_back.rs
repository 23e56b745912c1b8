//! Takes a member back to what it ran when it joined. Nobody has asked for that, so it loses no
//! data unless a person approves.

use hotdrop_cloud::stacks::STACK_TYPE;
use hotdrop_protocol::{
    ErrorCode,
    plan::{Action, PlanReport, Route, StackChange},
    report::{Cause, DeploymentReport, Failure, Origin, State},
};
use hotdrop_store::{
    app::{Before, Rollout, Step},
    deployment::{Deployment, Gate},
    state::TargetState,
    transition::Event,
};

use super::standing::{deployment_id, is_still_live, report};
use crate::{
    Error, Result,
    actions::{self, Act},
    approval,
    context::Reader,
    deployment, releases, targets,
};

/// Stops the member's deployment, if that is under way and not going back already.
pub async fn stop(cx: &Reader<'_>, state: &mut TargetState, cause: Failure) -> Result<Step> {
    let Some(id) = state.membership.as_ref().and_then(deployment_id).cloned() else {
        return Ok(Step::Stopped(None));
    };
    if state.queued_rollback.as_ref().is_some_and(|queued| queued.id == id) {
        actions::withdraw_rollback(state, State::Rejected, &cause, cx.now());
    } else if let Some(running) = state.activity.deployment_mut()
        && running.id == id
        && !running.goal.is_revert()
        && (running.gate != Gate::Open || deployment::can_stop(&state.record, running))
    {
        deployment::stop(cx, &mut state.record, running, State::Rejected, cause).await?;
    }
    Ok(Step::Stopping(id))
}

/// For a member whose deployment has ended.
pub async fn go_back(
    cx: &Reader<'_>,
    state: &mut TargetState,
    rollout: &Rollout,
    cause: Failure,
) -> Result<Step> {
    let membership = state.membership.clone().ok_or(Error::Inconsistent("no app is joined"))?;
    let has_succeeded = report(state).is_some_and(|report| report.state == State::Succeeded);
    let has_changed =
        is_still_live(state) && state.record.live.as_ref() != membership.before.release();
    let mut way_back = match &membership.before {
        // A deployment that failed has already undone all that it could, so only a successful one
        // is reverted.
        Before::Release(before) if has_changed && has_succeeded => {
            let (mut record, release) = (state.record.clone(), state.record.live.clone());
            let report = DeploymentReport::new(state.next_deployment_id(), Cause::Drop, cx.now());
            let mut revert = Deployment::new(DeploymentReport { release, ..report });
            revert.previous = Some(before.clone());
            deployment::revert(cx, &mut record, &mut revert, cause).await?;
            // The app's rollback can be tried again only while its members keep their releases.
            if rollout.report.cause != Cause::Rollback {
                state.record = record;
            }
            revert
        }
        // Another tool may have just given it resources that hold data.
        Before::Nothing
            if has_changed && !releases::has_update_to_follow(cx, &state.record).await? =>
        {
            deletion(cx, state, cause).await?
        }
        Before::Unknown if has_changed => {
            let message =
                "hotdrop could not read its earlier template, so it has no release to go back to";
            return Err(Error::refused(ErrorCode::UnknownRelease, message));
        }
        _ => return Ok(Step::Stopped(deployment_id(&membership).cloned())),
    };
    way_back.id = state.open_report(way_back.cause, Vec::new(), cx.now()).deployment;
    way_back.origin = Origin::from(rollout.report.origin.meta.clone());
    let step = Step::Returning(way_back.id.clone());
    state.activity.begin_deployment(way_back);
    Ok(step)
}

/// Makes the deployment that deletes a member which the rollout has created. The member may have
/// been given data since, and then the deletion needs approval.
async fn deletion(cx: &Reader<'_>, state: &TargetState, cause: Failure) -> Result<Deployment> {
    let record = &state.record;
    actions::refuse_if_frozen(cx, state, &Act::Destroy)?;
    targets::kind_of(cx.target)?.admit_destroy(cx, record).await?;
    let live = releases::load(cx, record, &actions::require_live(cx, record)?).await?;
    let removals = live.model.resource_types().into_iter().map(|(path, resource_type)| {
        let destructive = match resource_type.as_str() {
            STACK_TYPE => live.model.is_partly_unknown(&path),
            other => hotdrop_plan::holds_data(other) && !cx.policy.calls_stateless(other),
        };
        StackChange { logical_id: path, resource_type, action: Action::Remove, destructive }
    });
    let removals: Vec<_> = removals.collect();
    let may_lose_data =
        removals.iter().any(|removal| removal.destructive) || live.model.is_partly_unknown("");
    let report = DeploymentReport::new(state.next_deployment_id(), Cause::Destroy, cx.now());
    let mut deletion = Deployment::new(report);
    if may_lose_data {
        let mut plan = PlanReport::new(Route::ChangeSet, Vec::new());
        plan.change_set = Some(removals);
        approval::require(&mut plan, "deleting the new stack may lose data".to_owned());
        (deletion.plan, deletion.notice) = (Some(plan), Some(cause));
        deletion.apply(Event::NeedsApproval(None))?;
    }
    Ok(deletion)
}
