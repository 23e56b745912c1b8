//! Symbolic values: comparing, resolving and masking them.

use hotdrop_evaluate::{Context, Enabled, Stack, Value, resolve};
use proptest::prelude::*;

use crate::support::*;

const UNDECIDED: &str = "
Parameters: { Stage: { Type: String } }
Mappings: { Sizes: { prod: { Memory: 512, Disk: 1 } } }
Conditions:
  IsProd: !Equals [!Ref Stage, prod]
  IsLive: !And [!Equals [prod, !Ref Stage], !Equals [a, a]]
  IsOther: !Not [!Condition IsProd]
  Never: !And [!Condition IsProd, !Equals [a, b]]
";

fn resolved(value: &Value) -> Value {
    resolve(value, &mut Account::default())
}

#[test]
fn respellings_are_equal() {
    for (one, other) in [
        ("!Ref Queue", "!Sub '${Queue}'"),
        ("!GetAtt Queue.Arn", "!GetAtt [Queue, Arn]"),
        ("!GetAtt Queue.Outputs.A", "!GetAtt [Queue, Outputs.A]"),
        ("!Sub 'a:${Queue.Arn}:b'", "!Join [':', [a, !GetAtt Queue.Arn, b]]"),
        ("!Sub ['a${x}', { x: !Sub 'b${Stage}' }]", "!Join ['', [ab, '', !Ref Stage]]"),
        ("!GetAZs ''", "{ Fn::GetAZs: !Ref AWS::Region }"),
        ("!If [IsProd, a, b]", "!If [IsLive, a, b]"),
        ("!If [IsProd, a, b]", "!If [IsOther, b, a]"),
        ("!If [IsProd, a, a]", "!If [Never, b, a]"),
    ] {
        assert_eq!(value_in(UNDECIDED, one), value_in(UNDECIDED, other), "{one}");
    }
}

#[test]
fn an_unknown_changes_with_whatever_it_may_come_to() {
    let lookup = "!FindInMap [Sizes, !Ref Stage, Memory]";
    let with = |from, to, expression| value_in(&UNDECIDED.replace(from, to), expression);
    assert_ne!(value_in(UNDECIDED, lookup), with("512", "256", lookup));
    assert_eq!(value_in(UNDECIDED, lookup), with("Disk: 1", "Disk: 2", lookup));
    let choice = "!If [IsProd, a, b]";
    assert_ne!(value_in(UNDECIDED, choice), with("Stage, prod", "Stage, live", choice));
    assert_ne!(value("!Ref Queue"), value("!GetAtt Queue.Arn"));
}

#[test]
fn an_undecided_condition_leaves_existence_unknown() {
    let stack = stack(&format!("{UNDECIDED}Resources: {{ A: {{ Type: T, Condition: IsProd }} }}"));
    assert!(matches!(stack.resources["A"].enabled, Enabled::Unknown(_)));
}

#[test]
fn references_carry_the_path_of_their_stack() {
    let context = Context { path: "Child".into(), ..context(&[]) };
    let value = value_with(UNDECIDED, "[!If [IsProd, !Sub 'a${Queue.Arn}', b]]", &context);
    let found: Vec<_> =
        value.references().into_iter().map(|r| (&*r.path, r.attribute.as_deref())).collect();
    assert_eq!(found, [("Child/Queue", Some("Arn"))]);

    let name_in = |path: &str| {
        value_with("", "!Ref AWS::StackName", &Context { path: path.into(), ..Context::default() })
    };
    assert_ne!(name_in(""), name_in("Child"));
}

#[test]
fn resolving_finishes_pending_calls() {
    for (expression, expected) in [
        ("!Select [5, !Split [':', !GetAtt Queue.Arn]]", "jobs"),
        ("!Split [',', { Fn::ImportValue: !Sub '${AWS::StackName}-subnets' }]", "[a, b]"),
        ("{ Fn::ToJsonString: { url: !Ref Queue } }", r#"'{"url":"https://sqs/1/jobs"}'"#),
    ] {
        assert_eq!(resolved(&value_in(EXTENSIONS, expression)), value(expected), "{expression}");
    }
}

#[test]
fn resolving_asks_everything_once_and_guesses_nothing() {
    let pending =
        value("[!ImportValue missing, !GetAtt Queue.Other, !Select [9, !Split [':', !Ref Queue]]]");
    let mut account = Account::default();
    let result = resolve(&pending, &mut account);
    assert_eq!(account.asked, ["missing", "Queue", "Queue"]);
    assert!(result.as_list().unwrap().iter().all(|member| !member.is_known()));
}

#[test]
fn a_member_that_turns_out_absent_takes_its_delimiter_with_it() {
    let mut context = context(&[]);
    context.parameters.insert("Stage".into(), value("!Ref Queue"));
    let optional = "[a, !If [IsProd, b, !Ref AWS::NoValue], c]";
    let late = |call: String| resolved(&value_with(UNDECIDED, &call, &context));
    assert_eq!(late(format!("!Join ['-', {optional}]")), "a-c".into());
    assert!(!late(format!("!Select [1, {optional}]")).is_known());
}

#[test]
fn a_dynamic_reference_is_seen_through_a_concatenation() {
    assert!(
        value("!Join ['', ['{{res', 'olve:secretsmanager:', !Ref Queue, '}}']]")
            .has_dynamic_reference()
    );
    assert!(!value("'{{mustache}}'").has_dynamic_reference());
}

const SECRET: &str = "
Transform: AWS::LanguageExtensions
Parameters:
  Key: { Type: String, NoEcho: true, Default: hunter2 }
  Keys: { Type: CommaDelimitedList, NoEcho: 'True', Default: 'hunter2,b' }
Mappings: { Table: { hunter2: { Row: [hunter2] } } }
";

#[test]
fn what_derives_from_a_secret_is_marked_and_never_printed() {
    for expression in [
        "!Ref Key",
        "!Select [0, !Ref Keys]",
        "!Select [0, !Split [n, !Ref Key]]",
        "{ Fn::Base64: !Ref Key }",
        "!Select [0, !FindInMap [Table, !Ref Key, Row]]",
        "!Sub 'a${Key}${Queue}'",
        "!Select [0, !Split [':', !Sub '${Key}${Queue}']]",
        "!Join [!Ref Key, [a, b]]",
        "{ Fn::ToJsonString: [!Ref Key] }",
        "{ Fn::ImportValue: !Ref Key }",
        "{ Ref: !Ref Key }",
    ] {
        let value = value_in(SECRET, expression);
        assert!(value.is_secret() && resolved(&value).is_secret(), "{expression}");
        let printed = format!("{:?}", stack(&around(SECRET, expression)));
        assert!(!printed.contains("hunter2"), "{expression}");
    }
    assert_eq!(value_in(SECRET, "!Ref Key"), "hunter2".into());
    assert!(!value_in(SECRET, "!Select [1, [!Ref Key, a]]").is_secret());
}

#[test]
fn a_secret_stays_one_in_a_nested_stack() {
    let mut context = context(&[]);
    context.parameters.insert("Plain".into(), value_in(SECRET, "!Ref Key"));
    assert!(
        value_with("Parameters: { Plain: { Type: String } }", "!Ref Plain", &context).is_secret()
    );
}

#[test]
fn a_hidden_parameter_does_not_fall_back_on_its_default() {
    let mut context = context(&[]);
    context.parameters.insert("Key".into(), Value::hidden_parameter("Key"));
    assert_eq!(value_with(SECRET, "!Ref Key", &context), Value::hidden_parameter("Key"));
}

#[test]
fn results_can_cross_threads() {
    fn shareable<T: Send + Sync>() {}
    shareable::<(Stack, Context, hotdrop_evaluate::Error)>();
}

/// Expressions that come to text, in which `@` stands for the queue's ARN.
fn expression() -> impl Strategy<Value = String> {
    let leaf = prop_oneof![Just("@".to_owned()), "[ab:]{0,3}".prop_map(|text| format!("'{text}'"))];
    leaf.prop_recursive(4, 24, 3, |inner| {
        let pair = || (inner.clone(), inner.clone());
        prop_oneof![
            pair().prop_map(|(a, b)| format!("{{ Fn::Join: [':', [{a}, {b}]] }}")),
            pair().prop_map(|(a, b)| format!("{{ Fn::Join: [{a}, {{ Fn::Split: [':', {b}] }}] }}")),
            pair().prop_map(|(a, b)| format!(
                "{{ Fn::Sub: ['${{b}}-${{a}}', {{ a: {a}, b: {b} }}] }}"
            )),
            pair().prop_map(|(a, b)| format!("{{ Fn::Select: [1, [{a}, {b}]] }}")),
            inner
                .clone()
                .prop_map(|a| format!("{{ Fn::Select: [0, {{ Fn::Split: [':', {a}] }}] }}")),
            inner.clone().prop_map(|a| format!("{{ Fn::Base64: {a} }}")),
        ]
    })
}

proptest! {
    #[test]
    fn knowing_a_value_late_comes_to_the_same_as_knowing_it_early(expression in expression()) {
        let early = try_stack(&around("", &expression.replace('@', "'arn:aws:sqs:eu-west-1:1:jobs'")), &context(&[]));
        prop_assume!(early.is_ok());
        let late = resolved(&value(&expression.replace('@', "{ Fn::GetAtt: Queue.Arn }")));
        prop_assert_eq!(&late, &early?.resources["It"].properties["Value"]);
    }
}
