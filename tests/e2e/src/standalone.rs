//! Functions with no stack, through their whole life.

use hotdrop_cloud::functions::Functions;
use hotdrop_protocol::{function::Setting, report::State::*};
use serde_json::{Value, json};

use crate::harness::{Deployer, Folder, Stack, assert_contains, block_on, template::*, until};

pub fn definition(more: Value) -> String {
    let mut definition = json!({"role": ROLE, "runtime": "python3.12", "handler": "index.handler"});
    definition.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    format!("{definition:#}")
}

fn exists(function: &Stack) -> bool {
    block_on(function.deployer.cloud.aws.get(&function.name, None)).unwrap().is_some()
}

pub fn create_by_hand(function: &Stack) {
    let lambda = function.deployer.cloud.aws.lambda();
    let code =
        aws_sdk_lambda::types::FunctionCode::builder().zip_file(package("theirs").into()).build();
    let request = lambda
        .create_function()
        .function_name(&function.name)
        .role(ROLE)
        .code(code)
        .memory_size(512);
    block_on(request.runtime("python3.12".into()).handler("index.handler").send()).unwrap();
    until("the function", || function.function("").state == "Active");
    function.edit_variables("", &[("APP_THEIRS", "planted-value")]);
    block_on(lambda.publish_version().function_name(&function.name).send()).unwrap();
    block_on(function.deployer.cloud.aws.create_alias(&function.name, "live", "1")).unwrap();
}

#[test]
fn a_function_is_created_updated_rolled_back_repaired_and_destroyed() {
    let function = Deployer::shared().function("life_cycle");
    let code = function.upload("code.zip", package("a"));
    code.reaches(Queued);
    let lag = json!({"kind": "error", "status": 400, "code": "InvalidParameterValueException", "message": "The role defined for the function cannot be assumed by Lambda."});
    function.fault("CreateFunction", "", Some(2), lag);
    function
        .upload(
            "function.json",
            definition(json!({"aliases": ["live", "old"], "tags": {"team": "shop"}})),
        )
        .succeeds_by("hotswap");
    code.reaches(Succeeded);
    assert_eq!(
        [function.serves(""), function.status()["settled"].take()],
        [json!("a"), json!(true)]
    );

    let mark = function.deployer.cloud.mark();
    let changed = json!({"aliases": ["live"], "memory_size": 256, "environment": {"variables": {"APP_MODE": "on"}}});
    function.upload("function.json", definition(changed)).succeeds_by("hotswap");
    let mut writes = function.writes_since(mark);
    writes.sort();
    writes.retain(|operation| operation != "UntagResource");
    assert_eq!(
        writes,
        ["DeleteAlias", "PublishVersion", "UpdateAlias", "UpdateFunctionConfiguration"]
    );
    assert_eq!(
        [&function.call(":live")["memory"], &json!(function.function("").tags)],
        [&json!(256), &json!({})]
    );

    function.set_policy(json!({"probes": {"Function": {"expect": {"ok": true}}}}));
    function.upload("code.zip", package("wrong")).ends(RolledBack, "probe_failed");
    function.upload("code.zip", package("b")).succeeds_by("hotswap");
    let (outputs, live) =
        (function.ok("outputs", &[])["outputs"].take(), function.function(":live"));
    assert_eq!(
        [&outputs["version"], &outputs["source_code_hash"]],
        [live.version.as_str(), live.code_sha256.as_str()]
    );
    assert_eq!(
        outputs["qualified_arn"],
        format!("{}:{}", outputs["arn"].as_str().unwrap(), live.version)
    );
    assert_contains(&outputs["last_modified"], "T");
    function.ok("rollback", &[]);
    assert_eq!(
        [function.serves(""), function.ok("drift", &[])["drifted"].take()],
        [json!("a"), json!([])]
    );

    block_on(function.deployer.cloud.aws.delete("life_cycle")).unwrap();
    assert_eq!(function.fails("drift", &[])["drifted"][0]["properties"], json!(["Deleted"]));
    function.ok("drift", &["--repair"]);
    assert_eq!([&function.serves(""), &function.call(":live")["env"]["APP_MODE"]], ["a", "on"]);
    assert_eq!(function.ok("drift", &[])["drifted"], json!([]));

    for _ in 0..2 {
        function.ok("destroy", &["--yes"]);
        assert!(!exists(&function));
    }
}

#[test]
fn a_bad_definition_or_package_is_refused_before_anything_changes() {
    let function = Deployer::shared().function("refusing");
    function.upload("function.json", definition(json!({})));
    function.upload("code.zip", package("a")).succeeds_by("hotswap");
    let mark = function.deployer.cloud.mark();
    let refused =
        |more, code| function.upload("function.json", definition(more)).ends(Rejected, code);
    assert_contains(&refused(json!({"memory": 1}), "invalid_definition"), "line 5");
    assert_contains(&refused(json!({"timeout": 901}), "invalid_definition"), "timeout");
    let half = json!({"vpc_config": {"subnet_ids": ["subnet-1"], "security_group_ids": []}});
    assert_contains(&refused(half, "invalid_definition"), "security_group_ids");
    refused(
        json!({"source_code_hash": hotdrop_archive::sha256(b"other").base64()}),
        "hash_mismatch",
    );
    refused(json!({"filename": "code.zip"}), "conflicting_code");
    refused(
        json!({"s3_bucket": function.deployer.output("StateBucket"), "s3_key": "policy.json"}),
        "forbidden_reference",
    );
    let own_role =
        block_on(function.deployer.cloud.aws.get("hotdrop-invoke", None)).unwrap().unwrap().role;
    refused(json!({"role": own_role}), "forbidden_reference");
    assert_contains(&refused(json!({"handler": "main.handler"}), "invalid_package"), "main");
    assert_contains(
        &refused(json!({"runtime": "provided.al2023"}), "invalid_package"),
        "bootstrap",
    );
    let misnamed = hotdrop_archive::zip_text("other.py", "").unwrap();
    assert_contains(
        &function.upload("code.zip", misnamed.clone()).ends(Rejected, "invalid_package"),
        "index",
    );
    assert!(function.writes_since(mark).is_empty());
    let no_vpc = json!({"vpc_config": {"subnet_ids": [], "security_group_ids": []}});
    function.upload("function.json", definition(no_vpc)).succeeds_by("noop");

    let stack = function.deployer.stack("refusing");
    stack.create(&stack.app(&["Api"], "a"));
    stack.upload("code/Api.zip", misnamed).ends(Rejected, "invalid_package");
    for name in ["refusing-Api", "hotdrop-upload"] {
        let theirs = function.deployer.function(name);
        theirs.set_policy(json!({"adopt": true}));
        theirs.upload("code.zip", package("b")).ends(Rejected, "forbidden_target");
    }
}

#[test]
fn an_imported_function_keeps_its_settings_and_with_code_only_their_owner() {
    let deployer = Deployer::shared();
    let (whole, code_only) =
        (deployer.function("imported"), deployer.function("imported-code-only"));
    for function in [&whole, &code_only] {
        create_by_hand(function);
        function.upload("code.zip", package("early")).ends(Rejected, "not_adopted");
    }
    let imported = whole.ok("import", &[]);
    assert_eq!(
        [&imported["definition"]["memory_size"], &imported["definition"]["aliases"]],
        [&json!(512), &json!(["live"])]
    );
    assert!(!imported.to_string().contains("planted-value"));
    code_only.ok("import", &["--code-only"]);
    for function in [&whole, &code_only] {
        assert_eq!(function.ok("drift", &[])["drifted"], json!([]));
        function.edit_variables("", &[("APP_THEIRS", "changed")]);
        function.upload("code.zip", package("b")).succeeds_by("hotswap");
        assert_eq!(
            [&function.serves(""), &function.call(":live")["env"]["APP_THEIRS"]],
            ["b", "changed"]
        );
    }
    assert_eq!(whole.fails("drift", &[])["drifted"][0]["properties"], json!(["Environment"]));
    code_only.edit_variables("", &[]);
    assert_eq!(code_only.ok("drift", &[])["drifted"], json!([]));
    code_only.upload("function.json", definition(json!({}))).ends(Rejected, "code_only");
    code_only.ok("rollback", &[]);
    assert_eq!(
        [code_only.serves(""), code_only.call("")["env"].take()],
        [json!("theirs"), json!({})]
    );
}

#[test]
fn push_zips_the_filename_and_a_new_package_type_waits_for_approval() {
    let function = Deployer::shared().function("pushed");
    let (deployer, folder) = (function.deployer, Folder::new());
    let path = folder
        .write("function.yaml", &definition(json!({"function_name": "pushed", "filename": "src"})));
    folder.write("src/index.py", &source("a"));
    assert_eq!(deployer.ok(&["plan", &path])["changes"][0]["action"], "add");
    assert!(!exists(&function));
    deployer.ok(&["push", &path]);
    assert_eq!(
        [function.call("")["build"].take(), deployer.ok(&["push", &path])["route"].take()],
        ["a", "noop"]
    );

    deployer.cloud.create_role("other");
    let role = ROLE.replace("app", "other");
    function
        .upload("function.json", definition(json!({"role": role, "timeout": 9})))
        .succeeds_by("hotswap");
    assert!(
        function.function("").role == role
            && function.function("").settings.contains(&Setting::Timeout(9))
    );

    let image =
        format!("000000000000.dkr.ecr.us-east-1.amazonaws.com/app@sha256:{}", "1".repeat(64));
    let replace = || {
        let awaiting = function
            .upload("function.json", json!({"role": ROLE, "image_uri": image}).to_string())
            .reaches(AwaitingApproval);
        assert_eq!(
            [&awaiting["plan"]["changes"][0]["action"], &function.call("")["build"]],
            ["replace", "a"]
        );
        awaiting["deployment"].as_str().unwrap().to_owned()
    };
    function.fault("CreateFunction", "", Some(1), json!({"kind": "error", "status": 400, "code": "InvalidParameterValueException", "message": "no"}));
    assert_eq!(function.fails("approve", &[&replace()])["state"], "rolled_back");
    function.ok("approve", &[&replace()]);
    assert_eq!(function.function("").image, Some(image));
}
