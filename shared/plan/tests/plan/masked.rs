//! A template that came from CloudFormation, with `?` for each character beyond ASCII.

use hotdrop_plan::{
    Facts, Variable, describe,
    masked::{STACKS_TEMPLATE, is_shown_as},
};
use hotdrop_protocol::{function::Setting, release::Release};
use serde_json::{Value as Json, json};

use crate::support::*;

fn masked() -> Json {
    let texts = json!({"Description": "Gr??e", "Tags": [{"Key": "t", "Value": "Gr??e"}]});
    function(patch(&texts, variables(json!({"SIZE": "Gr??e", "MODE": "a"}))))
}

fn imported(template: &Json) -> Release {
    Release { template: file(STACKS_TEMPLATE, template.to_string()), ..Release::default() }
}

#[test]
fn it_is_no_part_of_what_a_function_should_be() {
    let described = |release: Release| {
        let model = release.model();
        answered(&model, Facts::new(), |facts| describe(&model, facts)).0.remove(0).change
    };
    let change = described(imported(&masked()));
    let environment = change.environment.unwrap();
    assert_eq!(environment["SIZE"], Variable::Keep { fallback: None });
    assert_eq!(environment["MODE"], Variable::Set("a".into()));
    assert!(change.set_tags.is_empty());
    assert!(!change.settings.iter().any(|setting| matches!(setting, Setting::Description(_))));

    // In a template that was dropped, a question mark is a question mark.
    assert_eq!(
        described(masked().release()).environment.unwrap()["SIZE"],
        Variable::Set("Gr??e".into())
    );
}

#[test]
fn a_hotswap_never_writes_it() {
    let with = |changes| set(&masked(), "Api", variables(changes));
    let sibling = swapped(&imported(&masked()), &imported(&with(json!({"MODE": "b"}))));
    assert_eq!(sibling.environment.unwrap()["SIZE"], Variable::Keep { fallback: None });
    check(&with(json!({"SIZE": "Größe"})), &imported(&masked()), "change set: Api value_unknown");
}

#[test]
fn each_character_beyond_ascii_is_one_question_mark() {
    assert!(is_shown_as("Größe 😀", "Gr??e ?") && is_shown_as("Größe", "Größe"));
    assert!(!is_shown_as("Grosse", "Gr??se") && !is_shown_as("Größe", "Gr????e"));
}

#[test]
fn it_is_doubted_in_what_sam_makes_of_an_event_too() {
    let rule_is_doubted = |input: &str| {
        let events = json!({"Events": {"Tick": {"Properties": {"Input": input}}}});
        imported(&crate::sam::app(events)).model().doubts_resource("ApiTick", Some("Targets"))
    };
    assert!(rule_is_doubted("Gr??e") && !rule_is_doubted("Size"));
}
