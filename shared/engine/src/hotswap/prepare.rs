//! Reads what runs, and writes down each step with its undo.

use std::collections::BTreeMap;

use futures::{StreamExt, TryStreamExt, future::OptionFuture, stream};
use hotdrop_cloud::functions::{Function, Routing};
use hotdrop_plan::{AliasMove, FunctionChange, LayerRef, Swap, VersionRef};
use hotdrop_protocol::{ResourcePath, function::Setting};
use hotdrop_store::{
    record::{KnownAlias, SavedCode},
    swap::{AliasStep, FunctionStep, LayerStep, SwapKind, SwapRun, SwapStage},
};

use super::{
    following, lifecycle, resources,
    running_code::RunningCode,
    update::{self, Difference},
};
use crate::{
    Error, Result, context::Reader, deployer::PARALLEL, error::ok_unless_retryable, loaded::Loaded,
};

pub struct Prepared {
    pub run: SwapRun,
    pub saved_code: Vec<SavedCode>,
}

/// Why direct calls cannot be proven right, or could not be undone.
pub struct Obstacle {
    pub path: ResourcePath,
    pub reason: String,
}

type Step<T> = std::result::Result<T, Obstacle>;

fn blocked<T>(path: &str, reason: impl Into<String>) -> Result<Step<T>> {
    Ok(Err(Obstacle { path: path.into(), reason: reason.into() }))
}

type KnownAliases = BTreeMap<ResourcePath, KnownAlias>;

/// `live` is where the code for an undo is looked for.
pub async fn prepare_deployment(
    cx: &Reader<'_>,
    swap: &Swap,
    live: Option<&Loaded>,
    known: &KnownAliases,
) -> Result<Step<Prepared>> {
    prepare_run(cx, SwapKind::Deploy, swap, live, known).await
}

/// Prepares a repair or a run of decoys. Steps that are blocked are left out.
pub async fn prepare(cx: &Reader<'_>, kind: SwapKind, swap: &Swap) -> Result<SwapRun> {
    let prepared = prepare_run(cx, kind, swap, None, &KnownAliases::new()).await?;
    prepared
        .map(|prepared| prepared.run)
        .or(Err(Error::Inconsistent("only a deployment can be blocked")))
}

async fn prepare_run(
    cx: &Reader<'_>,
    kind: SwapKind,
    swap: &Swap,
    live: Option<&Loaded>,
    known: &KnownAliases,
) -> Result<Step<Prepared>> {
    cx.prepared().clear();
    let running = live.map(|live| RunningCode::new(cx, live));
    let functions: Vec<_> = swap
        .functions
        .iter()
        .map(|change| function_step(cx, kind, change, running.as_ref()))
        .collect();
    let aliases: Vec<_> =
        swap.aliases.iter().map(|to| alias_step(cx, to, known.get(&to.path))).collect();
    let (functions, aliases): (Vec<_>, Vec<_>) = futures::try_join!(
        stream::iter(functions).buffered(PARALLEL).try_collect(),
        stream::iter(aliases).buffered(PARALLEL).try_collect(),
    )?;
    let (functions, aliases) = match (usable(kind, functions), usable(kind, aliases)) {
        (Ok(functions), Ok(aliases)) => (functions, aliases),
        (Err(blocked), _) | (_, Err(blocked)) => return Ok(Err(blocked)),
    };
    let mut resources = Vec::new();
    for update in &swap.resources {
        match resources::prepare_step(cx, kind, update).await {
            Ok(step) => resources.extend(step),
            Err(error) => {
                let cause = cx.failure_unless_retryable(error)?;
                let reason = format!(
                    "hotdrop cannot update it directly, or could not undo that update: {cause}"
                );
                return blocked(&update.path, reason);
            }
        }
    }
    let (functions, saved_code): (Vec<_>, Vec<_>) = functions.into_iter().unzip();
    // A standalone function is not checked, since a hotswap is its only way to get off a deleted
    // layer.
    if kind == SwapKind::Deploy
        && cx.rules.has_stack
        && let Some(obstacle) = deleted_layer(cx, &functions).await?
    {
        return Ok(Err(obstacle));
    }
    let mut run = SwapRun {
        layers: swap
            .layers
            .iter()
            .map(|publish| LayerStep { publish: publish.clone(), arn: None })
            .collect(),
        functions,
        resources,
        aliases,
        ..SwapRun::new(kind, cx.now())
    };
    if run.layers.is_empty() {
        run.stage = following(cx, &run, SwapStage::Layers);
    }
    Ok(Ok(Prepared { run, saved_code: saved_code.into_iter().flatten().collect() }))
}

/// A function keeps a layer version that has been deleted, but an undo could not send it again.
async fn deleted_layer(cx: &Reader<'_>, steps: &[FunctionStep]) -> Result<Option<Obstacle>> {
    let mut users = BTreeMap::new();
    for step in steps {
        let layers = update::layers_in(&step.undo.settings).unwrap_or_default();
        users.extend(layers.iter().map(|arn| (arn, &step.path)));
    }
    for (arn, path) in users {
        if ok_unless_retryable(cx.functions.has_layer_version(arn).await)? != Some(true) {
            let reason = format!(
                "its layer {arn} has been deleted, so hotdrop would be unable to undo a hotswap"
            );
            return Ok(Some(Obstacle { path: path.clone(), reason }));
        }
    }
    Ok(None)
}

fn usable<T>(kind: SwapKind, steps: Vec<Step<T>>) -> Step<Vec<T>> {
    steps.into_iter().filter(|step| kind == SwapKind::Deploy || step.is_ok()).collect()
}

async fn alias_step(
    cx: &Reader<'_>,
    to: &AliasMove,
    known: Option<&KnownAlias>,
) -> Result<Step<AliasStep>> {
    let step = |from, revision, at| AliasStep {
        to: to.clone(),
        from,
        revision,
        at,
        sent: false,
        failure: None,
    };
    // `GetFunction` confirms the version to go back to. Lambda itself checks the revision.
    if to.to == VersionRef::Published
        && let Some(known) = known
    {
        let served = cx.functions.get(&to.function_name, Some(&to.name)).await?;
        if served.is_some_and(|served| served.version == known.version) {
            let from = Some(Routing::all_to(&known.version));
            return Ok(Ok(step(from, known.revision.clone(), None)));
        }
    }
    let alias = cx.functions.get_alias(&to.function_name, &to.name).await?;
    // A stack's aliases are CloudFormation's to make.
    if alias.is_none() && cx.rules.has_stack {
        return blocked(&to.function, format!("its alias {} has been deleted", to.name));
    }
    let (from, revision) = alias.map(|alias| (alias.routing, alias.revision)).unzip();
    Ok(Ok(step(from.clone(), revision.unwrap_or_default(), from)))
}

async fn function_step(
    cx: &Reader<'_>,
    kind: SwapKind,
    change: &FunctionChange,
    running: Option<&RunningCode<'_>>,
) -> Result<Step<(FunctionStep, Option<SavedCode>)>> {
    let ahead = change.code.as_ref().and(running).map(|code| code.look_ahead(&change.path));
    let (live, _) =
        futures::join!(observe(cx, &change.name, &change.settings), OptionFuture::from(ahead));
    let Some(live) = live? else {
        return match lifecycle::creation(change) {
            Some(step) if !cx.rules.has_stack => Ok(Ok((step, None))),
            _ => blocked(&change.path, "the function has been deleted"),
        };
    };
    if kind == SwapKind::Deploy && !cx.rules.has_stack && running.is_none() {
        return blocked(&change.path, "someone else has just made a function of that name");
    }
    cx.prepared().insert(change.name.clone(), live.clone());
    let Difference { update: mut forward, unknown } = update::difference(change, &live);
    update::pair_key_with_variables(&mut forward, &live);
    let is_new = |layer: &LayerRef| matches!(layer, LayerRef::Published(_));
    let layers = change.layers.clone().filter(|layers| layers.iter().any(is_new));
    let mut step = FunctionStep {
        path: change.path.clone(),
        name: change.name.clone(),
        runtime: update::runtime(&forward.settings)
            .or(update::runtime(&live.settings))
            .unwrap_or_default(),
        publish: change.publish.clone(),
        code_sha256: (change.code.is_some() && forward.code.is_none())
            .then(|| live.code_sha256.clone()),
        forward,
        layers,
        ..FunctionStep::default()
    };
    if kind == SwapKind::Repair {
        return Ok(Ok((step, None)));
    }
    match update::undo_of(&step.forward, step.layers.is_some(), &live) {
        Some(undo) if unknown.is_empty() => step.undo = undo,
        _ => {
            let property = unknown.first().unwrap_or(&"settings");
            return blocked(
                &change.path,
                format!("its live {property} cannot be read, or lacks a value to keep"),
            );
        }
    }
    let mut saved = None;
    if step.forward.code.is_some()
        && let Some(running) = running
    {
        let Some((code, copy)) = running.of(&change.path, &live).await? else {
            return blocked(&change.path, "its running code cannot be saved for a rollback");
        };
        step.undo.code = Some(code);
        saved = copy;
    }
    Ok(Ok((step, saved)))
}

/// The function, with those of `settings` that only their own calls can read.
pub async fn observe(
    cx: &Reader<'_>,
    name: &str,
    settings: &[Setting],
) -> Result<Option<Function>> {
    let functions = &cx.functions;
    let Some(mut live) = functions.get(name, None).await? else { return Ok(None) };
    if let Some(Setting::Environment(variables)) = live.setting(update::ENVIRONMENT) {
        cx.learn_secrets(variables.values());
    }
    for setting in settings {
        if matches!(setting, Setting::Role(_)) {
            live.settings.push(Setting::Role(live.role.clone()));
        }
        if setting.has_separate_call() && live.setting(setting.property()).is_none() {
            live.settings.extend(ok_unless_retryable(functions.get_setting(name, setting).await)?);
        }
    }
    Ok(Some(live))
}
