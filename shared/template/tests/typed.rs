//! From a text to a typed value.
#![cfg(test)]

use std::collections::BTreeMap;

use hotdrop_template::from_bytes;
use serde::Deserialize;
use serde_json::json;

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct File {
    parameters: BTreeMap<String, String>,
    tags: Option<BTreeMap<String, String>>,
    entries: Vec<Entry>,
    payload: serde_json::Value,
}

#[derive(Debug, PartialEq, Deserialize)]
struct Entry {
    keep: u8,
    mode: Option<Mode>,
    name: Option<Name>,
}

#[derive(Debug, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Mode {
    Off,
    Report,
}

#[derive(Debug, PartialEq, Deserialize)]
#[serde(try_from = "String")]
struct Name;

impl TryFrom<String> for Name {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        Err(format!("{text:?} is reserved; rename {text}"))
    }
}

fn read(text: &str) -> File {
    from_bytes(text.as_bytes()).unwrap()
}

#[test]
fn a_string_field_takes_a_scalar_as_it_was_written() {
    for written in ["256", "true", "yes", "Off", "1.10", "012345678901", "2026-01-02"] {
        assert_eq!(read(&format!("parameters:\n  A: {written}")).parameters["A"], written);
    }
    assert_eq!(read("entries: [{keep: 1, mode: off}]").entries[0].mode, Some(Mode::Off));
}

#[test]
fn nothing_is_empty() {
    for text in ["", "# later\n", "---\n", "{}", "parameters:\ntags:\nentries:\n"] {
        assert_eq!(read(text), File::default(), "{text}");
    }
}

#[test]
fn a_json_field_keeps_types_and_digits() {
    let file =
        read("payload: {a: [1, -2, 0.5, yes, ~, x], b: 010, c: 123456789012345678901234567890}");
    let expected = json!({"a": [1, -2, 0.5, true, null, "x"], "b": "010", "c": "123456789012345678901234567890"});
    assert_eq!(file.payload, expected);
}

#[test]
fn an_error_names_the_field_and_line_and_never_the_value() {
    for (text, expected) in [
        ("hunter2", "line 1: found a string; write a map"),
        ("- hunter2", "line 1: found a list; write a map"),
        (
            "\ntag: hunter2",
            "line 2: `tag`: unknown key; remove it, or write one of `parameters`, `tags`, `entries`, `payload`",
        ),
        ("parameters:\n  A: [hunter2]", "line 2: `parameters.A`: found a list; write a string"),
        ("parameters:\n  A:", "line 2: `parameters.A`: found nothing; write a string"),
        ("entries:\n- keep: 1\n- mode: off", "line 3: `entries[1]`: `keep` is missing; add it"),
        (
            "entries:\n- keep: hunter2",
            "line 2: `entries[0].keep`: found a string; write a whole number from 0 to 255",
        ),
        (
            "entries:\n- keep: 4711",
            "line 2: `entries[0].keep`: the value is out of range; write a whole number from 0 to 255",
        ),
        (
            "entries:\n- mode: hunter2",
            "line 2: `entries[0].mode`: unknown value; write one of `off`, `report`",
        ),
        (
            "entries:\n- name: hunter2",
            "line 2: `entries[0].name`: the value is reserved; rename the value",
        ),
        (
            "entries:\n- name: e",
            "line 2: `entries[0].name`: the value is reserved; rename the value",
        ),
    ] {
        assert_eq!(from_bytes::<File>(text.as_bytes()).unwrap_err().to_string(), expected);
    }
}
