//! Reads what a change set would do, and decides whether a person must see that first.

use hotdrop_cloud::stacks::ChangeSet;
use hotdrop_protocol::{
    plan::{Action, PlanReport, ProviderDiff, StackChange},
    policy::Approval,
    report::{Cause, Failure, State},
};
use hotdrop_store::operation::{Operation, Purpose, Stage};

use crate::{
    Result,
    pass::{Next, Pass},
};

fn is_destructive(resource_type: &str, action: Action) -> bool {
    matches!(action, Action::Remove | Action::Replace) && hotdrop_plan::holds_data(resource_type)
}

impl Pass<'_> {
    /// What a change set would do, inside its nested stacks too.
    pub async fn stack_changes(
        &self,
        set: ChangeSet,
        plan: Option<&PlanReport>,
    ) -> Result<Vec<StackChange>> {
        let mut changes = Vec::new();
        let mut sets = vec![(String::new(), set)];
        while let Some((prefix, set)) = sets.pop() {
            for change in set.changes {
                let path = format!("{prefix}{}", change.logical_id);
                if let Some((child, stack)) = &change.nested {
                    let child = self.cx.cloud.stacks.describe_change_set(stack, child).await?;
                    sets.extend(child.map(|child| (format!("{path}/"), child)));
                }
                let destructive = is_destructive(&change.resource_type, change.action);
                changes.push(StackChange {
                    logical_id: path,
                    resource_type: change.resource_type,
                    action: change.action,
                    destructive,
                });
            }
        }
        // Where CloudFormation has not looked inside a nested stack, any change there may replace.
        for planned in plan.into_iter().flat_map(|plan| &plan.changes) {
            let unlisted = planned.logical_id.contains('/')
                && !changes.iter().any(|c| c.logical_id == planned.logical_id);
            let in_doubt =
                planned.action == Action::Modify && !planned.hotswappable && !self.looks_inside();
            let action = if in_doubt { Action::Replace } else { planned.action };
            if unlisted
                && planned.resource_type.contains("::")
                && is_destructive(&planned.resource_type, action)
            {
                let (logical_id, resource_type) =
                    (planned.logical_id.clone(), planned.resource_type.clone());
                changes.push(StackChange { logical_id, resource_type, action, destructive: true });
            }
        }
        // Only its provider knows what an update does to a custom resource.
        for planned in
            plan.into_iter().flat_map(|plan| &plan.changes).filter(|planned| planned.diff.is_some())
        {
            for change in
                changes.iter_mut().filter(|change| change.logical_id == planned.logical_id)
            {
                change.destructive = planned.action == Action::Replace
                    || planned.diff == Some(ProviderDiff::Unknown);
                change.action = if change.destructive { Action::Replace } else { Action::Modify };
            }
        }
        Ok(changes)
    }

    /// Decides whether the set may be executed unasked.
    pub(super) async fn review(&mut self, operation: &Operation, set: ChangeSet) -> Result<Next> {
        let deployment =
            self.state.deployment.as_ref().filter(|_| operation.purpose != Purpose::Settle);
        let changes =
            self.stack_changes(set, deployment.and_then(|d| d.report.plan.as_ref())).await?;
        let destructive = changes
            .iter()
            .find(|change| change.destructive)
            .map(|change| change.logical_id.clone());
        if operation.purpose == Purpose::Settle {
            // CloudFormation "may replace" much that it will not. What was hotswapped is proven not
            // to, so the danger lies only in a value that has changed outside the release since.
            if let Some(resource) =
                destructive.filter(|_| self.cx.policy.approval != Approval::Never)
                && let Some(live) = self.live().await?
                && self.complete_with_fresh_values(live.release.clone(), &live).await?.release
                    != live.release
            {
                let message = format!(
                    "the settle would remove or may replace {resource}; drop the template under \
                     `strategy: change-set`, and approve it"
                );
                return Err(Failure::new("settle_destructive", message).into());
            }
            return self.go_to(Stage::Decoys(None)).await;
        }
        let approval = self.cx.policy.approval;
        let deployment = self.deployment()?;
        if let Some(plan) =
            deployment.report.plan.as_mut().filter(|_| deployment.reverting.is_none())
        {
            plan.change_set = Some(changes);
        }
        let needs_approval = match approval {
            _ if deployment.reverting.is_some() => false,
            Approval::Never => false,
            Approval::Always if deployment.report.cause != Cause::Repin => true,
            _ => destructive.is_some(),
        };
        if needs_approval {
            deployment.enter(State::AwaitingApproval)?;
            return self.go_to(Stage::Approval).await;
        }
        deployment.enter(State::Applying)?;
        self.go_to(Stage::Decoys(None)).await
    }
}
