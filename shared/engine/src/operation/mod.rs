//! Drives one CloudFormation operation to its end, for a deployment, a settle or a destroy.

mod ahead;
mod cause;
mod change_set;
pub mod decoy;
mod execute;
mod listing;
mod masked;
mod mend;
mod review;
mod seal;
pub mod settle_check;

use std::collections::BTreeSet;

use hotdrop_cloud::stacks::Stack;
use hotdrop_protocol::{
    ErrorCode,
    report::{Failure, State},
};
use hotdrop_store::{
    deployment::Phase,
    operation::{Operation, Purpose, Stage, Unexecuted},
};

pub use self::listing::StackList;
use crate::{
    Error, Result,
    deployment::SUPERSEDED,
    pass::{Next, Pass},
};

enum Ending {
    Succeeded,
    Failed(State, Failure),
    Overtaken,
}

impl Pass<'_> {
    pub fn operation(&mut self) -> Result<&mut Operation> {
        self.state.operation.as_mut().ok_or(Error::Inconsistent("there is no stack operation"))
    }

    pub async fn begin_operation(&mut self, purpose: Purpose) -> Result<Next> {
        let (deployment, count, release) = if purpose == Purpose::Settle {
            let record = &mut self.state.record;
            let unsettled = record
                .unsettled
                .as_mut()
                .ok_or(Error::Inconsistent("there is nothing to settle"))?;
            unsettled.attempts += 1;
            (unsettled.deployment.clone(), unsettled.attempts, record.live.clone())
        } else {
            let deployment = self.deployment()?;
            deployment.operations += 1;
            deployment.phase = Phase::Operating;
            (
                deployment.report.deployment.clone(),
                deployment.operations,
                deployment.release.clone(),
            )
        };
        self.state.operation = Some(Operation {
            purpose,
            id: if count == 1 { deployment } else { format!("{deployment}-{count}") },
            release,
            creates_stack: false,
            stage: Stage::Mend { tried: None },
            stage_since: self.cx.now(),
            cancelled: false,
            files: Vec::new(),
            seals: Default::default(),
            environments: Default::default(),
            wrote_ahead: false,
        });
        self.save().await?;
        Ok(Next::Again)
    }

    pub fn enter_stage(&mut self, stage: Stage) -> Result<()> {
        let now = self.cx.now();
        let operation = self.operation()?;
        (operation.stage, operation.stage_since) = (stage, now);
        Ok(())
    }

    async fn go_to(&mut self, stage: Stage) -> Result<Next> {
        self.enter_stage(stage)?;
        self.save().await?;
        Ok(Next::Again)
    }

    /// A settle is no deployment, and shows no state.
    fn show(&mut self, operation: &Operation, state: State) -> Result<()> {
        if operation.purpose != Purpose::Settle {
            self.deployment()?.enter(state)?;
        }
        Ok(())
    }

    pub async fn continue_operation(&mut self) -> Result<Next> {
        let operation = self.operation()?.clone();
        self.forget_what_was_seen();
        let next = match &operation.stage {
            Stage::Mend { .. } | Stage::Create if operation.cancelled => {
                self.discard_cancelled().await
            }
            Stage::Mend { tried } => self.mend(&operation, tried.as_deref()).await,
            Stage::Create => self.make_change_set(&operation).await,
            Stage::Approval => Ok(Next::Rest),
            Stage::Decoys(run) => return self.continue_decoys(&operation, run.clone()).await,
            Stage::Execute { after } => self.execute(&operation, after.clone()).await,
            Stage::Watch { after, continued } => {
                return self.watch(&operation, after, continued).await;
            }
            Stage::Discard(why) => return self.discard(&operation, why.clone()).await,
        };
        self.forget_what_was_seen();
        // Nothing has been changed yet, so an error that will not pass is the end of it.
        match next {
            Err(error) => {
                let failure = self.cx.judge(error)?;
                let code = if failure.code == ErrorCode::AwsError {
                    ErrorCode::ChangeSetFailed
                } else {
                    failure.code.clone()
                };
                let failure = Failure::new(code, failure.message.clone());
                self.go_to(Stage::Discard(Unexecuted::Stopped { state: State::Failed, failure }))
                    .await
            }
            next => next,
        }
    }

    async fn discard_cancelled(&mut self) -> Result<Next> {
        let failure =
            Failure::new(ErrorCode::Cancelled, "it was cancelled before it had changed anything");
        self.go_to(Stage::Discard(Unexecuted::Stopped { state: State::Rejected, failure })).await
    }

    /// Records that the stack describes the operation's release, and puts right what it left.
    async fn record_success(&mut self, operation: &Operation, stack: Option<&Stack>) -> Result<()> {
        let id = operation
            .release
            .as_ref()
            .ok_or(Error::Inconsistent("the operation has no release"))?;
        let mut release = self.load(id).await?;
        if let Some(stack) = stack {
            // CloudFormation has read the SSM parameters again, and they may have changed since we did.
            let mut amended = release.release.clone();
            crate::releases::take_resolved_values(&mut amended, stack);
            if amended != release.release {
                let id = self.store_release(self.evaluate(amended)?).await?;
                release = self.load(&id).await?;
            }
        }
        self.record_what_was_sent(operation);
        self.catch_up(Some(&release), &BTreeSet::new()).await
    }

    fn record_what_was_sent(&mut self, operation: &Operation) {
        if let Some(own) = &mut self.state.record.stack {
            (own.files, own.seals) = (operation.files.clone(), operation.seals.clone());
        }
    }

    async fn conclude(&mut self, operation: &Operation, ending: Ending) -> Result<Next> {
        self.state.operation = None;
        self.forget_what_was_seen();
        let now = self.cx.now();
        match (operation.purpose, ending) {
            (Purpose::Settle, Ending::Succeeded) => tracing::info!("settled"),
            (Purpose::Settle, Ending::Overtaken) => {}
            (Purpose::Settle, Ending::Failed(_, failure)) => self.note_failed_settle(failure),
            (Purpose::Deploy, Ending::Succeeded) => {
                self.show(operation, State::Applying)?;
                let state = if self.cx.policy.probes.is_empty() {
                    State::Applying
                } else {
                    State::Verifying
                };
                self.enter(state, Phase::Probing { since: now })?;
            }
            (Purpose::Destroy, Ending::Succeeded) => {
                return self.finish(State::Succeeded, None).await;
            }
            (_, Ending::Failed(state, failure)) => {
                self.deployment()?.phase = Phase::Ending { state, failure: Some(failure) };
            }
            (_, Ending::Overtaken) => {
                let deployment = self.deployment()?;
                // An approval is for exactly the plan that was shown.
                if deployment.approved && deployment.reverting.is_none() {
                    let failure = Failure::new(
                        SUPERSEDED,
                        "the stack changed after the plan was shown; drop it again",
                    );
                    return self.finish(State::Superseded, Some(failure)).await;
                }
                self.enter(State::Planning, Phase::Planning)?;
            }
        }
        self.save().await?;
        Ok(Next::Again)
    }
}
