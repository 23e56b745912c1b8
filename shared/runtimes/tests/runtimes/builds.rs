//! Real jobs, run with the host's tools and no network. `file://` URLs stand in for S3.

use std::{collections::BTreeMap, env, fs, io::Cursor, path::Path, process::Command};

use hotdrop_archive::{Expectation, check_package};
use hotdrop_runtimes::{BuildPhase, Catalogue, Recipe, Urls, inspect};
use serde_json::Value;
use tempfile::tempdir;

use crate::support::{archive, assembled, recipe, zipped};

/// Were it read as shell, it would fail the build.
const FUNCTION_NAME: &str = "api'; exit 7; $(exit 8) \"";

/// The output, or else the log.
fn run(
    recipe: &Recipe,
    phase: BuildPhase,
    source: &[u8],
    dependencies: Option<&[u8]>,
) -> Result<Vec<u8>, String> {
    let folder = tempdir().unwrap();
    let path = |name| folder.path().join(name);
    let url = |name| format!("file://{}", path(name).display()).into();
    fs::write(path("source"), source).unwrap();
    fs::write(path("installed"), dependencies.unwrap_or_default()).unwrap();
    let urls = Urls {
        source: url("source"),
        dependencies: dependencies.map(|_| url("installed")),
        output: url("output"),
        log: url("log"),
    };
    let job = recipe.job(phase, FUNCTION_NAME, urls).unwrap();
    assert!(!job.buildspec.contains("exit 7") && !job.buildspec.contains("file://"));

    let buildspec: Value = serde_json::from_str(&job.buildspec).unwrap();
    let home = env::var("HOME").unwrap();
    let finding_tools = ["PATH", "RUSTUP_HOME", "RUSTUP_TOOLCHAIN", "PYENV_ROOT"];
    let ended = Command::new("sh")
        .args(["-c", buildspec["phases"]["build"]["commands"][0].as_str().unwrap()])
        .current_dir(folder.path())
        .env_clear()
        .env("RUSTUP_HOME", format!("{home}/.rustup"))
        .envs(env::vars().filter(|(name, _)| finding_tools.contains(&name.as_str())))
        .envs([("HOME", folder.path()), ("TMPDIR", folder.path())])
        .envs(["PIP_NO_INDEX", "NPM_CONFIG_OFFLINE", "CARGO_NET_OFFLINE"].map(|it| (it, "true")))
        .envs(job.variables.iter().map(|(name, value)| (name, value.expose())))
        .output()
        .unwrap();
    let log = fs::read_to_string(path("log")).unwrap();
    assert_eq!(ended.status.success(), path("output").exists(), "{log}");
    fs::read(path("output")).map_err(|_| log)
}

/// Checks and unpacks a package, and answers what a command prints in it.
fn invoke(package: &[u8], runtime: &str, handler: &str, command: &str) -> String {
    let architecture = if env::consts::ARCH == "aarch64" { "arm64" } else { "x86_64" };
    let expectation = Expectation { runtime, handler, architecture, has_layers: false };
    check_package(Cursor::new(package), expectation).unwrap();
    let folder = tempdir().unwrap();
    archive(package).extract(folder.path()).unwrap();
    shell(command, folder.path())
}

fn shell(command: &str, folder: &Path) -> String {
    let ended = Command::new("sh").args(["-c", command]).current_dir(folder).output().unwrap();
    assert!(ended.status.success(), "{}", String::from_utf8_lossy(&ended.stderr));
    String::from_utf8(ended.stdout).unwrap().trim().to_owned()
}

#[test]
fn python_gets_a_dependency_from_a_wheel() {
    let wheel = zipped(&[
        ("greet.py", "WORD = 'hello'"),
        ("greet-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: greet\nVersion: 1.0\n"),
        (
            "greet-1.0.dist-info/WHEEL",
            "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        ),
        ("greet-1.0.dist-info/RECORD", ""),
    ]);
    let source = |app: &str| {
        zipped(&[
            ("requirements.txt", b"./wheels/greet-1.0-py3-none-any.whl".as_slice()),
            ("wheels/greet-1.0-py3-none-any.whl", &wheel),
            ("$(exit 9) `a`.txt", b""),
            ("app.py", app.as_bytes()),
        ])
    };
    let (first, second) = (source("pass"), source("import greet; print(greet.WORD)"));
    let [built, reused] = [&first, &second].map(|source| recipe("python3.13", source).unwrap());
    let installed = run(&built, BuildPhase::Installation, &first, None).unwrap();
    assert_eq!(built.dependency_key(), reused.dependency_key());
    let package = assembled(&second, Some(&installed)).unwrap();
    assert_eq!(invoke(&package, "python3.13", "app.handle", "python3 app.py"), "hello");
}

#[test]
fn node_gets_dependencies_from_a_tarball_and_a_folder() {
    let folder = tempdir().unwrap();
    let packed = [
        ("package/package.json", r#"{"name": "greet", "version": "1.0.0"}"#),
        ("package/index.js", "module.exports = 'hello'"),
    ];
    archive(&zipped(&packed)).extract(folder.path()).unwrap();
    shell("tar -czf greet.tgz package", folder.path());
    let tarball = fs::read(folder.path().join("greet.tgz")).unwrap();
    let source = zipped(&[
        ("greet.tgz", tarball.as_slice()),
        (
            "package.json",
            br#"{"dependencies": {"greet": "file:greet.tgz", "who": "file:libs/who"}}"#,
        ),
        ("libs/who/package.json", br#"{"name": "who", "version": "1.0.0"}"#),
        ("libs/who/index.js", b"module.exports = 'world'"),
        ("index.js", b"console.log(require('greet'), require('who'))"),
    ]);
    let recipe = recipe("nodejs22.x", &source).unwrap();
    let installed = run(&recipe, BuildPhase::Installation, &source, None).unwrap();
    let package = assembled(&source, Some(&installed)).unwrap();
    assert_eq!(invoke(&package, "nodejs22.x", "index.handler", "node index.js"), "hello world");
}

fn rust(dependencies: &str, main: &str) -> Vec<u8> {
    let manifest =
        |name| format!("[package]\nname = '{name}'\nversion = '1.0.0'\nedition = '2021'\n");
    zipped(&[
        ("Cargo.toml", format!("{}[dependencies]\n{dependencies}", manifest("shop"))),
        ("src/main.rs", main.to_owned()),
        ("greet/Cargo.toml", manifest("greet")),
        ("greet/src/lib.rs", "pub const WORD: &str = \"hello\";".to_owned()),
    ])
}

#[test]
fn rust_becomes_a_bootstrap() {
    let source = rust("", "fn main() { println!(\"hello\") }");
    let recipe = recipe("provided.al2023", &source).unwrap();
    assert!(!recipe.needs(BuildPhase::Installation));
    let package = run(&recipe, BuildPhase::Compilation, &source, None).unwrap();
    assert_eq!(invoke(&package, "provided.al2023", "bootstrap", "./bootstrap"), "hello");
}

#[test]
fn rust_with_a_dependency_takes_both_phases() {
    let source = rust("greet = { path = 'greet' }", "fn main() { println!(\"{}\", greet::WORD) }");
    let recipe = recipe("provided.al2023", &source).unwrap();
    let installed = run(&recipe, BuildPhase::Installation, &source, None).unwrap();
    let package = run(&recipe, BuildPhase::Compilation, &source, Some(&installed)).unwrap();
    assert_eq!(invoke(&package, "provided.al2023", "bootstrap", "./bootstrap"), "hello");
}

#[test]
fn a_failed_build_uploads_its_log_and_no_output() {
    let source = rust("", "fn main() { missing() }");
    let recipe = recipe("provided.al2023", &source).unwrap();
    let log = run(&recipe, BuildPhase::Compilation, &source, None).unwrap_err();
    assert!(log.contains("cannot find function `missing`"), "{log}");
}

#[test]
fn another_dependency_file_than_was_inspected_is_not_installed() {
    let recipe = recipe("python3.13", &zipped(&[("requirements.txt", "one")])).unwrap();
    let swapped = zipped(&[("requirements.txt", "other")]);
    let log = run(&recipe, BuildPhase::Installation, &swapped, None).unwrap_err();
    assert!(log.starts_with("The SHA-256 of 'requirements.txt' is"), "{log}");
}

#[test]
fn a_command_gets_its_variables_and_no_url_and_only_the_end_of_its_log_is_kept() {
    let extension = r#"
- id: words
  suffix: .txt
  dependency_file: "*.list"
  versions:
    - version: 1
      installation:
        image: any
        variables: { GIVEN: $HOME }
        command: |
          seq 100000
          echo "$FUNCTION_NAME|$GIVEN|$(cat "$DEPENDENCY_FILE")|${HOTDROP_LOG_URL:-no URL}" 'it'"'"'s'
          [ "$PWD" != "$WORK_DIR" ]
          echo 'not reached'
"#;
    let extension: Vec<_> = hotdrop_template::from_bytes(extension.as_bytes()).unwrap();
    let catalogue = Catalogue::with(&extension, &BTreeMap::new());
    let source = zipped(&[("-a $(b).list", "word")]);
    let recipe = inspect(Cursor::new(&source), &catalogue, "words1", "arm64").unwrap();
    let log = run(&recipe, BuildPhase::Installation, &source, None).unwrap_err();
    assert_eq!(log.len(), 16_384);
    assert!(log.ends_with(&format!("100000\n{FUNCTION_NAME}|$HOME|word|no URL it's\n")));
}
