//! Evaluates what is about to be sent, and compares it with the templates as they were dropped.

use std::collections::BTreeSet;

use hotdrop_evaluate::{Enabled, INCLUDE, Properties, Reference, Resource, Symbol, Value};
use hotdrop_protocol::{
    ResourcePath,
    release::{Release, TemplateFile},
};

use super::{Edit, Edits, Folder, Rendered, Snippets};
use crate::{
    Input, Model, PlanError, locations,
    model::{LoadedStack, Loader, Tree, property},
    path,
    pins::{versions_running, write::Named},
    resources::{code_of, named_code, task_definition::CONTAINERS},
    seal::{TEMPLATE, nested_url},
};

pub(super) fn means_the_same(
    model: &Model,
    rendered: &Rendered,
    folder: &Folder,
    edits: &Edits<'_>,
    snippets: &Snippets<'_>,
) -> Result<(), PlanError> {
    let sent = evaluate(model, rendered, folder)?;
    let check = Check { model, sent: &sent, edits, snippets };
    let Some(path) = check.first_difference() else { return Ok(()) };
    let tree = &model.effective;
    let at = tree.resources.get(&path).map(|resource| resource.at).unwrap_or_default();
    let (file, line) = tree.location(&path, at).map(|at| (at.file, at.line)).unwrap_or_default();
    Err(PlanError::Unrewritable { file, line, path })
}

fn evaluate(model: &Model, rendered: &Rendered, folder: &Folder) -> Result<Tree, PlanError> {
    let root = model.effective.stacks.get("");
    let name = root.map(|root| root.file.name.clone()).unwrap_or_default();
    let file = |text: &str| TemplateFile { name: name.clone(), text: text.into() };
    let mut release = Release {
        template: file(&rendered.root),
        inputs: model.recorded.clone(),
        ..Release::default()
    };
    for (name, text) in &rendered.files {
        release.inputs.templates.insert(format!("{}{name}", folder.url), Some(file(text)));
        let included_as = format!("s3://{}/{}{name}", folder.bucket, folder.prefix);
        release
            .inputs
            .templates
            .extend(locations::url(&included_as.into()).map(|url| (url, Some(file(text)))));
    }
    // The context has the parameters already.
    let context = root.map(|root| root.context.clone()).unwrap_or_default();
    Loader::new(&release, context).load(&Default::default())
}

struct Check<'a> {
    model: &'a Model,
    sent: &'a Tree,
    edits: &'a Edits<'a>,
    snippets: &'a Snippets<'a>,
}

impl Check<'_> {
    /// The path of a resource or an output that is not as it should be.
    fn first_difference(&self) -> Option<ResourcePath> {
        let Model { effective, unpinned, .. } = self.model;
        let resource = effective.resources.keys().chain(self.sent.resources.keys()).find(|path| {
            let before = unpinned.resources.get(self.original_path(path));
            let pair = before.zip(self.sent.resources.get(*path));
            !pair.is_some_and(|(before, after)| self.is_right(path, before, after))
        });
        resource.cloned().or_else(|| {
            let mut stacks = unpinned.stacks.iter();
            stacks.find_map(|(path, before)| match self.sent.stacks.get(path) {
                Some(after) => self.differing_part(path, before, after),
                None => Some(path.clone()),
            })
        })
    }

    fn is_right(&self, path: &str, before: &Resource, after: &Resource) -> bool {
        let edits = self.edits.get(path).map_or(&[][..], Vec::as_slice);
        let mut edited = self.edited_properties(path, before, edits);
        if self.model.recorded.containers.iter().any(|pin| pin.path == path) {
            let pinned = self.model.effective.resources.get(path);
            if pinned.map(|it| property(it, CONTAINERS)) != Some(property(after, CONTAINERS)) {
                return false;
            }
            edited.insert(CONTAINERS);
        }
        let pinned_code = self.model.effective.resources.get(path).and_then(code_of);
        let has_its_pin = !edits.is_empty()
            || pinned_code == code_of(after)
            || !self.model.written_pins.contains_key(path);
        has_its_pin
            && edits.iter().all(|edit| has_taken(edit, after))
            && before.resource_type == after.resource_type
            && self.is_same_condition(&before.enabled, &after.enabled)
            && self.is_same(&before.metadata, &after.metadata)
            && self.are_same(&before.properties, &after.properties, &edited)
            && self.are_same(&before.unmapped, &after.unmapped, &BTreeSet::new())
            && self.are_same(&before.attributes, &after.attributes, &["DependsOn"].into())
            && self.dependencies(before) == self.dependencies(after)
    }

    fn edited_properties<'e>(
        &self,
        path: &str,
        resource: &Resource,
        edits: &[Edit<'e>],
    ) -> BTreeSet<&'e str> {
        let Model { unpinned, written_pins, .. } = self.model;
        let mut names = BTreeSet::new();
        for edit in edits {
            match edit {
                Edit::Code(_) => names.extend(["Code", "Content"]),
                Edit::File { keys, .. } => names.extend(keys.first()),
                Edit::Template { .. } => names.extend([TEMPLATE]),
            }
        }
        if written_pins.contains_key(path) {
            names.extend(["Code", "Content"]);
        }
        if self.model.original_paths.contains_key(path) {
            names.insert("CodeSha256");
        }
        // SAM adds the hash that names a Version to its function's description.
        let mut renewed = written_pins.keys().flat_map(|pinned| versions_running(unpinned, pinned));
        if resource.sam.is_some()
            && renewed.any(|(version, _)| unpinned.function_of(version) == Some(path))
        {
            names.insert("Description");
        }
        names
    }

    fn differing_part(
        &self,
        path: &str,
        before: &LoadedStack,
        after: &LoadedStack,
    ) -> Option<ResourcePath> {
        let output = before.outputs.keys().chain(after.outputs.keys()).find(|name| {
            !before.outputs.get(*name).zip(after.outputs.get(*name)).is_some_and(|(old, new)| {
                self.is_same_condition(&old.enabled, &new.enabled)
                    && self.is_same(&old.value, &new.value)
                    && self.is_same(&old.export_name, &new.export_name)
            })
        });
        let copies = self.snippets.get(path).map_or(&[][..], Vec::as_slice);
        let includes = self.model.effective.stacks.get(path).map_or(&[][..], |one| &one.includes);
        let wanted = includes.iter().enumerate().map(|(index, one)| match copies.get(index) {
            Some(Some(uri)) => Value::from(uri.as_str()),
            _ => one.include.location.clone(),
        });
        // A file whose content was edited is written out, so there may be fewer includes.
        let has_its_snippets = after
            .includes
            .iter()
            .all(|sent| wanted.clone().any(|one| one == sent.include.location));
        let name = output.map(String::as_str).or((!has_its_snippets).then_some(INCLUDE))?;
        Some(path::join(path, name))
    }

    fn original_path<'p>(&'p self, path: &'p str) -> &'p str {
        self.model.original_paths.get(path).map_or(path, ResourcePath::as_str)
    }

    fn dependencies(&self, resource: &Resource) -> BTreeSet<String> {
        let listed = resource.attributes.get("DependsOn").and_then(Value::as_list);
        listed.into_iter().flatten().map(|id| crate::digest::of_value(&self.unedited(id))).collect()
    }

    fn is_same_condition(&self, before: &Enabled, after: &Enabled) -> bool {
        match (before, after) {
            (Enabled::Unknown(before), Enabled::Unknown(after)) => self.is_same(before, after),
            _ => before == after,
        }
    }

    fn are_same(&self, before: &Properties, after: &Properties, edited: &BTreeSet<&str>) -> bool {
        let mut names =
            before.keys().chain(after.keys()).filter(|name| !edited.contains(name.as_str()));
        names.all(|name| {
            before.get(name).zip(after.get(name)).is_some_and(|(a, b)| self.is_same(a, b))
        })
    }

    fn is_same(&self, before: &Value, after: &Value) -> bool {
        before == after || self.unedited(before) == self.unedited(after)
    }

    /// The value with each renamed Version under its old id, and without the places of included files.
    fn unedited(&self, value: &Value) -> Value {
        match (value, value.as_symbol()) {
            _ if value.get("Name").and_then(Value::as_str) == Some(INCLUDE) => INCLUDE.into(),
            (Value::Text(text), _) => {
                let renamed = self.model.original_paths.iter();
                let old_ids = renamed.fold(text.as_str().to_owned(), |text, (new, old)| {
                    text.replace(path::logical_id(new), path::logical_id(old))
                });
                old_ids.into()
            }
            (Value::List(members), _) => Value::list(members.iter().map(|one| self.unedited(one))),
            (Value::Map(entries), _) => {
                Value::map(entries.iter().map(|(key, one)| (key, self.unedited(one))))
            }
            (_, Some(Symbol::Resource(reference))) => {
                let path = self.original_path(&reference.path).to_owned();
                Symbol::Resource(Reference { path, ..reference.clone() }).into()
            }
            (_, Some(Symbol::Call(function, arguments))) => {
                Symbol::Call(*function, arguments.iter().map(|one| self.unedited(one)).collect())
                    .into()
            }
            _ => value.clone(),
        }
    }
}

/// Whether the edit shows in the evaluated resource. A template can be written in a way that
/// defeats an edit.
fn has_taken(edit: &Edit<'_>, sent: &Resource) -> bool {
    match edit {
        Edit::Code(code) => match (code, code_of(sent).and_then(named_code)) {
            (Named::Object(wanted), Some(Input::Object(named))) => **wanted == named,
            (Named::Image(wanted), Some(Input::Image(named))) => *wanted == named,
            _ => false,
        },
        Edit::File { keys, object, .. } => {
            let Some((first, rest)) = keys.split_first() else { return false };
            let named = rest.iter().try_fold(property(sent, first), |value, key| value.get(key));
            named.and_then(locations::object).as_ref() == Some(object)
        }
        Edit::Template { url } => nested_url(sent) == Some(url),
    }
}
