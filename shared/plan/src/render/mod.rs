//! The templates that CloudFormation is sent.

mod check;

use std::{collections::BTreeMap, fmt};

use hotdrop_evaluate::{INCLUDE, Resource};
use hotdrop_protocol::release::ObjectRef;
use hotdrop_template::{Kind, Node, needs_rewriting};

use crate::{
    Model, Place, PlanError, Seals, digest, locations,
    model::{Included, LoadedStack, declared_id},
    path,
    pins::write::{self, Named, Source},
    resources::state_machine::definition,
    seal::{CODE, TEMPLATE, site_id},
};

#[derive(Clone, PartialEq, Eq)]
pub struct Rendered {
    pub root: String,
    /// The files that those templates name in the [`Folder`], by file name, to be uploaded first.
    pub files: BTreeMap<String, String>,
}

/// Templates hold secrets, so only the names are shown.
impl fmt::Debug for Rendered {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Rendered").field("files", &self.files.keys()).finish_non_exhaustive()
    }
}

/// Where [`Rendered::files`] will be.
pub struct Folder {
    pub bucket: String,
    /// `prefix` begins each file's key, and `url` begins each file's URL.
    pub prefix: String,
    pub url: String,
}

/// The effective templates with the seals written in: byte for byte where there is nothing to write.
///
/// Fails unless what it has written evaluates to the release's own values, apart from those edits.
pub fn render(model: &Model, seals: &Seals, folder: &Folder) -> Result<Rendered, PlanError> {
    let mut renderer = Renderer {
        model,
        seals,
        folder,
        files: BTreeMap::new(),
        edits: BTreeMap::new(),
        snippets: BTreeMap::new(),
    };
    for (path, resource) in &model.effective.resources {
        renderer.seal(path, resource);
    }
    let mut root = None;
    // A stack's path sorts before those of the stacks in it, so this meets children first.
    for (path, stack) in model.effective.stacks.iter().rev() {
        let rewritten = renderer.rewrite(path, stack)?;
        if path.is_empty() {
            root = rewritten;
        } else {
            renderer.place_child(path, stack, rewritten);
        }
    }
    let Some(root) = root else {
        let text = model.effective.stacks.get("").map(|stack| stack.file.text.expose());
        return Ok(Rendered { root: text.unwrap_or_default().to_owned(), files: renderer.files });
    };
    let rendered = Rendered { root, files: renderer.files };
    check::means_the_same(model, &rendered, folder, &renderer.edits, &renderer.snippets)?;
    Ok(rendered)
}

/// What a resource is to name in place of what its template says.
enum Edit<'a> {
    Code(Named<'a>),
    File { keys: Vec<&'a str>, object: ObjectRef, is_uri: bool },
    Template { url: String },
}

type Edits<'a> = BTreeMap<&'a str, Vec<Edit<'a>>>;

/// Each stack's included files, in their order: the URI of the copy, for those that have one.
type Snippets<'a> = BTreeMap<&'a str, Vec<Option<String>>>;

struct Renderer<'a> {
    model: &'a Model,
    seals: &'a Seals,
    folder: &'a Folder,
    files: BTreeMap<String, String>,
    edits: Edits<'a>,
    snippets: Snippets<'a>,
}

impl<'a> Renderer<'a> {
    fn place(&self, path: &str, part: &str) -> Option<&'a Place> {
        self.seals.get(&site_id(path, part)).map(|seal| &seal.place)
    }

    /// Answers the file's name, which is the hash of its text.
    fn add_file(&mut self, text: &str) -> String {
        let extension = if text.trim_start().starts_with(['{', '[']) { "json" } else { "yaml" };
        let name = format!("{}.{extension}", digest::of_text(text));
        self.files.insert(name.clone(), text.to_owned());
        name
    }

    /// A copy of the text that is recorded for `url`, if this site is sealed.
    fn copy(&mut self, path: &str, part: &str, url: &str) -> Option<ObjectRef> {
        self.place(path, part)?;
        let name = self.add_file(self.model.recorded.templates.get(url)?.as_ref()?.text.expose());
        let Folder { bucket, prefix, .. } = self.folder;
        Some(ObjectRef { bucket: bucket.clone(), key: format!("{prefix}{name}"), version: None })
    }

    fn seal(&mut self, path: &'a str, resource: &'a Resource) {
        let mut edits = Vec::from_iter(match self.place(path, CODE) {
            Some(Place::Object(object)) => Some(Edit::Code(Named::Object(object))),
            Some(Place::Image(uri)) => Some(Edit::Code(Named::Image(uri))),
            Some(Place::CopyOfText) | None => None,
        });
        for file in locations::files_of(resource) {
            if let Some(Place::Object(object)) = self.place(path, &file.keys.join(".")) {
                edits.push(Edit::File {
                    keys: file.keys,
                    object: object.clone(),
                    is_uri: file.is_uri,
                });
            }
        }
        if let Some((name, url)) = definition::file_of(resource)
            && let Some(object) = self.copy(path, name, &url)
        {
            edits.push(Edit::File { keys: vec![name], object, is_uri: false });
        }
        if !edits.is_empty() {
            self.edits.insert(path, edits);
        }
    }

    fn place_child(&mut self, path: &'a str, stack: &LoadedStack, rewritten: Option<String>) {
        if rewritten.is_some() || self.place(path, TEMPLATE).is_some() {
            let name = self.add_file(rewritten.as_deref().unwrap_or(stack.file.text.expose()));
            let url = format!("{}{name}", self.folder.url);
            self.edits.entry(path).or_default().push(Edit::Template { url });
        }
    }

    /// `None` if the file can be sent as it is.
    fn rewrite(&mut self, path: &'a str, stack: &LoadedStack) -> Result<Option<String>, PlanError> {
        let copies = stack.includes.iter().map(|included| {
            let url = locations::snippet_url(&included.include)?;
            Some(self.copy(path, &url, &url)?.to_string())
        });
        let copies: Vec<_> = copies.collect();
        let mut edits =
            self.edits.iter().filter(|(edited, _)| path::stack_of(edited) == path).peekable();
        let has_edits = edits.peek().is_some() || copies.iter().any(Option::is_some);
        if !(has_edits || stack.edited || needs_rewriting(stack.file.text.expose())) {
            return Ok(None);
        }

        // A loop that cannot be written out stays, and an edit inside it then fails the check.
        let expanded = has_edits.then(|| stack.without_loops().ok()).flatten();
        let mut template = expanded.unwrap_or_else(|| Node::clone(&stack.node));
        for (edited, edits) in edits {
            let Some(resource) = self.model.effective.resources.get(*edited) else { continue };
            if let Some(declaration) =
                template.get_path_mut(&["Resources", declared_id(edited, resource)])
            {
                edits.iter().for_each(|edit| edit.write(declaration, resource));
            }
        }
        stack.restore_includes(&mut template);
        for (Included { include, .. }, copy) in stack.includes.iter().zip(&copies) {
            copy.iter().for_each(|copy| move_includes(&mut template, &include.written, copy));
        }
        self.snippets.insert(path, copies);
        let file = || stack.file.name.clone();
        template.to_text().map(Some).map_err(|error| PlanError::Syntax { file: file(), error })
    }
}

impl Edit<'_> {
    fn write(&self, declaration: &mut Node, resource: &Resource) {
        match self {
            Self::Code(code) => {
                write::code(
                    declaration,
                    resource,
                    Source { code: *code, keeps_storage_mode: true },
                );
            }
            Self::File { keys, object, is_uri: true } => {
                write::set_property(declaration, keys, &Node::string(object.to_string()));
            }
            Self::File { keys, object, is_uri: false } => {
                let members = [("Bucket", &object.bucket), ("Key", &object.key)];
                let location = Node::map(members.map(|(name, text)| (name, Node::string(text))));
                write::set_property(declaration, keys, &location);
            }
            Self::Template { url } => {
                let name = if resource.sam.is_some() { "Location" } else { TEMPLATE };
                write::set_property(declaration, &[name], &Node::string(url));
            }
        }
    }
}

fn move_includes(node: &mut Node, written: &Node, uri: &str) {
    if node.get("Name").and_then(Node::as_str) == Some(INCLUDE)
        && let Some(location) = node.get_path_mut(&["Parameters", "Location"])
        && location == written
    {
        location.kind = Kind::String(uri.to_owned());
    }
    match &mut node.kind {
        Kind::List(items) => items.iter_mut().for_each(|item| move_includes(item, written, uri)),
        Kind::Map(entries) => {
            entries.into_iter().for_each(|(_, member)| move_includes(member, written, uri));
        }
        _ => {}
    }
}
