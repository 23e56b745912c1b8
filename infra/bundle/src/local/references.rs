//! Finds the values in a template that may name a local path.

use hotdrop_template::{Kind, Node};

use super::properties::{self, CODE_URI, FILE_URI, Packaging};

pub(super) type Reference<'tree> = (&'tree mut Node, Packaging);

/// Calls `visit` with each of them, which may replace it.
pub(super) fn try_for_each<E>(
    template: &mut Node,
    visit: &mut impl FnMut(Reference<'_>) -> Result<(), E>,
) -> Result<(), E> {
    let mut is_global_code_used = false;
    for (_, resource) in resources(template) {
        is_global_code_used |= lacks_own_code(resource);
        let resource_type = resource.get("Type").and_then(Node::as_str).unwrap_or_default();
        for (path, packaging) in properties::of_type(resource_type) {
            let values = select(resource, &format!("Properties.{path}"));
            values.into_iter().try_for_each(|value| visit((value, *packaging)))?;
        }
    }
    // `sam build` gives each function its own code, and leaves a global path that leads nowhere.
    let global_code = is_global_code_used.then_some(("Globals.Function.CodeUri", CODE_URI));
    for (path, packaging) in
        global_code.into_iter().chain([("Globals.Api.DefinitionUri", FILE_URI)])
    {
        select(template, path).into_iter().try_for_each(|value| visit((value, packaging)))?;
    }
    let mut locations = Vec::new();
    find_includes(template, false, &mut locations);
    locations.into_iter().try_for_each(|location| visit((location, FILE_URI)))
}

/// Each resource with its logical id, those in `Fn::ForEach` loops too.
pub(super) fn resources(template: &mut Node) -> Vec<(&str, &mut Node)> {
    let mut found = Vec::new();
    let mut sections = select(template, "Resources");
    while let Some(section) = sections.pop() {
        for (id, resource) in section.as_map_mut().into_iter().flatten() {
            if id.starts_with("Fn::ForEach::") {
                sections.extend(resource.as_list_mut().and_then(|arguments| arguments.last_mut()));
            } else {
                found.push((id.as_str(), resource));
            }
        }
    }
    found
}

/// Whether this is a SAM function that can get its code only from `Globals`.
pub(super) fn lacks_own_code(resource: &Node) -> bool {
    let has = |property| resource.get_path(&["Properties", property]).is_some();
    resource.get("Type").and_then(Node::as_str) == Some("AWS::Serverless::Function")
        && !["CodeUri", "InlineCode", "ImageUri"].into_iter().any(has)
}

fn select<'tree>(root: &'tree mut Node, path: &str) -> Vec<&'tree mut Node> {
    path.split('.').fold(vec![root], |nodes, step| {
        let entries = nodes.into_iter().filter_map(Node::as_map_mut).flatten();
        entries.filter(|(key, _)| step == "*" || step == *key).map(|(_, value)| value).collect()
    })
}

fn find_includes<'tree>(
    node: &'tree mut Node,
    is_transform: bool,
    locations: &mut Vec<&'tree mut Node>,
) {
    if is_transform && node.get("Name").and_then(Node::as_str) == Some("AWS::Include") {
        return locations.extend(select(node, "Parameters.Location"));
    }
    match &mut node.kind {
        Kind::List(items) => {
            items.iter_mut().for_each(|item| find_includes(item, is_transform, locations))
        }
        Kind::Map(entries) => {
            for (key, value) in entries {
                find_includes(
                    value,
                    matches!(key.as_str(), "Fn::Transform" | "Transform"),
                    locations,
                );
            }
        }
        _ => {}
    }
}

/// The path that a value names, unless it is a URL or is known only to CloudFormation.
pub(super) fn local_path(value: &Node) -> Option<&str> {
    value.as_str().filter(|text| !text.contains("://") && !text.contains("{{resolve:"))
}
