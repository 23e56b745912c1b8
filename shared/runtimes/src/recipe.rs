//! What one source needs before it is a package.

use std::io::{Read, Seek};

use hotdrop_archive::{Sha256, sha256};
use hotdrop_protocol::runtime::BuildStep;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{BuildPhase, Catalogue, Error, Resolved, ZipFault, dependencies, job, tree::Tree};

/// It can be stored between a build's phases, and holds nothing secret.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Recipe {
    pub(crate) runtime: String,
    pub(crate) architecture: String,
    /// Empty, as its hash is, if the source has none.
    pub(crate) dependency_file: String,
    pub(crate) dependency_sha256: String,
    /// A hash of every file that decides what is installed.
    inputs_sha256: String,
    installation: Option<BuildStep>,
    compilation: Option<BuildStep>,
}

/// Checks a source zip, and finds what it needs. Memory grows with the number of files only.
pub fn inspect(
    source: impl Read + Seek,
    catalogue: &Catalogue,
    runtime: &str,
    architecture: &str,
) -> Result<Recipe, Error> {
    catalogue.find(runtime)?;
    let mut tree = Tree::open(source).map_err(Error::Source)?;
    if tree.entries.is_empty() {
        return Err(Error::Source(ZipFault::Empty));
    }
    let recipe = Recipe {
        runtime: runtime.to_owned(),
        architecture: architecture.to_owned(),
        ..Recipe::default()
    };
    let Some((language, file)) = language_of(&tree, catalogue, runtime)? else { return Ok(recipe) };

    let mut inputs = Sha256::new();
    for path in dependencies::inputs(&mut tree, &file, &language.lock_files) {
        let entry = &tree.entries[&path];
        let line = json!([path, entry.sha256.hex(), entry.is_executable, entry.link]);
        inputs.update(line.to_string().as_bytes());
    }
    let has_dependencies = dependencies::names_something(&mut tree, &file);
    Ok(Recipe {
        dependency_sha256: tree.file(&file).map(|entry| entry.sha256.hex()).unwrap_or_default(),
        dependency_file: file,
        inputs_sha256: inputs.finish().hex(),
        installation: language.installation.clone().filter(|_| has_dependencies),
        compilation: language.compilation.clone(),
        ..recipe
    })
}

/// The entry whose dependency file the source has, and that file. `None` if it runs as it is.
fn language_of<'a>(
    tree: &Tree<impl Read + Seek>,
    catalogue: &'a Catalogue,
    runtime: &str,
) -> Result<Option<(&'a Resolved, String)>, Error> {
    let at_top = || tree.entries.keys().filter(|path| !path.contains('/'));
    let mut found = catalogue.named(runtime).flat_map(|language| {
        let is_named = |path: &&String| match language.dependency_file.strip_prefix('*') {
            Some(ending) => path.ends_with(ending),
            None => **path == language.dependency_file,
        };
        let files = at_top().filter(is_named).filter(|path| tree.file(path).is_some());
        files.map(move |path| (language, path.clone()))
    });
    match (found.next(), found.next()) {
        (Some((_, one)), Some((_, other))) => Err(Error::TwoDependencyFiles(one, other)),
        (Some(only), None) => Ok(Some(only)),
        _ if runtime.starts_with("provided") && tree.file("bootstrap").is_some() => Ok(None),
        _ if catalogue.named(runtime).any(|language| language.compilation.is_none()) => Ok(None),
        _ => {
            let files = catalogue.named(runtime).map(|language| language.dependency_file.clone());
            Err(Error::NoDependencyFile(files.collect()))
        }
    }
}

impl Recipe {
    pub fn needs(&self, phase: BuildPhase) -> bool {
        self.step(phase).is_some()
    }

    /// A hash in hex. Sources with the same key install the same dependencies, so they can share
    /// one installation.
    pub fn dependency_key(&self) -> String {
        let step = self.installation.as_ref();
        let decisive = json!([
            self.dependency_sha256,
            self.inputs_sha256,
            self.runtime,
            self.architecture,
            step.map(|step| (&step.image, job::buildspec(&step.command), &step.variables)),
        ]);
        sha256(decisive.to_string().as_bytes()).hex()
    }

    pub(crate) fn step(&self, phase: BuildPhase) -> Option<&BuildStep> {
        match phase {
            BuildPhase::Installation => self.installation.as_ref(),
            BuildPhase::Compilation => self.compilation.as_ref(),
        }
    }
}
