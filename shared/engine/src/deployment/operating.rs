//! Takes a deployment through its stack operation: the review, the approval and the probes afterwards.

use hotdrop_cloud::stacks::VERSION_TYPE;
use hotdrop_protocol::{
    ErrorCode,
    plan::Action,
    report::{Cause, Failure, State},
};
use hotdrop_store::{
    deployment::{Deployment, Goal},
    operation::{Purpose, StackOperation},
    record::Record,
    swap::SwapRun,
    transition::Event,
};
use jiff::Timestamp;

use super::{
    end, go, goal_release,
    revert::{revert, review_revert},
    succeed,
};
use crate::{
    Error, Result, approval,
    change_set::{self, Advance, Ending, StackList, Wishes},
    context::{Reader, Writer},
    flow::Flow,
    hotswap::{self, Outcome, Subject},
    loaded::Loaded,
    releases, targets,
};

pub fn begin_operation(
    cx: &Reader<'_>,
    deployment: &mut Deployment,
    purpose: Purpose,
) -> Result<Flow> {
    deployment.learnt.operations += 1;
    let (count, release) = (deployment.learnt.operations, deployment.goal.release().cloned());
    let operation = StackOperation::new(purpose, &deployment.id, count, release, cx.now());
    go(deployment, Event::Operate(Box::new(operation)))
}

pub async fn continue_operation(
    cx: &Writer<'_>,
    record: &mut Record,
    deployment: &mut Deployment,
    mut operation: Box<StackOperation>,
) -> Result<Flow> {
    let wishes = Wishes {
        looks_inside: !deployment.learnt.nested_unseen,
        sets_topics: deployment.plan.as_ref().is_some_and(targets::changes_topics),
    };
    let flow = match change_set::advance(cx, record, &mut operation, wishes).await? {
        Advance::Continues(flow) => flow,
        Advance::CannotLookInside => {
            deployment.learnt.nested_unseen = true;
            Flow::Again
        }
        Advance::Made(release, list) => {
            let review = match deployment.goal.is_revert() {
                true => review_revert(cx, record, deployment, &release, &list).await?,
                false => review_release(cx, record, deployment, &release, &list).await?,
            };
            if let Review::RepairFirst(repair) = review {
                Flow::Repair(repair)
            } else {
                change_set::accept(&mut operation, cx.now());
                if matches!(review, Review::NeedsApproval) {
                    return go(deployment, Event::NeedsApproval(Some(operation)));
                }
                Flow::Again
            }
        }
        Advance::Ended(ending, repair) => {
            conclude_operation(cx, record, deployment, &operation, ending).await?;
            return Ok(Flow::after(repair));
        }
    };
    deployment.apply(Event::Operate(operation))?;
    Ok(flow)
}

pub enum Review {
    Execute,
    NeedsApproval,
    /// The change set is reviewed again after this repair.
    RepairFirst(Box<SwapRun>),
}

async fn review_release(
    cx: &Reader<'_>,
    record: &Record,
    deployment: &mut Deployment,
    release: &Loaded,
    list: &StackList,
) -> Result<Review> {
    refuse_moving_held_aliases(deployment, release, list)?;
    let planned = deployment.plan.as_ref().map_or(&[][..], |plan| &plan.changes);
    let changes = change_set::stack_changes(cx, record, list, release, planned).await?;
    let is_destructive = changes.iter().any(|change| change.destructive);
    let plan = deployment.plan.as_mut().ok_or(Error::Inconsistent("a change set has no plan"))?;
    approval::assess_change_set(&cx.policy, release, plan, changes);
    // Nobody has asked for a repin, so no policy lets it lose data.
    if deployment.cause == Cause::Repin {
        plan.needs_approval = is_destructive;
    }
    // This is the rest of an automatic rollback, which waits under every policy.
    let finishes_a_revert = deployment.cause == Cause::Rollback && record.is_half_undone();
    if finishes_a_revert && is_destructive && !plan.needs_approval {
        approval::require(plan, "it may lose what the failed release has stored".to_owned());
    }
    Ok(if plan.needs_approval { Review::NeedsApproval } else { Review::Execute })
}

/// The planner's idea of when SAM makes a new Version could be wrong, so CloudFormation's list decides.
fn refuse_moving_held_aliases(
    deployment: &Deployment,
    half: &Loaded,
    list: &StackList,
) -> Result<()> {
    let held = targets::held_functions(deployment);
    let lost = list.changes.iter().filter(|change| {
        change.resource_type == VERSION_TYPE
            && (change.action == Action::Remove || change.replaces_for_certain)
    });
    let mut functions = lost.filter_map(|change| half.model.function_of_listed(&change.logical_id));
    let Some(function) = functions.find(|function| held.iter().any(|path| path == function)) else {
        return Ok(());
    };
    let message = format!(
        "CloudFormation would move the alias of {function} before its canary; deploy its code in a \
         release of its own, or deploy this release once with `canary: null` in the policy"
    );
    Err(Error::refused(ErrorCode::CanaryImpossible, message))
}

async fn conclude_operation(
    cx: &Reader<'_>,
    record: &mut Record,
    deployment: &mut Deployment,
    operation: &StackOperation,
    ending: Ending,
) -> Result<Flow> {
    let is_revert = deployment.goal.is_revert();
    let is_first_half = matches!(deployment.goal, Goal::FirstHalf(_));
    match (ending, &operation.stop) {
        // The stop came too late for the change set, but not for the aliases.
        (Ending::Succeeded, Some(stop)) if is_first_half => {
            revert(cx, record, deployment, stop.clone()).await
        }
        (Ending::Succeeded, _) if is_first_half => go(deployment, Event::Probe { since: cx.now() }),
        (Ending::Succeeded, _)
            if is_revert || deployment.goal == Goal::Destroy || cx.policy.probes.is_empty() =>
        {
            succeed(deployment)
        }
        (Ending::Succeeded, _) => go(deployment, Event::Probe { since: cx.now() }),
        (Ending::Failed(state, failure), _) => end(deployment, state, failure),
        (Ending::Overtaken, Some(stop)) => end(deployment, State::Superseded, stop.clone()),
        // An approval is for exactly the plan that was shown.
        (Ending::Overtaken, None) if deployment.learnt.approved && !is_revert => {
            let message = "the stack changed after the plan was shown; drop it again";
            end(deployment, State::Superseded, Failure::new(ErrorCode::Superseded, message))
        }
        (Ending::Overtaken, None) => go(deployment, Event::Replan),
    }
}

pub async fn probe_after_change_set(
    cx: &Reader<'_>,
    record: &mut Record,
    deployment: &mut Deployment,
    since: Timestamp,
) -> Result<Flow> {
    if deployment.goal.is_revert() {
        return succeed(deployment);
    }
    let release = goal_release(cx, record, deployment).await?;
    let mut functions = releases::describe(cx, record, &release).await?;
    // These aliases still serve the old code. The hotswap probes the new.
    functions
        .retain(|function| !targets::held_functions(deployment).contains(&function.change.path));
    let subjects = functions.iter().map(|function| Subject {
        path: &function.change.path,
        name: &function.change.name,
        runtime: release
            .slots
            .get(&function.change.path)
            .and_then(|slot| slot.runtime.as_deref())
            .unwrap_or_default(),
        qualifier: hotswap::newest_alias(&function.aliases),
    });
    match hotswap::probe_all(cx, subjects.collect(), since).await {
        Outcome::Done => {}
        Outcome::Announced => return Ok(Flow::Again),
        Outcome::Pending(delay) | Outcome::Retry(delay) => return Ok(Flow::Wait(delay)),
        Outcome::Failed(failure) => return revert(cx, record, deployment, failure).await,
    }
    let (Goal::FirstHalf(half), Some(whole)) = (&deployment.goal, &deployment.requested) else {
        return succeed(deployment);
    };
    // `rollback` must not offer half of a release.
    record.kept.retain(|id| id != half);
    deployment.goal = Goal::SecondHalf(whole.clone());
    deployment.learnt.needs_change_set = None;
    go(deployment, Event::Replan)
}
