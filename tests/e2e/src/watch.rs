//! `hotdrop watch`, with a person at the keys and an editor at the files.

use std::{
    fs,
    process::{Command, Stdio},
};

use serde_json::{Value, json};

use crate::{
    harness::{CTRL_C, Deployer, Folder, Stack, Terminal, assert_contains, template::*, until},
    projects::{app, bootstrap_cdk},
};

const QUESTION: &str = "[y/N] ";

fn watch(deployer: &Deployer, folder: &Folder, arguments: &[&str]) -> Terminal {
    let mut command = deployer.command(&[&["watch"], arguments].concat());
    command.current_dir(folder.path("")).env("NO_COLOR", "1").env("PATH", "/usr/bin:/bin");
    Terminal::of_size(&command, 24, 200)
}

fn sam_template(code: &str) -> Value {
    let api = json!({"Type": "AWS::Serverless::Function", "Properties": {
        "FunctionName": {"Fn::Sub": "${AWS::StackName}-Api"}, "AutoPublishAlias": "live",
        "CodeUri": code, "Handler": "index.handler", "Runtime": "python3.12",
    }});
    json!({"Transform": "AWS::Serverless-2016-10-31", "Resources": {"Api": api}})
}

fn logging(build: &str) -> String {
    source(build)
        .replace("    variables =", "    print('said by', BUILD, '\\x1b[2J')\n    variables =")
}

fn last_operation(stack: &Stack) -> String {
    stack.describe().unwrap().stamp
}

fn lines_of(folder: &Folder, name: &str) -> usize {
    fs::read_to_string(folder.path(name)).unwrap_or_default().lines().count()
}

#[test]
fn a_save_goes_live_and_its_log_is_shown_through_broken_saves_and_back() {
    let deployer = Deployer::shared();
    let (stack, folder) = (deployer.stack("watch-loop"), Folder::new());
    stack.probe("Api");
    folder.write("template.json", &sam_template("src"));
    folder.write("src/index.py", &logging("a"));
    let mut screen = watch(deployer, &folder, &["template.json", "--target", "watch-loop"]);
    assert_contains(&screen.read_until(QUESTION), "stacks/watch-loop needs a change set");
    assert!(stack.describe().is_none());
    screen.press("y\n");
    screen.read_until("live in");

    folder.write("src/.index.py.swp", &"an editor's");
    folder.write("src/index.py", &logging("b"));
    screen.read_until("src/index.py → watch-loop: hotswap of Api, live in");
    assert_eq!(stack.serves("Api"), "b");
    screen.read_until("Api said by b");

    folder.write("src/index.py", &logging("broken"));
    screen.read_until("hotswap of Api, rolled back in");
    screen.read_until("this build is broken");
    folder.write("template.json", &"{\"Resources\": ");
    screen.read_until("template.json → not deployed");
    assert_eq!(stack.serves("Api"), "b");

    // The repaired template names a folder that was not watched before.
    folder.write("moved/index.py", &logging("c"));
    folder.write("template.json", &sam_template("moved"));
    screen.read_until("live in");
    assert_eq!(stack.serves("Api"), "c");
    screen.read_until("Api said by c");

    // A question is withdrawn by a newer save, and what was typed ahead does not answer it.
    let before = last_operation(&stack);
    screen.press("y\n");
    folder.write("template.json", &with_queue(sam_template("moved")));
    screen.read_until(QUESTION);
    screen.press("n\n");
    screen.read_until("the next save asks again");
    folder.write("moved/index.py", &logging("d"));
    screen.read_until(QUESTION);
    folder.write("template.json", &sam_template("moved"));
    screen.read_until("hotswap of Api, live in");
    assert_eq!((stack.serves("Api"), last_operation(&stack)), (json!("d"), before));

    folder.write("moved/index.py", &logging("d"));
    screen.read_until("nothing to deploy");
    screen.press(CTRL_C);
    let (code, shown) = screen.end();
    assert_eq!(code, 130);
    assert_contains(&shown, "Stopped watching.");
    assert!(!shown.contains("\x1b[2J") && !shown.contains("Api START"), "{shown}");
}

/// Gives `Api` a new version of a layer, and deletes the version before. A plan then says hotswap,
/// but the deployer finds that no undo could give the function its old layer back.
fn with_replaced_layer(stack: &Stack, template: Value) -> Value {
    let script = "client = boto3.client('lambda', sts.meta.region_name)\n\
        new = client.publish_layer_version(LayerName=sys.argv[1], Content={'ZipFile': b'PK\\5\\6' + bytes(18)})\n\
        if new['Version'] > 1: client.delete_layer_version(LayerName=sys.argv[1], VersionNumber=new['Version'] - 1)\n\
        print(new['LayerVersionArn'], end='')";
    let layer = stack.deployer.cloud.boto3("sts", script, &[&stack.name]);
    with_property(template, "Api", "Layers", json!([layer]))
}

#[test]
fn it_asks_before_a_change_set_that_only_the_live_function_calls_for() {
    let deployer = Deployer::shared();
    let (stack, folder) = (deployer.stack("watch-layer"), Folder::new());
    folder.write("src/index.py", &source("a"));
    folder.write("template.json", &with_replaced_layer(&stack, sam_template("src")));
    let mut screen = watch(deployer, &folder, &["template.json", "--target", "watch-layer"]);
    screen.read_until(QUESTION);
    screen.press("y\n");
    screen.read_until("live in");

    let before = last_operation(&stack);
    folder.write("template.json", &with_replaced_layer(&stack, sam_template("src")));
    assert_contains(&screen.read_until(QUESTION), "has been deleted");
    screen.press("n\n");
    screen.read_until("stacks/watch-layer is unchanged");
    assert_eq!(last_operation(&stack), before);

    folder.write("src/index.py", &source("b"));
    screen.read_until(QUESTION);
    screen.press("y\n");
    assert_contains(&screen.read_until("live in"), "change set of Api, ");
    assert_eq!(stack.serves("Api"), "b");
}

#[test]
fn a_yes_for_one_member_of_an_app_allows_no_change_set_for_another() {
    let (deployer, folder) = (Deployer::shared(), Folder::new());
    let [first, second] = ["watch-first", "watch-second"].map(|name| deployer.stack(name));
    let artifact = |file: &str, after: &[&str]| {
        json!({"type": "aws:cloudformation:stack", "environment": "aws://unknown-account/unknown-region",
            "properties": {"templateFile": file}, "dependencies": after})
    };
    let artifacts = json!({
        "watch-first": artifact("first.json", &[]),
        "watch-second": artifact("second.json", &["watch-first"]),
    });
    folder.write("manifest.json", &json!({"version": "55.0.0", "artifacts": artifacts}));
    let template = aliased(&["Api"], &json!({"ZipFile": source("a")}), "a");
    folder.write("first.json", &with_replaced_layer(&first, template.clone()));
    folder.write("second.json", &template);
    deployer.ok(&["push", &folder.path(""), "--app", "watched"]);

    let before = last_operation(&first);
    folder.write("first.json", &with_replaced_layer(&first, template.clone()));
    folder.write("second.json", &with_queue(template));
    let mut screen = watch(deployer, &folder, &[".", "--app", "watched"]);
    assert_contains(&screen.read_until(QUESTION), "stacks/watch-second needs a change set");
    screen.press("y\n");
    assert_contains(&screen.read_until(QUESTION), "has been deleted");
    assert!(last_operation(&first) == before && !second.has_resource("Queue"));
    screen.press("y\n");
    screen.read_until("live in");
    assert!(last_operation(&first) != before && second.has_resource("Queue"));
}

#[test]
fn a_build_runs_once_for_a_save_and_the_last_save_of_a_burst_wins() {
    let deployer = Deployer::shared();
    let (stack, folder) = (deployer.stack("watch-build"), Folder::new());
    folder.write("template.json", &sam_template("dist"));
    folder.write("src/index.py", &source("a"));
    // Nothing tells `watch` that `dist` and `runs` are output, and `runs` differs after every build.
    folder.write("dist/index.py", &source("stale"));
    folder.write("runs", &"");
    let build = "echo >> runs; if grep -q typo src/index.py; then echo 'line 2: a typo'; exit 3; fi; \
                 rm -rf dist; cp -r src dist; sleep 0.3";
    let arguments = [".", "--target", "watch-build", "--build", build, "--yes", "--no-logs"];
    let mut screen = watch(deployer, &folder, &arguments);
    screen.read_until("live in");
    assert_eq!((stack.serves("Api"), lines_of(&folder, "runs")), (json!("a"), 3));

    folder.write("src/index.py", &source("typo"));
    screen.read_until("failed (exit status: 3)");
    screen.read_until("line 2: a typo");
    folder.write("src/index.py", &source("b"));
    screen.read_until("src/index.py → watch-build: hotswap of Api, live in");
    assert_eq!((stack.serves("Api"), lines_of(&folder, "runs")), (json!("b"), 5));

    for number in 0..8 {
        folder.write("src/index.py", &source(&format!("burst-{number}")));
        std::thread::sleep(std::time::Duration::from_millis(60));
    }
    until("the last save", || stack.serves("Api") == "burst-7");
    screen.read_until("live in");
    assert!(lines_of(&folder, "runs") < 5 + 8);

    // Ctrl-C comes while the function is being updated.
    let slow = json!({"kind": "delay", "seconds": 2});
    stack.fault("UpdateFunctionCode", "Api", Some(1), slow);
    folder.write("src/index.py", &source("last"));
    until("the deployment", || stack.status()["state"] == "applying");
    screen.press(CTRL_C);
    let (code, shown) = screen.end();
    assert_eq!(code, 130);
    assert_contains(&shown, "the deployment continues");
    until("its end", || stack.serves("Api") == "last");
}

#[test]
fn a_zip_is_planned_too_and_a_newer_save_replaces_one_that_awaits_approval() {
    let deployer = Deployer::shared();
    let (stack, folder) = (deployer.stack("watch-zip"), Folder::new());
    stack.create(&stack.app(&["Api"], "old"));
    let save = |build| fs::write(folder.path("api.zip"), package(build)).unwrap();
    save("a");
    let mut screen = watch(deployer, &folder, &["api.zip", "--target", "watch-zip", "--json"]);
    let mut deployment = || -> Value {
        screen.read_until("{\"target\":\"stacks/watch-zip\"");
        serde_json::from_str(&format!("{{\"target\":0{}", screen.read_until("\n"))).unwrap()
    };
    let first = deployment();
    assert_eq!((&first["event"], &first["changed"]), (&json!("deployment"), &json!(["Api"])));

    stack.set_policy(json!({"approval": "always"}));
    save("b");
    stack.status_when("the approval", |status| status["state"] == "awaiting_approval");
    stack.set_policy(json!({"approval": "never"}));
    save("c");
    let next = deployment();
    assert_eq!((&next["state"], &next["files"]), (&json!("succeeded"), &json!(["api.zip"])));
    assert_eq!(stack.serves("Api"), "c");

    stack.set_policy(json!({"strategy": "change-set"}));
    save("d");
    screen.read_until(QUESTION);
    assert_eq!(stack.serves("Api"), "c");
}

#[test]
fn a_standalone_function_is_watched_and_a_wrong_command_line_ends_at_once() {
    let deployer = Deployer::shared();
    let (function, folder) = (deployer.function("watch-alone"), Folder::new());
    let definition = json!({
        "function_name": "watch-alone", "role": ROLE, "runtime": "python3.12",
        "handler": "index.handler", "filename": "src",
    });
    folder.write("function.json", &definition);
    folder.write("src/index.py", &source("a"));
    let mut screen = watch(deployer, &folder, &[".", "--yes"]);
    screen.read_until("live in");
    folder.write("src/index.py", &source("b"));
    screen.read_until("live in");
    assert_eq!(function.call("")["build"], "b");

    for (arguments, words) in
        [(&["gone"][..], "cannot read gone"), (&[".", "--stack", "x"], "--stack")]
    {
        let (code, shown) = watch(deployer, &folder, arguments).end();
        assert_eq!(code, 1);
        assert_contains(&shown, words);
    }
}

#[test]
fn a_cdk_app_is_synthesized_by_itself_or_by_the_cdks_command() {
    let deployer = Deployer::on_own_cloud(&[]);
    bootstrap_cdk(&deployer);
    let folder = Folder::new();
    let synthesis =
        |into| format!("rm -rf {into}; cp -r {}-$(cat build) {into}", app("cdk/out-trio"));
    let own = format!(
        "echo $CDK_DEFAULT_ACCOUNT $CDK_CONTEXT_JSON > .git/given; {}",
        synthesis("$CDK_OUTDIR")
    );
    folder.write("cdk.json", &json!({"app": own, "context": {"stage": "dev"}}));
    folder.write(".git/given", &"");
    folder.write("build", &"a");
    let arguments = ["cdk.out", "--stack", "trio-api", "--app", "trio", "--yes"];
    let mut screen = watch(&deployer, &folder, &arguments);
    screen.read_until("live in");
    assert_contains(
        &fs::read_to_string(folder.path(".git/given")).unwrap(),
        "000000000000 {\"stage\":\"dev\"",
    );
    drop(screen);

    let cdk = folder.write("node_modules/.bin/cdk", &format!("#!/bin/sh\n{}", synthesis("$4")));
    fs::set_permissions(cdk, std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
    let mut screen = watch(&deployer, &folder, &[".", "--stack", "trio-api"]);
    screen.read_until("Each save runs `cdk synth`");
    screen.read_until("trio-api: noop, live in");
    folder.write("build", &"b");
    screen.read_until("build → trio-data: hotswap");
    screen.read_until("build → trio-api: hotswap");
    let answer = deployer.cloud.invoke("trio-api-Handler:live", &json!({})).unwrap();
    assert_eq!(answer["build"], "b");
}

#[test]
fn its_own_output_starts_nothing_and_a_tracked_file_counts_though_it_is_ignored() {
    let (deployer, folder) = (Deployer::shared(), Folder::new());
    folder.write(".gitignore", &"*.js");
    folder.write("index.js", &"one");
    let git = |arguments: &[&str]| {
        Command::new("git").current_dir(folder.path("")).args(arguments).output()
    };
    assert!(
        git(&["init"]).unwrap().status.success()
            && git(&["add", "-f", "index.js"]).unwrap().status.success()
    );
    let mut command = deployer.command(&["watch", ".", "--build", "false", "--json"]);
    command.current_dir(folder.path("")).env("PATH", std::env::var_os("PATH").unwrap());
    let events = fs::File::create(folder.path("events.json")).unwrap();
    let mut watch = command.stdout(events).stderr(Stdio::null()).spawn().unwrap();
    until("the first build", || lines_of(&folder, "events.json") > 0);
    folder.write("index.js", &"two");
    std::thread::sleep(std::time::Duration::from_secs(3));
    watch.kill().unwrap();
    watch.wait().unwrap();
    let events = fs::read_to_string(folder.path("events.json")).unwrap();
    let files = |line| serde_json::from_str::<Value>(line).unwrap()["files"].take();
    assert_eq!(events.lines().map(files).collect::<Vec<_>>(), [json!([]), json!(["index.js"])]);
}
