//! Templates that are large, or that grow.

use std::fmt::Write;

use hotdrop_evaluate::Problem;

use crate::support::*;

fn assert_too_large(template: &str) {
    let problem = try_stack(template, &context(&[])).err().map(|error| error.problem);
    assert!(matches!(problem, Some(Problem::TooLarge(_))), "{problem:?}");
}

fn nested(levels: usize, seed: &str, wrap: impl Fn(&str) -> String) -> String {
    (0..levels).fold(seed.to_owned(), |inner, _| wrap(&inner))
}

fn lines(count: usize, line: impl Fn(usize) -> String) -> String {
    (0..count).fold(String::new(), |mut text, index| {
        writeln!(text, "{}", line(index)).expect("a string takes any text");
        text
    })
}

#[test]
fn values_that_multiply_are_refused() {
    let doubled = |inner: &str| format!("{{ Fn::Sub: ['${{a}}${{a}}${{a}}', {{ a: {inner} }}] }}");
    for expression in [
        nested(30, "a", doubled),
        nested(30, "!Ref Queue", doubled),
        nested(100, "a", |inner| format!("{{ Fn::Base64: {inner} }}")),
        nested(30, "a", |inner| format!("{{ Fn::Join: [{inner}, [a, a, a, a]] }}")),
        format!("{{ Fn::Split: [a, {}] }}", nested(12, "a", doubled)),
    ] {
        assert_too_large(&around("", &expression));
    }
}

#[test]
fn conditions_that_multiply_or_run_deep_are_refused() {
    let start = "Parameters: { P: { Type: String } }\nConditions:\n";
    let doubling = lines(60, |n| format!("  C{}: !And [!Condition C{n}, !Condition C{n}]", n + 1));
    assert_too_large(&around(&format!("{start}  C0: !Equals [!Ref P, a]\n{doubling}"), "a"));
    let chain = lines(5000, |n| format!("  C{n}: !Not [!Condition C{}]", n + 1));
    assert_too_large(&around(&format!("{start}{chain}  C5000: !Equals [a, a]"), "a"));
}

#[test]
fn loops_that_multiply_are_refused_even_if_they_write_nothing() {
    let loops =
        nested(20, "{}", |inner| format!("{{ Fn::ForEach::L: [X, [a, b, c, d, e, f], {inner}] }}"));
    assert_too_large(&around(EXTENSIONS, &loops));
}

#[test]
fn globals_that_multiply_are_refused() {
    let functions = lines(2000, |n| format!("  F{n}: {{ Type: AWS::Serverless::Function }}"));
    let description = "a".repeat(500_000);
    assert_too_large(&format!(
        "Transform: AWS::Serverless-2016-10-31\n\
         Globals: {{ Function: {{ Description: {description} }} }}\nResources:\n{functions}"
    ));
}

#[test]
fn the_largest_template_that_cloudformation_takes_is_within_the_limits() {
    let resources = lines(500, |n| {
        let variable = |v| format!("        V{v}: !If [C, !Sub '${{P}}-${{R{}.Arn}}', a]", n + 1);
        format!("  R{n}:\n    Type: T\n    Properties:\n      Map:\n{}", lines(45, variable))
    });
    let template = format!(
        "Parameters: {{ P: {{ Type: String }} }}\nConditions: {{ C: !Equals [!Ref P, a] }}\n\
         Resources:\n{resources}  R500: {{ Type: T }}"
    );
    assert!(template.len() > 1_000_000);
    assert_eq!(stack(&template).resources.len(), 501);
}

#[test]
fn a_chain_of_resources_may_be_as_long_as_their_number_allows() {
    let chain = |last| {
        let links = lines(last, |n| format!("  R{n}: {{ Type: T, DependsOn: R{} }}", n + 1));
        format!("Resources:\n{links}  R{last}: {{ Type: T }}")
    };
    assert_eq!(stack(&chain(4_999)).resources.len(), 5_000);
    assert_too_large(&chain(5_000));
}
