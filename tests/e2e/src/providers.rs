//! Users' own resource types, and state machines.

use std::{fs, io::Cursor};

use hotdrop_cloud::state_machines::StateMachines;
use hotdrop_protocol::report::State::*;
use serde_json::{Value, json};

use crate::harness::{Deployer, Folder, Stack, assert_contains, block_on, in_project, template::*};

/// A stack with one of the providers of `tests/apps/providers`, and one resource of it.
struct App<'a> {
    stack: Stack<'a>,
    language: &'a str,
    runtime: &'a str,
    folder: Folder,
}

impl<'a> App<'a> {
    fn new(name: &str, language: &'a str, runtime: &'a str) -> Self {
        let app = Self {
            stack: Deployer::shared().stack(name),
            language,
            runtime,
            folder: Folder::new(),
        };
        app.stack.set_policy(json!({"approval": "never"}));
        ["a", "b"].into_iter().for_each(|build| app.upload_provider(build));
        app
    }

    fn upload_provider(&self, build: &str) {
        let copy = Folder::new();
        for file in fs::read_dir(in_project("tests/apps/providers").join(self.language)).unwrap() {
            let path = file.unwrap().path();
            let Ok(text) = fs::read_to_string(&path) else { continue };
            copy.write(
                path.file_name().unwrap().to_str().unwrap(),
                &text.replace("BUILD = \"a\"", &format!("BUILD = \"{build}\"")),
            );
        }
        let mut zip = Cursor::new(Vec::new());
        hotdrop_archive::zip_path(copy.path(""), &mut zip).unwrap();
        self.stack.upload(&format!("artifacts/{build}.zip"), zip.into_inner());
    }

    fn template(&self, build: &str, mut inputs: Value) -> Value {
        let code = json!({"S3Bucket": self.stack.bucket(), "S3Key": format!("{}/artifacts/{build}.zip", self.stack.target)});
        let mut provider = function("Provider", &code);
        for (property, value) in [
            ("Runtime", json!(self.runtime)),
            ("Handler", json!("provider.handler")),
            ("Timeout", json!(8)),
        ] {
            provider["Properties"][property] = value;
        }
        inputs["ServiceToken"] = self.stack.deployer.output("ProviderServiceToken").into();
        inputs["Provider"] = json!({"Fn::GetAtt": ["Provider", "Arn"]});
        inputs["ProviderConfig"] = json!({"folder": self.folder.path("")});
        json!({
            "Resources": {"Provider": provider, "Thing": {"Type": "Custom::Thing", "Properties": inputs}},
            "Outputs": {"Id": {"Value": {"Fn::GetAtt": ["Thing", "stable"]}}},
        })
    }

    /// The changing calls that the provider has seen since the last look, each with its build.
    fn changes(&self) -> Vec<String> {
        let log = fs::read_to_string(self.folder.path("calls.jsonl")).unwrap();
        fs::write(self.folder.path("calls.jsonl"), "").unwrap();
        let calls = log.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
        let named = calls.map(|call| {
            format!("{} {}", call["method"].as_str().unwrap(), call["build"].as_str().unwrap())
        });
        named
            .filter(|call| {
                ["create", "update", "delete"].iter().any(|method| call.starts_with(method))
            })
            .collect()
    }

    fn file(&self) -> String {
        self.folder.path(&format!("{}.json", self.stack.describe().unwrap().outputs["Id"]))
    }

    fn value(&self) -> Value {
        serde_json::from_str::<Value>(&fs::read_to_string(self.file()).unwrap()).unwrap()["value"]
            .take()
    }

    /// Beside the log.
    fn resources(&self) -> usize {
        fs::read_dir(self.folder.path("")).unwrap().count() - 1
    }
}

fn whole_life(app: &App) {
    let stack = &app.stack;
    let drop = |build, inputs| stack.drop_template(&app.template(build, inputs));
    drop("a", json!({"value": 1})).succeeds_by("change_set");
    assert_eq!((app.changes(), app.value()), (vec!["create a".to_owned()], json!("1")));
    assert_contains(
        &drop("a", json!({"value": "invalid"})).ends(Rejected, "invalid_property"),
        "value",
    );

    assert_contains(
        &drop("a", json!({"value": 2})).succeeds_by("hotswap")["plan"]["changes"],
        r#""diff":"changed""#,
    );
    stack.ok("settle", &[]);
    assert_eq!((app.changes(), app.value()), (vec!["update a".to_owned()], json!("2")));
    drop("b", json!({"value": 3})).succeeds_by("hotswap");
    stack.ok("rollback", &[]);
    assert_eq!(
        (app.changes(), app.value()),
        (vec!["update b".to_owned(), "update a".to_owned()], json!("2"))
    );

    stack.set_policy(json!({"probes": {"Provider": {"expect": {"never": true}}}}));
    drop("b", json!({"value": 4})).ends(RolledBack, "probe_failed");
    assert_eq!((app.changes(), app.value()), (vec!["update b".to_owned(); 2], json!("2")));
    stack.set_policy(json!({"probes": {}}));

    fs::write(app.file(), r#"{"value": "by hand"}"#).unwrap();
    assert_eq!(
        stack.fails("drift", &[])["drifted"],
        json!([{"logical_id": "Thing", "properties": ["value"], "repaired": false}])
    );
    stack.ok("drift", &["--repair"]);
    assert_eq!((app.changes(), app.value()), (vec!["update a".to_owned()], json!("2")));

    // The provider changes too, so only the hotswap can find out that this is a replacement.
    drop("b", json!({"value": 2, "zone": "other"})).succeeds_by("change_set");
    assert_eq!(app.changes(), ["create b", "delete b"]);
    stack.set_policy(json!({"approval": "destructive"}));
    let awaiting =
        drop("b", json!({"value": 2, "zone": "other", "name": "new"})).reaches(AwaitingApproval);
    stack.ok("approve", &[awaiting["deployment"].as_str().unwrap()]);
    assert_eq!(
        (app.changes(), app.resources()),
        (vec!["delete b".to_owned(), "create b".to_owned()], 1)
    );

    stack.ok("destroy", &["--yes"]);
    assert_eq!((app.changes(), app.resources()), (vec!["delete b".to_owned()], 0));
}

fn failed_creates(app: &App) {
    for (fail, calls) in [
        ("init", &["create a", "delete a"][..]),
        ("throw", &["create a"]),
        ("nonsense", &["create a"]),
        ("hang", &["create a"]),
    ] {
        let message = app
            .stack
            .drop_template(&app.template("a", json!({"fail": fail})))
            .ends(Failed, "stack_failed");
        assert_contains(&message, if fail == "init" { "it never became ready" } else { "Thing" });
        assert_eq!(app.changes(), calls, "{fail}");
        assert_eq!(app.resources(), 0, "{fail}");
    }
}

#[test]
fn a_python_provider_goes_through_its_whole_life() {
    whole_life(&App::new("python-provider", "python", "python3.12"));
}

#[test]
fn a_node_provider_goes_through_its_whole_life() {
    whole_life(&App::new("node-provider", "node", "nodejs22.x"));
}

#[test]
fn a_python_provider_that_fails_leaks_nothing_and_hangs_no_stack() {
    failed_creates(&App::new("python-failing", "python", "python3.12"));
}

#[test]
fn a_node_provider_that_fails_leaks_nothing_and_hangs_no_stack() {
    failed_creates(&App::new("node-failing", "node", "nodejs22.x"));
}

#[test]
fn a_template_cannot_make_the_deployer_its_provider() {
    let app = App::new("own-provider", "python", "python3.12");
    let template = with_property(
        app.template("a", json!({})),
        "Thing",
        "Provider",
        app.stack.deployer.output("InvokeFunction").into(),
    );
    assert_contains(
        &app.stack.drop_template(&template).ends(Failed, "stack_failed"),
        "deployer's own",
    );
}

#[test]
fn a_cdk_app_changes_functions_a_nested_stack_and_a_state_machine_by_one_hotswap() {
    let deployer = Deployer::shared();
    crate::projects::bootstrap_cdk(deployer);
    let (stack, aws) = (deployer.stack("shop-flow"), &deployer.cloud.aws);
    let push = |build: &str| {
        deployer.ok(&[
            "push",
            in_project(&format!("tests/apps/cdk/out-flow-{build}")).to_str().unwrap(),
        ])
    };
    push("a");
    let outputs = stack.describe().unwrap().outputs;
    let definition = || block_on(aws.definition(&outputs["FlowArn"])).unwrap().unwrap();
    let builds = || {
        let label = serde_json::from_str::<Value>(definition().expose()).unwrap()["States"]["Label"]["Result"]["build"].take();
        let answer =
            |name: &str| deployer.cloud.invoke(&outputs[name], &json!({})).unwrap()["build"].take();
        [answer("ApiName"), answer("WorkerName"), label]
    };
    let first = definition();

    let refusal =
        json!({"kind": "error", "status": 400, "code": "InvalidDefinition", "message": "no"});
    deployer
        .cloud
        .add_fault(json!({"match": {"operation": "UpdateStateMachine"}, "effect": refusal}));
    let path = in_project("tests/apps/cdk/out-flow-b");
    assert_eq!(deployer.fails(&["push", path.to_str().unwrap()])["state"], "rolled_back");
    assert_eq!(builds(), ["a"; 3]);
    assert_eq!(push("b")["route"], "hotswap");
    assert_eq!(
        (builds(), stack.ok("drift", &[])["drifted"].take()),
        (["b"; 3].map(Value::from), json!([]))
    );

    block_on(aws.update_definition(&outputs["FlowArn"], &first)).unwrap();
    assert_eq!(stack.ok("drift", &["--repair"])["drifted"][0]["properties"], json!(["Definition"]));
    stack.ok("settle", &[]);
    assert_eq!(builds(), ["b"; 3]);
}
