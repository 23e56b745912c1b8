//! Templates that AWS's tools accept are accepted, and those that they refuse are never hotswapped.

use hotdrop_plan::diff;
use serde_json::{Value as Json, json};

use crate::{sam::app, seals::properties, support::*};

/// The message of the blocker that says why AWS would refuse `new`.
#[track_caller]
fn refusal(old: &Json, new: &Json) -> String {
    let report = diff(&old.release(), &new.release()).unwrap();
    let mut refused =
        report.blockers().filter(|it| it.reason_code.as_deref() == Some("template_refused"));
    refused.next().unwrap_or_else(|| panic!("{new}: {}", summary(&report))).reason.clone().unwrap()
}

#[test]
fn a_duplicate_key_is_a_warning_and_only_its_last_value_is_sent() {
    let template = |key: &str| {
        format!(
            "Resources:
  Api:
    Type: AWS::Lambda::Function
    Properties:
      Timeout: 10
      Code: {{S3Bucket: builds, S3Key: {key}}}
      Timeout: 20"
        )
    };
    let (old, new) = (template("a.zip"), template("b.zip"));
    let plan = check(&old.as_str(), &new.as_str(), "hotswap: Api");
    let warning = plan.report.warnings.iter().find(|it| it.code == "duplicate_key").unwrap();
    assert!(warning.message.starts_with("template.yaml:7: the key `Timeout` is already on line 5"));

    let sent = rendered(&new.as_str());
    assert_eq!(sent.root.matches("Timeout").count(), 1);
    assert_eq!(properties(&sent, "Api")["Timeout"], 20);
    check(&new.as_str(), &new.replace("      Timeout: 10\n", "").as_str(), "noop");
}

#[test]
fn what_sam_or_a_module_generates_can_be_referred_to() {
    let queue = json!({"DeadLetterConfig": {"Type": "SQS", "QueueLogicalId": "Missed"}});
    let events = app(json!({"Events": {"Tick": {"Properties": queue}}}));
    let base = resources(&events, json!({"Store": {"Type": "Shop::S3::Store::MODULE"}}));
    let with_output = |value| patch(&base, json!({"Outputs": {"It": {"Value": value}}}));
    for value in [
        json!({"Fn::GetAtt": "Missed.Arn"}),
        json!({"Ref": "StoreBucket"}),
        json!({"Ref": "Store.Bucket"}),
    ] {
        let template = with_output(value);
        check_offline(&template, &template, "noop");
    }
    let wrong = with_output(json!({"Ref": "Lost"})).release();
    assert!(diff(&wrong, &wrong).is_err());
}

#[test]
fn sams_words_need_its_transform() {
    let template = |key: &str| {
        let globals = json!({"Transform": null, "Globals": {"Function": {"CodeUri": key}}});
        patch(&app(json!({"CodeUri": null})), globals)
    };
    let message = refusal(&template("s3://builds/a.zip"), &template("s3://builds/b.zip"));
    assert!(
        message.contains("`Globals` needs `Transform: AWS::Serverless-2016-10-31`"),
        "{message}"
    );
    let bare = patch(&template(""), json!({"Globals": null}));
    assert!(refusal(&bare, &bare).contains("the type of `Api` needs `Transform"));
}

#[test]
fn a_function_that_sam_refuses_is_not_hotswapped() {
    let image = json!({"PackageType": "Image", "ImageUri": "host/api:1", "Layers": null});
    for (changes, expected) in [
        (image, "`Api` runs an image, so it must not have `Runtime`"),
        (json!({"PackageType": "Jar"}), "`PackageType` of `Api` must be"),
        (json!({"Handler": ""}), "`Handler` of `Api` is missing"),
        (json!({"ImageConfig": {"Command": ["a"]}}), "`ImageConfig` of `Api` needs"),
        (json!({"CodeUri": {"Fn::Sub": "s3://builds/b.zip"}}), "`CodeUri` of `Api` must be"),
        (json!({"Layers": "arn"}), "`Layers` of `Api` must be a list"),
        (json!({"Tags": [{"Key": "a", "Value": "b"}]}), "`Tags` of `Api` must be a map"),
        (json!({"Tags": {"lambda:createdBy": "me"}}), "SAM reserves"),
        (json!({"DeadLetterQueue": {"TargetArn": "arn"}}), "`DeadLetterQueue` of `Api` must"),
        (json!({"AutoPublishAlias": {"Fn::Sub": "live"}}), "`AutoPublishAlias` of `Api` must"),
        (json!({"AutoPublishAlias": "7"}), "`AutoPublishAlias` of `Api` must"),
        (json!({"AutoPublishCodeSha256": {"Fn::Sub": "a"}}), "`AutoPublishCodeSha256` of `Api`"),
        (json!({"AutoPublishAliasAllProperties": "false"}), "must be `true` or `false`"),
        (
            json!({"AutoPublishAlias": null, "VersionDeletionPolicy": "Retain"}),
            "needs `AutoPublishAlias`",
        ),
        (json!({"DeploymentPreference": {"Enabled": true}}), "with a `Type`"),
        (json!({"Events": {"Ref": "AWS::NoValue"}}), "`Events` of `Api` must be"),
        (json!({"Timout": 3}), "`Timout` of `Api` is not a property"),
    ] {
        let message = refusal(&app(json!({})), &app(changes));
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn nor_is_a_change_elsewhere_that_aws_refuses() {
    let machine = |properties: Json| json!({"Resources": {"Flow": {"Type": "AWS::Serverless::StateMachine", "Properties": properties}}});
    let layer = |properties: Json| json!({"Resources": {"Shared": {"Properties": properties}}});
    for (changes, expected) in [
        (json!({"Output": {}}), "`Output` is not a section"),
        (json!({"AWSTemplateFormatVersion": "2024-01-01"}), "must be `2010-09-09`"),
        (json!({"Description": "x".repeat(1025)}), "at most 1024 bytes"),
        (json!({"Globals": {"Functions": {}}}), "`Functions` in `Globals`"),
        (json!({"Globals": {"Api": {"StageName": "v1"}}}), "`StageName` from `Globals.Api`"),
        (json!({"Resources": {"Api": {"IgnoreGlobals": ["Timeout"]}}}), "lists `Timeout`"),
        (layer(json!({"CompatibleArchitectures": ["arm"]})), "may list only"),
        (layer(json!({"RetentionPolicy": "Keep"})), "`RetentionPolicy` of `Shared`"),
        (
            machine(json!({"Definition": {"StartAt": "A"}, "DefinitionUri": "s3://b/d"})),
            "cannot be used together with",
        ),
        (machine(json!({"Definition": "{}"})), "`Definition` of `Flow` must be a map"),
    ] {
        let message = refusal(&app(json!({})), &patch(&app(json!({})), changes));
        assert!(message.contains(expected), "{message}");
    }
    let old = function(image("host/api:1"));
    assert!(
        refusal(&old, &set(&old, "Api", json!({"Runtime": "python3.13"})))
            .contains("runs an image")
    );
}

#[test]
fn what_another_transform_may_mend_is_not_refused() {
    let computed = app(json!({"CodeUri": {"Fn::Sub": "s3://builds/a.zip"}}));
    for first in ["AWS::LanguageExtensions", "Mine"] {
        let template =
            patch(&computed, json!({"Transform": [first, "AWS::Serverless-2016-10-31"]}));
        check_offline(&template, &template, "noop");
    }
}

#[test]
fn what_aws_has_deployed_already_is_no_refusal() {
    let old = app(json!({"FeatureOfTomorrow": true}));
    let new = set(&old, "Api", json!({"Timeout": 9}));
    check(&old, &new, "hotswap: Api");
    check_offline(&old, &new, "change set: Api, Stack template_refused");
    let misspelt = patch(&new, json!({"Output": {}}));
    check(&old, &misspelt, "change set: Api, shop template_refused");
}
