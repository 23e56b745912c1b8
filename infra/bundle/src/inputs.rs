//! What a bundle was made from, so that a caller can tell when to make it again.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use walkdir::WalkDir;

/// Every path is absolute. No file of the bundle's temporary folder is listed.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Inputs {
    /// The files that were read, those inside `folders` included.
    pub files: BTreeSet<PathBuf>,
    /// The folders that were zipped whole. A new file in one of them changes the bundle too.
    pub folders: BTreeSet<PathBuf>,
}

impl Inputs {
    /// Records a file that was read, or a folder that was zipped.
    pub fn add(&mut self, path: &Path) {
        // A path that has vanished since it was read is still worth listing.
        let Ok(path) = path.canonicalize().or_else(|_| std::path::absolute(path)) else { return };
        if !path.is_dir() {
            self.files.insert(path);
        } else if self.folders.insert(path.clone()) {
            let entries = WalkDir::new(path).follow_links(true).into_iter().flatten();
            let files = entries.filter(|entry| entry.file_type().is_file());
            self.files.extend(files.map(walkdir::DirEntry::into_path));
        }
    }
}
