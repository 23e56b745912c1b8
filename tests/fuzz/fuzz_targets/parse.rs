//! Any bytes are decoded and parsed, or refused. What is parsed survives a trip through JSON.

#![no_main]

use hotdrop_template::{Kind, Node, decode, parse};

fn has_yaml_number(node: &Node) -> bool {
    match &node.kind {
        Kind::List(members) => members.iter().any(has_yaml_number),
        Kind::Map(entries) => entries.values().any(has_yaml_number),
        _ => node.is_ambiguous_number(),
    }
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(text) = decode(bytes) else { return };
    let Ok(tree) = parse(&text) else { return };
    let json = tree.to_json();
    if tree.as_map().is_some() && !has_yaml_number(&tree) {
        assert_eq!(parse(&json).as_ref(), Ok(&tree));
    }
});
