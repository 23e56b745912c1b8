//! Makes zips.

use std::{
    fs::{File, Metadata},
    io::{self, Cursor, Read, Seek, Write},
    path::{Path, PathBuf},
};

use walkdir::WalkDir;
use zip::{CompressionMethod, DateTime, System, ZipWriter, write::SimpleFileOptions};

use crate::Error;

// Lambda runs code as another user, so everyone may read it, whatever the umask was.
const PLAIN: u32 = 0o644;
const EXECUTABLE: u32 = 0o755;

/// A zip that holds one file.
pub fn zip_text(file_name: &str, text: &str) -> Result<Vec<u8>, Error> {
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    zip.start_file(file_name, options(PLAIN)).map_err(cannot_write)?;
    zip.write_all(text.as_bytes()).map_err(cannot_write)?;
    Ok(zip.finish().map_err(cannot_write)?.into_inner())
}

/// Zips the files in a folder, or one file. Links are followed, and executables stay executable.
pub fn zip_path(path: impl AsRef<Path>, out: impl Write + Seek) -> Result<(), Error> {
    let files = list_files(path.as_ref())?;
    let mut zip = ZipWriter::new(out);
    let mut buffer = vec![0; 64 * 1024];
    for (name, path) in files {
        let cannot_read = |cause| Error::Read { path: path.clone(), cause };
        let mut file = File::open(&path).map_err(cannot_read)?;
        let metadata = file.metadata().map_err(cannot_read)?;
        let options = options(mode(&metadata)).large_file(metadata.len() >= 1 << 31);
        zip.start_file(name, options).map_err(cannot_write)?;
        loop {
            match file.read(&mut buffer).map_err(cannot_read)? {
                0 => break,
                length => zip.write_all(&buffer[..length]).map_err(cannot_write)?,
            }
        }
    }
    zip.finish().map_err(cannot_write)?.flush().map_err(cannot_write)
}

/// Each file's name in the zip and its path, sorted by name.
fn list_files(root: &Path) -> Result<Vec<(String, PathBuf)>, Error> {
    let base = if root.is_dir() { root } else { root.parent().unwrap_or(root) };
    let mut files = Vec::new();
    for entry in WalkDir::new(root).follow_links(true) {
        let entry = entry.map_err(|error| cannot_walk(error, root))?;
        if entry.file_type().is_file() {
            files.push((entry_name(entry.path(), base)?, entry.into_path()));
        } else if !entry.file_type().is_dir() {
            return Err(Error::SpecialFile(entry.into_path()));
        }
    }
    files.sort();
    if files.is_empty() { Err(Error::Empty(root.to_owned())) } else { Ok(files) }
}

fn entry_name(path: &Path, base: &Path) -> Result<String, Error> {
    let parts: Option<Vec<&str>> =
        path.strip_prefix(base).unwrap_or(path).iter().map(|part| part.to_str()).collect();
    parts.map(|parts| parts.join("/")).ok_or_else(|| Error::Name(path.to_owned()))
}

fn options(mode: u32) -> SimpleFileOptions {
    SimpleFileOptions::default()
        .compression_method(CompressionMethod::Deflated)
        .last_modified_time(DateTime::default())
        .system(System::Unix)
        .unix_permissions(mode)
}

#[cfg(unix)]
fn mode(metadata: &Metadata) -> u32 {
    use std::os::unix::fs::PermissionsExt;
    if metadata.permissions().mode() & 0o111 == 0 { PLAIN } else { EXECUTABLE }
}

/// Without modes, any file may be the `bootstrap` that Lambda has to run.
#[cfg(not(unix))]
fn mode(_: &Metadata) -> u32 {
    EXECUTABLE
}

fn cannot_walk(error: walkdir::Error, root: &Path) -> Error {
    let path = error.path().unwrap_or(root).to_owned();
    match error.into_io_error() {
        Some(cause) => Error::Read { path, cause },
        None => Error::LinkLoop(path),
    }
}

fn cannot_write(cause: impl Into<io::Error>) -> Error {
    Error::Write(cause.into())
}
