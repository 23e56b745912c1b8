//! Source is built, and then deployed as code. All dependencies come from local files.

use std::io::Cursor;

use hotdrop_protocol::report::State::*;
use serde_json::json;

use crate::{
    harness::{Deployer, Folder, assert_contains, template::*},
    standalone::definition,
};

fn zipped(folder: &Folder) -> Vec<u8> {
    let mut zip = Cursor::new(Vec::new());
    hotdrop_archive::zip_path(folder.path(""), &mut zip).unwrap();
    zip.into_inner()
}

fn folder_of(files: &[(&str, &str)]) -> Folder {
    let folder = Folder::new();
    files.iter().for_each(|(name, text)| drop(folder.write(name, text)));
    folder
}

fn builds_since(deployer: &Deployer, mark: u64) -> usize {
    deployer.cloud.calls_since(mark).iter().filter(|call| call.operation == "StartBuild").count()
}

#[test]
fn a_python_dependency_is_installed_once_and_a_failed_build_changes_nothing() {
    let deployer = Deployer::on_own_cloud(&[]);
    let stack = deployer.stack("python-source");
    stack.create(&stack.app(&["Api"], "a"));
    let wheel = zipped(&folder_of(&[
        ("greeting.py", "WORD = 'installed'\n"),
        (
            "greeting-1.0.dist-info/METADATA",
            "Metadata-Version: 2.1\nName: greeting\nVersion: 1.0\n",
        ),
        (
            "greeting-1.0.dist-info/WHEEL",
            "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        ),
        ("greeting-1.0.dist-info/RECORD", ""),
    ]));
    let drop_source = |build: &str, requirement: &str| {
        let handler = format!(
            "import greeting\ndef handler(event, context): return {{'build': '{build} ' + greeting.WORD}}\n"
        );
        let requirements = format!("--no-index\n{requirement}\n");
        let folder = folder_of(&[
            ("index.py", &handler),
            ("requirements.txt", &requirements),
            ("$(touch pwned) a.txt", ""),
        ]);
        std::fs::write(folder.path("greeting-1.0-py3-none-any.whl"), &wheel).unwrap();
        stack.upload("source/Api.zip", zipped(&folder))
    };
    let mark = deployer.cloud.mark();
    let first = drop_source("b", "./greeting-1.0-py3-none-any.whl");
    first.reaches(Building);
    first.succeeds_by("hotswap");
    assert_eq!((stack.serves("Api"), builds_since(&deployer, mark)), (json!("b installed"), 1));
    drop_source("c", "./greeting-1.0-py3-none-any.whl").succeeds_by("hotswap");
    assert_eq!((stack.serves("Api"), builds_since(&deployer, mark)), (json!("c installed"), 1));

    assert_contains(
        &drop_source("d", "no-such-package").ends(Failed, "build_failed"),
        "no-such-package",
    );
    stack.ok("settle", &[]);
    assert_eq!(stack.serves("Api"), "c installed");

    stack.upload("source/Api.zip", package("plain")).succeeds_by("hotswap");
    assert_eq!((stack.serves("Api"), builds_since(&deployer, mark)), (json!("plain"), 2));
    assert!(deployer.cloud.logs().iter().all(|line| !line.contains("Signature")));
}

#[test]
fn a_node_source_is_built_for_a_new_function() {
    let function = Deployer::shared().function("node-source");
    let manifest =
        json!({"name": "app", "dependencies": {"greeting": "file:vendor/greeting"}}).to_string();
    let source = folder_of(&[
        ("index.js", "exports.handler = async () => require('greeting');"),
        ("package.json", &manifest),
        ("vendor/greeting/package.json", r#"{"name": "greeting", "version": "1.0.0"}"#),
        ("vendor/greeting/index.js", "module.exports = 'installed';"),
    ]);
    let dropped = function.upload("source.zip", zipped(&source));
    function.upload("function.yaml", definition(json!({"runtime": "nodejs22.x"})));
    dropped.succeeds_by("hotswap");
    assert_eq!(function.call(""), "installed");
}

#[test]
fn a_rust_source_is_compiled() {
    let function = Deployer::shared().function("rust-source");
    let main = r#"
        use std::io::{Read, Write};
        fn ask(request: String) -> String {
            let mut api = std::net::TcpStream::connect(std::env::var("AWS_LAMBDA_RUNTIME_API").unwrap()).unwrap();
            api.write_all(request.as_bytes()).unwrap();
            let mut answer = String::new();
            api.read_to_string(&mut answer).unwrap();
            answer
        }
        fn main() {
            loop {
                let next = ask("GET /2018-06-01/runtime/invocation/next HTTP/1.0\r\n\r\n".into());
                let header = next.lines().find(|line| line.to_lowercase().starts_with("lambda-runtime-aws-request-id")).unwrap();
                let (id, body) = (header.split(": ").nth(1).unwrap(), format!("{:?}", greeting::WORD));
                ask(format!("POST /2018-06-01/runtime/invocation/{id}/response HTTP/1.0\r\nContent-Length: {}\r\n\r\n{body}", body.len()));
            }
        }"#;
    let manifest = |name: &str| {
        format!("[package]\nname = \"{name}\"\nversion = \"1.0.0\"\nedition = \"2021\"\n")
    };
    let source = folder_of(&[
        (
            "Cargo.toml",
            &format!(
                "{}[dependencies]\ngreeting = {{ path = \"greeting\" }}\n",
                manifest("bootstrap")
            ),
        ),
        ("src/main.rs", main),
        ("greeting/Cargo.toml", &manifest("greeting")),
        ("greeting/src/lib.rs", "pub const WORD: &str = \"compiled\";"),
    ]);
    let architecture = if cfg!(target_arch = "aarch64") { "arm64" } else { "x86_64" };
    function.upload("function.yaml", definition(json!({"runtime": "provided.al2023", "handler": "bootstrap", "architectures": [architecture]})));
    function.upload("source.zip", zipped(&source)).succeeds_by("hotswap");
    assert_eq!(function.call(""), "compiled");
}

#[test]
fn the_catalogue_warns_and_refuses_source_but_never_blocks_a_package() {
    let function = Deployer::shared().function("catalogue");
    function.upload("function.yaml", definition(json!({"runtime": "python3.9"})));
    assert_contains(
        &function.upload("code.zip", package("a")).succeeds_by("hotswap")["plan"]["warnings"],
        "deprecated_runtime",
    );
    let escaping = hotdrop_archive::zip_text("../index.py", "").unwrap();
    function.upload("source.zip", escaping).ends(Rejected, "invalid_source");

    function
        .upload("function.yaml", definition(json!({"runtime": "python3.15"})))
        .succeeds_by("hotswap");
    assert_contains(
        &function.upload("source.zip", package("b")).ends(Rejected, "unknown_runtime"),
        "python3.13",
    );
    function.upload("code.zip", package("b")).succeeds_by("hotswap");
    assert_contains(&function.deployer.ok(&["runtimes"])["runtimes"], "nodejs22.x");
}
