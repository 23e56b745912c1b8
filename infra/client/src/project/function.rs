//! A standalone function as a project: its definition, and the code that `filename` names.

use std::path::{Path, PathBuf};

use hotdrop_bundle::Bundle;
use hotdrop_definition::{Definition, NamedCode};
use hotdrop_protocol::{ErrorCode, Target, drop_key::DEFINITION_NAMES, release::TemplateFile};

use super::{Code, Project, read_text};
use crate::{Client, Error, Result};

/// The definition, if that is what the project is.
pub(super) fn definition_of(project: &Project) -> Option<PathBuf> {
    let in_folder =
        DEFINITION_NAMES.iter().map(|name| project.path.join(name)).find(|path| path.is_file());
    let named_so = project
        .path
        .file_name()
        .is_some_and(|name| DEFINITION_NAMES.iter().any(|known| name == *known));
    let is_function =
        project.target.as_ref().map_or(named_so || in_folder.is_some(), Target::is_function);
    is_function.then(|| in_folder.unwrap_or_else(|| project.path.clone()))
}

/// Local code travels under `artifacts/`, so that it and its definition are one drop.
pub(super) fn bundle(client: &Client, project: &Project, path: &Path) -> Result<Bundle> {
    if project.has_values() {
        return Err(Error::new(
            ErrorCode::Usage,
            "a function takes no parameters, and its tags belong in its function.yaml",
        ));
    }
    let mut file = read_text(path, ErrorCode::InvalidDefinition)?;
    let target = match &project.target {
        Some(target) => target.clone(),
        None => named_in(&file)?,
    };
    let mut definition = Definition::parse(&file, target.name())
        .map_err(|error| Error::new(ErrorCode::InvalidDefinition, error.to_string()))?;
    let code = match definition.named_code() {
        Some(NamedCode::File(name)) => Some(path.with_file_name(name)),
        _ => None,
    };
    let code = Code::package(code.as_deref())?;
    if let Some(artifact) = &code.artifact {
        definition.filename = None;
        definition.s3_bucket = Some(client.drop_bucket.clone());
        definition.s3_key = Some(format!("{}{}", target.drop_prefix(), artifact.key));
        file.text = definition.to_json().into();
    }
    Ok(code.into_bundle(client, target, file, path))
}

fn named_in(file: &TemplateFile) -> Result<Target> {
    let root = hotdrop_template::parse(file.text.expose()).map_err(|error| {
        Error::new(ErrorCode::InvalidDefinition, format!("{}: {error}", file.name))
    })?;
    let name = root.get("function_name").and_then(|name| name.as_str());
    name.and_then(|name| Target::function(name).ok()).ok_or_else(|| {
        Error::new(
            ErrorCode::Usage,
            format!("{} has no valid `function_name`; give `--target functions/<name>`", file.name),
        )
    })
}
