//! Reads what runs, and writes down each step with its undo.

use futures::{StreamExt, TryStreamExt, stream};
use hotdrop_cloud::functions::Function;
use hotdrop_plan::{AliasMove, FunctionChange, LayerRef, Swap};
use hotdrop_protocol::{
    ResourcePath,
    function::{Code, CodeSource, Setting},
    release::Artifact,
};
use hotdrop_store::{
    Store,
    state::SavedCode,
    swap::{AliasStep, FunctionStep, Kind, LayerStep, Stage, SwapRun},
};

use super::update::{self, Difference};
use crate::{
    Result,
    context::{Context, PARALLEL},
    facts::if_allowed,
    releases::{self, Loaded, files},
};

pub struct Prepared {
    pub run: SwapRun,
    pub saved_code: Vec<SavedCode>,
}

/// Why direct calls cannot be proven right, or could not be undone.
pub struct Blocked {
    pub path: ResourcePath,
    pub reason: String,
}

type Step<T> = std::result::Result<T, Blocked>;

fn blocked<T>(path: &str, reason: impl Into<String>) -> Result<Step<T>> {
    Ok(Err(Blocked { path: path.to_owned(), reason: reason.into() }))
}

/// `live` is where the code for an undo is looked for. A repair leaves out the steps that are blocked.
pub async fn prepare(
    cx: &Context<'_>,
    kind: Kind,
    swap: &Swap,
    live: Option<&Loaded>,
) -> Result<Step<Prepared>> {
    let functions: Vec<_> =
        swap.functions.iter().map(|change| function_step(cx, kind, change, live)).collect();
    let aliases: Vec<_> = swap.aliases.iter().map(|to| alias_step(cx, to)).collect();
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
        match super::resources::step(cx, kind, update).await? {
            Some(step) => resources.push(step),
            None if kind == Kind::Repair => {}
            None => {
                return blocked(
                    &update.path,
                    "what it is now cannot be read, so there would be no way back",
                );
            }
        }
    }
    let (functions, saved_code): (Vec<_>, Vec<_>) = functions.into_iter().unzip();
    let mut run = SwapRun {
        kind,
        stage: Stage::Layers,
        stage_since: cx.now(),
        layers: swap
            .layers
            .iter()
            .map(|publish| LayerStep { publish: publish.clone(), arn: None })
            .collect(),
        functions,
        resources,
        aliases,
        canary: None,
        failure: None,
        uncertain: false,
    };
    if run.layers.is_empty() {
        run.stage = super::following(cx, &run, Stage::Layers);
    }
    Ok(Ok(Prepared { run, saved_code: saved_code.into_iter().flatten().collect() }))
}

fn usable<T>(kind: Kind, steps: Vec<Step<T>>) -> Step<Vec<T>> {
    steps.into_iter().filter(|step| kind == Kind::Deploy || step.is_ok()).collect()
}

async fn alias_step(cx: &Context<'_>, to: &AliasMove) -> Result<Step<AliasStep>> {
    let alias = cx.cloud.functions.get_alias(&to.function_name, &to.name).await?;
    // A stack's aliases are CloudFormation's to make.
    if alias.is_none() && !cx.target.is_function() {
        return blocked(&to.function, format!("its alias {} has been deleted", to.name));
    }
    let (from, revision) = alias.map(|alias| (alias.routing, alias.revision)).unzip();
    let (at, revision) = (from.clone(), revision.unwrap_or_default());
    Ok(Ok(AliasStep { to: to.clone(), from, revision, at, sent: false, failure: None }))
}

async fn function_step(
    cx: &Context<'_>,
    kind: Kind,
    change: &FunctionChange,
    release: Option<&Loaded>,
) -> Result<Step<(FunctionStep, Option<SavedCode>)>> {
    let Some(live) = observe(cx, &change.name, &change.settings).await? else {
        return match super::lifecycle::creation(change).filter(|_| cx.target.is_function()) {
            Some(step) => Ok(Ok((step, None))),
            None => blocked(&change.path, "the function has been deleted"),
        };
    };
    let Difference { update: forward, unknown } = update::difference(change, &live);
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
    if kind == Kind::Repair {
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
    if let Some(release) = release.filter(|_| step.forward.code.is_some()) {
        let Some((code, copy)) = running_code(cx, &change.path, &live, release).await? else {
            return blocked(&change.path, "its running code cannot be saved for a rollback");
        };
        (step.undo.code, saved) = (Some(code), copy);
    }
    Ok(Ok((step, saved)))
}

/// The function, with those of `settings` that only their own calls can read.
pub async fn observe(
    cx: &Context<'_>,
    name: &str,
    settings: &[Setting],
) -> Result<Option<Function>> {
    let functions = &cx.cloud.functions;
    let Some(mut live) = functions.get(name, None).await? else { return Ok(None) };
    if let Some(Setting::Environment(variables)) = live.setting(update::ENVIRONMENT) {
        cx.learn_secrets(variables.values());
    }
    for setting in settings {
        if matches!(setting, Setting::Role(_)) {
            live.settings.push(Setting::Role(live.role.clone()));
        }
        if setting.has_own_call() && live.setting(setting.property()).is_none() {
            live.settings.extend(if_allowed(functions.get_setting(name, setting).await)?);
        }
    }
    Ok(Some(live))
}

/// How to get back to exactly what runs, and the copy that had to be made for that.
async fn running_code(
    cx: &Context<'_>,
    path: &str,
    live: &Function,
    release: &Loaded,
) -> Result<Option<(Code, Option<SavedCode>)>> {
    let code = |source| Code {
        source,
        sha256: Some(live.code_sha256.clone()),
        architecture: live.architecture.clone(),
        storage_mode: live.referenced_object.as_ref().map(|_| "REFERENCE".to_owned()),
        source_kms_key_arn: live.source_kms_key_arn.clone(),
    };
    if let Some(image) = &live.image {
        return Ok(Some((code(CodeSource::Image(image.clone())), None)));
    }
    if let Some(object) = &live.referenced_object {
        return Ok(Some((code(CodeSource::Object(object.clone())), None)));
    }
    let known =
        releases::artifacts(&release.release).find(|artifact| artifact.sha256 == live.code_sha256);
    // Without versions, the next upload to that key would take the old code away.
    if let Some(artifact) = known.filter(|artifact| artifact.object.version.is_some())
        && files::is_intact(cx, artifact).await?
    {
        return Ok(Some((code(CodeSource::Object(artifact.object.clone())), None)));
    }
    let Some(artifact) = if_allowed(save(cx, live).await)?.flatten() else { return Ok(None) };
    let identity = release.slots.get(path).map(|slot| slot.identity.clone()).unwrap_or_default();
    let source = CodeSource::Object(artifact.object.clone());
    let saved =
        SavedCode { release: release.id.clone(), path: path.to_owned(), identity, artifact };
    Ok(Some((code(source), Some(saved))))
}

async fn save(cx: &Context<'_>, live: &Function) -> hotdrop_cloud::Result<Option<Artifact>> {
    let Some(url) = &live.code_url else { return Ok(None) };
    let key = format!("{}code/{}", Store::prefix(cx.target), files::file_name(&live.code_sha256));
    let object = cx.store.object(&key);
    cx.cloud.objects.save_download(url.expose(), &object.bucket, &key).await?;
    let saved = files::identify(cx, &object, None).await?;
    Ok(saved.filter(|saved| saved.sha256 == live.code_sha256))
}
