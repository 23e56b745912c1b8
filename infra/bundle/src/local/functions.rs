//! Functions whose code cannot be packaged as the template has it.

use std::path::Path;

use hotdrop_template::Node;

use super::references;
use crate::Error;

pub(super) fn check(
    template: &mut Node,
    path: &Path,
    warnings: &mut Vec<String>,
) -> Result<(), Error> {
    let has_global_code = template.get_path(&["Globals", "Function", "CodeUri"]).is_some();
    let has_macro = has_other_macro(template);
    for (id, resource) in references::resources(template) {
        let line = resource.at.line;
        let refuse = |cause| {
            Err(Error::InTemplate { template: path.to_owned(), line, cause: Box::new(cause) })
        };
        let is_incomplete =
            has_macro || resource.get_path(&["Properties", "Fn::Transform"]).is_some();
        if has_local_image(resource) {
            return refuse(Error::LocalImage(id.to_owned()));
        }
        if references::lacks_own_code(resource) && !has_global_code && !is_incomplete {
            return refuse(Error::NoCode(id.to_owned()));
        }
        if is_unbuilt(resource) {
            let path = path.display();
            warnings.push(format!("{path}, line {line}: {id:?} has a `BuildMethod` but is zipped as it is; push the output of `sam build`"));
        }
    }
    Ok(())
}

/// One of the user's own may add any property.
fn has_other_macro(template: &Node) -> bool {
    let Some(transform) = template.get("Transform") else { return false };
    let names = transform.as_list().unwrap_or(std::slice::from_ref(transform));
    names.iter().any(|name| !name.as_str().is_some_and(|name| name.starts_with("AWS::")))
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
