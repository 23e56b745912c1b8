//! The edits that a pin or a seal makes to a template's tree.

use std::collections::BTreeMap;

use hotdrop_evaluate::Resource;
use hotdrop_protocol::release::{ObjectRef, PinnedCode};
use hotdrop_template::{Kind, Map, Node};

use crate::{
    references,
    resources::{LAYER, code_of},
};

#[derive(Clone, Copy)]
pub enum Named<'a> {
    Object(&'a ObjectRef),
    Image(&'a str),
}

impl<'a> From<&'a PinnedCode> for Named<'a> {
    fn from(code: &'a PinnedCode) -> Self {
        match code {
            PinnedCode::Object(artifact) => Self::Object(&artifact.object),
            PinnedCode::Image(uri) => Self::Image(uri),
        }
    }
}

#[derive(Clone, Copy)]
pub struct Source<'a> {
    pub code: Named<'a>,
    pub keeps_storage_mode: bool,
}

/// Makes a function or layer name this code.
pub fn code(declaration: &mut Node, resource: &Resource, source: Source<'_>) {
    let is_layer = resource.resource_type == LAYER;
    edit_properties(declaration, &mut |properties| match (source.code, resource.sam.is_some()) {
        (Named::Image(uri), true) => set(properties, "ImageUri", Node::string(uri)),
        (Named::Object(object), true) => {
            let mode = code_of(resource).and_then(|code| code.get("S3ObjectStorageMode")?.as_str());
            let mode = mode
                .filter(|_| source.keeps_storage_mode)
                .map(|mode| ("StorageMode", Node::string(mode)));
            let location = location(object, ["Bucket", "Key", "Version"]);
            let location = Node::map(location.into_iter().chain(mode));
            properties.shift_remove("InlineCode");
            set(properties, if is_layer { "ContentUri" } else { "CodeUri" }, location);
        }
        (_, false) => {
            let code = properties.get_or_add(if is_layer { "Content" } else { "Code" });
            edit_map(code, &mut |members| replace_source(members, source));
        }
    });
}

/// `keys` lead from `Properties` down to the value.
pub fn set_property(declaration: &mut Node, keys: &[&str], value: &Node) {
    edit_properties(declaration, &mut |properties| set_below(properties, keys, value));
}

fn set_below(entries: &mut Map, keys: &[&str], value: &Node) {
    match keys {
        [] => {}
        [last] => set(entries, last, value.clone()),
        [first, rest @ ..] => {
            edit_map(entries.get_or_add(first), &mut |inner| set_below(inner, rest, value));
        }
    }
}

/// Updates a Version's `CodeSha256`, if it has one.
pub fn version_guard(declaration: &mut Node, sha256: &str) {
    edit_properties(declaration, &mut |properties| {
        if properties.contains_key("CodeSha256") {
            set(properties, "CodeSha256", Node::string(sha256));
        }
    });
}

/// SAM names a function's Version after its code, unless `AutoPublishCodeSha256` says otherwise. So
/// that is set where it is there already, and where the code alone would not do. SAM appends
/// the hash to the function's description, so a `shorter` description is set with it.
pub fn sam_version_hash(declaration: &mut Node, hash: &str, shorter: Option<&str>, force: bool) {
    edit_properties(declaration, &mut |properties| {
        if force || properties.contains_key("AutoPublishCodeSha256") {
            set(properties, "AutoPublishCodeSha256", Node::string(hash));
            if let Some(description) = shorter {
                set(properties, "Description", Node::string(description));
            }
        }
    });
}

/// Gives resources new logical ids, and makes every reference follow.
pub fn rename_resources(template: &mut Node, new_ids: &BTreeMap<String, String>) {
    references::rename(template, &mut |name| new_ids.get(name).cloned());
    let Some(resources) = template.get_mut("Resources").and_then(Node::as_map_mut) else { return };
    for (id, mut declaration) in std::mem::take(resources) {
        if let Some(dependencies) = declaration.get_mut("DependsOn") {
            rename_dependencies(dependencies, new_ids);
        }
        resources.insert(new_ids.get(&id).cloned().unwrap_or(id), declaration);
    }
}

fn rename_dependencies(dependencies: &mut Node, new_ids: &BTreeMap<String, String>) {
    match &mut dependencies.kind {
        Kind::List(ids) => ids.iter_mut().for_each(|id| rename_dependencies(id, new_ids)),
        Kind::String(id) => {
            if let Some(new_id) = new_ids.get(id) {
                id.clone_from(new_id);
            }
        }
        _ => {}
    }
}

fn replace_source(members: &mut Map, source: Source<'_>) {
    members.retain(|name, _| {
        name == "SourceKMSKeyArn" || (source.keeps_storage_mode && name == "S3ObjectStorageMode")
    });
    match source.code {
        Named::Image(uri) => set(members, "ImageUri", Node::string(uri)),
        Named::Object(object) => {
            for (name, value) in location(object, ["S3Bucket", "S3Key", "S3ObjectVersion"]) {
                set(members, name, value);
            }
        }
    }
}

fn location<'a>(object: &ObjectRef, names: [&'a str; 3]) -> Vec<(&'a str, Node)> {
    let values = [Some(&object.bucket), Some(&object.key), object.version.as_ref()];
    names
        .into_iter()
        .zip(values)
        .filter_map(|(name, value)| Some((name, Node::string(value?))))
        .collect()
}

/// Keeps the entry's place, so that messages still point into the user's file.
pub fn set(entries: &mut Map, key: &str, value: Node) {
    let entry = entries.get_or_add(key);
    *entry = value.placed(entry.at);
}

fn edit_properties(declaration: &mut Node, edit: &mut impl FnMut(&mut Map)) {
    if let Some(entries) = declaration.as_map_mut() {
        edit_map(entries.get_or_add("Properties"), edit);
    }
}

/// Edits the map that `node` is, in both branches of an `Fn::If`. Anything else gives way to a map.
fn edit_map(node: &mut Node, edit: &mut dyn FnMut(&mut Map)) {
    if let Some([_, branches @ ..]) =
        node.get_mut("Fn::If").and_then(Node::as_list_mut).map(Vec::as_mut_slice)
    {
        branches.iter_mut().for_each(|branch| edit_map(branch, edit));
        return;
    }
    if node.is_intrinsic() || node.as_map().is_none() {
        node.kind = Kind::Map(Map::new());
    }
    if let Some(entries) = node.as_map_mut() {
        edit(entries);
    }
}
