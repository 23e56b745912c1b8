//! A blocking interface to the local cloud, so that a test reads as what a user does.

mod caller;
mod cloud;
mod data;
mod deployer;
mod folder;
mod member;
mod stack;
pub mod template;
mod terminal;

use std::{
    path::{Path, PathBuf},
    sync::LazyLock,
    time::{Duration, Instant},
};

pub use cloud::{Call, LocalCloud};
pub use deployer::{Deployer, PACKAGE, run};
pub use folder::Folder;
pub use member::Member;
use serde_json::Value;
pub use stack::{Dropped, Stack};
pub use terminal::{CTRL_C, Terminal};
use tokio::runtime::Runtime;

/// Generous, since two cores run the emulator, the handlers and several tests.
const PATIENCE: Duration = Duration::from_secs(90);

/// One for all tests, which share their connections.
static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());

pub fn block_on<T>(future: impl Future<Output = T>) -> T {
    RUNTIME.block_on(future)
}

pub fn in_project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(path)
}

/// A program that `cargo build` has left beside this test.
pub fn built(name: &str) -> PathBuf {
    let path = std::env::current_exe().unwrap().parent().unwrap().with_file_name(name);
    assert!(path.exists(), "{} is missing: run `make test`", path.display());
    path
}

/// Looks until `look` is `Ok`. Its last `Err` is what a timeout reports.
#[track_caller]
pub fn eventually<T>(what: &str, mut look: impl FnMut() -> Result<T, String>) -> T {
    let start = Instant::now();
    loop {
        match look() {
            Ok(found) => return found,
            Err(seen) if start.elapsed() > PATIENCE => {
                panic!("timed out waiting for {what}; saw {seen}")
            }
            Err(_) => std::thread::sleep(Duration::from_millis(100)),
        }
    }
}

#[track_caller]
pub fn until(what: &str, mut holds: impl FnMut() -> bool) {
    eventually(what, || if holds() { Ok(()) } else { Err("that it did not hold".to_owned()) });
}

#[track_caller]
pub fn assert_contains(text: &impl ToString, part: &str) {
    let text = text.to_string();
    assert!(text.contains(part), "{part:?} is not in: {text}");
}

/// The logical ids of the destructive changes in a deployment's change set.
pub fn destructive_changes(report: &Value) -> Vec<&Value> {
    let changes = report["plan"]["change_set"].as_array().into_iter().flatten();
    changes.filter(|change| change["destructive"] == true).map(|c| &c["logical_id"]).collect()
}
