//! Looking runtimes up, and extending them.

use std::collections::{BTreeMap, BTreeSet};

use hotdrop_protocol::runtime::Runtime;
use hotdrop_runtimes::Catalogue;
use jiff::civil::date;

fn runtimes(yaml: &str) -> Vec<Runtime> {
    hotdrop_template::from_bytes(yaml.as_bytes()).unwrap()
}

#[test]
fn seven_languages_are_built_in_and_pass_the_checks_on_extensions() {
    let listing = Catalogue::built_in().listing(date(2026, 12, 1));
    let ids: BTreeSet<_> = listing.iter().map(|entry| entry.id.as_str()).collect();
    assert_eq!(ids, ["dotnet", "go", "java", "nodejs", "python", "ruby", "rust"].into());
    assert!(listing.iter().all(|entry| entry.deprecation_date.is_some()));
    assert_eq!(Catalogue::validate(&runtimes(include_str!("../../catalogue.yaml"))), Ok(()));
}

#[test]
fn an_unknown_runtime_lists_the_known_ones() {
    let message = Catalogue::built_in().find("cobol85").unwrap_err().to_string();
    assert!(message.contains("\"cobol85\"") && message.contains("nodejs22.x, nodejs24.x"));
}

#[test]
fn a_runtime_warns_from_the_day_of_its_deprecation() {
    let warning = |runtime, day| Catalogue::built_in().deprecation(runtime, day);
    assert_eq!(warning("python3.10", date(2026, 10, 30)), None);
    assert!(warning("python3.10", date(2026, 10, 31)).unwrap().contains("since 2026-10-31"));
    assert!(warning("provided.al2", date(2026, 12, 1)).is_some());
    assert_eq!(warning("cobol85", date(2099, 1, 1)), None);
}

#[test]
fn a_version_newer_than_the_catalogue_is_like_its_language() {
    let catalogue = Catalogue::built_in();
    assert_eq!(catalogue.inline_file_name("python3.99").unwrap(), "index.py");
    assert_eq!(catalogue.inline_file_name("nodejs22.x").unwrap(), "index.js");
    assert_eq!(catalogue.inline_file_name("ruby3.4"), None);
    assert_eq!(catalogue.probe_defaults("java99").attempts.get(), 2);
    assert_eq!(catalogue.probe_defaults("cobol85").attempts.get(), 1);
}

#[test]
fn an_extension_replaces_or_adds_and_a_variable_overrides_one_image() {
    let extension = runtimes(
        "- {id: python, suffix: .py, dependency_file: pyproject.toml, versions: [
             {version: 3.10, installation: {image: own, command: uv sync}}, {version: 3.15}]}",
    );
    let overrides = [("PYTHON3_13_RUNTIME", "run"), ("NODEJS22_X_INSTALLATION", "install")];
    let overrides = BTreeMap::from(overrides.map(|(name, image)| (name.into(), image.into())));
    let catalogue = Catalogue::with(&extension, &overrides);
    let find = |name| catalogue.find(name).unwrap();
    assert_eq!(find("python3.10").installation.unwrap().image, "own");
    assert_eq!(find("python3.15").dependency_file, "pyproject.toml");
    assert_eq!(find("python3.13").runtime.unwrap().image, "run");
    assert!(find("python3.13").installation.unwrap().image.ends_with("build-python3.13"));
    assert_eq!(find("nodejs22.x").installation.unwrap().image, "install");
}

#[test]
fn an_extension_that_no_build_could_use_is_refused() {
    for step in ["{image: a}", "{image: a, command: b, variables: {HOTDROP_LOG_URL: c}}"] {
        let version = format!("{{version: 1, compilation: {step}}}");
        let yaml =
            format!("- {{id: zig, suffix: .zig, dependency_file: b, versions: [{version}]}}");
        assert!(Catalogue::validate(&runtimes(&yaml)).is_err(), "{step}");
    }
}
