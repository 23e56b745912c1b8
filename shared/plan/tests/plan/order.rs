//! The order of a swap's updates outside Lambda.

use hotdrop_plan::{Facts, Swap, partial_swap};
use hotdrop_protocol::plan::Route;
use serde_json::{Value as Json, json};

use crate::support::*;

fn machine(revision: u32, additions: Json) -> Json {
    let definition = json!({"Definition": {"Comment": revision}});
    patch(&json!({"Type": "AWS::StepFunctions::StateMachine", "Properties": definition}), additions)
}

fn with_role(role: Json) -> Json {
    json!({"Properties": {"RoleArn": role}})
}

fn stack(url: &str, additions: Json) -> Json {
    let properties = json!({"TemplateURL": url});
    patch(&json!({"Type": "AWS::CloudFormation::Stack", "Properties": properties}), additions)
}

fn order(swap: &Swap) -> Vec<String> {
    let updates = swap.resources.iter();
    updates.map(|update| format!("{}: {}", update.path, update.after.join(" "))).collect()
}

/// Checks the order in which the second revision of `release` replaces the first.
#[track_caller]
fn check_order<S: Source>(release: impl Fn(u32) -> S, expected: &[&str]) {
    let (plan, _) = planned_with(&release(1), &release(2), Facts::new());
    assert_eq!(plan.report.route, Route::Hotswap, "{:#?}", plan.report);
    assert_eq!(order(&plan.swap), expected);

    let (old, new) = (release(1).model(), release(2).model());
    let (partial, _) = answered(&old, Facts::new(), |facts| partial_swap(&old, &new, facts));
    assert_eq!(order(&partial), expected);
}

#[test]
fn an_update_follows_those_that_it_names_directly_or_through_other_resources() {
    let template = |revision| {
        json!({"Resources": {
            "A": machine(revision, with_role(json!({"Fn::Sub": "role-${Queue}"}))),
            "Queue": {"Type": "AWS::SQS::Queue", "DependsOn": "B"},
            "B": machine(revision, with_role(json!({"Fn::GetAtt": ["C", "Name"]}))),
            "C": machine(revision, json!({})),
            "D": machine(revision, with_role(json!({"Ref": "Unchanged"}))),
            "Unchanged": machine(0, with_role(json!({"Ref": "C"}))),
            "E": machine(revision, json!({"DependsOn": ["D"]})),
        }})
    };
    check_order(template, &["A: B C", "B: C", "C: ", "D: C", "E: C D"]);
}

#[test]
fn a_nested_stack_starts_and_finishes_as_a_whole() {
    let release = |revision| {
        let child = json!({
            "Resources": {"A": machine(revision, json!({})), "B": machine(revision, json!({}))},
            "Outputs": {"Role": {"Value": "constant"}},
        });
        let parent = json!({"Resources": {
            "First": machine(revision, json!({})),
            "Child": stack("child", json!({"DependsOn": "First"})),
            "Last": machine(revision, with_role(json!({"Fn::GetAtt": ["Child", "Outputs.Role"]}))),
        }});
        parent.with_child("child", &child)
    };
    check_order(
        release,
        &["Child/A: First", "Child/B: First", "First: ", "Last: Child/A Child/B First"],
    );
}

#[test]
fn a_cycle_behind_an_undecided_condition_makes_no_update_wait_forever() {
    let template = |revision| {
        let either = |id: &str| with_role(json!({"Fn::If": ["Unknown", {"Ref": id}, "role"]}));
        json!({
            "Conditions": {"Unknown": {"Fn::Equals": [{"Ref": "Hidden"}, "yes"]}},
            "Parameters": {"Hidden": {"Type": "String", "NoEcho": true}},
            "Resources": {
                "A": machine(revision, either("B")),
                "B": machine(revision, either("A")),
                "C": machine(revision, json!({"DependsOn": "A"})),
            },
        })
    };
    let release = |revision| {
        let mut release = template(revision).release();
        release.hidden_parameters.insert("Hidden".into());
        release
    };
    check_order(release, &["A: ", "B: ", "C: A B"]);
}
