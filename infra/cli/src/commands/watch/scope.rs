//! Which files are watched.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
    sync::LazyLock,
};

use hotdrop_archive::IGNORE_FILE;
use hotdrop_bundle::Inputs;
use hotdrop_client::origin;
use ignore::{DirEntry, WalkBuilder};
use wildmatch::WildMatch;

const NODE_MODULES: &str = "node_modules";

/// What editors write while they edit or save, and what running a program leaves behind.
const TEMPORARY: &str = "*~ .*.sw? 4913 #*# .#* *___jb_???___ .goutputstream-* *.tmp *.tmp.* *.bak \
     *.bck *.swp *.save *.crswap *.kate-swp *.log nohup.out .DS_Store __pycache__ .git";

/// What tools write among the sources. Hidden folders, such as `.aws-sam`, are left out too.
const WRITTEN_BY_TOOLS: [&str; 3] = [NODE_MODULES, "cdk.out", "cdk.context.json"];

/// Linux needs a watch for each folder, so there `node_modules` and the like must be left out.
/// macOS watches a whole tree at once, and allows only about twenty watches.
const WATCHES_TREES: bool = cfg!(target_os = "macos");

/// All paths are absolute.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Scope {
    /// Folders that a build may read. What Git ignores in them is left out.
    pub sources: BTreeSet<PathBuf>,
    /// Folders that are zipped. What a zip would leave out is left out.
    pub packaged: BTreeSet<PathBuf>,
    /// These need not exist.
    pub files: BTreeSet<PathBuf>,
}

#[derive(Default)]
pub struct Listing {
    pub files: BTreeSet<PathBuf>,
    /// Where an event may mean that one of the files has changed, or that there is a new one.
    pub folders: BTreeSet<PathBuf>,
    /// The same, with all that is below them.
    pub trees: BTreeSet<PathBuf>,
}

impl Scope {
    /// Adds those inputs of a bundle that `is_wanted` picks.
    pub fn with_inputs(mut self, inputs: &Inputs, is_wanted: impl Fn(&Path) -> bool) -> Self {
        let is_covered = |file: &Path| {
            file.iter().any(|name| name == NODE_MODULES)
                || file.ancestors().any(|above| inputs.folders.contains(above))
        };
        self.packaged.extend(inputs.folders.iter().filter(|folder| is_wanted(folder)).cloned());
        let files = inputs.files.iter().filter(|file| is_wanted(file) && !is_covered(file));
        self.files.extend(files.cloned());
        self
    }

    pub fn list(&self) -> Listing {
        let sources = self.sources.iter().map(|root| {
            // In a repository, an ignore file above its top does not apply.
            let is_in_git = root.ancestors().any(|folder| folder.join(".git").exists());
            WalkBuilder::new(root)
                .hidden(false)
                .require_git(is_in_git)
                .filter_entry(is_source)
                .build()
        });
        let packaged = self.packaged.iter().map(|root| {
            let mut walk = WalkBuilder::new(root);
            walk.standard_filters(false).parents(true).add_custom_ignore_filename(IGNORE_FILE);
            walk.filter_entry(is_packaged).build()
        });
        let mut listing = Listing { files: self.files.clone(), ..Listing::default() };
        for entry in sources.chain(packaged).flatten().flatten() {
            let list = if is_folder(&entry) { &mut listing.folders } else { &mut listing.files };
            list.insert(entry.into_path());
        }
        // A file or a root that is replaced, or is not there yet, shows only in the folder above.
        for path in self.sources.iter().chain(&self.packaged).chain(&self.files) {
            let above = path.ancestors().skip(1).find(|above| above.is_dir());
            listing.folders.extend(above.map(Path::to_owned));
        }
        if WATCHES_TREES {
            listing.trees.extend(self.sources.iter().chain(&self.packaged).cloned());
            listing.trees.retain(|root| root.is_dir());
            let Listing { folders, trees, .. } = &mut listing;
            folders.retain(|folder| !folder.ancestors().any(|above| trees.contains(above)));
        }
        listing
    }

    /// The files below the sources that Git tracks. They are sources even if an ignore file lists them.
    pub async fn tracked(&self) -> BTreeSet<PathBuf> {
        let mut tracked = BTreeSet::new();
        for root in &self.sources {
            let names = origin::git(root, &["ls-files", "-z"]).await.unwrap_or_default();
            let names = names.split_terminator('\0').map(Path::new);
            let own = names.filter(|name| {
                !name.iter().any(|part| WRITTEN_BY_TOOLS.iter().any(|it| part == *it))
            });
            tracked.extend(own.map(|name| root.join(name)));
        }
        tracked
    }
}

fn is_folder(entry: &DirEntry) -> bool {
    entry.file_type().is_some_and(|kind| kind.is_dir())
}

fn is_temporary(entry: &DirEntry) -> bool {
    static PATTERNS: LazyLock<Vec<WildMatch>> =
        LazyLock::new(|| TEMPORARY.split_whitespace().map(WildMatch::new).collect());
    let name = entry.file_name().to_string_lossy();
    PATTERNS.iter().any(|pattern| pattern.matches(&name))
}

fn is_source(entry: &DirEntry) -> bool {
    let name = entry.file_name().to_string_lossy();
    let is_hidden_folder = name.starts_with('.') && is_folder(entry);
    !(is_temporary(entry) || is_hidden_folder || WRITTEN_BY_TOOLS.contains(&&*name))
}

/// Installed packages are too many to watch. Their installers also write a file beside them.
fn is_packaged(entry: &DirEntry) -> bool {
    let is_installed = entry.path().parent().is_some_and(|above| above.ends_with(NODE_MODULES));
    !(is_temporary(entry) || (is_installed && is_folder(entry)))
}
