//! Decides whether a change set may be executed, and whether a person must see it first.

use hotdrop_cloud::stacks::ChangeSet;
use hotdrop_protocol::{
    policy::Approval,
    report::{Cause, State},
};
use hotdrop_store::operation::{Operation, Purpose, Stage};

use super::masked;
use crate::{
    Result,
    pass::{Next, Pass},
    releases::Loaded,
};

impl Pass<'_> {
    pub(super) async fn review(
        &mut self,
        operation: &Operation,
        release: &Loaded,
        set: ChangeSet,
    ) -> Result<Next> {
        let list = self.stack_list(set).await?;
        masked::refuse_listed(release, &list)?;
        if operation.purpose == Purpose::Settle {
            self.check_settle(release, &list).await?;
            return self.go_to(Stage::Decoys(None)).await;
        }
        if self.deployment()?.reverting.is_some() {
            if self.holds_up_return(release, &list).await? {
                return self.save().await.map(|()| Next::Again);
            }
            return self.go_to(Stage::Decoys(None)).await;
        }

        let planned = self.deployment()?.report.plan.as_ref().map(|plan| plan.changes.clone());
        let changes = self.stack_changes(&list, release, &planned.unwrap_or_default()).await?;
        let is_destructive = changes.iter().any(|change| change.destructive);
        let approval = self.cx.policy.approval;
        let deployment = self.deployment()?;
        if let Some(plan) = &mut deployment.report.plan {
            plan.change_set = Some(changes);
        }
        let needs_approval = match approval {
            // Nobody has asked for a repin, so no policy lets it lose data.
            _ if deployment.report.cause == Cause::Repin => is_destructive,
            Approval::Never => false,
            Approval::Always => true,
            _ => is_destructive,
        };
        if needs_approval {
            deployment.enter(State::AwaitingApproval)?;
            return self.go_to(Stage::Approval).await;
        }
        deployment.enter(State::Applying)?;
        self.go_to(Stage::Decoys(None)).await
    }
}
