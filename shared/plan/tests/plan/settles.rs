//! What a settle may do, and how much of a release can be brought back without CloudFormation.

use hotdrop_plan::{Effect, Facts, Listed, Settle, Swap, VersionRef, effects, partial_swap};
use hotdrop_protocol::plan::Action::{self, Add, Modify, Remove, Replace};
use serde_json::{Value as Json, json};

use crate::{sam::app, support::*};

const QUEUE: &str = "AWS::SQS::Queue";
const VERSION: &str = "AWS::Lambda::Version";

fn effect(path: &str, resource_type: &str, action: Action) -> Effect {
    Effect { path: path.into(), resource_type: resource_type.into(), action }
}

fn certain(path: &str, resource_type: &str, action: Action) -> Listed {
    let effect = effect(path, resource_type, action);
    Listed { effect, has_new_value: true, replaces_for_certain: action == Replace }
}

fn possible(path: &str, resource_type: &str, action: Action) -> Listed {
    Listed {
        effect: effect(path, resource_type, action),
        has_new_value: false,
        replaces_for_certain: false,
    }
}

fn allows(recorded: &impl Source, live: &impl Source, listed: Listed) -> bool {
    Settle::new(&recorded.model(), &live.model()).allows(&listed)
}

#[test]
fn it_may_record_a_hotswap_and_nothing_else() {
    let (old, new) = (aliased("a.zip", "V1"), aliased("b.zip", "V2"));
    let allows = |listed| allows(&old, &new, listed);
    assert!(allows(certain("Api", "AWS::Lambda::Function", Modify)));
    assert!(allows(certain("V1", VERSION, Remove)) && allows(certain("V2", VERSION, Add)));
    assert!(allows(certain("Live", "AWS::Lambda::Alias", Modify)));

    assert!(!allows(certain("Api", "AWS::Lambda::Function", Replace)));
    assert!(!allows(certain("V3", VERSION, Add)));
    for action in [Add, Modify, Replace, Remove] {
        assert!(!allows(certain("Queue", QUEUE, action)), "{action:?}");
    }
}

#[test]
fn sams_versions_are_known_by_their_prefix() {
    let (old, new) = (app(json!({})), app(json!({})).dropped("Api", "b"));
    assert!(allows(&old, &new, certain("ApiVersion0123456789", VERSION, Add)));
    assert!(!allows(&old, &old, certain("ApiVersion0123456789", VERSION, Add)));
}

#[test]
fn a_possible_replacement_of_data_needs_the_planners_word() {
    let may_replace = |properties: Json| {
        let old = set(&function(json!({})), "Queue", properties);
        allows(&old, &set(&old, "Api", code("b.zip")), possible("Queue", QUEUE, Replace))
    };
    assert!(may_replace(json!({"QueueName": {"Fn::GetAtt": ["Api", "Arn"]}})));
    assert!(!may_replace(json!({"QueueName": "{{resolve:ssm:name}}"})));
    // CloudFormation reads a secret again only for a resource that it updates anyway.
    assert!(may_replace(json!({"KmsMasterKeyId": "{{resolve:secretsmanager:key}}"})));
}

#[test]
fn an_api_that_sam_always_deploys_may_be_deployed_by_a_settle() {
    for always in [true, false] {
        let properties = json!({"StageName": "v1", "AlwaysDeploy": always});
        let api = json!({"Rest": {"Type": "AWS::Serverless::Api", "Properties": properties}});
        let old = resources(&app(json!({})), api);
        let allows = |listed| allows(&old, &old.dropped("Api", "b"), listed);
        let deployment = certain("RestDeployment0123456789", "AWS::ApiGateway::Deployment", Add);
        assert_eq!(allows(deployment), always);
        assert_eq!(allows(certain("Restv1Stage", "AWS::ApiGateway::Stage", Modify)), always);
    }
}

#[test]
fn other_words_for_the_same_value_may_be_recorded() {
    let old = set(&function(json!({})), "Queue", json!({"DelaySeconds": 5}));
    let new = set(&old, "Queue", json!({"DelaySeconds": {"Fn::Select": [0, [5]]}}));
    assert!(allows(&old, &new, certain("Queue", QUEUE, Modify)));
    assert!(!allows(&old, &new, certain("Queue", QUEUE, Replace)));
}

#[test]
fn what_is_passed_to_a_nested_stack_is_only_guessed_to_change() {
    let child = json!({
        "Parameters": {"Name": {"Type": "String"}},
        "Resources": {"Jobs": {"Type": QUEUE, "Properties": {"QueueName": {"Ref": "Name"}}}},
    });
    let passing = |name: Json, listed| {
        let properties = json!({"TemplateURL": "url", "Parameters": {"Name": name}});
        let nested =
            json!({"Child": {"Type": "AWS::CloudFormation::Stack", "Properties": properties}});
        let release = resources(&function(json!({})), nested).with_child("url", &child);
        allows(&release, &release.dropped("Api", "b"), listed)
    };
    let attribute = || json!({"Fn::GetAtt": ["Queue", "QueueName"]});
    assert!(passing(attribute(), certain("Child/Jobs", QUEUE, Replace)));
    assert!(!passing(attribute(), certain("Child/Jobs", QUEUE, Remove)));
    assert!(!passing(json!("jobs"), certain("Child/Jobs", QUEUE, Replace)));
}

#[test]
fn the_planner_names_what_loses_data_first() {
    let old = set(&aliased("a.zip", "V1"), "Queue", json!({"QueueName": "a"}));
    let new = set(&aliased("b.zip", "V2"), "Queue", json!({"QueueName": "b"}));
    let replaced = effect("Queue", QUEUE, Replace);
    assert_eq!(effects(&old.model(), &new.model())[0], replaced);
    assert_eq!(Settle::new(&old.model(), &new.model()).planned_excess(), Some(replaced));

    let swapped = old.dropped("Api", "b");
    assert_eq!(Settle::new(&old.model(), &swapped.model()).planned_excess(), None);
}

fn way_back(broken: &Json, previous: &Json) -> Swap {
    let (old, new) = (broken.model(), previous.model());
    answered(&old, Facts::new(), |facts| partial_swap(&old, &new, facts)).0
}

#[test]
fn old_code_goes_back_although_the_rest_needs_a_change_set() {
    let table = json!({"Table": {"Type": "AWS::DynamoDB::Table"}});
    let broken = set(&resources(&aliased("b.zip", "V2"), table), "Api", json!({"Role": "other"}));
    let swap = way_back(&broken, &aliased("a.zip", "V1"));
    assert_eq!(swap.functions[0].code.as_ref().unwrap().sha256.as_deref(), Some("sha-a.zip"));
    assert_eq!(swap.functions[0].publish.as_ref().unwrap().path, "V1");
    assert_eq!(swap.aliases[0].to, VersionRef::Published);

    let with_policy = app(json!({"CodeUri": "s3://builds/b.zip", "Policies": ["more"]}));
    assert_eq!(way_back(&with_policy, &app(json!({}))).aliases.len(), 1);
}

#[test]
fn no_version_goes_back_without_its_code() {
    assert_eq!(way_back(&aliased("b.zip", "V2"), &aliased("gone.zip", "V1")), Swap::default());
    let renamed = set(&aliased("b.zip", "V2"), "Api", json!({"FunctionName": "other"}));
    assert_eq!(way_back(&renamed, &aliased("a.zip", "V1")), Swap::default());
}
