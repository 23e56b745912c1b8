//! What follows every stack operation, whoever made it and however it ended.
//!
//! CloudFormation compares templates, not what runs. So it may leave hotswapped code that its new
//! template does not name, and its rollback may bring back code that has been replaced.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use hotdrop_cloud::stacks::Stack;
use hotdrop_plan::{DesiredFunction, VersionPublish};
use hotdrop_protocol::{
    ResourcePath,
    function::{Code, Setting},
};
use hotdrop_store::{
    operation::{Purpose, StackOperation},
    record::{Record, StackRecord},
    swap::SwapRun,
};

use super::{
    code_hashes::{record_version_code, refresh_code_hashes},
    going_live::go_live_settled,
    known_aliases::forget_aliases_in_place,
    lagging::{Lagging, replace_earlier_version},
    overlapped::{go_on_record, is_overlapped, retire_shared_stand_ins, unwritten_code_hashes},
    repair::prepare_repair,
    restore::{Scope, restoration, restricted},
    right_code::{right_code, use_saved_code},
    spacers::note_spacers_due,
    stand_ins::{replace_wrong_version, retire_stand_ins},
    unrepaired::forget_unrepaired,
};
use crate::{
    Result,
    context::Reader,
    hotswap::{CODE, ENVIRONMENT},
    loaded::Loaded,
    releases,
};

/// Reads what the stack consists of now. Answers its template.
pub async fn survey(
    cx: &Reader<'_>,
    record: &mut Record,
    stack: &Stack,
) -> Result<hotdrop_protocol::Secret> {
    let template = async { Ok(cx.stacks.template(&stack.id).await?) };
    let (resources, template) =
        futures::try_join!(releases::all_resources(cx, &stack.id), template)?;
    let earlier = record.stack.take().unwrap_or_default();
    record.stack = Some(StackRecord {
        id: stack.id.clone(),
        stamp: Some(stack.stamp.clone()),
        template_hash: Some(hotdrop_archive::sha256(template.expose().as_bytes()).hex()),
        notification_arns: stack.notification_arns.clone(),
        physical_ids: resources
            .into_iter()
            .filter_map(|r| Some((r.logical_id, r.physical_id?)))
            .collect(),
        ..earlier
    });

    Ok(template)
}

/// A stack operation that has ended, once the record accounts for it.
pub struct Aftermath<'a> {
    /// `None` if the operation was someone else's.
    operation: Option<&'a StackOperation>,
    succeeded: bool,
    live: Arc<Loaded>,
    was_recorded: Option<Arc<Loaded>>,
    was_live: Option<Arc<Loaded>>,
    /// Maps the ARN of each stand-in to that of the stack's own version, where the two held the
    /// same content.
    twins: BTreeMap<String, String>,
    scope: Scope,
    lagging: Lagging,
}

/// Records the operation, and answers the repair of what it has taken from the live release.
///
/// `deployed` is the release that it has deployed, if it succeeded. The code and aliases of `spared`
/// functions are left alone.
pub async fn catch_up(
    cx: &Reader<'_>,
    record: &mut Record,
    operation: Option<&StackOperation>,
    deployed: Option<Arc<Loaded>>,
    spared: BTreeSet<ResourcePath>,
) -> Result<Option<Box<SwapRun>>> {
    let Some(mut aftermath) = record_operation(cx, record, operation, deployed, spared).await?
    else {
        return Ok(None);
    };
    if operation.is_none() && aftermath.scope.is_empty() {
        return Ok(None);
    }
    let live = Arc::clone(&aftermath.live);
    let attempted = operation.and_then(|operation| operation.release.as_ref());
    let attempted = match aftermath.succeeded {
        true => None,
        false => releases::load_if_any(cx, record, attempted).await?,
    };
    let mut functions = releases::describe(cx, record, &live).await?;
    for function in &mut functions {
        let (path, code) =
            (function.change.path.clone(), right_code(record, &function.change, &live).source);
        // CloudFormation's rollback has read the old key again, whatever that holds by now.
        let is_reread = |attempted: &Loaded| !attempted.has_same_identity(&live, &path);
        if code.is_some() && attempted.as_deref().is_some_and(is_reread) {
            aftermath.scope.properties.entry(path).or_default().insert(CODE.to_owned());
        }
        function.change.publish = aftermath.check_new_version(cx, record, function, code).await?;
        if !aftermath.scope.spared.contains(&function.change.path) {
            replace_earlier_version(record, &aftermath.lagging, function, true);
        }
    }
    let is_on_record = aftermath.succeeded && record.recorded() == Some(&live.id);
    let updated_from =
        aftermath.was_recorded.as_ref().filter(|_| is_on_record).map(|old| &old.model);
    let touched = &aftermath.scope.properties;
    let describe =
        |facts: &_| hotdrop_plan::describe_resources(&live.model, touched, updated_from, facts);
    let resources = releases::answer_questions(cx, record, &live, describe).await?;
    let mut swap = restoration(&aftermath.scope, functions, resources);
    use_saved_code(record, &mut swap, &live);
    forget_aliases_in_place(cx, record, &mut swap).await?;
    prepare_repair(cx, record, swap, &live).await
}

/// The first half of [`catch_up`], which is all that a stack without hotswaps needs.
pub async fn record_operation<'a>(
    cx: &Reader<'_>,
    record: &mut Record,
    operation: Option<&'a StackOperation>,
    deployed: Option<Arc<Loaded>>,
    spared: BTreeSet<ResourcePath>,
) -> Result<Option<Aftermath<'a>>> {
    let (was_recorded, was_live) =
        (releases::load_recorded(cx, record).await?, releases::load_live(cx, record).await?);
    let succeeded = deployed.is_some();
    let is_overlapped = operation.is_some_and(|operation| is_overlapped(record, operation));
    let live = if is_overlapped { None } else { deployed.clone() };
    let Some(live) = live.or(was_live.clone()) else { return Ok(None) };
    let stand_ins = record.divergence.stand_ins().values();
    let mut scope = Scope {
        properties: record.divergence.touched().clone(),
        had_stand_ins: stand_ins.filter_map(|stand_in| stand_in.function.clone()).collect(),
        spared,
        environments: operation.map(|operation| operation.environments.clone()).unwrap_or_default(),
    };
    if is_overlapped {
        // The environments that were set aside hold the variables of the settle's release too.
        let is_swapped =
            |path: &_| scope.properties.get(path).is_some_and(|it| it.contains(ENVIRONMENT));
        scope.environments.retain(|path, _| !is_swapped(path));
    }
    let lagging = record.divergence.take_lagging(|_, _| true);
    let before = was_recorded.as_deref();
    let settled_from = if succeeded && is_settle(operation) { before } else { None };
    let mut unwritten = BTreeMap::new();
    let twins = match &deployed {
        Some(settled) if is_overlapped => {
            go_on_record(record, settled);
            unwritten = unwritten_code_hashes(record, &live, settled);
            retire_shared_stand_ins(cx, record, &live, settled, settled_from).await?
        }
        Some(_) => {
            go_live_settled(record, &live);
            retire_stand_ins(cx, record, &live, true, settled_from).await?
        }
        None => retire_stand_ins(cx, record, &live, false, None).await?,
    };
    if let Some(deployed) = &deployed {
        record.discard_created(|step| {
            !hotdrop_plan::is_made_anew(step, &deployed.model, &live.model)
        });
        // A detection that began before the update would report what was hotswapped as drift.
        record.drift.detections.retain(|_, _| scope.properties.is_empty());
    }
    note_spacers_due(record, &live, if succeeded { operation.and(before) } else { None });
    // The Versions of an imported stack may be meant to hold older code.
    if let Some(deployed) = &deployed
        && (operation.is_some() || before.is_some())
    {
        record_version_code(record, deployed, before, operation.is_none());
    }
    if succeeded && !is_overlapped {
        record.divergence.untouch_all_but(&scope.spared);
    }
    // The repair that follows covers all that direct calls have written, and notes what it fails at.
    forget_unrepaired(record, &live);
    let earlier = [before, was_live.as_deref()];
    refresh_code_hashes(cx, record, &live, earlier, succeeded, &mut scope.properties).await?;
    record.code_hashes.extend(unwritten);
    Ok(Some(Aftermath {
        operation,
        succeeded,
        live,
        was_recorded,
        was_live,
        twins,
        scope,
        lagging,
    }))
}

fn is_settle(operation: Option<&StackOperation>) -> bool {
    operation.is_some_and(|operation| operation.purpose == Purpose::Settle)
}

impl Aftermath<'_> {
    /// Answers a version to publish, if the function's new Version has frozen the wrong content.
    async fn check_new_version(
        &self,
        cx: &Reader<'_>,
        record: &mut Record,
        DesiredFunction { change, aliases, role }: &mut DesiredFunction,
        code: Option<Code>,
    ) -> Result<Option<VersionPublish>> {
        let (live, path, is_ours) = (&*self.live, &change.path, self.operation.is_some());
        let Some(recorded) = self.was_recorded.as_deref() else { return Ok(None) };
        // After a settle, a Version that has a stand-in has been compared with that.
        let is_compared = is_settle(self.operation) && self.scope.had_stand_ins.contains(path);
        if !self.succeeded || is_compared || self.scope.spared.contains(path) {
            return Ok(None);
        }
        let mut wanted = restricted(
            change.clone(),
            &self.scope.properties.get(path).cloned().unwrap_or_default(),
        );
        // Someone may have edited the code while our change set was running.
        if is_ours {
            wanted.code = wanted.code.or(code);
        }
        // On an unsettled stack, a Version that is new to the live release can be one that
        // CloudFormation has made for another. Nothing in it can be trusted.
        let is_new_since = |earlier: &Loaded| live.versions_since(earlier, path).next().is_some();
        let reused_since = self
            .was_live
            .as_deref()
            .filter(|was_live| is_ours && is_new_since(was_live) && !is_new_since(recorded));
        if reused_since.is_some() {
            wanted = change.clone();
            wanted.settings.extend(role.clone().map(Setting::Role));
        }
        replace_wrong_version(
            cx,
            record,
            wanted,
            aliases,
            live,
            reused_since.unwrap_or(recorded),
            &self.twins,
        )
        .await
    }
}
