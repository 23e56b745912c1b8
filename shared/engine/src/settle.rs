//! When CloudFormation's record is brought up to what was hotswapped.

use std::time::Duration;

use hotdrop_protocol::{ErrorCode, report::Failure};
use hotdrop_store::{operation::Purpose, state::Unsettled};
use jiff::Timestamp;

use crate::{
    Result,
    pass::{Next, Pass},
    releases::Loaded,
};

/// The codes of a settle that was not executed, since it would have done more than record.
pub const DESTRUCTIVE: ErrorCode = ErrorCode::SettleDestructive;
pub const REFUSED: ErrorCode = ErrorCode::SettleRefused;

/// The pauses before each further try. After the last, only a command or a deployment tries again.
const RETRY_AFTER: [Duration; 3] =
    [Duration::from_secs(30), Duration::from_secs(300), Duration::from_secs(1800)];

impl Pass<'_> {
    /// Makes the deployment's release live without CloudFormation.
    pub fn go_live_unsettled(&mut self, release: &Loaded) -> Result<()> {
        if self.state.record.live.as_ref() == Some(&release.id) {
            return Ok(());
        }
        self.go_live(release);
        if self.cx.target.is_function() {
            self.state.record.touched.clear();
            return Ok(());
        }
        let deployment = self.deployment()?.report.deployment.clone();
        let now = self.cx.now();
        let earlier = self.state.record.unsettled.take();
        self.state.record.unsettled = Some(Unsettled {
            // Failed tries start the clock again, or each drop would wait for one more.
            since: earlier.as_ref().filter(|u| u.failures == 0).map_or(now, |u| u.since),
            last_change: now,
            deployment,
            attempts: 0,
            failures: 0,
            failed_at: None,
            nested_unseen: earlier.as_ref().is_some_and(|earlier| earlier.nested_unseen),
            requested: earlier.as_ref().is_some_and(|earlier| earlier.requested),
            refusal: earlier.as_ref().and_then(|earlier| earlier.refusal.clone()),
            past_their_version: earlier.map(|one| one.past_their_version).unwrap_or_default(),
        });
        Ok(())
    }

    /// A settle that has waited for `settle_within` goes ahead of waiting drops.
    pub async fn begin_overdue_settle(&mut self) -> Result<bool> {
        let Some(unsettled) = self.settleable() else { return Ok(false) };
        let policy = &self.cx.policy;
        let overdue = policy.settle_after.0.is_some()
            && unsettled.failures == 0
            && self.cx.since(unsettled.since) >= policy.settle_within.0;
        if !overdue || self.state.deployment.is_some() {
            return Ok(false);
        }
        self.begin_operation(Purpose::Settle).await?;
        Ok(true)
    }

    pub async fn settle_when_due(&mut self) -> Result<Next> {
        match self.settleable().and_then(|unsettled| self.settle_time(unsettled)) {
            None => Ok(Next::Rest),
            Some(due) if due > self.cx.now() => Ok(Next::Wait(self.cx.until(due))),
            Some(_) => self.begin_operation(Purpose::Settle).await,
        }
    }

    /// Executing a settle would delete a change set that awaits approval.
    fn settleable(&self) -> Option<&Unsettled> {
        self.state.record.unsettled.as_ref().filter(|_| self.state.operation.is_none())
    }

    fn settle_time(&self, unsettled: &Unsettled) -> Option<Timestamp> {
        if unsettled.requested {
            return Some(unsettled.last_change);
        }
        let quiet = self.cx.policy.settle_after.0?;
        match unsettled.failed_at {
            Some(at) => Some(at + *RETRY_AFTER.get(unsettled.failures.saturating_sub(1) as usize)?),
            None => Some(
                (unsettled.last_change + quiet)
                    .min(unsettled.since + self.cx.policy.settle_within.0),
            ),
        }
    }

    /// Whether only a deployment can bring the stack's record up to the live release.
    pub fn is_settle_refused(&self) -> bool {
        let record = &self.state.record;
        let code = record.settle_error.as_ref().map(|failure| failure.code.clone());
        record.unsettled.is_some() && matches!(code, Some(DESTRUCTIVE | REFUSED))
    }

    /// What stood in the settle's way may be gone.
    pub fn retry_settle(&mut self) {
        if let Some(unsettled) = &mut self.state.record.unsettled {
            (unsettled.failures, unsettled.failed_at) = (0, None);
        }
    }

    pub fn note_failed_settle(&mut self, failure: Failure) {
        tracing::warn!(error = failure.message, "the settle failed");
        let record = &mut self.state.record;
        record.settle_error = Some(failure);
        if let Some(unsettled) = &mut record.unsettled {
            unsettled.failures += 1;
            unsettled.failed_at = Some(self.cx.now());
            unsettled.requested = false;
        }
    }
}
