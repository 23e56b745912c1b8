//! Chooses a deployment's route.

use hotdrop_plan::{Plan, Swap};
use hotdrop_protocol::{
    ErrorCode, Target,
    drop_key::{self, DropKind},
    plan::{Action, Change, PlanReport, Route, Warning},
    policy::Strategy,
    report::{Cause, DeploymentReport, Failure, State},
};
use hotdrop_store::operation::Purpose;
use hotdrop_waiters::stack::Condition;

use crate::{
    Error, Result,
    context::today,
    own,
    pass::{Next, Pass},
    releases::Loaded,
};

/// A deployment that is overtaken by other people's updates this often gives up.
const MOST_OPERATIONS: u32 = 5;

impl Pass<'_> {
    pub async fn plan_deployment(&mut self) -> Result<Next> {
        match self.choose_route().await {
            Ok(next) => Ok(next),
            Err(error) => {
                let state = if matches!(error, Error::Refused(_)) {
                    State::Rejected
                } else {
                    State::Failed
                };
                let failure = self.cx.judge(error)?;
                if self.is_half_live() {
                    return self.revert(failure).await;
                }
                self.finish(state, Some(failure)).await
            }
        }
    }

    async fn choose_route(&mut self) -> Result<Next> {
        if self.cx.target.is_function() {
            return self.choose_steps().await;
        }
        if self.deployment()?.report.cause == Cause::Destroy {
            return self.begin_operation(Purpose::Destroy).await;
        }
        self.require_own_stack().await?;
        let new = self.deployment_release().await?;
        if !self.is_half_live() {
            self.deployment()?.previous = self.state.record.live.clone();
        }
        let mut plan = self.plan(&new).await?;
        let changes_the_record = plan.report.route != Route::Noop;
        let report = &self.deployment()?.report;
        let (is_repin, has_template) = (report.cause == Cause::Repin, has_template(report));
        if !is_repin {
            self.add_restoration(&mut plan, &new).await?;
        }
        if has_template {
            self.replace_refused_settle(&mut plan.report);
        }
        self.show_plan(plan.report.clone())?;
        if let Some(refusal) = plan.refusal() {
            return Err(refusal.into());
        }
        let Plan { mut report, swap } = plan;
        self.require_change_set_for_first_half(report.route)?;

        if report.route == Route::Noop {
            self.go_live_unsettled(&new)?;
            return self.finish(State::Succeeded, None).await;
        }
        if report.route == Route::Hotswap {
            if changes_the_record
                && self.would_mislead_the_settle(&swap)
                && self.settle_first().await?
            {
                return Ok(Next::Again);
            }
            match self.begin_swap(&swap).await? {
                Ok(next) => return Ok(next),
                Err(blocker) => {
                    report.changes.push(*blocker);
                    report.route = Route::ChangeSet;
                    self.show_plan(report.clone())?;
                }
            }
        }
        self.check_strategy_allows(&report)?;
        if self.deployment()?.operations >= MOST_OPERATIONS {
            let message =
                "other updates of the stack kept coming first; drop it again once they have ended";
            return self
                .finish(State::Failed, Some(Failure::new(ErrorCode::StackBusy, message)))
                .await;
        }
        if self.deployment()?.reverting.is_some()
            && let Some(loss) = self.expected_losses(&new).await?.first()
        {
            self.return_code_first(&new, loss).await?;
        }
        if changes_the_record && self.settle_first().await? {
            return Ok(Next::Again);
        }
        if *self.cx.target == Target::Own
            && let Some(next) = self.keep_build(&new, &report).await?
        {
            return Ok(next);
        }
        self.begin_operation(Purpose::Deploy).await
    }

    /// The planner's verdict, with what policy and the stack's status add to it.
    pub async fn plan(&mut self, new: &Loaded) -> Result<Plan> {
        let old = self.live().await?;
        let old_model = old.as_ref().map(|old| &old.model);
        let mut plan =
            self.answering(new, |facts| hotdrop_plan::plan(old_model, &new.model, facts)).await?;
        let stack = self.stack().await?.filter(|stack| !Condition::of(&stack.status).is_usable());
        let unversioned =
            own::unversioned_setting(&plan.swap).filter(|_| *self.cx.target == Target::Own);
        let blocker = match stack {
            _ if old.is_none() => None,
            _ if self.cx.policy.strategy == Strategy::ChangeSet => {
                Some(("strategy", "the policy's strategy is `change-set`".to_owned()))
            }
            _ if unversioned.is_some() => unversioned
                .map(|name| ("unversioned", format!("`{name}` holds for the running build too"))),
            Some(stack) => Some(("stack_status", format!("the stack is {}", stack.status))),
            None => {
                let deployment =
                    self.state.deployment.as_ref().filter(|_| self.cx.journal.is_some());
                deployment.and_then(|deployment| {
                    Some(("live_state", deployment.needs_change_set.clone()?))
                })
            }
        };
        if let Some((code, reason)) = blocker {
            plan.report.route = Route::ChangeSet;
            plan.report.changes.push(blocking(self.cx.stack_name(), "Stack", code, reason));
        }
        self.warn_of_deprecation(&mut plan.report, new);
        let unknown = self.cx.policy.probes.keys().filter(|path| !new.slots.contains_key(*path));
        plan.report.warnings.extend(unknown.map(|path| Warning {
            code: "unknown_probe".to_owned(),
            message: format!(
                "the policy has a probe for {path:?}, which is no function of this stack"
            ),
        }));
        Ok(plan)
    }

    /// A template that is pushed again makes, as a deployment, the changes that a settle may not.
    pub fn replace_refused_settle(&self, report: &mut PlanReport) {
        if report.route == Route::Noop
            && self.is_settle_refused()
            && self.cx.policy.strategy != Strategy::HotswapOnly
        {
            let reason = "the stack differs from this release in more than a settle may change";
            report.route = Route::ChangeSet;
            report.changes.push(blocking(
                self.cx.stack_name(),
                "Stack",
                "live_state",
                reason.to_owned(),
            ));
        }
    }

    pub fn warn_of_deprecation(&self, report: &mut PlanReport, release: &Loaded) {
        for change in &report.changes {
            let runtime =
                release.slots.get(&change.logical_id).and_then(|slot| slot.runtime.as_ref());
            let notice = runtime
                .and_then(|runtime| self.cx.catalogue().deprecation(runtime, today(self.cx.now())));
            report.warnings.extend(notice.map(|notice| Warning {
                code: "deprecated_runtime".to_owned(),
                message: format!("{}: {notice}", change.logical_id),
            }));
        }
    }

    pub fn check_strategy_allows(&self, report: &PlanReport) -> Result<()> {
        if self.cx.policy.strategy != Strategy::HotswapOnly || report.route != Route::ChangeSet {
            return Ok(());
        }
        let cause = report.blockers().next().map_or_else(String::new, |change| {
            let place = change.location.as_ref().map(|at| format!(" ({}:{})", at.file, at.line));
            let reason = change.reason.as_deref().unwrap_or_default();
            format!(": {}{}: {reason}", change.logical_id, place.unwrap_or_default())
        });
        Err(Error::refused(
            ErrorCode::NotHotswappable,
            format!(
                "the policy's strategy is `hotswap-only`, and this release needs a change set{cause}"
            ),
        ))
    }

    /// A settle makes each new Version from the function as it is then. So a function whose
    /// Version is not settled yet must not move on without it, or its alias would be taken along.
    fn would_mislead_the_settle(&self, swap: &Swap) -> bool {
        swap.functions.iter().filter(|change| change.publish.is_none()).any(|change| {
            let frozen_in_versions = change.code.is_some()
                || change.environment.is_some()
                || change.layers.is_some()
                || !change.settings.is_empty();
            let mut stand_ins = self.state.record.stand_ins.values();
            frozen_in_versions
                && stand_ins.any(|version| version.function.as_ref() == Some(&change.path))
        })
    }

    /// Whether a settle was begun. It is tried once: the fix for a failing one may be in this drop.
    async fn settle_first(&mut self) -> Result<bool> {
        let usable = self.usable_stack().await?.is_some();
        let hotswapped = self.state.record.has_hotswaps();
        if !usable || !hotswapped || self.deployment()?.tried_settle {
            return Ok(false);
        }
        self.deployment()?.tried_settle = true;
        self.begin_operation(Purpose::Settle).await?;
        Ok(true)
    }
}

fn has_template(report: &DeploymentReport) -> bool {
    let mut kinds = report.drops.iter().filter_map(|drop| drop_key::classify(&drop.key));
    kinds.any(|(_, kind)| matches!(kind, DropKind::Template | DropKind::Release))
}

pub fn hotswappable(
    logical_id: &str,
    resource_type: &str,
    action: Action,
    properties: Vec<String>,
) -> Change {
    Change {
        logical_id: logical_id.to_owned(),
        resource_type: resource_type.to_owned(),
        action,
        properties,
        hotswappable: true,
        reason: None,
        reason_code: None,
        location: None,
        diff: None,
        details: Vec::new(),
    }
}

pub fn blocking(logical_id: &str, resource_type: &str, code: &str, reason: String) -> Change {
    Change {
        hotswappable: false,
        reason: Some(reason),
        reason_code: Some(code.to_owned()),
        ..hotswappable(logical_id, resource_type, Action::Modify, Vec::new())
    }
}
