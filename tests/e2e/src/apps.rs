//! Several stacks as one release.

use hotdrop_protocol::report::State;
use serde_json::{Value, json};

use crate::{
    harness::{
        Deployer, Dropped, Folder, Stack, assert_contains, destructive_changes, template::*,
    },
    projects::{app, bootstrap_cdk},
};

/// Each member with how it has ended, as `stacks/a succeeded`.
fn members_of(report: &Value) -> Vec<String> {
    let line = |it: &Value| format!("{} {}", it["target"], it["state"]).replace('"', "");
    report["members"].as_array().unwrap().iter().map(line).collect()
}

#[test]
fn a_cdk_app_of_three_stacks_goes_live_whole_or_not_at_all() {
    let deployer = Deployer::shared();
    bootstrap_cdk(deployer);
    let trio = deployer.app("trio");
    let stacks = ["trio-data", "trio-api", "trio-web"].map(|name| deployer.stack(name));
    let serving = || stacks.each_ref().map(|stack| stack.serves("Handler"));
    let (first, second) = (app("cdk/out-trio-a"), app("cdk/out-trio-b"));
    trio.set_policy(json!({"members": ["trio-data", "trio-api", "trio-web"]}));
    let uploader = trio.member("uploader");
    let created = uploader.ok(&["push", &first, "--app", "trio", "--meta", "commit=first"]);
    assert_eq!(
        (&created["target"], &created["route"]),
        (&json!("apps/trio"), &json!("change_set"))
    );

    let plan = trio.member("viewer").ok(&["plan", &second, "--app", "trio"]);
    assert_eq!((&plan["target"], &plan["route"]), (&json!("apps/trio"), &json!("hotswap")));

    stacks[2].set_policy(json!({"probes": {"Handler886CB40B": {"expect": {"build": "a"}}}}));
    let mark = deployer.cloud.mark();
    let failed = uploader.run(&["push", &second, "--app", "trio"]);
    assert_eq!(failed.code, 1, "{}", failed.stderr);
    assert_contains(&failed.stderr, "error: stacks/trio-web: ");
    let report = &trio.status()["recent"][0];
    assert_eq!(
        (&report["state"], &report["error"]["code"]),
        (&json!("rolled_back"), &json!("member_failed"))
    );
    assert_eq!(
        members_of(report),
        stacks.each_ref().map(|it| format!("{} rolled_back", it.target))
    );
    for stack in &stacks {
        let writes = stack.writes_since(mark);
        assert!(writes.contains(&"UpdateFunctionCode".to_owned()), "{writes:?}");
        assert!(!writes.contains(&"UpdateAlias".to_owned()), "{writes:?}");
        assert_eq!(stack.call("Handler")["build"], "a");
    }

    // The caller goes away, and the deployer drives the release to its end.
    stacks[2].set_policy(json!({"probes": {}}));
    uploader.ok(&["push", &second, "--app", "trio", "--no-wait"]);
    trio.status_when("the release", |status| status["state"] == "succeeded");
    assert_eq!(serving(), ["b"; 3]);
    let status = trio.ok("status", &[]);
    assert_eq!(
        (&status["members"][2]["after"], &status["settled"]),
        (&json!(["stacks/trio-api"]), &json!(false))
    );
    assert_contains(&deployer.ok(&["status"])["apps"], "apps/trio");

    let operator = trio.member("operator");
    assert_contains(
        &operator.ok(&["rollback", "apps/trio", "--dry-run"])["changes"],
        "stacks/trio-web/Handler",
    );
    assert_eq!(operator.ok(&["rollback", "apps/trio"])["release_meta"]["commit"], "first");
    assert_eq!(serving(), ["a"; 3]);
    assert_eq!(trio.ok("history", &[])["deployments"].as_array().unwrap().len(), 4);
    assert_contains(&trio.fails("destroy", &["--yes"])["error"]["message"], "is an app");
}

/// Drops an `app.yaml` by hand, in which each stack comes after the one before it.
fn drop_chain<'a>(app: &'a Stack<'a>, label: &str, members: &[(&Stack, Value)]) -> Dropped<'a> {
    let key = format!("artifacts/{}/{label}/template.json", app.target);
    let (mut text, mut before) = ("members:\n".to_owned(), "");
    for (stack, template) in members {
        stack.upload(&key, template.to_string());
        text += &format!("  - {{target: {}, release: {key}, after: [{before}]}}\n", stack.name);
        before = &stack.name;
    }
    app.upload("app.yaml", text)
}

#[test]
fn a_member_that_went_by_change_set_is_taken_back_and_keeps_its_table_until_approval() {
    let deployer = Deployer::shared();
    let (pair, first, last) =
        (deployer.app("pair"), deployer.stack("pair-first"), deployer.stack("pair-last"));
    last.probe("Api");
    let both = [&first, &last].map(|stack| (stack, stack.app(&["Api"], "a")));
    drop_chain(&pair, "a", &both).succeeds_by("change_set");

    let with_table = with_resource(first.app(&["Api"], "b"), "Orders", table("pair-orders"));
    let caller = last.caller("Api");
    let dropped =
        drop_chain(&pair, "b", &[(&first, with_table), (&last, last.app(&["Api"], "broken"))]);
    let waiting = dropped.reaches(State::AwaitingApproval);
    assert_eq!(
        members_of(&waiting),
        ["stacks/pair-first awaiting_approval", "stacks/pair-last rolled_back"]
    );
    assert_eq!(destructive_changes(&waiting), ["stacks/pair-first/Orders"]);
    assert_eq!((first.serves("Api"), first.has_resource("Orders")), (json!("a"), true));

    let [id, plan] = ["deployment", "plan_id"].map(|field| waiting[field].as_str().unwrap());
    let own = last.drop_code("Api", "c");
    assert_eq!(own.reaches(State::Queued)["waiting_for"], "the release of apps/pair");
    assert_eq!(
        pair.fails("approve", &[id, "--plan", "older"])["error"]["code"],
        "not_awaiting_approval"
    );
    assert_contains(
        &deployer.run(&["status", "apps/pair"]).stdout,
        &format!("approve apps/pair {id} --plan {plan}"),
    );
    assert_eq!(pair.fails("approve", &[id, "--plan", plan])["state"], "rolled_back");
    assert!(!first.has_resource("Orders"));
    own.succeeds_by("hotswap");
    caller.assert_served(&["a", "c"]);
}

#[test]
fn an_apps_file_can_rule_out_a_change_set_for_its_members() {
    let deployer = Deployer::shared();
    let (app, member) = (deployer.app("limited"), deployer.stack("limited-member"));
    let key = "artifacts/apps/limited/1/template.json";
    member.upload(key, with_queue(json!({})).to_string());
    let file = json!({"members": [{"target": member.target, "release": key}]});
    let report = app.upload_as_hotswap_only("app.json", file).reaches(State::RolledBack);
    assert_eq!(report["members"][0]["error"]["code"], "needs_change_set", "{report:#}");
    assert!(member.describe().is_none());
}

#[test]
fn an_apps_uploader_reaches_only_its_members() {
    let deployer = Deployer::shared();
    let (app, other) = (deployer.app("reach"), deployer.stack("reach-other"));
    other.upload("artifacts/old/template.json", with_queue(json!({})).to_string());
    let naming = |key: &str| format!("members: [{{target: reach-other, release: {key}}}]");
    let refusal = |text: String, code| app.upload("app.yaml", text).ends(State::Rejected, code);

    assert_contains(
        &refusal(naming("artifacts/old/template.json"), "not_a_member"),
        "lists no `members`",
    );
    refusal(naming("artifacts/apps/reach/none/template.json"), "missing_object");
    assert_contains(&refusal("members: [{target: a}]".to_owned(), "invalid_app"), "release");
    assert_eq!(app.fails("access", &["--as", "uploader"])["error"]["code"], "not_a_member");

    app.set_policy(json!({"members": ["reach-own"]}));
    drop_chain(&app, "a", &[(&other, with_queue(json!({})))]).ends(State::Rejected, "not_a_member");
    let folder = Folder::new();
    let template = folder.write("template.json", &with_queue(json!({})));
    let denied = app.member("uploader").run(&[
        "push",
        &template,
        "--target",
        "reach-other",
        "--app",
        "reach",
    ]);
    assert_contains(&denied.stderr, "list stacks/reach-other in the policy's `members`");
    assert!(other.describe().is_none());
}
