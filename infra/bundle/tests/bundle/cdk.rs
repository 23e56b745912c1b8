use serde_json::{Value, json};

use crate::*;

const ASSET_BUCKET: &str = "cdk-hnb659fds-assets-111122223333-eu-west-1";

/// A stack artifact, with the fields of `extra` on top.
fn stack(extra: Value) -> Value {
    let mut stack =
        json!({"type": "aws:cloudformation:stack", "properties": {"templateFile": "t.json"}});
    stack.as_object_mut().unwrap().extend(extra.as_object().unwrap().clone());
    stack
}

fn assembly(artifacts: Value, files: &[(&str, &str)]) -> TempDir {
    let manifest = json!({"artifacts": artifacts}).to_string();
    let template = r#"{"Parameters": {"Size": {}}, "Resources": {"Queue": {}}}"#;
    project(&[&[("manifest.json", manifest.as_str()), ("t.json", template)], files].concat())
}

fn with_assets(assets: Value) -> TempDir {
    let manifest = json!({"type": "cdk:asset-manifest", "properties": {"file": "assets.json"}});
    assembly(
        json!({"a": stack(json!({"dependencies": ["assets"]})), "assets": manifest}),
        &[("assets.json", &assets.to_string())],
    )
}

#[test]
fn the_real_app_keeps_its_templates_and_brings_its_assets() {
    for label in ["a", "b"] {
        let folder = app(&format!("cdk/out-{label}"));
        let bundle = bundled(&folder, &options(None));
        assert_eq!(names(&bundle), ["shop-queues", "shop-api"]);
        assert!(bundle.warnings.is_empty() && bundle.stacks[0].artifacts.is_empty());

        let api = &bundle.stacks[1];
        assert_eq!(api.release.tags, Some([("team".into(), "shop".into())].into()));
        assert_eq!((api.release.assets.len(), api.artifacts.len(), api.nested.len()), (4, 4, 1));
        let (location, child) = api.nested.first_key_value().unwrap();
        assert!(api.template.text.expose().contains(location.strip_prefix(ASSET_BUCKET).unwrap()));

        for (template, code) in [(&api.template, "handler.py"), (child, "worker.py")] {
            assert_eq!(
                template.text.expose(),
                fs::read_to_string(folder.join(&template.name)).unwrap()
            );
            let tree = hotdrop_template::parse(template.text.expose()).unwrap();
            let mut resources = tree.get("Resources").unwrap().entries();
            let key = resources
                .find_map(|(_, resource)| {
                    resource.get_path(&["Properties", "Code", "S3Key"])?.as_str()
                })
                .unwrap();
            let asset = api.release.assets.iter().find(|asset| asset.key == key).unwrap();
            assert_eq!(asset.bucket, ASSET_BUCKET);
            assert!(
                unzip(artifact(api, &asset.source), code).contains(&format!("BUILD = \"{label}\""))
            );
        }
    }
}

#[test]
fn a_target_selects_a_stack_or_names_the_only_one() {
    let selected = bundled(app("cdk/out-a"), &options(Some("shop-api")));
    assert_eq!(names(&selected), ["shop-api"]);
    assert_eq!(selected.warnings, ["shop-api depends on shop-queues, which --target leaves out"]);
    assert!(
        refusal(app("cdk/out-a"), &options(Some("shop"))).ends_with("one of shop-queues, shop-api")
    );
    assert_eq!(
        names(&bundled(assembly(json!({"a": stack(json!({}))}), &[]), &options(Some("b")))),
        ["b"]
    );
}

#[test]
fn stacks_follow_their_dependencies_into_nested_assemblies() {
    let named = stack(json!({"properties": {"templateFile": "t.json", "stackName": "prod-db"}}));
    let stage =
        json!({"artifacts": {"web": stack(json!({"dependencies": ["ProdDb"]})), "ProdDb": named}});
    let folder = assembly(
        json!({
            "last": stack(json!({"dependencies": ["stage"]})),
            "stage": {"type": "cdk:cloud-assembly", "properties": {"directoryName": "stage"}},
            "other": {"type": "cdk:from-the-future", "properties": {"flags": []}},
        }),
        &[("stage/manifest.json", &stage.to_string()), ("stage/t.json", ONE_QUEUE)],
    );
    let given = Options { parameters: [("Size".into(), "2".into())].into(), ..options(None) };
    let bundle = bundled(&folder, &given);
    assert_eq!(names(&bundle), ["prod-db", "web", "last"]);
    assert_eq!(
        bundle.stacks.iter().map(|stack| stack.release.parameters.len()).collect::<Vec<_>>(),
        [0, 0, 1]
    );
}

#[test]
fn given_parameters_and_tags_win_over_the_manifests() {
    let properties = json!({"templateFile": "t.json", "parameters": {"Size": "1", "B": "1"}, "tags": {"a": "1", "b": "1"}});
    let given = Options {
        parameters: [("Size".into(), "2".into())].into(),
        tags: Some([("a".into(), "2".into())].into()),
        ..options(None)
    };
    let bundle =
        bundled(assembly(json!({"a": stack(json!({"properties": properties}))}), &[]), &given);
    let expected = json!({"parameters": {"Size": "2", "B": "1"}, "tags": {"a": "2", "b": "1"}});
    assert_eq!(json!(bundle.stacks[0].release), expected);
}

#[test]
fn protection_and_topics_are_written_only_where_the_manifest_has_them() {
    for (settings, expected) in [
        (json!({}), json!({"tags": {}})),
        (
            json!({"terminationProtection": false}),
            json!({"tags": {}, "termination_protection": false}),
        ),
        (
            json!({"terminationProtection": true, "notificationArns": ["arn:a"]}),
            json!({"tags": {}, "termination_protection": true, "notification_arns": ["arn:a"]}),
        ),
    ] {
        let mut properties = settings;
        properties["templateFile"] = "t.json".into();
        let folder = assembly(json!({"a": stack(json!({"properties": properties}))}), &[]);
        assert_eq!(json!(bundled(&folder, &options(None)).stacks[0].release), expected);
    }
}

#[test]
fn an_assembly_that_is_older_than_its_app_gets_a_warning() {
    let manifest = json!({"artifacts": {"shop": stack(json!({}))}}).to_string();
    let files = [
        ("cdk.json", "{}"),
        ("lib/shop.ts", ""),
        ("node_modules/a.js", ""),
        ("cdk.out/manifest.json", &manifest),
        ("cdk.out/t.json", ONE_QUEUE),
    ];
    let after_edit = |file| warnings_after_edit(&files, "cdk.out/manifest.json", file, "cdk.out");
    assert_eq!(
        after_edit("lib/shop.ts"),
        "lib/shop.ts has changed since the last `cdk synth`; run that again"
    );
    assert_eq!([after_edit("node_modules/a.js"), after_edit("cdk.out/t.json")], ["", ""]);
}

#[test]
fn of_stacks_with_one_name_a_target_selects_the_one_for_this_region() {
    let placed = |region: &str| {
        let properties =
            json!({"templateFile": "t.json", "stackName": "a", "tags": {"in": region}});
        stack(
            json!({"environment": format!("aws://111122223333/{region}"), "properties": properties}),
        )
    };
    let folder = assembly(json!({"Us": placed("us-east-1"), "Eu": placed("eu-west-1")}), &[]);
    assert_eq!(
        bundled(&folder, &options(Some("a"))).stacks[0].release.tags.as_ref().unwrap()["in"],
        "eu-west-1"
    );
}

#[test]
fn an_asset_is_checked_as_the_package_that_it_becomes() {
    let manifest = json!({"type": "cdk:asset-manifest", "properties": {"file": "assets.json"}});
    let assets = json!({"files": {"code": {
        "source": {"path": "asset.1", "packaging": "zip"},
        "destinations": {"here": {"bucketName": "assets", "objectKey": "1.zip"}},
    }}});
    let with_file = |name| {
        let function = json!({"Type": "AWS::Lambda::Function", "Properties": {
            "Runtime": "python3.12", "Handler": "main.handle", "Code": {"S3Bucket": "assets", "S3Key": "1.zip"},
        }});
        let template = json!({"Resources": {"Api": function}}).to_string();
        assembly(
            json!({"a": stack(json!({"dependencies": ["assets"]})), "assets": manifest}),
            &[
                ("t.json", &template),
                ("assets.json", &assets.to_string()),
                ("asset.1/.env", ""),
                (name, ""),
            ],
        )
    };
    let error = bundle(with_file("asset.1/other.py").path(), &options(None)).unwrap_err();
    assert!(error.is_invalid_package(), "{error}");
    let warnings = bundled(with_file("asset.1/main.py"), &options(None)).warnings;
    assert!(
        matches!(&warnings[..], [only] if only.contains(".env is in the package")),
        "{warnings:?}"
    );
}

#[test]
fn an_image_asset_becomes_a_uri_that_must_exist() {
    let destination = json!({"repositoryName": "images-${AWS::AccountId}", "imageTag": "abc"});
    let folder = with_assets(
        json!({"dockerImages": {"abc": {"source": {"directory": "x"}, "destinations": {"d": destination}}}}),
    );
    let images = &bundled(&folder, &options(None)).stacks[0].release.images;
    assert_eq!(images, &["111122223333.dkr.ecr.eu-west-1.amazonaws.com/images-111122223333:abc"]);
}

#[test]
fn an_assembly_that_cannot_be_deployed_says_why() {
    let one = |extra| assembly(json!({"a": stack(extra)}), &[]);
    let beside = |name, text| {
        assembly(json!({"a": stack(json!({"additionalMetadataFile": "m.json"}))}), &[(name, text)])
    };
    let twin = stack(json!({"properties": {"templateFile": "t.json", "stackName": "a"}}));
    for (folder, expected) in [
        (
            beside("manifest.json", r#"{"missing": [{"key": "vpc-provider:x"}]}"#),
            "looked up (vpc-provider:x)",
        ),
        (
            beside("manifest.json", "{\n\"artifacts\": 1}"),
            "manifest.json: line 2 is not in the format that the CDK writes",
        ),
        (beside("manifest.json", "{}"), "holds nothing to deploy"),
        (
            beside("m.json", r#"{"/a/Api": [{"type": "aws:cdk:error"}]}"#),
            "an error from \"/a/Api\"",
        ),
        (
            beside(
                "validation-report.json",
                r#"{"pluginReports": [{"pluginName": "nag", "conclusion": "failure"}]}"#,
            ),
            "an error from \"nag\"",
        ),
        (one(json!({"metadata": {"/a": [{"type": "aws:cdk:asset"}]}})), "CDK v1's legacy format"),
        (
            one(json!({"environment": "aws://999999999999/unknown-region"})),
            "is for aws://999999999999/",
        ),
        (
            one(json!({"environment": "aws://unknown-account/us-east-1"})),
            "is in aws://111122223333/eu-west-1",
        ),
        (one(json!({"dependencies": ["a"]})), "form a loop"),
        (
            one(json!({"type": "cdk:cloud-assembly", "properties": {"directoryName": "."}})),
            "nested in itself",
        ),
        (assembly(json!({"a": stack(json!({})), "b": twin}), &[]), "two stacks named a"),
        (
            with_assets(
                json!({"files": {"f": {"source": {"executable": ["make"]}, "destinations": {}}}}),
            ),
            "built by running a command",
        ),
        (
            with_assets(json!({"files": {"f": {"source": {"path": "gone"}, "destinations": {}}}})),
            "cannot read gone",
        ),
    ] {
        let message = refusal(&folder, &options(None));
        assert!(message.contains(expected), "{message}");
    }
}
