//! A rollout as users see it, made of its members' own reports.

use hotdrop_protocol::{
    Target,
    app::MemberReport,
    plan::PlanReport,
    report::{DeploymentReport, Failure, State},
};
use hotdrop_store::app::{Course, Member, Rollout};

use super::steer::{Obstacle, Seen, obstacle};
use crate::membership::{self, Standing};

const PLAN_ID_LENGTH: usize = 6;

pub fn describe(app: &Target, rollout: &mut Rollout, seen: &[Seen<'_>]) {
    let reports: Vec<_> = seen.iter().map(Seen::report).collect();
    let all = || rollout.members.iter().zip(seen).zip(&reports);

    let lines: Vec<_> = all()
        .map(|((member, seen), report)| {
            let earlier = rollout.report.members.iter().find(|line| line.target == member.target);
            line_of(member, &seen.standing, report.as_ref(), earlier)
        })
        .collect();

    // An approver is shown exactly the plans that the approval is for.
    let is_asking = rollout.members.iter().any(Member::is_asking);
    let shown = all().filter(|((member, _), _)| !is_asking || member.is_asking());
    let plans =
        shown.filter_map(|((member, _), it)| Some((&member.target, it.as_ref()?.plan.as_ref()?)));
    let plans: Vec<_> = plans.collect();
    let plan = (!plans.is_empty()).then(|| PlanReport::of_members(plans));

    let waiting_for =
        all().find_map(|((Member { target, .. }, seen), _)| match obstacle(app, rollout, seen) {
            Some(Obstacle::OtherApp(other)) => {
                Some(format!("the release of {other}, which includes {target}"))
            }
            Some(Obstacle::OwnWork) => Some(format!("a deployment of {target}")),
            None if !membership::is_held_by_freeze(seen.state, rollout) => None,
            Some(Obstacle::Freeze) | None => Some(format!("the end of the freeze of {target}")),
        });
    let blocked = all().find_map(|((member, seen), _)| {
        let cause = &seen.state.blocked.as_ref()?.cause;
        Some(Failure::new(cause.code.clone(), format!("{}: {cause}", member.target)))
    });

    let plan_id = is_asking.then(|| plan_id_of(&rollout.members));

    let report = &mut rollout.report;
    report.plan_id = plan_id;
    let canary = reports.iter().flatten().find_map(|report| report.canary.clone());
    report.canary = canary.filter(|_| rollout.course == Course::Deploying);
    (report.state, report.error) = match &rollout.course {
        Course::Returning { cause, .. } if is_asking => {
            (State::AwaitingApproval, Some(cause.clone()))
        }
        Course::Returning { .. } => (State::RollingBack, None),
        Course::Gathering if waiting_for.is_some() => (State::Queued, None),
        Course::Gathering => (State::Planning, None),
        _ if is_asking => (State::AwaitingApproval, None),
        _ if report.canary.is_some() => (State::Verifying, None),
        _ => (State::Applying, None),
    };
    report.route = lines.iter().filter_map(|line| line.route).max();
    (report.members, report.plan, report.waiting_for) = (lines, plan, waiting_for);
    rollout.blocked = blocked;
}

fn plan_id_of(members: &[Member]) -> String {
    let asking = members.iter().filter(|member| member.is_asking());
    let questions: Vec<_> = asking.map(|member| (&member.target, &member.question)).collect();
    let hash = hotdrop_archive::sha256(serde_json::json!(questions).to_string().as_bytes()).hex();
    hash[..PLAN_ID_LENGTH].to_owned()
}

fn line_of(
    member: &Member,
    standing: &Standing,
    own: Option<&DeploymentReport>,
    earlier: Option<&MemberReport>,
) -> MemberReport {
    let (state, error) = match (own, standing) {
        // The new member was deleted again. That deletion succeeded, but users must see that its
        // release did not.
        (Some(own), Standing::Back) if own.release.is_none() => {
            (Some(State::RolledBack), own.error.clone())
        }
        (Some(own), _) => (Some(own.state), own.error.clone()),
        (None, Standing::Failed(refusal)) => (Some(State::Rejected), Some(refusal.clone())),
        (None, _) => earlier.map(|line| (line.state, line.error.clone())).unwrap_or_default(),
    };
    MemberReport {
        target: member.target.clone(),
        deployment: own.map(|own| own.deployment.clone()),
        state,
        // A deployment that takes the member back has no route, so the earlier route is still
        // shown.
        route: own.and_then(|own| own.route).or(earlier.and_then(|line| line.route)),
        error,
    }
}
