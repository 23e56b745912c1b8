//! The package of a source that has nothing to compile.

use std::io::{self, Read, Seek, Write};

use hotdrop_archive::{MAX_UNZIPPED_BYTES, NotAZip};
use zip::{
    CompressionMethod, DateTime, System, ZipArchive, ZipWriter, result::ZipResult,
    write::SimpleFileOptions,
};

use crate::{
    Error, ZipFault,
    tree::{Entry, Tree, check_layout, within},
};

/// npm would have replaced what the source has here, and a mix of the two works as neither does.
const NODE_MODULES: &str = "node_modules";

/// Joins a source and its installed dependencies. Where both have a file, the source's is taken.
///
/// Order, times, owners and modes but the executable bit leave no trace in the result.
pub fn assemble(
    source: impl Read + Seek,
    dependencies: Option<impl Read + Seek>,
    out: impl Write + Seek,
) -> Result<(), Error> {
    let Tree { archive: mut source, mut entries } = Tree::open(source).map_err(Error::Source)?;
    let mut dependencies = match dependencies.map(Tree::open).transpose() {
        // Markers can exclude every requirement, and then nothing is installed.
        Err(ZipFault::NotAZip(NotAZip::Empty)) => None,
        opened => opened.map_err(Error::Dependencies)?,
    };
    let mut installed = std::collections::BTreeSet::new();
    if let Some(tree) = &mut dependencies {
        if within(&tree.entries, NODE_MODULES).next().is_some() {
            entries.retain(|path, _| path.split('/').next() != Some(NODE_MODULES));
        }
        tree.entries.retain(|path, _| !entries.contains_key(path));
        installed.extend(tree.entries.keys().cloned());
        entries.append(&mut tree.entries);
    }
    // A link that is harmless in one zip may lead out through a link in the other.
    check_layout(&entries).map_err(Error::Package)?;
    if entries.values().map(|entry| entry.size).sum::<u64>() > MAX_UNZIPPED_BYTES {
        return Err(Error::Package(ZipFault::TooLarge(MAX_UNZIPPED_BYTES)));
    }

    let cannot_write = |cause: zip::result::ZipError| Error::Write(cause.into());
    let mut package = ZipWriter::new(out);
    for (path, entry) in &entries {
        match dependencies.as_mut().filter(|_| installed.contains(path)) {
            Some(tree) => copy(&mut tree.archive, path, entry, &mut package),
            None => copy(&mut source, path, entry, &mut package),
        }
        .map_err(cannot_write)?;
    }
    package.finish().map_err(cannot_write)?.flush().map_err(Error::Write)
}

fn copy(
    archive: &mut ZipArchive<impl Read + Seek>,
    path: &str,
    entry: &Entry,
    package: &mut ZipWriter<impl Write + Seek>,
) -> ZipResult<()> {
    // Lambda runs code as another user, so everyone may read it.
    let mode = if entry.is_executable { 0o755 } else { 0o644 };
    let options = SimpleFileOptions::default()
        .compression_method(CompressionMethod::Deflated)
        .last_modified_time(DateTime::default())
        .system(System::Unix);
    if let Some(target) = &entry.link {
        return package.add_symlink(path, target, options);
    }
    let raw = archive.by_index_raw(entry.index)?;
    // A raw copy keeps the name as it is spelt, and extra fields that hold owners and times.
    let is_plain = raw.name_raw() == path.as_bytes()
        && path.is_ascii()
        && raw.system() == System::Unix
        && raw.comment().is_empty()
        && raw.extra_data_fields().next().is_none();
    if is_plain {
        return package.raw_copy_file_touch(raw, DateTime::default(), Some(mode));
    }
    drop(raw);
    package.start_file(path, options.unix_permissions(mode))?;
    io::copy(&mut archive.by_index(entry.index)?, package)?;
    Ok(())
}
