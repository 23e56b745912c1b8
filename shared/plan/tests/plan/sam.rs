//! The table's row for SAM.

use hotdrop_plan::{LayerRef, VersionRef};
use serde_json::{Value as Json, json};

use crate::{stacks::policy, support::*};

pub fn app(properties: Json) -> Json {
    let base = json!({
        "Transform": "AWS::Serverless-2016-10-31",
        "Globals": {"Function": {"Runtime": "python3.13", "Handler": "index.handle"}},
        "Resources": {
            "Api": {"Type": "AWS::Serverless::Function", "Properties": {
                "CodeUri": "s3://builds/a.zip",
                "AutoPublishAlias": "live",
                "Layers": [{"Ref": "Shared"}],
                "Events": {"Tick": {"Type": "Schedule", "Properties": {"Schedule": "rate(1 hour)"}}},
            }},
            "Shared": {"Type": "AWS::Serverless::LayerVersion", "Properties": {"ContentUri": "s3://builds/l1.zip"}},
        },
    });
    set(&base, "Api", properties)
}

fn new_code() -> Json {
    json!({"CodeUri": "s3://builds/b.zip"})
}

#[test]
fn new_code_publishes_and_moves_the_alias() {
    let plan = check(&app(json!({})), &app(new_code()), "hotswap: Api, ApiVersion, ApiAliaslive");
    assert_eq!(plan.report.changes[0].resource_type, "AWS::Serverless::Function");
    assert_eq!(
        (plan.swap.aliases[0].name.as_str(), &plan.swap.aliases[0].to),
        ("live", &VersionRef::Published)
    );
    let prefixes = [("ApiVersion".into(), "ApiVersion".into()), ("Shared".into(), "Shared".into())];
    assert_eq!(app(json!({})).model().stack_id_prefixes(), prefixes.into());
}

#[test]
fn the_alias_follows_only_what_sam_hashes() {
    let globals = |changes| patch(&app(json!({})), json!({"Globals": {"Function": changes}}));
    check(
        &app(json!({})),
        &globals(json!({"MemorySize": 256})),
        "hotswap: Api, ApiVersion, ApiAliaslive",
    );
    assert_eq!(
        warnings(&check(&app(json!({})), &globals(json!({"Timeout": 9})), "hotswap: Api")),
        ["alias_stays"]
    );
}

#[test]
fn a_layer_is_published_under_its_logical_id() {
    let new = set(&app(json!({})), "Shared", json!({"ContentUri": "s3://builds/l2.zip"}));
    let plan = check(&app(json!({})), &new, "hotswap: Api, Shared");
    assert_eq!(plan.swap.layers[0].layer.name, "Shared");
    assert_eq!(plan.swap.functions[0].layers, Some(vec![LayerRef::Published("Shared".into())]));
}

#[test]
fn what_makes_other_resources_goes_by_change_set() {
    let schedule = json!({"Events": {"Tick": {"Properties": {"Schedule": "rate(2 hours)"}}}});
    let preference = json!({"DeploymentPreference": {"Type": "AllAtOnce"}});
    for changes in [
        schedule,
        preference.clone(),
        json!({"Policies": ["ReadOnlyAccess"]}),
        json!({"Tracing": "Active"}),
    ] {
        check(&app(json!({})), &app(changes), "change set: Api sam_property");
    }
    let old = app(preference);
    check(
        &old,
        &set(&old, "Api", new_code()),
        "change set: Api, ApiVersion, ApiAliaslive traffic_shifting",
    );
}

#[test]
fn a_policy_that_may_name_the_hashed_id_denies() {
    let facts = policy(&[
        json!({}),
        json!({"Effect": "Deny", "Resource": "LogicalResourceId/ApiVersion0123456789"}),
    ]);
    let (plan, _) = planned_with(&app(json!({})), &app(new_code()), facts);
    assert_eq!(
        summary(&plan.report),
        "change set: Api, ApiVersion stack_policy_denies, ApiAliaslive"
    );
}

#[test]
fn offline_local_paths_compare_as_text() {
    check_offline(
        &app(json!({"CodeUri": "a/"})),
        &app(json!({"CodeUri": "b/"})),
        "hotswap: Api, ApiVersion, ApiAliaslive",
    );
}
