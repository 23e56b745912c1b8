//! What a source needs, when its dependencies are reused, and which zips are refused.

use std::io::{self, Cursor};

use hotdrop_runtimes::{BuildPhase, Catalogue, inspect};

use crate::support::{archive, assembled, recipe, zipped};

type Files<'a> = &'a [(&'a str, &'a str)];

#[test]
fn only_the_phases_that_have_work_are_needed() {
    for (runtime, file, text, expected) in [
        ("python3.13", "app.py", "", (false, false)),
        ("python3.13", "requirements.txt", "# none yet\n\n", (false, false)),
        ("python3.13", "requirements.txt", "requests==2.32.0", (true, false)),
        ("nodejs22.x", "package.json", r#"{"devDependencies": {"a": "1"}}"#, (false, false)),
        ("nodejs22.x", "package.json", r#"{"dependencies": {"a": "1"}}"#, (true, false)),
        ("ruby3.4", "Gemfile", "source 'https://gems.test'", (false, false)),
        ("ruby3.4", "Gemfile", "gem 'json'", (true, false)),
        ("provided.al2023", "Cargo.toml", "[package]\n[dependencies]\n", (false, true)),
        ("provided.al2023", "Cargo.toml", "[dependencies]\nserde = '1'", (true, true)),
        ("provided.al2023", "go.mod", "module a\nrequire b v1.0.0", (true, true)),
        ("provided.al2023", "bootstrap*", "#!/bin/sh", (false, false)),
        ("java21", "pom.xml", "<project/>", (false, true)),
        ("dotnet10", "Api.csproj", "<PackageReference Include='a'/>", (true, true)),
    ] {
        let recipe = recipe(runtime, &zipped(&[(file, text)])).unwrap();
        let needs = (recipe.needs(BuildPhase::Installation), recipe.needs(BuildPhase::Compilation));
        assert_eq!(needs, expected, "{file}: {text}");
    }
}

#[test]
fn a_compiled_source_needs_exactly_one_dependency_file() {
    let refusal = |files: Files| recipe("provided.al2023", &zipped(files)).unwrap_err().to_string();
    assert!(refusal(&[("api/Cargo.toml", "")]).contains("no go.mod or Cargo.toml at its top"));
    assert!(refusal(&[("Cargo.toml", ""), ("go.mod", "")]).contains("keep one"));
}

/// The files whose change gives another key.
fn decisive<'a>(runtime: &str, files: Files<'a>) -> Vec<&'a str> {
    let key = |files: Files| recipe(runtime, &zipped(files)).unwrap().dependency_key();
    let changes_key = |index: &usize| {
        let (mut changed, text) = (files.to_vec(), format!("{}\n", files[*index].1));
        changed[*index].1 = &text;
        key(&changed) != key(files)
    };
    (0..files.len()).filter(changes_key).map(|index| files[index].0).collect()
}

#[test]
fn the_key_follows_the_files_that_an_installation_reads_and_no_others() {
    let python = [
        ("requirements.txt", "-r more/base.txt\n./local[extra] # see app.py"),
        ("more/base.txt", "--find-links=wheels\n-cpins.txt"),
        ("more/pins.txt", ""),
        ("wheels/a.whl", ""),
        ("local/setup.py", ""),
        ("app.py", ""),
    ];
    assert_eq!(decisive("python3.13", &python), python.map(|file| file.0)[..5]);
    let node = [
        ("package.json", r#"{"main": "index.js", "dependencies": {"a": "file:libs/a"}}"#),
        ("package-lock.json", "{}"),
        ("libs/a/package.json", r#"{"dependencies": {"b": "file:../b.tgz"}}"#),
        ("libs/b.tgz", ""),
        ("index.js", ""),
    ];
    assert_eq!(decisive("nodejs22.x", &node), node.map(|file| file.0)[..4]);
    let rust = [("Cargo.toml", ""), ("Cargo.lock", ""), ("a/Cargo.toml", ""), ("a/lib.rs", "")];
    assert_eq!(decisive("provided.al2023", &rust), rust.map(|file| file.0)[..3]);
}

#[test]
fn an_installation_that_may_read_anything_is_keyed_by_everything() {
    let hook = r#"{"scripts": {"postinstall": "patch"}, "dependencies": {"a": "1"}}"#;
    assert_eq!(decisive("nodejs22.x", &[("package.json", hook), ("a.patch", "")]).len(), 2);
    assert_eq!(decisive("python3.13", &[("requirements.txt", "."), ("app.py", "")]).len(), 2);
}

#[test]
fn the_key_follows_runtime_architecture_and_image() {
    let source = zipped(&[("requirements.txt", "requests")]);
    let key = |catalogue, runtime, architecture| {
        inspect(Cursor::new(&source), catalogue, runtime, architecture).unwrap().dependency_key()
    };
    let built_in = Catalogue::built_in();
    let other = Catalogue::with(&[], &[("PYTHON3_13_INSTALLATION".into(), "own".into())].into());
    let first = key(built_in, "python3.13", "arm64");
    assert_ne!(key(built_in, "python3.12", "arm64"), first);
    assert_ne!(key(built_in, "python3.13", "x86_64"), first);
    assert_ne!(key(&other, "python3.13", "arm64"), first);
}

fn replaced(mut zip: Vec<u8>, from: &[u8], to: &[u8]) -> Vec<u8> {
    while let Some(at) = zip.windows(from.len()).position(|bytes| bytes == from) {
        zip[at..][..to.len()].copy_from_slice(to);
    }
    zip
}

fn stating_size(size: u32) -> Vec<u8> {
    let zip = zipped(&[("zeros", vec![0; 0x0012_3456])]);
    replaced(zip, &0x0012_3456_u32.to_le_bytes(), &size.to_le_bytes())
}

#[test]
fn an_unsafe_zip_is_refused_as_source_and_as_dependencies() {
    let twice = replaced(zipped(&[("first", "a"), ("other", "b")]), b"other", b"first");
    let mut overlapping =
        zip::ZipWriter::new_append(Cursor::new(zipped(&[("a", "text")]))).unwrap();
    overlapping.shallow_copy_file("a", "b").unwrap();
    for (zip, expected) in [
        (zipped(&[("../a", "")]), "lies outside"),
        (zipped(&[("a\\..\\..\\b", "")]), "lies outside"),
        (zipped(&[("/a", "")]), "lies outside"),
        (zipped(&[("a\nb", "")]), "control character"),
        (zipped(&[("a@", "/outside")]), "links out"),
        (zipped(&[("a/b@", "../../c")]), "links out"),
        (zipped(&[("here@", "."), ("up@", "here/..")]), "links out"),
        (zipped(&[("a@", "b"), ("b@", "a")]), "links out"),
        (zipped(&[("a@", "b"), ("a/c", "")]), "both a folder and a file"),
        (zipped(&[("a", ""), ("./a", "")]), "there twice"),
        (twice, "there twice"),
        (stating_size(300_000_000), "more than 262144000 bytes"),
        (stating_size(10), "again"),
        (overlapping.finish().unwrap().into_inner(), "overlap"),
        (b"plain text".to_vec(), "zip"),
    ] {
        let as_source = recipe("python3.13", &zip).unwrap_err().to_string();
        assert!(as_source.contains(expected), "{expected}: {as_source}");
        let installed = assembled(&zipped(&[("app.py", "")]), Some(&zip)).unwrap_err().to_string();
        assert!(installed.contains(expected), "{expected}: {installed}");
    }
}

#[test]
fn two_zips_that_are_unsafe_only_together_are_refused() {
    let (source, installed) = (zipped(&[("here@", ".")]), zipped(&[("up@", "here/..")]));
    assert!(assembled(&source, Some(&installed)).unwrap_err().to_string().contains("links out"));
}

#[test]
fn an_installation_of_nothing_leaves_the_source_alone() {
    let (source, nothing) = (zipped(&[("index.py", "code")]), zipped::<&str>(&[]));
    assert_eq!(assembled(&source, Some(&nothing)).unwrap(), assembled(&source, None).unwrap());
}

#[test]
fn a_package_is_sorted_readable_and_prefers_the_source() {
    let files = [("z.py", "own"), ("./run*", ""), ("link@", "z.py"), ("node_modules/stale.js", "")];
    let installed = zipped(&[("z.py", "installed"), ("node_modules/a.js", "a")]);
    let package = assembled(&zipped(&files), Some(&installed)).unwrap();
    let mut zip = archive(&package);
    let entries = (0..zip.len()).map(|index| {
        let entry = zip.by_index(index).unwrap();
        let (name, mode) = (entry.name().unwrap().into_owned(), entry.unix_mode().unwrap());
        format!("{name} {mode:o} {}", io::read_to_string(entry).unwrap())
    });
    assert_eq!(
        entries.collect::<Vec<_>>(),
        ["link 120777 z.py", "node_modules/a.js 100644 a", "run 100755 ", "z.py 100644 own"]
    );
    let reversed: Vec<_> = files.into_iter().rev().collect();
    assert_eq!(assembled(&zipped(&reversed), Some(&installed)).unwrap(), package);
}
