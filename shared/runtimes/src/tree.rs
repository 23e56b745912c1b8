//! A zip from outside, read as a folder that is safe to unpack.

use std::{
    collections::BTreeMap,
    io::{self, Read, Seek, SeekFrom},
};

use hotdrop_archive::{Digest, MAX_UNZIPPED_BYTES, NotAZip, Sha256, check_zip};
use zip::ZipArchive;

use crate::ZipFault;

const MAX_ENTRIES: usize = 200_000;
const MAX_PATH_BYTES: usize = 1024;
/// This is Linux's own limit.
const MAX_LINKS_FOLLOWED: usize = 40;

/// Files and links by path. Folders are implied.
pub(crate) type Entries = BTreeMap<String, Entry>;

pub(crate) struct Entry {
    pub index: usize,
    pub size: u64,
    pub sha256: Digest,
    pub is_executable: bool,
    pub link: Option<String>,
}

pub(crate) struct Tree<R> {
    pub archive: ZipArchive<R>,
    pub entries: Entries,
}

impl<R: Read + Seek> Tree<R> {
    /// Unpacks everything once, to nowhere: only that shows whether the stated sizes are true.
    pub(crate) fn open(mut zip: R) -> Result<Self, ZipFault> {
        check_zip(&mut zip)?;
        check_directory(&mut zip)?;
        let mut archive = ZipArchive::new(zip).map_err(damaged)?;
        let mut entries = Entries::new();
        for index in 0..archive.len() {
            if let Some((path, entry)) = read_entry(&mut archive, index)?
                && entries.insert(path.clone(), entry).is_some()
            {
                return Err(ZipFault::Duplicate(path));
            }
        }
        check_layout(&entries)?;
        Ok(Self { archive, entries })
    }

    /// The file that a path leads to.
    pub(crate) fn file(&self, path: &str) -> Option<&Entry> {
        self.entries.get(&resolve(&self.entries, path)?)
    }

    /// `None` for what is not there, not text, or longer than `max_bytes`.
    pub(crate) fn text(&mut self, path: &str, max_bytes: u64) -> Option<String> {
        let index = self.file(path).filter(|file| file.size <= max_bytes)?.index;
        let text = io::read_to_string(self.archive.by_index(index).ok()?).ok()?;
        Some(text.trim_start_matches('\u{feff}').to_owned()).filter(|text| !text.contains('\0'))
    }
}

fn damaged<E>(_: E) -> ZipFault {
    NotAZip::Damaged.into()
}

/// What can be told without unpacking.
fn check_directory(zip: &mut (impl Read + Seek)) -> Result<(), ZipFault> {
    let mut archive = ZipArchive::new(&mut *zip).map_err(damaged)?;
    if archive.len() > MAX_ENTRIES {
        return Err(ZipFault::TooMany(MAX_ENTRIES));
    }
    let mut bytes = 0_u64;
    for index in 0..archive.len() {
        bytes = bytes.saturating_add(archive.by_index_data(index).map_err(damaged)?.size());
    }
    if bytes > MAX_UNZIPPED_BYTES {
        return Err(ZipFault::TooLarge(MAX_UNZIPPED_BYTES));
    }
    if archive.has_overlapping_entries().map_err(damaged)? {
        return Err(ZipFault::Bomb);
    }
    let start = archive.central_directory_start();
    drop(archive);
    repeated_name(zip, start).map_err(damaged)?.map_or(Ok(()), |it| Err(ZipFault::Duplicate(it)))
}

/// The zip library shows one entry for each name, so the directory's records are read here.
fn repeated_name(zip: &mut (impl Read + Seek), directory: u64) -> io::Result<Option<String>> {
    zip.seek(SeekFrom::Start(directory))?;
    let mut records = io::BufReader::new(zip);
    let mut names = std::collections::HashSet::new();
    let mut header = [0; 46];
    while records.read_exact(&mut header).is_ok() && header.starts_with(b"PK\x01\x02") {
        let length = |at: usize| u16::from_le_bytes([header[at], header[at + 1]]);
        let mut name = vec![0; length(28).into()];
        records.read_exact(&mut name)?;
        records.seek_relative(i64::from(length(30)) + i64::from(length(32)))?;
        if let Some(name) = names.replace(name).filter(|name| !name.ends_with(b"/")) {
            return Ok(Some(String::from_utf8_lossy(&name).chars().take(255).collect()));
        }
    }
    Ok(None)
}

/// `None` for a folder.
fn read_entry(
    archive: &mut ZipArchive<impl Read + Seek>,
    index: usize,
) -> Result<Option<(String, Entry)>, ZipFault> {
    let stated = archive.by_index_data(index).map_err(damaged)?;
    let name = stated.name().map_err(damaged)?;
    let path = clean_path(&name)?;
    if name.ends_with(['/', '\\']) || path.is_empty() {
        return Ok(None);
    }
    let (size, mode, is_link) =
        (stated.size(), stated.unix_mode().unwrap_or(0), stated.is_symlink());
    match mode & 0o170_000 {
        0o040_000 => return Ok(None),
        0o020_000 | 0o060_000 | 0o140_000 => return Err(ZipFault::Special(path)),
        _ if is_link && size > MAX_PATH_BYTES as u64 => return Err(ZipFault::LinksOut(path)),
        _ => {}
    }

    let unreadable = |cause| ZipFault::Unreadable { name: path.clone(), cause };
    let mut content = archive.by_index(index).map_err(|it| unreadable(it.into()))?.take(size + 1);
    let (mut hash, mut target) = (Sha256::new(), String::new());
    let unpacked = if is_link {
        content.read_to_string(&mut target).map(|length| length as u64)
    } else {
        io::copy(&mut content, &mut hash)
    };
    if unpacked.map_err(unreadable)? != size {
        return Err(ZipFault::Bomb);
    }
    hash.update(target.as_bytes());
    let (is_executable, link) = (mode & 0o111 != 0, is_link.then_some(target));
    Ok(Some((path, Entry { index, size, sha256: hash.finish(), is_executable, link })))
}

/// Some Windows tools separate with `\`.
fn clean_path(name: &str) -> Result<String, ZipFault> {
    if name.len() > MAX_PATH_BYTES || name.contains(char::is_control) {
        return Err(ZipFault::Name(name.chars().take(255).collect()));
    }
    let parts: Vec<_> = name.split(['/', '\\']).filter(|part| !matches!(*part, "" | ".")).collect();
    let has_drive = matches!(name.as_bytes(), [_, b':', b'/' | b'\\', ..]);
    if has_drive || (name.starts_with(['/', '\\']) && !parts.is_empty()) || parts.contains(&"..") {
        return Err(ZipFault::Escapes(name.to_owned()));
    }
    Ok(parts.join("/"))
}

/// Nothing is written through a link, and no link leads out.
pub(crate) fn check_layout(entries: &Entries) -> Result<(), ZipFault> {
    for (path, entry) in entries {
        if within(entries, path).any(|(inner, _)| inner != path) {
            return Err(ZipFault::FileAndFolder(path.clone()));
        }
        if entry.link.is_some() && resolve(entries, path).is_none() {
            return Err(ZipFault::LinksOut(path.clone()));
        }
    }
    Ok(())
}

/// The entry at a path, or all in that folder.
pub(crate) fn within<'a>(
    entries: &'a Entries,
    path: &str,
) -> impl Iterator<Item = (&'a String, &'a Entry)> + use<'a> {
    let folder = if path.is_empty() { String::new() } else { format!("{path}/") };
    let inside = entries.range(folder.clone()..).take_while(move |(it, _)| it.starts_with(&folder));
    entries.get_key_value(path).into_iter().chain(inside)
}

/// Follows links as the system would, since `a/..` is not the top when `a` is one.
/// `None` if the path leaves the folder or never ends.
pub(crate) fn resolve(entries: &Entries, path: &str) -> Option<String> {
    let mut ahead: Vec<_> = path.rsplit('/').collect();
    let mut reached = String::new();
    let mut followed = 0;
    while let Some(part) = ahead.pop() {
        let folder_length = reached.len();
        match part {
            "" | "." => continue,
            ".." if reached.is_empty() => return None,
            ".." => reached.truncate(reached.rfind('/').unwrap_or(0)),
            name if reached.is_empty() => reached.push_str(name),
            name => reached.extend(["/", name]),
        }
        if let Some(target) = entries.get(&reached).and_then(|entry| entry.link.as_deref()) {
            followed += 1;
            if target.starts_with('/') || followed > MAX_LINKS_FOLLOWED {
                return None;
            }
            reached.truncate(folder_length);
            ahead.extend(target.rsplit('/'));
        }
    }
    Some(reached)
}
