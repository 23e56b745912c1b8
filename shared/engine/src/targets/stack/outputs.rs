//! A stack's outputs: their live values, their secrets, and the stacks that import them.

use std::collections::BTreeMap;

use futures::{StreamExt, stream};
use hotdrop_plan::{Reason, Secrecy};
use hotdrop_protocol::plan::PlanReport;
use hotdrop_store::record::Record;

use crate::{
    Result,
    context::{self, Reader, SHORTEST_SECRET},
    error::ok_unless_retryable,
    loaded::Loaded,
    releases::{self, MASK},
};

/// CloudFormation's limits are lower than S3's and Lambda's.
const QUESTIONS_AT_ONCE: usize = 4;

/// `None` if the stack does not exist.
pub async fn read(cx: &Reader<'_>, record: &Record) -> Result<Option<BTreeMap<String, String>>> {
    let Some(stack) = cx.stack().await? else { return Ok(None) };
    let is_as_recorded = releases::is_as_recorded(record, &stack);
    let is_busy = stack.status.ends_with("_IN_PROGRESS");
    let mut outputs = stack.outputs;
    let live = releases::load_live(cx, record).await?;
    // After another tool's update, the record says nothing of the stack until it has been followed.
    if let Some(live) = &live
        && !record.divergence.stand_ins().is_empty()
        && (is_as_recorded || is_busy)
    {
        let ask = |facts: &_| hotdrop_plan::outputs_of_versions(&live.model, facts);
        let mut served = releases::answer_questions(cx, record, live, ask).await?;
        for (name, value) in &mut outputs {
            served.remove(name).into_iter().for_each(|served| *value = served);
        }
    }
    let known = Vec::from_iter(live.into_iter().chain(releases::load_recorded(cx, record).await?));
    // CloudFormation does not mask a NoEcho value that reaches an output. We do, where we know of it.
    let secrets: Vec<_> = known.iter().flat_map(|release| quotable_secrets(release)).collect();
    let knows_all = secrets.iter().all(Option::is_some);
    for (name, value) in &mut outputs {
        let scrubbed = context::scrub(value, secrets.iter().flatten().copied());
        match known.iter().map(|release| release.model.secrecy_of_output(name)).max() {
            Some(Secrecy::Secret) if !knows_all || scrubbed == *value => MASK.clone_into(value),
            Some(Secrecy::Plain) if is_as_recorded => {}
            // An update that has not been followed yet may have put a secret into any output.
            _ => *value = scrubbed,
        }
    }
    Ok(Some(outputs))
}

/// The value of each NoEcho parameter, unless it is unknown or too short to be told from other text.
fn quotable_secrets(release: &Loaded) -> impl Iterator<Item = Option<&str>> {
    let hidden = release.model.parameters().into_iter().filter(|declared| declared.no_echo);
    let values = hidden.map(|declared| release.release.parameters.get(&declared.name));
    values.map(|value| Some(value?.expose()).filter(|value| value.len() >= SHORTEST_SECRET))
}

/// CloudFormation refuses to change an export that is in use, so the settle could not record it.
pub async fn block_imported(cx: &Reader<'_>, report: &mut PlanReport, new: &Loaded) -> Result<()> {
    let exported = report.changes.iter().enumerate().filter_map(|(index, change)| {
        let export = new.model.export_name(hotdrop_plan::deferred_output(change)?)?;
        Some(async move { (index, cx.stacks.importers(export).await) })
    });
    let questions = stream::iter(Vec::from_iter(exported)).buffered(QUESTIONS_AT_ONCE);
    for (index, importers) in questions.collect::<Vec<_>>().await.into_iter().rev() {
        let reason = match ok_unless_retryable(importers)? {
            Some(stacks) if stacks.is_empty() => continue,
            Some(stacks) => format!("it gets a new value, and {} imports it", stacks.join(", ")),
            None => "it is exported, and the deployer may not list the stacks that import it; run \
                     `hotdrop install` to grant that permission"
                .to_owned(),
        };
        let mut change = report.changes.remove(index);
        (change.hotswappable, change.deferred) = (false, false);
        change.reason_code = Some(Reason::DependsOnChange.code().to_owned());
        change.reason = Some(reason);
        report.block(change);
    }
    Ok(())
}
