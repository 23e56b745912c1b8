//! Creates a standalone function, and deletes it again as the undo of that.

use hotdrop_cloud::{ErrorKind, functions::Function};
use hotdrop_plan::FunctionChange;
use hotdrop_protocol::{ErrorCode, function::Setting, report::Failure};
use hotdrop_store::swap::{FunctionStep, Update};

use super::{
    attempt::{Attempt, Outcome},
    update,
};
use crate::{Error, Result};

/// `None` unless the change says all that a new function needs.
pub fn creation(change: &FunctionChange) -> Option<FunctionStep> {
    let mut settings = change.settings.clone();
    settings.iter().find(|setting| matches!(setting, Setting::Role(_)))?;
    settings.retain(|setting| *setting != Setting::ReservedConcurrentExecutions(None));
    Some(FunctionStep {
        path: change.path.clone(),
        name: change.name.clone(),
        creates: true,
        runtime: update::runtime(&settings).unwrap_or_default(),
        forward: Update {
            code: Some(change.code.clone()?),
            settings,
            set_tags: change.set_tags.clone(),
            ..Update::default()
        },
        publish: change.publish.clone(),
        ..FunctionStep::default()
    })
}

/// Whether this step made the function, and not someone who took the name meanwhile.
fn is_ours(step: &FunctionStep, live: &Function) -> bool {
    let hash = step.code_sha256.as_ref().or(step
        .forward
        .code
        .as_ref()
        .and_then(|code| code.sha256.as_ref()));
    step.forward.settings.contains(&Setting::Role(live.role.clone()))
        && (live.image.is_some() || hash == Some(&live.code_sha256))
}

pub async fn create(attempt: Attempt<'_>, step: &mut FunctionStep) -> Result<Outcome> {
    let code =
        step.forward.code.as_ref().ok_or(Error::Inconsistent("a new function has no code"))?;
    let settings: Vec<_> = step
        .forward
        .settings
        .iter()
        .filter(|setting| !setting.has_separate_call())
        .cloned()
        .collect();
    let lambda = attempt.cx.change_functions().await?;
    step.sent = true;
    let hash = match lambda.create(&step.name, code, &settings, &step.forward.set_tags).await {
        Ok(hash) => hash,
        // An earlier try may have made it, and its reply been lost.
        Err(error) if error.kind == ErrorKind::Conflict => {
            match lambda.get(&step.name, None).await? {
                Some(live) if is_ours(step, &live) => live.code_sha256,
                Some(_) => {
                    let message = format!(
                        "someone else has just made a function named {}; import it, or choose another name",
                        step.name
                    );
                    return Ok(Outcome::Failed(Failure::new(ErrorCode::NotAdopted, message)));
                }
                None => return Ok(attempt.after_error(&step.path, &error)),
            }
        }
        Err(error) => return Ok(attempt.after_error(&step.path, &error)),
    };
    step.code_sha256 = Some(hash);
    step.progress.parts_sent = 1;
    step.progress.awaiting = true;
    Ok(Outcome::Done)
}

pub async fn undo_create(attempt: Attempt<'_>, step: &mut FunctionStep) -> Result<Outcome> {
    if attempt.cx.functions.get(&step.name, None).await?.is_some_and(|live| is_ours(step, &live)) {
        let lambda = attempt.cx.change_functions().await?;
        if let Some(error) =
            lambda.delete(&step.name).await.err().filter(|error| error.kind != ErrorKind::NotFound)
        {
            return Ok(attempt.after_error(&step.path, &error));
        }
    }
    step.progress.finished = true;
    Ok(Outcome::Done)
}
