//! Turns an app's next drop or rollback into a rollout.

use futures::{StreamExt, TryStreamExt, stream};
use hotdrop_protocol::{
    ErrorCode, ReleaseId, Target,
    app::{AppFile, MemberEntry, offer_prefix},
    meta::DropMetadata,
    release::TemplateFile,
    report::{Cause, DeploymentReport, DropRef, Failure, State},
};
use hotdrop_store::{
    app::{Course, Member, Rollout, Source},
    state::TargetState,
};

use super::{acts::answer_all, is_only_waiting, stop};
use crate::{
    Error, Result, actions, context::Reader, deployer::PARALLEL, intake, releases::files,
    targets::PendingDrop,
};

/// Answers whether the state has moved on. Drops are not merged, since each may name other members.
pub async fn take_next(cx: &Reader<'_>, state: &mut TargetState) -> Result<bool> {
    let is_busy = state.app.rollout.as_deref().is_some_and(|rollout| !is_only_waiting(rollout));
    match (&state.queued_rollback, &state.app.rollout) {
        _ if is_busy => return Ok(false),
        (Some(_), None) => return begin_rollback(cx, state).map(|()| true),
        // The way back does not wait for an approval.
        (Some(_), Some(_)) => {
            supersede(cx, state);
            return Ok(true);
        }
        (None, _) if state.frozen.is_some() => return Ok(false),
        (None, _) => {}
    }
    let drops = intake::review_drops(cx, state).await?;
    let Some(drop) = drops.first() else { return Ok(false) };
    let (members, meta) = futures::join!(members_of(cx, drop), intake::read_meta(cx, drop));
    let (reference, DropMetadata { meta, hotswap_only }) = (drop.reference.clone(), meta?);
    let id = match members {
        Err(error) => {
            let refusal = cx.failure_unless_retryable(error)?;
            state.end_drops(vec![reference], State::Rejected, refusal, cx.now())
        }
        Ok(_) if state.app.rollout.is_some() => {
            supersede(cx, state);
            return Ok(true);
        }
        Ok(mut members) => {
            members.iter_mut().for_each(|member| member.hotswap_only |= hotswap_only);
            state.consumed.insert(reference.version_id.clone());
            let report = state.open_report(Cause::Drop, vec![reference], cx.now());
            let id = report.deployment.clone();
            begin(
                state,
                DeploymentReport { dropped_at: Some(drop.modified), ..report },
                members,
                false,
            );
            id
        }
    };
    state.origin_mut(&id).into_iter().for_each(|origin| origin.meta = meta.clone());
    Ok(true)
}

fn supersede(cx: &Reader<'_>, state: &mut TargetState) {
    if let Some(rollout) = state.app.rollout.as_deref_mut()
        && let Course::Returning { is_abandoned, .. } = &mut rollout.course
    {
        *is_abandoned = true;
        return answer_all(rollout, false, None);
    }
    let cause = Failure::new(ErrorCode::Superseded, "a newer drop replaced it before it went live");
    stop(cx, state, State::Superseded, cause);
}

fn begin(
    state: &mut TargetState,
    report: DeploymentReport,
    members: Vec<Member>,
    is_reversed: bool,
) {
    tracing::info!(deployment = %report.deployment, cause = ?report.cause, "deployment begun");
    let report = DeploymentReport { state: State::Planning, ..report };
    let rollout =
        Rollout { report, course: Course::Gathering, is_reversed, members, blocked: None };
    state.app.rollout = Some(Box::new(rollout));
}

fn begin_rollback(cx: &Reader<'_>, state: &mut TargetState) -> Result<()> {
    let Some(queued) = state.queued_rollback.clone() else { return Ok(()) };
    match members_to_return(cx, state, &queued.to) {
        Ok(members) => {
            let number = |id: Option<&ReleaseId>| Some(state.app.releases.get(id?)?.number);
            let is_reversed = number(Some(&queued.to)) <= number(state.record.live.as_ref());
            state.queued_rollback = None;
            begin(state, queued.report(), members, is_reversed);
        }
        Err(error) => {
            let refusal = cx.failure_unless_retryable(error)?;
            actions::withdraw_rollback(state, State::Rejected, &refusal, cx.now());
        }
    }
    Ok(())
}

pub fn members_to_return(
    cx: &Reader<'_>,
    state: &TargetState,
    to: &ReleaseId,
) -> Result<Vec<Member>> {
    let release = state.app.releases.get(to).ok_or_else(|| actions::unknown_release(cx, to))?;
    let members = release.members.iter().map(|member| {
        refuse_unlisted(cx, &member.target)?;
        let source = Source::Kept(member.release.clone());
        Ok(Member::new(member.target.clone(), member.after.clone(), source))
    });
    members.collect()
}

async fn members_of(cx: &Reader<'_>, drop: &PendingDrop) -> Result<Vec<Member>> {
    let TemplateFile { name, text } =
        files::read_text(cx, &drop.object(&cx.installation.drop_bucket)).await?;
    let invalid = |cause: String| Error::refused(ErrorCode::InvalidApp, format!("{name}: {cause}"));
    let file: AppFile = hotdrop_template::from_bytes(text.expose().as_bytes())
        .map_err(|error| invalid(error.to_string()))?;
    file.check().map_err(|error| invalid(error.to_string()))?;
    for entry in &file.members {
        refuse_out_of_reach(cx, entry)?;
    }
    let members: Vec<_> = file.members.into_iter().map(|entry| find_file(cx, entry)).collect();
    stream::iter(members).buffered(PARALLEL).try_collect().await
}

fn refuse_unlisted(cx: &Reader<'_>, member: &Target) -> Result<()> {
    if cx.policy.members.as_ref().is_none_or(|listed| listed.contains(member)) {
        return Ok(());
    }
    let message = format!("the policy does not list {member} in the `members` of {}", cx.target);
    Err(Error::refused(ErrorCode::NotAMember, message))
}

/// Without a list, the right to drop for an app must not let anyone deploy a member's old files.
fn refuse_out_of_reach(
    cx: &Reader<'_>,
    MemberEntry { target, release, .. }: &MemberEntry,
) -> Result<()> {
    let offered = offer_prefix(cx.target);
    if cx.policy.members.is_none() && !release.starts_with(&offered) {
        let message = format!(
            "the policy lists no `members` for {}; list {target} there, or upload its release under {target}/{offered}",
            cx.target
        );
        return Err(Error::refused(ErrorCode::NotAMember, message));
    }
    refuse_unlisted(cx, target)
}

/// The file's version is recorded, so that a later upload to its key is no part of this release.
async fn find_file(cx: &Reader<'_>, entry: MemberEntry) -> Result<Member> {
    let object = cx.installation.drop_object(entry.target.drop_prefix() + &entry.release);
    let found = cx.objects.head(&object).await?;
    let found = found.and_then(|found| Some((found.version?, found.metadata)));
    let (version_id, metadata) = found.ok_or_else(|| files::missing(&object))?;
    let source = Source::File(DropRef { key: object.key, version_id });
    let DropMetadata { meta, hotswap_only } = DropMetadata::of_object(metadata);
    Ok(Member { meta, hotswap_only, ..Member::new(entry.target, entry.after, source) })
}
