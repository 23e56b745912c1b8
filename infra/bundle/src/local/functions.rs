//! Functions whose code cannot be packaged as the template has it.

use hotdrop_template::Node;

use super::{
    address::Address,
    document::Document,
    in_file,
    references::{self, type_of},
    scope::transforms,
};
use crate::Error;

/// Returns the code properties that are left out, and so stand for the template's own folder.
pub(super) fn check(
    document: &Document,
    warnings: &mut Vec<String>,
) -> Result<Vec<Address>, Error> {
    let template = &document.whole;
    let mut left_out = Vec::new();
    for found in references::resources(template) {
        let (id, resource, line) = (found.key(), found.node, found.node.at.line);
        let file = document.file_of(&found.address);
        let mut warn =
            |text| warnings.push(format!("{}, line {line}: {id:?} {text}", file.display()));
        if has_local_image(resource) {
            return Err(in_file(file, line, Error::LocalImage(id.to_owned())));
        }
        if let Some(property) = missing_code(resource, template) {
            if has_handler(resource, template) {
                warn("names no code, so the template's whole folder is zipped as its code");
                left_out
                    .push([&found.address[..], &["Properties".into(), property.into()]].concat());
            } else if property == "CodeUri" {
                return Err(in_file(file, line, Error::NoCode(id.to_owned())));
            }
        }
        if is_unbuilt(resource) {
            warn("has a `BuildMethod` but is zipped as it is; push the output of `sam build`");
        }
    }
    Ok(left_out)
}

/// The property that should name the function's code, if nothing does or can.
fn missing_code(resource: &Node, template: &Node) -> Option<&'static str> {
    let properties = resource.get("Properties");
    let globals = template.get("Globals");
    let shared = globals.and_then(|globals| globals.get("Function"));
    // A macro or a function in one of these places may supply any property.
    let is_open = |node: &Node| node.entries().any(|(key, _)| key.starts_with("Fn::"));
    let places = [Some(template), Some(resource), properties, globals, shared];
    if has_other_macro(template) || places.into_iter().flatten().any(is_open) {
        return None;
    }
    let lacks = |node: Option<&Node>, key| node.and_then(|node| node.get(key)).is_none();
    if type_of(resource) == "AWS::Lambda::Function" {
        return lacks(properties, "Code").then_some("Code");
    }
    (references::lacks_own_code(resource) && lacks(shared, "CodeUri")).then_some("CodeUri")
}

fn has_handler(resource: &Node, template: &Node) -> bool {
    let package_type = resource.get_path(&["Properties", "PackageType"]).and_then(Node::as_str);
    let shared = template.get_path(&["Globals", "Function", "Handler"]);
    package_type != Some("Image")
        && resource.get_path(&["Properties", "Handler"]).or(shared).is_some()
}

/// Whether the template uses a macro that is not AWS's. Such a macro may add any property.
fn has_other_macro(template: &Node) -> bool {
    let is_from_aws = |name: &Node| name.as_str().is_some_and(|name| name.starts_with("AWS::"));
    !transforms(template).iter().all(is_from_aws)
}

fn has_local_image(resource: &Node) -> bool {
    let image = match resource.get("Type").and_then(Node::as_str) {
        Some("AWS::Serverless::Function") => resource.get_path(&["Properties", "ImageUri"]),
        Some("AWS::Lambda::Function") => resource.get_path(&["Properties", "Code", "ImageUri"]),
        _ => return false,
    };
    match image {
        // `sam build` writes a bare `name:tag`, which only the local Docker knows.
        Some(image) => references::local_path(image).is_some_and(|uri| !uri.contains('/')),
        None => resource.get_path(&["Metadata", "Dockerfile"]).is_some(),
    }
}

fn is_unbuilt(resource: &Node) -> bool {
    let has_metadata = |key| resource.get_path(&["Metadata", key]).is_some();
    let is_local =
        |key| resource.get_path(&["Properties", key]).and_then(references::local_path).is_some();
    has_metadata("BuildMethod")
        && !has_metadata("SamResourceId")
        && ["CodeUri", "ContentUri"].into_iter().any(is_local)
}
