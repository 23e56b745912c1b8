use std::io::{Read, Seek};

use zip::{ZipArchive, result::ZipError};

use crate::{Error, NotAZip, check_zip};

/// Unpacks one file, and stops at `max_bytes` whatever size the zip claims for it.
///
/// For a zip in memory, pass a [`std::io::Cursor`].
pub fn read_entry(mut zip: impl Read + Seek, name: &str, max_bytes: u64) -> Result<Vec<u8>, Error> {
    check_zip(&mut zip)?;
    let broken = |cause| Error::BrokenEntry { name: name.to_owned(), cause };
    let mut archive = ZipArchive::new(zip).map_err(|_| NotAZip::Damaged)?;
    let entry = archive.by_name(name).map_err(|error| match error {
        ZipError::FileNotFound => Error::MissingEntry(name.to_owned()),
        other => broken(other.into()),
    })?;
    let mut bytes = Vec::new();
    entry.take(max_bytes.saturating_add(1)).read_to_end(&mut bytes).map_err(broken)?;
    if bytes.len() as u64 > max_bytes {
        return Err(Error::EntryTooLarge { name: name.to_owned(), max_bytes });
    }
    Ok(bytes)
}
