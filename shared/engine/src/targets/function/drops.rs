//! What one drop makes of a standalone function's release.

use hotdrop_definition::{Definition, NamedCode};
use hotdrop_plan::{CodeSlot, Input};
use hotdrop_protocol::{
    ErrorCode,
    command::PlanRequest,
    drop_key::{DropKind, FUNCTION},
    release::{Artifact, Inputs, ObjectRef, PinnedCode, TemplateFile},
    report::Failure,
};
use hotdrop_store::record::Record;

use super::import::definition_as_it_runs;
use crate::{
    Error, Result,
    context::Reader,
    error::ok_unless_retryable,
    hotswap,
    loaded::Loaded,
    releases::{self, MASK, Package, files},
    targets::draft::{Applied, Batch, Draft, PendingDrop},
};

fn drafted(release: Loaded) -> Applied {
    Draft { release, left: Vec::new() }.into()
}

fn conflict(message: impl Into<String>) -> Error {
    Error::refused(ErrorCode::ConflictingCode, message)
}

pub async fn apply_to_function(
    cx: &Reader<'_>,
    record: &Record,
    batch: Batch<'_>,
    drop: &PendingDrop,
) -> Result<Applied> {
    let Batch { base, definition: waiting, code_follows, .. } = batch;
    let mut object = drop.object(&cx.installation.drop_bucket);
    if drop.kind == DropKind::Definition {
        let file = files::read_text(cx, &object).await?;
        return apply_definition(cx, record, base, &file, code_follows, None).await;
    }
    // The live release names this artifact, but an earlier drop of the batch may have moved on from it.
    if drop.kind == DropKind::Artifact
        && let Some(base) = base
        && !releases::is_outdated_by(&base.release, &object)
    {
        return match waiting {
            Some(waiting) => Ok(Applied::AwaitsCode(Box::new(waiting.clone()))),
            None => releases::evaluate(cx, record, base.release.clone()).map(drafted),
        };
    }
    let code_only = base.is_some_and(releases::is_code_only);
    let mut definition = match (waiting, base) {
        (Some(waiting), _) => waiting.clone(),
        (None, Some(base)) if code_only => definition_as_it_runs(cx, record, base).await?,
        // That hash was of the code that came with it.
        (None, Some(base)) => {
            Definition { source_code_hash: None, ..releases::definition_parts(&base.release)?.1 }
        }
        (None, None) => return Ok(Applied::AwaitsDefinition),
    };
    // Code that `push` has uploaded for `filename` gives way to the next that is dropped.
    let pushed = format!("{}artifacts/", cx.target.drop_prefix());
    if waiting.is_none()
        && drop.kind != DropKind::Artifact
        && definition.s3_key.as_ref().is_some_and(|key| key.starts_with(&pushed))
    {
        definition.s3_bucket = None;
        definition.s3_key = None;
        definition.s3_object_version = None;
    }
    if drop.kind != DropKind::Artifact && definition.named_code().is_some() {
        let named = if definition.is_image() { "`image_uri`" } else { "`s3_bucket` and `s3_key`" };
        return Err(conflict(format!(
            "the definition takes its code from {named}; remove that from the definition to drop code separately, or change it to name the new code"
        )));
    }
    let slot = slot_of(cx, record, &definition)?;
    if matches!(drop.kind, DropKind::Source(_)) {
        // It could not be the hash of a package that is yet to be built.
        definition.source_code_hash = None;
        object = match releases::package_source(cx, &object, FUNCTION, Some(&slot)).await? {
            Package::Ready(package) => package,
            Package::Unbuilt(order) => return Ok(Applied::AwaitsBuild(order)),
        };
    }
    let code = PinnedCode::Object(files::read_package(cx, &object, &[&slot]).await?);
    with_code(cx, record, base, &definition, code, code_only).await.map(drafted)
}

/// With `planned`, nothing is copied, and files that `push` would upload count as there.
pub async fn apply_definition(
    cx: &Reader<'_>,
    record: &Record,
    base: Option<&Loaded>,
    file: &TemplateFile,
    code_follows: bool,
    planned: Option<&PlanRequest>,
) -> Result<Applied> {
    if base.is_some_and(releases::is_code_only) {
        let target = cx.target;
        let message = format!(
            "another tool owns the settings of {target}; run `hotdrop import {target}` to take them over"
        );
        return Err(Error::refused(ErrorCode::CodeOnly, message));
    }
    let definition = with_live_values(cx, parse_definition(cx, file)?, file).await?;
    let slot = slot_of(cx, record, &definition)?;
    let current = base.and_then(|base| Some(&base.release.function.as_ref()?.code));
    let code = match (definition.named_code(), current) {
        (Some(NamedCode::File(_)), _) => {
            return Err(conflict(format!(
                "{}: `filename` is for `hotdrop push`; leave it out, and drop code.zip",
                file.name
            )));
        }
        (Some(NamedCode::Image(uri)), _) => pinned_image(cx, uri).await?,
        (Some(NamedCode::Object(object)), _) => {
            files::check_reach(cx, &object)?;
            match planned.and_then(|request| releases::planned_upload(request, &object)) {
                Some(artifact) => PinnedCode::Object(artifact),
                // The check's messages name the files in a package, which a viewer may not read.
                None if cx.is_for_viewer => {
                    let found = files::identify(cx, &object, None).await?;
                    let missing = || conflict(format!("{}: {object} does not exist", file.name));
                    PinnedCode::Object(found.ok_or_else(missing)?)
                }
                None => {
                    let code =
                        PinnedCode::Object(files::read_package(cx, &object, &[&slot]).await?);
                    if planned.is_some() { code } else { releases::make_durable(cx, code).await? }
                }
            }
        }
        (None, Some(PinnedCode::Object(current))) if !code_follows => {
            // Another handler or architecture may not fit the code that is there.
            let expects = |slot: &CodeSlot| {
                (slot.runtime.clone(), slot.handler.clone(), slot.architecture.clone())
            };
            if base.and_then(|base| base.slots.get(FUNCTION)).map(expects) != Some(expects(&slot))
                && !cx.is_for_viewer
                && let Err(error) = files::read_package(cx, &current.object, &[&slot]).await
            {
                let failure = cx.failure_unless_retryable(error)?;
                let message = format!(
                    "the function's current code does not work with this definition ({failure}); `hotdrop push` changes both in one drop"
                );
                return Err(Failure { message, ..failure }.into());
            }
            PinnedCode::Object(current.clone())
        }
        (None, _) => return Ok(Applied::AwaitsCode(Box::new(definition))),
    };
    with_code(cx, record, base, &definition, code, false).await.map(drafted)
}

/// `import` and `status` show each variable as stars, which stand for the value that it has.
async fn with_live_values(
    cx: &Reader<'_>,
    mut definition: Definition,
    file: &TemplateFile,
) -> Result<Definition> {
    let variables = definition.environment.variables.iter_mut();
    let masked: Vec<_> = variables.filter(|(_, value)| value.expose() == MASK).collect();
    if masked.is_empty() {
        return Ok(definition);
    }
    let function = cx.functions.get(cx.target.name(), None).await?;
    let live = function.as_ref().and_then(hotswap::variables_of);
    cx.learn_secrets(live.into_iter().flat_map(|live| live.values()));
    for (name, value) in masked {
        *value = live.and_then(|live| live.get(name)).cloned().ok_or_else(|| {
            let message = format!(
                "{}: the variable {name:?} is `{MASK}`, and the function has no value of that name to keep; give the real one",
                file.name
            );
            Error::refused(ErrorCode::InvalidDefinition, message)
        })?;
    }
    Ok(definition)
}

/// Keeps the code that is there if it has the same bytes and still exists, so that nothing changes.
async fn with_code(
    cx: &Reader<'_>,
    record: &Record,
    base: Option<&Loaded>,
    definition: &Definition,
    mut code: PinnedCode,
    code_only: bool,
) -> Result<Loaded> {
    if let PinnedCode::Object(artifact) = &code {
        let mismatch = |error: hotdrop_definition::HashMismatch| {
            Error::refused(ErrorCode::HashMismatch, error.to_string())
        };
        definition.verify_code(&artifact.sha256).map_err(mismatch)?;
        if let Some(current) = base.and_then(|base| Some(&base.release.function.as_ref()?.code))
            && releases::same_bytes(current, &code)
            && releases::is_still_there(cx, current).await?
        {
            code = current.clone();
        }
    }
    releases::function_release(cx, record, definition, code, code_only)
}

async fn pinned_image(cx: &Reader<'_>, uri: String) -> Result<PinnedCode> {
    let digest = ok_unless_retryable(cx.lookups.image_digest(&uri).await)?.flatten();
    let inputs = Inputs { images: [(uri.clone(), digest)].into(), ..Inputs::default() };
    Ok(releases::content(&inputs, &Input::Image(uri.clone())).unwrap_or(PinnedCode::Image(uri)))
}

/// What the definition expects of a package.
fn slot_of(cx: &Reader<'_>, record: &Record, definition: &Definition) -> Result<CodeSlot> {
    let object = ObjectRef { bucket: "none".to_owned(), key: "none".to_owned(), version: None };
    let nothing =
        PinnedCode::Object(Artifact { object, etag: String::new(), sha256: String::new().into() });
    let slot =
        releases::function_release(cx, record, definition, nothing, false)?.slots.remove(FUNCTION);
    slot.ok_or(Error::Inconsistent("a definition has no function"))
}

fn parse_definition(cx: &Reader<'_>, file: &TemplateFile) -> Result<Definition> {
    let definition = Definition::parse(file, cx.target.name())
        .map_err(|error| Error::refused(ErrorCode::InvalidDefinition, error.to_string()))?;
    // By its name too, since IAM takes a role's ARN with any path.
    let own_prefix = format!("{}-", cx.installation.name);
    let self_role = format!("self-{}", cx.installation.region);
    let is_own_name =
        definition.role.rsplit('/').next().and_then(|name| name.strip_prefix(&own_prefix));
    if definition.role.contains(":role/hotdrop/")
        || is_own_name.is_some_and(|rest| rest.contains("Role-") || rest == self_role)
    {
        let message = format!(
            "{}: `role` is one of a deployer's own; give the function a role of its own",
            file.name
        );
        return Err(Error::refused(ErrorCode::ForbiddenReference, message));
    }
    Ok(definition)
}
