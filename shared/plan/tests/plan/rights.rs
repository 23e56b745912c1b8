//! Which changes widen rights.

use hotdrop_plan::rights;
use serde_json::{Value as Json, json};

use crate::{sam::app, support::*};

/// Each change as `+` if it widens and `-` if not, with its words.
fn changes(old: &impl Source, new: &impl Source) -> Vec<String> {
    let all = rights(Some(&old.model()), &new.model()).into_iter();
    all.map(|one| format!("{} {}", if one.widens { '+' } else { '-' }, one.description)).collect()
}

fn widens(old: &Json, new: &Json) -> bool {
    changes(old, new).iter().any(|change| change.starts_with('+'))
}

fn with(resource_type: &str, properties: Json) -> Json {
    resources(
        &function(json!({})),
        json!({"It": {"Type": resource_type, "Properties": properties}}),
    )
}

fn policy(statements: Json) -> Json {
    with(
        "AWS::IAM::Policy",
        json!({"PolicyName": "p", "Roles": ["a", "b"], "PolicyDocument": {"Statement": statements}}),
    )
}

#[test]
fn a_statement_is_compared_action_by_action_in_any_spelling() {
    let allow =
        |actions: Json| json!({"Effect": "Allow", "Action": actions, "Resource": {"Ref": "Api"}});
    let old = policy(json!([allow(json!(["s3:Get", "s3:List"]))]));
    assert_eq!(
        changes(&old, &policy(json!([allow(json!("s3:List")), allow(json!("s3:Get"))]))),
        [""; 0]
    );
    let new = policy(allow(json!(["s3:Get", "s3:Put"])));
    assert_eq!(
        changes(&old, &new),
        ["+ gains Allow s3:Put on ${Api}", "- loses Allow s3:List on ${Api}"]
    );
}

#[test]
fn losing_a_limit_widens() {
    let deny = policy(json!([{"Effect": "Deny", "Action": "s3:*", "Resource": "*"}]));
    let conditional = json!({"Effect": "Allow", "Action": "s3:*", "Condition": {"Bool": {"aws:SecureTransport": true}}});
    let permission = json!({"Action": "lambda:InvokeFunction", "Principal": "s3.amazonaws.com", "SourceArn": "arn"});
    for (old, new) in [
        (deny.clone(), policy(json!([]))),
        (deny.clone(), function(json!({}))),
        (deny.clone(), set(&deny, "It", json!({"Roles": ["a"]}))),
        (policy(conditional.clone()), policy(patch(&conditional, json!({"Condition": null})))),
        (
            with("AWS::IAM::Role", json!({"PermissionsBoundary": "arn"})),
            with("AWS::IAM::Role", json!({})),
        ),
        (
            with("AWS::Lambda::Permission", permission.clone()),
            with("AWS::Lambda::Permission", patch(&permission, json!({"SourceArn": null}))),
        ),
    ] {
        assert!(widens(&old, &new), "{new}");
    }
    assert!(!widens(
        &with("AWS::IAM::Role", json!({"PermissionsBoundary": "arn"})),
        &function(json!({}))
    ));
}

#[test]
fn rights_are_found_outside_iams_own_types() {
    let document = json!({"Statement": [{"Effect": "Allow", "Action": "kms:*", "Principal": "*"}]});
    let event = json!({"Events": {"Open": {"Type": "HttpApi"}}});
    for (old, new) in [
        (with("AWS::KMS::Key", json!({})), with("AWS::KMS::Key", json!({"KeyPolicy": document}))),
        (function(json!({})), function(json!({"Role": "arn:aws:iam::1:role/admin"}))),
        (app(json!({})), app(json!({"Policies": [{"S3CrudPolicy": {"BucketName": "b"}}]}))),
        (app(json!({})), app(json!({"FunctionUrlConfig": {"AuthType": "NONE"}}))),
        (app(json!({})), app(event)),
        (
            with("AWS::Events::Rule", json!({})),
            with("AWS::Events::Rule", json!({"Targets": [{"RoleArn": "admin"}]})),
        ),
        (
            with("AWS::KMS::Key", json!({})),
            with("AWS::KMS::Key", json!({"KeyPolicy": document.to_string()})),
        ),
        (
            with("AWS::Serverless::Api", json!({"Auth": {"DefaultAuthorizer": "AWS_IAM"}})),
            with("AWS::Serverless::Api", json!({})),
        ),
    ] {
        assert!(widens(&old, &new), "{new}");
    }
}

#[test]
fn code_tags_and_a_schedule_are_no_rights() {
    let tick = json!({"Tick": {"Properties": {"Schedule": "rate(2 hours)"}}});
    let new = app(json!({"CodeUri": "s3://builds/b.zip", "Tags": {"a": "b"}, "Events": tick}));
    assert_eq!(changes(&app(json!({})), &new), [""; 0]);
}

#[test]
fn a_secret_in_a_rule_is_masked() {
    let statement = json!({"Effect": "Allow", "Action": "sts:AssumeRole", "Condition": {"StringEquals": {"sts:ExternalId": {"Ref": "Id"}}}});
    let template = patch(
        &policy(statement),
        json!({"Parameters": {"Id": {"Type": "String", "NoEcho": true}}}),
    );
    let found = changes(&template.given("Id", "hunter2"), &template.given("Id", "hunter3"));
    assert!(
        found[0].ends_with("{sts:ExternalId: ****}}}") && !found.concat().contains("hunter"),
        "{found:?}"
    );
}

#[test]
fn a_managed_policy_that_is_lost_widens_unless_it_is_known_only_to_allow() {
    let role = |arns: Json| with("AWS::IAM::Role", json!({"ManagedPolicyArns": arns}));
    let lost = |arn: &str| widens(&role(json!([arn])), &role(json!([])));
    assert!(lost("arn:aws:iam::123456789012:policy/guard"));
    assert!(lost("arn:aws:iam::aws:policy/AWSDenyAll"));
    assert!(!lost("arn:aws:iam::aws:policy/ReadOnlyAccess"));
}

#[test]
fn a_certificates_key_is_masked() {
    let certificate = with("AWS::IAM::ServerCertificate", json!({"PrivateKey": "hunter2"}));
    assert_eq!(changes(&function(json!({})), &certificate), ["+ gains PrivateKey ****"]);
}
