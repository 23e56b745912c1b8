//! Pins: code that stands in for what a template names.

mod containers;
mod edits;
mod limits;
pub(crate) mod write;

use std::collections::BTreeMap;

pub use containers::Container;
pub(crate) use edits::Edits;
use hotdrop_evaluate::{Resource, Value};
use hotdrop_protocol::{
    ResourcePath,
    release::{Pin, PinOrigin, PinnedCode, Release},
};

use crate::{
    Environment, Input, Model, PlanError, digest,
    model::{Loader, Tree, root_context},
    resources::{FUNCTION, LAYER, VERSION, code_identity, code_of, function, named_code, version},
};

/// Pins the code of the function or layer at `path`. `model` is that of `release`.
///
/// `version_numbers`, by effective path, tells the newest of a function's Versions. One that has no
/// number is yet to be created, and so is newer than all that have. Pinning the bytes that are pinned
/// already changes nothing.
pub fn pin(
    release: &mut Release,
    model: &Model,
    path: &str,
    code: PinnedCode,
    origin: PinOrigin,
    version_numbers: &BTreeMap<ResourcePath, u64>,
) -> Result<(), PlanError> {
    let resources = &model.unpinned.resources;
    let Some((resource, named)) = resources.get(path).and_then(|r| Some((r, code_of(r)?))) else {
        let slots = resources.iter().filter(|(_, resource)| code_of(resource).is_some());
        let candidates = slots.map(|(path, _)| path.clone()).collect();
        return Err(PlanError::UnknownLogicalId { path: path.into(), candidates });
    };
    if !fits(&code, resource) {
        let expected = if function::is_image(resource) { "an image" } else { "a zip" };
        return Err(PlanError::WrongKindOfCode { path: path.into(), expected });
    }
    if model.unpinned.may_be_rewritten(path) && is_named_unseen(resource) {
        return Err(edits::unpinnable(&model.unpinned, path, Some(resource)));
    }

    let previous = model.written_pins.get(path);
    // Another copy of the same bytes would update the function without giving it a new Version.
    if previous.is_some_and(|pin| pin.origin == origin && content(&pin.code) == content(&code)) {
        return Ok(());
    }
    // A Version that an earlier pin renamed keeps its name, or it would be created again.
    let mut versions = previous.map(|pin| pin.versions.clone()).unwrap_or_default();
    for function in functions_running(&model.effective, path) {
        if let Some(newest) = newest_version(&model.effective, function, version_numbers)? {
            let original = model.original_paths.get(newest).map_or(newest, ResourcePath::as_str);
            versions.insert(original.into(), suffix(&code));
        }
    }
    release
        .pins
        .insert(path.into(), Pin { origin, code, replaced: code_identity(named), versions });
    Ok(())
}

/// Brings the pins that `release` inherited from `old` up to date with its template.
pub fn carry_pins(release: &mut Release, old: &Model, env: &Environment) -> Result<(), PlanError> {
    if release.pins.is_empty() {
        return Ok(());
    }
    let tree = Loader::new(release, root_context(env)).after(Some(old)).unpinned()?;
    release.pins.retain(|path, pin| {
        let Some(resource) = tree.resources.get(path) else {
            // Not being able to look is no proof that the resource is gone.
            return tree.is_in_unread_stack(path);
        };
        if stands_in(pin, &tree, path, resource) {
            follow_versions(pin, path, &tree, &old.unpinned);
            return true;
        }
        code_of(resource).is_some_and(|code| names(code, &pin.code))
    });
    Ok(())
}

/// A Version that the new template creates will hold the pinned code, so `unpin` must replace it.
fn follow_versions(pin: &mut Pin, path: &str, new: &Tree, old: &Tree) {
    let mut versions = BTreeMap::new();
    for (path, resource) in versions_running(new, path) {
        let before = old.get(path, VERSION).map(|before| version::identity(path, before));
        let is_new = before != Some(version::identity(path, resource));
        let kept = pin.versions.remove(path);
        let suffix = if is_new { Some(suffix(&pin.code)) } else { kept };
        versions.extend(suffix.map(|suffix| (path.into(), suffix)));
    }
    pin.versions = versions;
}

/// The Versions that a pin on `path` may make anew.
pub(crate) fn versions_running<'a>(
    tree: &'a Tree,
    path: &'a str,
) -> impl Iterator<Item = (&'a str, &'a Resource)> {
    functions_running(tree, path).into_iter().flat_map(|function| tree.members(function, VERSION))
}

/// The function at `path`, or those that use the layer at `path`.
fn functions_running<'a>(tree: &'a Tree, path: &'a str) -> Vec<&'a str> {
    if tree.get(path, LAYER).is_none() {
        return vec![path];
    }
    tree.members(path, FUNCTION).map(|(user, _)| user).collect()
}

fn newest_version<'a>(
    tree: &'a Tree,
    function: &'a str,
    numbers: &BTreeMap<ResourcePath, u64>,
) -> Result<Option<&'a str>, PlanError> {
    let number = |path: &str| numbers.get(path).copied().unwrap_or(u64::MAX);
    let mut versions: Vec<_> =
        tree.members(function, VERSION).map(|(path, _)| (number(path), path)).collect();
    versions.sort_unstable();
    match versions[..] {
        [.., (second, _), (first, _)] if first == second => {
            Err(PlanError::AmbiguousVersion { path: function.into() })
        }
        _ => Ok(versions.last().map(|(_, path)| *path)),
    }
}

/// Whether the template still names the code that the pin replaced.
fn stands_in(pin: &Pin, tree: &Tree, path: &str, resource: &Resource) -> bool {
    let is_named = code_of(resource).is_some_and(|code| code_identity(code) == pin.replaced);
    fits(&pin.code, resource) && (is_named || tree.code_as_written.get(path) == Some(&pin.replaced))
}

/// Whether a macro supplies the code, or a part of its location, which a pin would wipe out.
fn is_named_unseen(resource: &Resource) -> bool {
    code_of(resource).is_some_and(|code| {
        code.may_be_absent() && (!code.is_absent() || function::is_opaque(resource))
    })
}

fn fits(code: &PinnedCode, resource: &Resource) -> bool {
    matches!(code, PinnedCode::Image(_)) == function::is_image(resource)
}

fn names(code: &Value, pinned: &PinnedCode) -> bool {
    match (named_code(code), pinned) {
        (Some(Input::Object(named)), PinnedCode::Object(artifact)) => named == artifact.object,
        (Some(Input::Image(named)), PinnedCode::Image(uri)) => named == *uri,
        _ => false,
    }
}

/// The code's hash, as Lambda's `CodeSha256` has it. All copies of the same bytes share it.
fn content(code: &PinnedCode) -> &str {
    match code {
        PinnedCode::Object(artifact) => &artifact.sha256,
        PinnedCode::Image(uri) => uri.split_once("@sha256:").map_or(uri, |(_, hex)| hex),
    }
}

fn suffix(code: &PinnedCode) -> String {
    format!("Pin{}", &digest::of_text(content(code))[..8])
}
