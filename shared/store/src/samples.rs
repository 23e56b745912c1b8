//! What a released build has stored must open whole in every later one. The samples never change.

use std::path::{Path, PathBuf};

use hotdrop_protocol::{policy::PolicyFile, release::Release};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

use crate::{document, v1};

/// Later builds may add fields, but lose none.
fn holds_all_of(new: &Value, old: &Value) -> bool {
    match (new, old) {
        (Value::Object(new), Value::Object(old)) => {
            old.iter().all(|(key, old)| new.get(key).is_some_and(|new| holds_all_of(new, old)))
        }
        (Value::Array(new), Value::Array(old)) => {
            new.len() == old.len() && new.iter().zip(old).all(|(new, old)| holds_all_of(new, old))
        }
        _ => new == old,
    }
}

fn read<T: DeserializeOwned>(path: &Path) -> (T, Value) {
    let stored = std::fs::read(path).unwrap();
    let opened = document::decode(&path.display().to_string(), &stored).unwrap();
    (opened, serde_json::from_slice::<Value>(&stored).unwrap()["content"].take())
}

fn samples(prefix: &str) -> Vec<PathBuf> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("samples/format-1");
    let files =
        [folder.join("later"), folder].into_iter().flat_map(|folder| folder.read_dir().unwrap());
    let named = files
        .map(Result::unwrap)
        .filter(|file| file.file_name().to_string_lossy().starts_with(prefix));
    let paths: Vec<_> = named.map(|file| file.path()).collect();
    assert!(!paths.is_empty(), "there is no sample named {prefix}*");
    paths
}

fn open_whole<T: Serialize + DeserializeOwned>(prefix: &str) {
    for path in samples(prefix) {
        let (opened, stored) = read::<T>(&path);
        assert!(holds_all_of(&json!(opened), &stored), "{}", path.display());
    }
}

#[test]
fn policies_and_releases_of_format_1_open_whole() {
    open_whole::<PolicyFile>("policy");
    open_whole::<Release>("release");
}

#[test]
fn a_state_of_format_1_loses_nothing_on_its_way_through_the_working_types() {
    for path in samples("state") {
        let (entry, mut stored) = read::<v1::Entry>(&path);
        let written =
            json!(v1::Entry { state: v1::State::store(entry.state.open().unwrap()), ..entry });
        // The shown state is derived, and earlier builds stored another in these phases.
        let state = &mut stored["state"];
        let differs = state["deployment"]["reverting"] != Value::Null
            || state["operation"]["stage"]["discard"] != Value::Null
            || ["ending", "probing"]
                .iter()
                .any(|phase| state["deployment"]["phase"][phase] != Value::Null);
        if let Some(report) = state.pointer_mut("/deployment/report").filter(|_| differs) {
            report.as_object_mut().unwrap().remove("state");
        }
        assert!(holds_all_of(&written, &stored), "{}: {written:#}", path.display());
    }
}
