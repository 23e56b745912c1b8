//! Writes a release's templates so that its change set moves no alias, and a canary can follow.
//!
//! A plain Version keeps its old definition, while CloudFormation updates its function. SAM makes a
//! new Version whenever certain properties change, so a SAM function keeps those properties instead.

use std::collections::{BTreeMap, BTreeSet};

use hotdrop_evaluate::Resource;
use hotdrop_protocol::{
    ResourcePath,
    plan::Route,
    release::{Release, TemplateFile},
};
use hotdrop_template::{Kind, Map, Node};

use crate::{
    Folder, Input, Model,
    compare::{Differences, Modified, Sides, plan_offline},
    digest, masked,
    model::{LoadedStack, declared_id},
    obstacles::moved_aliases,
    path,
    pins::write,
    resources::{FUNCTION, VERSION, code_of, named_code},
};

/// SAM hashes these with the values of their parameters, so the old values are written in.
const HASHED_BY_VALUE: [&str; 5] =
    ["CodeUri", "InlineCode", "ImageUri", "AutoPublishCodeSha256", "VersionDescription"];
/// SAM hashes the first three as they are spelled. The others must go on fitting the old code.
const HELD_AS_SPELLED: [&str; 8] = [
    "Environment",
    "MemorySize",
    "SnapStart",
    "Architectures",
    "Description",
    "Handler",
    "Runtime",
    "Timeout",
];

const GLOBALS: [&str; 2] = ["Globals", "Function"];

/// A copy of `release` that leaves the aliases of `functions` where `old` has them. `new` is the
/// model of `release`.
///
/// The second result holds the edited nested templates, which the caller must upload to `folder`.
/// `None` if the templates cannot be edited in this way. Check the result with [`is_held`].
pub fn hold_aliases(
    old: &Model,
    new: &Model,
    release: &Release,
    functions: &BTreeSet<ResourcePath>,
    folder: &Folder,
) -> Option<(Release, BTreeMap<String, String>)> {
    let differences = Differences::between(Sides { old, new });
    let mut editor = Editor { old, new, half: release.clone(), edited: BTreeMap::new() };
    for (function, alias) in moved_aliases(&new.effective, &differences) {
        match alias.new.sam {
            _ if !functions.contains(function) => {}
            Some(_) => editor.hold_sam_function(function)?,
            None => editor.hold_plain_alias(alias, &differences)?,
        }
    }
    editor.finish(folder)
}

/// Whether `half`, which [`hold_aliases`] has made, leaves the aliases of `functions` alone, and a
/// hotswap can take it on to `new`.
pub fn is_held(old: &Model, half: &Model, new: &Model, functions: &BTreeSet<ResourcePath>) -> bool {
    let first = Differences::between(Sides { old, new: half });
    // Only the held functions may differ between `half` and `new`. Any other would run, between the
    // two halves, in a state that neither release describes.
    let second = Differences::between(Sides { old: half, new });
    let mut left = second.modified.values().filter(|it| it.new.resource_type == FUNCTION);
    moved_aliases(&half.effective, &first).all(|(function, _)| !functions.contains(function))
        && left.all(|change| functions.contains(change.path))
        && plan_offline(Sides { old: half, new }).route == Route::Hotswap
}

struct Editor<'a> {
    old: &'a Model,
    new: &'a Model,
    half: Release,
    /// The edited templates by stack, with their pins written in.
    edited: BTreeMap<&'a str, Node>,
}

impl<'a> Editor<'a> {
    fn template(&mut self, stack: &'a str) -> Option<&mut Node> {
        if !self.edited.contains_key(stack) {
            self.edited.insert(stack, self.new.effective.stacks.get(stack)?.without_loops().ok()?);
        }
        self.edited.get_mut(stack)
    }

    /// The old template that declares `path`, and its stack.
    fn old_template(&self, path: &str) -> Option<(Node, &'a LoadedStack)> {
        let stack = self.old.effective.stacks.get(path::stack_of(path))?;
        Some((stack.without_loops().ok()?, stack))
    }

    fn hold_plain_alias(
        &mut self,
        alias: &Modified<'a>,
        differences: &Differences<'a>,
    ) -> Option<()> {
        let version = alias.after("FunctionVersion").as_reference();
        let version = version.and_then(|to| differences.modified.get(to.path.as_str()));
        if let Some(version) = version.filter(|change| change.new.resource_type == VERSION) {
            let (old_id, new_id) =
                (path::logical_id(version.old_path), path::logical_id(version.path));
            let declaration = self.old_node(version.old_path, &["Resources", old_id])?;
            let template = self.template(path::stack_of(version.path))?;
            write::rename_resources(template, &[(new_id.to_owned(), old_id.to_owned())].into());
            let new_declaration = template.get_path_mut(&["Resources", old_id])?;
            write::set(
                new_declaration.as_map_mut()?,
                "Properties",
                declaration.get("Properties")?.clone(),
            );
        }
        let id = path::logical_id(alias.path);
        let before =
            self.old_node(alias.path, &["Resources", id, "Properties", "FunctionVersion"])?;
        let template = self.template(path::stack_of(alias.path))?;
        write::set_property(
            template.get_path_mut(&["Resources", id])?,
            &["FunctionVersion"],
            &before,
        );
        Some(())
    }

    /// A part of the old template that declares `path`, with its old values.
    fn old_node(&self, path: &str, keys: &[&str]) -> Option<Node> {
        let (template, stack) = self.old_template(path)?;
        let mut node = template.get_path(keys)?.clone();
        write_values(&mut node, &self.changed_parameters(stack));
        self.is_exact(&node).then_some(node)
    }

    fn hold_sam_function(&mut self, function: &'a str) -> Option<()> {
        let before = self.old.effective.get(function, FUNCTION)?;
        let (old_template, stack) = self.old_template(function)?;
        let (id, values) = (declared_id(function, before), self.changed_parameters(stack));
        for keys in [&GLOBALS[..], &["Resources", id, "Properties"]] {
            let mut held = Map::new();
            for name in HASHED_BY_VALUE.into_iter().chain(HELD_AS_SPELLED) {
                let Some(mut node) =
                    old_template.get_path(keys).and_then(|all| all.get(name)).cloned()
                else {
                    continue;
                };
                if HASHED_BY_VALUE.contains(&name) {
                    write_values(&mut node, &values);
                }
                self.is_exact(&node).then_some(())?;
                held.insert(name.to_owned(), node);
            }
            let template = self.template(path::stack_of(function))?;
            if keys == GLOBALS {
                hand_down_globals(template, &held);
            }
            replace_held(template, keys, held)?;
        }
        self.half.pins.remove(function);
        self.keep_old_code(before);
        Some(())
    }

    /// Keeps the code that the old release recorded, since its key or tag may have been overwritten
    /// with the new code.
    fn keep_old_code(&mut self, function: &Resource) {
        let (then, now) = (&self.old.recorded, &mut self.half.inputs);
        match code_of(function).and_then(named_code) {
            Some(Input::Object(object)) => {
                let found = then.objects.get_key_value(&object.to_string());
                now.objects.extend(found.map(|(name, found)| (name.clone(), found.clone())));
            }
            Some(Input::Image(uri)) => {
                now.images
                    .extend(then.images.get(&uri).map(|digest| (uri.clone(), digest.clone())));
            }
            _ => {}
        }
    }

    /// The old values of the parameters that get other ones. No secret is written into a template.
    fn changed_parameters(&self, old: &LoadedStack) -> BTreeMap<String, String> {
        let new = self.new.effective.stacks.get(old.context.path.as_str());
        let changed = old.parameters.iter().filter(|(name, before)| {
            let after = new.and_then(|stack| stack.parameters.get(*name));
            !before.value.is_secret() && after.is_none_or(|after| after.value != before.value)
        });
        changed
            .filter_map(|(name, it)| Some((name.clone(), it.value.as_str()?.to_owned())))
            .collect()
    }

    /// CloudFormation shows a template with `?` for some characters, which must not be deployed.
    fn is_exact(&self, node: &Node) -> bool {
        !(self.old.may_be_masked && masked::may_be_masked(&node.to_json()))
    }

    fn finish(mut self, folder: &Folder) -> Option<(Release, BTreeMap<String, String>)> {
        let (tree, mut files, mut written) =
            (&*self.new.effective, BTreeMap::new(), BTreeSet::new());
        // A stack's path sorts before those of the stacks in it, so this meets children first.
        while let Some((stack, mut template)) = self.edited.pop_last() {
            let loaded = tree.stacks.get(stack)?;
            loaded.restore_includes(&mut template);
            let text = template.to_text().ok()?;
            let name = format!("{}.template", digest::of_text(&text));
            let file = TemplateFile { name: loaded.file.name.clone(), text: text.as_str().into() };
            written.insert(stack);
            let Some(nested) = tree.resources.get(stack) else {
                self.half.template = file;
                continue;
            };
            let url = format!("{}{name}", folder.url);
            let key = if nested.sam.is_some() { "Location" } else { "TemplateURL" };
            let parent = self.template(path::stack_of(stack))?;
            let declaration = parent.get_path_mut(&["Resources", declared_id(stack, nested)])?;
            write::set_property(declaration, &[key], &Node::string(&url));
            self.half.inputs.templates.insert(url, Some(file));
            files.insert(name, text);
        }
        // These templates have their pins' Versions and digests written in already.
        let is_unwritten = |path: &str| !written.contains(path::stack_of(path));
        for pin in self.half.pins.values_mut() {
            pin.versions.retain(|path, _| is_unwritten(path));
        }
        self.half.inputs.containers.retain(|pin| is_unwritten(&pin.path));
        Some((self.half, files))
    }
}

/// Gives each SAM function its own copy of the globals that are about to get their `old` values.
fn hand_down_globals(template: &mut Node, old: &Map) {
    let mut changed = Map::new();
    for name in HASHED_BY_VALUE.into_iter().chain(HELD_AS_SPELLED) {
        let new = template.get_path(&GLOBALS).and_then(|globals| globals.get(name));
        if let Some(new) = new.filter(|new| old.get(name).map(Node::to_json) != Some(new.to_json()))
        {
            changed.insert(name.to_owned(), new.clone());
        }
    }
    let resources = template.get_mut("Resources").and_then(Node::as_map_mut);
    for (_, resource) in resources.into_iter().flatten() {
        if resource.get("Type").and_then(Node::as_str) == Some("AWS::Serverless::Function")
            && let Some(own) = resource.get_mut("Properties").and_then(Node::as_map_mut)
        {
            fill_in(own, &changed);
        }
    }
}

/// Merges as SAM does: a function's own value wins, and maps that are no calls are joined.
fn fill_in(own: &mut Map, globals: &Map) {
    for (name, global) in globals {
        match own.get_mut(name) {
            None => write::set(own, name, global.clone()),
            Some(value) if value.is_intrinsic() || global.is_intrinsic() => {}
            Some(value) => {
                if let Some((own, globals)) = value.as_map_mut().zip(global.as_map()) {
                    fill_in(own, globals);
                }
            }
        }
    }
}

/// Gives the map at `keys` exactly these of the held properties.
fn replace_held(template: &mut Node, keys: &[&str], held: Map) -> Option<()> {
    if held.is_empty() && template.get_path(keys).is_none() {
        return Some(());
    }
    let mut node = template;
    for key in keys {
        node = node.as_map_mut()?.get_or_add(key);
        if node.is_null() {
            node.kind = Kind::Map(Map::new());
        }
    }
    let entries = node.as_map_mut()?;
    let is_held = |name: &str| HASHED_BY_VALUE.contains(&name) || HELD_AS_SPELLED.contains(&name);
    entries.retain(|name, _| !is_held(name) || held.contains_key(name));
    held.into_iter().for_each(|(name, value)| write::set(entries, &name, value));
    Some(())
}

/// Puts these values in the place of each `Ref` to their parameters, and into each `Fn::Sub`.
fn write_values(node: &mut Node, values: &BTreeMap<String, String>) {
    let referred = node.only_entry().filter(|(key, _)| *key == "Ref");
    if let Some(value) = referred.and_then(|(_, name)| values.get(name.as_str()?)) {
        return node.kind = Kind::String(value.clone());
    }
    if let Some(Kind::String(text)) = node.get_mut("Fn::Sub").map(|pattern| &mut pattern.kind) {
        for (name, value) in values {
            *text = text.replace(&format!("${{{name}}}"), &value.replace("${", "${!"));
        }
    }
    match &mut node.kind {
        Kind::List(items) => items.iter_mut().for_each(|item| write_values(item, values)),
        Kind::Map(entries) => {
            entries.into_iter().for_each(|(_, member)| write_values(member, values))
        }
        _ => {}
    }
}
