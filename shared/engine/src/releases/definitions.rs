//! The releases of functions with no stack.
//!
//! A definition is turned into the template that means the same, so releases, probes, rollback and
//! drift are those of stacks. Only the making of releases and the choice of steps differ.

use hotdrop_definition::{Definition, NamedCode, alias_id};
use hotdrop_plan::{AliasMove, FunctionChange, Swap, VersionPublish, VersionRef};
use hotdrop_protocol::{
    drop_key::FUNCTION,
    function::{CodeSource, Setting},
    release::{ObjectRef, PinnedCode, Release, Standalone},
};
use hotdrop_store::record::Record;

use super::{
    evaluate,
    facts::{PhysicalIds, version_number},
};
use crate::{Error, Result, context::Reader, loaded::Loaded};

/// What is shown for the value of a variable.
pub const MASK: &str = "****";

pub fn definition_parts(release: &Release) -> Result<(&Standalone, Definition)> {
    let standalone =
        release.function.as_ref().ok_or(Error::Inconsistent("the release is no function's"))?;
    let definition = serde_json::from_str(standalone.definition.expose());
    Ok((
        standalone,
        definition.map_err(|_| Error::Inconsistent("the release's definition cannot be read"))?,
    ))
}

/// Whether the definition names this key without a version, and runs another version of it.
pub fn names_outdated(release: &Release, object: &ObjectRef) -> bool {
    definition_parts(release).is_ok_and(|(standalone, definition)| {
        definition.named_code()
            == Some(NamedCode::Object(ObjectRef { version: None, ..object.clone() }))
            && !matches!(&standalone.code, PinnedCode::Object(running) if running.object == *object)
    })
}

pub fn is_code_only(release: &Loaded) -> bool {
    release.release.function.as_ref().is_some_and(|standalone| standalone.code_only)
}

/// The definition, without the values of its variables.
pub fn masked_definition(release: &Release) -> Option<serde_json::Value> {
    let mut definition: serde_json::Value =
        serde_json::from_str(release.function.as_ref()?.definition.expose()).ok()?;
    let variables = definition
        .pointer_mut("/environment/variables")
        .and_then(|variables| variables.as_object_mut());
    variables
        .into_iter()
        .flat_map(|variables| variables.values_mut())
        .for_each(|value| *value = MASK.into());
    Some(definition)
}

pub fn function_release(
    cx: &Reader<'_>,
    record: &Record,
    definition: &Definition,
    code: PinnedCode,
    code_only: bool,
) -> Result<Loaded> {
    let mut release = Release::default();
    let (source, hash) = match &code {
        PinnedCode::Object(artifact) => {
            release.inputs.objects.insert(artifact.object.to_string(), Some(artifact.clone()));
            (CodeSource::Object(artifact.object.clone()), artifact.sha256.as_str())
        }
        PinnedCode::Image(uri) => {
            release
                .inputs
                .images
                .insert(uri.clone(), uri.split_once('@').map(|(_, digest)| digest.to_owned()));
            (CodeSource::Image(uri.clone()), uri.as_str())
        }
    };
    release.template = definition.template(cx.target.name(), &source, hash);
    release.function =
        Some(Standalone { definition: definition.to_json().into(), code, code_only });
    evaluate(cx, record, release)
}

fn settings_of(definition: &Definition, name: &str) -> Vec<Setting> {
    definition.settings(name).into_iter().chain([Setting::Role(definition.role.clone())]).collect()
}

/// All that differs between two releases. Without `old`, all of the function.
pub fn function_swap(
    cx: &Reader<'_>,
    record: &Record,
    old: Option<&Loaded>,
    new: &Loaded,
) -> Result<Swap> {
    let name = cx.target.name();
    let definition = definition_parts(&new.release)?.1;
    let before = old
        .map(|old| definition_parts(&old.release))
        .transpose()?
        .map(|(_, definition)| definition);
    let slot = new.slots.get(FUNCTION).ok_or(Error::Inconsistent("the release has no function"))?;
    let old_slot = old.and_then(|old| old.slots.get(FUNCTION));
    let version = slot.versions.keys().next();
    let published =
        version.and_then(|path| version_number(PhysicalIds::new(record, new).live(path)?));
    let keeps_version = old_slot.is_some_and(|old| old.versions == slot.versions);
    let published = if keeps_version { published } else { None };
    let keeps_code = old_slot.is_some_and(|old| old.code == slot.code);
    let unpublished = if published.is_none() { version } else { None };

    let mut function = FunctionChange {
        path: FUNCTION.into(),
        name: name.to_owned(),
        code: if keeps_code { None } else { slot.code.clone() },
        publish: unpublished.map(|path| VersionPublish {
            path: path.clone(),
            description: None,
            code_sha256: None,
        }),
        ..FunctionChange::default()
    };
    if !is_code_only(new) {
        let unchanged = before.as_ref().map(|before| settings_of(before, name)).unwrap_or_default();
        function.settings = settings_of(&definition, name);
        // Lambda has not saved the key of a function that had no variables.
        let none = Setting::Environment(Default::default());
        let gets_first_variables = unchanged.contains(&none) && !function.settings.contains(&none);
        function.settings.retain(|setting| match setting {
            Setting::KmsKeyArn(key) if gets_first_variables && !key.is_empty() => true,
            _ => !unchanged.contains(setting),
        });
        let old_tags = before.as_ref().map(|before| before.tags.clone()).unwrap_or_default();
        function.set_tags = definition.tags.clone();
        function.set_tags.retain(|key, value| old_tags.get(key) != Some(value));
        function.remove_tags =
            old_tags.into_keys().filter(|key| !definition.tags.contains_key(key)).collect();
    }

    let old_aliases = before.map(|before| before.aliases.0).unwrap_or_default();
    let aliases = definition.aliases.0.union(&old_aliases).filter_map(|alias| {
        let to = match published {
            _ if !definition.aliases.0.contains(alias) => VersionRef::Nothing,
            None => VersionRef::Published,
            Some(number) if !old_aliases.contains(alias) => {
                VersionRef::Existing(number.to_string())
            }
            Some(_) => return None,
        };
        let (function, function_name) = (FUNCTION.into(), name.to_owned());
        Some(AliasMove { path: alias_id(alias), function, function_name, name: alias.clone(), to })
    });
    let untouched = FunctionChange {
        path: function.path.clone(),
        name: function.name.clone(),
        ..FunctionChange::default()
    };
    let functions = Vec::from_iter((function != untouched).then_some(function));
    Ok(Swap { aliases: aliases.collect(), functions, ..Swap::default() })
}
