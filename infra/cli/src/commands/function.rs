//! A standalone function as a project: its definition, and the code that `filename` names.

use std::path::{Path, PathBuf};

use hotdrop_bundle::{ArtifactFile, Bundle, StackBundle};
use hotdrop_definition::{Definition, NamedCode};
use hotdrop_protocol::{Target, release::TemplateFile};

use super::read_text;
use crate::{
    args::Project,
    error::{Error, Result},
};

const FILE_NAMES: [&str; 3] = ["function.yaml", "function.yml", "function.json"];

/// The definition, if that is what the project is.
pub fn definition_of(project: &Project) -> Option<PathBuf> {
    let in_folder =
        FILE_NAMES.iter().map(|name| project.path.join(name)).find(|path| path.is_file());
    let named_so =
        project.path.file_name().is_some_and(|name| FILE_NAMES.iter().any(|known| name == *known));
    let is_function =
        project.target.as_ref().map_or(named_so || in_folder.is_some(), Target::is_function);
    is_function.then(|| in_folder.unwrap_or_else(|| project.path.clone()))
}

/// Local code travels under `artifacts/`, so that it and its definition are one drop.
pub fn bundle(path: &Path, project: &Project, drop_bucket: &str) -> Result<Bundle> {
    if !(project.parameter.is_empty()
        && project.parameter_file.is_empty()
        && project.tag.is_empty())
    {
        return Err(Error::new(
            "usage",
            "a function takes no parameters, and its tags stand in its definition",
        ));
    }
    let mut file = read_text(path, "invalid_definition")?;
    let target = match &project.target {
        Some(target) => target.clone(),
        None => named_in(&file)?,
    };
    let mut definition = Definition::parse(&file, target.name())
        .map_err(|error| Error::new("invalid_definition", error.to_string()))?;
    let directory =
        tempfile::tempdir().map_err(|error| Error::unreadable(&std::env::temp_dir(), error))?;
    let mut artifacts = Vec::new();
    if let Some(NamedCode::File(name)) = definition.named_code() {
        let artifact = package(&path.with_file_name(name), directory.path())?;
        definition.filename = None;
        definition.s3_bucket = Some(drop_bucket.to_owned());
        definition.s3_key = Some(format!("{}{}", target.drop_prefix(), artifact.key));
        file.text = definition.to_json().into();
        artifacts.push(artifact);
    }
    let stack = StackBundle {
        target,
        template: file,
        artifacts,
        release: Default::default(),
        nested: Default::default(),
    };
    Ok(Bundle { stacks: vec![stack], warnings: Vec::new(), directory })
}

fn named_in(file: &TemplateFile) -> Result<Target> {
    let root = hotdrop_template::parse(file.text.expose())
        .map_err(|error| Error::new("invalid_definition", format!("{}: {error}", file.name)))?;
    let name = root.get("function_name").and_then(|name| name.as_str());
    name.and_then(|name| Target::function(name).ok()).ok_or_else(|| {
        Error::new(
            "usage",
            format!("{} has no valid `function_name`; give `--target functions/<name>`", file.name),
        )
    })
}

/// A zip goes as it is, and anything else is zipped.
fn package(code: &Path, scratch: &Path) -> Result<ArtifactFile> {
    let unreadable = |error: &dyn std::fmt::Display| Error::unreadable(code, error);
    let mut path = code.to_owned();
    if !(code.is_file()
        && code.extension().is_some_and(|ending| ending == "zip" || ending == "jar"))
    {
        path = scratch.join("code.zip");
        let zip = std::fs::File::create(&path).map_err(|error| unreadable(&error))?;
        hotdrop_archive::zip_path(code, zip).map_err(|error| unreadable(&error))?;
    }
    let mut hash = hotdrop_archive::Sha256::new();
    std::fs::File::open(&path)
        .and_then(|mut zip| std::io::copy(&mut zip, &mut hash))
        .map_err(|error| unreadable(&error))?;
    let digest = hash.finish();
    Ok(ArtifactFile {
        key: format!("artifacts/{}.zip", digest.hex()),
        path,
        sha256_base64: digest.base64(),
    })
}
