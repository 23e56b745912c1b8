//! What the rest of a release means for a provider's resource.

use std::collections::BTreeSet;

use hotdrop_evaluate::Value;

use crate::{
    compare::Draft,
    model::Tree,
    resolver::Gap,
    resources::{ALIAS, FUNCTION, function},
};

/// What this release does to the provider itself.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Upgrade {
    None,
    Function,
    /// It moves the alias by which the provider is called.
    Alias,
}

/// Finds the provider's function by its name, since the template may give the ARN as a reference, a
/// parameter or text.
pub fn upgrade(provider_arn: &str, draft: &mut Draft<'_>) -> Result<Upgrade, Gap> {
    // arn:<partition>:lambda:<region>:<account>:function:<name>[:<qualifier>]
    let mut fields = provider_arn.split(':').skip(6);
    let (name, qualifier) = (fields.next(), fields.next());
    let tree = &*draft.sides.new.effective;
    let mut found = Vec::new();
    for change in draft.differences.modified.values() {
        let (path, upgrade) = match change.new.resource_type.as_str() {
            FUNCTION => (Some(change.path), Upgrade::Function),
            ALIAS if qualifier.is_some() => {
                let is_other = change.after("Name").as_str().is_some_and(|n| Some(n) != qualifier);
                (tree.function_of(change.path).filter(|_| !is_other), Upgrade::Alias)
            }
            _ => continue,
        };
        let Some((path, resource)) = path.and_then(|path| Some((path, tree.get(path, FUNCTION)?)))
        else {
            continue;
        };
        let its_name = function::name(path, resource, &mut draft.resolver);
        found.push(its_name.map(|it| if Some(&*it) == name { upgrade } else { Upgrade::None }));
    }
    found.into_iter().try_fold(Upgrade::None, |most, upgrade| Ok(most.max(upgrade?)))
}

/// The attributes of the resource at `path` that any template of the release reads.
pub fn attributes_read(path: &str, tree: &Tree) -> Vec<String> {
    let in_resources = tree.resources.values().flat_map(|resource| {
        let sections = [&resource.properties, &resource.attributes, &resource.unmapped];
        sections.into_iter().flat_map(|section| section.values()).chain([&resource.metadata])
    });
    let outputs = tree.stacks.values().flat_map(|stack| stack.outputs.values());
    let in_outputs = outputs.flat_map(|output| [&output.value, &output.export_name]);
    let references = in_resources.chain(in_outputs).flat_map(Value::references);
    let read: BTreeSet<_> =
        references.filter(|to| to.path == path).filter_map(|to| to.attribute.clone()).collect();
    read.into_iter().collect()
}
