//! Joins a rollout, and begins the member's deployment.

use hotdrop_protocol::{
    DeploymentId, ErrorCode, ReleaseId, Target,
    app::kind_of_file,
    report::{Cause, DeploymentReport, DropRef, State},
};
use hotdrop_store::{
    app::{Before, Instruction, Member, Membership, Rollout, Source, Step},
    deployment::{Deployment, Gate},
    record::Record,
    state::TargetState,
};

use super::{has_deployment, step_or};
use crate::{
    Error, Result, actions,
    context::Reader,
    intake, releases,
    targets::{self, Applied, Batch, PendingDrop},
};

/// Makes the member's release at once, so that a bad file is refused before any member changes.
/// `None` if the member has work of its own to finish first.
pub async fn join(
    cx: &Reader<'_>,
    state: &mut TargetState,
    app: &Target,
    rollout: &Rollout,
    member: &Member,
) -> Result<Option<Membership>> {
    let step = match &member.source {
        Source::Kept(release) => check_kept(cx, state, release).await,
        Source::File(file) => {
            let is_busy = has_deployment(state) || state.frozen.is_some() || state.build.is_some();
            if is_busy || !intake::pending_drops(cx, state).await?.is_empty() {
                return Ok(None);
            }
            intake::consume_artifacts(cx, state).await?;
            draft(cx, &mut state.record, file).await
        }
    };
    let step = step_or(cx, step, Step::Refused)?;
    let before = match &state.record.live {
        Some(live) => Before::Release(live.clone()),
        None if cx.usable_stack().await?.is_some() => Before::Unknown,
        None => Before::Nothing,
    };
    let (app, rollout) = (app.clone(), rollout.report.deployment.clone());
    Ok(Some(Membership { app, rollout, round: member.round, before, step, deployed: None }))
}

async fn check_kept(cx: &Reader<'_>, state: &TargetState, release: &ReleaseId) -> Result<Step> {
    actions::require_rollback_possible(cx, state)?;
    actions::destination(cx, state, Some(release)).await?;
    releases::release_to_return_to(cx, &state.record, release).await?;
    Ok(Step::Checked)
}

async fn draft(cx: &Reader<'_>, record: &mut Record, file: &DropRef) -> Result<Step> {
    let target_kind = targets::kind_of(cx.target)?;
    target_kind.admit(cx, record, cx.policy.adopt).await?;
    let kind = kind_of_file(cx.target, &file.key);
    let kind = kind.ok_or(Error::Inconsistent("an app has accepted a file that is no drop"))?;
    let drop = PendingDrop { reference: file.clone(), kind, modified: cx.now() };
    let live = releases::load_live(cx, record).await?;
    let batch = Batch { base: live.as_deref(), left: &[], definition: None, code_follows: false };
    let Applied::Draft(draft) = target_kind.apply_drop(cx, record, batch, &drop).await? else {
        let message = "a new function needs a definition that names its code by `s3_key`";
        return Err(Error::refused(ErrorCode::InvalidDefinition, message));
    };
    let release = releases::register(cx, record, draft.release).id.clone();
    Ok(Step::Drafted { release, left: draft.left })
}

pub async fn deploy(
    cx: &Reader<'_>,
    state: &mut TargetState,
    rollout: &Rollout,
    member: &Member,
) -> Result<DeploymentId> {
    let of_app = &rollout.report;
    let step = state.membership.as_ref().map(|membership| membership.step.clone());
    let (release, left) = match (step, &member.source) {
        (Some(Step::Drafted { release, left }), _) => (release, left),
        (_, Source::Kept(release)) => return roll_back(cx, state, release, of_app).await,
        _ => return Err(Error::Inconsistent("a member has no release to begin with")),
    };
    let release = Some(with_fresh_values(cx, &state.record, release).await?);
    let mut deployment = Deployment::new(DeploymentReport {
        release,
        origin: of_app.origin.clone(),
        dropped_at: of_app.dropped_at,
        ..state.open_report(Cause::Drop, of_app.drops.clone(), cx.now())
    });
    (deployment.left, deployment.hotswap_only) = (left, member.hotswap_only);
    if !member.meta.is_empty() {
        deployment.origin.meta.clone_from(&member.meta);
    }
    if member.instruction == Instruction::Prepare {
        deployment.gate = Gate::Closed;
    }
    let id = deployment.id.clone();
    state.activity.begin_deployment(deployment);
    Ok(id)
}

/// A drop that has come since the app's rollback was asked for keeps its turn.
async fn roll_back(
    cx: &Reader<'_>,
    state: &mut TargetState,
    to: &ReleaseId,
    of_app: &DeploymentReport,
) -> Result<DeploymentId> {
    let release = releases::release_to_return_to(cx, &state.record, to).await?;
    let waiting = intake::pending_drops(cx, state).await?.into_iter();
    let older: Vec<_> =
        waiting.filter(|it| it.modified <= of_app.started_at).map(|it| it.reference).collect();
    if !older.is_empty() {
        state.end_drops(older, State::Superseded, actions::overtaken_by_rollback(), cx.now());
    }
    let id = actions::return_to(cx, state, to.clone(), release).await?;
    if let Some(origin) = state.origin_mut(&id) {
        origin.requested_by.clone_from(&of_app.origin.requested_by);
    }
    Ok(id)
}

/// The members before this one may have written the SSM parameters and outputs that it reads.
async fn with_fresh_values(cx: &Reader<'_>, record: &Record, id: ReleaseId) -> Result<ReleaseId> {
    let draft = releases::load(cx, record, &id).await?;
    let inputs = &draft.release.inputs;
    if inputs.ssm.is_empty() && inputs.stack_outputs.is_empty() {
        return Ok(id);
    }
    let fresh = releases::complete_with_fresh_values(cx, record, draft.release.clone(), &draft);
    Ok(releases::register(cx, record, fresh.await?).id.clone())
}
