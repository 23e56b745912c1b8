//! Makes files to upload, and names each by its hash.

use std::{
    collections::HashMap,
    fs::{self, File},
    io::{self, BufWriter, Read},
    path::{Path, PathBuf},
};

use hotdrop_archive::{Contents, Purpose, Sha256};
use tempfile::TempDir;

use crate::{ArtifactFile, Error, Inputs};

pub(crate) struct Artifacts {
    pub directory: TempDir,
    pub inputs: Inputs,
    files_made: usize,
    /// By canonical path, since many functions often share one folder of code.
    zipped: HashMap<(PathBuf, Purpose), ArtifactFile>,
}

impl Artifacts {
    pub(crate) fn new() -> Result<Self, Error> {
        let directory = TempDir::with_prefix("hotdrop-").map_err(Error::Scratch)?;
        Ok(Self { directory, inputs: Inputs::default(), files_made: 0, zipped: HashMap::new() })
    }

    /// The code of a function or a layer.
    pub(crate) fn code(&mut self, path: &Path) -> Result<ArtifactFile, Error> {
        self.archive(path, Purpose::Lambda)
    }

    /// A zip goes as it is, whatever its name, and anything else is zipped.
    pub(crate) fn archive(&mut self, path: &Path, purpose: Purpose) -> Result<ArtifactFile, Error> {
        let is_named_so = is_named_as_zip(path);
        if !is_named_so && !starts_as_zip(path) {
            return self.zip_for(path, purpose);
        }
        let file = File::open(path).map_err(Error::read(path))?;
        hotdrop_archive::check_zip(file)
            .map_err(|cause| Error::BrokenZip { path: path.to_owned(), cause })?;
        if is_named_so {
            return self.existing(path);
        }
        self.inputs.add(path);
        as_is(path, Some("zip"))
    }

    /// A file of the user's, uploaded from where it is.
    pub(crate) fn existing(&mut self, path: &Path) -> Result<ArtifactFile, Error> {
        self.inputs.add(path);
        as_is(path, path.extension().and_then(|extension| extension.to_str()))
    }

    /// A CDK asset, which may be code, a web site or anything else.
    pub(crate) fn zip(&mut self, path: &Path) -> Result<ArtifactFile, Error> {
        self.zip_for(path, Purpose::HashedAsset)
    }

    fn zip_for(&mut self, path: &Path, purpose: Purpose) -> Result<ArtifactFile, Error> {
        // A single file is stored under its own name, which a link does not share with its target.
        let identity = if path.is_dir() {
            (path.canonicalize().map_err(Error::read(path))?, purpose)
        } else {
            (path.to_owned(), purpose)
        };
        if let Some(artifact) = self.zipped.get(&identity) {
            return Ok(artifact.clone());
        }
        let contents = Contents::of(path, purpose)?;
        let zip = self.new_path();
        let file = File::create(&zip).map_err(Error::Scratch)?;
        hotdrop_archive::zip_contents(&contents, BufWriter::new(file))?;
        let artifact = as_is(&zip, Some("zip"))?;
        self.inputs.add_zipped(path, &contents);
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

pub fn has_zip_extension(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default();
    ["zip", "jar", "war"].iter().any(|known| extension.eq_ignore_ascii_case(known))
}

fn is_named_as_zip(path: &Path) -> bool {
    path.is_file() && has_zip_extension(path)
}

/// Only the start counts: a program with a zip at its end is a file of the code, not its package.
fn starts_as_zip(path: &Path) -> bool {
    let mut start = [0; 4];
    path.is_file()
        && File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok()
        && start == *b"PK\x03\x04"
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
