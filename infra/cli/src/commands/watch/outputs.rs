//! Tells a build's own output from what the user saved while the build ran.
//!
//! Nothing says who wrote a file. Output that is taken for a save costs one more build, and a save
//! that is taken for output is not deployed. So in doubt the build runs again, and shows which it was.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

use hotdrop_archive::Digest;

use super::files::{Change, Changes};

/// A file counts as output once it has changed during this many builds in a row.
const STREAK_OF_UNKNOWN_FILE: u32 = 3;
/// The user may well save one file during several slow builds, but the loop must end some time.
const STREAK_OF_SOURCE: u32 = 10;

#[derive(Default)]
pub struct Outputs {
    outputs: BTreeSet<PathBuf>,
    /// Files that Git tracks, that were saved between two builds, or that the first good build left alone.
    sources: BTreeSet<PathBuf>,
    /// For the files that changed during the last build: during how many in a row they have.
    streaks: BTreeMap<PathBuf, u32>,
    /// What those files held after that build.
    contents: BTreeMap<PathBuf, Option<Digest>>,
    has_succeeded: bool,
    /// The last build was repeated only because files had appeared.
    is_checking_new_files: bool,
}

impl Outputs {
    pub fn with_sources(sources: BTreeSet<PathBuf>) -> Self {
        Self { sources, ..Self::default() }
    }

    pub fn contains(&self, path: &Path) -> bool {
        self.outputs.contains(path)
    }

    /// For files that changed while no build ran.
    pub fn note_saves(&mut self, saves: &Changes) {
        for path in saves.keys() {
            self.outputs.remove(path);
            self.sources.insert(path.clone());
            self.streaks.remove(path);
        }
    }

    /// Returns those of the changes during a build that may be saves.
    pub fn saves_among(&mut self, changes: &Changes) -> Vec<PathBuf> {
        let trusts_new_files = !self.has_succeeded || self.is_checking_new_files;
        let earlier = std::mem::take(&mut self.streaks);
        let mut saves = Vec::new();
        for (path, change) in changes {
            if self.outputs.contains(path) {
                continue;
            }
            let streak = earlier.get(path).map_or(1, |streak| streak + 1);
            self.streaks.insert(path.clone(), streak);
            let now = content(path);
            let is_rewritten = self.contents.insert(path.clone(), now) == Some(now) && streak > 1;
            let is_output = match self.sources.contains(path) {
                true => streak >= STREAK_OF_SOURCE,
                false => {
                    is_rewritten
                        || streak >= STREAK_OF_UNKNOWN_FILE
                        || (*change == Change::Created && trusts_new_files)
                }
            };
            if is_output {
                self.outputs.insert(path.clone());
            } else if !is_rewritten {
                // A source with the same content as after the last build is a formatter's work.
                saves.push(path.clone());
            }
        }
        self.is_checking_new_files =
            !saves.is_empty() && saves.iter().all(|path| changes[path] == Change::Created);
        saves
    }

    /// Follows `saves_among` for a build that has succeeded. `all` are the files that are watched.
    pub fn note_success<'a>(&mut self, all: impl Iterator<Item = &'a PathBuf>) {
        if !std::mem::replace(&mut self.has_succeeded, true) {
            let left_alone = all
                .filter(|path| !self.streaks.contains_key(*path) && !self.outputs.contains(*path));
            self.sources.extend(left_alone.cloned());
        }
    }
}

fn content(path: &Path) -> Option<Digest> {
    std::fs::read(path).ok().map(|bytes| hotdrop_archive::sha256(&bytes))
}

#[cfg(test)]
mod tests {
    use tempfile::TempDir;

    use super::*;

    /// A project with the files `a`, `b` and `stamp`.
    struct Session {
        folder: TempDir,
        outputs: Outputs,
        writes: u32,
    }

    impl Session {
        fn new() -> Self {
            let folder = TempDir::new().unwrap();
            let mut session = Self { folder, outputs: Outputs::default(), writes: 0 };
            session.write("a b stamp");
            session
        }

        /// A name after `=` is written again with the content that it has.
        fn write(&mut self, names: &str) -> Changes {
            let change = |name: &str| {
                let path = self.folder.path().join(name.trim_start_matches('='));
                let change = if path.exists() { Change::ChangedOrDeleted } else { Change::Created };
                if !name.starts_with('=') {
                    self.writes += 1;
                    std::fs::write(&path, self.writes.to_string()).unwrap();
                }
                (path, change)
            };
            names.split_whitespace().map(change).collect()
        }

        fn save(&mut self, names: &str) {
            let saves = self.write(names);
            self.outputs.note_saves(&saves);
        }

        /// Returns whether the build has to run again.
        fn build_during_which(&mut self, written: &str) -> bool {
            let changes = self.write(written);
            let saves = self.outputs.saves_among(&changes);
            let all = std::fs::read_dir(&self.folder).unwrap().map(|entry| entry.unwrap().path());
            self.outputs.note_success(all.collect::<Vec<_>>().iter());
            !saves.is_empty()
        }
    }

    #[test]
    fn output_is_learnt_at_the_start_and_then_starts_nothing() {
        let mut session = Session::new();
        assert!(!session.build_during_which("dist"));
        session.save("a");
        assert!(!session.build_during_which("dist"));

        let mut session = Session::new();
        assert!(session.build_during_which("dist stamp =b"));
        assert!(session.build_during_which("dist stamp =b"));
        assert!(!session.build_during_which("dist stamp"));
        session.save("a");
        assert!(!session.build_during_which("dist stamp b"));
    }

    #[test]
    fn saves_during_several_builds_in_a_row_all_count() {
        let mut session = Session::new();
        session.build_during_which("dist");
        session.save("a");
        for _ in 0..5 {
            assert!(session.build_during_which("dist b"));
        }
        assert!(!session.build_during_which("dist"));
        assert!(session.build_during_which("dist new-source"));

        // The build may have read an edit that was undone before it ended.
        session.save("a");
        assert!(session.build_during_which("=a"));

        let mut session = Session::new();
        session.outputs = Outputs::with_sources([session.folder.path().join("a")].into());
        assert!((0..5).all(|_| session.build_during_which("a")));
    }

    #[test]
    fn no_build_starts_itself_for_ever() {
        let builds = |written: &dyn Fn(u32) -> String| {
            let mut session = Session::new();
            session.build_during_which("");
            session.save("a");
            (1..100).find(|count| !session.build_during_which(&written(*count)))
        };
        assert_eq!(builds(&|_| "=a".to_owned()), Some(2));
        assert_eq!(builds(&|count| format!("report-{count}")), Some(2));
        assert_eq!(builds(&|_| "a".to_owned()), Some(STREAK_OF_SOURCE));
    }
}
