//! Shifts traffic step by step, while the alarms stay quiet and the analysis finds no fault.

use std::time::Duration;

use hotdrop_plan::Plan;
use hotdrop_protocol::{
    ErrorCode,
    plan::{PlanReport, Route},
    report::{Cause, Failure},
};
use hotdrop_store::{deployment::Deployment, swap::SwapRun};

use super::{
    alias, analysis,
    attempt::{Attempt, Outcome},
};
use crate::{Result, context::Reader};

/// How soon after it fires an alarm is noticed, at the latest.
const ALARM_CHECK: Duration = Duration::from_secs(5);

/// Only a drop gets a canary. A rollback must be quick, and pinned code was serving a moment ago.
pub fn uses_canary(cx: &Reader<'_>, deployment: &Deployment) -> bool {
    cx.policy.canary.is_some() && deployment.cause == Cause::Drop && !deployment.goal.is_revert()
}

/// With no `deployment`, it answers for the drop that is being planned.
pub fn is_canary_due(cx: &Reader<'_>, deployment: Option<&Deployment>) -> bool {
    deployment.map_or(cx.policy.canary.is_some(), |one| uses_canary(cx, one))
}

pub fn note_skipped_canary(report: &mut PlanReport, function: &str, reason: &str) {
    let message =
        format!("{function} gets no canary, since {reason}; all of its traffic moves at once");
    report.warn("canary_skipped", message);
}

/// Says which functions of a planned hotswap the policy's canary cannot cover.
pub fn warn_of_skipped_canary(
    cx: &Reader<'_>,
    deployment: Option<&Deployment>,
    Plan { report, swap }: &mut Plan,
) {
    if !is_canary_due(cx, deployment) || report.route != Route::Hotswap {
        return;
    }
    for change in &swap.functions {
        let has_alias = swap.aliases.iter().any(|alias| alias.function == change.path);
        let reason = match change.settings.iter().find(|one| alias::prevents_a_split(one)) {
            Some(setting) if has_alias => {
                format!(
                    "Lambda cannot split traffic between versions that differ in `{}`",
                    setting.property()
                )
            }
            _ if !has_alias && change.code.is_some() => {
                "none of its aliases moves to a new version".to_owned()
            }
            _ => continue,
        };
        note_skipped_canary(report, &change.path, &reason);
    }
}

/// Returns the number of canary steps, which is zero if no alias can split its traffic.
pub fn step_count(run: &SwapRun) -> usize {
    let splits = |step| {
        alias::destination(step, &run.functions)
            .is_some_and(|to| alias::can_split(step, to, &run.functions))
    };
    match &run.canary {
        Some(canary) if run.aliases.iter().any(splits) => canary.steps.0.len(),
        _ => 0,
    }
}

pub async fn shift(attempt: Attempt<'_>, run: &mut SwapRun, step: usize) -> Result<Outcome> {
    let percent = run.canary.as_ref().and_then(|canary| canary.steps.0.get(step).copied());
    match check_alarms(attempt, run).await {
        Outcome::Done => alias::move_all(attempt, run, percent).await,
        outcome => Ok(outcome),
    }
}

pub async fn bake(attempt: Attempt<'_>, run: &mut SwapRun) -> Outcome {
    let Some(canary) = run.canary.clone() else { return Outcome::Done };
    let lasted = attempt.cx.since(attempt.since);
    let left = canary.interval.0.saturating_sub(lasted);
    let by_alarms = match check_alarms(attempt, run).await {
        Outcome::Done if left.is_zero() => Outcome::Done,
        Outcome::Done if canary.alarms.is_empty() => Outcome::Pending(left),
        Outcome::Done => Outcome::Pending(left.min(ALARM_CHECK)),
        outcome => return outcome,
    };
    let Some(limits) = &canary.analysis else { return by_alarms };
    let overtime = lasted.checked_sub(canary.interval.0);
    Outcome::of_all([by_alarms, analysis::judge(attempt, run, limits, overtime).await])
}

async fn check_alarms(attempt: Attempt<'_>, run: &SwapRun) -> Outcome {
    let Some(names) =
        run.canary.as_ref().map(|canary| &canary.alarms).filter(|names| !names.is_empty())
    else {
        return Outcome::Done;
    };
    let firing = match attempt.cx.lookups.alarms(names).await {
        Ok(firing) => firing,
        Err(error) => return attempt.after_error("the canary's alarms", &error),
    };
    Outcome::of_all(names.iter().map(|name| match firing.get(name) {
        Some(false) => Outcome::Done,
        Some(true) => Outcome::Failed(Failure::new(ErrorCode::Alarm, format!("the alarm {name:?} fired during the canary"))),
        None => Outcome::Failed(Failure::new(
            ErrorCode::AlarmMissing,
            format!("the canary's alarm {name:?} does not exist; create it, or take it out of the policy"),
        )),
    }))
}
