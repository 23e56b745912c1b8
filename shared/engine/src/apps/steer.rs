//! Decides each member's instruction from how all of them stand. Nothing here makes a call.

use hotdrop_protocol::{
    ErrorCode, Target,
    report::{Cause, DeploymentReport, Failure, State},
};
use hotdrop_store::{
    app::{Course, Instruction, Member, Membership, Rollout},
    state::TargetState,
};

use crate::membership::{self, Standing};

/// What the app has read of one member.
pub struct Seen<'a> {
    pub state: &'a TargetState,
    /// `None` unless it has joined this rollout.
    pub membership: Option<&'a Membership>,
    pub standing: Standing,
}

impl<'a> Seen<'a> {
    /// In the order of the rollout's members.
    pub fn of_all(app: &Target, rollout: &Rollout, states: &'a [TargetState]) -> Vec<Self> {
        let see = |(member, state)| {
            let membership = membership::in_rollout(state, app, rollout, member);
            let standing =
                membership.map_or(Standing::Absent, |it| membership::standing(state, it));
            Self { state, membership, standing }
        };
        rollout.members.iter().zip(states).map(see).collect()
    }

    /// The member's own deployment for this rollout.
    pub fn report(&self) -> Option<DeploymentReport> {
        self.membership.and_then(|_| membership::report(self.state))
    }
}

#[derive(Debug, PartialEq)]
pub enum Steered {
    GoesOn,
    Succeeded,
    Failed(State, Failure),
}

/// What keeps a member from joining, if that may last.
pub enum Obstacle<'a> {
    OtherApp(&'a Target),
    Freeze,
    OwnWork,
}

pub fn obstacle<'a>(app: &Target, rollout: &Rollout, seen: &Seen<'a>) -> Option<Obstacle<'a>> {
    let state = seen.state;
    let has_work = membership::has_deployment(state) || !state.queued.is_empty();
    match &state.membership {
        Some(theirs) if theirs.app != *app => Some(Obstacle::OtherApp(&theirs.app)),
        _ if seen.membership.is_some() || rollout.report.cause == Cause::Rollback => None,
        _ if state.frozen.is_some() => Some(Obstacle::Freeze),
        _ => has_work.then_some(Obstacle::OwnWork),
    }
}

pub fn steer(app: &Target, rollout: &mut Rollout, seen: &[Seen<'_>]) -> Steered {
    for (member, seen) in rollout.members.iter_mut().zip(seen) {
        member.question = seen.membership.and_then(|_| membership::question(seen.state));
    }
    let all = |wanted: &[Standing]| seen.iter().all(|one| wanted.contains(&one.standing));
    let failure = first_failure(rollout, seen);
    match (&rollout.course, failure) {
        (Course::Gathering, Some(cause)) if cause.code == ErrorCode::Superseded => {
            return Steered::Failed(State::Superseded, cause);
        }
        (Course::Gathering, Some(cause)) => return Steered::Failed(State::Rejected, cause),
        (Course::Gathering, None) if !all(&[Standing::Joined]) => {
            gather(app, rollout, seen);
            return Steered::GoesOn;
        }
        // A rollback moves each member's aliases first, as it does for one target.
        (Course::Gathering, None) if rollout.report.cause == Cause::Rollback => {
            rollout.course = Course::Deploying;
        }
        (Course::Gathering, None) => rollout.course = Course::Preparing,
        (Course::Returning { .. }, _) => {}
        (_, Some(cause)) => turn_back(rollout, cause),
        _ if all(&[Standing::Live]) => return Steered::Succeeded,
        _ if all(&[Standing::Prepared, Standing::Live])
            || seen.iter().any(|one| one.standing == Standing::InTheWay) =>
        {
            rollout.course = Course::Deploying;
        }
        _ => {}
    }
    match rollout.course.clone() {
        Course::Returning { cause, is_abandoned } => take_back(rollout, seen, cause, is_abandoned),
        Course::Deploying => go_forward(rollout, seen, Instruction::Deploy, &[Standing::Live]),
        Course::Gathering | Course::Preparing => {
            go_forward(rollout, seen, Instruction::Prepare, &[Standing::Prepared, Standing::Live])
        }
    }
}

fn first_failure(rollout: &Rollout, seen: &[Seen<'_>]) -> Option<Failure> {
    rollout.members.iter().zip(seen).find_map(|(Member { target, .. }, seen)| {
        let (code, cause) = match &seen.standing {
            Standing::Failed(cause) if cause.code == ErrorCode::Superseded => {
                (ErrorCode::Superseded, cause.message.as_str())
            }
            Standing::Failed(cause) => (ErrorCode::MemberFailed, cause.message.as_str()),
            Standing::Absent if rollout.course != Course::Gathering => {
                (ErrorCode::Superseded, "its state was lost during the app's release")
            }
            _ => return None,
        };
        Some(Failure::new(code, format!("{target}: {cause}")))
    })
}

/// Invites every member once all are free. While it waits it holds no member, with one exception.
/// If two apps have each caught a member that the other needs, both would let go and collide again.
/// So an app keeps its members if they all sort before those that it lacks, which can be true for
/// only one of the two.
fn gather(app: &Target, rollout: &mut Rollout, seen: &[Seen<'_>]) {
    let all = || rollout.members.iter().zip(seen);
    let held = all().filter(|(_, seen)| seen.membership.is_some());
    let last_held = held.map(|(member, _)| &member.target).max();
    let lacking: Vec<_> = all()
        .filter_map(|(member, seen)| Some((&member.target, obstacle(app, rollout, seen)?)))
        .collect();
    let may_keep = lacking.iter().all(|(target, obstacle)| {
        matches!(obstacle, Obstacle::OtherApp(_)) && last_held.is_some_and(|last| last < *target)
    });
    let instruction = match (lacking.is_empty(), may_keep) {
        (true, _) => Instruction::Join,
        (false, true) => return,
        (false, false) => Instruction::StayOut,
    };
    for member in rollout.members.iter_mut().filter(|it| it.instruction != instruction) {
        member.round += u32::from(instruction == Instruction::Join);
        member.instruction = instruction;
    }
}

/// Gives the instruction to each member whose predecessors have all come as far as `enough`.
fn go_forward(
    rollout: &mut Rollout,
    seen: &[Seen<'_>],
    instruction: Instruction,
    enough: &[Standing],
) -> Steered {
    for index in 0..rollout.members.len() {
        let mut others = rollout.members.iter().zip(seen);
        let is_due = others.all(|(other, seen)| {
            !rollout.precedes(other, &rollout.members[index]) || enough.contains(&seen.standing)
        });
        if is_due {
            rollout.members[index].instruction =
                rollout.members[index].instruction.max(instruction);
        }
    }
    Steered::GoesOn
}

/// Starts taking the rollout back. A rollout that is already going back keeps its first cause.
pub fn turn_back(rollout: &mut Rollout, cause: Failure) {
    if !rollout.is_returning() {
        rollout.course = Course::Returning { cause, is_abandoned: false };
        (rollout.report.state, rollout.report.canary) = (State::RollingBack, None);
        // An approval that a member has not read yet was for the way forward.
        rollout.members.iter_mut().for_each(|member| member.answer = None);
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Fate {
    OnItsWay,
    /// This member no longer holds up the members before it, which may go back.
    Cleared,
    /// It runs the new release, which may need the new release of the members before it.
    Stays,
}

fn take_back(
    rollout: &mut Rollout,
    seen: &[Seen<'_>],
    cause: Failure,
    is_abandoned: bool,
) -> Steered {
    let mut fates = vec![Fate::OnItsWay; seen.len()];
    let mut last_first: Vec<_> = (0..seen.len()).collect();
    if !rollout.is_reversed {
        last_first.reverse();
    }
    for index in last_first {
        let member = &rollout.members[index];
        let later = rollout.members.iter().zip(&fates);
        let later: Vec<_> =
            later.filter(|(other, _)| rollout.precedes(member, other)).map(|(_, it)| *it).collect();
        // A member with nothing to take back still stands between those before and after it.
        let passed_on = [Fate::OnItsWay, Fate::Stays].into_iter().find(|fate| later.contains(fate));
        fates[index] = match (member.instruction, &seen[index].standing) {
            (Instruction::StayOut | Instruction::Join, _)
            | (_, Standing::Absent | Standing::Back | Standing::Overtaken)
            | (_, Standing::Stranded { runs_old_code: true, .. }) => {
                passed_on.unwrap_or(Fate::Cleared)
            }
            (_, Standing::Stranded { .. }) => Fate::Stays,
            (Instruction::TakeBack, _) => Fate::OnItsWay,
            _ if later.contains(&Fate::OnItsWay) => Fate::OnItsWay,
            (_, Standing::Live) if later.contains(&Fate::Stays) => Fate::Stays,
            _ => {
                rollout.members[index].instruction = Instruction::TakeBack;
                Fate::OnItsWay
            }
        };
    }
    if fates.contains(&Fate::OnItsWay) {
        return Steered::GoesOn;
    }
    outcome(rollout, seen, cause, is_abandoned)
}

fn outcome(
    rollout: &Rollout,
    seen: &[Seen<'_>],
    mut cause: Failure,
    is_abandoned: bool,
) -> Steered {
    let (mut is_stuck, mut is_overtaken) = (false, false);
    for (Member { target, .. }, seen) in rollout.members.iter().zip(seen) {
        let sentence = match &seen.standing {
            Standing::Stranded { cause, .. } => {
                is_stuck = true;
                let why = cause.message.lines().next().unwrap_or_default();
                format!("{target} could not be rolled back: {why}")
            }
            Standing::Live => {
                is_stuck = true;
                format!("{target} keeps the new release, because a later member may depend on it")
            }
            Standing::Overtaken | Standing::Absent => {
                is_overtaken = true;
                format!("{target} was changed by someone else, and is left as it is")
            }
            _ => continue,
        };
        cause.message = cause.followed_by(&sentence);
    }
    let ending = if is_stuck && !is_abandoned {
        State::NeedsAttention
    } else if is_stuck || is_overtaken || cause.code == ErrorCode::Superseded {
        State::Superseded
    } else {
        State::RolledBack
    };
    Steered::Failed(ending, cause)
}
