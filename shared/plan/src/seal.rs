//! A seal is an address that cannot be overwritten, and stands in for one that a template names.
//!
//! A key or a tag may hold something else by the time that CloudFormation reads it. So the template
//! that is sent names a version, a digest or a copy. Seals are stored with the stack and not with a
//! release, because CloudFormation takes any new location for a change.

use std::collections::BTreeMap;

use hotdrop_evaluate::Resource;
use hotdrop_protocol::{
    ResourcePath,
    release::{Artifact, ObjectRef},
};

use crate::{
    Facts, Input, Model, Outcome,
    compare::{Differences, Sides},
    digest, locations,
    model::property,
    resolver::{Resolver, plain_text},
    resources::{
        NESTED_STACK, code_of, function::code::by_digest, named_code, state_machine::definition,
    },
};

/// By [`Site::id`].
pub type Seals = BTreeMap<String, Seal>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Seal {
    /// The [`Site::named`] that it stands in for.
    pub named: String,
    /// The [`Content::hash`] of what it holds.
    pub content: String,
    pub place: Place,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Place {
    Object(ObjectRef),
    /// `<repository>@sha256:<hex>`.
    Image(String),
    /// A copy of the text that the release has recorded, which [`render`](crate::render) makes.
    CopyOfText,
}

/// A part of a template that names something which can be overwritten.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Site {
    pub id: String,
    /// Its resource, or for an included file its stack.
    pub path: ResourcePath,
    pub input: Input,
    /// The key of its entry in the release's inputs.
    pub named: String,
    /// What the release found there.
    pub content: Option<Content>,
    /// CloudFormation will read it even if it is sent as it was before.
    pub is_read: bool,
    /// Its name ends in a hash, and no release is known to have found other content under it.
    pub is_content_addressed: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Content {
    /// Code, which a template can name by version.
    Code(Artifact),
    /// Another file. Not every property can name a version of one.
    File(Artifact),
    /// By digest.
    Image(String),
    /// Its hash.
    Text(String),
}

impl Content {
    pub fn hash(&self) -> &str {
        match self {
            Self::Code(artifact) | Self::File(artifact) => &artifact.sha256,
            Self::Image(hash) | Self::Text(hash) => hash,
        }
    }

    pub fn of_text(text: &str) -> Self {
        Self::Text(digest::of_text(text))
    }
}

impl Site {
    /// Whether `seal` holds what this release needs. Content that has gone is taken to be the same.
    pub fn is_held_by(&self, seal: &Seal) -> bool {
        match &self.content {
            Some(content) => seal.named == self.named && seal.content == content.hash(),
            None => seal.named == self.named && seal.place != Place::CopyOfText,
        }
    }
}

pub(crate) const CODE: &str = "Code";
pub(crate) const TEMPLATE: &str = "TemplateURL";

/// `part` is a property, the keys down to a part of one, or an included file's URL.
pub(crate) fn site_id(path: &str, part: &str) -> String {
    format!("{path}:{part}")
}

/// The sites of a release that is to follow `recorded`, which the stack describes now.
pub fn sites(model: &Model, recorded: Option<&Model>, facts: &Facts) -> Outcome<Vec<Site>> {
    let differences = recorded.map(|old| Differences::between(Sides { old, new: model }));
    let mut resolver = Resolver::new(model, Some(facts));
    if let Some(differences) = &differences {
        resolver = resolver.during(differences);
    }
    let mut sites = Vec::new();
    let mut add = |path: &str, part: &str, input: Input, is_read: bool| {
        let Some(named) = mutable_name(&input) else { return };
        let content = content_of(model, &input);
        let earlier = recorded.and_then(|recorded| content_of(recorded, &input));
        let is_overwritten =
            earlier.zip(content.as_ref()).is_some_and(|(then, now)| then.hash() != now.hash());
        let is_content_addressed = locations::is_content_addressed(&named) && !is_overwritten;
        let (id, path) = (site_id(path, part), path.into());
        sites.push(Site { id, path, input, named, content, is_read, is_content_addressed });
    };
    for (path, resource) in &model.effective.resources {
        let is_created = differences.as_ref().is_none_or(|all| all.is_created(path));
        let change = differences.as_ref().and_then(|all| all.modified.get(path.as_str()));
        if let Some(input) = code(resource, &mut resolver) {
            let is_sent = change.is_some_and(|one| one.has(CODE) || one.has("Architectures"));
            add(path, CODE, input, is_created || is_sent);
        }
        let is_updated = is_created || change.is_some();
        for file in locations::files_of(resource) {
            add(path, &file.keys.join("."), Input::File(file.object), is_updated);
        }
        if let Some((name, url)) = definition::file_of(resource) {
            add(path, name, Input::Template { url, stack: path.clone() }, is_updated);
        }
        // Nested templates and included files are read again at each operation.
        if let Some(url) = nested_url(resource) {
            add(path, TEMPLATE, Input::Template { url: url.to_owned(), stack: path.clone() }, true);
        }
    }
    for (path, stack) in &model.effective.stacks {
        for url in stack.includes.iter().filter_map(|one| locations::snippet_url(&one.include)) {
            add(path, &url, Input::Snippet(url.clone()), true);
        }
    }
    // No file can take the place of a template that is not part of the model.
    sites.retain(|site| {
        site.id != site_id(&site.path, TEMPLATE) || model.effective.stacks.contains_key(&site.path)
    });
    resolver.outcome(sites)
}

pub(crate) fn nested_url(resource: &Resource) -> Option<&str> {
    plain_text(property(resource, TEMPLATE)).filter(|_| resource.resource_type == NESTED_STACK)
}

fn code(resource: &Resource, resolver: &mut Resolver<'_>) -> Option<Input> {
    let code = code_of(resource).filter(|code| code.get("ZipFile").is_none())?;
    named_code(code).or_else(|| named_code(&resolver.known(code).ok()?))
}

/// `None` for a version or a digest, which always means the same.
fn mutable_name(input: &Input) -> Option<String> {
    match input {
        Input::Object(object) | Input::File(object) => {
            object.version.is_none().then(|| object.to_string())
        }
        Input::Image(uri) => (!uri.contains('@')).then(|| uri.clone()),
        Input::Template { url, .. } | Input::Snippet(url) => {
            (!url.contains("versionId=")).then(|| url.clone())
        }
        Input::Ssm(_) | Input::StackOutput { .. } => None,
    }
}

fn content_of(model: &Model, input: &Input) -> Option<Content> {
    let inputs = &model.recorded;
    let found = |object: &ObjectRef| inputs.objects.get(&object.to_string())?.clone();
    match input {
        Input::Object(object) => found(object).map(Content::Code),
        Input::File(object) => found(object).map(Content::File),
        Input::Image(uri) => {
            Some(Content::Image(by_digest(uri, inputs.images.get(uri)?.as_ref()?)))
        }
        Input::Template { url, .. } | Input::Snippet(url) => {
            Some(Content::of_text(inputs.templates.get(url)?.as_ref()?.text.expose()))
        }
        Input::Ssm(_) | Input::StackOutput { .. } => None,
    }
}
