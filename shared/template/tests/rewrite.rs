//! From a tree back to text.
#![cfg(test)]

use hotdrop_template::{Node, parse, rewrite};
use proptest::prelude::*;

fn with_new_code(text: &str) -> String {
    let mut tree = parse(text).unwrap();
    *tree.get_path_mut(&["é", "Code"]).unwrap() = Node::map([("Key", Node::string("k"))]);
    let rewritten = rewrite(text, &tree).unwrap();
    assert_eq!(parse(&rewritten).unwrap(), tree);
    rewritten
}

#[test]
fn a_replaced_string_leaves_the_rest_of_the_text() {
    for text in [
        "# top\né:\n  Code: src # why\n  B: !Ref x\n",
        "é:\n  'Code' :\n    'src'\n",
        "é: {A: ü, Code: \"src\", B: 1}",
        "{\n\t\"é\": {\"Code\":\"src\"}\n}",
    ] {
        let expected = text
            .replace("'src'", "src")
            .replace("\"src\"", "src")
            .replace("src", r#"{"Key": "k"}"#);
        assert_eq!(with_new_code(text), expected);
    }
}

#[test]
fn an_edit_does_not_reach_other_users_of_an_anchor() {
    assert_eq!(
        with_new_code("a: &a\n  Code: src\né: *a"),
        r#"{"a":{"Code":"src"},"é":{"Code":{"Key":"k"}}}"#
    );
}

#[test]
fn any_other_edit_gives_json() {
    assert_eq!(with_new_code("é:\n  Code: >-\n    src\n"), r#"{"é":{"Code":{"Key":"k"}}}"#);
    assert_eq!(rewrite("a: 1", &parse("b: 1").unwrap()).unwrap(), r#"{"b":1}"#);
}

#[test]
fn what_only_yaml_can_spell_stays_unquoted() {
    let text = "é:\n  Code: >-\n    src\n  Other: [1, '010']\nMap:\n  010: {on: x, 200: y}\n  '011': [1.10, 1:30]\n";
    let expected = r#""é": {"Code": {"Key": "k"}, "Other": [1, "010"]}
"Map":
  010:
    on: "x"
    "200": "y"
  "011":
    - 1.10
    - 1:30
"#;
    assert_eq!(with_new_code(text), expected);
}

#[test]
fn a_fraction_in_json_stays_in_json() {
    assert_eq!(parse(r#"{"a": [1.10, 1e3]}"#).unwrap().to_text().unwrap(), r#"{"a":[1.10,1e3]}"#);
}

#[test]
fn a_tree_that_neither_json_nor_yaml_can_hold_is_refused() {
    let tree = Node::list([parse("[1e3]").unwrap(), parse("010").unwrap()]);
    assert!(tree.to_text().unwrap_err().message.contains("without changing a value"));
}

const YAML_NUMBERS: &[&str] = &[
    "012345670123",
    "0x1F",
    "0b11",
    "1_000",
    "190:20:30",
    "1.10",
    "+1",
    "-0",
    ".5",
    "1.0e+3",
    ".inf",
];

fn trees() -> impl Strategy<Value = Node> {
    trees_with(any::<i64>().prop_map(Node::number))
}

fn trees_with(numbers: impl Strategy<Value = Node> + 'static) -> impl Strategy<Value = Node> {
    let scalars = prop_oneof![
        numbers,
        prop::sample::select(YAML_NUMBERS).prop_map(Node::string),
        prop::collection::vec(any::<char>(), 0..6)
            .prop_map(|text| Node::string(String::from_iter(text))),
        Just(Node::null()),
        any::<bool>().prop_map(Node::bool),
        any::<String>().prop_map(Node::string),
    ];
    scalars.prop_recursive(4, 32, 4, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Node::list),
            prop::collection::vec((any::<String>(), inner), 0..4).prop_map(Node::map),
        ]
    })
}

const FRAGMENTS: &[&str] = &[
    "a", "b: ", "é", "1", " ", "\t", "\n", "\n  ", "- ", "? ", ":", ",", "[", "]", "{", "}", "\"",
    "'", "\\", "#", "|", ">", "&a ", "*a", "<<: ", "!Ref ", "!GetAtt ", "!!str ", "---", "...",
    "%",
];

proptest! {
    #![proptest_config(ProptestConfig { failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn json_reads_back_as_the_same_tree(tree in trees()) {
        let tree = Node::list([tree]);
        prop_assert!(serde_json::from_str::<serde_json::Value>(&tree.to_json()).is_ok());
        prop_assert_eq!(parse(&tree.to_json()), Ok(tree));
    }

    #[test]
    fn a_tree_with_yamls_numbers_reads_back_as_itself(
        tree in trees_with(prop::sample::select(YAML_NUMBERS).prop_map(|number| parse(number).unwrap()))
    ) {
        let tree = Node::map([("Resources", tree)]);
        let text = tree.to_text().unwrap();
        prop_assert!(!hotdrop_template::needs_rewriting(&text));
        let read = parse(&text).unwrap();
        prop_assert_eq!(read.to_text().unwrap(), text);
        prop_assert_eq!(read, tree);
    }

    #[test]
    fn any_text_is_refused_or_can_be_sent_as_json(parts in prop::collection::vec(prop::sample::select(FRAGMENTS), 0..16)) {
        if let Ok(tree) = parse(&parts.concat()) {
            prop_assert!(parse(&Node::list([tree]).to_json()).is_ok());
        }
    }
}
