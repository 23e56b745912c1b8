use hotdrop_bundle::{Error, ParameterSet, parse_parameters};

use crate::*;

fn from_file(text: &str, later: &[&str]) -> Result<ParameterSet, Error> {
    let folder = project(&[("p.json", text)]);
    let file = format!("file://{}", folder.path().join("p.json").display());
    parse_parameters(
        &[file]
            .into_iter()
            .chain(later.iter().map(|argument| argument.to_string()))
            .collect::<Vec<_>>(),
    )
}

#[test]
fn every_format_gives_the_same_parameters() {
    for text in [
        r#"["A=x=y", "B=010"]"#,
        r#"[{"ParameterKey": "A", "ParameterValue": "x=y"}, {"ParameterKey": "B", "ParameterValue": "010"},
            {"ParameterKey": "Kept", "UsePreviousValue": true}]"#,
        "\u{feff}{\"Parameters\": {\"A\": \"x=y\", \"B\": \"010\"}}\r\n",
        "Parameters:\n  A: x=y\n  B: 010\n",
    ] {
        let set = from_file(text, &[]).unwrap();
        assert_eq!(set.parameters, [("A".into(), "x=y".into()), ("B".into(), "010".into())].into());
        assert_eq!(set.tags, None);
        assert!(matches!(&set.files[..], [file] if file.ends_with("p.json")));
    }
}

#[test]
fn a_pipeline_file_gives_tags_and_later_arguments_win() {
    let set = from_file(
        r#"{"Parameters": {"A": "1"}, "Tags": {"cost:team": "x"}, "StackPolicy": {}}"#,
        &["A="],
    )
    .unwrap();
    assert_eq!(set.parameters["A"], "");
    assert_eq!(set.tags, Some([("cost:team".into(), "x".into())].into()));
    assert!(set.warnings[0].contains("`StackPolicy`"));
}

#[test]
fn a_mistake_is_located_and_its_value_not_shown() {
    for (text, later, expected) in [
        ("[]", "hunter2", "argument 2"),
        ("[]", "hunter2!=x", "argument 2"),
        ("[\n\"hunter2\"]", "A=1", "p.json, line 2"),
        ("[\"A=hunter2\",\n\"A=hunter2\"]", "A=1", "line 2: \"A\" is given twice"),
        ("{\n\"A\": \"hunter2\"}", "A=1", "line 2: the key \"A\" is unknown"),
        ("Parameters:\n  A: [hunter2]", "A=1", "line 2: the value of \"A\" is a list"),
        ("A=hunter2", "A=1", "line 1: found a string"),
    ] {
        let error = from_file(text, &[later]).unwrap_err();
        assert!(error.to_string().contains(expected), "{error}");
        assert!(!format!("{error:?}").contains("hunter2"), "{error}");
    }
}
