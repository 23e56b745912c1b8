//! The automatic return to the previous release, after a change set's probe or canary has failed.
//!
//! Nobody has asked for it, so it loses no data unless a person approves. The old code does not wait
//! for that: it goes back by direct calls.

use hotdrop_plan::{Effect, Swap};
use hotdrop_protocol::{
    ResourcePath,
    plan::{PlanReport, Route, StackChange},
    report::{Failure, State},
};
use hotdrop_store::{
    deployment::{Deployment, Gate, Goal},
    record::Record,
    swap::SwapRun,
    transition::Event,
};

use super::{end, operating::Review};
use crate::{
    Result, approval,
    change_set::{self, StackList},
    context::Reader,
    divergence,
    flow::Flow,
    hotswap::CODE,
    loaded::Loaded,
    releases,
};

pub async fn revert(
    cx: &Reader<'_>,
    record: &mut Record,
    deployment: &mut Deployment,
    cause: Failure,
) -> Result<Flow> {
    let Some(previous) = deployment.previous.clone() else {
        let message = cause.followed_by(
            "The stack is new, so there is no release to go back to: \
             drop a fixed one, or run `hotdrop destroy`",
        );
        return end(deployment, State::NeedsAttention, Failure { message, ..cause });
    };
    let release = match releases::release_to_return_to(cx, record, &previous).await {
        Ok(release) => Ok(releases::register(cx, record, release).id.clone()),
        Err(error) => Err(cx.failure_unless_retryable(error)?),
    };
    // `rollback` must not offer the release that has failed.
    record.kept.retain(|id| Some(id) != deployment.goal.release() || *id == previous);
    deployment.apply(Event::Replan)?;
    deployment.learnt.approved = true;
    deployment.gate = Gate::Open;
    deployment.goal = Goal::Revert { to: release.clone().unwrap_or(previous), cause };
    release.map_or_else(|failure| end(deployment, State::Failed, failure), |_| Ok(Flow::Again))
}

/// Makes `previous` live as far as direct calls can, unless it is live already. The stack is then
/// unsettled, and every settle is refused.
pub async fn return_code_first(
    cx: &Reader<'_>,
    record: &mut Record,
    deployment: &mut Deployment,
    previous: &Loaded,
    loss: &Effect,
) -> Result<Option<Box<SwapRun>>> {
    let Some(failed) = releases::load_live(cx, record).await?.filter(|live| live.id != previous.id)
    else {
        return Ok(None);
    };
    let partial = |facts: &_| hotdrop_plan::partial_swap(&failed.model, &previous.model, facts);
    let mut swap = releases::answer_questions(cx, record, previous, partial).await?;
    divergence::use_saved_code(record, &mut swap, previous);
    // An error must not leave `previous` on record as live, so the record changes only at the end.
    let mut returned = record.clone();
    divergence::note_touched(&mut returned, &swap);
    for path in left_out(cx, record, &swap, &failed, previous).await? {
        returned.divergence.touch(&path, []);
        returned.divergence.note_unrepaired(&path);
    }
    returned.code_hashes.retain(|path, _| failed.has_same_identity(previous, path));
    divergence::go_live_unsettled(cx, &mut returned, previous, &deployment.id);
    let repair = divergence::prepare_repair(cx, &mut returned, swap, previous).await?;
    if let Some(unsettled) = &mut returned.unsettled {
        unsettled.refusal = Some(change_set::settle_refusal(loss, "to finish a rollback"));
        returned.settle_error.clone_from(&unsettled.refusal);
    }
    *record = returned;
    deployment.learnt.tried_settle = true;
    deployment.learnt.needs_change_set = Some("the stack still has the failed release".to_owned());
    Ok(repair)
}

/// Returns the functions and other hotswappable resources that still have the failed release's
/// content after `swap`.
async fn left_out(
    cx: &Reader<'_>,
    record: &Record,
    swap: &Swap,
    failed: &Loaded,
    previous: &Loaded,
) -> Result<Vec<ResourcePath>> {
    let running = releases::describe_resources(cx, record, failed).await?;
    let wanted = releases::describe_resources(cx, record, previous).await?;
    let resources = wanted.iter().filter(|update| {
        running.iter().any(|other| other.path == update.path && other.wanted != update.wanted)
            && swap.resources.iter().all(|sent| sent.path != update.path)
    });
    let functions = previous.functions().filter(|(path, slot)| {
        failed.identity_of(path, None) != Some(&slot.identity)
            && swap.functions.iter().all(|sent| sent.path != **path)
    });
    Ok(resources
        .map(|update| &update.path)
        .chain(functions.map(|(path, _)| path))
        .cloned()
        .collect())
}

/// A revert's change set waits for approval if it would lose data, whatever the policy says.
pub async fn review_revert(
    cx: &Reader<'_>,
    record: &mut Record,
    deployment: &mut Deployment,
    previous: &Loaded,
    list: &StackList,
) -> Result<Review> {
    let failed = releases::load_recorded(cx, record).await?;
    let model = failed.as_ref().map(|failed| &failed.model);
    let plan = |facts: &_| hotdrop_plan::plan(model, &previous.model, facts);
    let plan = releases::answer_questions(cx, record, previous, plan).await?.report;
    let mut changes = change_set::stack_changes(cx, record, list, previous, &plan.changes).await?;
    // Where nobody can see inside a nested stack, anything in it may be lost.
    for change in changes.iter_mut().filter(|change| list.unseen.contains(&change.logical_id)) {
        let mut models = model.into_iter().chain([&previous.model]);
        change.destructive |= models.any(|model| model.is_partly_unknown(&change.logical_id));
    }
    let losses: Vec<_> = changes.iter().filter(|change| change.destructive).cloned().collect();
    let Some(StackChange { logical_id: path, resource_type, action, .. }) = losses.first().cloned()
    else {
        return Ok(Review::Execute);
    };
    let loss = Effect { path, resource_type, action };
    if let Some(repair) = return_code_first(cx, record, deployment, previous, &loss).await? {
        return Ok(Review::RepairFirst(repair));
    }

    let code = match not_returned(record, previous, failed.as_deref()).join(", ") {
        paths if paths.is_empty() => "The previous release's code is live again".to_owned(),
        paths => format!("The previous release's code is live again, except in {paths}"),
    };
    let losses =
        losses.iter().map(|loss| format!("{} {}", change_set::verb(loss.action), loss.logical_id));
    let losses = Vec::from_iter(losses).join(" and ");
    if let Goal::Revert { cause, .. } = &deployment.goal {
        let message = cause.followed_by(&format!(
            "{code}. The rest of the rollback awaits approval, since it would {losses}, \
             and that may lose data"
        ));
        deployment.notice = Some(Failure::new(cause.code.clone(), message));
    }
    let mut plan = PlanReport { route: Route::ChangeSet, change_set: Some(changes), ..plan };
    approval::require(&mut plan, format!("the rollback would {losses}, which may lose data"));
    deployment.plan = Some(plan);
    Ok(Review::NeedsApproval)
}

/// The resources whose calls failed, and the functions whose code only the change set can return.
fn not_returned(record: &Record, previous: &Loaded, failed: Option<&Loaded>) -> Vec<ResourcePath> {
    let left_out = previous.slots.iter().filter(|(path, slot)| {
        let is_sent = record
            .divergence
            .touched()
            .get(*path)
            .is_some_and(|one| slot.is_layer || one.contains(CODE));
        !is_sent && failed.and_then(|failed| failed.identity_of(path, None)) != Some(&slot.identity)
    });
    let stuck = record.drift.functions.iter().filter(|drifted| !drifted.repaired);
    left_out.map(|(path, _)| path).chain(stuck.map(|one| &one.logical_id)).cloned().collect()
}
