//! Making, evaluating, storing and sealing releases.

mod containers;
mod definitions;
mod facts;
pub mod files;
mod from_stack;
mod images;
mod inputs;
mod packages;
mod pins;
mod plan_lines;
mod rollback;
mod running;
mod seal;
mod source;
mod storage;

use hotdrop_plan::{Environment, Model};
use hotdrop_protocol::{
    ReleaseId,
    release::{Artifact, ObjectRef, PinnedCode, Release},
};
use hotdrop_store::record::Record;

use self::definitions::names_outdated;
pub use self::{
    containers::containers_with_tags,
    definitions::{
        MASK, definition_parts, function_release, function_swap, is_code_only, masked_definition,
    },
    facts::{PhysicalIds, answer_questions, describe, describe_resources, version_number},
    from_stack::{has_nested_templates_of, read_release, read_release_over, take_resolved_values},
    images::{followed_tags, with_images},
    inputs::{Sources, complete_release, complete_with_fresh_values, planned_upload, with_inputs},
    packages::check_new_packages,
    pins::{add_pin, content, is_still_there, make_durable, pin_users_of, renew_pin, same_bytes},
    plan_lines::{block_for_live_state, blocking, hotswappable, warn_of_deprecation},
    rollback::{differs_in_what_runs, release_to_return_to, release_without_pin},
    running::{all_resources, has_update_to_follow, is_as_recorded, is_managed, read_functions},
    seal::{
        kept_folder, lasting_seals, render, seal_release, unsealed_inputs_hold, upload_rendered,
    },
    source::{BuildOrder, Package, package_source},
    storage::{load, load_if_any, load_live, load_recorded, register, store_registered},
};
use crate::{Error, Result, context::Reader, loaded::Loaded};

/// 48 bits: no two of a target's releases will share an id.
pub const ID_LENGTH: usize = 12;

/// Every object whose content a release knows.
pub fn artifacts(release: &Release) -> impl Iterator<Item = &Artifact> {
    let pinned = release.pins.values().filter_map(|pin| match &pin.code {
        PinnedCode::Object(artifact) => Some(artifact),
        PinnedCode::Image(_) => None,
    });
    pinned.chain(release.inputs.objects.values().flatten())
}

pub fn environment_of(cx: &Reader<'_>, record: &Record) -> Environment {
    let installation = cx.installation;
    let stack = record.stack.as_ref();
    Environment {
        partition: installation.partition.clone(),
        region: installation.region.clone(),
        account: installation.account.clone(),
        provider_service_token: installation.provider_service_token(),
        stack_name: cx.stack_name().to_owned(),
        stack_id: stack.map(|stack| stack.id.clone()),
        notification_arns: stack.map(|stack| stack.notification_arns.clone()).unwrap_or_default(),
    }
}

pub fn evaluate(cx: &Reader<'_>, record: &Record, release: Release) -> Result<Loaded> {
    let content = serde_json::to_vec(&(&cx.salt, &release))
        .map_err(|_| Error::Inconsistent("a release cannot be written as JSON"))?;
    let mut id = hotdrop_archive::sha256(&content).hex();
    id.truncate(ID_LENGTH);
    evaluate_as(cx, record, id.into(), release)
}

pub fn evaluate_as(
    cx: &Reader<'_>,
    record: &Record,
    id: ReleaseId,
    release: Release,
) -> Result<Loaded> {
    let environment = environment_of(cx, record);
    let live = record.live.as_ref().and_then(|id| cx.releases().by_id.get(id).cloned());
    let model = Model::load_after(&release, &environment, live.as_ref().map(|live| &live.model))?;
    cx.learn_secrets(&model.secrets());
    let (slots, by_construct_path) = (model.code_slots(), model.by_construct_path());
    Ok(Loaded { id, release, model, slots, by_construct_path, environment })
}

/// Whether this new version of an artifact changes what the release means.
pub fn is_outdated_by(release: &Release, object: &ObjectRef) -> bool {
    if release.function.is_some() {
        return names_outdated(release, object);
    }
    let (inputs, named) = (&release.inputs, ObjectRef { version: None, ..object.clone() });
    let as_code = inputs.objects.get(&named.to_string());
    as_code.is_some_and(|known| known.as_ref().is_none_or(|known| known.object != *object))
        || inputs.templates.keys().any(|url| files::parse_url(url).as_ref() == Some(&named))
}
