//! Compares what hotdrop can hotswap with the live release: functions and aliases by `GetFunction` alone.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use futures::{StreamExt, TryStreamExt, stream};
use hotdrop_plan::{DesiredFunction, FunctionChange, Swap};
use hotdrop_protocol::{function::Setting, report::Drifted};
use hotdrop_store::{record::Record, swap::SwapRun};

use super::{
    aliases::compare_alias,
    finding::{Finding, Fix},
};
use crate::{
    Error, Result,
    context::Reader,
    divergence,
    hotswap::{ALIAS_TARGET, CODE, DELETED, Difference, ENVIRONMENT, resources, update},
    loaded::Loaded,
    releases,
};

/// Few functions are read at once, so that deployments keep most of `GetFunction`'s rate for their
/// waits.
const PARALLEL_READS: usize = 4;

/// What has been changed back this often within the window is left alone.
const MOST_REPAIRS: usize = 3;
const REPAIR_WINDOW: Duration = Duration::from_secs(24 * 3600);

const UNCHECKED: &str = "Unchecked";

pub async fn compare_functions(
    cx: &Reader<'_>,
    record: &mut Record,
    desired: Vec<DesiredFunction>,
    repair: bool,
) -> Result<Option<Box<SwapRun>>> {
    let Some(live) = releases::load_live(cx, record).await? else { return Ok(None) };
    let types = live.model.resource_types();
    let findings =
        find_drift(cx, record, desired, &live).await?.into_iter().filter_map(|finding| {
            let path = finding.drifted.logical_id.clone();
            let resource_type = types.get(&path).map_or("", String::as_str);
            // What a failed repair or undo has left is our own doing, and is never hidden.
            let is_ours = record.divergence.unrepaired().contains(&path);
            finding.without(|property| {
                !is_ours && cx.policy.ignores_drift(&path, resource_type, property)
            })
        });
    let findings: Vec<_> = findings.collect();
    let drift = &mut record.drift;
    drift.functions.clear();
    drift.repairs.values_mut().for_each(|times| times.retain(|at| cx.since(*at) < REPAIR_WINDOW));
    drift.repairs.retain(|_, times| !times.is_empty());
    let (mut swap, mut repairs) = (Swap::default(), 0);
    for Finding { mut drifted, fix } in findings {
        if repair && let Some(fix) = fix {
            let times = drift.repairs.entry(drifted.logical_id.clone()).or_default();
            if times.len() >= MOST_REPAIRS {
                drifted.note = Some(format!(
                    "repairs have stopped: something has changed it back {MOST_REPAIRS} times in a day. \
                     Stop that, then run `hotdrop drift --repair {}`",
                    cx.target
                ));
            } else {
                times.push(cx.now());
                fix.add_to(&mut swap);
                repairs += 1;
            }
        }
        drift.functions.push(drifted);
    }
    // Everything is about to be repaired. If a repair fails, it notes its resource as unrepaired
    // again.
    if repairs == drift.functions.len() {
        divergence::forget_unrepaired(record, &live);
        let unchecked = record.divergence.unrepaired().iter().map(|path| Drifted {
            logical_id: path.clone(),
            properties: vec![ALIAS_TARGET.to_owned()],
            repaired: false,
            note: Some("a rollback did not finish restoring its aliases, which can be restored only by a deployment".to_owned()),
        });
        record.drift.functions.extend(unchecked);
    }
    let run = divergence::prepare_repair(cx, record, swap, &live).await?;
    if run.is_some() {
        divergence::retry_settle(record);
    }
    Ok(run)
}

pub async fn find_drift(
    cx: &Reader<'_>,
    record: &Record,
    desired: Vec<DesiredFunction>,
    release: &Loaded,
) -> Result<Vec<Finding>> {
    let comparisons: Vec<_> = desired
        .into_iter()
        .map(|desired| async move {
            let path = desired.change.path.clone();
            compare_function(cx, record, desired, release)
                .await
                .or_else(|error| Ok::<_, Error>(vec![unchecked(cx, &path, error)?]))
        })
        .collect();
    let mut findings: Vec<_> =
        stream::iter(comparisons).buffered(PARALLEL_READS).try_concat().await?;
    for update in releases::describe_resources(cx, record, release).await? {
        let path = update.path.clone();
        findings.extend(match resources::drift(cx, &update.physical_id, &update.wanted).await {
            Ok(properties) if properties.is_empty() => None,
            Ok(properties) => {
                Some(Finding::new(&path, properties, Some(Fix::Resource(update.into()))))
            }
            Err(error) => Some(unchecked(cx, &path, error)?),
        });
    }
    Ok(findings)
}

async fn compare_function(
    cx: &Reader<'_>,
    record: &Record,
    desired: DesiredFunction,
    release: &Loaded,
) -> Result<Vec<Finding>> {
    let DesiredFunction { change, role, aliases } = desired;
    let lambda = &cx.functions;
    let code_only = releases::is_code_only(release);
    // For a stack's function, what only CloudFormation may do is left to it.
    let owns_settings = !cx.rules.has_stack && !code_only;
    let Some(live) = lambda.get(&change.name, None).await? else {
        if !owns_settings {
            return Ok(vec![Finding::deleted(&change.path)]);
        }
        let fix = Some(Fix::Creation(releases::function_swap(cx, record, None, release)?));
        return Ok(vec![Finding::new(&change.path, [DELETED], fix)]);
    };
    if live.update_status.as_deref() == Some("InProgress") {
        return Ok(Vec::new());
    }
    if let Some(Setting::Environment(variables)) = live.setting(ENVIRONMENT) {
        cx.learn_secrets(variables.values());
    }
    let right = divergence::right_code(record, &change, release);
    let mut change = FunctionChange { code: right.source.clone(), ..change };
    if code_only {
        change = divergence::restricted(change, &[CODE.to_owned()].into());
        change.code.iter_mut().for_each(|code| code.architecture.clone_from(&live.architecture));
    }
    // What `GetFunction` does not show is not compared.
    change.settings.retain(|setting| live.setting(setting.property()).is_some());
    if update::variables_of(&live).is_some_and(BTreeMap::is_empty) && !wants_variables(&change) {
        change.settings.retain(|setting| setting.property() != update::KEY);
    }
    let Difference { update, unknown } = update::difference(&change, &live);
    let edits = update::frozen(&update.settings).filter_map(|right| live.setting(right.property()));
    let edits: Vec<_> = edits.collect();
    let mut fixable: BTreeSet<_> =
        update::properties(&update).into_iter().map(str::to_owned).collect();
    let mut unfixable = Vec::new();
    if unknown.contains(&ENVIRONMENT) && live.setting(ENVIRONMENT).is_some() {
        unfixable.push(ENVIRONMENT);
    }
    match role.filter(|role| *role != live.role && !code_only) {
        Some(role) if owns_settings => {
            fixable.insert("Role".to_owned());
            change.settings.push(Setting::Role(role));
        }
        Some(_) => unfixable.push("Role"),
        None => {}
    }
    let deployed = record.code_hashes.get(&change.path);
    if right.source.is_none() && deployed.is_some_and(|hash| *hash != live.code_sha256) {
        unfixable.push(CODE);
    }

    let mut findings = Vec::new();
    if !(fixable.is_empty() && unfixable.is_empty()) {
        let note = (!unfixable.is_empty())
            .then(|| format!("{} can be restored only by a deployment", unfixable.join(" and ")));
        let properties: BTreeSet<_> = fixable.iter().map(String::as_str).chain(unfixable).collect();
        let path = change.path.clone();
        let fix = (!fixable.is_empty())
            .then(|| Fix::Function(Box::new(divergence::restricted(change, &fixable))));
        let mut finding = Finding::new(&path, properties, fix);
        finding.drifted.note = note;
        findings.push(finding);
    }
    for alias in aliases {
        findings.extend(
            compare_alias(cx, record, alias, right.sha256.as_ref(), &edits, release).await?,
        );
    }
    Ok(findings)
}

/// Lambda shows a function's key only beside variables.
fn wants_variables(change: &FunctionChange) -> bool {
    let has_any =
        |setting: &Setting| matches!(setting, Setting::Environment(all) if !all.is_empty());
    change.environment.as_ref().is_some_and(|all| !all.is_empty())
        || change.settings.iter().any(has_any)
}

fn unchecked(cx: &Reader<'_>, path: &str, error: Error) -> Result<Finding> {
    let note = format!("it could not be read: {}", cx.failure_unless_retryable(error)?);
    Ok(Finding::new(path, [UNCHECKED], None).with_note(note))
}
