//! How far a member has come, and what it has to do next. The app and the member both ask this of
//! the member's state, so they cannot disagree.

use hotdrop_protocol::{
    DeploymentId, ErrorCode, Target,
    report::{Cause, DeploymentReport, Failure, State},
};
use hotdrop_store::{
    app::{Course, Duty, Instruction, Member, Membership, Rollout, Step},
    deployment::{Deployment, Gate, Goal},
    state::TargetState,
    swap::asks_for_another_plan,
};

use crate::actions;

#[derive(Clone, Debug, PartialEq)]
pub enum Standing {
    Absent,
    Joined,
    Working,
    /// Its hotswap is probed, and no alias has moved.
    Prepared,
    /// It cannot be hotswapped, and waits for those before it to be live.
    InTheWay,
    Live,
    /// Its deployment may still be undoing itself.
    Failed(Failure),
    /// It runs what it ran when it joined.
    Back,
    /// Someone else has changed it, so it is not taken back.
    Overtaken,
    Stranded {
        cause: Failure,
        runs_old_code: bool,
    },
}

/// The member's membership, if that answers this rollout's newest invitation.
pub fn in_rollout<'s>(
    state: &'s TargetState,
    app: &Target,
    rollout: &Rollout,
    member: &Member,
) -> Option<&'s Membership> {
    state.membership.as_ref().filter(|it| {
        (&it.app, &it.rollout, it.round) == (app, &rollout.report.deployment, member.round)
            && member.instruction != Instruction::StayOut
    })
}

/// The member's deployment for the rollout, or the one that takes it back.
pub fn deployment_id(membership: &Membership) -> Option<&DeploymentId> {
    match &membership.step {
        Step::Begun(id) | Step::Stopping(id) | Step::Stopped(Some(id)) | Step::Returning(id) => {
            Some(id)
        }
        _ => None,
    }
}

/// Returns the deployment that [`deployment_id`] names, while it is under way.
pub fn running(state: &TargetState) -> Option<&Deployment> {
    let id = deployment_id(state.membership.as_ref()?)?;
    state.activity.deployment().filter(|one| one.id == *id)
}

pub fn report(state: &TargetState) -> Option<DeploymentReport> {
    state.report_of(deployment_id(state.membership.as_ref()?)?)
}

/// Names the plan that awaits approval. A deployment can ask twice, the second time to go back, and
/// an answer to the first question must not count for the second.
pub fn question(state: &TargetState) -> Option<String> {
    let one = running(state).filter(|one| one.awaits_approval())?;
    Some(format!("{}/{}/{}", one.id, one.learnt.operations, one.goal.is_revert()))
}

pub fn has_deployment(state: &TargetState) -> bool {
    state.activity.deployment().is_some() || state.queued_rollback.is_some()
}

fn overtaken() -> Standing {
    let message = "someone else changed it during the app's release";
    Standing::Failed(Failure::new(ErrorCode::Superseded, message))
}

pub fn standing(state: &TargetState, membership: &Membership) -> Standing {
    let is_as_before = state.record.live.as_ref() == membership.before.release();
    let back_or_overtaken = if is_as_before { Standing::Back } else { Standing::Overtaken };
    let report = report(state);
    let ending = report.as_ref().map(|report| report.state);
    let error = report.as_ref().and_then(|report| report.error.clone());
    let stranded =
        |cause| Standing::Stranded { cause, runs_old_code: state.record.is_half_undone() };
    match (&membership.step, ending, error) {
        (Step::Drafted { .. }, ..) if !is_as_before || has_deployment(state) => overtaken(),
        (Step::Drafted { .. } | Step::Checked, ..) => Standing::Joined,
        (Step::Refused(failure), ..) => Standing::Failed(failure.clone()),
        (Step::Stranded(cause), ..) => stranded(cause.clone()),
        (Step::Stopping(_), ..) => Standing::Working,

        (Step::Begun(_), Some(shown), _) if !shown.is_final() => {
            running(state).map_or(Standing::Working, standing_during)
        }
        (Step::Begun(_), Some(State::Succeeded), _) if is_still_live(state) => Standing::Live,
        (Step::Begun(_), _, Some(failure)) => Standing::Failed(failure),
        (Step::Begun(_), _, None) => overtaken(),

        (Step::Returning(_), Some(shown), _) if !shown.is_final() => Standing::Working,
        (Step::Returning(_), Some(State::Succeeded | State::RolledBack), _)
        | (Step::Stopped(_), Some(State::Failed | State::Rejected | State::RolledBack), _) => {
            Standing::Back
        }
        (_, Some(State::Superseded), _) => back_or_overtaken,
        (_, _, Some(cause)) => stranded(cause),
        (_, _, None) => back_or_overtaken,
    }
}

fn standing_during(deployment: &Deployment) -> Standing {
    let run = deployment.run();
    let undone_for = run.and_then(|run| run.failure.as_ref());
    match (&deployment.goal, undone_for) {
        (Goal::Revert { cause, .. }, _) => Standing::Failed(cause.clone()),
        (_, Some(cause)) if !asks_for_another_plan(cause) => Standing::Failed(cause.clone()),
        _ if deployment.gate == Gate::InTheWay => Standing::InTheWay,
        _ if run.is_some_and(|run| run.is_at_gate()) => Standing::Prepared,
        _ => Standing::Working,
    }
}

/// Whether the release of the member's deployment is live, and nobody is replacing it.
pub fn is_still_live(state: &TargetState) -> bool {
    let deployed = state.membership.as_ref().and_then(|membership| membership.deployed.as_ref());
    deployed.is_some() && deployed == state.record.live.as_ref() && !has_deployment(state)
}

/// A frozen member neither begins nor moves an alias for a drop. Work past its gate goes on.
pub fn is_held_by_freeze(state: &TargetState, rollout: &Rollout) -> bool {
    let is_unbegun =
        state.membership.as_ref().is_some_and(|it| matches!(it.step, Step::Drafted { .. }));
    let is_waiting =
        running(state).is_some_and(|one| one.gate != Gate::Open || one.awaits_approval());
    state.frozen.is_some()
        && (is_unbegun || is_waiting)
        && rollout.report.cause == Cause::Drop
        && matches!(rollout.course, Course::Preparing | Course::Deploying)
}

/// `rollout` is that of `app`, if it has one. A member of another app has no duty to this one.
pub fn duty(
    target: &Target,
    state: &TargetState,
    app: &Target,
    rollout: Option<&Rollout>,
) -> Option<Duty> {
    let listed = rollout.and_then(|rollout| Some((rollout, rollout.member(target)?)));
    let Some(membership) = &state.membership else {
        let (rollout, member) = listed?;
        let is_invited =
            rollout.course == Course::Gathering && member.instruction == Instruction::Join;
        return is_invited.then_some(Duty::Join);
    };
    let Some((rollout, member)) =
        listed.filter(|(rollout, member)| in_rollout(state, app, rollout, member).is_some())
    else {
        return (membership.app == *app).then_some(Duty::Leave);
    };
    let has_ended = report(state).is_none_or(|report| report.state.is_final());
    let answer = member.answer.as_ref().filter(|it| Some(&it.question) == question(state).as_ref());
    match (member.instruction, &membership.step) {
        (Instruction::TakeBack, Step::Stopping(_)) if has_ended => Some(Duty::GoBack),
        (
            Instruction::TakeBack,
            Step::Drafted { .. } | Step::Checked | Step::Refused(_) | Step::Begun(_),
        ) => Some(Duty::Stop),
        (Instruction::Prepare | Instruction::Deploy, _) if is_held_by_freeze(state, rollout) => {
            None
        }
        (Instruction::Prepare | Instruction::Deploy, _)
            if standing(state, membership) == Standing::Joined =>
        {
            Some(Duty::Begin)
        }
        (Instruction::Deploy, _) if running(state).is_some_and(|one| one.gate != Gate::Open) => {
            Some(Duty::OpenGate)
        }
        _ => answer
            .filter(|answer| !(answer.approves && actions::freeze_holds_approval(state)))
            .map(|_| Duty::TakeAnswer),
    }
}
