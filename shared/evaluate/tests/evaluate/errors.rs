//! What is refused, and what is not.

use crate::support::*;

#[test]
fn a_faulty_call_is_an_error_with_its_line() {
    let sections = "Mappings: { Sizes: { a: { b: c } } }";
    for (expression, expected) in [
        ("!Ref Nope", "`Nope` is neither a parameter nor a resource"),
        ("!Sub 'a${Nope}'", "`Nope` is neither"),
        ("!GetAtt Nope.Arn", "`Nope` is not a resource"),
        ("!GetAtt Queue", "must be a resource and an attribute"),
        ("!If [Nope, a, b]", "`Nope` is not a condition"),
        ("!FindInMap [Nope, a, b]", "`Nope` is not a mapping"),
        ("!FindInMap [Sizes, a, x]", "finds no entry"),
        ("!Select [1, [a]]", "beyond the end"),
        ("!Join [a, b]", "needs a delimiter and a list"),
        ("!Join [a, [[b]]]", "where it needs text"),
        ("!Join [a]", "must be a list of a delimiter and a list"),
        ("{ Fn::Length: [a] }", "needs `Transform: AWS::LanguageExtensions`"),
        ("{ Fn::ForEach::A: [X, [a], {}] }", "needs `Transform"),
        ("!Ref It", "circular reference: It -> It"),
    ] {
        let message = error(&around(sections, expression));
        assert!(message.starts_with("line 7: ") && message.contains(expected), "{message}");
    }
}

#[test]
fn a_malformed_section_is_an_error() {
    for (template, expected) in [
        ("[]", "a template must be a map"),
        ("Description: a", "a map with `Resources`"),
        ("Resources: []", "`Resources` must be a map"),
        ("Resources: { A: {} }", "resource `A` must be a map with a `Type`"),
        ("Resources: { A/B: { Type: T } }", "letters and digits"),
        ("Resources: { A: { Type: T, Properties: [] } }", "`Properties` must be a map"),
        ("Resources: { A: { Type: T, DependsOn: B } }", "`B` is not a resource"),
        ("Resources: { A: { Type: T, Condition: B } }", "`B` is not a condition"),
        ("Resources: {}\nOutputs: { A: {} }", "a map with a `Value`"),
        ("Resources: {}\nParameters: { A: a }", "a map with a `Type`"),
        ("Resources: {}\nMappings: { A: { b: c } }", "a map of maps"),
        ("Resources: {}\nConditions: { A: maybe }", "true or false"),
        ("Resources: { A: { Type: T } }\nConditions: { C: !Equals [!Ref A, a] }", "free of"),
        ("Resources: { A: { Type: T } }\nParameters: { A: { Type: String } }", "defined twice"),
    ] {
        let message = error(template);
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn a_cycle_names_its_members() {
    let resources = "
Resources:
  Start: { Type: T, DependsOn: A }
  A: { Type: T, Properties: { P: !Sub '${B.Arn}' } }
  B: { Type: T, DependsOn: A }";
    assert_eq!(error(resources), "line 5: these form a circular reference: A -> B -> A");
    let conditions = "Conditions: { A: !Not [!Condition B], B: !Not [!Condition A] }";
    assert!(error(&around(conditions, "a")).ends_with("circular reference: A -> B -> A"));
}

#[test]
fn a_branch_not_taken_makes_no_cycle_but_its_names_are_checked() {
    let sections = "Conditions: { Never: !Equals [a, b] }";
    assert_eq!(value_in(sections, "!If [Never, !Ref It, a]"), "a".into());
    assert!(error(&around(sections, "!If [Never, !Ref Nope, a]")).contains("`Nope`"));
}

#[test]
fn errors_quote_no_value() {
    let sections = format!("{EXTENSIONS}Parameters: {{ P: {{ Type: String, Default: hunter2 }} }}");
    for expression in [
        "{ Ref: !Ref P }",
        "!GetAtt [!Ref P, Arn]",
        "!If [!Ref P, a, b]",
        "!FindInMap [!Ref P, a, b]",
        "!Sub 'echo ${PASSWORD:-hunter2}'",
    ] {
        let message = error(&around(&sections, expression));
        assert!(!message.contains("hunter2"), "{message}");
    }
}

#[test]
fn an_unknown_macro_is_reported_and_excuses_the_template() {
    let names = |template: &str| -> Vec<_> {
        stack(template)
            .unknown_macros
            .into_iter()
            .map(|found| (found.name, found.at.line))
            .collect()
    };
    let declared = around("Transform: [AWS::LanguageExtensions, Count]", "!Ref MadeLater");
    assert_eq!(names(&declared), [("Count".into(), 1)]);
    assert!(stack(&declared).resources.contains_key("It"));
    assert_eq!(names("Transform: { Name: Count }\nResources: a"), [("Count".into(), 1)]);
    let inline = "Resources:\n  Fn::Transform: { Name: AWS::Include }";
    assert_eq!(names(inline), [("AWS::Include".into(), 2)]);
}
