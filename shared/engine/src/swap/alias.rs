//! Moves aliases, which is the moment at which callers meet the new code.

use hotdrop_cloud::{
    CloudError, ErrorKind,
    functions::{LATEST, Provisioning, Routing},
};
use hotdrop_plan::VersionRef;
use hotdrop_protocol::report::Failure;
use hotdrop_store::swap::{AliasStep, FunctionStep, Kind, SwapRun};
use hotdrop_waiters::{Pace, Verdict, poll};

use super::{Attempt, Outcome, in_parallel};
use crate::{Error, Result};

/// The version that an alias is to end on.
pub(super) fn destination<'a>(
    step: &'a AliasStep,
    functions: &'a [FunctionStep],
) -> Option<&'a str> {
    match &step.to.to {
        VersionRef::Existing(version) => Some(version),
        VersionRef::Published => {
            let function = functions.iter().find(|function| function.path == step.to.function)?;
            Some(&function.version.as_ref()?.number)
        }
    }
}

/// Lambda splits traffic only between two published versions.
pub(super) fn can_split(step: &AliasStep, destination: &str) -> bool {
    step.from.version != destination && step.from.version != LATEST && destination != LATEST
}

/// Sends all traffic to the new versions, or that percentage of it.
pub(super) async fn move_all(
    attempt: Attempt<'_>,
    run: &mut SwapRun,
    percent: Option<u8>,
) -> Result<Outcome> {
    let all_or_nothing = run.kind == Kind::Deploy;
    let mut moves = Vec::new();
    for step in run.aliases.iter_mut().filter(|step| step.failure.is_none()) {
        let version = match destination(step, &run.functions) {
            Some(version) => version,
            // The repair of its function has failed, and says so.
            None if !all_or_nothing => continue,
            None => {
                return Err(Error::Inconsistent("an alias follows a version that is not published"));
            }
        };
        let routing = match percent {
            None => Routing::all_to(version),
            Some(percent) if can_split(step, version) => Routing {
                version: step.from.version.clone(),
                extra: Some((version.to_owned(), f64::from(percent) / 100.0)),
            },
            Some(_) => continue,
        };
        if step.at != routing {
            moves.push(async move {
                let outcome = route(attempt, step, &routing).await?;
                Ok(if all_or_nothing { outcome } else { keep_failure(step, outcome) })
            });
        }
    }
    in_parallel(moves).await
}

/// Sent even where it looks needless, so that the new revision fences off a lost worker's move.
pub(super) async fn undo_all(attempt: Attempt<'_>, run: &mut SwapRun) -> Result<Outcome> {
    let touched =
        |step: &&mut AliasStep| step.failure.is_none() && (step.sent || attempt.uncertain);
    let undos = run.aliases.iter_mut().filter(touched).map(|step| async move {
        let from = step.from.clone();
        let mut outcome = route(attempt, step, &from).await?;
        if matches!(outcome, Outcome::Failed(_)) {
            let alias =
                attempt.cx.cloud.functions.get_alias(&step.to.function_name, &step.to.name).await?;
            if alias.is_some_and(|alias| alias.routing == from) {
                outcome = Outcome::Done;
            }
        }
        Ok(keep_failure(step, outcome))
    });
    in_parallel(undos.collect()).await
}

fn keep_failure(step: &mut AliasStep, outcome: Outcome) -> Outcome {
    let Outcome::Failed(failure) = outcome else { return outcome };
    step.failure = Some(failure);
    Outcome::Done
}

async fn route(attempt: Attempt<'_>, step: &mut AliasStep, routing: &Routing) -> Result<Outcome> {
    let lambda = &attempt.cx.cloud.functions;
    let (function, alias) = (&step.to.function_name, &step.to.name);
    let mut looked_again = false;
    loop {
        attempt.cx.hold().await?;
        step.sent = true;
        let error = match lambda.update_alias(function, alias, routing, &step.revision).await {
            Ok(moved) => {
                (step.revision, step.at) = (moved.revision, routing.clone());
                return Ok(Outcome::Done);
            }
            Err(error) => error,
        };
        if error.kind != ErrorKind::Stale || looked_again {
            return Ok(attempt.after_error(&step.to.path, &error));
        }
        looked_again = true;
        match lambda.get_alias(function, alias).await {
            Ok(current) => {
                step.revision = current.map(|current| current.revision).unwrap_or_default()
            }
            Err(error) => return Ok(attempt.after_error(&step.to.path, &error)),
        }
    }
}

/// Until the new version's environments are ready, Lambda holds the traffic on the old one.
pub(super) async fn await_provisioning(attempt: Attempt<'_>, run: &SwapRun) -> Result<Outcome> {
    let Attempt { cx, .. } = attempt;
    let waits = run.aliases.iter().map(|step| async move {
        let look = || async {
            Ok::<_, CloudError>(
                match cx.cloud.functions.provisioning(&step.to.function_name, &step.to.name).await?
                {
                    Provisioning::None | Provisioning::Ready => Verdict::Done(()),
                    Provisioning::InProgress => Verdict::Pending(Pace::Slow),
                    Provisioning::Failed(reason) => Verdict::Failed(reason),
                },
            )
        };
        let path = &step.to.path;
        Ok(match poll(cx.patience() / 4, look).await {
            Ok(Verdict::Done(())) => Outcome::Done,
            Ok(Verdict::Pending(_)) => {
                attempt.still_waiting(path, "its provisioned concurrency is not ready")
            }
            Ok(Verdict::Failed(reason)) => {
                let message =
                    format!("{path}: its provisioned concurrency failed: {}", cx.scrub(&reason));
                Outcome::Failed(Failure::new("update_failed", message))
            }
            Err(error) => attempt.after_error(path, &error),
        })
    });
    in_parallel(waits.collect()).await
}
