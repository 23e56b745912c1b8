//! Chooses a deployment's route.

use std::collections::BTreeSet;

use hotdrop_plan::{Plan, Swap};
use hotdrop_protocol::{
    ErrorCode,
    plan::{PlanReport, Route},
    policy::Strategy,
    report::{Cause, Failure, State},
};
use hotdrop_store::{
    deployment::{Deployment, Gate, Goal},
    operation::Purpose,
    record::Record,
    transition::Event,
};

use super::{
    end, go, goal_release, is_half_live,
    operating::begin_operation,
    revert::return_code_first,
    succeed,
    swapping::{Hindrance, prepare_swap},
};
use crate::{
    Error, Result, approval, change_set,
    context::{Reader, Writer},
    divergence,
    flow::Flow,
    hotswap::{Obstacle, uses_canary},
    overlap::Housekeeping,
    releases,
    targets::{self, Planned},
};

pub async fn choose_route(
    cx: &Writer<'_>,
    record: &mut Record,
    deployment: &mut Deployment,
    beside: Option<Housekeeping<'_>>,
) -> Result<Flow> {
    let until_it_ends = Ok(Flow::Held(BTreeSet::new()));
    match deployment.goal {
        _ if deployment.gate == Gate::InTheWay => return Ok(Flow::Rest),
        Goal::Destroy if beside.is_some() => return until_it_ends,
        Goal::Destroy if cx.rules.has_stack => {
            return begin_operation(cx, deployment, Purpose::Destroy);
        }
        Goal::Destroy => return go(deployment, Event::Delete),
        _ => {}
    }
    let kind = targets::kind_of(cx.target)?;
    let claims = match beside {
        Some(work) => match work.claims(cx, record).await? {
            None => return until_it_ends,
            claims => claims,
        },
        None => None,
    };
    // A stack or function that has appeared since the release was made is not adopted, since the
    // release takes no account of it.
    kind.admit(cx, record, false).await?;
    let new = goal_release(cx, record, deployment).await?;
    if let Some(live) = releases::load_live(cx, record).await? {
        divergence::keep_known_hashes(record, &live, &new);
        divergence::note_serving(record, &live);
    }
    if !is_half_live(deployment) {
        deployment.previous.clone_from(&record.live);
    }
    let Planned { mut plan, changes_the_record, deletes_first } =
        kind.plan(cx, record, &new, Some(deployment)).await?;
    approval::assess(cx, record, &new, &mut plan.report, deletes_first).await?;
    // The plan of a replacement stays on show while the function is made anew.
    if !record.replacing {
        show_plan(deployment, &plan.report);
    }
    if let Some(refusal) = plan.refusal() {
        return Err(refusal.into());
    }
    let Plan { mut report, swap } = plan;
    if let Some(claims) = &claims {
        let builds_on_the_stack =
            report.route == Route::ChangeSet || would_mislead_the_settle(record, &swap);
        if changes_the_record && builds_on_the_stack && record.has_hotswaps() {
            return Ok(Flow::SettleFirst);
        }
        // A canary, a proof or a gate lasts long, and would delay the work that follows the
        // settle's end.
        let is_long =
            cx.rules.needs_proof || uses_canary(cx, deployment) || deployment.gate != Gate::Open;
        if report.route == Route::ChangeSet
            || is_long
            || claims.keeps_older_code(cx, record).await?
        {
            return until_it_ends;
        }
    }
    let must_be_approved =
        report.needs_approval && deployment.cause != Cause::Repin && !deployment.learnt.approved;
    match report.route {
        // The settle would make the deferred changes, and nobody approves a settle.
        Route::Noop if must_be_approved => {
            return go(deployment, Event::NeedsApproval(None));
        }
        Route::Noop => {
            record.divergence.retain_unrepaired(|_| false);
            divergence::go_live_unsettled(cx, record, &new, &deployment.id);
            return succeed(deployment);
        }
        _ if deletes_first && deployment.gate == Gate::Closed => return wait_at_gate(deployment),
        _ if deletes_first && must_be_approved => {
            return go(deployment, Event::NeedsApproval(None));
        }
        _ if deletes_first => return go(deployment, Event::Delete),
        Route::Hotswap => {
            if changes_the_record
                && beside.is_none()
                && would_mislead_the_settle(record, &swap)
                && settles_first(cx, record, deployment).await?
            {
                return Ok(Flow::SettleFirst);
            }
            if must_be_approved {
                return go(deployment, Event::NeedsApproval(None));
            }
            let Obstacle { path, reason } =
                match prepare_swap(cx, record, deployment, &new, &swap, claims.as_ref()).await? {
                    Ok(run) => return go(deployment, Event::Swap(run)),
                    Err(Hindrance::Held(parts)) => return Ok(Flow::Held(parts)),
                    Err(Hindrance::Obstacle(_)) if beside.is_some() => return until_it_ends,
                    Err(Hindrance::Obstacle(obstacle)) => obstacle,
                };
            if !cx.rules.has_stack {
                let message = format!("the function cannot be changed: {reason}");
                return Err(Error::refused(ErrorCode::UnreadableFunction, message));
            }
            let resource_type = new.model.resource_types().remove(&path).unwrap_or_default();
            releases::block_for_live_state(&mut report, &path, &resource_type, reason);
            show_plan(deployment, &report);
        }
        Route::ChangeSet => {}
    }

    check_strategy_allows(cx, &report)?;
    if deployment.hotswap_only && !deployment.goal.is_revert() {
        let limit = "the drop allows only a hotswap";
        return Err(refuse_change_set(ErrorCode::NeedsChangeSet, limit, &report));
    }
    if deployment.gate == Gate::Closed {
        return wait_at_gate(deployment);
    }
    if deployment.learnt.operations >= MOST_OPERATIONS {
        let message = "other updates of the stack kept getting ahead of this deployment; drop it again once they have finished";
        return end(deployment, State::Failed, Failure::new(ErrorCode::StackBusy, message));
    }
    if deployment.goal.is_revert()
        && let Some(loss) = change_set::expected_losses(cx, record, &new).await?.first()
        && let Some(repair) = return_code_first(cx, record, deployment, &new, loss).await?
    {
        return Ok(Flow::Repair(repair));
    }
    if changes_the_record && settles_first(cx, record, deployment).await? {
        return Ok(Flow::SettleFirst);
    }
    let first_half = kind.split(cx, record, Some(deployment), &new, &mut report).await?;
    show_plan(deployment, &report);
    if let Some(first) = first_half {
        deployment.goal = first;
        return go(deployment, Event::Replan);
    }
    begin_operation(cx, deployment, Purpose::Deploy)
}

/// Only a hotswap can be prepared without affecting callers, so any other deployment waits for the
/// app's earlier members.
fn wait_at_gate(deployment: &mut Deployment) -> Result<Flow> {
    deployment.gate = Gate::InTheWay;
    Ok(Flow::Again)
}

/// Users see the plan of the whole release, and not that of one half or of its revert.
fn show_plan(deployment: &mut Deployment, plan: &PlanReport) {
    if matches!(deployment.goal, Goal::Release(_)) {
        deployment.route = Some(plan.route);
        deployment.plan = Some(PlanReport { left: deployment.left.clone(), ..plan.clone() });
    }
}

/// A settle is tried once, since the fix for a failing one may be in this drop.
async fn settles_first(
    cx: &Reader<'_>,
    record: &Record,
    deployment: &mut Deployment,
) -> Result<bool> {
    let is_due = record.has_hotswaps()
        && !deployment.learnt.tried_settle
        && cx.usable_stack().await?.is_some();
    deployment.learnt.tried_settle |= is_due;
    Ok(is_due)
}

/// A deployment that is overtaken by other people's updates this often gives up.
const MOST_OPERATIONS: u32 = 5;

pub fn check_strategy_allows(cx: &Reader<'_>, report: &PlanReport) -> Result<()> {
    if cx.policy.strategy != Strategy::HotswapOnly || report.route != Route::ChangeSet {
        return Ok(());
    }
    let limit = "the policy's strategy is `hotswap-only`";
    Err(refuse_change_set(ErrorCode::NotHotswappable, limit, report))
}

fn refuse_change_set(code: ErrorCode, limit: &str, report: &PlanReport) -> Error {
    let cause = report.blockers().next().map_or_else(String::new, |change| {
        let place = change.location.as_ref().map(|at| format!(" ({}:{})", at.file, at.line));
        let reason = change.reason.as_deref().unwrap_or_default();
        format!(": {}{}: {reason}", change.logical_id, place.unwrap_or_default())
    });
    Error::refused(code, format!("{limit}, and this release needs a change set{cause}"))
}

/// Whether the swap changes a function whose Version is not settled yet, without publishing a
/// version. A settle makes each new Version from the function as it is then, so it would move the
/// alias to content that it was never meant to serve.
fn would_mislead_the_settle(record: &Record, swap: &Swap) -> bool {
    swap.functions.iter().filter(|change| change.publish.is_none()).any(|change| {
        let frozen_in_versions = change.code.is_some()
            || change.environment.is_some()
            || change.layers.is_some()
            || !change.settings.is_empty();
        frozen_in_versions && record.divergence.stand_in_of(&change.path).is_some()
    })
}
