//! Whether a plan waits for a person, and why.

use hotdrop_cloud::stacks::STACK_TYPE;
use hotdrop_protocol::{
    ResourcePath,
    plan::{Action, PlanReport, RightsChange, Route, StackChange},
    policy::{Approval, Policy},
};
use hotdrop_store::record::Record;

use crate::{Result, context::Reader, loaded::Loaded, releases};

/// Adds the rights that `new` changes, and the verdict as far as the planner can give it.
pub async fn assess(
    cx: &Reader<'_>,
    record: &Record,
    new: &Loaded,
    plan: &mut PlanReport,
    deletes_first: bool,
) -> Result<()> {
    if plan.changes_anything() {
        let live = releases::load_live(cx, record).await?;
        plan.rights = hotdrop_plan::rights(live.as_ref().map(|live| &live.model), &new.model);
    }
    decide(&cx.policy, plan, deletes_first);
    Ok(())
}

/// Gives the verdict again, now that CloudFormation has said what it would do.
pub fn assess_change_set(
    policy: &Policy,
    new: &Loaded,
    plan: &mut PlanReport,
    changes: Vec<StackChange>,
) {
    // A macro or an unread template can give rights that the planner has not seen.
    let is_unseen = |change: &&StackChange| match change.resource_type.as_str() {
        STACK_TYPE => new.model.is_partly_unknown(&change.logical_id),
        other => hotdrop_plan::is_about_rights(other) && new.model.is_partly_unknown(""),
    };
    for change in changes.iter().filter(is_unseen) {
        if !plan.rights.iter().any(|right| right.widens && right.logical_id == change.logical_id) {
            let description = "changes in ways that hotdrop cannot see".to_owned();
            let logical_id = change.logical_id.clone();
            plan.rights.insert(0, RightsChange { logical_id, widens: true, description });
        }
    }
    plan.change_set = Some(changes);
    decide(policy, plan, false);
}

pub fn require(plan: &mut PlanReport, reason: String) {
    plan.needs_approval = true;
    plan.approval_reasons.push(reason);
}

fn decide(policy: &Policy, plan: &mut PlanReport, deletes_first: bool) {
    (plan.needs_approval, plan.approval_reasons) = (false, Vec::new());
    if policy.approval != Approval::Never {
        if deletes_first {
            require(plan, "the function and its versions are deleted first".to_owned());
        }
        if let Some(paths) = listed(losses(policy, plan)) {
            require(plan, format!("it may lose the data of {paths}"));
        }
    }
    let widened = plan.rights.iter().filter(|right| right.widens).map(|right| &right.logical_id);
    if let Some(paths) = listed(widened.collect()).filter(|_| policy.approve_iam) {
        require(plan, format!("it widens the rights of {paths}"));
    }
    if policy.approval == Approval::Always && plan.changes_anything() {
        require(plan, "the policy's `approval` is `always`".to_owned());
    }
}

fn losses<'p>(policy: &Policy, plan: &'p PlanReport) -> Vec<&'p ResourcePath> {
    if let Some(changes) = &plan.change_set {
        return changes.iter().filter(|it| it.destructive).map(|it| &it.logical_id).collect();
    }
    let lost = plan.changes.iter().filter(|change| {
        plan.route == Route::ChangeSet
            && matches!(change.action, Action::Remove | Action::Replace)
            && change.resource_type.contains("::")
            && hotdrop_plan::holds_data(&change.resource_type)
            && !policy.calls_stateless(&change.resource_type)
    });
    lost.map(|change| &change.logical_id).collect()
}

fn listed(mut paths: Vec<&ResourcePath>) -> Option<String> {
    const NAMED: usize = 5;
    paths.dedup();
    let more = paths.split_off(paths.len().min(NAMED)).len();
    let names = paths.iter().map(|path| path.to_string());
    let names: Vec<_> = names.chain((more > 0).then(|| format!("{more} more"))).collect();
    (!names.is_empty()).then(|| names.join(", "))
}
