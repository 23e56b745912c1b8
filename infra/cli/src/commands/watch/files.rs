//! Finds the files that have changed. An event of the file system only says when to look: the
//! answer comes from comparing two listings, so a lost or doubled event does no harm.

use std::{
    collections::{BTreeMap, HashSet},
    fs,
    os::{fd::AsFd, unix::fs::MetadataExt},
    path::{Path, PathBuf},
    sync::{Arc, LazyLock},
    time::{Duration, Instant, SystemTime},
};

use hotdrop_client::{Error, Result};
use hotdrop_protocol::ErrorCode;
use notify::{
    Config, ErrorKind, EventKindMask, PathOp, RecommendedWatcher, RecursiveMode, Watcher,
};
use tokio::{sync::Notify, time::timeout};

use super::scope::{Listing, Scope};

/// A burst of writes has ended once no event has come for this long.
const QUIET: Duration = Duration::from_millis(20);
/// A file that is written all the time, such as a log, must not hold up every save.
const LONGEST_BURST: Duration = Duration::from_secs(1);
/// The file system's clock can be one tick behind ours.
const CLOCK_TICK: Duration = Duration::from_millis(10);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    Created,
    ChangedOrDeleted,
}

pub type Changes = BTreeMap<PathBuf, Change>;

#[derive(Clone, PartialEq)]
struct Stamp {
    size: u64,
    modified: Option<SystemTime>,
    permissions: fs::Permissions,
}

pub struct Files {
    scope: Scope,
    seen: BTreeMap<PathBuf, Stamp>,
    /// What has changed since the last call of `take`.
    changes: Changes,
    watcher: RecommendedWatcher,
    event: Arc<Notify>,
    /// An event has come since the last listing. It is kept here because waits get cancelled.
    is_stale: bool,
}

impl Files {
    pub fn watch(scope: Scope) -> Result<Self> {
        let event = Arc::new(Notify::new());
        let sender = Arc::clone(&event);
        // With events for reads, each listing would ask for another.
        let writes = Config::default().with_event_kinds(EventKindMask::CORE);
        let watcher =
            RecommendedWatcher::new(move |_| sender.notify_one(), writes).map_err(cannot_watch)?;
        let (seen, changes) = Default::default();
        let mut files = Self { scope, seen, changes, watcher, event, is_stale: false };
        files.seen = files.list()?;
        Ok(files)
    }

    pub fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        self.seen.keys()
    }

    pub fn has_changes(&self) -> bool {
        !self.changes.is_empty()
    }

    pub fn take(&mut self) -> Changes {
        std::mem::take(&mut self.changes)
    }

    /// Returns once there are changes to take, and their burst has ended.
    pub async fn changed(&mut self) -> Result<()> {
        loop {
            if !self.is_stale && !self.has_changes() {
                self.event.notified().await;
                self.is_stale = true;
            }
            self.quiet().await;
            self.look()?;
            if self.has_changes() {
                return Ok(());
            }
        }
    }

    pub async fn quiet(&mut self) {
        let begun = Instant::now();
        while begun.elapsed() < LONGEST_BURST && timeout(QUIET, self.event.notified()).await.is_ok()
        {
            self.is_stale = true;
        }
    }

    pub fn look(&mut self) -> Result<()> {
        let now = self.list()?;
        self.compare_with(now);
        Ok(())
    }

    /// A file that enters the scope counts as changed only if it was written after `read_at`.
    pub fn change_scope(&mut self, scope: Scope, read_at: SystemTime) -> Result<()> {
        if scope == self.scope {
            return self.look();
        }
        self.look()?;
        self.scope = scope;
        let (now, recently) = (self.list()?, read_at - CLOCK_TICK..=SystemTime::now());
        self.seen.retain(|path, _| now.contains_key(path));
        for (path, stamp) in &now {
            if !stamp.modified.is_some_and(|at| recently.contains(&at)) {
                self.seen.entry(path.clone()).or_insert_with(|| stamp.clone());
            }
        }
        self.compare_with(now);
        Ok(())
    }

    fn compare_with(&mut self, now: BTreeMap<PathBuf, Stamp>) {
        for path in now.keys().chain(self.seen.keys()) {
            let change = match self.seen.get(path) {
                before if before == now.get(path) => continue,
                Some(_) => Change::ChangedOrDeleted,
                None => Change::Created,
            };
            self.changes.entry(path.clone()).or_insert(change);
        }
        (self.seen, self.is_stale) = (now, false);
    }

    /// Lists again after it has begun to watch a folder, since a file may have come before that.
    fn list(&mut self) -> Result<BTreeMap<PathBuf, Stamp>> {
        let mut listing = self.scope.list();
        let mut tried = HashSet::new();
        while self.watch_folders(&listing, &mut tried)? {
            listing = self.scope.list();
        }
        Ok(listing
            .files
            .into_iter()
            .filter_map(|path| Some((path.clone(), stamp(&path)?)))
            .collect())
    }

    /// Returns whether any of the folders was new.
    fn watch_folders(
        &mut self,
        listing: &Listing,
        tried: &mut HashSet<(PathBuf, RecursiveMode)>,
    ) -> Result<bool> {
        let watched = self.watcher.watched_paths().map_err(cannot_watch)?;
        tried.extend(watched.into_iter().map(|watched| (watched.path, watched.recursive_mode)));
        let mut is_new = |path: &PathBuf, mode| tried.insert((path.clone(), mode));
        let folders = listing.folders.iter().filter(|it| is_new(it, RecursiveMode::NonRecursive));
        let mut new: Vec<_> = folders.map(PathOp::watch_non_recursive).collect();
        let trees = listing.trees.iter().filter(|it| is_new(it, RecursiveMode::Recursive));
        new.extend(trees.map(PathOp::watch_recursive));
        let has_new = !new.is_empty();
        while !new.is_empty() {
            new = match self.watcher.update_paths(new) {
                Ok(()) => Vec::new(),
                Err(error) if matches!(error.source.kind, ErrorKind::MaxFilesWatch) => {
                    return Err(cannot_watch(error.source));
                }
                // The folder has just been deleted, or it is not ours to read.
                Err(error) => error.remaining,
            };
        }
        Ok(has_new)
    }
}

fn stamp(path: &Path) -> Option<Stamp> {
    let found = fs::metadata(path).ok().filter(|it| it.is_file() && !is_our_output(it))?;
    Some(Stamp {
        size: found.len(),
        modified: found.modified().ok(),
        permissions: found.permissions(),
    })
}

/// With `> out.txt` in a watched folder, each line that is printed would start another round.
fn is_our_output(file: &fs::Metadata) -> bool {
    static OURS: LazyLock<Vec<fs::Metadata>> = LazyLock::new(|| {
        let streams = [
            std::io::stdout().as_fd().try_clone_to_owned(),
            std::io::stderr().as_fd().try_clone_to_owned(),
        ];
        streams.into_iter().flat_map(|stream| fs::File::from(stream?).metadata()).collect()
    });
    OURS.iter().any(|ours| (ours.dev(), ours.ino()) == (file.dev(), file.ino()))
}

fn cannot_watch(error: notify::Error) -> Error {
    Error::new(ErrorCode::UnreadableFile, format!("cannot watch the project's files: {error}"))
        .with_hint(
            "choose fewer folders with `--watch`, or on Linux raise the limits in `fs.inotify`",
        )
}

#[cfg(test)]
mod tests {
    use tempfile::TempDir;

    use super::*;

    struct Project {
        root: PathBuf,
        _folder: TempDir,
    }

    impl Project {
        fn with(names: &[&str]) -> Self {
            let folder = TempDir::new().unwrap();
            let project = Self { root: folder.path().canonicalize().unwrap(), _folder: folder };
            names.iter().for_each(|name| project.write(name, "old"));
            project
        }

        fn write(&self, name: &str, text: &str) {
            let path = self.root.join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }

        async fn next(&self, files: &mut Files) -> Vec<String> {
            timeout(Duration::from_secs(20), files.changed()).await.unwrap().unwrap();
            let name = |path: PathBuf| path.strip_prefix(&self.root).unwrap().display().to_string();
            files.take().into_keys().map(name).collect()
        }
    }

    #[tokio::test]
    async fn of_the_sources_only_saves_count() {
        let project = Project::with(&["src/a.py"]);
        project.write(".gitignore", "dist/\n");
        let scope = Scope { sources: [project.root.clone()].into(), ..Scope::default() };
        let mut files = Files::watch(scope).unwrap();
        let noise = "src/.a.py.swp src/a.py~ src/4913 src/#a.py# src/.#a.py src/a.py___jb_tmp___ \
                     src/a.py.tmp.71.1700 src/.DS_Store src/__pycache__/a.pyc dist/a.js cdk.out/a \
                     .aws-sam/build/a node_modules/a/a.js .git/index debug.log";
        noise.split_whitespace().for_each(|name| project.write(name, "noise"));
        fs::rename(project.root.join("src/a.py~"), project.root.join("src/a.py")).unwrap();
        assert_eq!(project.next(&mut files).await, ["src/a.py"]);

        project.write("new/deep/b.py", "b");
        assert_eq!(project.next(&mut files).await, ["new/deep/b.py"]);
        fs::remove_dir_all(project.root.join("new")).unwrap();
        assert_eq!(project.next(&mut files).await, ["new/deep/b.py"]);
        for text in ["again", "and again"] {
            project.write("new/deep/b.py", text);
            assert_eq!(project.next(&mut files).await, ["new/deep/b.py"]);
        }
    }

    #[tokio::test]
    async fn a_package_counts_as_it_is_zipped_and_may_come_and_go() {
        let project = Project::with(&["code/a.py", "notes.txt"]);
        project.write(".gitignore", "code/\n");
        project.write("code/.hotdropignore", "tests/\n");
        let scope = Scope { packaged: [project.root.join("code")].into(), ..Scope::default() };
        let mut files = Files::watch(scope).unwrap();
        for name in ["notes.txt", "code/tests/t.py", "code/.config/settings"] {
            project.write(name, "newer");
        }
        assert_eq!(project.next(&mut files).await, ["code/.config/settings"]);
        fs::remove_dir_all(project.root.join("code")).unwrap();
        assert!(project.next(&mut files).await.contains(&"code/a.py".to_owned()));
        project.write("code/b.py", "b");
        assert_eq!(project.next(&mut files).await, ["code/b.py"]);
    }

    #[tokio::test]
    async fn a_file_that_was_saved_before_it_was_known_to_matter_is_not_missed() {
        let project = Project::with(&["old.yaml", "left.yaml"]);
        let scope = |names: &[&str]| Scope {
            files: names.iter().map(|name| project.root.join(name)).collect(),
            ..Scope::default()
        };
        let mut files = Files::watch(scope(&["left.yaml"])).unwrap();
        tokio::time::sleep(CLOCK_TICK * 3).await;
        let read_at = SystemTime::now();
        project.write("saved.yaml", "newer");
        files.change_scope(scope(&["old.yaml", "saved.yaml"]), read_at).unwrap();
        assert_eq!(project.next(&mut files).await, ["saved.yaml"]);
    }
}
