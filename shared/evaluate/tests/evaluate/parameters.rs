//! Parameter types, constraints and rules.

use hotdrop_evaluate::{Context, Problem, Value, Wanted};

use crate::support::*;

fn declared(declaration: &str) -> String {
    format!("Parameters: {{ P: {{ {declaration} }} }}")
}

#[test]
fn a_given_value_wins_over_the_default() {
    let sections = declared("Type: Number, Default: 1");
    assert_eq!(value_in(&sections, "!Ref P"), "1".into());
    assert_eq!(value_with(&sections, "!Ref P", &context(&[("P", "2"), ("Q", "3")])), "2".into());
}

#[test]
fn a_missing_value_is_an_error_unless_allowed() {
    let template = around(&declared("Type: String"), "!Ref P");
    let refused = try_stack(&template, &Context::default()).unwrap_err();
    assert_eq!(refused.problem, Problem::MissingParameter("P".into()));
    assert!(!stack(&template).parameters["P"].value.is_known());
}

#[test]
fn list_types_are_split_and_trimmed() {
    for (list_type, given, expected) in [
        ("CommaDelimitedList", "a , b", "[a, b]"),
        ("CommaDelimitedList", "", "['']"),
        ("List<Number>", "1,2", "[1, 2]"),
        ("List<AWS::EC2::Subnet::Id>", "s", "[s]"),
    ] {
        let sections = declared(&format!("Type: '{list_type}'"));
        assert_eq!(value_with(&sections, "!Ref P", &context(&[("P", given)])), value(expected));
    }
}

#[test]
fn an_ssm_parameter_is_its_value_and_never_its_name() {
    let sections = declared("Type: 'AWS::SSM::Parameter::Value<List<String>>', Default: /zones");
    let lacking = stack(&around(&sections, "!Ref P"));
    assert_eq!(lacking.wanted, [Wanted::Ssm("/zones".into())].into());
    assert!(!lacking.parameters["P"].value.is_known());

    let context = Context { ssm: [("/zones".into(), "a,b".into())].into(), ..context(&[]) };
    let supplied = try_stack(&around(&sections, "!Ref P"), &context).unwrap();
    assert_eq!(supplied.parameters["P"].value, value("[a, b]"));
    assert_eq!(supplied.wanted, lacking.wanted);
}

#[test]
fn a_default_counts_where_the_parent_is_retryable_nothing() {
    let undecided =
        format!("{}\nConditions: {{ C: !Equals [!Ref P, a] }}", declared("Type: String"));
    let mut context = context(&[]);
    context.parameters.insert("P".into(), value_in(&undecided, "!If [C, a, !Ref AWS::NoValue]"));
    let with_default = |default| -> Value {
        value_with(&declared(&format!("Type: String, Default: {default}")), "!Ref P", &context)
    };
    assert_ne!(with_default("x"), with_default("z"));
}

#[test]
fn constraints_are_checked_without_showing_the_value() {
    for (declaration, good, bad, constraint) in [
        ("Type: Number", "-1.5", "many", "Type"),
        ("Type: Number, MinValue: 10", "10", "9.75", "MinValue"),
        ("Type: 'List<Number>', MaxValue: '10'", "1,10", "1,11", "MaxValue"),
        ("Type: Number, AllowedValues: [10, 20]", "10.0", "30", "AllowedValues"),
        ("Type: String, MinLength: 3", "abc", "zz", "MinLength"),
        ("Type: String, MaxLength: 2", "éé", "zzz", "MaxLength"),
        ("Type: String, AllowedValues: [true, false]", "true", "True", "AllowedValues"),
        ("Type: CommaDelimitedList, AllowedValues: [a, b]", "b, a", "a,z", "AllowedValues"),
        (r"Type: String, AllowedPattern: 'a|\d+'", "12", "a12", "AllowedPattern"),
    ] {
        let template = around(&declared(declaration), "a");
        assert!(try_stack(&template, &context(&[("P", good)])).is_ok(), "{declaration}");
        let refused = try_stack(&template, &context(&[("P", bad)])).unwrap_err();
        assert_eq!(refused.problem, Problem::Constraint { parameter: "P".into(), constraint });
        assert!(!refused.to_string().contains(bad));
    }
}

#[test]
fn a_pattern_that_only_java_reads_is_left_to_cloudformation() {
    for pattern in ["(?!b).*", r"\<a\>", "[+--a]"] {
        let sections =
            declared(&format!("Type: String, Default: ',', AllowedPattern: '{pattern}'"));
        assert_eq!(value_in(&sections, "!Ref P"), ",".into());
    }
}

const RULES: &str = "
Parameters:
  Version: { Type: String }
  Zones: { Type: CommaDelimitedList, Default: 'a,a' }
Rules:
  Bootstrap:
    Assertions:
      - Assert: !Not [{ Fn::Contains: [['1', '2'], !Ref Version] }]
        AssertDescription: Bootstrap again.
  Zones:
    RuleCondition: !Equals [!Ref Version, 9]
    Assertions:
      - Assert: { Fn::EachMemberEquals: [!Ref Zones, a] }
      - Assert: { Fn::EachMemberIn: [!Ref Zones, [a, b]] }
  Account:
    Assertions:
      - Assert: { Fn::EachMemberIn: [{ Fn::ValueOfAll: ['AWS::EC2::Subnet::Id', VpcId] }, [a]] }
";

#[test]
fn rules_hold_break_or_stay_undecided() {
    let check = |parameters| {
        let result = try_stack(&around(RULES, "a"), &context(parameters));
        result.map(|stack| stack.undecided_rules.join(" ")).map_err(|error| error.to_string())
    };
    assert_eq!(check(&[("Version", "9")]), Ok("Account".into()));
    assert_eq!(check(&[("Version", "8"), ("Zones", "c")]), Ok("Account".into()));
    assert_eq!(check(&[("Zones", "c")]), Ok("Bootstrap Zones Account".into()));
    assert_eq!(
        check(&[("Version", "2")]),
        Err("line 8: the parameters break rule `Bootstrap`: Bootstrap again.".into())
    );
    assert!(check(&[("Version", "9"), ("Zones", "a,b")]).is_err());
}
