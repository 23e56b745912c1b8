//! The stacks of a cloud assembly and of those nested in it, in dependency order.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
};

use super::schema::{self, Artifact, ArtifactKind, Manifest, ValidationReport};
use crate::{Error, Inputs};

pub(super) struct Stack {
    pub name: String,
    /// The folder of its assembly.
    pub folder: PathBuf,
    pub template: PathBuf,
    pub asset_manifests: Vec<PathBuf>,
    /// The names of the stacks that it depends on directly.
    pub needs: Vec<String>,
    pub artifact: Artifact,
}

pub(super) fn stacks(folder: &Path, inputs: &mut Inputs) -> Result<Vec<Stack>, Error> {
    check_validation(folder, inputs)?;
    let mut stacks = Vec::new();
    collect(folder, &mut HashSet::new(), &mut stacks, inputs)?;
    Ok(stacks)
}

/// `cdk synth` leaves its output behind even when it fails.
fn check_validation(folder: &Path, inputs: &mut Inputs) -> Result<(), Error> {
    let path = folder.join("validation-report.json");
    let report: ValidationReport =
        if path.is_file() { schema::read(&path, inputs)? } else { Default::default() };
    match report.plugin_reports.into_iter().find(|plugin| plugin.conclusion == "failure") {
        Some(plugin) => Err(Error::SynthesisFailed(plugin.plugin_name)),
        None => Ok(()),
    }
}

fn collect(
    folder: &Path,
    seen: &mut HashSet<PathBuf>,
    stacks: &mut Vec<Stack>,
    inputs: &mut Inputs,
) -> Result<(), Error> {
    if !seen.insert(folder.canonicalize().map_err(Error::read(folder))?) {
        return Err(Error::NestedInItself(folder.to_owned()));
    }
    let manifest = schema::read(&folder.join("manifest.json"), inputs)?;
    let assembly = Assembly { folder, manifest };
    if !assembly.manifest.missing.is_empty() {
        return Err(Error::MissingContext(
            assembly.manifest.missing.into_iter().map(|missing| missing.key).collect(),
        ));
    }
    for (id, artifact) in assembly.in_dependency_order()? {
        match artifact.kind {
            ArtifactKind::Stack => stacks.push(assembly.stack(id, artifact)?),
            ArtifactKind::Assembly => {
                let nested = assembly.path(id, &artifact.properties.directory_name)?;
                collect(&nested, seen, stacks, inputs)?;
            }
            ArtifactKind::Assets | ArtifactKind::Other => {}
        }
    }
    Ok(())
}

struct Assembly<'path> {
    folder: &'path Path,
    manifest: Manifest,
}

impl Assembly<'_> {
    /// Otherwise in the order of the manifest.
    fn in_dependency_order(&self) -> Result<Vec<(&str, &Artifact)>, Error> {
        let mut waiting: Vec<_> = self.manifest.artifacts.iter().collect();
        let mut placed = HashSet::new();
        let mut ordered = Vec::new();
        while let Some((first, _)) = waiting.first() {
            let is_ready =
                |artifact: &Artifact| artifact.dependencies.iter().all(|id| placed.contains(id));
            let Some(index) = waiting.iter().position(|(_, artifact)| is_ready(artifact)) else {
                return Err(self
                    .broken(format!("the dependencies of {first:?} are missing or form a loop")));
            };
            let (id, artifact) = waiting.remove(index);
            placed.insert(id);
            ordered.push((id.as_str(), artifact));
        }
        Ok(ordered)
    }

    fn stack(&self, id: &str, artifact: &Artifact) -> Result<Stack, Error> {
        let dependencies = |kind| {
            let all = artifact
                .dependencies
                .iter()
                .filter_map(|id| self.manifest.artifacts.get_key_value(id));
            all.filter(move |(_, dependency)| dependency.kind == kind)
        };
        Ok(Stack {
            name: stack_name(id, artifact),
            folder: self.folder.to_owned(),
            template: self.path(id, &artifact.properties.template_file)?,
            asset_manifests: dependencies(ArtifactKind::Assets)
                .map(|(id, assets)| self.path(id, &assets.properties.file))
                .collect::<Result<_, _>>()?,
            needs: dependencies(ArtifactKind::Stack)
                .map(|(id, stack)| stack_name(id, stack))
                .collect(),
            artifact: artifact.clone(),
        })
    }

    fn path(&self, id: &str, relative: &Option<PathBuf>) -> Result<PathBuf, Error> {
        relative
            .as_ref()
            .map(|path| self.folder.join(path))
            .ok_or_else(|| self.broken(format!("{id:?} names no file")))
    }

    fn broken(&self, cause: String) -> Error {
        Error::Manifest { path: self.folder.join("manifest.json"), cause }
    }
}

fn stack_name(id: &str, artifact: &Artifact) -> String {
    artifact.properties.stack_name.as_deref().unwrap_or(id).to_owned()
}
