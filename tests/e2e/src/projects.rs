//! What real tools make, and what the planner has to look up for it.

mod cdk_app;
mod code_drops;
mod sam_environments;

use hotdrop_protocol::report::State;
use serde_json::{Value, json};

use crate::harness::{
    Deployer, Folder, PACKAGE, Stack, assert_contains, block_on, in_project, template::*,
};

pub fn app(path: &str) -> String {
    in_project("tests/apps").join(path).display().to_string()
}

/// The builds of the app's aliased function, of its layer, and of its other function.
fn builds(stack: &Stack) -> [Value; 3] {
    let outputs = stack.describe().unwrap().outputs;
    let ask = |function: String, event| stack.deployer.cloud.invoke(&function, &event).unwrap();
    let api = format!("{}:live", outputs["ApiName"]);
    let layer = ask(api.clone(), json!({"layer": true}));
    [
        ask(api, json!({}))["build"].take(),
        layer["build"].clone(),
        ask(outputs["WorkerName"].clone(), json!({}))["build"].take(),
    ]
}

pub fn bootstrap_cdk(deployer: &Deployer) {
    let aws = &deployer.cloud.aws;
    // Another test may have made it.
    block_on(aws.s3().create_bucket().bucket("cdk-hnb659fds-assets-000000000000-us-east-1").send())
        .ok();
    put_ssm(deployer, "/cdk-bootstrap/hnb659fds/version", "32");
}

const OTHER_REGION: &str = "eu-west-1";

fn install_in_other_region(deployer: &Deployer) {
    let package = PACKAGE.to_str().unwrap();
    deployer.ok(&["install", "--package", package, "--region", OTHER_REGION]);
}

fn put_ssm(deployer: &Deployer, name: &str, value: &str) {
    let request =
        deployer.cloud.aws.ssm().put_parameter().name(name).value(value).r#type("String".into());
    block_on(request.overwrite(true).send()).unwrap();
}

#[test]
fn a_cdk_app_is_pushed_hotswapped_pinned_and_settled() {
    let deployer = Deployer::shared();
    bootstrap_cdk(deployer);
    let stack = deployer.stack("shop-api");
    let pushed = deployer.ok(&["push", &app("cdk/out-a")]);
    let order: Vec<_> =
        pushed["stacks"].as_array().unwrap().iter().map(|stack| &stack["target"]).collect();
    assert_eq!(order, ["stacks/shop-queues", "stacks/shop-api"]);
    assert_eq!(builds(&stack), ["a"; 3]);

    assert_eq!(deployer.ok(&["plan", &app("cdk/out-b")])["route"], "hotswap");
    let pushed = deployer.ok(&["push", &app("cdk/out-b")]);
    assert_eq!([&pushed["stacks"][0]["route"], &pushed["stacks"][1]["route"]], ["noop", "hotswap"]);
    assert_eq!(builds(&stack), ["b"; 3]);
    stack.ok("settle", &[]);
    let synthesised = std::fs::read_to_string(app("cdk/out-b/shop-api.template.json")).unwrap();
    assert_eq!(stack.recorded_template(), synthesised);
    assert_eq!(builds(&stack), ["b"; 3]);

    let resources = stack.ok("status", &[])["resources"].take();
    let is_nested_function = |r: &&Value| {
        r["type"] == "AWS::Lambda::Function" && r["logical_id"].to_string().contains('/')
    };
    let worker =
        resources.as_array().unwrap().iter().find(is_nested_function).unwrap()["logical_id"]
            .as_str()
            .unwrap();
    let code = hotdrop_archive::zip_text(
        "worker.py",
        "def handle(event, context): return {'build': 'pinned'}",
    )
    .unwrap();
    stack.upload(&format!("code/{worker}.zip"), code).succeeds_by("hotswap");
    stack.ok("settle", &[]);
    assert_eq!(builds(&stack), ["b", "b", "pinned"]);
    assert_eq!(stack.ok("drift", &[])["drifted"], json!([]));
}

#[test]
fn a_sam_app_is_pushed_hotswapped_pinned_and_settled() {
    let stack = Deployer::shared().stack("sam");
    let push = |build: &str| {
        stack.deployer.ok(&["push", &app(&format!("sam/out-{build}")), "--target", "sam"])["route"]
            .take()
    };
    assert_eq!(push("a"), "change_set");
    assert_eq!(push("b"), "hotswap");
    assert_eq!(builds(&stack), ["b"; 3]);
    stack.ok("settle", &[]);
    assert_eq!(builds(&stack), ["b"; 3]);

    let mark = stack.deployer.cloud.mark();
    assert_eq!(push("a"), "hotswap");
    let calls = stack.deployer.cloud.calls_since(mark);
    let is_upload = |call: &&crate::harness::Call| {
        call.operation == "PutObject"
            && call.resource.as_ref().unwrap().contains("/stacks/sam/artifacts/")
    };
    assert_eq!(calls.iter().filter(is_upload).count(), 0, "no hash is new");

    let code = hotdrop_archive::zip_text(
        "handler.py",
        "def handle(event, context): return {'build': 'pinned'}",
    )
    .unwrap();
    stack.upload("code/Api.zip", code).succeeds_by("hotswap");
    stack.ok("settle", &[]);
    assert_eq!(builds(&stack)[0], "pinned");
    assert_eq!(stack.ok("drift", &[])["drifted"], json!([]));
}

#[test]
fn local_code_and_a_parameter_file_are_pushed_and_values_are_kept() {
    let stack = Deployer::shared().stack("local-code");
    let folder = Folder::new();
    let mut template = json!({"Parameters": {"Mode": {"Type": "String"}}, "Resources": {"Api": function("Api", &json!("src"))}});
    template = with_property(
        template,
        "Api",
        "Environment",
        json!({"Variables": {"APP_MODE": {"Ref": "Mode"}}}),
    );
    let path = folder.write("template.json", &template);
    folder.write("src/index.py", &source("a"));
    let file =
        folder.write("p.json", &json!({"Parameters": {"Mode": "one"}, "Tags": {"team": "shop"}}));
    stack.deployer.ok(&[
        "push",
        &path,
        "--target",
        "local-code",
        "--parameter",
        &format!("file://{file}"),
    ]);
    assert_eq!(stack.describe().unwrap().tags["team"], "shop");

    folder.write("src/index.py", &source("b"));
    assert_eq!(stack.deployer.ok(&["push", &path, "--target", "local-code"])["route"], "hotswap");
    assert_eq!([&stack.call("Api")["build"], &stack.call("Api")["env"]["APP_MODE"]], ["b", "one"]);

    stack.upload("release.yaml", "parameters:\n  Mode: 2\n").succeeds_by("hotswap");
    assert_eq!(stack.call("Api")["env"]["APP_MODE"], "2");
    stack.upload("release.yaml", "tags: {}\n").succeeds_by("change_set");
    assert!(stack.describe().unwrap().tags.is_empty());
}

#[test]
fn an_overwritten_artifact_redeploys_its_users_and_stays_behind_a_rollback() {
    let stack = Deployer::shared().stack("overwritten");
    stack.create(&stack.app(&["Api", "Worker"], "a"));
    stack.upload("artifacts/a.zip", package("b")).succeeds_by("hotswap");
    assert_eq!([stack.serves("Api"), stack.serves("Worker")], ["b", "b"]);
    stack.ok("settle", &[]);

    stack.ok("rollback", &[]);
    stack.ok("settle", &[]);
    assert_eq!([stack.serves("Api"), stack.serves("Worker")], ["a", "a"]);
    assert_eq!(stack.status()["pins"], json!([]));
}

#[test]
fn an_image_tag_that_is_pushed_again_is_noticed_by_its_digest() {
    let stack = Deployer::shared().stack("retagged");
    let push_image = |build| stack.deployer.cloud.push_image("retagged", build);
    let repository = "000000000000.dkr.ecr.us-east-1.amazonaws.com/retagged";
    let template = json!({"Resources": {"Api": {"Type": "AWS::Lambda::Function", "Properties": {
        "FunctionName": "retagged-Api", "Role": ROLE, "PackageType": "Image", "Code": {"ImageUri": format!("{repository}:latest")},
    }}}});
    push_image("a");
    stack.create(&template);
    stack.drop_template(&template).succeeds_by("noop");
    let digest = push_image("b");
    stack.drop_template(&template).succeeds_by("hotswap");
    assert_eq!(stack.function("Api").image, Some(format!("{repository}@{digest}")));
    stack.ok("settle", &[]);
    assert_contains(&stack.recorded_template(), &digest);
}

#[test]
fn a_changed_variable_leaves_its_siblings_their_true_values() {
    let stack = Deployer::shared().stack("variables");
    put_ssm(stack.deployer, "/variables/typed", "typed-1");
    put_ssm(stack.deployer, "/variables/dynamic", "dynamic-1");
    let template = |extra: Value| {
        let mut variables = json!({"APP_TYPED": {"Ref": "Typed"}, "APP_DYNAMIC": "{{resolve:ssm:/variables/dynamic}}"});
        variables.as_object_mut().unwrap().extend(extra.as_object().unwrap().clone());
        let mut template = with_queue(
            json!({"Resources": {"Api": function("Api", &json!({"ZipFile": source("a")}))}}),
        );
        template["Parameters"] = json!({"Typed": {"Type": "AWS::SSM::Parameter::Value<String>", "Default": "/variables/typed"}});
        with_property(template, "Api", "Environment", json!({"Variables": variables}))
    };
    stack.create(&template(json!({})));
    put_ssm(stack.deployer, "/variables/typed", "typed-2");
    stack
        .drop_template(&template(json!({"APP_QUEUE": {"Fn::GetAtt": ["Queue", "Arn"]}})))
        .succeeds_by("hotswap");
    let hotswapped = stack.call("Api")["env"].take();
    assert_eq!([&hotswapped["APP_TYPED"], &hotswapped["APP_DYNAMIC"]], ["typed-2", "dynamic-1"]);
    assert_contains(&hotswapped["APP_QUEUE"], "arn:aws:sqs:us-east-1:000000000000:variables-Queue");
    stack.ok("settle", &[]);
    assert_eq!(stack.call("Api")["env"], hotswapped);
}

#[test]
fn a_file_saved_on_windows_deploys_as_the_clean_one() {
    let stack = Deployer::shared().stack("windows");
    let template = with_property(stack.app(&["Api"], "a"), "Api", "Description", json!("naïve ☕"));
    stack.create(&template);
    let text = format!("\u{feff}{template:#}").replace('\n', "\r\n");
    stack
        .upload("template.json", text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>())
        .succeeds_by("noop");
}

#[test]
fn an_image_that_is_not_published_gets_a_clear_message() {
    let stack = Deployer::shared().stack("unpublished");
    let release =
        json!({"images": ["000000000000.dkr.ecr.us-east-1.amazonaws.com/cdk-assets:abc"]});
    let message = stack
        .upload("release.json", release.to_string())
        .ends(State::Rejected, "image_not_published");
    assert_contains(&message, "cdk-assets publish");
}
