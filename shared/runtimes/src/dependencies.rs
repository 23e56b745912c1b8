//! Reads just enough of a dependency file to tell whether it names anything, and which of the
//! source's files an installation may read.
//!
//! Counting a file too many costs a build; one too few would deploy stale dependencies. So a file
//! that is not understood stands for the whole source.

use std::{
    collections::BTreeSet,
    io::{Read, Seek},
};

use serde_json::Value;

use crate::tree::{Tree, resolve, within};

const MAX_TEXT_BYTES: u64 = 4 << 20;
const WHOLE_SOURCE: &str = "";

#[derive(Clone, Copy)]
enum Format {
    Npm,
    /// A compiled language's build tool fetches what is missing, so only its manifests count. Every
    /// manifest that has dependencies contains one of these words.
    Compiled(&'static [&'static str]),
    Gemfile,
    /// `requirements.txt`, and any other.
    Lines,
}

impl Format {
    fn of(file_name: &str) -> Self {
        match file_name {
            "package.json" => Self::Npm,
            "Gemfile" => Self::Gemfile,
            "Cargo.toml" => Self::Compiled(&["dependencies", "members"]),
            "go.mod" => Self::Compiled(&["require"]),
            "pom.xml" => Self::Compiled(&["<dependency>", "<module>", "<parent>"]),
            _ if file_name.ends_with(".csproj") => {
                Self::Compiled(&["PackageReference", "ProjectReference"])
            }
            _ => Self::Lines,
        }
    }
}

pub(crate) fn names_something(tree: &mut Tree<impl Read + Seek>, file: &str) -> bool {
    let Some(text) = tree.text(file, MAX_TEXT_BYTES) else { return true };
    let mut lines = meaningful_lines(&text).peekable();
    match Format::of(file) {
        // What is not JSON goes to npm, which says what is wrong with it.
        Format::Npm => serde_json::from_str::<Value>(&text).map_or(true, |package| {
            let lists = ["dependencies", "optionalDependencies", "peerDependencies"];
            lists.iter().any(|list| package[list].as_object().is_some_and(|it| !it.is_empty()))
                || package.get("workspaces").is_some()
        }),
        Format::Compiled(words) => {
            while let Some(line) = lines.next() {
                let is_empty_table = line.ends_with("dependencies]")
                    && lines.peek().is_none_or(|next| next.starts_with('['));
                if !is_empty_table && words.iter().any(|word| line.contains(word)) {
                    return true;
                }
            }
            false
        }
        Format::Gemfile => {
            let is_setting = |line: &str| line.starts_with("source ") || line.starts_with("ruby ");
            lines.any(|line| !is_setting(line))
        }
        Format::Lines => lines.next().is_some(),
    }
}

/// The paths of the entries that decide what is installed.
pub(crate) fn inputs(
    tree: &mut Tree<impl Read + Seek>,
    file: &str,
    lock_files: &[String],
) -> BTreeSet<String> {
    let format = Format::of(file);
    let mut ahead: Vec<_> = lock_files.iter().cloned().chain([file.to_owned()]).collect();
    if matches!(format, Format::Compiled(_)) {
        let ending = if file.ends_with(".csproj") { ".csproj".into() } else { format!("/{file}") };
        ahead.extend(tree.entries.keys().filter(|path| path.ends_with(&ending)).cloned());
    }
    let (mut visited, mut found) = (BTreeSet::new(), BTreeSet::new());
    while let Some(named) = ahead.pop() {
        let Some(path) = resolve(&tree.entries, &named) else { continue };
        if !visited.insert(path.clone()) {
            continue;
        }
        for (inner, entry) in within(&tree.entries, &path) {
            found.insert(inner.clone());
            let is_manifest = inner.ends_with("/package.json") && matches!(format, Format::Npm);
            if entry.link.is_some() || is_manifest {
                ahead.push(inner.clone());
            }
        }
        if path == WHOLE_SOURCE {
            break;
        }
        if tree.entries.contains_key(&path) {
            let is_main = resolve(&tree.entries, file).as_ref() == Some(&path);
            ahead.extend(paths_named_in(tree, &path, format, is_main));
        }
    }
    found
}

fn paths_named_in(
    tree: &mut Tree<impl Read + Seek>,
    path: &str,
    format: Format,
    is_main: bool,
) -> Vec<String> {
    let folder = path.rsplit_once('/').map_or(".", |(folder, _)| folder);
    let named = match (format, tree.text(path, MAX_TEXT_BYTES)) {
        (Format::Compiled(_), _) => Some(Vec::new()),
        (Format::Npm, Some(text)) if is_main || path.ends_with("/package.json") => {
            npm_paths(&text, is_main)
        }
        (Format::Gemfile | Format::Lines, Some(text)) => words(&text),
        // Such as a wheel: it counts, and names nothing further.
        _ if !is_main => Some(Vec::new()),
        _ => None,
    };
    let Some(named) = named else { return vec![WHOLE_SOURCE.to_owned()] };
    // Tools differ in whether a path starts from the file or from the top.
    named.into_iter().flat_map(|name| [format!("{folder}/{name}"), name]).collect()
}

/// `None` if the installation may read any file.
fn npm_paths(text: &str, is_main: bool) -> Option<Vec<String>> {
    let package: Value = serde_json::from_str(text).ok()?;
    let hooks = ["preinstall", "install", "postinstall", "prepublish", "prepare"];
    let has_hook = hooks.iter().any(|hook| package["scripts"].get(hook).is_some());
    if is_main && (has_hook || package.get("workspaces").is_some()) {
        return None;
    }
    let lists = ["dependencies", "optionalDependencies", "peerDependencies", "overrides"];
    let mut ahead: Vec<_> = lists.iter().map(|list| &package[list]).collect();
    let mut paths = Vec::new();
    while let Some(value) = ahead.pop() {
        ahead.extend(value.as_object().into_iter().flat_map(|members| members.values()));
        let specifier = value.as_str().filter(|specifier| !specifier.is_empty());
        paths.extend(specifier.map(|it| it.strip_prefix("file:").unwrap_or(it).to_owned()));
    }
    Some(paths)
}

/// Whatever in the text could be a path. `None` if the installation may read any file.
fn words(text: &str) -> Option<Vec<String>> {
    let mut words = Vec::new();
    for line in meaningful_lines(text) {
        if line.starts_with("gemspec") || line.contains("file:") && line.contains('%') {
            return None;
        }
        let parts = line.split(|c: char| c.is_whitespace() || "\"',;=[]()@#".contains(c));
        // The whole line, and what is quoted, may be a path with spaces.
        let candidates = parts.chain(line.split(['"', '\''])).filter(|word| !word.is_empty());
        for word in candidates {
            let word = word.strip_prefix("file:").unwrap_or(word);
            words.push(word.to_owned());
            // `-rbase.txt`, and `${WORK_DIR}/wheels`.
            words.extend(word.strip_prefix('-').and_then(|it| it.get(1..)).map(str::to_owned));
            words.extend(word.split_once("}/").map(|(_, path)| path.to_owned()));
        }
    }
    words.retain(|word| !word.is_empty() && !word.starts_with('/'));
    Some(words)
}

fn meaningful_lines(text: &str) -> impl Iterator<Item = &str> {
    let lines = text.lines().map(|line| line.split(" #").next().unwrap_or(line).trim());
    lines.filter(|line| !line.is_empty() && !line.starts_with('#'))
}
