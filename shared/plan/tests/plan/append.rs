//! The `append-only` strategy, and which types hold data.

use hotdrop_plan::{Appended, PlanError, append_only, holds_data};
use serde_json::{Value as Json, json};

use crate::support::*;

fn cluster() -> Json {
    json!({
        "Resources": {
            "Vpc": {"Type": "AWS::EC2::VPC", "Properties": {"CidrBlock": "10.0.0.0/16"}},
            "ServiceRole": {"Type": "AWS::IAM::Role"},
            "ControlPlane": {"Type": "AWS::EKS::Cluster", "Properties": {"RoleArn": {"Fn::GetAtt": "ServiceRole.Arn"}}},
        },
        "Outputs": {"Vpc": {"Value": {"Ref": "Vpc"}}},
    })
}

fn append(new: &Json) -> Result<Appended, PlanError> {
    append_only(&cluster().release().template, &new.release().template)
}

#[test]
fn only_what_is_lacking_is_added_with_what_it_needs() {
    let subnet = json!({"Type": "AWS::EC2::Subnet", "Condition": "Private", "Properties": {"CidrBlock": {"Fn::Sub": "${Prefix}.0/24"}}});
    let text = json!({"Type": "String", "Default": "a"});
    let additions = json!({
        "Parameters": {"Prefix": text, "Tier": text},
        "Conditions": {"Private": {"Fn::Not": [{"Condition": "Public"}]}, "Public": {"Fn::Equals": [{"Ref": "Tier"}, "b"]}},
        "Mappings": {"Zones": {"a": {"b": "c"}}},
        "Resources": {"Subnet": subnet, "NodeRole": {"Type": "AWS::IAM::Role"}},
        "Outputs": {"NodeRole": {"Value": {"Ref": "NodeRole"}}},
    });
    let ignored = json!({
        "Description": "new",
        "Parameters": {"Unused": text},
        "Conditions": {"Unused": {"Fn::Equals": [1, 1]}},
        "Resources": {"Vpc": {"Properties": {"CidrBlock": "10.9.0.0/16"}}, "ControlPlane": null},
    });
    let expected = patch(&cluster(), additions);
    let Appended { template, added, left } = append(&patch(&expected, ignored)).unwrap();
    assert_eq!(serde_json::from_str::<Json>(template.unwrap().text.expose()).unwrap(), expected);
    assert_eq!(
        added.join(" "),
        "Parameters.Prefix Parameters.Tier Conditions.Private Conditions.Public Mappings.Zones \
         Resources.Subnet Resources.NodeRole Outputs.NodeRole"
    );
    assert_eq!(left, ["Resources.Vpc", "Resources.ControlPlane", "Description"]);
}

#[test]
fn with_nothing_to_add_there_is_no_template() {
    let appended = append(&patch(&cluster(), json!({"Outputs": null}))).unwrap();
    assert_eq!(
        appended,
        Appended { template: None, added: vec![], left: vec!["Outputs.Vpc".into()] }
    );
}

#[test]
fn an_unexpected_shape_is_refused() {
    for template in [
        json!([]),
        json!({}),
        json!({"Resources": []}),
        patch(&cluster(), json!({"Outputs": "none"})),
    ] {
        assert_eq!(append(&template).unwrap_err().code().as_str(), "invalid_template");
    }
    assert_eq!(append(&crate::sam::app(json!({}))).unwrap_err().code().as_str(), "not_appendable");
}

#[test]
fn a_type_holds_data_unless_it_is_known_not_to() {
    let holding = [
        "AWS::S3::Bucket",
        "AWS::SQS::Queue",
        "AWS::Logs::LogGroup",
        "AWS::CloudFormation::Stack",
        "Custom::Thing",
    ];
    assert!(holding.into_iter().all(holds_data));
    assert!(
        !["AWS::Lambda::Version", "AWS::IAM::Role", "AWS::ApiGatewayV2::Route"]
            .into_iter()
            .any(holds_data)
    );
}
