//! Operators hear what happens, secrets stay unseen, and what piles up is cleared away.

use hotdrop_cloud::objects::{Condition, Objects};
use hotdrop_protocol::{release::ObjectRef, report::State::*};
use serde_json::{Value, json};

use crate::harness::{Deployer, Folder, Stack, block_on, template::*, until};

#[test]
fn each_change_of_state_is_an_event_and_each_outcome_a_metric() {
    let stack = Deployer::shared().stack("observed");
    stack.create(&stack.app(&["Api"], "a"));
    stack.set_policy(json!({"probes": {"Api": {}}}));
    let cloud = &stack.deployer.cloud;
    let broken = stack.drop_code("Api", "broken").reaches(RolledBack)["deployment"].take();
    let good = stack.drop_code("Api", "b").reaches(Succeeded)["deployment"].take();
    until("the events", || {
        let details = cloud.events().into_iter().map(|mut event| event["detail"].take());
        let ours = details
            .filter(|detail| detail["target"] == stack.target && detail["deployment"] == broken);
        let states =
            ours.map(|mut detail| detail["state"].take()).filter(|state| state != "queued");
        states.eq(["applying", "verifying", "rolling_back", "rolled_back"])
    });
    until("the metrics", || {
        let lines = cloud
            .logs()
            .into_iter()
            .filter_map(|line| serde_json::from_str::<serde_json::Value>(&line).ok());
        let ours = lines.filter(|line| {
            line["deployment"] == good
                && line["target"] == stack.target
                && line["Route"] == "hotswap"
        });
        let names =
            ours.map(|mut line| line["_aws"]["CloudWatchMetrics"][0]["Metrics"][0]["Name"].take());
        names.eq(["Deployments", "DropToLive"])
    });
}

#[test]
fn a_planted_secret_is_in_no_log_event_plan_status_or_output() {
    let stack = Deployer::shared().stack("secrets");
    let (deployer, folder) = (stack.deployer, Folder::new());
    let template = |literal: &str| {
        let variables = json!({"Variables": {"TOKEN": {"Ref": "Token"}, "LITERAL": literal}});
        let mut template = with_property(stack.app(&["Api"], "a"), "Api", "Environment", variables);
        template["Parameters"] = json!({"Token": {"Type": "String", "NoEcho": true}});
        template["Outputs"] = json!({"Url": {"Value": {"Fn::Sub": "db://${Token}@host"}}});
        template
    };
    let (a, b) = (
        folder.write("a.json", &template("planted-literal-1")),
        folder.write("b.json", &template("planted-literal-2")),
    );
    let mut seen = String::new();
    let mut run = |arguments: &[&str]| {
        for format in [&[][..], &["--json"]] {
            let ran = deployer.run(&[arguments, format].concat());
            seen += &format!("{}{}", ran.stdout, ran.stderr);
        }
    };
    run(&["push", &a, "--target", "secrets", "--parameter", "Token=planted-token-1"]);
    run(&["plan", &b, "--target", "secrets", "--parameter", "Token=planted-token-2"]);
    run(&[
        "diff",
        &a,
        &b,
        "--parameter",
        "Token=planted-token-2",
        "--old-parameter",
        "Token=planted-token-1",
    ]);
    let message = "bad values planted-literal-2 and planted-token-1";
    let quoting = json!({"kind": "error", "status": 400, "code": "InvalidParameterValueException", "message": message});
    stack.fault("UpdateFunctionConfiguration", "Api", Some(1), quoting);
    run(&["push", &b, "--target", "secrets"]);
    stack.edit_variables("Api", &[("TOKEN", "planted-by-hand")]);
    for command in ["drift", "outputs", "status", "history"] {
        run(&[command, "secrets"]);
    }
    seen += &format!("{}{:?}{:?}", stack.status(), deployer.cloud.logs(), deployer.cloud.events());
    for shown in ["bad values **** and ****", "db://****@host", "Api: Environment"] {
        assert!(seen.contains(shown), "{shown:?} was never reached");
    }
    let leaks: Vec<_> = seen
        .match_indices("planted-")
        .map(|(at, _)| seen.get(at.saturating_sub(200)..at + 20))
        .collect();
    assert!(leaks.is_empty(), "{leaks:#?}");
}

/// Stands in for the ten minutes for which an unused version is kept.
fn backdate_retired_versions(stack: &Stack) {
    let aws = &stack.deployer.cloud.aws;
    let object = ObjectRef {
        bucket: stack.deployer.output("StateBucket").to_owned(),
        key: format!("targets/{}/state.json", stack.target),
        version: None,
    };
    let stored = block_on(Objects::get(aws, &object, 1 << 24)).unwrap().unwrap();
    let mut document: Value = serde_json::from_slice(&stored.body).unwrap();
    let retired = document.pointer_mut("/content/state/record/retired");
    for retired in retired.and_then(Value::as_array_mut).into_iter().flatten() {
        retired["since"] = "2020-01-01T00:00:00Z".into();
    }
    // If the deployer has written meanwhile, the caller tries again.
    let unchanged = Condition::Matches(&stored.info.etag);
    block_on(aws.put(&object.bucket, &object.key, document.to_string().into(), unchanged)).ok();
}

#[test]
fn clean_up_spares_what_an_alias_a_kept_release_or_the_stack_needs() {
    let stack = Deployer::shared().stack("pruned");
    stack.set_policy(json!({"keep_versions": 2}));
    stack.create(&stack.app(&["Api"], "a"));
    let settled = stack.drop_code("Api", "b");
    settled.reaches(Succeeded);
    stack.ok("settle", &[]);
    let aws = &stack.deployer.cloud.aws;
    let mut drops = vec![settled.version];
    let mut versions = Vec::new();
    for build in ["c", "d", "e", "f", "g"] {
        let dropped = stack.drop_code("Api", build);
        dropped.reaches(Succeeded);
        drops.push(dropped.version);
        versions.push(stack.function("Api:live").version);
        if build == "c" {
            let alias = aws.lambda().create_alias().function_name("pruned-Api").name("theirs");
            block_on(alias.function_version(&versions[0]).send()).unwrap();
        }
        if build == "e" {
            let message = "Lambda was unable to delete it because it is a replicated function";
            let refusal = json!({"kind": "error", "status": 400, "code": "InvalidParameterValueException", "message": message});
            stack.fault("DeleteFunction", "Api", Some(1), refusal);
        }
    }
    stack.await_rest();
    let left = stack.versions("Api");
    assert!(versions.iter().all(|version| left.contains(version)), "only {left:?} are left");
    // CloudFormation's own, the aliased one, and the newest two.
    until("the versions to be pruned", || {
        backdate_retired_versions(&stack);
        stack.await_rest();
        stack.versions("Api") == ["4", &versions[0], &versions[3], &versions[4]]
    });
    until("the code to be pruned", || {
        let left = block_on(aws.list_versions(stack.bucket(), "stacks/pruned/code/")).unwrap();
        left.iter().map(|entry| &entry.version).eq([&drops[5], &drops[4], &drops[0]])
    });
    stack.ok("rollback", &[]);
    assert_eq!(stack.serves("Api"), "f");
}
