//! The `hotdrop` command, and the same operations by a manual invoke.

use std::{fs, process::Command};

use serde_json::{Value, json};

use crate::harness::{
    CTRL_C, Deployer, Folder, PACKAGE, Terminal, assert_contains, built, in_project, run,
    template::*,
};

fn fields(document: &Value, names: &[&str]) -> bool {
    names.iter().all(|name| document.get(name).is_some())
}

/// Whether any escape sets a colour or a weight, as against moving the cursor.
fn is_coloured(text: &str) -> bool {
    let ends_in_m = |escape: &str| {
        escape.trim_start_matches(|c: char| c.is_ascii_digit() || c == ';').starts_with('m')
    };
    text.split("\x1b[").skip(1).any(ends_in_m)
}

/// A template with local code, which `push` has to upload.
fn project(folder: &Folder, build: &str) -> String {
    folder.write("src/index.py", &source(build));
    folder.write("t.json", &json!({"Resources": {"Api": function("Api", &json!("src"))}}))
}

#[test]
fn push_shows_a_bar_and_colours_in_a_terminal_and_timed_lines_without_one() {
    let stack = Deployer::shared().stack("progress");
    let (deployer, folder) = (stack.deployer, Folder::new());
    let push =
        |build| deployer.command(&["push", &project(&folder, build), "--target", "progress"]);
    let slow_upload = json!({
        "match": {"operation": "PutObject", "resource": "*/stacks/progress/artifacts/*"},
        "effect": {"kind": "delay", "seconds": 1},
    });
    deployer.cloud.add_fault(slow_upload);
    let (code, shown) = Terminal::open(&push("a")).end();
    assert_eq!(code, 0, "{shown}");
    for part in ["stacks/progress: uploading", "█", "\x1b[32msucceeded"] {
        assert_contains(&shown, part);
    }

    let (code, shown) = Terminal::open(push("b").env("NO_COLOR", "1")).end();
    assert!(code == 0 && !is_coloured(&shown), "{shown:?}");

    let piped = run(&mut push("c"));
    assert!(!piped.stderr.contains(['\x1b', '\r']), "{:?}", piped.stderr);
    let steps = piped.stderr.lines().filter_map(|line| line.split_once("s  stacks/progress: "));
    let (times, steps): (Vec<f64>, Vec<_>) =
        steps.map(|(time, step)| (time.trim().parse::<f64>().unwrap(), step)).unzip();
    assert!(times.is_sorted(), "one clock for all steps: {}", piped.stderr);
    assert!(steps[0].starts_with("uploaded 1 of 1 artifacts"), "{steps:?}");
    assert_eq!(
        (steps[1], steps[steps.len() - 1]),
        ("dropped template.json", "succeeded (hotswap)")
    );

    let history = deployer.run(&["history", "progress"]).stdout;
    let entries: Vec<_> = history.lines().filter(|line| line.starts_with('●')).collect();
    assert_eq!(entries.len(), 3, "{history}");
    assert_contains(&entries[0], "succeeded (hotswap) in ");
    assert_contains(&entries[2], "succeeded (change set) in ");
}

#[test]
fn ctrl_c_says_that_the_deployment_goes_on_and_it_does() {
    let stack = Deployer::shared().stack("interrupted");
    let folder = Folder::new();
    stack.fault("ExecuteChangeSet", "", Some(1), json!({"kind": "slow_stack", "seconds": 5}));
    let push = stack.deployer.command(&["push", &project(&folder, "a"), "--target", "interrupted"]);
    let (code, shown) = Terminal::open(&push).type_after("waiting for the deployer", CTRL_C).end();
    assert_eq!(code, 130, "{shown}");
    assert_contains(&shown, "the deployment continues in your account");
    assert_contains(&shown, "`hotdrop status stacks/interrupted`");
    stack.status_when("it to go live", |status| status["state"] == "succeeded");
}

#[test]
fn deleting_the_state_asks_a_person_and_no_script() {
    let deployer = Deployer::on_own_cloud(&[]);
    let uninstall = || deployer.command(&["uninstall", "--delete-state"]);
    for (keys, expected) in [("\n", 1), ("no\n", 1), (CTRL_C, 130)] {
        let (code, shown) = Terminal::open(&uninstall()).type_after("[y/N]", keys).end();
        assert_eq!(code, expected, "{shown}");
        assert_contains(&shown, deployer.output("StateBucket"));
    }
    deployer.ok(&["status"]);
    let (code, shown) = Terminal::open(&uninstall()).type_after("[y/N]", "y\n").end();
    assert_eq!(code, 0, "{shown}");

    let reinstall = || deployer.ok(&["install", "--package", PACKAGE.to_str().unwrap()]);
    reinstall();
    assert_eq!(Terminal::open(uninstall().arg("--yes")).end().0, 0);
    reinstall();
    assert_contains(&run(&mut uninstall()).stdout, "its state deleted");
}

#[test]
fn a_refusal_has_a_hint_that_names_the_target() {
    let stack = Deployer::shared().stack("hinted");
    stack.create(&stack.app(&["Api"], "a"));
    for (arguments, hint) in [
        (&["rollback", "hinted", "--to", "0123456789ab"][..], "`hotdrop history stacks/hinted`"),
        (&["unpin", "hinted", "Api"], "`hotdrop status stacks/hinted`"),
        (&["cancel", "hinted"], "`hotdrop status stacks/hinted`"),
        (&["destroy", "hinted"], "`hotdrop status stacks/hinted`"),
        (&["status", "never-made"], "`hotdrop status`"),
        (&["diff", "absent.yaml", "absent.yaml"], "check the path"),
    ] {
        let ran = stack.deployer.run(&[arguments, &["--json"]].concat());
        assert_contains(&ran.json()["error"]["hint"], hint);
        assert_contains(&ran.stderr, &format!("\n hint: {hint}"));
    }
}

#[test]
fn bash_completes_commands_and_options() {
    let script = run(Command::new(built("hotdrop")).args(["completions", "bash"])).stdout;
    let document = run(Command::new(built("hotdrop")).args(["completions", "bash", "--json"]));
    let document: Value = serde_json::from_str(&document.stdout).unwrap();
    assert_eq!(document["script"].as_str().unwrap().trim_end(), script.trim_end());
    let script = format!(
        "{script}
        COMP_WORDS=(hotdrop roll) COMP_CWORD=1; _hotdrop hotdrop roll hotdrop; echo $COMPREPLY
        COMP_WORDS=(hotdrop push --no) COMP_CWORD=2; _hotdrop hotdrop --no push; echo $COMPREPLY"
    );
    let folder = Folder::new();
    let completed = run(Command::new("bash").arg(folder.write("complete.sh", &script)));
    assert_eq!(completed.stdout, "rollback\n--no-wait\n", "{}", completed.stderr);
}

#[test]
fn plan_push_status_and_history_give_the_documents_of_the_contract() {
    let stack = Deployer::shared().stack("command");
    let (deployer, folder) = (stack.deployer, Folder::new());
    let a = folder.write("a.json", &stack.app(&["Api"], "a"));
    let b_template = stack.app(&["Api"], "b");
    let b = folder.write("b.json", &b_template);
    assert_eq!(deployer.ok(&["plan", &a, "--target", "command"])["route"], "change_set");
    assert!(stack.describe().is_none());
    assert_eq!(deployer.ok(&["push", &a, "--target", "command"])["state"], "succeeded");

    let mark = deployer.cloud.mark();
    let plan = deployer.ok(&["plan", &b, "--target", "stacks/command"]);
    assert_eq!(plan["route"], "hotswap");
    assert!(fields(
        &plan["changes"][0],
        &["logical_id", "type", "action", "properties", "hotswappable", "reason"]
    ));
    assert_eq!(
        deployer.ask(&json!({"command": "plan", "target": "command", "template": b_template}))["route"],
        "hotswap"
    );
    assert!(stack.writes_since(mark).is_empty());

    let pushed = deployer.run(&["push", &b, "--target", "command"]);
    assert_eq!(pushed.code, 0);
    assert_contains(&pushed.stderr, "succeeded (hotswap)");
    assert!(!pushed.stderr.contains('\x1b'), "no terminal, so no escapes");
    assert_eq!(stack.serves("Api"), "b");

    let status = stack.ok("status", &[]);
    let contract = [
        "target",
        "release",
        "settled",
        "settle_error",
        "pins",
        "deployment",
        "drops",
        "state",
        "route",
        "error",
    ];
    assert!(fields(&status, &contract), "{status}");
    assert!(fields(&status["drops"][0], &["key", "version_id"]));
    assert_eq!(deployer.ask(&json!({"command": "status", "target": "stacks/command"})), status);
    assert_contains(&status["resources"], "AWS::Lambda::Alias");
    assert_contains(&deployer.ok(&["status"])["targets"], "stacks/command");

    let history = stack.ok("history", &[]);
    let routes: Vec<_> =
        history["deployments"].as_array().unwrap().iter().map(|one| &one["route"]).collect();
    assert_eq!(routes, ["hotswap", "change_set"]);
    assert_eq!(deployer.ask(&json!({"command": "history", "target": "command"})), history);
}

#[test]
fn push_fails_when_its_deployment_does() {
    let stack = Deployer::shared().stack("push-fails");
    let folder = Folder::new();
    let path = folder.write("t.json", &with_failure(stack.app(&["Api"], "a")));
    let status = stack.deployer.fails(&["push", &path, "--target", "push-fails"]);
    assert_eq!(status["state"], "failed");
    assert_contains(&status["error"]["message"], "Doomed");
}

#[test]
fn diff_needs_no_aws_and_exits_zero_whatever_the_route() {
    let folder = Folder::new();
    let mut old = with_property(
        aliased(&["Api"], &json!({"S3Bucket": "b", "S3Key": "a"}), "a"),
        "Api",
        "Timeout",
        json!({"Ref": "Seconds"}),
    );
    old["Parameters"] = json!({"Seconds": {"Type": "Number", "Default": 3}});
    let (same, with_queue) =
        (folder.write("old.json", &old), folder.write("new.json", &with_queue(old)));
    let route = |arguments: &[&str]| {
        let ran = run(Command::new(built("hotdrop"))
            .env_clear()
            .args(["diff", "--json", &same])
            .args(arguments));
        assert_eq!(ran.code, 0, "{}", ran.stderr);
        ran.json()["route"].take()
    };
    assert_eq!(route(&[&same, "--parameter", "Seconds=9"]), "noop");
    assert_eq!(
        route(&[&same, "--parameter", "Seconds=9", "--old-parameter", "Seconds=5"]),
        "hotswap"
    );
    assert_eq!(route(&[&with_queue]), "change_set");
    let mistyped = ["diff", &same, &same, "--old-parameter", "Secnods=5"];
    let ran = run(Command::new(built("hotdrop")).env_clear().args(mistyped));
    assert_contains(&ran.stderr, r#"neither template declares the parameter "Secnods""#);
}

#[test]
fn a_missing_installation_region_or_credential_gets_one_clear_line() {
    let deployer = Deployer::shared();
    let status = || deployer.command(&["status", "--json"]);
    let without_keys = || {
        let mut command = status();
        command.env_remove("AWS_ACCESS_KEY_ID").env_remove("AWS_SECRET_ACCESS_KEY");
        command
    };
    let says = |command: &mut Command, code: &str, advice: &str| {
        let ran = run(command);
        assert_eq!((ran.code, &ran.json()["error"]["code"]), (1, &json!(code)));
        assert_eq!(ran.stderr.lines().count(), 2, "an error and its hint: {}", ran.stderr);
        assert!(ran.stderr.lines().all(|line| line.len() <= 80), "{}", ran.stderr);
        assert_contains(&ran.stderr, advice);
    };
    says(status().args(["--name", "absent"]), "not_installed", "hotdrop install");
    says(status().env_remove("AWS_REGION"), "no_region", "--region");
    says(&mut without_keys(), "no_credentials", "aws sso login");

    let folder = Folder::new();
    let config =
        folder.write("config", &"[default]\nlogin_session = arn:aws:iam::000000000000:user/a\n");
    says(without_keys().env("AWS_CONFIG_FILE", config), "no_credentials", "aws login");

    deployer.cloud.add_fault(json!({
        "match": {"operation": "DescribeStacks", "resource": "expired"},
        "effect": {"kind": "error", "status": 403, "code": "ExpiredToken", "message": "Expired"},
    }));
    says(status().args(["--name", "expired"]), "expired_credentials", "aws sso login");
}

#[test]
fn a_named_profile_outranks_keys_in_the_environment() {
    let (deployer, folder) = (Deployer::shared(), Folder::new());
    let profiles =
        folder.write("keys", &"[named]\naws_access_key_id = test\naws_secret_access_key = test\n");
    let mut status = deployer.command(&["status", "--profile", "named"]);
    status.env("AWS_SHARED_CREDENTIALS_FILE", profiles).env("AWS_ACCESS_KEY_ID", "AKIAUNKNOWN");
    assert_eq!(run(&mut status).code, 0);
    let refusal = deployer.fails(&["status", "--profile", "misspelt"]);
    assert_eq!(refusal["error"]["code"], "no_credentials");
}

#[test]
fn ctrl_c_does_not_wait_for_packaging() {
    let (deployer, folder) = (Deployer::shared(), Folder::new());
    // Reading a pipe that nobody writes to holds the command up as a huge file would.
    let parameters = folder.path("parameters.json");
    assert_eq!(run(Command::new("mkfifo").arg(&parameters)).code, 0);
    let mut push = deployer.command(&["push", &project(&folder, "a"), "--target", "packaging"]);
    push.args(["--parameter-file", &parameters]);
    let (code, shown) = Terminal::open(&push).type_after("packaging 1s", CTRL_C).end();
    assert_eq!(code, 130, "{shown}");
    assert_contains(&shown, "stopped before anything was deployed");
}

#[test]
fn a_policy_is_checked_with_its_line_and_can_be_read_back() {
    let deployer = Deployer::on_own_cloud(&[]);
    let folder = Folder::new();
    let good =
        folder.write("good.yaml", &"targets:\n  - match: stacks/orders-*\n    drift: repair\n");
    let bad = folder.write("bad.yaml", &"defaults:\n  adopt: true\n  stratgy: auto\n");
    deployer.ok(&["config", "apply", &good]);
    let refusal = deployer.fails(&["config", "apply", &bad]);
    assert_contains(&refusal["error"]["message"], "line 3");
    let image =
        |name: &str| folder.write("image.json", &json!({"images": {name: "example/python"}}));
    deployer.fails(&["config", "apply", &image("PYTHON313_RUNTIME")]);
    deployer.fails(&["config", "apply", &folder.write("empty.yaml", &"")]);
    assert_eq!(deployer.ok(&["config", "show", "orders-eu"])["drift"], "repair");
    let shown = deployer.ok(&["config", "show"]);
    assert_eq!(shown["defaults"]["adopt"], false);
    assert_eq!(deployer.ok(&["config", "apply", &folder.write("shown.json", &shown)]), shown);
    deployer.ok(&["config", "apply", &image("PYTHON3_13_RUNTIME")]);
    assert_contains(&deployer.ok(&["runtimes"]), "example/python");
}

#[test]
fn the_published_schemas_are_those_of_this_build() {
    for name in ["function", "policy", "release"] {
        let path = in_project(&format!("docs/schemas/{name}.json"));
        let printed = run(Command::new(built("hotdrop")).args(["config", "schema", name])).stdout;
        assert!(fs::read_to_string(&path).unwrap() == printed, "{name} is stale: run `make docs`");
    }
}
