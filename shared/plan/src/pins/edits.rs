//! Decides which pins are written, and makes the effective templates.

use std::{collections::BTreeMap, sync::Arc};

use hotdrop_evaluate::{Resource, Value};
use hotdrop_protocol::{
    ResourcePath,
    release::{Inputs, Pin, PinOrigin, PinnedCode, Release},
};
use hotdrop_template::Node;

use super::{
    containers, content, limits, names, stands_in, versions_running,
    write::{self, Named, Source},
};
use crate::{
    Input, PlanError, digest,
    model::{Tree, declared_id},
    path,
    resources::{FUNCTION, LAYER, code_of, function::code::by_digest, named_code},
};

#[derive(Default)]
pub struct Edits {
    pub written: BTreeMap<ResourcePath, Pin>,
    /// The effective templates that differ from their files, by stack.
    pub templates: BTreeMap<ResourcePath, Arc<Node>>,
    /// The unpinned path of each renamed Version, by its effective path.
    pub original_paths: BTreeMap<ResourcePath, ResourcePath>,
}

/// A Version that pins make anew.
struct Renewal<'a> {
    version: &'a Resource,
    /// The suffixes of the function's pin and of its layers' pins, joined.
    suffixes: String,
    /// The hash of the function's pinned code.
    code_sha256: Option<&'a str>,
    for_layer: bool,
}

/// The templates that are being edited, by stack.
struct Templates<'a> {
    tree: &'a Tree,
    edited: BTreeMap<&'a str, Node>,
}

impl Edits {
    pub fn new(release: &Release, tree: &Tree) -> Result<Self, PlanError> {
        let mut edits = Self::default();
        let mut templates = Templates { tree, edited: BTreeMap::new() };
        let mut renewals = BTreeMap::new();
        for (path, pin) in &release.pins {
            let Some((path, resource)) = tree.resources.get_key_value(path) else { continue };
            if !stands_in(pin, tree, path, resource) || is_redundant(pin, resource, &release.inputs)
            {
                continue;
            }
            // Lambda cannot refer to an object in the drop bucket; it has to copy it.
            let source = Source {
                code: Named::from(&pin.code),
                keeps_storage_mode: pin.origin == PinOrigin::Content,
            };
            write::code(templates.declaration(path, resource)?, resource, source);
            add_renewals(&mut renewals, tree, path, pin);
            edits.written.insert(path.clone(), pin.clone());
        }

        for pin in &release.inputs.containers {
            if let Some((path, definition)) = containers::definition_of(pin, tree) {
                containers::write(pin, templates.declaration(path, definition)?);
            }
        }

        let mut new_ids = BTreeMap::<&str, BTreeMap<String, String>>::new();
        for (path, renewal) in renewals {
            let declaration = templates.declaration(path, renewal.version)?;
            if let Some(sam) = &renewal.version.sam {
                // The hash includes what SAM would have hashed, so that a change to the template
                // still publishes a version.
                let parts = Value::list([
                    sam.generation.clone().unwrap_or_default(),
                    renewal.suffixes.into(),
                ]);
                let digest = digest::of_value(&parts);
                let hash = limits::sam_hash(sam, &digest);
                let function = tree.function_of(path).and_then(|path| tree.get(path, FUNCTION));
                let description =
                    function.and_then(|function| limits::sam_description(function, sam, hash));
                write::sam_version_hash(declaration, hash, description, renewal.for_layer);
                continue;
            }
            if let Some(sha256) = renewal.code_sha256 {
                write::version_guard(declaration, sha256);
            }
            let (stack, id) = (path::stack_of(path), path::logical_id(path));
            let new_id = limits::version_id(id, &renewal.suffixes);
            edits.original_paths.insert(path::join(stack, &new_id), path.into());
            new_ids.entry(stack).or_default().insert(id.to_owned(), new_id);
        }

        for (stack, mut template) in templates.edited {
            if let Some(new_ids) = new_ids.get(stack) {
                write::rename_resources(&mut template, new_ids);
            }
            if let Some(loaded) = tree.stacks.get(stack) {
                loaded.restore_includes(&mut template);
            }
            edits.templates.insert(stack.into(), Arc::new(template));
        }
        Ok(edits)
    }

    /// Templates can be written in ways that defeat an edit, so its effect is checked.
    pub fn verify(&self, effective: &Tree) -> Result<(), PlanError> {
        for (path, pin) in &self.written {
            let resource = effective.resources.get(path);
            if !resource.and_then(code_of).is_some_and(|code| names(code, &pin.code)) {
                return Err(unpinnable(effective, path, resource));
            }
        }
        Ok(())
    }
}

impl<'a> Templates<'a> {
    /// The entry in `Resources` that `resource` comes from.
    fn declaration(&mut self, path: &'a str, resource: &Resource) -> Result<&mut Node, PlanError> {
        let (tree, stack) = (self.tree, path::stack_of(path));
        if let Some(loaded) = tree.stacks.get(stack).filter(|_| !self.edited.contains_key(stack)) {
            self.edited.insert(stack, loaded.without_loops()?);
        }
        let logical_id = declared_id(path, resource);
        let template = self.edited.get_mut(stack);
        let declaration =
            template.and_then(|template| template.get_path_mut(&["Resources", logical_id]));
        declaration.ok_or_else(|| unpinnable(tree, path, Some(resource)))
    }
}

pub fn unpinnable(tree: &Tree, path: &str, resource: Option<&Resource>) -> PlanError {
    let location = tree.location(path, resource.map(|resource| resource.at).unwrap_or_default());
    let (file, line) = location.map(|location| (location.file, location.line)).unwrap_or_default();
    PlanError::Unpinnable { file, line, path: path.into() }
}

/// Whether the template would deploy the pinned code even without the pin.
fn is_redundant(pin: &Pin, resource: &Resource, inputs: &Inputs) -> bool {
    let Some(code) = code_of(resource) else { return false };
    let named = match named_code(code) {
        Some(Input::Object(object)) => {
            inputs.objects.get(&object.to_string()).cloned().flatten().map(PinnedCode::Object)
        }
        Some(Input::Image(uri)) => {
            let digest = inputs.images.get(&uri).and_then(Option::as_deref);
            digest.map(|digest| PinnedCode::Image(by_digest(&uri, digest)))
        }
        _ => None,
    };
    // A content pin always has the named bytes. It exists because CloudFormation cannot see them.
    let has_same_bytes = named.is_some_and(|named| content(&named) == content(&pin.code));
    names(code, &pin.code) || (pin.origin == PinOrigin::Drop && has_same_bytes)
}

fn add_renewals<'a>(
    renewals: &mut BTreeMap<&'a str, Renewal<'a>>,
    tree: &'a Tree,
    pinned: &'a str,
    pin: &'a Pin,
) {
    for (path, version) in versions_running(tree, pinned) {
        let Some(suffix) = pin.versions.get(path) else { continue };
        let blank =
            Renewal { version, suffixes: String::new(), code_sha256: None, for_layer: false };
        let renewal = renewals.entry(path).or_insert(blank);
        renewal.suffixes.push_str(suffix);
        if tree.get(pinned, LAYER).is_some() {
            renewal.for_layer = true;
        } else {
            renewal.code_sha256 = Some(content(&pin.code));
        }
    }
}
