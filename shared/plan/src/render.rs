//! The templates that CloudFormation is sent.

use std::{collections::BTreeMap, fmt};

use hotdrop_template::{Node, needs_rewriting};

use crate::{Model, digest, model::LoadedStack, path};

#[derive(Clone, PartialEq, Eq)]
pub struct Rendered {
    pub root: String,
    /// The nested templates that had to be rewritten, as file name and text, to be uploaded first.
    pub children: Vec<(String, String)>,
}

/// Templates hold secrets, so only the names are shown.
impl fmt::Debug for Rendered {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let children: Vec<_> = self.children.iter().map(|(name, _)| name).collect();
        f.debug_struct("Rendered").field("children", &children).finish_non_exhaustive()
    }
}

/// The effective templates: byte for byte where nothing is written in, and else as JSON.
///
/// `child_url` says where a file of [`Rendered::children`] will be.
pub fn render(model: &Model, child_url: impl Fn(&str) -> String) -> Rendered {
    let tree = &model.effective;
    let mut root = String::new();
    let mut children = BTreeMap::new();
    let mut moved = BTreeMap::<&str, Vec<Moved<'_>>>::new();
    // A stack's path sorts before those of the stacks in it, so this meets children first.
    for (path, stack) in tree.stacks.iter().rev() {
        let rewritten = rewrite(stack, moved.remove(path.as_str()).unwrap_or_default());
        if path.is_empty() {
            root = rewritten.unwrap_or_else(|| stack.file.text.expose().to_owned());
        } else if let Some(text) = rewritten {
            let file_name = format!("{}.json", digest::of_text(&text));
            let is_sam = tree.resources.get(path).is_some_and(|resource| resource.sam.is_some());
            moved.entry(path::stack_of(path)).or_default().push(Moved {
                logical_id: path::logical_id(path),
                property: if is_sam { "Location" } else { "TemplateURL" },
                url: child_url(&file_name),
            });
            children.insert(file_name, text);
        }
    }
    Rendered { root, children: children.into_iter().collect() }
}

/// A nested stack whose template is now elsewhere.
struct Moved<'a> {
    logical_id: &'a str,
    property: &'static str,
    url: String,
}

/// `None` if the file can be sent as it is.
fn rewrite(stack: &LoadedStack, moved: Vec<Moved<'_>>) -> Option<String> {
    if moved.is_empty() {
        let is_rewritten = stack.edited || needs_rewriting(stack.file.text.expose());
        return is_rewritten.then(|| stack.node.to_json());
    }
    // Loading wrote these loops out once already, so it does not fail now.
    let mut template = stack.without_loops().unwrap_or_else(|_| Node::clone(&stack.node));
    for Moved { logical_id, property, url } in moved {
        if let Some(declaration) = template.get_path_mut(&["Resources", logical_id]) {
            crate::pins::set_property(declaration, property, &url);
        }
    }
    Some(template.to_json())
}
