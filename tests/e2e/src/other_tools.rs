//! Versions that other tools publish, and versions of ours that callers or other tools can still meet.

use hotdrop_cloud::{
    functions::Functions,
    objects::{Condition, Objects},
};
use hotdrop_protocol::report::State::*;
use serde_json::{Value, json};

use crate::{
    harness::{Deployer, Folder, Stack, block_on, eventually, template::*},
    standalone::create_by_hand,
};

/// A function whose code hotdrop has deployed as the build `b`. Its other tool has then changed a
/// variable, published a version and moved the alias there.
fn changed_by_its_owner(name: &str) -> Stack<'static> {
    let function = Deployer::shared().function(name);
    create_by_hand(&function);
    function.ok("import", &["--code-only"]);
    function.upload("code.zip", package("b")).succeeds_by("hotswap");
    function.edit_variables("", &[("APP_THEIRS", "changed")]);
    function.move_alias("", &function.publish(""));
    function
}

#[test]
fn with_code_only_a_version_that_the_owner_publishes_and_serves_is_no_drift() {
    let function = changed_by_its_owner("owner-publishes");
    let theirs = function.function(":live").version;
    let caller = function.caller("");
    let repair = function.ok("drift", &["--repair"]);

    assert_eq!(caller.saw("env"), [json!({"APP_THEIRS": "changed"})]);
    assert_eq!(repair["drifted"], json!([]));
    assert_eq!(function.function(":live").version, theirs);
}

#[test]
fn with_code_only_other_code_behind_the_alias_is_repaired_with_the_owners_settings() {
    let function = changed_by_its_owner("owner-overwrites");
    function.edit_code("", "stale");
    function.move_alias("", &function.publish(""));
    let caller = function.caller("");
    assert_ne!(function.fails("drift", &[])["drifted"], json!([]));
    function.ok("drift", &["--repair"]);

    let [builds, variables] = caller.saw_each(["build", "env"]);
    assert_eq!(builds, ["stale", "b"]);
    assert_eq!(variables, [json!({"APP_THEIRS": "changed"})]);
    assert_eq!(function.ok("drift", &[])["drifted"], json!([]));
}

/// Asserts that a version of the build `b` still answers, and that it does not stop another tool
/// from deploying the same code.
#[track_caller]
fn assert_kept_and_not_in_the_way(stack: &Stack, version: &str) {
    stack.await_rest();
    let versions = stack.versions("Api");
    assert!(versions.iter().any(|kept| kept == version), "{version} is gone from {versions:?}");
    assert_eq!(stack.call(&format!("Api:{version}"))["build"], "b");

    let caller = stack.caller("Api");
    let status = stack.deploy_elsewhere(&stack.app(&["Api"], "b"), &[]);
    assert_eq!(status, "UPDATE_COMPLETE", "{:?}", stack.failures());
    caller.assert_served(&["a", "b"]);
}

#[test]
fn the_version_of_an_undone_canary_is_kept_for_callers_that_still_meet_it() {
    let stack = Deployer::shared().stack("kept-canary");
    stack.create(&stack.app(&["Api"], "a"));
    stack.set_policy(json!({"canary": {"steps": [50], "interval": "1h"}}));
    let caller = stack.caller("Api");
    stack.drop_code("Api", "b").reaches(Verifying);
    let (canary, _) = eventually("the canary", || {
        let alias = block_on(stack.deployer.cloud.aws.get_alias("kept-canary-Api", "live"));
        alias.unwrap().unwrap().routing.extra.ok_or_else(|| "no weights".to_owned())
    });
    assert_eq!(stack.ok("cancel", &[])["state"], "rolled_back");

    let builds = caller.saw("build");
    assert!(builds.iter().all(|build| build == "a" || build == "b"), "{builds:?}");
    assert_eq!(builds.last().unwrap(), "a");
    assert_kept_and_not_in_the_way(&stack, &canary);
}

#[test]
fn a_version_that_was_rolled_back_outlasts_the_settle_for_callers_that_still_meet_it() {
    let stack = Deployer::shared().stack("kept-rollback");
    stack.create(&stack.app(&["Api"], "a"));
    let caller = stack.caller("Api");
    stack.drop_code("Api", "b").succeeds_by("hotswap");
    let served = stack.function("Api:live").version;
    stack.ok("rollback", &[]);
    assert_eq!(stack.ok("settle", &[])["settled"], true);

    caller.assert_served(&["a", "b", "a"]);
    assert_kept_and_not_in_the_way(&stack, &served);
}

fn sam_template(stack: &Stack, code_uri: &str) -> Value {
    json!({"Transform": "AWS::Serverless-2016-10-31", "Resources": {"Api": {
        "Type": "AWS::Serverless::Function",
        "Properties": {
            "FunctionName": stack.function_name("Api"), "Role": ROLE, "Runtime": "python3.12",
            "Handler": "index.handler", "CodeUri": code_uri, "AutoPublishAlias": "live",
        },
    }}})
}

/// `version_rule` is what the local cloud takes an unchanged function to be. AWS may use either.
fn sam_deploys_the_source_that_was_pushed(version_rule: &str) {
    let deployer = Deployer::on_own_cloud(&["--version-rule", version_rule]);
    let (stack, aws) = (deployer.stack("shared-with-sam"), &deployer.cloud.aws);
    block_on(aws.s3().create_bucket().bucket("sam-artifacts").send()).unwrap();
    // As `sam deploy` does, this uploads the zip to SAM's own bucket and names it there.
    let sam_deploy = |build: &str| {
        block_on(aws.put("sam-artifacts", build, package(build).into(), Condition::Always))
            .unwrap();
        let template = sam_template(&stack, &format!("s3://sam-artifacts/{build}"));
        let status = stack.deploy_elsewhere(&template, &[]);
        assert!(
            ["CREATE_COMPLETE", "UPDATE_COMPLETE"].contains(&&*status),
            "{status}: {:?}",
            stack.failures()
        );
    };
    sam_deploy("a");
    stack.ok("import", &[]);
    let caller = stack.caller("Api");

    let folder = Folder::new();
    std::fs::write(folder.path("api.zip"), package("b")).unwrap();
    let path = folder.write("template.json", &sam_template(&stack, "api.zip"));
    assert_eq!(deployer.ok(&["push", &path, "--target", &stack.name])["route"], "hotswap");
    assert_eq!(stack.ok("settle", &[])["settled"], true);
    stack.await_rest();

    sam_deploy("b");
    stack.await_rest();
    caller.assert_served(&["a", "b"]);
}

#[test]
fn sam_deploys_the_source_that_was_pushed_where_equal_content_gets_no_new_version() {
    sam_deploys_the_source_that_was_pushed("content");
}

#[test]
fn sam_deploys_the_source_that_was_pushed_where_any_update_allows_a_new_version() {
    sam_deploys_the_source_that_was_pushed("update");
}
