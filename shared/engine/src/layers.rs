//! No module imports one that `lib.rs` lists after it, so there can be no circle.

use std::path::Path;

fn source_of(path: &Path) -> String {
    match path.read_dir() {
        Ok(entries) => entries.map(|entry| source_of(&entry.unwrap().path())).collect(),
        Err(_) => std::fs::read_to_string(path.with_extension("rs")).unwrap(),
    }
}

/// The first name of each path that starts with `crate::`, braces included.
fn imports(source: &str) -> Vec<String> {
    let mut names = Vec::new();
    for path in source.split("crate::").skip(1) {
        let (mut depth, mut is_first) = (0, true);
        for piece in path.split_inclusive(|c: char| !c.is_alphanumeric() && c != '_') {
            let word = piece.trim_end_matches(|c: char| !c.is_alphanumeric());
            if !word.is_empty() && std::mem::take(&mut is_first) {
                names.push(word.to_owned());
            }
            depth += i32::from(piece.ends_with('{')) - i32::from(piece.ends_with('}'));
            is_first |= depth == 1 && piece.ends_with(',');
            if depth <= 0 {
                break;
            }
        }
    }
    names
}

#[test]
fn imports_are_found_in_every_spelling() {
    let source = "use crate::{Error, a_b::{c, d},\n e::f}; crate::g::h(i, j);";
    assert_eq!(imports(source), ["Error", "a_b", "e", "g"]);
}

#[test]
fn each_module_imports_only_those_below_it() {
    let lines = include_str!("lib.rs").lines();
    let modules = lines.filter_map(|line| line.strip_prefix("mod ")?.strip_suffix(';'));
    let modules: Vec<_> = modules.filter(|module| *module != "layers").collect();
    for (index, module) in modules.iter().enumerate() {
        let source = source_of(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src").join(module));
        for name in imports(&source) {
            assert!(!modules[index + 1..].contains(&name.as_str()), "`{module}` imports `{name}`");
        }
    }
}
