//! Waits for moved aliases. Until a version's provisioned environments are ready, Lambda holds the
//! traffic on the version that the alias has left.

use hotdrop_cloud::{CloudError, functions::Provisioning};
use hotdrop_protocol::{ErrorCode, report::Failure};
use hotdrop_store::swap::{AliasStep, SwapRun};
use hotdrop_waiters::{Pace, Verdict, poll};

use super::attempt::{Attempt, Outcome, in_parallel};
use crate::Result;

/// Waits for a deployment's aliases. Any failure undoes the deployment.
pub async fn await_all(attempt: Attempt<'_>, run: &SwapRun) -> Result<Outcome> {
    let waits = run.aliases.iter().map(|step| async move { Ok(await_one(attempt, step).await) });
    in_parallel(waits.collect()).await
}

/// Waits for the aliases that a repair or an undo has moved. Each step keeps its own failure.
pub async fn await_moved(attempt: Attempt<'_>, run: &mut SwapRun) -> Result<Outcome> {
    let is_moved = |step: &&mut AliasStep| step.sent && step.at.is_some() && step.failure.is_none();
    let waits = run.aliases.iter_mut().filter(is_moved).map(|step| async move {
        let mut outcome = await_one(attempt, step).await;
        if matches!(outcome, Outcome::Failed(_)) {
            // The failure may be that of the version which the alias has left, and hold no traffic back.
            match attempt.cx.functions.get_alias(&step.to.function_name, &step.to.name).await {
                Ok(alias) if alias.as_ref().map(|alias| &alias.routing) == step.at.as_ref() => {
                    outcome = Outcome::Done;
                }
                Ok(_) => {}
                Err(error) => outcome = attempt.after_error(&step.to.path, &error),
            }
        }
        Ok(outcome.kept_in(&mut step.failure))
    });
    in_parallel(waits.collect()).await
}

async fn await_one(attempt: Attempt<'_>, step: &AliasStep) -> Outcome {
    let (cx, path) = (attempt.cx, &step.to.path);
    let look = || async {
        let provisioning = cx.functions.provisioning(&step.to.function_name, &step.to.name).await?;
        Ok::<_, CloudError>(match provisioning {
            Provisioning::None | Provisioning::Ready => Verdict::Done(()),
            Provisioning::InProgress => Verdict::Pending(Pace::Slow),
            Provisioning::Failed(reason) => Verdict::Failed(reason),
        })
    };
    match poll(cx.patience() / 4, look).await {
        Ok(Verdict::Done(())) => Outcome::Done,
        Ok(Verdict::Pending(_)) => {
            attempt.still_waiting(path, "its provisioned concurrency is not ready")
        }
        Ok(Verdict::Failed(reason)) => {
            let message =
                format!("{path}: its provisioned concurrency failed: {}", cx.scrub(&reason));
            Outcome::Failed(Failure::new(ErrorCode::UpdateFailed, message))
        }
        Err(error) => attempt.after_error(path, &error),
    }
}
