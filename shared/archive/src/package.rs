//! Finds what would keep Lambda from running a package, before anything is changed.
//!
//! A false refusal blocks a deployment, so whatever is in doubt passes.

use std::{
    collections::BTreeMap,
    io::{Read, Seek},
};

use zip::{System, ZipArchive};

use crate::{
    NotAZip, architecture, check_zip,
    handler::{Module, lacks_a_function},
};

/// Lambda's limit on a function's unzipped code, layers included.
pub const MAX_UNZIPPED_BYTES: u64 = 262_144_000;

/// With one of these set, a runtime may find the handler anywhere.
pub const SEARCH_PATH_VARIABLES: [&str; 7] = [
    "AWS_LAMBDA_EXEC_WRAPPER",
    "GEM_PATH",
    "NODE_OPTIONS",
    "NODE_PATH",
    "PYTHONPATH",
    "RUBYLIB",
    "RUBYOPT",
];

const BOOTSTRAP: &str = "bootstrap";

/// More links in a row than this are taken for a loop.
const MOST_LINKS_FOLLOWED: usize = 8;

/// The function that a package is for.
#[derive(Clone, Copy, Debug)]
pub struct Expectation<'a> {
    pub runtime: &'a str,
    pub handler: &'a str,
    pub architecture: &'a str,
    /// Whether the function has layers whose content is not known.
    /// Also set it for a function that has one of the [`SEARCH_PATH_VARIABLES`].
    pub has_layers: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum PackageError {
    #[error(transparent)]
    NotAZip(#[from] NotAZip),
    #[error(
        "the zip unpacks to {bytes} bytes, and Lambda allows at most {MAX_UNZIPPED_BYTES}; leave \
         out what the function does not need, or deploy an image"
    )]
    TooLarge { bytes: u64 },
    #[error(
        "the zip and its layers unpack to {bytes} bytes, and Lambda allows at most \
         {MAX_UNZIPPED_BYTES}; leave out what the function does not need, or deploy an image"
    )]
    TooLargeWithLayers { bytes: u64 },
    #[error(
        "the handler {handler:?} needs {file:?}, which is not in the zip; {}",
        suggested_fix(folder, "add the file, or correct the handler")
    )]
    MissingHandler { handler: String, file: String, folder: Option<String> },
    #[error(
        "the handler {0:?} names no function; write it as `<file>.<function>`, like `index.handler`"
    )]
    MalformedHandler(String),
    #[error(
        "the runtime starts a file named `bootstrap`, which is not in the zip; {}",
        suggested_fix(folder, "give the program that name")
    )]
    MissingBootstrap { folder: Option<String> },
    #[error("`bootstrap` is not executable; run `chmod 755 bootstrap`, and zip it again")]
    BootstrapNotExecutable,
    #[error(
        "`bootstrap` is built for {built_for}, but the function runs Linux on {expected}; \
         build it for that"
    )]
    WrongArchitecture { built_for: &'static str, expected: String },
}

/// `folder` is where the missing file was found instead.
fn suggested_fix(folder: &Option<String>, otherwise: &str) -> String {
    match folder {
        Some(folder) => {
            format!(
                "the zip holds a folder {}/; zip its contents, not the folder itself",
                folder.escape_debug()
            )
        }
        None => otherwise.to_owned(),
    }
}

/// [`Package::read`] and [`Package::check`] in one step.
pub fn check_package(
    zip: impl Read + Seek,
    expectation: Expectation<'_>,
) -> Result<(), PackageError> {
    Package::read(zip)?.check(expectation, &[])
}

/// What the checks need of a zip. Many functions can be checked against it.
pub struct Package {
    files: Files,
    /// `None` if there is no `bootstrap`, or it is a link that leads to no file of the zip.
    bootstrap: Option<Program>,
}

struct Program {
    is_executable: bool,
    architecture: Option<&'static str>,
}

impl Package {
    /// Reads the zip's directory and the first bytes of a `bootstrap`, and unpacks nothing else.
    /// Fails for a zip that no function or layer could use.
    pub fn read(mut zip: impl Read + Seek) -> Result<Self, PackageError> {
        check_zip(&mut zip)?;
        let mut archive = ZipArchive::new(zip).map_err(|_| NotAZip::Damaged)?;
        let files = Files::of(&archive)?;
        if files.bytes > MAX_UNZIPPED_BYTES {
            return Err(PackageError::TooLarge { bytes: files.bytes });
        }
        Ok(Self { bootstrap: read_bootstrap(&mut archive, &files)?, files })
    }

    /// `layers` are those of the function's layers whose content is known.
    pub fn check(
        &self,
        expectation: Expectation<'_>,
        layers: &[&Self],
    ) -> Result<(), PackageError> {
        let bytes = layers.iter().chain([&self]).map(|package| package.files.bytes).sum();
        if bytes > MAX_UNZIPPED_BYTES {
            return Err(PackageError::TooLargeWithLayers { bytes });
        }
        if expectation.runtime.starts_with("provided") {
            return self.check_bootstrap(expectation, layers);
        }
        let is_plain = !expectation.has_layers && layers.is_empty();
        if is_plain && lacks_a_function(expectation.runtime, expectation.handler) {
            return Err(PackageError::MalformedHandler(expectation.handler.to_owned()));
        }
        let Some(module) = Module::of(expectation.runtime, expectation.handler) else {
            return Ok(());
        };
        if expectation.has_layers
            || module.may_be_in(&self.files)
            || layers.iter().any(|layer| module.may_be_in_layer(&layer.files))
        {
            return Ok(());
        }
        let (handler, folder) = (expectation.handler.to_owned(), module.folder_in(&self.files));
        Err(PackageError::MissingHandler { handler, file: module.usual_file(), folder })
    }

    fn check_bootstrap(
        &self,
        expectation: Expectation<'_>,
        layers: &[&Self],
    ) -> Result<(), PackageError> {
        let Some(program) = &self.bootstrap else {
            let has_one = |package: &&Self| package.files.by_path.contains_key(BOOTSTRAP);
            if expectation.has_layers || layers.iter().chain([&self]).any(has_one) {
                return Ok(());
            }
            return Err(PackageError::MissingBootstrap { folder: self.files.folder_of(BOOTSTRAP) });
        };
        if !program.is_executable {
            return Err(PackageError::BootstrapNotExecutable);
        }
        let expected = expectation.architecture;
        match program.architecture {
            Some(found) if found != expected && matches!(expected, "x86_64" | "arm64") => {
                let built_for = if found == "another" { "another system" } else { found };
                Err(PackageError::WrongArchitecture { built_for, expected: expected.to_owned() })
            }
            _ => Ok(()),
        }
    }
}

fn read_bootstrap(
    archive: &mut ZipArchive<impl Read + Seek>,
    files: &Files,
) -> Result<Option<Program>, NotAZip> {
    let mut path = BOOTSTRAP.to_owned();
    for _ in 0..MOST_LINKS_FOLLOWED {
        let Some(file) = files.by_path.get(&path) else { break };
        let mut start = Vec::new();
        // Lambda may know a compression method that this build does not.
        if let Ok(entry) = archive.by_index(file.index) {
            entry.take(1024).read_to_end(&mut start).map_err(|_| NotAZip::Damaged)?;
        }
        if !file.is_link {
            let is_executable = file.mode.is_none_or(|mode| mode & 0o111 != 0);
            return Ok(Some(Program { is_executable, architecture: architecture(&start) }));
        }
        if start.starts_with(b"/") {
            break;
        }
        let folder = path.rsplit_once('/').map_or("", |(folder, _)| folder);
        path = joined(folder.split('/').chain(String::from_utf8_lossy(&start).split('/')));
    }
    Ok(None)
}

pub(crate) struct Files {
    pub by_path: BTreeMap<String, File>,
    bytes: u64,
}

pub(crate) struct File {
    index: usize,
    pub is_link: bool,
    /// `None` from a system that keeps no modes.
    mode: Option<u32>,
}

impl Files {
    fn of(archive: &ZipArchive<impl Read + Seek>) -> Result<Self, NotAZip> {
        let mut files = Self { by_path: BTreeMap::new(), bytes: 0 };
        for index in 0..archive.len() {
            let entry = archive.by_index_data(index).map_err(|_| NotAZip::Damaged)?;
            files.bytes = files.bytes.saturating_add(entry.size());
            let name = String::from_utf8_lossy(entry.name_raw());
            if !name.ends_with(['/', '\\']) {
                let mode = entry.unix_mode().filter(|mode| *mode != 0);
                let mode = mode.filter(|_| entry.system() == System::Unix);
                let file = File { index, is_link: entry.is_symlink(), mode };
                files.by_path.insert(joined(name.split(['/', '\\'])), file);
            }
        }
        Ok(files)
    }

    /// The nearest folder that holds this path.
    pub(crate) fn folder_of(&self, path: &str) -> Option<String> {
        let ending = format!("/{path}");
        let folders = self.by_path.keys().filter_map(|name| name.strip_suffix(&ending));
        let is_installed = |folder: &&str| folder.contains("node_modules");
        folders.filter(|it| !is_installed(it)).min_by_key(|it| it.len()).map(str::to_owned)
    }
}

pub(crate) fn joined<'a>(parts: impl Iterator<Item = &'a str>) -> String {
    parts.filter(|part| !matches!(*part, "" | ".")).collect::<Vec<_>>().join("/")
}
