//! The same build, carried to another target, region and account.

use hotdrop_protocol::report::State;
use serde_json::{Value, json};

use crate::{
    harness::{Deployer, Folder, PACKAGE, assert_contains, run, template::*},
    projects::{app, bootstrap_cdk},
};

/// The local cloud takes an access key of twelve digits for that account's.
const PROD: &str = "222222222222";
const PROD_REGION: &str = "eu-west-1";

/// A SAM project with a function, and another in a nested stack.
fn project(build: &str) -> Folder {
    let folder = Folder::new();
    let function = |id: &str| {
        json!({"Type": "AWS::Serverless::Function", "Properties": {
            "FunctionName": {"Fn::Sub": format!("${{Name}}-{id}")}, "AutoPublishAlias": "live",
            "CodeUri": id, "Handler": "index.handler", "Runtime": "python3.12",
            "Environment": {"Variables": {"APP_TOKEN": {"Ref": "Token"}}},
        }})
    };
    let template = |resources| {
        let parameters =
            json!({"Name": {"Type": "String"}, "Token": {"Type": "String", "NoEcho": true}});
        json!({"Transform": "AWS::Serverless-2016-10-31", "Parameters": parameters, "Resources": resources})
    };
    let child = json!({"Type": "AWS::CloudFormation::Stack", "Properties": {
        "TemplateURL": "child.json", "Parameters": {"Name": {"Ref": "Name"}, "Token": {"Ref": "Token"}},
    }});
    folder.write("template.json", &template(json!({"Api": function("Api"), "Child": child})));
    folder.write("child.json", &template(json!({"Worker": function("Worker")})));
    for id in ["Api", "Worker"] {
        folder.write(&format!("{id}/index.py"), &source(&format!("{id}-{build}")));
    }
    folder
}

#[test]
fn a_build_goes_to_another_account_and_region_with_its_pins_and_without_its_parameters() {
    let deployer = Deployer::on_own_cloud(&[]);
    let home = Folder::new();
    let profile = format!("[prod]\naws_access_key_id = {PROD}\naws_secret_access_key = test\n");
    let credentials = home.write("credentials", &profile);
    let hotdrop = |code: i32, arguments: &[&[&str]]| {
        let mut command = deployer.command(&[&arguments.concat()[..], &["--json"]].concat());
        let ran = run(command.env("AWS_SHARED_CREDENTIALS_FILE", &credentials));
        assert_eq!(ran.code, code, "{arguments:?}\n{}\n{}", ran.stdout, ran.stderr);
        ran.json()
    };
    let in_prod = ["--profile", "prod", "--region", PROD_REGION];
    let to_prod = ["--to-profile", "prod", "--to-region", PROD_REGION];
    let with_prod = |script: &str| {
        let session =
            format!("prod = boto3.Session('{PROD}', 'test', region_name='{PROD_REGION}')");
        deployer.cloud.boto3("sts", &format!("{session}\n{script}"), &[])
    };
    let ask_prod = |function: &str| -> Value {
        let script = format!(
            "print(prod.client('lambda').invoke(FunctionName='{function}:live')['Payload'].read().decode())"
        );
        serde_json::from_str(&with_prod(&script)).unwrap()
    };
    let digests = |dev: &str, prod: &str| {
        [hotdrop(0, &[&["status", dev]]), hotdrop(0, &[&["status", prod], &in_prod])]
            .map(|mut it| it["digest"].take())
    };
    hotdrop(0, &[&["install", "--package", PACKAGE.to_str().unwrap()], &in_prod]);

    let dev = deployer.stack("dev");
    let values =
        ["--parameter", "Name=dev", "--parameter", "Token=dev-secret", "--meta", "commit=abc"];
    hotdrop(0, &[&["push", &project("a").path("template.json"), "--target", "dev"], &values]);
    let promote = ["promote", "dev", "--to", "shop"];
    let promoted = hotdrop(
        0,
        &[&promote, &to_prod, &["--parameter", "Name=shop", "--parameter", "Token=prod-secret"]],
    );
    assert_eq!(
        (&promoted["promoted"]["copied"], &promoted["release_meta"]["commit"]),
        (&json!(3), &json!("abc"))
    );
    assert_eq!(ask_prod("shop-Worker")["env"], json!({"APP_TOKEN": "prod-secret"}));
    let [first, there] = digests("dev", "shop");
    assert_eq!((&there, &promoted["promoted"]["digest"]), (&first, &first));
    assert_contains(&first, "sha256:");

    dev.drop_code("Child/Worker", "pinned").succeeds_by("hotswap");
    let early = hotdrop(1, &[&promote, &to_prod, &["--require-soak", "1h"]]);
    assert_eq!(early["error"]["code"], "not_soaked");
    let promoted = hotdrop(0, &[&promote, &to_prod]);
    assert_eq!(
        (&promoted["promoted"]["copied"], &promoted["route"]),
        (&json!(1), &json!("hotswap"))
    );
    assert_eq!(promoted["pins"], json!(["Child/Worker"]));
    let worker = ask_prod("shop-Worker");
    assert_eq!(
        (&worker["build"], &worker["env"]["APP_TOKEN"]),
        (&json!("pinned"), &json!("prod-secret"))
    );

    // A build without the pin ends the destination's too.
    dev.ok("rollback", &[]);
    assert_eq!(hotdrop(0, &[&promote, &to_prod])["pins"], json!([]));
    assert_eq!(ask_prod("shop-Worker")["build"], "Worker-a");
    assert_eq!(digests("dev", "shop"), [first.clone(), first]);

    // The destination's bucket has other bytes under the key of the CDK's asset.
    bootstrap_cdk(&deployer);
    with_prod(&format!(
        "import glob, io, os, zipfile\n\
         bucket, s3, other = 'cdk-hnb659fds-assets-{PROD}-{PROD_REGION}', prod.client('s3'), io.BytesIO()\n\
         s3.create_bucket(Bucket=bucket, CreateBucketConfiguration={{'LocationConstraint': '{PROD_REGION}'}})\n\
         with zipfile.ZipFile(other, 'w') as z: z.writestr('worker.py', 'def handle(e, c): return {{\"build\": \"other\"}}')\n\
         key = glob.glob('{}/asset.*')[0].rsplit('.', 1)[1] + '.zip'\n\
         s3.put_object(Bucket=bucket, Key=key, Body=other.getvalue())\n\
         prod.client('ssm').put_parameter(Name='/cdk-bootstrap/hnb659fds/version', Value='32', Type='String')",
        app("cdk/out-trio-a")
    ));
    hotdrop(0, &[&["push", &app("cdk/out-trio-a"), "--stack", "trio-api", "--app", "trio"]]);
    let hotfix = ["--target", "trio-data", "--meta", "commit=hotfix", "--tag", "team=data"];
    hotdrop(0, &[&["push", &app("cdk/out-trio-a")], &hotfix]);
    let promoted = hotdrop(0, &[&["promote", "apps/trio", "--to", "apps/trio"], &to_prod]);
    assert_eq!(promoted["promoted"]["changed_members"], json!(["stacks/trio-data"]));
    assert_eq!(
        hotdrop(0, &[&["status", "trio-data"], &in_prod])["release_meta"]["commit"],
        "hotfix"
    );
    assert_eq!(
        ["data", "api"].map(|name| ask_prod(&format!("trio-{name}-Handler"))["build"].take()),
        ["a"; 2]
    );
    let [here, there] = digests("apps/trio", "apps/trio");
    assert!(here.is_string() && here == there, "{here} {there}");

    let tied = deployer.stack("tied");
    tied.create(&tied.app(&["Api"], "a"));
    let refused = hotdrop(1, &[&["promote", "tied", "--to", "tied"], &to_prod]);
    assert_eq!(refused["error"]["code"], "not_portable");
    assert_contains(&refused["error"]["message"], "names the account 000000000000");
}

#[test]
fn within_one_account_it_needs_a_soak_without_drift_and_the_destinations_approval() {
    let deployer = Deployer::shared();
    let (staging, live) = (deployer.stack("soak-artifacts"), deployer.stack("soak-live"));
    live.create(&live.app(&["Api"], "old"));
    staging.create(&staging.app(&["Api"], "a"));
    let soaked = ["--to", "soak-live", "--require-soak", "1s", "--no-wait"];

    staging.edit_variables("Api", &[("APP_BY_HAND", "1")]);
    assert_contains(&staging.fails("promote", &soaked)["error"]["message"], "has drift");
    staging.ok("drift", &["--repair"]);
    staging.ok("drift", &[]);
    std::thread::sleep(std::time::Duration::from_secs(1));

    // The source's key is overwritten with code that is refused, and the live bytes go even so.
    staging.upload("artifacts/a.zip", "no zip").ends(State::Rejected, "invalid_package");
    live.set_policy(json!({"approval": "always"}));
    // The destination has other bytes under the name of the hash, and S3 holds no checksum of them.
    let name = hotdrop_archive::sha256(&package("a")).hex();
    live.upload(&format!("artifacts/{name}.zip"), package("other"));
    assert_eq!(staging.ok("promote", &soaked)["promoted"]["copied"], 1);
    let waiting = live.status_when("the approval", |status| status["state"] == "awaiting_approval");
    assert_eq!(live.serves("Api"), "old");
    live.ok("approve", &[waiting["deployment"].as_str().unwrap()]);
    assert_eq!(live.serves("Api"), "a");

    for (to, words) in
        [("soak-artifacts", "both a source and a destination"), ("apps/soak", "cannot go to")]
    {
        assert_contains(&staging.fails("promote", &["--to", to])["error"]["message"], words);
    }
}

#[test]
fn a_function_gets_the_code_and_keeps_its_own_settings() {
    let deployer = Deployer::shared();
    let [dev, prod] = ["promoted-dev", "promoted-prod"].map(|name| deployer.function(name));
    for (function, memory) in [(&dev, 128), (&prod, 256)] {
        let definition = json!({"role": ROLE, "runtime": "python3.12", "handler": "index.handler", "memory_size": memory});
        function.upload("function.json", definition.to_string());
        function.upload("code.zip", package(&function.name)).reaches(State::Succeeded);
    }
    dev.ok("promote", &["--to", &prod.target]);
    let answer = prod.call("");
    assert_eq!((&answer["build"], &answer["memory"]), (&json!("promoted-dev"), &json!(256)));
    assert_eq!(prod.ok("status", &[])["digest"], dev.ok("status", &[])["digest"]);
}
