//! Makes files to upload, and names each by its hash.

use std::{
    collections::HashMap,
    fs::{self, File},
    io::{self, BufWriter},
    path::{Path, PathBuf},
};

use hotdrop_archive::Sha256;
use tempfile::TempDir;

use crate::{ArtifactFile, Error, Inputs};

pub(crate) struct Artifacts {
    pub directory: TempDir,
    pub inputs: Inputs,
    files_made: usize,
    /// By canonical path, since many functions often share one folder of code.
    zipped: HashMap<PathBuf, ArtifactFile>,
}

impl Artifacts {
    pub(crate) fn new() -> Result<Self, Error> {
        let directory = TempDir::with_prefix("hotdrop-").map_err(Error::Scratch)?;
        Ok(Self { directory, inputs: Inputs::default(), files_made: 0, zipped: HashMap::new() })
    }

    /// A zip goes as it is, and anything else is zipped.
    pub(crate) fn code(&mut self, path: &Path) -> Result<ArtifactFile, Error> {
        if !is_named_as_zip(path) {
            return self.zip(path);
        }
        let file = File::open(path).map_err(Error::read(path))?;
        hotdrop_archive::check_zip(file)
            .map_err(|cause| Error::BrokenZip { path: path.to_owned(), cause })?;
        self.existing(path)
    }

    /// A file of the user's, uploaded from where it is.
    pub(crate) fn existing(&mut self, path: &Path) -> Result<ArtifactFile, Error> {
        self.inputs.add(path);
        as_is(path, path.extension().and_then(|extension| extension.to_str()))
    }

    pub(crate) fn zip(&mut self, path: &Path) -> Result<ArtifactFile, Error> {
        // A single file is stored under its own name, which a link does not share with its target.
        let identity = if path.is_dir() {
            path.canonicalize().map_err(Error::read(path))?
        } else {
            path.to_owned()
        };
        if let Some(artifact) = self.zipped.get(&identity) {
            return Ok(artifact.clone());
        }
        let zip = self.new_path();
        hotdrop_archive::zip_path(
            path,
            BufWriter::new(File::create(&zip).map_err(Error::Scratch)?),
        )?;
        let artifact = as_is(&zip, Some("zip"))?;
        self.inputs.add(path);
        self.zipped.insert(identity, artifact.clone());
        Ok(artifact)
    }

    pub(crate) fn template(&mut self, text: &str) -> Result<ArtifactFile, Error> {
        let path = self.new_path();
        fs::write(&path, text).map_err(Error::Scratch)?;
        as_is(&path, Some("template"))
    }

    fn new_path(&mut self) -> PathBuf {
        self.files_made += 1;
        self.directory.path().join(self.files_made.to_string())
    }
}

fn is_named_as_zip(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default();
    path.is_file()
        && ["zip", "jar", "war"].iter().any(|known| extension.eq_ignore_ascii_case(known))
}

fn as_is(path: &Path, extension: Option<&str>) -> Result<ArtifactFile, Error> {
    let mut hasher = Sha256::new();
    File::open(path)
        .and_then(|mut file| io::copy(&mut file, &mut hasher))
        .map_err(Error::read(path))?;
    let digest = hasher.finish();
    // The key goes into URLs unescaped.
    let is_safe = |extension: &&str| {
        !extension.is_empty() && extension.bytes().all(|byte| byte.is_ascii_alphanumeric())
    };
    let extension = extension.filter(is_safe).unwrap_or("bin").to_ascii_lowercase();
    Ok(ArtifactFile {
        key: format!("artifacts/{}.{extension}", digest.hex()),
        path: path.to_owned(),
        sha256_base64: digest.base64(),
    })
}

pub(crate) fn add_once(artifacts: &mut Vec<ArtifactFile>, artifact: ArtifactFile) {
    if artifacts.iter().all(|other| other.key != artifact.key) {
        artifacts.push(artifact);
    }
}
