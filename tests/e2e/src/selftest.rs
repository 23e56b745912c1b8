//! `hotdrop selftest`: what it finds, and that it leaves the account as it was.

use std::{
    io::{BufRead, BufReader},
    process::{Command, Stdio},
};

use hotdrop_cloud::{objects::Objects, stacks::Stacks};
use serde_json::{Value, json};

use crate::harness::{Deployer, LocalCloud, assert_contains, block_on};

/// The stacks, functions, queues and roles, and the objects that are not the installation's own.
fn inventory(deployer: &Deployer) -> Vec<String> {
    let aws = &deployer.cloud.aws;
    let stacks = block_on(aws.describe_all()).unwrap().into_iter();
    let mut all: Vec<_> =
        stacks.filter(|it| it.status != "DELETE_COMPLETE").map(|it| it.name).collect();
    for bucket in ["DropBucket", "StateBucket"] {
        let objects = block_on(aws.list_versions(deployer.output(bucket), "")).unwrap().into_iter();
        let lasting = objects.filter(|it| !it.key.starts_with("transient/"));
        all.extend(lasting.map(|it| format!("{} {}", it.key, it.version)));
    }
    let script = "functions = boto3.client('lambda', 'us-east-1').list_functions()['Functions']\n\
                  queues = boto3.client('sqs', 'us-east-1').list_queues()['QueueUrls']\n\
                  roles = [role['RoleName'] for role in iam.list_roles()['Roles']]\n\
                  print(*[function['FunctionName'] for function in functions], *queues, *roles)";
    all.extend(deployer.cloud.boto3("iam", script, &[]).split_whitespace().map(str::to_owned));
    all.sort();
    all
}

fn with_result<'r>(report: &'r Value, part: &str, result: &str) -> Vec<&'r str> {
    let rows = report[part].as_array().unwrap().iter().filter(|row| row["result"] == result);
    rows.map(|row| row["name"].as_str().unwrap()).collect()
}

fn unconfirmed() -> Vec<&'static str> {
    let all = hotdrop_conformance::all().filter(|assumption| assumption.is_unconfirmed());
    let mut ids: Vec<_> = all.map(|assumption| assumption.id).collect();
    ids.sort_unstable();
    ids
}

#[test]
fn it_passes_under_a_strict_policy_and_narrow_rights_and_leaves_nothing() {
    let narrow = ["--stacks", "shop-*", "--functions", "shop-*", "--schedule", "rate(1 day)"];
    let deployer = Deployer::install(LocalCloud::start(&[]), &narrow);
    let canary = json!({"steps": [10], "interval": "1h"});
    deployer.add_policy_entry(json!({"match": "*", "approval": "always", "canary": canary}));
    let before = inventory(&deployer);
    assert_contains(&deployer.fails(&["selftest"])["error"]["hint"], "--prefix");
    let ran = deployer.run(&["selftest", "--prefix", "shop", "--json"]);
    let report = ran.json();
    assert_eq!((ran.code, &report["passed"]), (0, &json!(true)), "{report:#}");
    assert!(ran.stderr.starts_with("The self-test makes these in us-east-1"), "{}", ran.stderr);
    assert_eq!(with_result(&report, "steps", "passed").len(), 10);
    assert_eq!(with_result(&report, "assumptions", "passed"), unconfirmed());
    assert!(report["steps"][1]["seconds"].as_f64().unwrap() >= 0.5, "an update takes 0.5 s");
    assert_eq!(inventory(&deployer), before);

    deployer.add_policy_entry(json!({"match": "*", "strategy": "change-set"}));
    assert_contains(&deployer.fails(&["selftest"])["error"]["hint"], "strategy: auto");
    let users_own = deployer.fails(&["selftest", "--clean-up", "shop-selftest-20261231"]);
    assert_eq!(users_own["error"]["code"], "usage");
}

#[test]
fn a_caller_who_may_not_make_stacks_is_told_so_and_nothing_is_made() {
    let deployer = Deployer::on_own_cloud(&[]);
    let before = inventory(&deployer);
    deployer.cloud.add_fault(json!({
        "match": {"operation": "CreateChangeSet"},
        "effect": {"kind": "error", "status": 403, "code": "AccessDenied", "message": "No"},
    }));
    assert_contains(&deployer.fails(&["selftest"])["error"]["hint"], "credentials");
    assert_eq!(inventory(&deployer), before);
}

fn names_each_broken_assumption(ids: impl Iterator<Item = &'static str>) {
    let deployer = Deployer::on_own_cloud(&[]);
    let before = inventory(&deployer);
    for id in ids {
        deployer.cloud.break_assumptions(&[id]);
        let report = deployer.fails(&["selftest"]);
        assert_eq!(with_result(&report, "assumptions", "failed"), [id], "{report:#}");
        assert!(!report.to_string().contains("000000000000"), "{report:#}");
        assert_eq!(inventory(&deployer), before, "{id}");
    }
}

#[test]
fn it_names_each_broken_assumption_of_one_half() {
    names_each_broken_assumption(unconfirmed().into_iter().step_by(2));
}

#[test]
fn it_names_each_broken_assumption_of_the_other_half() {
    names_each_broken_assumption(unconfirmed().into_iter().skip(1).step_by(2));
}

#[test]
fn it_cleans_up_after_ctrl_c_and_later_after_a_kill() {
    let deployer = Deployer::on_own_cloud(&[]);
    let before = inventory(&deployer);
    let stop_after = |line: &str, signal: &str| {
        let mut command = deployer.command(&["selftest"]);
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap);
        let said: Vec<_> = lines.by_ref().take_while(|said| !said.contains(line)).collect();
        let name = said[1].split([' ', ':']).find(|word| word.contains("-selftest-")).unwrap();
        // By then the next step is under way.
        std::thread::sleep(std::time::Duration::from_millis(700));
        Command::new("kill").args([signal, &child.id().to_string()]).status().unwrap();
        lines.for_each(drop);
        (name.to_owned(), child.wait_with_output().unwrap())
    };
    for line in ["After Ctrl-C", "hotswap: passed", "drift-detection-uses-stack-role"] {
        let (_, ended) = stop_after(line, "-INT");
        assert_eq!(ended.status.code(), Some(130), "after {line}");
        let report = String::from_utf8(ended.stdout).unwrap();
        assert_contains(
            &report,
            "The self-test was stopped. Everything that it created is deleted.",
        );
        assert_eq!(inventory(&deployer), before, "after {line}");
    }
    let (name, _) = stop_after("hotswap: passed", "-KILL");
    assert_ne!(inventory(&deployer), before);
    deployer.ok(&["selftest", "--clean-up", &name]);
    assert_eq!(inventory(&deployer), before);
}
