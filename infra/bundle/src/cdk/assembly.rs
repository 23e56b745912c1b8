//! The stacks of a cloud assembly and of those nested in it, in dependency order.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
};

use super::schema::{self, Artifact, ArtifactKind, Manifest, ValidationReport};
use crate::{Error, Inputs};

pub(super) struct Stack {
    /// Its key in the manifest of its assembly.
    id: String,
    /// Its name in CloudFormation.
    pub name: String,
    /// Its construct path, such as `Prod/Api`.
    pub path: String,
    /// The construct path of the innermost Stage that holds it.
    pub stage: Option<String>,
    /// The folder of its assembly.
    pub folder: PathBuf,
    pub template: PathBuf,
    pub asset_manifests: Vec<PathBuf>,
    pub artifact: Artifact,
}

impl Stack {
    /// Whether it depends directly on the other stack. The CDK allows that only within one Stage.
    pub(super) fn needs(&self, other: &Self) -> bool {
        self.folder == other.folder && self.artifact.dependencies.contains(&other.id)
    }

    /// The region that the app has fixed for it.
    pub(super) fn region(&self) -> Option<&str> {
        let (_, region) = self.artifact.environment.as_ref()?.rsplit_once('/')?;
        (region != "unknown-region").then_some(region)
    }
}

pub(super) fn stacks(folder: &Path, inputs: &mut Inputs) -> Result<Vec<Stack>, Error> {
    check_validation(folder, inputs)?;
    let mut stacks = Vec::new();
    collect(folder, None, &mut HashSet::new(), &mut stacks, inputs)?;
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
    stage: Option<&str>,
    seen: &mut HashSet<PathBuf>,
    stacks: &mut Vec<Stack>,
    inputs: &mut Inputs,
) -> Result<(), Error> {
    if !seen.insert(folder.canonicalize().map_err(Error::read(folder))?) {
        return Err(Error::NestedInItself(folder.to_owned()));
    }
    let manifest = schema::read(&folder.join("manifest.json"), inputs)?;
    let assembly = Assembly { folder, stage, manifest };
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
                let stage = artifact.properties.display_name.as_deref().unwrap_or(id);
                collect(&nested, Some(stage), seen, stacks, inputs)?;
            }
            ArtifactKind::Assets | ArtifactKind::Other => {}
        }
    }
    Ok(())
}

struct Assembly<'path> {
    folder: &'path Path,
    stage: Option<&'path str>,
    manifest: Manifest,
}

impl Assembly<'_> {
    /// The artifacts, each after those that it depends on, and otherwise in the manifest's order.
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
        let asset_manifests = artifact
            .dependencies
            .iter()
            .filter_map(|id| self.manifest.artifacts.get_key_value(id))
            .filter(|(_, dependency)| dependency.kind == ArtifactKind::Assets)
            .map(|(id, assets)| self.path(id, &assets.properties.file));
        Ok(Stack {
            id: id.to_owned(),
            name: artifact.properties.stack_name.as_deref().unwrap_or(id).to_owned(),
            path: artifact.display_name.as_deref().unwrap_or(id).to_owned(),
            stage: self.stage.map(str::to_owned),
            folder: self.folder.to_owned(),
            template: self.path(id, &artifact.properties.template_file)?,
            asset_manifests: asset_manifests.collect::<Result<_, _>>()?,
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
