//! What the comparison with SAM's translator does not cover.

use hotdrop_evaluate::{Resource, Value};

use crate::support::*;

const APP: &str = "
Transform: AWS::Serverless-2016-10-31
Parameters:
  Word: { Type: String, Default: one }
Conditions:
  Always: !Equals [a, a]
Globals:
  Function: { Timeout: 9, Layers: [first] }
  Api: { Cors: implicit }
  SimpleTable: { SSESpecification: { SSEEnabled: true } }
Resources:
  Api:
    Type: AWS::Serverless::Function
    Properties:
      CodeUri: s3://code/api.zip
      AutoPublishAlias: live
      Environment: { Variables: { WORD: !Ref Word } }
      DeploymentPreference: { Type: AllAtOnce }
      Events:
        Get: { Type: Api, Properties: { Path: /, Method: get } }
        Put: { Type: Api, Properties: { Path: /, Method: put, RestApiId: !Ref Gateway } }
  Gateway:
    Type: AWS::Serverless::Api
    Properties: { Auth: { FunctionArn: !GetAtt Api.Arn } }
  Table: { Type: AWS::Serverless::SimpleTable }
  Child:
    Type: AWS::Serverless::Application
    Properties: { Location: 'https://bucket/child.yaml', Parameters: { A: !Ref Word } }
";

fn output(expression: &str) -> Value {
    stack(&format!("{APP}Outputs:\n  It:\n    Value: {expression}")).outputs["It"].value.clone()
}

fn function(template: &str) -> Resource {
    stack(template).resources["Api"].clone()
}

fn with_extensions(template: &str) -> String {
    let both = "[AWS::LanguageExtensions, AWS::Serverless-2016-10-31]";
    template.replace("AWS::Serverless-2016-10-31", both)
}

#[test]
fn what_sam_generates_can_be_referred_to() {
    for (expression, path, attribute) in [
        ("!Ref Api.Alias", "ApiAliaslive", None),
        ("!Ref ApiAliaslive", "ApiAliaslive", None),
        ("!Sub ${Api.Version}", "ApiVersion", None),
        ("!GetAtt Api.Version.Version", "ApiVersion", Some("Version")),
        ("!GetAtt [Api.Version, Version]", "ApiVersion", Some("Version")),
        ("!Ref ApiVersion0123456789", "ApiVersion", None),
        ("!GetAtt ApiRole.Arn", "ApiRole", Some("Arn")),
        ("!Ref ApiGetPermissionProd", "ApiGetPermissionProd", None),
        ("!Sub ${ServerlessRestApi}", "ServerlessRestApi", None),
        ("!Ref Gateway.Stage", "Gateway.Stage", None),
    ] {
        let value = output(expression);
        let found: Vec<_> =
            value.references().into_iter().map(|r| (&*r.path, r.attribute.as_deref())).collect();
        assert_eq!(found, [(path, attribute)]);
    }
    assert!(error(&APP.replace("!Ref Gateway", "!Ref ApiTypo")).contains("`ApiTypo`"));
}

#[test]
fn a_function_that_reads_its_own_alias_is_a_cycle() {
    assert!(error(&APP.replace("WORD: !Ref Word", "WORD: !Ref Api.Alias")).contains("circular"));
}

#[test]
fn a_resource_may_have_the_id_that_the_version_would_get() {
    let stack = stack(&format!("{APP}  ApiVersion: {{ Type: AWS::SSM::Parameter }}"));
    let version = stack.resources["Api.Version"].sam.as_ref().unwrap();
    assert_eq!(version.hashed_id_prefix.as_deref(), Some("ApiVersion"));
}

#[test]
fn what_reaches_other_resources_stays_visible() {
    let unmapped = function(APP).unmapped;
    let names: Vec<_> = unmapped.keys().collect();
    assert_eq!(names, ["DeploymentPreference", "Events", "Globals.Api", "Role"]);
    assert_ne!(function(&APP.replace("Timeout: 9", "Novelty: 9")).unmapped, unmapped);
    assert_eq!(function(&APP.replace("Timeout: 9", "Timeout: 8")).unmapped, unmapped);

    let stack = stack(APP);
    assert_eq!(stack.resources["Gateway"].properties["Cors"], "implicit".into());
    assert!(stack.resources["Table"].properties.contains_key("SSESpecification"));
}

#[test]
fn a_derived_property_points_at_its_source() {
    assert_eq!(function(APP).position_of("Code").line, 15);
    assert_eq!(function(APP).position_of("Timeout").line, 8);
}

#[test]
fn a_local_path_stays_text() {
    let local = function(&APP.replace("s3://code/api.zip", "./src"));
    assert_eq!(local.properties["Code"], "./src".into());
}

#[test]
fn an_application_with_a_url_is_a_nested_stack() {
    let child = &stack(APP).resources["Child"];
    assert_eq!(child.resource_type, "AWS::CloudFormation::Stack");
    assert_eq!(child.properties["TemplateURL"], "https://bucket/child.yaml".into());
    assert_eq!(child.properties["Parameters"], value("{ A: one }"));
    let published = APP.replace("'https://bucket/child.yaml'", "{ ApplicationId: a }");
    assert_eq!(stack(&published).resources["Child"].resource_type, "AWS::Serverless::Application");
}

#[test]
fn a_parameter_makes_a_new_version_only_after_language_extensions() {
    let renews = |template: &str| {
        let generation = |word| {
            let stack = try_stack(template, &context(&[("Word", word)])).unwrap();
            stack.resources["ApiVersion"].sam.clone().unwrap().generation
        };
        generation("one") != generation("two")
    };
    assert!(!renews(APP));
    assert!(renews(&with_extensions(APP)));
}

#[test]
fn a_call_that_may_be_merged_with_globals_is_unknown() {
    let template = APP.replace("AutoPublishAlias: live", "Layers: !If [Always, [a], [b]]");
    assert_eq!(function(&template).properties["Layers"], value("[a]"));
    assert!(!function(&with_extensions(&template)).properties["Layers"].is_known());
    let scalar =
        with_extensions(&APP.replace("AutoPublishAlias: live", "Timeout: !If [Always, 1, 2]"));
    assert_eq!(function(&scalar).properties["Timeout"], "1".into());
}
