//! An app's releases. Each names one release of each of its members.

use hotdrop_protocol::{
    ReleaseId, Target,
    app::MemberStatus,
    plan::{PlanReport, Route},
    report::Cause,
};
use hotdrop_store::{
    app::{AppRelease, ReleasedMember, Rollout},
    state::TargetState,
};

use super::{states_of, steer::Seen};
use crate::{Result, context::Reader, releases::ID_LENGTH, status};

fn members_with<'a>(
    rollout: &Rollout,
    releases: impl Iterator<Item = Option<&'a ReleaseId>>,
) -> Vec<ReleasedMember> {
    let members = rollout.members.iter().zip(releases).filter_map(|(member, release)| {
        let (target, after) = (member.target.clone(), member.after.clone());
        Some(ReleasedMember { target, after, release: release?.clone() })
    });
    members.collect()
}

/// The id of a kept release that runs the same, or else a new one.
fn id_of(state: &TargetState, members: &[ReleasedMember]) -> ReleaseId {
    let names = |members: &[ReleasedMember]| {
        let mut names: Vec<_> =
            members.iter().map(|it| format!("{} {}", it.target, it.release)).collect();
        names.sort();
        names.join("\n")
    };
    let wanted = names(members);
    let known = state.app.releases.iter().find(|(_, release)| names(&release.members) == wanted);
    let hashed = || hotdrop_archive::sha256(wanted.as_bytes()).hex()[..ID_LENGTH].into();
    known.map_or_else(hashed, |(id, _)| id.clone())
}

fn newest(state: &TargetState, members: Vec<ReleasedMember>) -> AppRelease {
    let last = state.app.releases.values().map(|release| release.number).max();
    AppRelease { number: last.unwrap_or_default() + 1, members }
}

/// What the app's live release has for this member.
fn released<'s>(state: &'s TargetState, member: &Target) -> Option<&'s ReleaseId> {
    let live = state.app.releases.get(state.record.live.as_ref()?)?;
    live.members.iter().find(|it| it.target == *member).map(|it| &it.release)
}

/// Warns that an app's rollback also undoes what a member has been given since the app's live
/// release.
pub fn warn_if_changed(
    state: &TargetState,
    member: &Target,
    runs: Option<&ReleaseId>,
    plan: &mut PlanReport,
) {
    if released(state, member).is_some_and(|released| Some(released) != runs) {
        let message = format!(
            "{member} has changed since the app's release, by a drop of its own or another app; the rollback undoes that too"
        );
        plan.warn("changed_since", message);
    }
}

/// Makes a release of what the members run as a rollout begins. They may have had drops of their
/// own since the app's last release, and a rollback must return to those.
pub fn note_starting_point(state: &mut TargetState, rollout: &Rollout, seen: &[Seen<'_>]) {
    let members = members_with(rollout, seen.iter().map(|it| it.membership?.before.release()));
    if members.iter().any(|member| released(state, &member.target) != Some(&member.release)) {
        let (id, release) = (id_of(state, &members), newest(state, members));
        state.app.releases.entry(id.clone()).or_insert(release);
        state.record.set_live(id);
    }
}

/// Records the release of a rollout whose members are all live.
pub fn note_live(state: &mut TargetState, seen: &[Seen<'_>]) {
    let Some(rollout) = state.app.rollout.clone() else { return };
    let members = members_with(&rollout, seen.iter().map(|it| it.state.record.live.as_ref()));
    let report = &rollout.report;
    let id = report.release.clone().unwrap_or_else(|| id_of(state, &members));
    let mut release = newest(state, members);
    if report.cause == Cause::Rollback {
        release.number = state.app.releases.get(&id).map_or(release.number, |kept| kept.number);
    } else if report.route == Some(Route::Noop) {
        // This release replaces the previous one, since a rollback to that would change nothing
        // that runs.
        state.record.kept.pop();
    }
    if !report.origin.meta.is_empty() {
        state.release_meta.insert(id.clone(), report.origin.meta.clone());
    }
    state.app.releases.insert(id.clone(), release);
    state.app.rollout.iter_mut().for_each(|it| it.report.release = Some(id.clone()));
    state.record.set_live(id);
}

pub fn prune(cx: &Reader<'_>, state: &mut TargetState) {
    let limit = cx.releases_to_keep();
    let kept = &mut state.record.kept;
    kept.drain(..kept.len().saturating_sub(limit));
    state.app.releases.retain(|id, _| kept.contains(id));
    state.release_meta.retain(|id, _| kept.contains(id));
}

/// The members of the live release as they are now, each with its state.
pub async fn live_members(
    cx: &Reader<'_>,
    state: &TargetState,
) -> Result<Vec<(MemberStatus, TargetState)>> {
    let live = state.record.live.as_ref().and_then(|id| state.app.releases.get(id));
    let members = live.map_or(&[][..], |release| &release.members);
    let states = states_of(cx, members.iter().map(|member| &member.target)).await?;
    let describe = |(member, state): (&ReleasedMember, TargetState)| {
        let status = status::of(&member.target, &state);
        // A member that was new is missing from the release that a rollout began with.
        let after = member.after.iter().filter(|it| members.iter().any(|one| one.target == **it));
        let described = MemberStatus {
            after: after.cloned().collect(),
            as_released: status.release.as_ref() == Some(&member.release),
            target: status.target,
            release: status.release,
            settled: status.settled,
        };
        (described, state)
    };
    Ok(members.iter().zip(states).map(describe).collect())
}
