//! Reads the release that a stack describes.

use std::collections::BTreeSet;

use hotdrop_cloud::stacks::Stack;
use hotdrop_plan::masked;
use hotdrop_protocol::{
    Secret,
    release::{Release, TemplateFile},
};
use hotdrop_store::record::Record;

use super::{
    evaluate,
    inputs::{Sources, with_inputs},
};
use crate::{Result, context::Reader, error::ok_unless_retryable, loaded::Loaded};

/// Takes the values that the stack's SSM-typed parameters have resolved to. One that may be masked
/// only confirms the value that the release has, or makes that unknown.
pub fn take_resolved_values(release: &mut Release, stack: &Stack) {
    for parameter in stack.parameters.values() {
        let (name, Some(resolved)) = (parameter.value.expose(), &parameter.resolved) else {
            continue;
        };
        if !masked::may_be_masked(resolved.expose()) {
            release.inputs.ssm.insert(name.to_owned(), Some(resolved.clone()));
        } else if let Some(known) = release.inputs.ssm.get_mut(name) {
            known.take_if(|known| !masked::is_shown_as(known.expose(), resolved.expose()));
        }
    }
}

/// The release that a stack describes. `earlier` is the one that it described before.
pub async fn read_release(
    cx: &Reader<'_>,
    record: &Record,
    stack: &Stack,
    template: Secret,
    earlier: Option<&Loaded>,
) -> Result<Loaded> {
    let template = TemplateFile { name: masked::STACKS_TEMPLATE.to_owned(), text: template };
    let release = Release { template, ..Release::default() };
    read_release_over(cx, record, release, stack, Sources { base: earlier, ..Sources::default() })
        .await
}

/// Reads the release that a stack describes, where its template and pins are already `known`.
pub async fn read_release_over(
    cx: &Reader<'_>,
    record: &Record,
    known: Release,
    stack: &Stack,
    sources: Sources<'_>,
) -> Result<Loaded> {
    let Release { template, pins, .. } = known;
    let mut release = Release { template, pins, tags: stack.tags.clone(), ..Release::default() };
    for declared in hotdrop_plan::declared_parameters(&release.template)? {
        match stack.parameters.get(&declared.name).map(|parameter| &parameter.value) {
            _ if declared.no_echo => {
                release.hidden_parameters.insert(declared.name);
            }
            Some(value) if masked::may_be_masked(value.expose()) => {
                release.hidden_parameters.insert(declared.name);
            }
            Some(value) => {
                release.parameters.insert(declared.name, value.clone());
            }
            None => {}
        }
    }
    take_resolved_values(&mut release, stack);
    let on_record = record.stack.as_ref();
    let deployed = on_record.map(|stack| &stack.physical_ids);
    let mut release =
        with_inputs(cx, record, release, Sources { deployed, ..sources }).await?.release;
    take_resolved_values(&mut release, stack);

    // CloudFormation reads a key or tag again only if its name has changed. A name that replaces a
    // seal has changed.
    let reread: BTreeSet<_> = match on_record {
        Some(on_record) if !sources.is_as_base => {
            on_record.seals.values().map(|seal| &seal.named).collect()
        }
        _ => BTreeSet::new(),
    };
    if let Some(earlier) = sources.base.map(|earlier| &earlier.release.inputs) {
        for (name, artifact) in
            release.inputs.objects.iter_mut().filter(|(name, _)| !reread.contains(name))
        {
            *artifact = earlier.objects.get(name).unwrap_or(artifact).clone();
        }
        for (uri, digest) in
            release.inputs.images.iter_mut().filter(|(uri, _)| !reread.contains(uri))
        {
            *digest = earlier.images.get(uri).unwrap_or(digest).clone();
        }
    }
    evaluate(cx, record, release)
}

/// Whether the nested stacks still have the templates of `recorded`. An update can change those
/// without changing the root template or any parameter.
pub async fn has_nested_templates_of(
    cx: &Reader<'_>,
    record: &Record,
    recorded: &Loaded,
) -> Result<bool> {
    // With files of our own, the root names copies that nobody overwrites.
    let Some(on_record) = record.stack.as_ref().filter(|on_record| on_record.files.is_empty())
    else {
        return Ok(true);
    };
    for (path, file) in recorded.model.nested_templates() {
        let Some(stack) = on_record.physical_ids.get(path) else { continue };
        let shown = ok_unless_retryable(cx.stacks.template(stack).await)?;
        if shown
            .is_some_and(|shown| !masked::is_template_shown_as(file.text.expose(), shown.expose()))
        {
            return Ok(false);
        }
    }
    Ok(true)
}
