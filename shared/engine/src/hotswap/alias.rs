//! Moves aliases, which is the moment at which callers meet the new code.

use hotdrop_cloud::{
    ErrorKind,
    functions::{LATEST, Routing},
};
use hotdrop_plan::VersionRef;
use hotdrop_protocol::function::Setting;
use hotdrop_store::swap::{AliasStep, FunctionStep, SwapKind, SwapRun, SwapStage};

use super::{
    attempt::{Attempt, Outcome, in_parallel},
    proof,
};
use crate::{Error, Result};

/// The version that an alias is to end on.
pub fn destination<'a>(step: &'a AliasStep, functions: &'a [FunctionStep]) -> Option<&'a str> {
    match &step.to.to {
        VersionRef::Existing(version) => Some(version),
        VersionRef::Nothing => None,
        VersionRef::Published => {
            let function = functions.iter().find(|function| function.path == step.to.function)?;
            // A repair goes on after a step has failed. That step's version may hold the wrong
            // code, so no alias moves to it.
            function.failure.is_none().then_some(&function.version.as_ref()?.number)
        }
    }
}

/// Lambda splits traffic only between two published versions.
pub fn can_split(step: &AliasStep, destination: &str, functions: &[FunctionStep]) -> bool {
    let from = step.from.as_ref().map_or(LATEST, |from| &from.version);
    let own = functions.iter().filter(|function| function.path == step.to.function);
    from != destination
        && from != LATEST
        && destination != LATEST
        && !own.flat_map(|function| &function.forward.settings).any(prevents_a_split)
}

/// Both versions of a split must have the same role and dead-letter target.
pub fn prevents_a_split(setting: &Setting) -> bool {
    matches!(setting, Setting::Role(_) | Setting::DeadLetterConfig(_))
}

/// Sends all traffic to the new versions, or that percentage of it.
pub async fn move_all(
    attempt: Attempt<'_>,
    run: &mut SwapRun,
    percent: Option<u8>,
) -> Result<Outcome> {
    let all_or_nothing = run.kind == SwapKind::Deploy;
    let mut moves = Vec::new();
    let keeps_wake_ups = proof::is_needed(attempt.cx, run) && run.stage != SwapStage::HandOver;
    let is_due = |step: &&mut AliasStep| {
        step.failure.is_none() && !(keeps_wake_ups && proof::is_for_wake_ups(step))
    };
    for step in run.aliases.iter_mut().filter(is_due) {
        let routing = match (destination(step, &run.functions), percent, &step.from) {
            (Some(version), None, _) => Some(Routing::all_to(version)),
            (Some(version), Some(percent), Some(from))
                if can_split(step, version, &run.functions) =>
            {
                Some(Routing {
                    version: from.version.clone(),
                    extra: Some((version.to_owned(), f64::from(percent) / 100.0)),
                })
            }
            (_, Some(_), _) => continue,
            (None, None, _) if step.to.to == VersionRef::Nothing => None,
            // The repair of its function has failed, and says so.
            (None, None, _) if !all_or_nothing => continue,
            (None, None, _) => {
                return Err(Error::Inconsistent(
                    "an alias follows a version that is not published",
                ));
            }
        };
        if step.at != routing {
            moves.push(async move {
                let outcome = route(attempt, step, routing.as_ref()).await?;
                Ok(if all_or_nothing { outcome } else { outcome.kept_in(&mut step.failure) })
            });
        }
    }
    in_parallel(moves).await
}

/// Moves the aliases back. The call is sent even where it looks needless, so that the new revision
/// makes a dead worker's late move fail.
pub async fn undo_all(attempt: Attempt<'_>, run: &mut SwapRun) -> Result<Outcome> {
    let touched =
        |step: &&mut AliasStep| step.failure.is_none() && (step.sent || attempt.uncertain);
    let undos = run.aliases.iter_mut().filter(touched).map(|step| async move {
        let from = step.from.clone();
        let mut outcome = route(attempt, step, from.as_ref()).await?;
        if matches!(outcome, Outcome::Failed(_)) {
            let alias =
                attempt.cx.functions.get_alias(&step.to.function_name, &step.to.name).await?;
            if alias.map(|alias| alias.routing) == from {
                outcome = Outcome::Done;
            }
        }
        Ok(outcome.kept_in(&mut step.failure))
    });
    in_parallel(undos.collect()).await
}

/// Points the alias at `routing`, or deletes it for `None`. An alias with no revision does not
/// exist, and is created.
pub async fn route(
    attempt: Attempt<'_>,
    step: &mut AliasStep,
    routing: Option<&Routing>,
) -> Result<Outcome> {
    let (function, alias) = (&step.to.function_name, &step.to.name);
    let may_create = !attempt.cx.rules.has_stack;
    let mut looked_again = false;
    loop {
        let lambda = attempt.cx.change_functions().await?;
        step.sent = true;
        let sent = match routing {
            None => lambda.delete_alias(function, alias).await.map(|()| None),
            Some(routing) if may_create && step.revision.is_empty() => {
                lambda.create_alias(function, alias, &routing.version).await.map(Some)
            }
            Some(routing) => {
                lambda.update_alias(function, alias, routing, &step.revision).await.map(Some)
            }
        };
        let error = match sent {
            Ok(moved) => {
                step.revision = moved.map(|moved| moved.revision).unwrap_or_default();
                step.at = routing.cloned();
                return Ok(Outcome::Done);
            }
            Err(error) if routing.is_none() && error.kind == ErrorKind::NotFound => {
                return Ok(Outcome::Done);
            }
            Err(error) => error,
        };
        let existence_changed =
            may_create && matches!(error.kind, ErrorKind::Conflict | ErrorKind::NotFound);
        if !(error.kind == ErrorKind::Stale || existence_changed) || looked_again {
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
