//! Records in a release what its templates read from outside.

use std::collections::BTreeMap;

use futures::{StreamExt, TryStreamExt, stream};
use hotdrop_plan::{Input, masked};
use hotdrop_protocol::{
    ErrorCode, ResourcePath, Secret,
    command::PlanRequest,
    release::{Artifact, Inputs, ObjectRef, Release, TemplateFile},
};
use hotdrop_store::record::Record;

use super::{
    containers::with_pinned_containers, evaluate, facts::answer_questions, files,
    packages::is_packaged_by_push, pins::with_pins_after,
};
use crate::{
    Error, Result, context::Reader, deployer::PARALLEL, error::ok_unless_retryable, loaded::Loaded,
};

#[derive(Clone, Copy, Default)]
pub struct Sources<'a> {
    /// The release that this one follows.
    pub base: Option<&'a Loaded>,
    /// Files that a `push` would have uploaded.
    pub planned: Option<&'a PlanRequest>,
    /// For a release that is read from a stack: where its nested stacks are.
    pub deployed: Option<&'a BTreeMap<ResourcePath, String>>,
    /// That stack still has the very templates and files of `base`.
    pub is_as_base: bool,
    /// Files under `artifacts/` are taken as `base` has them. Each overwrite there is a drop of its
    /// own, so other content has been refused or rolled back.
    pub keeps_artifacts: bool,
}

enum Found {
    Ssm(String, Option<Secret>),
    StackOutput(String, Option<Secret>),
    Object(String, Option<Artifact>),
    Image(String, Option<String>),
    Template(String, Option<TemplateFile>),
}

/// Fills in the inputs that a release lacks, and brings its pins into line with them.
pub async fn complete_release(
    cx: &Reader<'_>,
    record: &Record,
    release: Release,
    sources: Sources<'_>,
) -> Result<Loaded> {
    let mut loaded = Box::pin(with_inputs(cx, record, release, sources)).await?;
    // A release that is read from a stack must say what that stack has.
    if cx.policy.follow_images && sources.deployed.is_none() {
        loaded = Box::pin(with_pinned_containers(cx, record, loaded)).await?;
    }
    match sources.base {
        Some(base) => {
            Box::pin(with_pins_after(cx, record, loaded, base, sources.planned.is_some())).await
        }
        None => Ok(loaded),
    }
}

/// CloudFormation reads SSM parameters and other stacks' outputs anew at each update.
pub async fn complete_with_fresh_values(
    cx: &Reader<'_>,
    record: &Record,
    mut release: Release,
    base: &Loaded,
) -> Result<Loaded> {
    release.inputs.ssm.clear();
    release.inputs.stack_outputs.clear();
    complete_release(cx, record, release, Sources { base: Some(base), ..Sources::default() }).await
}

pub async fn with_inputs(
    cx: &Reader<'_>,
    record: &Record,
    mut release: Release,
    sources: Sources<'_>,
) -> Result<Loaded> {
    loop {
        let loaded = evaluate(cx, record, release)?;
        let mut missing = loaded.model.missing_inputs();
        if missing.is_empty() {
            missing =
                answer_questions(cx, record, &loaded, |facts| loaded.model.indirect_inputs(facts))
                    .await?;
            missing.retain(|input| !loaded.model.has_entry(input));
        }
        if missing.is_empty() {
            return Ok(loaded);
        }
        release = loaded.release;
        let reads: Vec<_> = missing.into_iter().map(|input| read(cx, input, sources)).collect();
        let found: Vec<_> = stream::iter(reads).buffered(PARALLEL).try_collect().await?;
        found.into_iter().for_each(|found| record_input(&mut release.inputs, found));
    }
}

fn record_input(inputs: &mut Inputs, found: Found) {
    match found {
        Found::Ssm(name, value) => {
            inputs.ssm.insert(name, value);
        }
        Found::StackOutput(name, value) => {
            inputs.stack_outputs.insert(name, value);
        }
        Found::Object(name, artifact) => {
            inputs.objects.insert(name, artifact);
        }
        Found::Image(uri, digest) => {
            inputs.images.insert(uri, digest);
        }
        Found::Template(url, file) => {
            inputs.templates.insert(url, file);
        }
    }
}

async fn read(cx: &Reader<'_>, input: Input, sources: Sources<'_>) -> Result<Found> {
    // A viewer's template gets only the values that the live release has, which hold no secret by now.
    let for_viewer = cx.is_for_viewer && sources.planned.is_some();
    let known = sources.base.map(|base| &base.release.inputs);
    Ok(match input {
        Input::Ssm(name) if for_viewer => {
            let value = known.and_then(|known| known.ssm.get(&name)?.clone());
            Found::Ssm(name, value)
        }
        Input::StackOutput { stack, output } if for_viewer => {
            let name = format!("{stack}/{output}");
            let value = known.and_then(|known| known.stack_outputs.get(&name)?.clone());
            Found::StackOutput(name, value)
        }
        Input::Template { url, .. } | Input::Snippet(url) if for_viewer => {
            let sent = files::parse_url(&url)
                .and_then(|object| sources.planned?.nested.get(&place(&object)));
            Found::Template(url, sent.cloned())
        }
        Input::Ssm(name) => {
            let value = ok_unless_retryable(cx.lookups.ssm_parameter(&name).await)?;
            Found::Ssm(name, value.flatten())
        }
        Input::StackOutput { stack, output } => {
            let found = ok_unless_retryable(cx.stacks.describe(&stack).await)?.flatten();
            let value = found.and_then(|mut found| found.outputs.remove(&output));
            let value = value.filter(|value| !masked::may_be_masked(value));
            Found::StackOutput(format!("{stack}/{output}"), value.map(Secret::from))
        }
        Input::Image(uri) => {
            let digest = ok_unless_retryable(cx.lookups.image_digest(&uri).await)?;
            Found::Image(uri, digest.flatten())
        }
        // CloudFormation's role may read what the deployer will not read for an uploader.
        Input::File(object) if files::check_reach(cx, &object).is_err() => {
            Found::Object(object.to_string(), None)
        }
        Input::Object(object) | Input::File(object) => {
            Found::Object(object.to_string(), read_object(cx, &object, sources).await?)
        }
        Input::Template { url, stack } => {
            let file = read_template(cx, &url, &stack, sources).await?;
            Found::Template(url, file)
        }
        Input::Snippet(url) => {
            let file = read_if_in_reach(cx, &url, sources).await?;
            Found::Template(url, file)
        }
    })
}

async fn read_object(
    cx: &Reader<'_>,
    object: &ObjectRef,
    sources: Sources<'_>,
) -> Result<Option<Artifact>> {
    match files::check_reach(cx, object) {
        // Someone with rights of their own deployed it. It is not refused, but not read either.
        Err(_) if sources.deployed.is_some() => return Ok(None),
        reach => reach?,
    }
    let earlier = sources
        .base
        .and_then(|base| base.release.inputs.objects.get(&object.to_string())?.as_ref());
    if earlier.is_some() && is_kept_artifact(cx, object, sources) {
        return Ok(earlier.cloned());
    }
    let planned = sources.planned.and_then(|request| planned_upload(request, object));
    // The name says what `push` puts there, so a plan looks only if it knows of other content.
    if let Some(planned) = &planned
        && is_packaged_by_push(cx, object)
        && earlier.is_none_or(|earlier| earlier.sha256 == planned.sha256)
    {
        return Ok(Some(earlier.unwrap_or(planned).clone()));
    }
    let found = ok_unless_retryable(files::identify(cx, object, earlier).await)?.flatten();
    Ok(found.or(planned))
}

fn is_kept_artifact(cx: &Reader<'_>, object: &ObjectRef, sources: Sources<'_>) -> bool {
    sources.keeps_artifacts
        && object.bucket == cx.installation.drop_bucket
        && object.key.starts_with(&format!("{}artifacts/", cx.target.drop_prefix()))
}

/// What `plan` has been told that a `push` would upload there.
pub fn planned_upload(request: &PlanRequest, object: &ObjectRef) -> Option<Artifact> {
    let sha256 = request.uploads.get(&place(object))?.clone();
    Some(Artifact { object: object.clone(), etag: String::new(), sha256 })
}

fn earlier_text(url: &str, sources: Sources<'_>) -> Option<TemplateFile> {
    sources.base?.release.inputs.templates.get(url)?.clone()
}

async fn read_template(
    cx: &Reader<'_>,
    url: &str,
    path: &str,
    sources: Sources<'_>,
) -> Result<Option<TemplateFile>> {
    let earlier = earlier_text(url, sources);
    let stack = match sources.deployed.map(|deployed| deployed.get(path)) {
        Some(Some(stack)) if stack.contains(":stack/") => stack,
        Some(None) => return Ok(earlier),
        // A state machine's definition is read as a template too, but lies only in S3.
        _ => return read_text(cx, url, sources).await,
    };
    if sources.is_as_base && earlier.is_some() {
        return Ok(earlier);
    }
    let Some(shown) = ok_unless_retryable(cx.stacks.template(stack).await)? else {
        return Ok(earlier);
    };
    // `GetTemplate` loses characters, so a file that it shows in this way is the better source.
    let uploaded = read_if_in_reach(cx, url, sources).await?;
    let mut candidates = earlier.into_iter().chain(uploaded);
    let real =
        candidates.find(|file| masked::is_template_shown_as(file.text.expose(), shown.expose()));
    Ok(real.or(Some(TemplateFile { name: format!("{}{path}", masked::TEMPLATE_OF), text: shown })))
}

/// `None` for what the deployer will not or cannot take, which is then left to CloudFormation.
async fn read_if_in_reach(
    cx: &Reader<'_>,
    url: &str,
    sources: Sources<'_>,
) -> Result<Option<TemplateFile>> {
    match read_text(cx, url, sources).await {
        Err(Error::Refused(_)) => Ok(None),
        read => read,
    }
}

async fn read_text(
    cx: &Reader<'_>,
    url: &str,
    sources: Sources<'_>,
) -> Result<Option<TemplateFile>> {
    let earlier = earlier_text(url, sources);
    if sources.is_as_base && earlier.is_some() {
        return Ok(earlier);
    }
    let Some(object) = files::parse_url(url) else { return Ok(None) };
    files::check_reach(cx, &object)?;
    if earlier.is_some() && is_kept_artifact(cx, &object, sources) {
        return Ok(earlier);
    }
    if let Some(file) = sources.planned.and_then(|request| request.nested.get(&place(&object))) {
        return Ok(Some(file.clone()));
    }
    match files::read_text(cx, &object).await {
        Ok(file) => Ok(Some(file)),
        Err(Error::Refused(failure)) if failure.code == ErrorCode::MissingObject => Ok(earlier),
        Err(Error::Cloud(error)) if !error.is_retryable() => Ok(earlier),
        Err(error) => Err(error),
    }
}

fn place(object: &ObjectRef) -> String {
    format!("{}/{}", object.bucket, object.key)
}
