//! The table's row for nested stacks.

use hotdrop_plan::{LayerRef, Model, Variable};
use hotdrop_protocol::release::Release;
use serde_json::{Value as Json, json};

use crate::{stacks::policy, support::*};

pub fn parent(url: &str, properties: Json) -> Json {
    let properties = patch(&json!({"TemplateURL": url}), properties);
    json!({"Resources": {"Child": {"Type": "AWS::CloudFormation::Stack", "Properties": properties}}})
}

pub fn nest(url: &str, child: &Json) -> Release {
    parent(url, json!({})).with_child(url, child)
}

fn taking(child: &Json) -> Json {
    patch(child, json!({"Parameters": {"In": {"Type": "String"}}}))
}

#[test]
fn a_child_is_judged_by_its_own_changes() {
    let old = nest("a", &aliased("a.zip", "V1"));
    let plan = check(
        &old,
        &nest("b", &aliased("b.zip", "V2")),
        "hotswap: Child/Api, Child/V2, Child/Live",
    );
    assert_eq!(plan.swap.functions[0].name, "shop-Child-Api");
    check(&old, &nest("a", &aliased("b.zip", "V1")), "hotswap: Child/Api");
    check(&old, &nest("b", &aliased("a.zip", "V1")), "noop");

    let blocked = set(&aliased("a.zip", "V1"), "Api", json!({"Role": "another"}));
    let plan = check(&old, &nest("b", &blocked), "change set: Child/Api role_changed");
    assert_eq!(plan.report.changes[0].location.as_ref().unwrap().file, "child.json");

    let slower =
        parent("a", json!({"TimeoutInMinutes": 9})).with_child("a", &aliased("a.zip", "V1"));
    check(&old, &slower, "change set: Child unsupported_property");
}

#[test]
fn parameters_pass_down_and_outputs_come_back() {
    let reads = variables(json!({"IN": {"Ref": "In"}, "STACK": {"Ref": "AWS::StackName"}}));
    let child = |changes| {
        patch(&taking(&function(changes)), json!({"Outputs": {"Url": {"Value": {"Ref": "Queue"}}}}))
    };
    let release = |value: Json, own: Json, of_child| {
        patch(&function(own), parent("a", json!({"Parameters": {"In": value}})))
            .with_child("a", &child(of_child))
    };
    let old = release(json!("one"), json!({}), json!({}));
    let new = release(
        json!({"Fn::GetAtt": "Queue.QueueName"}),
        variables(json!({"URL": {"Fn::GetAtt": "Child.Outputs.Url"}})),
        reads,
    );
    let functions = check(&old, &new, "hotswap: Child/Api, Api").swap.functions;
    let values: Vec<_> = functions
        .into_iter()
        .flat_map(|function| function.environment.unwrap().into_values())
        .collect();
    let expected = [
        "https://sqs.eu-west-1.amazonaws.com/111122223333/shop-Child-Queue",
        "shop-Queue",
        "shop-Child",
    ];
    assert_eq!(values, expected.map(|text| Variable::Set(text.into())));
}

#[test]
fn a_child_reads_the_output_of_a_sibling_that_is_declared_later() {
    let reader = taking(&function(variables(json!({"IN": {"Ref": "In"}}))));
    let release = |value: &str| {
        let source = json!({"Resources": {"Queue": {"Type": "AWS::SQS::Queue"}}, "Outputs": {"Out": {"Value": value}}});
        let root =
            parent("reader", json!({"Parameters": {"In": {"Fn::GetAtt": "Source.Outputs.Out"}}}));
        let root =
            resources(&root, json!({"Source": parent("source", json!({}))["Resources"]["Child"]}));
        root.with_child("reader", &reader).with_child("source", &source)
    };
    check(&release("one"), &release("two"), "change set: Child/Api, Source/Out output_changed");
}

#[test]
fn a_new_layer_version_reaches_into_children() {
    let root = |key| {
        patch(
            &with_layer(&function(json!({})), key),
            parent("a", json!({"Parameters": {"In": {"Ref": "Shared"}}})),
        )
    };
    let with = |child: &Json, expected| {
        check(
            &root("l1.zip").with_child("a", child),
            &root("l2.zip").with_child("a", child),
            expected,
        )
    };

    let plan = with(
        &taking(&function(json!({"Layers": [{"Ref": "In"}]}))),
        "hotswap: Child/Api, Api, Shared",
    );
    assert_eq!(plan.swap.functions[1].layers, Some(vec![LayerRef::Published("Shared".into())]));
    with(
        &taking(&function(json!({"Description": {"Ref": "In"}}))),
        "change set: Child/Api depends_on_change, Api, Shared",
    );
    check(
        &root("l1.zip"),
        &root("l2.zip"),
        "change set: Api, Shared, Child nested_template_unavailable",
    );
}

#[test]
fn an_unavailable_template_blocks_only_if_it_may_have_changed() {
    let child = function(json!({}));
    let unread = |url, key| patch(&function(code(key)), parent(url, json!({})));
    let plan = check(&unread("a", "a.zip"), &unread("a", "b.zip"), "hotswap: Api");
    assert!(warnings(&plan).contains(&"taken_as_unchanged"));

    let blocked = "change set: Child nested_template_unavailable";
    check(&nest("a", &child), &parent("a", json!({})), "noop");
    check(&nest("a", &child), &parent("b", json!({})), blocked);
    check(&parent("a", json!({})), &nest("a", &child), blocked);
    check(&nest("a", &child).dropped("Child/Api", "new"), &parent("a", json!({})), blocked);
    check_offline(&parent("a", json!({})), &parent("b", json!({})), blocked);
}

#[test]
fn the_policy_of_the_parent_guards_the_child() {
    let facts =
        policy(&[json!({}), json!({"Effect": "Deny", "Resource": "LogicalResourceId/Child"})]);
    let (plan, _) = planned_with(
        &nest("a", &function(code("a.zip"))),
        &nest("b", &function(code("b.zip"))),
        facts,
    );
    assert_eq!(summary(&plan.report), "change set: Child/Api stack_policy_denies");
}

#[test]
fn the_tags_of_a_nested_stack_are_stack_tags() {
    let tags = |value| json!({"Tags": [{"Key": "team", "Value": value}]});
    let release = |value| parent("a", tags("shop")).with_child("a", &function(tags(value)));
    check(&release("one"), &release("two"), "change set: Child/Api reserved_tag");
}

#[test]
fn broken_nesting_is_an_error() {
    let error = |release: Release| Model::load(&release, &env()).unwrap_err();
    assert!(error(nest("a", &parent("a", json!({})))).to_string().contains("limit of 16 levels"));
    let undeclared =
        parent("a", json!({"Parameters": {"In": "hunter2"}})).with_child("a", &function(json!({})));
    assert_eq!(error(undeclared).code().as_str(), "invalid_parameter");
}
