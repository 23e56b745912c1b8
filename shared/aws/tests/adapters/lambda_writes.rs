use std::time::Duration;

use aws_sdk_lambda::Client;
use hotdrop_cloud::{
    ErrorKind,
    functions::{Functions, PublishRequest, Reply, Routing},
};
use hotdrop_protocol::function::{Code, CodeSource, Layer, RuntimeManagement, Setting};
use serde_json::{Value, json};
use tokio::time::Instant;

use crate::{
    harness::{mocked, unanswered},
    lambda_reads::{full_configuration, full_settings, unset_settings},
    objects::version,
    wire::{lambda_error, lambda_not_found, lambda_throttle, ok, raw},
};

const PATIENCE: Duration = Duration::from_secs(300);

fn code(source: CodeSource) -> Code {
    let architecture = "arm64".into();
    Code { source, sha256: None, architecture, storage_mode: None, source_kms_key_arn: None }
}

fn image() -> Code {
    code(CodeSource::Image("api@sha256:ab".into()))
}

fn referenced() -> Code {
    Code {
        storage_mode: Some("REFERENCE".into()),
        source_kms_key_arn: Some("arn:key".into()),
        ..code(CodeSource::Object(version("a.zip", "v1")))
    }
}

fn referenced_on_the_wire() -> Value {
    json!({
        "S3Bucket": "drops",
        "S3Key": "a.zip",
        "S3ObjectVersion": "v1",
        "S3ObjectStorageMode": "REFERENCE",
        "SourceKMSKeyArn": "arn:key",
    })
}

fn merged(mut first: Value, second: Value) -> Value {
    first.as_object_mut().unwrap().extend(second.as_object().unwrap().clone());
    first
}

async fn sent_to_update(settings: &[Setting]) -> Value {
    let (aws, sent) =
        mocked([replies!(Client::update_function_configuration, [ok(json!({}))])]).await;
    aws.update_settings("api", settings, "r1").await.unwrap();
    sent.only().json()
}

async fn sent_to_create(code: &Code, settings: &[Setting], tags: &[(&str, &str)]) -> Value {
    let created = ok(json!({"CodeSha256": "hash"}));
    let (aws, sent) = mocked([replies!(Client::create_function, [created])]).await;
    let settings = [settings, &[Setting::Role("arn:role".into())]].concat();
    let tags = tags.iter().map(|&(key, value)| (key.into(), value.into())).collect();
    assert_eq!(aws.create("api", code, &settings, &tags).await.unwrap().as_str(), "hash");
    sent.only().json()
}

#[tokio::test]
async fn an_update_sends_only_the_given_settings_and_the_revision() {
    let sent = sent_to_update(&[Setting::Timeout(9)]).await;
    assert_eq!(sent, json!({"Timeout": 9, "RevisionId": "r1"}));
    let sent = sent_to_update(&full_settings()).await;
    assert_eq!(sent, merged(full_configuration(), json!({"RevisionId": "r1"})));
}

#[tokio::test]
async fn a_removed_setting_is_sent_as_the_value_that_resets_it() {
    let expected = json!({
        "RevisionId": "r1",
        "Description": "",
        "MemorySize": 128,
        "Timeout": 3,
        "EphemeralStorage": {"Size": 512},
        "KMSKeyArn": "",
        "DeadLetterConfig": {"TargetArn": ""},
        "TracingConfig": {"Mode": "PassThrough"},
        "SnapStart": {"ApplyOn": "None"},
        "Layers": [],
        "Environment": {"Variables": {}},
        "VpcConfig": {"SubnetIds": [], "SecurityGroupIds": [], "Ipv6AllowedForDualStack": false},
        "FileSystemConfigs": [],
        "ImageConfig": {},
        "LoggingConfig": {"LogFormat": "Text", "LogGroup": "/aws/lambda/api"},
    });
    assert_eq!(sent_to_update(&unset_settings()).await, expected);
}

#[tokio::test]
async fn a_setting_given_to_the_wrong_call_is_refused_and_not_dropped() {
    let (aws, _) = mocked([]).await;
    let update = aws.update_settings("api", &[Setting::RecursiveLoop("Allow".into())], "r1").await;
    assert_eq!(update.unwrap_err().kind, ErrorKind::Refused);
    let put = aws.put_setting("api", &Setting::Timeout(3)).await;
    assert_eq!(put.unwrap_err().kind, ErrorKind::Refused);
}

#[tokio::test]
async fn a_setting_with_a_call_of_its_own_is_put_when_given_and_deleted_when_removed() {
    let (aws, sent) = mocked([
        replies!(Client::put_function_concurrency, [ok(json!({}))]),
        replies!(Client::delete_function_concurrency, [raw(204, "")]),
        replies!(Client::put_function_code_signing_config, [ok(json!({}))]),
        replies!(Client::delete_function_code_signing_config, [lambda_not_found()]),
        replies!(Client::put_function_recursion_config, [ok(json!({}))]),
        replies!(Client::put_runtime_management_config, [ok(json!({}))]),
    ])
    .await;
    let manual = Setting::RuntimeManagementConfig(RuntimeManagement {
        update_runtime_on: "Manual".into(),
        runtime_version_arn: Some("arn:runtime".into()),
    });
    for (setting, body) in [
        (
            Setting::ReservedConcurrentExecutions(Some(0)),
            Some(json!({"ReservedConcurrentExecutions": 0})),
        ),
        (Setting::ReservedConcurrentExecutions(None), None),
        (
            Setting::CodeSigningConfigArn("arn:csc".into()),
            Some(json!({"CodeSigningConfigArn": "arn:csc"})),
        ),
        (Setting::CodeSigningConfigArn(String::new()), None),
        (Setting::RecursiveLoop("Allow".into()), Some(json!({"RecursiveLoop": "Allow"}))),
        (manual, Some(json!({"UpdateRuntimeOn": "Manual", "RuntimeVersionArn": "arn:runtime"}))),
    ] {
        aws.put_setting("api", &setting).await.unwrap();
        let request = sent.all().pop().unwrap();
        assert_eq!((request.method != "DELETE").then(|| request.json()), body);
    }
}

#[tokio::test]
async fn a_code_update_sends_again_all_that_lambda_would_reset() {
    let (aws, sent) = mocked([replies!(Client::update_function_code, [ok(json!({}))])]).await;
    aws.update_code("api", &referenced(), "r1", true).await.unwrap();
    let rest = json!({"Architectures": ["arm64"], "RevisionId": "r1", "Publish": true});
    assert_eq!(sent.only().json(), merged(referenced_on_the_wire(), rest));
    assert_eq!(sent.only().attempt_timeout, Some(Duration::from_secs(90)));
}

#[tokio::test]
async fn a_reply_without_a_code_hash_reads_as_an_empty_hash() {
    let updated = ok(json!({"Version": "4", "State": "Pending", "RevisionId": "r2"}));
    let (aws, _) = mocked([replies!(Client::update_function_code, [updated])]).await;
    let function = aws.update_code("api", &referenced(), "r1", true).await.unwrap();
    assert_eq!((function.code_sha256.as_str(), &*function.version), ("", "4"));
    assert_eq!((&*function.state, &*function.revision), ("Pending", "r2"));
}

#[tokio::test]
async fn a_function_is_created_with_its_storage_mode_and_source_key() {
    let sent = sent_to_create(&referenced(), &[], &[]).await;
    assert_eq!(sent["Code"], referenced_on_the_wire());
}

#[tokio::test]
async fn a_function_is_created_with_every_setting_and_its_tags() {
    let rest = json!({
        "FunctionName": "api",
        "Role": "arn:role",
        "PackageType": "Image",
        "Code": {"ImageUri": "api@sha256:ab"},
        "Architectures": ["arm64"],
        "Tags": {"team": "shop"},
    });
    let sent = sent_to_create(&image(), &full_settings(), &[("team", "shop")]).await;
    assert_eq!(sent, merged(full_configuration(), rest));
}

#[tokio::test]
async fn a_function_is_created_without_the_empty_values_that_only_an_update_accepts() {
    let mut settings = unset_settings();
    settings.extend([Setting::Handler(String::new()), Setting::Runtime(String::new())]);
    let sent = sent_to_create(&image(), &settings, &[]).await;
    let names = "Handler Runtime KMSKeyArn DeadLetterConfig VpcConfig ImageConfig Layers \
                 FileSystemConfigs SnapStart Tags";
    for name in names.split_whitespace() {
        assert_eq!(sent.get(name), None, "{name}");
    }
}

#[tokio::test]
async fn inline_code_is_sent_as_a_zip() {
    let inline = code(CodeSource::Inline { file_name: "index.py".into(), text: "pass".into() });
    let sent = sent_to_create(&inline, &[], &[]).await;
    let zip =
        aws_smithy_types::base64::encode(hotdrop_archive::zip_text("index.py", "pass").unwrap());
    assert_eq!((&sent["PackageType"], &sent["Code"]), (&json!("Zip"), &json!({"ZipFile": zip})));
}

#[tokio::test]
async fn a_version_is_guarded_by_the_revision_and_by_the_hash_if_that_is_known() {
    for (hash, guard) in [("hash", json!({"CodeSha256": "hash"})), ("", json!({}))] {
        let published = ok(json!({"Version": "2"}));
        let (aws, sent) = mocked([replies!(Client::publish_version, [published])]).await;
        let request =
            PublishRequest { description: None, code_sha256: &hash.into(), revision: "r1" };
        assert_eq!(aws.publish_version("api", request).await.unwrap().version, "2");
        assert_eq!(sent.only().json(), merged(guard, json!({"RevisionId": "r1"})));
    }
}

#[tokio::test]
async fn only_a_numbered_version_is_ever_deleted() {
    let (aws, sent) = mocked([replies!(Client::delete_function, [raw(204, "")])]).await;
    for version in ["", "$LATEST", "live"] {
        assert_eq!(aws.delete_version("api", version).await.unwrap_err().kind, ErrorKind::Refused);
    }
    aws.delete_version("api", "7").await.unwrap();
    assert_eq!(sent.only().query["Qualifier"], "7");
}

#[tokio::test]
async fn an_alias_update_always_sends_its_weights_so_that_old_ones_are_cleared() {
    for (extra, weights) in [(None, json!({})), (Some(("3".into(), 0.25)), json!({"3": 0.25}))] {
        let moved = ok(json!({"RevisionId": "r2"}));
        let (aws, sent) = mocked([replies!(Client::update_alias, [moved])]).await;
        let routing = Routing { version: "2".into(), extra };
        assert_eq!(aws.update_alias("api", "live", &routing, "r1").await.unwrap().revision, "r2");
        let weights = json!({"AdditionalVersionWeights": weights});
        let expected =
            json!({"FunctionVersion": "2", "RoutingConfig": weights, "RevisionId": "r1"});
        assert_eq!(sent.only().json(), expected);
    }
}

#[tokio::test]
async fn an_alias_update_without_a_revision_is_unguarded() {
    let (aws, sent) = mocked([replies!(Client::update_alias, [ok(json!({}))])]).await;
    aws.update_alias("api", "live", &Routing::all_to("2"), "").await.unwrap();
    assert_eq!(sent.only().json().get("RevisionId"), None);
}

#[tokio::test(start_paused = true)]
async fn the_calls_that_make_code_live_retry_a_throttle_often_and_soon() {
    let script = [vec![lambda_throttle(); 8], vec![ok(json!({}))]].concat();
    let (aws, _) = mocked([
        replies!(Client::update_function_code, script.clone()),
        replies!(Client::update_alias, script),
    ])
    .await;
    let start = Instant::now();
    aws.update_code("api", &image(), "r1", false).await.unwrap();
    aws.update_alias("api", "live", &Routing::all_to("2"), "r1").await.unwrap();
    assert!(start.elapsed() < Duration::from_secs(5));
}

#[tokio::test]
async fn tags_are_added_and_removed_by_key() {
    let (aws, sent) = mocked([
        replies!(Client::tag_resource, [raw(204, "")]),
        replies!(Client::untag_resource, [raw(204, "")]),
    ])
    .await;
    aws.tag("arn:api", &[("team".into(), String::new())].into()).await.unwrap();
    aws.untag("arn:api", &["cost centre".into()]).await.unwrap();
    assert_eq!(sent.all()[0].json(), json!({"Tags": {"team": ""}}));
    assert_eq!(sent.all()[1].query["tagKeys"], "cost centre");
}

#[tokio::test]
async fn a_layer_is_published_without_its_empty_lists() {
    let published = ok(json!({"LayerArn": "arn:tools", "LayerVersionArn": "arn:tools:9"}));
    let (aws, sent) = mocked([replies!(Client::publish_layer_version, [published])]).await;
    let layer = Layer {
        name: "tools".into(),
        content: version("a.zip", "v1"),
        description: None,
        license_info: None,
        compatible_runtimes: Vec::new(),
        compatible_architectures: vec!["arm64".into()],
    };
    assert_eq!(aws.publish_layer(&layer).await.unwrap(), "arn:tools:9");
    let content = json!({"S3Bucket": "drops", "S3Key": "a.zip", "S3ObjectVersion": "v1"});
    assert_eq!(
        sent.only().json(),
        json!({"Content": content, "CompatibleArchitectures": ["arm64"]})
    );
}

#[tokio::test]
async fn a_layer_version_is_deleted_by_the_name_and_number_in_its_arn() {
    let (aws, sent) = mocked([replies!(Client::delete_layer_version, [raw(204, "")])]).await;
    let layer = "arn:aws:lambda:eu-west-1:111122223333:layer:tools";
    assert_eq!(aws.delete_layer_version(layer).await.unwrap_err().kind, ErrorKind::Refused);
    aws.delete_layer_version(&format!("{layer}:9")).await.unwrap();
    assert!(sent.only().path.ends_with("/layers/tools/versions/9"));
}

#[tokio::test]
async fn a_functions_error_is_told_from_its_answer() {
    let script = [raw(200, "1"), raw(200, "2").header("x-amz-function-error", "Unhandled")];
    let (aws, sent) = mocked([replies!(Client::invoke, script)]).await;
    let answer = aws.invoke("api", Some("7"), "{}".into(), PATIENCE).await.unwrap();
    assert!(matches!(answer, Reply::Payload(payload) if payload == "1"));
    assert_eq!((&*sent.only().query["Qualifier"], &*sent.only().body), ("7", "{}"));
    let answer = aws.invoke("api", None, "{}".into(), PATIENCE).await.unwrap();
    assert!(matches!(answer, Reply::Error(payload) if payload == "2"));
}

#[tokio::test]
async fn a_traced_invoke_has_its_log_unless_lambda_gives_none_for_that_function() {
    let logged =
        raw(200, "1").header("x-amz-log-result", "aGVsbG8=").header("x-amzn-requestid", "r1");
    let (aws, _) = mocked([replies!(Client::invoke, [logged])]).await;
    let (_, trace) = aws.invoke_traced("api", None, "{}".into(), PATIENCE).await.unwrap();
    assert_eq!((trace.log.expose(), trace.request_id.as_deref()), ("hello", Some("r1")));

    let refusal = "Tail logs are not supported for functions configured with capacity provider";
    let script = [lambda_error(400, "InvalidParameterValueException", refusal), raw(200, "1")];
    let (aws, sent) = mocked([replies!(Client::invoke, script)]).await;
    let (answer, _) = aws.invoke_traced("api", None, "{}".into(), PATIENCE).await.unwrap();
    assert!(matches!(answer, Reply::Payload(payload) if payload == "1"));
    let asked: Vec<_> = sent.all().iter().map(|it| it.header("x-amz-log-type").is_some()).collect();
    assert_eq!(asked, [true, false]);
}

#[tokio::test]
async fn an_invoke_is_never_retried() {
    for reply in [lambda_throttle(), lambda_error(500, "ServiceException", "")] {
        let (aws, sent) = mocked([replies!(Client::invoke, [reply, raw(200, "1")])]).await;
        let error = aws.invoke("api", None, "{}".into(), PATIENCE).await.unwrap_err();
        assert_eq!((error.kind, sent.count()), (ErrorKind::Transient, 1));
    }
}

#[tokio::test(start_paused = true)]
async fn an_invoke_waits_once_for_as_long_as_its_caller_asks() {
    let (aws, sent) = unanswered().await;
    let start = Instant::now();
    let answer = aws.invoke("api", None, "{}".into(), PATIENCE).await.unwrap();
    assert!(matches!(answer, Reply::TimedOut));
    assert_eq!((start.elapsed().as_secs(), sent.count()), (PATIENCE.as_secs(), 1));
}
