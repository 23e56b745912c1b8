//! A standalone function as a project: its definition, and the code that `filename` names.

use std::path::{Path, PathBuf};

use hotdrop_bundle::{ArtifactFile, Bundle, StackBundle};
use hotdrop_definition::{Definition, NamedCode};
use hotdrop_protocol::{ErrorCode, Target, drop_key::DEFINITION_NAMES, release::TemplateFile};
use tempfile::TempDir;

use super::read_text;
use crate::{
    args::Project,
    error::{Error, Result},
};

/// The definition, if that is what the project is.
pub fn definition_of(project: &Project) -> Option<PathBuf> {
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
pub fn bundle(path: &Path, project: &Project, drop_bucket: &str) -> Result<Bundle> {
    if project.has_values() {
        return Err(Error::new(
            ErrorCode::Usage,
            "a function takes no parameters, and its tags stand in its definition",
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
    let (artifact, directory) = package(code.as_deref())?;
    if let Some(artifact) = &artifact {
        definition.filename = None;
        definition.s3_bucket = Some(drop_bucket.to_owned());
        definition.s3_key = Some(format!("{}{}", target.drop_prefix(), artifact.key));
        file.text = definition.to_json().into();
    }
    let stack = StackBundle {
        target,
        template: file,
        artifacts: Vec::from_iter(artifact),
        release: Default::default(),
        nested: Default::default(),
    };
    Ok(Bundle { stacks: vec![stack], warnings: Vec::new(), directory })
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

/// Answers the folder too, which holds any zip that was made.
pub fn package(code: Option<&Path>) -> Result<(Option<ArtifactFile>, TempDir)> {
    let Some(code) = code else {
        let empty = tempfile::tempdir();
        return Ok((None, empty.map_err(|error| Error::unreadable(&std::env::temp_dir(), error))?));
    };
    let (artifact, directory) =
        hotdrop_bundle::package_code(code).map_err(|error| match error {
            hotdrop_bundle::Error::BrokenZip { .. } => {
                Error::new(ErrorCode::InvalidPackage, error.to_string())
            }
            _ => Error::unreadable(code, error),
        })?;
    Ok((Some(artifact), directory))
}
