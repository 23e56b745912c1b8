//! A team's week in production. Each person has only the policy that `hotdrop access` prints.

use std::process::Command;

use serde_json::{Value, json};

use crate::harness::{
    Deployer, Folder, LocalCloud, Member, Stack, assert_contains, eventually, run, template::*,
};

const SECRET: &str = "hunter2-planted";

/// The probe sends `{"probe": true}`, so a `flaky` build passes it and fails its real callers.
const HANDLER: &str = r#"import os
BUILD = "<build>"
def handler(event, context):
    print("serving", BUILD)
    if BUILD == "broken" or (BUILD == "flaky" and not event.get("probe")):
        print("connecting with", os.environ["APP_TOKEN"])
        raise RuntimeError("no database for " + os.environ["APP_TOKEN"])
    return {"build": BUILD, "ok": True}
"#;

/// A git repository with a template and its code.
struct Project {
    folder: Folder,
    template: String,
}

impl Project {
    fn new() -> Self {
        let folder = Folder::new();
        let project = Self { template: folder.path("template.json"), folder };
        project.git(&["init", "--quiet", "--initial-branch", "main"]);
        project
    }

    fn git(&self, arguments: &[&str]) -> String {
        let mut git = Command::new("git");
        git.current_dir(self.folder.path("")).args([
            "-c",
            "user.name=ci",
            "-c",
            "user.email=ci@example.com",
        ]);
        let ran = run(git.args(arguments));
        assert_eq!(ran.code, 0, "{}", ran.stderr);
        ran.stdout.trim().to_owned()
    }

    /// Answers the commit.
    fn commit(&self, build: &str, actions: &[&str]) -> String {
        let mut template = aliased(&["Api"], &json!("src"), build);
        template["Parameters"] = json!({"Token": {"Type": "String", "NoEcho": true}});
        let variables = json!({"Variables": {"APP_TOKEN": {"Ref": "Token"}}});
        template = with_property(template, "Api", "Environment", variables);
        template = with_property(template, "Api", "Role", json!({"Fn::GetAtt": ["Role", "Arn"]}));
        let trust = json!({"Effect": "Allow", "Action": "sts:AssumeRole", "Principal": {"Service": "lambda.amazonaws.com"}});
        let rights = json!({"Effect": "Allow", "Action": actions, "Resource": "*"});
        template["Resources"]["Role"] = json!({"Type": "AWS::IAM::Role", "Properties": {
            "AssumeRolePolicyDocument": {"Version": "2012-10-17", "Statement": [trust]},
            "Policies": [{"PolicyName": "app", "PolicyDocument": {"Version": "2012-10-17", "Statement": [rights]}}],
        }});
        self.folder.write("template.json", &template);
        self.folder.write("src/index.py", &HANDLER.replace("<build>", build));
        self.git(&["add", "."]);
        self.git(&["commit", "--quiet", "--message", build]);
        self.git(&["rev-parse", "HEAD"])
    }

    fn push(&self, uploader: &Member, options: &[&str]) -> Command {
        let mut push =
            uploader.command(&[&["push", &self.template, "--target", "orders"], options].concat());
        push.env("PATH", std::env::var_os("PATH").unwrap()).env("GITHUB_ACTOR", "merge-bot");
        push
    }
}

/// A topic, with a queue that keeps its messages.
fn subscribe(cloud: &LocalCloud) -> String {
    let script = "import json\nsqs = boto3.client('sqs', 'us-east-1')\n\
        url = sqs.create_queue(QueueName='chat')['QueueUrl']\n\
        arn = sqs.get_queue_attributes(QueueUrl=url, AttributeNames=['QueueArn'])['Attributes']['QueueArn']\n\
        topic = sns.create_topic(Name='deploys')['TopicArn']\n\
        allow = {'Effect': 'Allow', 'Principal': {'Service': 'sns.amazonaws.com'}, 'Action': 'sqs:SendMessage', 'Resource': arn}\n\
        sqs.set_queue_attributes(QueueUrl=url, Attributes={'Policy': json.dumps({'Statement': [allow]})})\n\
        sns.subscribe(TopicArn=topic, Protocol='sqs', Endpoint=arn)\n\
        print(topic, end='')";
    cloud.boto3("sns", script, &[])
}

fn messages(cloud: &LocalCloud) -> Vec<Value> {
    let script = "import json\nurl = sqs.get_queue_url(QueueName='chat')['QueueUrl']\n\
        found = sqs.receive_message(QueueUrl=url, MaxNumberOfMessages=10, VisibilityTimeout=0)\n\
        print(json.dumps([json.loads(one['Body']) for one in found.get('Messages', [])]))";
    serde_json::from_str(&cloud.boto3("sqs", script, &[])).unwrap()
}

fn newest_is(stack: &Stack, state: &str) -> Value {
    stack.status_when(state, |status| status["state"] == state)
}

#[test]
fn from_a_pull_request_through_a_failed_canary_to_a_frozen_rollback() {
    let cloud = LocalCloud::start(&[]);
    let topic = subscribe(&cloud);
    let deployer = Deployer::install(cloud, &["--schedule", "rate(1 day)", "--topic", &topic]);
    let (stack, project) = (deployer.stack("orders"), Project::new());
    let template = project.template.as_str();
    let uploader = stack.member("uploader");
    let monday = project.commit("first", &["logs:PutLogEvents"]);
    let pushed =
        run(&mut project.push(&uploader, &["--parameter", &format!("Token={SECRET}"), "--json"]));
    assert_eq!(
        pushed.json()["meta"],
        json!({"commit": monday, "dirty": "false", "ref": "main", "actor": "merge-bot"})
    );
    let [viewer, operator, approver] =
        ["viewer", "operator", "approver"].map(|role| stack.member(role));
    stack.set_policy(json!({
        "approve_iam": true,
        "probes": {"Api": {"payload": {"probe": true}, "expect": {"ok": true}}},
        "canary": {"steps": [50], "interval": "3s", "analysis": {"min_invocations": 4}},
    }));
    let plan = ["plan", template, "--target", "orders", "--format", "markdown", "--exit-code"];
    assert_eq!(viewer.run(&plan).code, 0);

    // Tuesday: a pull request has new code, and a new right for it.
    let tuesday = project.commit("second", &["logs:PutLogEvents", "sqs:SendMessage"]);
    let planned = viewer.run(&plan);
    assert_eq!(planned.code, 3, "{}", planned.stderr);
    let parts = [
        "Needs approval",
        "**wider:** `Role` `gains Allow sqs:SendMessage on *`",
        "`Code`: new content",
    ];
    assert!(
        parts
            .map(|part| planned.stdout.find(part).unwrap_or_else(|| panic!("{}", planned.stdout)))
            .is_sorted()
    );

    // It is merged. The push says how to approve it, and the canary follows the change set.
    let push = project
        .push(&uploader, &[])
        .stdout(std::process::Stdio::piped())
        .stderr(std::process::Stdio::piped())
        .spawn();
    let id = newest_is(&stack, "awaiting_approval")["deployment"].as_str().unwrap().to_owned();
    assert_eq!(
        operator.run(&["approve", "orders", &id, "--json"]).json()["error"]["code"],
        "access_denied"
    );
    let callers = stack.caller("Api");
    assert_eq!(approver.ok(&["approve", "orders", &id])["state"], "succeeded");
    let printed = String::from_utf8(push.unwrap().wait_with_output().unwrap().stderr).unwrap();
    assert_contains(&printed, &format!("hotdrop approve stacks/orders {id}"));
    assert_contains(&printed, "canary at 50% (step 1 of 1)");
    assert!(callers.saw("build").len() > 2, "the traffic was never split");
    let status = viewer.ok(&["status", "orders"]);
    assert_eq!(
        (&status["route"], &status["release_meta"]["commit"]),
        (&json!("change_set"), &json!(tuesday))
    );
    assert_eq!(
        status["recent"][0]["approved_by"],
        json!({"verified": approver.principal(), "claimed": "orders-approver"})
    );
    assert_eq!(status["recent"][0]["requested_by"]["verified"], uploader.principal());
    assert_eq!(operator.ok(&["settle", "orders"])["settled"], true);

    // Wednesday: a probe fails, and says why.
    project.commit("broken", &["logs:PutLogEvents", "sqs:SendMessage"]);
    let failed = run(&mut project.push(&uploader, &[])).stderr;
    for part in [
        "function: orders-Api:",
        "request id: ",
        "log group: /aws/lambda/orders-Api",
        "no database for ****",
        "connecting with ****",
    ] {
        assert_contains(&failed, part);
    }

    // Thursday: a build passes its probe, and its own metrics stop its canary.
    let thursday = project.commit("flaky", &["logs:PutLogEvents", "sqs:SendMessage"]);
    stack.set_policy(
        json!({"canary": {"steps": [50], "interval": "10m", "analysis": {"min_invocations": 4}}}),
    );
    assert_eq!(run(&mut project.push(&uploader, &["--no-wait"])).code, 0);
    stack.status_when("the readings", |status| status["canary"]["readings"][0].is_object());
    let shown = viewer.run(&["status", "orders"]).stdout;
    for part in
        ["at 50% (step 1 of 1), 9m", "new version Api:live  no invocations", &thursday[..12]]
    {
        assert_contains(&shown, part);
    }
    let callers = stack.caller("Api");
    let stopped = newest_is(&stack, "rolled_back");
    drop(callers);
    assert_eq!(stopped["error"]["code"], "analysis_failed");
    assert_eq!(
        (stack.serves("Api"), &stopped["release_meta"]["commit"]),
        (json!("second"), &json!(tuesday))
    );
    assert_contains(&viewer.run(&["logs", "orders", "Api"]).stdout, "Api serving flaky");

    // Friday: the target is frozen, a merge waits, and the operator goes back to Monday's commit.
    let frozen =
        operator.ok(&["freeze", "orders", "--reason", "sale until Monday"])["frozen"].take();
    assert_eq!(
        (&frozen["reason"], &frozen["by"]["verified"]),
        (&json!("sale until Monday"), &json!(operator.principal()))
    );
    let friday = project.commit("third", &["logs:PutLogEvents", "sqs:SendMessage"]);
    assert_eq!(run(&mut project.push(&uploader, &["--no-wait"])).code, 0);
    let held = newest_is(&stack, "queued");
    assert_eq!(held["meta"]["commit"], friday);
    assert_contains(&held["recent"][0]["waiting_for"], "sale until Monday");
    assert_eq!(operator.ok(&["rollback", "orders", "--dry-run"])["meta"]["commit"], monday);
    assert_eq!(stack.serves("Api"), "second");
    let back = operator.ok(&["rollback", "orders"]);
    assert_eq!((&back["meta"]["commit"], &back["frozen"]), (&json!(monday), &frozen));
    assert_eq!(operator.ok(&["unfreeze", "orders"])["frozen"], Value::Null);
    assert_eq!(stack.serves("Api"), "first");

    let history = viewer.ok(&["history", "orders"]);
    let states: Vec<_> =
        history["deployments"].as_array().unwrap().iter().map(|one| &one["state"]).collect();
    assert_eq!(
        states,
        ["succeeded", "superseded", "rolled_back", "rolled_back", "succeeded", "succeeded"]
    );
    let events = deployer.cloud.events();
    assert!(events.iter().any(|event| event.to_string().contains(&thursday)));
    let told = eventually("three messages", || {
        Some(messages(&deployer.cloud)).filter(|all| all.len() >= 3).ok_or("fewer".to_owned())
    });
    assert_eq!(told.len(), 3, "{told:#?}");
    for part in [
        &format!("hotdrop approve stacks/orders {id}"),
        "Cause (probe_failed)",
        "Cause (analysis_failed)",
    ] {
        assert_contains(&json!(told), part);
    }
    assert!(!json!([history, events, told, failed]).to_string().contains(SECRET));
}
