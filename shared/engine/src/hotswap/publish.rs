//! Publishes a function's new version, once, however often the step is tried.

use hotdrop_cloud::{
    Result,
    functions::{Function, Functions, LATEST, PublishRequest},
};
use hotdrop_protocol::function::{Code, CodeSource};
use hotdrop_store::swap::{FunctionStep, PublishedVersion};
use hotdrop_waiters::{Verdict, function as condition};
use jiff::Timestamp;

use super::{attempt::Attempt, update};
use crate::error::ok_unless_retryable;

/// Whether `UpdateFunctionCode` can publish this step's version. That call takes no description and
/// no guard on the hash.
pub fn can_join_update(step: &FunctionStep) -> bool {
    let (Some(publish), Some(code)) = (&step.publish, &step.forward.code) else { return false };
    let is_checked =
        matches!(code.source, CodeSource::Object(_)) && publish.code_sha256 == code.sha256;
    publish.description.is_none()
        && (publish.code_sha256.is_none() || is_checked)
        && !step.keeps_earlier()
}

/// Updates the code and publishes it in one call, which saves one of Lambda's few shared ones.
pub async fn with_update(
    attempt: Attempt<'_>,
    lambda: &dyn Functions,
    step: &mut FunctionStep,
    code: &Code,
    before: &Function,
) -> Result<()> {
    let in_doubt = attempt.uncertain || step.publish_in_doubt;
    if in_doubt && step.version.is_none() {
        let left = left_behind(attempt, step, before).await?;
        step.version =
            left.filter(|left| update::runs(code, left)).map(|left| published(left, true));
    }
    let updated = lambda.update_code(&step.name, code, &before.revision, !in_doubt).await;
    let updated = updated.inspect_err(|_| step.publish_in_doubt = true)?;
    step.code_sha256 = update::hash_in_reply(code, &updated);
    if !in_doubt && updated.version != LATEST {
        let arn = format!("{}:{}", before.arn, updated.version);
        let is_new = is_from(&updated, before.modified);
        step.version = Some(published(Function { arn, ..updated }, is_new));
    }
    Ok(())
}

/// Publishes the version by a call of its own. Returns whether the version has yet to become
/// active.
pub async fn alone(
    attempt: Attempt<'_>,
    lambda: &dyn Functions,
    step: &mut FunctionStep,
    function: &Function,
) -> Result<bool> {
    let declared = step.publish.as_ref();
    let guard =
        declared.and_then(|publish| publish.code_sha256.as_ref()).or(step.code_sha256.as_ref());
    let request = PublishRequest {
        description: declared.and_then(|publish| publish.description.as_deref()),
        code_sha256: guard.unwrap_or(&function.code_sha256),
        revision: &function.revision,
    };
    let left = if attempt.uncertain { left_behind(attempt, step, function).await? } else { None };
    let version = match left.filter(|left| left.code_sha256 == *request.code_sha256) {
        Some(left) => left,
        None => lambda.publish_version(&step.name, request).await?,
    };
    // A version carries the time of the last update before it, or a later one.
    let updated = step.forward.code.is_some()
        || step.forward.settings.iter().any(|setting| !setting.has_separate_call());
    // A lost worker may have published it, before this one sent the updates again.
    let earliest = if attempt.uncertain { Some(attempt.since) } else { function.modified };
    step.version = Some(published(version.clone(), updated && is_from(&version, earliest)));
    Ok(!matches!(condition::active(version), Verdict::Done(_)))
}

/// Finds a version that an undone step has published without recording it. If it stayed,
/// CloudFormation would refuse to create an equal Version.
pub async fn find_unrecorded(
    attempt: Attempt<'_>,
    step: &mut FunctionStep,
    begun: Timestamp,
) -> crate::Result<()> {
    let in_doubt = attempt.uncertain || step.publish_in_doubt;
    let settings: Vec<_> = update::frozen(&step.forward.settings).collect();
    let updated = step.forward.code.is_some() || !settings.is_empty();
    if !(in_doubt && updated && step.publish.is_some() && step.version.is_none()) {
        return Ok(());
    }
    let newest = ok_unless_retryable(newest_since(attempt, &step.name, begun).await)?.flatten();
    let ours = newest.filter(|newest| {
        step.forward.code.as_ref().is_none_or(|code| update::runs(code, newest))
            && settings.iter().all(|setting| newest.settings.contains(setting))
    });
    step.version = ours.map(|ours| published(ours, true));
    Ok(())
}

/// Lambda gives the time of an update in whole seconds.
fn is_from(version: &Function, earliest: Option<Timestamp>) -> bool {
    version.modified.map(Timestamp::as_second) >= earliest.map(Timestamp::as_second)
}

fn published(version: Function, is_new: bool) -> PublishedVersion {
    PublishedVersion { number: version.version, arn: version.arn.into(), is_new }
}

/// The newest version, if it is from this stage and has the function's settings. Publishing again
/// may make a second one, and nothing would ever delete the first.
async fn left_behind(
    attempt: Attempt<'_>,
    step: &FunctionStep,
    function: &Function,
) -> Result<Option<Function>> {
    let newest = newest_since(attempt, &step.name, attempt.since).await?;
    Ok(newest
        .filter(|newest| update::frozen(&newest.settings).eq(update::frozen(&function.settings))))
}

async fn newest_since(
    attempt: Attempt<'_>,
    name: &str,
    since: Timestamp,
) -> Result<Option<Function>> {
    let lambda = &attempt.cx.functions;
    match lambda.newest_version(name).await?.filter(|newest| is_from(newest, Some(since))) {
        // A listing shows neither where the code is from nor whether a snapshot is ready.
        Some(newest) => lambda.get(name, Some(&newest.version)).await,
        None => Ok(None),
    }
}
