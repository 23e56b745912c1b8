//! An app's deployment, which is called a *rollout*, and a member's share in it.
//!
//! Each side writes only its own state. The app journals an instruction for each member, and the
//! member reads that in a turn of its own.

use std::collections::BTreeMap;

use hotdrop_protocol::{
    DeploymentId, ReleaseId, Target,
    meta::Meta,
    report::{Caller, DeploymentReport, DropRef, Failure},
};

/// The part of the state that only an app has. The target's record names the app's live and kept
/// releases.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct AppState {
    pub rollout: Option<Box<Rollout>>,
    pub releases: BTreeMap<ReleaseId, AppRelease>,
    /// The members of a rollout that has ended, until each has been sent a wake-up.
    pub dismissed: Vec<Target>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct AppRelease {
    /// Higher for a newer release. It says in which order a rollback takes the members.
    pub number: u32,
    pub members: Vec<ReleasedMember>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ReleasedMember {
    pub target: Target,
    pub after: Vec<Target>,
    pub release: ReleaseId,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Rollout {
    /// As users see it.
    pub report: DeploymentReport,
    pub course: Course,
    /// The rollout returns to an older release, so the members go in the reverse of their usual
    /// order.
    pub is_reversed: bool,
    pub members: Vec<Member>,
    /// The rollout waits for a member that is blocked for this reason.
    pub blocked: Option<Failure>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Course {
    /// No member begins before all have joined.
    Gathering,
    /// The members hotswap as far as they can without moving an alias.
    Preparing,
    /// Each member goes live once those before it are.
    Deploying,
    /// Each member goes back once those after it have.
    Returning {
        cause: Failure,
        /// A newer drop or a rollback has refused what would have needed approval.
        is_abandoned: bool,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub struct Member {
    pub target: Target,
    pub after: Vec<Target>,
    pub source: Source,
    /// The metadata of the member's own file. If it is empty, the member gets the app's.
    pub meta: Meta,
    /// Its own file or the app's rules out a change set.
    pub hotswap_only: bool,
    pub instruction: Instruction,
    /// Counts the invitations, so that the answer to a withdrawn one is not taken for a new answer.
    pub round: u32,
    /// Names the plan for which the member awaits approval.
    pub question: Option<String>,
    pub answer: Option<Answer>,
}

/// What a member is to deploy.
#[derive(Clone, Debug, PartialEq)]
pub enum Source {
    File(DropRef),
    /// One of its kept releases, by a rollback.
    Kept(ReleaseId),
}

/// From `Prepare` on, an instruction only ever gives way to a later one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Instruction {
    StayOut,
    Join,
    Prepare,
    Deploy,
    TakeBack,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Answer {
    pub question: String,
    pub approves: bool,
    pub by: Option<Caller>,
}

/// A member's place in a rollout, from joining until the rollout has ended. The member's own drops
/// wait meanwhile.
#[derive(Clone, Debug, PartialEq)]
pub struct Membership {
    pub app: Target,
    pub rollout: DeploymentId,
    pub round: u32,
    pub before: Before,
    pub step: Step,
    /// What was live when its deployment ended. CloudFormation may have amended the release that it asked for.
    pub deployed: Option<ReleaseId>,
}

/// What a member ran when it joined.
#[derive(Clone, Debug, PartialEq)]
pub enum Before {
    Release(ReleaseId),
    /// Its stack or function did not exist.
    Nothing,
    /// A stack whose template hotdrop could not read.
    Unknown,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    /// The member has made this release from its file. `left` is what `append-only` has left out.
    Drafted {
        release: ReleaseId,
        left: Vec<String>,
    },
    /// The member has checked that it can return to the kept release.
    Checked,
    /// The member cannot do its part, and has changed nothing.
    Refused(Failure),
    Begun(DeploymentId),
    /// The member has been told to go back, and this deployment has yet to end.
    Stopping(DeploymentId),
    /// The member has been told to go back, but runs no change of the app's that it could take
    /// back. Holds the deployment that it had begun, if any.
    Stopped(Option<DeploymentId>),
    /// This deployment takes the member back.
    Returning(DeploymentId),
    /// The member cannot be taken back.
    Stranded(Failure),
}

/// What a member has yet to do about its instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Duty {
    Leave,
    Join,
    Begin,
    OpenGate,
    TakeAnswer,
    Stop,
    GoBack,
    /// The member needs a turn, since its worker may have died before it could send a wake-up.
    Resume,
}

impl Rollout {
    pub fn member(&self, target: &Target) -> Option<&Member> {
        self.members.iter().find(|member| member.target == *target)
    }

    pub fn is_returning(&self) -> bool {
        matches!(self.course, Course::Returning { .. })
    }

    /// Whether `first` must be live before `second`.
    pub fn precedes(&self, first: &Member, second: &Member) -> bool {
        let (earlier, later) = if self.is_reversed { (second, first) } else { (first, second) };
        later.after.contains(&earlier.target)
    }
}

impl Member {
    pub fn new(target: Target, after: Vec<Target>, source: Source) -> Self {
        let instruction = Instruction::StayOut;
        Self {
            target,
            after,
            source,
            meta: Meta::default(),
            hotswap_only: false,
            instruction,
            round: 0,
            question: None,
            answer: None,
        }
    }

    /// Whether it awaits approval, and nobody has answered yet.
    pub fn is_asking(&self) -> bool {
        let answered = self.answer.as_ref().map(|answer| &answer.question);
        self.question.is_some() && self.question.as_ref() != answered
    }
}

impl Before {
    pub fn release(&self) -> Option<&ReleaseId> {
        match self {
            Self::Release(id) => Some(id),
            Self::Nothing | Self::Unknown => None,
        }
    }
}
