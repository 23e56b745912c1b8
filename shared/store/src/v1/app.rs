//! Apps and their members, as format 4 has them.

use std::collections::BTreeMap;

use hotdrop_protocol::{
    DeploymentId, ReleaseId, Target,
    meta::Meta,
    report::{Caller, DeploymentReport, DropRef, Failure},
};

use super::convert::{Stored, is_default, stored};
use crate::{app, deployment};

stored! {
    #[derive(Default)]
    struct AppState for app::AppState {
        rollout: Option<Box<Rollout>>,
        releases: BTreeMap<ReleaseId, AppRelease>,
        dismissed: Vec<Target>,
    }
}

stored! {
    struct AppRelease for app::AppRelease {
        number: u32,
        members: Vec<ReleasedMember>,
    }
}

stored! {
    struct ReleasedMember for app::ReleasedMember {
        target: Target,
        after: Vec<Target>,
        release: ReleaseId,
    }
}

stored! {
    struct Rollout for app::Rollout {
        report: DeploymentReport,
        course: Course,
        is_reversed: bool,
        members: Vec<Member>,
        blocked: Option<Failure>,
    }
}

stored! {
    enum Course for app::Course {
        Gathering,
        Preparing,
        Deploying,
        Returning { cause: Failure, is_abandoned: bool },
    }
}

stored! {
    struct Member for app::Member {
        target: Target,
        after: Vec<Target>,
        source: Source,
        meta: Meta,
        #[serde(default, skip_serializing_if = "is_default")]
        hotswap_only: bool,
        instruction: Instruction,
        round: u32,
        question: Option<String>,
        answer: Option<Answer>,
    }
}

stored! {
    enum Source for app::Source {
        File(file: DropRef),
        Kept(release: ReleaseId),
    }
}

stored! {
    enum Instruction for app::Instruction {
        StayOut,
        Join,
        Prepare,
        Deploy,
        TakeBack,
    }
}

stored! {
    struct Answer for app::Answer {
        question: String,
        approves: bool,
        by: Option<Caller>,
    }
}

stored! {
    struct Membership for app::Membership {
        app: Target,
        rollout: DeploymentId,
        round: u32,
        before: Before,
        step: Step,
        deployed: Option<ReleaseId>,
    }
}

stored! {
    enum Before for app::Before {
        Release(release: ReleaseId),
        Nothing,
        Unknown,
    }
}

stored! {
    enum Step for app::Step {
        Drafted { release: ReleaseId, left: Vec<String> },
        Checked,
        Refused(failure: Failure),
        Begun(deployment: DeploymentId),
        Stopping(deployment: DeploymentId),
        Stopped(deployment: Option<DeploymentId>),
        Returning(deployment: DeploymentId),
        Stranded(failure: Failure),
    }
}

stored! {
    #[derive(Default, PartialEq)]
    enum Gate for deployment::Gate {
        #[default]
        Open,
        Closed,
        InTheWay,
    }
}
