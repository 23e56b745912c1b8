//! The planner's verdict on a stack, with what policy and the stack's state add to it.

use hotdrop_plan::{Plan, Swap, WarningCode};
use hotdrop_protocol::{
    drop_key::{self, DropKind},
    plan::{PlanReport, Route},
    policy::Strategy,
    report::Cause,
};
use hotdrop_store::{
    deployment::{Deployment, Goal},
    record::Record,
};
use hotdrop_waiters::stack::StackCondition;

use super::{optional_types, options, outputs, warnings};
use crate::{
    Result, context::Reader, divergence, drift, hotswap, loaded::Loaded, releases, settle,
    targets::Planned,
};

/// `forbids` gives the code and reason why this kind of target may not take a swap.
pub async fn plan_stack(
    cx: &Reader<'_>,
    record: &Record,
    new: &Loaded,
    deployment: Option<&Deployment>,
    forbids: fn(&Swap) -> Option<(&'static str, String)>,
) -> Result<Planned> {
    let old = releases::load_live(cx, record).await?;
    let old_model = old.as_ref().map(|old| &old.model);
    let mut plan = releases::answer_questions(cx, record, new, |facts| {
        hotdrop_plan::plan(old_model, &new.model, facts)
    })
    .await?;
    outputs::block_imported(cx, &mut plan.report, new).await?;
    let stack = cx.stack().await?.filter(|stack| match StackCondition::of(&stack.status) {
        // A deployment is planned for a busy stack only beside its own settle.
        StackCondition::Busy => deployment.is_none(),
        condition => !condition.is_usable(),
    });
    let learnt = deployment.and_then(|deployment| deployment.learnt.needs_change_set.clone());
    let missing_right = optional_types::objection(cx, &plan.swap).await?;
    let by_policy = match deployment.map(|deployment| &deployment.goal) {
        // Whatever sent the whole release by change set holds for this half. Only a hotswap has a canary.
        Some(Goal::FirstHalf(_)) => !cx.rules.needs_proof,
        Some(Goal::SecondHalf(_)) => false,
        _ => cx.policy.strategy == Strategy::ChangeSet,
    };
    let blocker = by_policy
        .then(|| ("strategy", "the policy's strategy is `change-set`".to_owned()))
        .or_else(|| forbids(&plan.swap))
        .or(missing_right)
        .or(stack.map(|stack| ("stack_status", format!("the stack is {}", stack.status))))
        .or(learnt.map(|reason| ("live_state", reason)));
    if let (Some((code, reason)), Some(_)) = (blocker, &old) {
        require_change_set(cx, &mut plan.report, code, reason);
    }
    releases::warn_of_deprecation(cx, &mut plan.report, new);
    plan.report.warnings.extend(warnings::unknown_probes(cx, new));
    if let Some(old) = old.as_ref().filter(|_| deployment.is_none_or(has_template)) {
        plan.report.warnings.extend(warnings::lasting_pins(cx, new));
        plan.report.warnings.extend(warnings::ended_pins(old, new));
        plan.report.warnings.extend(warnings::stale_defaults(old, new));
    }

    if let Some(old) = old.as_ref().filter(|_| deployment.is_some_and(is_rollback)) {
        plan.report.warnings.extend(warnings::older_secrets(old, new));
    }

    let mut changes_the_record = plan.report.route != Route::Noop;
    if deployment.is_none_or(|deployment| deployment.cause != Cause::Repin) {
        drift::add_restoration(cx, record, &mut plan, new).await?;
    }
    hotswap::warn_of_skipped_canary(cx, deployment, &mut plan);
    // A template that is pushed again, or a rollback, makes the changes that a settle may not.
    if plan.report.route == Route::Noop
        && deployment
            .is_none_or(|it| has_template(it) || (is_rollback(it) && record.is_half_undone()))
        && settle::is_refused(record)
        && cx.policy.strategy != Strategy::HotswapOnly
    {
        let reason = "the stack differs from this release in more than a settle may change";
        require_change_set(cx, &mut plan.report, "live_state", reason.to_owned());
    }
    // A code drop or a rollback must not take back protection that someone has switched on since.
    if deployment.is_none_or(has_template) {
        let (had_blocker, stack) = (plan.report.route == Route::ChangeSet, cx.stack().await?);
        options::add_to_plan(&mut plan.report, cx.stack_name(), stack.as_ref(), &new.release);
        // A change set for the topics alone must follow a settle, like any other.
        changes_the_record |= !had_blocker && plan.report.route == Route::ChangeSet;
    }
    Ok(Planned { plan, changes_the_record, deletes_first: false })
}

/// Requires a change set if a hotswap would leave something unrepaired. Only a change set is
/// followed by a check of all that direct calls have written.
pub fn account_for_unrepaired(cx: &Reader<'_>, record: &Record, mut planned: Planned) -> Planned {
    let Plan { report, swap } = &mut planned.plan;
    if report.route != Route::ChangeSet
        && let Some(path) = divergence::left_unrepaired(record, swap)
    {
        let reason = format!(
            "a failed repair or undo left {path} different from the live release; `hotdrop drift --repair {}` tries again",
            cx.target
        );
        require_change_set(cx, report, "live_state", reason);
        planned.changes_the_record = true;
    }
    planned
}

fn require_change_set(cx: &Reader<'_>, report: &mut PlanReport, code: &str, reason: String) {
    report.block(releases::blocking(cx.stack_name(), "Stack", code, reason));
    report.warnings.retain(|warning| warning.code != WarningCode::RollsAgain.code());
}

fn has_template(deployment: &Deployment) -> bool {
    let mut kinds = deployment.drops.iter().filter_map(|drop| drop_key::classify(&drop.key));
    kinds.any(|(_, kind)| matches!(kind, DropKind::Template | DropKind::Release | DropKind::App))
}

fn is_rollback(deployment: &Deployment) -> bool {
    deployment.cause == Cause::Rollback
}
