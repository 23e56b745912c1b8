//! Puts the files that `AWS::Include` names into a template, before it is evaluated.

use std::{
    collections::{BTreeMap, btree_map::Entry},
    sync::Arc,
};

use hotdrop_evaluate::{Include, Splice};
use hotdrop_protocol::release::TemplateFile;
use hotdrop_template::{Node, limits::MAX_EXPANDED_BYTES, parse_leniently};

use crate::digest;

/// One use of `AWS::Include`, with what is known of its file.
pub struct Included {
    pub include: Include,
    /// The hash of the file's text, if that is at hand.
    pub digest: Option<String>,
    /// `None` if the file was not spliced in. The include then stays in the template as an unknown
    /// value.
    pub splice: Option<Splice>,
    /// The file was spliced in, and has only syntax that AWS documents for an included file.
    pub is_certain: bool,
}

pub struct Snippet {
    digest: String,
    /// `None` if the text is neither JSON nor YAML.
    content: Option<Node>,
    bytes: usize,
    is_plain: bool,
}

/// By URL or local path. Each file is read and parsed once, however often it is included.
#[derive(Default)]
pub struct Snippets(BTreeMap<String, Option<Arc<Snippet>>>);

impl Snippets {
    pub fn get_or_read<E>(
        &mut self,
        name: String,
        read: impl FnOnce(&str) -> Result<Option<TemplateFile>, E>,
    ) -> Result<Option<Arc<Snippet>>, E> {
        let entry = match self.0.entry(name) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => {
                let file = read(new.key())?;
                new.insert(file.map(|file| Arc::new(Snippet::new(file.text.expose()))))
            }
        };
        Ok(entry.clone())
    }
}

impl Snippet {
    fn new(text: &str) -> Self {
        let document = parse_leniently(text).ok();
        Self {
            digest: digest::of_text(text),
            bytes: document.as_ref().map_or(0, |document| document.root.to_json().len()),
            is_plain: document.as_ref().is_some_and(|it| !it.needs_rewriting && !it.has_short_tags),
            content: document.map(|document| document.root),
        }
    }
}

/// The template with the files in their places, or `None` if no file could take its place.
pub fn splice_all(
    written: &Node,
    files: Vec<(Include, Option<Arc<Snippet>>)>,
) -> (Option<Node>, Vec<Included>) {
    let mut template = None;
    let mut room = MAX_EXPANDED_BYTES;
    let mut all = Vec::new();
    for (include, snippet) in files {
        let snippet = snippet.as_deref();
        let splice = snippet.and_then(|snippet| {
            room = room.checked_sub(snippet.bytes)?;
            let content = snippet.content.as_ref()?;
            include.splice(template.get_or_insert_with(|| written.clone()), content)
        });
        let is_certain = splice.is_some() && snippet.is_some_and(|snippet| snippet.is_plain);
        let digest = snippet.map(|snippet| snippet.digest.clone());
        all.push(Included { include, digest, splice, is_certain });
    }
    (template.filter(|_| all.iter().any(|included| included.splice.is_some())), all)
}
