//! The first half of a release, which leaves the aliases to a canary.

use hotdrop_plan::{canary_obstacles, hold_aliases, is_held};
use hotdrop_protocol::release::Release;
use serde_json::{Value as Json, json};

use crate::{sam::app, support::*};

fn with_table(base: &Json) -> Json {
    resources(base, json!({"Table": {"Type": "AWS::DynamoDB::Table"}}))
}

/// `None` unless the edit has held the aliases of `function`.
fn half_of(old: &impl Source, new: &impl Source, function: &str) -> Option<Release> {
    let (old_model, new_model, functions) = (old.model(), new.model(), [function.into()].into());
    assert_eq!(canary_obstacles(&old_model, &new_model)[function], None);
    let (half, _) = hold_aliases(&old_model, &new_model, &new.completed(), &functions, &folder())?;
    is_held(&old_model, &half.model(), &new_model, &functions).then_some(half)
}

#[track_caller]
fn held(old: &impl Source, new: &impl Source) -> Json {
    let half = half_of(old, new, "Api").expect("the aliases are not held");
    serde_json::from_str(&hotdrop_template::parse(half.template.text.expose()).unwrap().to_json())
        .unwrap()
}

fn obstacle(old: &impl Source, new: &impl Source) -> String {
    canary_obstacles(&old.model(), &new.model())["Api"].clone().unwrap_or_default()
}

#[test]
fn a_plain_function_is_updated_and_keeps_its_version() {
    let half = held(&aliased("a.zip", "VersionA"), &with_table(&aliased("b.zip", "VersionB")));
    assert_eq!(half, with_table(&aliased("b.zip", "VersionA")));
}

#[test]
fn a_version_that_a_parameter_renews_keeps_the_old_value() {
    let template = set(
        &aliased("a.zip", "Version"),
        "Version",
        json!({"Description": {"Fn::Sub": "build ${Build}"}}),
    );
    let template = patch(&template, json!({"Parameters": {"Build": {"Type": "String"}}}));
    let half = held(&template.given("Build", "1"), &with_table(&template).given("Build", "2"));
    assert_eq!(
        half["Resources"]["Version"]["Properties"]["Description"],
        json!({"Fn::Sub": "build 1"})
    );
}

#[test]
fn a_version_that_is_added_beside_the_old_one_is_made_and_not_served() {
    let old = aliased("a.zip", "VersionA");
    let new = resources(&aliased("b.zip", "VersionB"), json!({"VersionA": version_of("Api")}));
    assert_eq!(held(&old, &new), resources(&new, json!({"Live": old["Resources"]["Live"]})));
}

#[test]
fn a_pinned_version_stays_when_the_template_ends_its_pin() {
    let old = aliased("a.zip", "Version").dropped("Api", "hotfix");
    let half = held(&old, &with_table(&aliased("b.zip", "Version")));
    let version = half["Resources"]["Live"]["Properties"]["FunctionVersion"]["Fn::GetAtt"][0]
        .as_str()
        .unwrap();
    assert!(version.starts_with("VersionPin"), "{version}");
}

#[test]
fn a_sam_function_keeps_what_sam_hashes_and_gets_its_new_rights() {
    let changes =
        json!({"CodeUri": "s3://builds/b.zip", "Policies": ["ReadOnlyAccess"], "MemorySize": 512});
    let globals = json!({"Globals": {"Function": {"Environment": {"Variables": {"TABLE": {"Ref": "Table"}}}}}});
    let half = held(&app(json!({})), &patch(&with_table(&app(changes)), globals));
    assert_eq!(half, with_table(&app(json!({"Policies": ["ReadOnlyAccess"]}))));
}

#[test]
fn sams_code_and_hash_by_parameter_are_written_out_unless_they_are_secret() {
    let by_parameter = |no_echo: bool| {
        let properties = json!({"CodeUri": {"Bucket": "builds", "Key": {"Ref": "Key"}}, "AutoPublishCodeSha256": {"Ref": "Key"}});
        patch(
            &app(properties),
            json!({"Parameters": {"Key": {"Type": "String", "NoEcho": no_echo}}}),
        )
    };
    let sides = |template: Json| {
        (template.given("Key", "aaaa"), with_table(&template).given("Key", "bbbb"))
    };
    let (old, new) = sides(by_parameter(false));
    assert_eq!(held(&old, &new)["Resources"]["Api"]["Properties"]["CodeUri"]["Key"], "aaaa");
    let (old, new) = sides(by_parameter(true));
    assert_eq!(half_of(&old, &new, "Api"), None);
}

#[test]
fn a_nested_template_is_edited_in_a_copy() {
    let url = "https://builds.s3.amazonaws.com/child.json";
    let root = json!({"Resources": {"Child": {"Type": "AWS::CloudFormation::Stack", "Properties": {"TemplateURL": url}}}});
    let old = root.with_child(url, &aliased("a.zip", "VersionA"));
    let new = with_table(&root).with_child(url, &aliased("b.zip", "VersionB"));
    let half = half_of(&old, &new, "Child/Api").unwrap();
    assert!(half.template.text.expose().contains(&folder().url));
}

#[test]
fn a_resource_that_must_follow_the_version_defeats_the_edit() {
    let reader = |key, version| {
        let permission = json!({"Type": "AWS::Lambda::Permission", "Properties": {"FunctionName": {"Ref": version}}});
        resources(&aliased(key, version), json!({"Permission": permission}))
    };
    assert_eq!(half_of(&reader("a.zip", "VersionA"), &reader("b.zip", "VersionB"), "Api"), None);
}

#[test]
fn no_canary_follows_where_the_old_version_could_not_serve_beside_the_new() {
    let (old, new) = (aliased("a.zip", "VersionA"), aliased("b.zip", "VersionB"));
    assert!(obstacle(&with_table(&old), &new).contains("deletes Table"));
    assert!(
        obstacle(&old, &set(&new, "Api", json!({"Role": "arn:aws:iam::1:role/other"})))
            .contains("`Role`")
    );
    let shifted =
        |key: &str| app(json!({"CodeUri": key, "DeploymentPreference": {"Type": "AllAtOnce"}}));
    assert!(
        obstacle(&shifted("s3://builds/a.zip"), &shifted("s3://builds/b.zip"))
            .contains("DeploymentPreference")
    );
    let alarm = json!({"Alarm": {"Type": "AWS::CloudWatch::Alarm"}});
    assert_eq!(obstacle(&resources(&old, alarm), &new), "");
}

#[test]
fn a_function_with_no_alias_gets_the_new_globals_with_its_new_code() {
    let template = |key: &str, variables: Json| {
        let own = json!({"CodeUri": key, "Handler": "a.b", "Runtime": "python3.12", "Environment": {"Variables": {"OWN": "1"}}});
        let job = json!({"Job": {"Type": "AWS::Serverless::Function", "Properties": own}});
        let globals = json!({"Globals": {"Function": {"Environment": {"Variables": variables}}}});
        patch(&resources(&app(json!({"CodeUri": key})), job), globals)
    };
    let old = template("s3://builds/a.zip", json!({"MODE": "old"}));
    let new = with_table(&template("s3://builds/b.zip", json!({"MODE": "new"})));
    let half = held(&old, &new);
    let variables = &half["Resources"]["Job"]["Properties"]["Environment"]["Variables"];
    assert_eq!(*variables, json!({"OWN": "1", "MODE": "new"}));
    assert_eq!(half["Resources"]["Api"], old["Resources"]["Api"]);
    // A function cannot take a global away, so this one would run with the wrong variables.
    let without = with_table(&template("s3://builds/b.zip", json!({"OTHER": "new"})));
    assert_eq!(half_of(&old, &without, "Api"), None);
}

#[test]
fn an_alias_of_a_function_elsewhere_is_named_as_having_no_canary() {
    let alias = |version| {
        let properties =
            json!({"FunctionName": "other", "Name": "live", "FunctionVersion": version});
        json!({"Resources": {"Api": {"Type": "AWS::Lambda::Alias", "Properties": properties}}})
    };
    assert!(obstacle(&alias("1"), &alias("2")).contains("not in the template"));
}
