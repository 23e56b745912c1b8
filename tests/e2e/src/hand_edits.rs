//! What is edited on `$LATEST` reaches no alias, and a drop puts right what was changed by hand.

use hotdrop_cloud::objects::Objects;
use hotdrop_protocol::{release::ObjectRef, report::State::*};
use serde_json::{Value, json};

use crate::{
    harness::{Deployer, Stack, assert_contains, block_on, template::*},
    standalone::definition,
};

/// A stack whose function `Api` has been hotswapped from 128 to 256 MB, and is not settled.
fn with_hotswapped_memory(name: &str) -> Stack<'static> {
    let stack = Deployer::shared().stack(name);
    let app = stack.app(&["Api"], "a");
    stack.create(&app);
    stack.drop_template(&with_memory(app, "Api", 256)).succeeds_by("hotswap");
    stack
}

/// A standalone function that serves the build `a` behind its alias `live`.
fn standalone(name: &str) -> Stack<'static> {
    let function = Deployer::shared().function(name);
    function.upload("function.json", definition(json!({"aliases": ["live"]})));
    function.upload("code.zip", package("a")).succeeds_by("hotswap");
    function
}

/// Drops a definition that changes only the memory, which must then serve with the build `a`.
#[track_caller]
fn assert_new_memory_keeps_the_code(function: &Stack) {
    let caller = function.caller("");
    let more_memory = definition(json!({"aliases": ["live"], "memory_size": 256}));
    function.upload("function.json", more_memory).succeeds_by("hotswap");
    caller.assert_served(&["a"]);
    assert_eq!(function.call(":live")["memory"], 256);
    assert_eq!(function.ok("drift", &[])["drifted"], json!([]));
}

/// Edits the code, and drops a template whose new Version changes only the memory.
#[track_caller]
fn assert_new_version_has_the_templates_code(name: &str, route: &str, add: fn(Value) -> Value) {
    let stack = Deployer::shared().stack(name);
    let app = stack.app(&["Api"], "a");
    stack.create(&app);
    stack.edit_code("Api", "by-hand");
    let caller = stack.caller("Api");
    stack.drop_template(&add(with_memory(app, "Api", 256))).succeeds_by(route);
    caller.assert_served(&["a"]);
    assert_eq!(stack.call("Api:live")["memory"], 256);
}

#[test]
fn code_that_is_edited_before_a_settle_never_reaches_the_alias() {
    let stack = with_hotswapped_memory("edited-code");
    let caller = stack.caller("Api");
    stack.edit_code("Api", "by-hand");
    assert_eq!(stack.ok("settle", &[])["settled"], true);

    let [builds, memory] = caller.saw_each(["build", "memory"]);
    assert_eq!(builds, ["a"]);
    assert_eq!(memory, [256]);
    assert_eq!(stack.ok("drift", &[])["drifted"], json!([]));
}

#[test]
fn a_variable_that_is_set_before_a_settle_stays_on_latest_and_never_reaches_the_alias() {
    let stack = with_hotswapped_memory("edited-variable");
    let caller = stack.caller("Api");
    stack.edit_variables("Api", &[("APP_DEBUG", "on")]);
    assert_eq!(stack.ok("settle", &[])["settled"], true);

    stack.await_rest();
    assert_eq!(caller.saw("env"), [json!({})]);
    assert_eq!(stack.call("Api")["env"], json!({"APP_DEBUG": "on"}));
}

#[test]
fn a_new_memory_size_is_published_with_the_releases_code_and_not_with_an_edit() {
    let function = standalone("edited-standalone");
    function.edit_code("", "by-hand");
    assert_new_memory_keeps_the_code(&function);
}

#[test]
fn a_new_memory_size_is_not_published_with_the_code_that_a_failed_undo_left() {
    let function = standalone("failed-undo");
    let refusal = json!({"kind": "error", "status": 400, "code": "InvalidParameterValueException", "message": "not today"});
    function.fault("UpdateAlias", "", Some(1), refusal.clone());
    let undo = json!({"operation": "UpdateFunctionCode", "resource": "failed-undo"});
    function.deployer.cloud.add_fault(json!({"match": undo, "skip": 1, "effect": refusal}));
    function.upload("code.zip", package("b")).ends(NeedsAttention, "rollback_failed");
    assert_eq!(function.call("")["build"], "b");
    assert_new_memory_keeps_the_code(&function);
}

#[test]
fn a_hotswap_publishes_the_templates_code_and_not_an_edit() {
    assert_new_version_has_the_templates_code("edit-then-hotswap", "hotswap", |template| template);
}

#[test]
fn a_change_set_publishes_the_templates_code_and_not_an_edit() {
    assert_new_version_has_the_templates_code("edit-then-change-set", "change_set", with_queue);
}

#[test]
fn the_live_code_dropped_again_brings_back_an_alias_that_was_moved_by_hand() {
    let stack = Deployer::shared().stack("moved-alias");
    stack.create(&stack.app(&["Api"], "a"));
    stack.drop_code("Api", "b").succeeds_by("hotswap");
    stack.move_alias("Api", "1");

    let caller = stack.caller("Api");
    let report = stack.drop_code("Api", "b").reaches(Succeeded);
    caller.assert_served(&["a", "b"]);
    assert_eq!(report["route"], "hotswap");
    assert_eq!(stack.ok("drift", &[])["drifted"], json!([]));
}

#[test]
fn the_live_code_dropped_again_brings_back_a_standalone_functions_alias_too() {
    let function = standalone("moved-standalone-alias");
    function.upload("code.zip", package("b")).succeeds_by("hotswap");
    function.move_alias("", "1");

    let caller = function.caller("");
    let report = function.upload("code.zip", package("b")).reaches(Succeeded);
    caller.assert_served(&["a", "b"]);
    assert_eq!(report["route"], "hotswap");
}

#[test]
fn the_live_code_dropped_again_replaces_a_pins_purged_object_so_that_the_stack_settles() {
    let stack = Deployer::shared().stack("purged-pin");
    stack.create(&stack.app(&["Api"], "a"));
    let pinned = stack.drop_code("Api", "b");
    pinned.succeeds_by("hotswap");
    let caller = stack.caller("Api");
    let object = ObjectRef {
        bucket: stack.bucket().to_owned(),
        key: format!("{}/code/Api.zip", stack.target),
        version: Some(pinned.version),
    };
    block_on(Objects::delete(&stack.deployer.cloud.aws, &object)).unwrap();

    stack.drop_code("Api", "b").reaches(Succeeded);
    assert_eq!(stack.ok("settle", &[])["settled"], true);
    caller.assert_served(&["b"]);
}

#[test]
fn a_failed_stack_update_does_not_make_an_edit_of_inline_code_the_releases() {
    let stack = Deployer::shared().stack("edited-inline");
    let app = aliased(&["Api"], &json!({"ZipFile": source("a")}), "a");
    stack.create(&app);
    stack.edit_code("Api", "by-hand");
    let caller = stack.caller("Api");
    stack.drop_template(&with_failure(app.clone())).ends(RolledBack, "stack_failed");
    stack.drop_template(&with_memory(app, "Api", 256)).succeeds_by("hotswap");
    caller.assert_served(&["a"]);
}

#[test]
fn a_variable_that_was_set_aside_for_a_failed_settle_outlasts_the_next_one() {
    let stack = with_hotswapped_memory("aside-twice");
    stack.edit_variables("Api", &[("APP_DEBUG", "on")]);
    let refusal =
        json!({"kind": "error", "status": 400, "code": "ValidationError", "message": "not today"});
    stack.fault("ExecuteChangeSet", "", Some(1), refusal);
    stack.fails("settle", &[]);
    stack.drop_code("Api", "b").succeeds_by("hotswap");
    assert_eq!(stack.ok("settle", &[])["settled"], true);
    stack.await_rest();
    assert_eq!(stack.call("Api")["env"], json!({"APP_DEBUG": "on"}));
}

#[test]
fn an_edit_that_another_tool_has_published_is_drift_and_a_repair_takes_it_off_the_alias() {
    let stack = Deployer::shared().stack("frozen-edit");
    let app = stack.app(&["Api"], "a");
    assert_eq!(stack.deploy_elsewhere(&app, &[]), "CREATE_COMPLETE");
    stack.ok("import", &[]);
    stack.edit_code("Api", "by-hand");
    let caller = stack.caller("Api");
    assert_eq!(stack.deploy_elsewhere(&with_memory(app, "Api", 256), &[]), "UPDATE_COMPLETE");
    stack.await_rest();
    assert_eq!(stack.serves("Api"), "by-hand");
    assert_eq!(stack.fails("drift", &[])["drifted"][1]["logical_id"], "ApiAlias");

    stack.ok("drift", &["--repair"]);
    caller.assert_served(&["a", "by-hand", "a"]);
    assert_eq!(stack.call("Api:live")["memory"], 256);
    assert_eq!(stack.ok("drift", &[])["drifted"], json!([]));
}

#[test]
fn an_edit_of_code_that_cannot_be_put_back_stops_both_routes() {
    let stack = Deployer::shared().stack("irreplaceable");
    let app = stack.app(&["Api"], "a");
    assert_eq!(stack.deploy_elsewhere(&app, &[]), "CREATE_COMPLETE");
    // After this, the key does not hold what runs, and hotdrop has no copy of that.
    let key = format!("{}/artifacts/a.zip", stack.target);
    let object = ObjectRef { bucket: stack.bucket().to_owned(), key, version: None };
    block_on(Objects::delete(&stack.deployer.cloud.aws, &object)).unwrap();
    stack.ok("import", &[]);
    stack.edit_code("Api", "by-hand");

    let caller = stack.caller("Api");
    let more_memory = with_memory(app, "Api", 256);
    stack.drop_template(&more_memory).ends(Rejected, "foreign_code");
    stack.drop_template(&with_queue(more_memory)).ends(Failed, "foreign_code");
    caller.assert_served(&["a"]);
}

#[test]
fn a_variable_that_a_hotswap_has_published_is_repaired_behind_the_alias_too() {
    let stack = Deployer::shared().stack("published-variable");
    stack.create(&stack.app(&["Api"], "a"));
    stack.edit_variables("Api", &[("APP_DEBUG", "on")]);
    stack.drop_code("Api", "b").succeeds_by("hotswap");
    stack.drop_code("Api", "b").succeeds_by("noop");
    assert_eq!(stack.call("Api:live")["env"], json!({"APP_DEBUG": "on"}));

    stack.ok("drift", &["--repair"]);
    let answer = stack.call("Api:live");
    assert_eq!([&answer["build"], &answer["env"]], [&json!("b"), &json!({})]);
}

#[test]
fn a_drop_that_cannot_bring_back_a_deleted_alias_says_so() {
    let stack = Deployer::shared().stack("deleted-alias");
    let app = stack.app(&["Api"], "a");
    stack.create(&app);
    let lambda = stack.deployer.cloud.aws.lambda();
    block_on(lambda.delete_alias().function_name("deleted-alias-Api").name("live").send()).unwrap();
    let warning = stack.drop_template(&app).succeeds_by("noop")["plan"]["warnings"][0].take();
    assert_eq!(warning["code"], "still_drifted");
    assert_contains(&warning["message"], "ApiAlias");
}
