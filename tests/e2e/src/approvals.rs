//! What a team is told and asked: where a release came from, what waits, and what is no news.

use hotdrop_protocol::report::State::AwaitingApproval;
use serde_json::{Value, json};

use crate::harness::{
    CTRL_C, Deployer, Folder, Terminal, assert_contains, block_on, eventually, template::*,
};

#[test]
fn meta_stays_text_is_bounded_and_changes_no_route() {
    let (deployer, folder) = (Deployer::shared(), Folder::new());
    let stack = deployer.stack("meta");
    let file = folder.write("template.json", &stack.app(&["Api"], "a"));
    let push = ["push", &file, "--target", "meta", "--meta"];
    let odd = "Größe \u{1b}[31m\nerror: `$(x)`";
    assert_eq!(
        deployer.ok(&[&push[..], &[&format!("Note={odd}")]].concat())["meta"],
        json!({"Note": odd})
    );
    for command in ["status", "history"] {
        assert_contains(
            &deployer.run(&[command, "meta"]).stdout,
            r#"Note "Größe \u{1b}[31m\nerror:"#,
        );
    }
    let again = deployer.ok(&[&push[..], &["commit=abc"]].concat());
    assert_eq!(
        (&again["route"], &again["release_meta"]),
        (&json!("noop"), &json!({"commit": "abc"}))
    );
    let long = format!("note={}", "x".repeat(300));
    assert_eq!(deployer.fails(&[&push[..], &[&long]].concat())["error"]["code"], "usage");

    // A plain upload, with a value as S3 gives one that is not ASCII.
    let put =
        deployer.cloud.aws.s3().put_object().bucket(stack.bucket()).key("stacks/meta/code/Api.zip");
    let put = put
        .metadata("commit", "def")
        .metadata("note", "=?UTF-8?B?w6k=?=")
        .metadata("long", "y".repeat(900));
    block_on(put.body(package("b").into()).send()).unwrap();
    let status =
        stack.status_when("the code drop", |status| status["release_meta"]["commit"] == "def");
    assert_eq!(status["meta"], json!({"commit": "def", "note": "é", "long": "y".repeat(256)}));

    stack.ok("settle", &[]);
    assert_eq!(
        stack.deploy_elsewhere(&with_queue(stack.app(&["Api"], "c")), &[]),
        "UPDATE_COMPLETE"
    );
    let external = eventually("the other tool's update", || {
        let newest = stack.ok("history", &[])["deployments"][0].take();
        if newest["cause"] == "external" { Ok(newest) } else { Err(newest.to_string()) }
    });
    let status = stack.ok("status", &[]);
    assert_eq!((&external["release"], &status["release_meta"]), (&status["release"], &json!({})));
}

#[test]
fn a_rollback_and_its_dry_run_warn_of_an_older_secret() {
    let (deployer, folder) = (Deployer::shared(), Folder::new());
    let stack = deployer.stack("rotated");
    let variables = json!({"Variables": {"APP_TOKEN": {"Ref": "Token"}}});
    let mut template = with_property(
        json!({"Resources": {"Api": function("Api", &stack.code("a"))}}),
        "Api",
        "Environment",
        variables,
    );
    template["Parameters"] = json!({"Token": {"Type": "String", "NoEcho": true}});
    let file = folder.write("template.json", &template);
    for token in ["Token=old-secret", "Token=new-secret"] {
        deployer.ok(&["push", &file, "--target", "rotated", "--parameter", token]);
    }
    let planned = stack.ok("rollback", &["--dry-run"]);
    assert_eq!(planned["route"], "hotswap");
    assert_contains(&planned["warnings"], "older_secret");
    assert_eq!(stack.call("Api")["env"]["APP_TOKEN"], "new-secret");
    let rolled_back = deployer.run(&["rollback", "rotated"]).stderr;
    assert_contains(&rolled_back, "gives the secret parameter Token the value that it had");
    assert!(!format!("{planned}{rolled_back}").contains("-secret"));
}

#[test]
fn a_stateless_type_needs_no_approval_and_a_freeze_holds_one() {
    let (deployer, folder) = (Deployer::shared(), Folder::new());
    let stack = deployer.stack("stateless");
    let app = stack.app(&["Api"], "a");
    stack.create(&with_queue(app.clone()));
    let plan = ["plan", &folder.write("template.json", &app), "--target", "stateless"];
    assert_eq!(deployer.ok(&plan)["approval_reasons"], json!(["it may lose the data of Queue"]));
    let id = stack.drop_template(&app).reaches(AwaitingApproval)["deployment"].take();
    stack.ok("freeze", &["--reason", "an audit"]);
    assert_eq!(stack.fails("approve", &[id.as_str().unwrap()])["error"]["code"], "frozen");
    stack.ok("reject", &[id.as_str().unwrap()]);
    stack.ok("unfreeze", &[]);

    stack.set_policy(json!({"stateless_types": ["AWS::SQS::*"]}));
    assert_eq!(deployer.ok(&plan)["needs_approval"], false);
    stack.drop_template(&app).succeeds_by("change_set");
}

#[test]
fn ignored_drift_is_neither_reported_nor_repaired() {
    let stack = Deployer::shared().stack("ignored");
    let variables = json!({"Variables": {"APP_MODE": "ours"}});
    stack.create(&with_property(stack.app(&["Api"], "a"), "Api", "Environment", variables));
    stack.edit_variables("Api", &[("APP_MODE", "theirs")]);
    stack.edit_code("Api", "edited");
    assert_eq!(
        stack.fails("drift", &[])["drifted"][0]["properties"],
        json!(["Code", "Environment"])
    );
    stack.set_policy(json!({"drift_ignore": ["AWS::Lambda::Function.Environment"]}));
    assert_eq!(stack.ok("drift", &["--repair"])["drifted"][0]["properties"], json!(["Code"]));
    let answer = stack.call("Api");
    assert_eq!((&answer["build"], &answer["env"]["APP_MODE"]), (&json!("a"), &json!("theirs")));
    assert_eq!(stack.ok("drift", &[])["drifted"], json!([]));
}

#[test]
fn status_fits_a_terminal_and_logs_follow_one_function_of_a_shared_group() {
    let deployer = Deployer::shared();
    let stack = deployer.stack("narrow-terminal");
    let chatty =
        json!({"ZipFile": "def handler(event, context):\n    print('heard', event['word'])\n"});
    let mut template = json!({"Resources": {"Api": function("Api", &chatty), "Worker": function("Worker", &chatty)}});
    for id in ["Api", "Worker"] {
        template =
            with_property(template, id, "LoggingConfig", json!({"LogGroup": "/shared/narrow"}));
    }
    for index in 0..20 {
        let topic = json!({"Type": "AWS::SNS::Topic"});
        template = with_resource(
            template,
            &format!("AVeryLongConstructPathAsTheCdkWritesIt{index}C0FFEE42"),
            topic,
        );
    }
    stack.create(&template);
    let (code, shown) =
        Terminal::of_size(&deployer.command(&["status", &stack.name]), 24, 80).end();
    let lines: Vec<_> = shown.lines().map(console::measure_text_width).collect();
    assert!(code == 0 && lines.len() < 24 && lines.iter().all(|width| *width <= 80), "{shown}");
    for part in ["is live", "Worker", "more resources; `--all`"] {
        assert_contains(&shown, part);
    }

    let say = |id: &str, word: &str| {
        deployer.cloud.invoke(&stack.function_name(id), &json!({"word": word})).unwrap()
    };
    say("Api", "first");
    let following = Terminal::open(&deployer.command(&["logs", &stack.name, "Api", "--follow"]))
        .type_after("heard first", "");
    say("Worker", "other");
    say("Api", "second");
    let (code, shown) = following.type_after("heard second", CTRL_C).end();
    assert!(
        code == 130 && shown.matches("heard first").count() == 1 && !shown.contains("other"),
        "{shown}"
    );
    let events = stack.ok("logs", &[])["events"].take();
    let writer = |event: &&Value| event["message"] == "heard other";
    assert_eq!(events.as_array().unwrap().iter().find(writer).unwrap()["logical_id"], "Worker");
}

#[test]
fn a_policy_error_keeps_its_example_whole() {
    let (deployer, folder) = (Deployer::shared(), Folder::new());
    let file = folder.write("policy.json", &json!({"defaults": {"stateless_types": ["LogGroup"]}}));
    assert_contains(&deployer.run(&["config", "apply", &file]).stderr, "`AWS::Logs::LogGroup`");
}
