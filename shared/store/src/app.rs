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

/// What only an app's state has. Its record names the live and the kept releases.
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
    /// It returns to an older release, so each member goes before those that it usually follows.
    pub is_reversed: bool,
    pub members: Vec<Member>,
    /// Why a member that it waits for cannot go on.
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
    /// That of its own file, if it has any. Otherwise it gets the app's.
    pub meta: Meta,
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

/// A member has this from joining a rollout until that has ended. Its own drops wait meanwhile.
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
    /// It has made this release of its file. `left` is what `append-only` has left out.
    Drafted {
        release: ReleaseId,
        left: Vec<String>,
    },
    /// It has found the kept release fit to return to.
    Checked,
    /// It cannot do its part, and has changed nothing.
    Refused(Failure),
    Begun(DeploymentId),
    /// It has been told to go back, and that deployment has yet to end.
    Stopping(DeploymentId),
    /// It has been told to go back, and has nothing to take back, or nothing that is the app's.
    /// With the deployment that it had begun.
    Stopped(Option<DeploymentId>),
    /// This deployment takes it back.
    Returning(DeploymentId),
    /// It cannot be taken back.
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
    /// Its worker may have died before it could send a wake-up.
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
