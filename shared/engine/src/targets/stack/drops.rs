//! What one drop makes of the release before it.

use std::collections::BTreeMap;

use hotdrop_plan::{Input, masked};
use hotdrop_protocol::{
    ErrorCode, Secret,
    command::PlannedCode,
    drop_key::DropKind,
    policy::Strategy,
    release::{
        Artifact, Inputs, ObjectRef, PinOrigin, PinnedCode, Release, ReleaseFile, TemplateFile,
    },
};
use hotdrop_store::record::Record;

use super::{assets, exact_code::with_exact_code};
use crate::{
    Error, Result,
    context::Reader,
    loaded::Loaded,
    releases::{self, Package, Sources, files},
    targets::draft::{Applied, Batch, Draft, PendingDrop},
};

pub async fn apply_to_stack(
    cx: &Reader<'_>,
    record: &Record,
    batch: Batch<'_>,
    drop: &PendingDrop,
) -> Result<Applied> {
    let (base, object) = (batch.base, drop.object(&cx.installation.drop_bucket));
    let release = match &drop.kind {
        DropKind::Template => {
            let template = files::read_text(cx, &object).await?;
            let given = ReleaseFile::default();
            return Ok(define(cx, record, base, Some(template), &given, Sources::default())
                .await?
                .into());
        }
        DropKind::Release => {
            return Ok(apply_release_file(cx, record, base, &object).await?.into());
        }
        DropKind::Code(path) => {
            let base = require_base(cx, base)?;
            apply_code(cx, record, base, base.path_of(path), &object).await?
        }
        DropKind::Source(path) => {
            let base = require_base(cx, base)?;
            let path = base.path_of(path);
            match releases::package_source(cx, &object, path, base.slots.get(path)).await? {
                Package::Ready(package) => apply_code(cx, record, base, path, &package).await?,
                Package::Unbuilt(order) => return Ok(Applied::AwaitsBuild(order)),
            }
        }
        DropKind::Definition | DropKind::Build | DropKind::App => {
            return Err(Error::Inconsistent("a stack has no such drop"));
        }
        DropKind::Artifact => apply_artifact(cx, record, require_base(cx, base)?, &object).await?,
    };
    Ok(Draft { release, left: batch.left.to_vec() }.into())
}

pub fn require_base<'l>(cx: &Reader<'_>, base: Option<&'l Loaded>) -> Result<&'l Loaded> {
    base.ok_or_else(|| {
        let target = cx.target;
        Error::refused(
            ErrorCode::NoStack,
            format!("{target} has no stack yet; drop {target}/template.yaml first"),
        )
    })
}

async fn apply_release_file(
    cx: &Reader<'_>,
    record: &Record,
    base: Option<&Loaded>,
    object: &ObjectRef,
) -> Result<Draft> {
    let TemplateFile { name, text } = files::read_text(cx, object).await?;
    if text.expose().trim().is_empty() {
        return Err(Error::refused(
            ErrorCode::InvalidRelease,
            format!("{name} is empty; it needs `template`, `parameters` or `tags`"),
        ));
    }
    let file: ReleaseFile = hotdrop_template::from_bytes(text.expose().as_bytes())
        .map_err(|error| Error::refused(ErrorCode::InvalidRelease, format!("{name}: {error}")))?;
    let template = match &file.template {
        Some(key) => Some(files::read_text(cx, &files::within_target(cx, key)?).await?),
        None => None,
    };
    if cx.policy.strategy == Strategy::AppendOnly
        && (file.pins.is_some() || !file.code_sha256.is_empty())
    {
        let message = "the policy's strategy is `append-only`, so it cannot take a whole build with its `pins` and `code_sha256`";
        return Err(Error::refused(ErrorCode::NotAppendable, message));
    }
    assets::publish(cx, &file, base).await?;
    let sources = Sources { keeps_artifacts: template.is_none(), ..Sources::default() };
    let Draft { mut release, left } = define(cx, record, base, template, &file, sources).await?;
    for (path, key) in file.pins.iter().flatten() {
        // A promoted build may pin a function that this target's parameters switch off.
        if file.code_sha256.contains_key(path) && !release.slots.contains_key(path) {
            continue;
        }
        let package = files::within_target(cx, key)?;
        release = apply_code(cx, record, &release, release.path_of(path), &package).await?;
    }
    Ok(Draft { release: with_exact_code(cx, record, release, &file.code_sha256).await?, left })
}

/// A new template, parameters or tags over `base`.
pub async fn define(
    cx: &Reader<'_>,
    record: &Record,
    base: Option<&Loaded>,
    template: Option<TemplateFile>,
    given: &ReleaseFile,
    sources: Sources<'_>,
) -> Result<Draft> {
    let mut release = match base {
        Some(base) => base.release.clone(),
        None => values_of_unread_stack(cx).await?,
    };
    hide_masked_parameters(&mut release);
    let template = match template {
        Some(template) => template,
        None => require_base(cx, base)?.release.template.clone(),
    };
    let mut parameters = given.parameters.clone();
    let mut left = Vec::new();
    if base.is_some() && cx.policy.strategy == Strategy::AppendOnly {
        let appended = hotdrop_plan::append_only(&release.template, &template)?;
        release.template = appended.template.unwrap_or(release.template);
        left = appended.left;
        let added = |name: &String| appended.added.contains(&format!("Parameters.{name}"));
        parameters.retain(|name, _| added(name));
    } else {
        release.template = template;
        release.tags = given.tags.clone().unwrap_or(release.tags);
        release.inputs = Inputs::default();
    }
    // The live release's options have been applied. Those of an earlier drop in the batch have not.
    if base.map(|base| &base.id) == record.live.as_ref() {
        (release.termination_protection, release.notification_arns) = (None, None);
    }
    release.termination_protection =
        given.termination_protection.or(release.termination_protection);
    release.notification_arns = given.notification_arns.clone().or(release.notification_arns);
    if let Some(pins) = &given.pins {
        release.pins.retain(|path, pin| pin.origin != PinOrigin::Drop || pins.contains_key(path));
    }
    set_parameters(&mut release, parameters)?;
    let release =
        releases::complete_release(cx, record, release, Sources { base, ..sources }).await?;
    // The check's messages name the files in a package, which a viewer may not read.
    if !cx.is_for_viewer {
        releases::check_new_packages(cx, &release, base).await?;
    }
    Ok(Draft { release, left })
}

/// A stack whose template could not be evaluated has no live release, but keeps its values.
async fn values_of_unread_stack(cx: &Reader<'_>) -> Result<Release> {
    let Some(stack) = cx.usable_stack().await? else {
        return Ok(Release::default());
    };
    if cx.policy.strategy == Strategy::AppendOnly {
        let message = "hotdrop cannot read the structure of the stack's template, so nothing can be appended to it";
        return Err(Error::refused(ErrorCode::InvalidTemplate, message));
    }
    Ok(Release {
        hidden_parameters: stack.parameters.into_keys().collect(),
        tags: stack.tags,
        ..Release::default()
    })
}

async fn apply_code(
    cx: &Reader<'_>,
    record: &Record,
    base: &Loaded,
    path: &str,
    object: &ObjectRef,
) -> Result<Loaded> {
    let artifact = files::read_package(cx, object, base.slots.get(path).as_slice()).await?;
    let pinned = base.release.pins.get(path).filter(|pin| pin.origin == PinOrigin::Drop);
    let same_bytes = pinned.is_some_and(
        |pin| matches!(&pin.code, PinnedCode::Object(old) if old.sha256 == artifact.sha256),
    );
    let mut release = base.release.clone();
    if same_bytes {
        releases::renew_pin(cx, &mut release, path, PinnedCode::Object(artifact)).await?;
    } else {
        releases::add_pin(
            record,
            &mut release,
            base,
            path,
            PinnedCode::Object(artifact),
            PinOrigin::Drop,
        )?;
    }
    releases::complete_with_fresh_values(cx, record, release, base).await
}

/// What a code drop would make of the live release, from the hash of a package that is not uploaded yet.
pub fn plan_code(
    cx: &Reader<'_>,
    record: &Record,
    live: Option<&Loaded>,
    PlannedCode { logical_id, sha256 }: &PlannedCode,
) -> Result<Draft> {
    let live = require_base(cx, live)?;
    let object = ObjectRef {
        bucket: cx.installation.drop_bucket.clone(),
        key: format!("{}code/{logical_id}.zip", cx.target.drop_prefix()),
        version: Some("planned".to_owned()),
    };
    let code = PinnedCode::Object(Artifact { object, etag: String::new(), sha256: sha256.clone() });
    let mut release = live.release.clone();
    releases::add_pin(record, &mut release, live, live.path_of(logical_id), code, PinOrigin::Drop)?;
    Ok(Draft { release: releases::evaluate(cx, record, release)?, left: Vec::new() })
}

async fn apply_artifact(
    cx: &Reader<'_>,
    record: &Record,
    base: &Loaded,
    object: &ObjectRef,
) -> Result<Loaded> {
    let named = ObjectRef { version: None, ..object.clone() };
    let mut release = base.release.clone();
    release.inputs.templates.retain(|url, _| files::parse_url(url).as_ref() != Some(&named));
    if let Some(entry) = release.inputs.objects.get_mut(&named.to_string()) {
        let input = Input::Object(named.clone());
        let users: Vec<_> =
            base.slots.values().filter(|slot| slot.named.as_ref() == Some(&input)).collect();
        let artifact =
            match users.is_empty() && base.model.inputs().contains(&Input::File(named.clone())) {
                true => files::download(cx, object).await?.0,
                false => files::read_package(cx, object, &users).await?,
            };
        // With no earlier content to compare it with, it has to be taken for new.
        if entry.replace(artifact).is_none() {
            releases::pin_users_of(record, &mut release, base, &named)?;
        }
    }
    releases::complete_with_fresh_values(cx, record, release, base).await
}

/// An earlier hotdrop has stored a stack's parameters as CloudFormation showed them.
fn hide_masked_parameters(release: &mut Release) {
    if masked::is_from_stack(&release.template) {
        let doubtful =
            release.parameters.extract_if(.., |_, value| masked::may_be_masked(value.expose()));
        release.hidden_parameters.extend(doubtful.map(|(name, _)| name));
    }
}

/// CloudFormation shows a NoEcho parameter as four stars, and its guide as five.
fn is_stars(value: &Secret) -> bool {
    matches!(value.expose(), "****" | "*****")
}

/// Gives each declared parameter its value: the given one, else the last one, else the default.
fn set_parameters(release: &mut Release, mut given: BTreeMap<String, Secret>) -> Result<()> {
    let mut earlier = std::mem::take(&mut release.parameters);
    let earlier_hidden = std::mem::take(&mut release.hidden_parameters);
    for declared in hotdrop_plan::declared_parameters(&release.template)? {
        let name = declared.name;
        let mut value = given.remove(&name);
        let is_masked = value.take_if(|value| declared.no_echo && is_stars(value)).is_some();
        let value = value.or_else(|| earlier.remove(&name));
        if is_masked && value.is_none() && !earlier_hidden.contains(&name) {
            let message = format!(
                "the parameter {name:?} is given as asterisks, which means \"keep the value\", but it has no value to keep; give the real one"
            );
            return Err(Error::refused(ErrorCode::InvalidParameter, message));
        }
        if value.is_none() && earlier_hidden.contains(&name) {
            release.hidden_parameters.insert(name);
        } else if let Some(value) = value.or(declared.default.map(Secret::from)) {
            release.parameters.insert(name, value);
        }
    }
    match given.into_keys().next() {
        None => Ok(()),
        Some(name) => Err(Error::refused(
            ErrorCode::InvalidParameter,
            format!(
                "{} declares no parameter {name:?}; declare it, or leave it out",
                release.template.name
            ),
        )),
    }
}
