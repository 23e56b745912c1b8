use std::time::Duration;

use aws_sdk_lambda::Client;
use hotdrop_cloud::{
    ErrorKind,
    functions::{Function, Functions, Provisioning, Routing},
};
use hotdrop_protocol::function::{
    FileSystem, ImageConfig, LoggingConfig, RuntimeManagement, Setting, VpcConfig,
};
use serde_json::{Value, json};
use tokio::time::Instant;

use crate::{
    harness::mocked,
    objects::version,
    wire::{Raw, lambda_error, lambda_not_found, lambda_throttle, ok},
};

/// What the settings of a zip function named `api` are when its template gives none.
pub fn unset_settings() -> Vec<Setting> {
    vec![
        Setting::Description(String::new()),
        Setting::MemorySize(128),
        Setting::Timeout(3),
        Setting::EphemeralStorage(512),
        Setting::KmsKeyArn(String::new()),
        Setting::DeadLetterConfig(String::new()),
        Setting::TracingConfig("PassThrough".into()),
        Setting::SnapStart("None".into()),
        Setting::Layers(Vec::new()),
        Setting::Environment([].into()),
        Setting::VpcConfig(VpcConfig::default()),
        Setting::FileSystemConfigs(Vec::new()),
        Setting::ImageConfig(ImageConfig::default()),
        Setting::LoggingConfig(LoggingConfig {
            format: "Text".into(),
            group: "/aws/lambda/api".into(),
            application_level: None,
            system_level: None,
        }),
    ]
}

/// Each setting with a value that is not its default.
pub fn full_settings() -> Vec<Setting> {
    vec![
        Setting::Description("Orders".into()),
        Setting::Handler("app.main".into()),
        Setting::Runtime("python9.99".into()),
        Setting::MemorySize(256),
        Setting::Timeout(30),
        Setting::EphemeralStorage(1024),
        Setting::KmsKeyArn("arn:key".into()),
        Setting::DeadLetterConfig("arn:queue".into()),
        Setting::TracingConfig("Active".into()),
        Setting::SnapStart("PublishedVersions".into()),
        Setting::Layers(vec!["arn:z:1".into(), "arn:a:2".into()]),
        Setting::Environment([("STAGE".into(), "prod".into())].into()),
        Setting::VpcConfig(VpcConfig {
            subnet_ids: ["subnet-1".into()].into(),
            security_group_ids: ["sg-1".into()].into(),
            ipv6_allowed_for_dual_stack: true,
        }),
        Setting::FileSystemConfigs(vec![FileSystem {
            arn: "arn:efs".into(),
            local_mount_path: "/mnt/data".into(),
        }]),
        Setting::ImageConfig(ImageConfig {
            entry_point: vec!["sh".into()],
            command: vec!["run".into()],
            working_directory: "/app".into(),
        }),
        Setting::LoggingConfig(LoggingConfig {
            format: "JSON".into(),
            group: "shared".into(),
            application_level: Some("DEBUG".into()),
            system_level: Some("WARN".into()),
        }),
    ]
}

/// `full_settings` as a request spells them.
pub fn full_configuration() -> Value {
    json!({
        "Description": "Orders",
        "Handler": "app.main",
        "Runtime": "python9.99",
        "MemorySize": 256,
        "Timeout": 30,
        "EphemeralStorage": {"Size": 1024},
        "KMSKeyArn": "arn:key",
        "DeadLetterConfig": {"TargetArn": "arn:queue"},
        "TracingConfig": {"Mode": "Active"},
        "SnapStart": {"ApplyOn": "PublishedVersions"},
        "Layers": ["arn:z:1", "arn:a:2"],
        "Environment": {"Variables": {"STAGE": "prod"}},
        "VpcConfig": {"SubnetIds": ["subnet-1"], "SecurityGroupIds": ["sg-1"], "Ipv6AllowedForDualStack": true},
        "FileSystemConfigs": [{"Arn": "arn:efs", "LocalMountPath": "/mnt/data"}],
        "ImageConfig": {"EntryPoint": ["sh"], "Command": ["run"], "WorkingDirectory": "/app"},
        "LoggingConfig": {"LogFormat": "JSON", "LogGroup": "shared", "ApplicationLogLevel": "DEBUG", "SystemLogLevel": "WARN"},
    })
}

async fn read(found: Value) -> Function {
    let (aws, _) = mocked([replies!(Client::get_function, [ok(found)])]).await;
    aws.get("api", None).await.unwrap().unwrap()
}

#[track_caller]
fn assert_has(function: &Function, settings: &[Setting]) {
    for setting in settings {
        assert_eq!(function.setting(setting.property()), Some(setting));
    }
}

fn versions(numbers: &[&str], marker: Option<&str>) -> Raw {
    let versions: Vec<_> = numbers.iter().map(|number| json!({"Version": number})).collect();
    ok(json!({"Versions": versions, "NextMarker": marker}))
}

#[tokio::test]
async fn absent_settings_read_as_their_defaults() {
    let function = read(json!({"Configuration": {"FunctionName": "api"}})).await;
    assert_has(&function, &unset_settings());
    assert_has(&function, &[Setting::ReservedConcurrentExecutions(None)]);
    assert_eq!((&*function.state, &*function.architecture), ("Active", "x86_64"));
    assert_eq!((function.update_status, function.tags), (None, Some([].into())));
}

#[tokio::test]
async fn every_setting_is_read_even_with_a_runtime_that_the_sdk_does_not_know() {
    let mut found = full_configuration();
    found["Layers"] = json!([{"Arn": "arn:z:1"}, {"Arn": "arn:a:2"}]);
    found["ImageConfigResponse"] = json!({"ImageConfig": found["ImageConfig"].take()});
    let concurrency = json!({"ReservedConcurrentExecutions": 0});
    let function = read(json!({"Configuration": found, "Concurrency": concurrency})).await;
    assert_has(&function, &full_settings());
    assert_has(&function, &[Setting::ReservedConcurrentExecutions(Some(0))]);
}

#[tokio::test]
async fn a_removed_vpc_reads_as_none() {
    let vpc = json!({"SubnetIds": [], "SecurityGroupIds": [], "VpcId": ""});
    let function = read(json!({"Configuration": {"VpcConfig": vpc}})).await;
    assert_has(&function, &[Setting::VpcConfig(VpcConfig::default())]);
    assert_eq!(function.vpc_id, None);
}

#[tokio::test]
async fn what_lambda_could_not_read_is_unknown_and_not_empty() {
    let error = json!({"ErrorCode": "AccessDeniedException", "Message": "no"});
    let found = json!({"Environment": {"Error": error}, "ImageConfigResponse": {"Error": error}});
    let function = read(json!({"Configuration": found, "TagsError": error})).await;
    assert_eq!((function.setting("Environment"), function.setting("ImageConfig")), (None, None));
    assert_eq!(function.tags, None);
}

#[tokio::test]
async fn a_failed_update_is_read_with_its_time_and_its_reason_code() {
    let function = read(json!({"Configuration": {
        "LastModified": "2026-09-15T00:02:43.060+0000",
        "LastUpdateStatus": "Failed",
        "LastUpdateStatusReason": "No key.",
        "LastUpdateStatusReasonCode": "ANewCode",
    }}))
    .await;
    assert_eq!(function.modified.unwrap().to_string(), "2026-09-15T00:02:43.06Z");
    assert_eq!(function.update_status.as_deref(), Some("Failed"));
    assert_eq!(function.update_reason.as_deref(), Some("No key. (ANewCode)"));
}

#[tokio::test]
async fn an_image_is_named_by_its_digest() {
    let code = json!({"ImageUri": "api:v2", "ResolvedImageUri": "api@sha256:ab"});
    let function = read(json!({"Configuration": {}, "Code": code})).await;
    assert_eq!((function.image.as_deref(), function.code_url), (Some("api@sha256:ab"), None));
}

#[tokio::test]
async fn a_package_that_lambda_only_refers_to_is_named_with_its_version() {
    let object = json!({"S3Bucket": "drops", "S3Key": "a.zip", "S3ObjectVersion": "v1"});
    let code = json!({"ResolvedS3Object": object, "SourceKMSKeyArn": "arn:key"});
    let function = read(json!({"Configuration": {}, "Code": code})).await;
    assert_eq!(function.referenced_object, Some(version("a.zip", "v1")));
    assert_eq!(function.source_kms_key_arn.as_deref(), Some("arn:key"));
}

#[tokio::test]
async fn a_missing_function_has_no_aliases_and_no_versions() {
    let (aws, sent) = mocked([
        replies!(Client::get_function, [lambda_not_found()]),
        replies!(Client::get_alias, [lambda_not_found()]),
        replies!(Client::list_aliases, [lambda_not_found()]),
        replies!(Client::list_versions_by_function, [lambda_not_found()]),
    ])
    .await;
    assert!(aws.get("api", Some("live")).await.unwrap().is_none());
    assert_eq!(sent.only().query["Qualifier"], "live");
    assert!(aws.get_alias("api", "live").await.unwrap().is_none());
    assert!(aws.list_aliases("api").await.unwrap().is_empty());
    let search = aws.search_versions("api", 5).await.unwrap();
    assert!(search.newest.is_none() && !search.has_more);
}

#[tokio::test]
async fn the_newest_version_is_the_highest_number_on_any_page() {
    let pages = [
        versions(&["$LATEST", "9"], Some("m1")),
        versions(&["10"], Some("m2")),
        versions(&[], Some("")),
    ];
    let (aws, sent) = mocked([replies!(Client::list_versions_by_function, pages)]).await;
    assert_eq!(aws.newest_version("api").await.unwrap().unwrap().version, "10");
    let markers: Vec<_> = sent.all().iter().map(|one| one.query.get("Marker").cloned()).collect();
    assert_eq!(markers, [None, Some("m1".into()), Some("m2".into())]);
}

#[tokio::test]
async fn latest_is_not_a_version() {
    let page = versions(&["$LATEST"], None);
    let (aws, _) = mocked([replies!(Client::list_versions_by_function, [page])]).await;
    assert!(aws.newest_version("api").await.unwrap().is_none());
}

#[tokio::test]
async fn a_search_stops_at_its_page_limit_and_says_whether_pages_remain() {
    for (most_pages, newest, has_more) in
        [(0, None, true), (1, Some("1"), true), (2, Some("2"), false)]
    {
        let pages = [versions(&["1"], Some("m1")), versions(&["2"], None)];
        let (aws, sent) = mocked([replies!(Client::list_versions_by_function, pages)]).await;
        let search = aws.search_versions("api", most_pages).await.unwrap();
        assert_eq!(search.newest.map(|found| found.version).as_deref(), newest);
        assert_eq!((search.has_more, sent.count()), (has_more, most_pages));
    }
}

#[tokio::test]
async fn aliases_are_read_from_every_page_with_their_weights() {
    let weights = json!({"AdditionalVersionWeights": {"2": 0.1}});
    let live = json!({"Name": "live", "FunctionVersion": "1", "RoutingConfig": weights, "RevisionId": "r1"});
    let pages = [
        ok(json!({"Aliases": [live], "NextMarker": "m1"})),
        ok(json!({"Aliases": [{"Name": "test", "FunctionVersion": "2"}]})),
    ];
    let (aws, _) = mocked([replies!(Client::list_aliases, pages)]).await;
    let [live, test] = aws.list_aliases("api").await.unwrap().try_into().unwrap();
    assert_eq!((&*live.name, &*live.revision), ("live", "r1"));
    assert_eq!(live.routing, Routing { version: "1".into(), extra: Some(("2".into(), 0.1)) });
    assert_eq!(test.routing, Routing::all_to("2"));
}

#[tokio::test]
async fn settings_with_a_call_of_their_own_read_as_their_defaults_when_absent() {
    let (aws, _) = mocked([
        replies!(Client::get_function_recursion_config, [ok(json!({}))]),
        replies!(Client::get_runtime_management_config, [ok(json!({}))]),
        replies!(Client::get_function_code_signing_config, [ok(json!({})), lambda_not_found()]),
    ])
    .await;
    let automatic =
        RuntimeManagement { update_runtime_on: "Auto".into(), runtime_version_arn: None };
    for setting in [
        Setting::RecursiveLoop("Terminate".into()),
        Setting::RuntimeManagementConfig(automatic),
        Setting::CodeSigningConfigArn(String::new()),
        Setting::CodeSigningConfigArn(String::new()),
    ] {
        assert_eq!(aws.get_setting("api", &setting).await.unwrap(), setting);
    }
    let error = aws.get_setting("api", &Setting::Timeout(3)).await.unwrap_err();
    assert_eq!(error.kind, ErrorKind::Refused);
}

#[tokio::test]
async fn provisioning_is_in_progress_until_it_is_ready_or_has_failed() {
    let failed = json!({"Status": "FAILED", "StatusReason": "FUNCTION_ERROR_INIT_FAILURE"});
    for (reply, expected) in [
        (
            lambda_error(404, "ProvisionedConcurrencyConfigNotFoundException", ""),
            Provisioning::None,
        ),
        (ok(json!({"Status": "IN_PROGRESS"})), Provisioning::InProgress),
        (ok(json!({"Status": "READY"})), Provisioning::Ready),
        (ok(failed), Provisioning::Failed("FUNCTION_ERROR_INIT_FAILURE".into())),
    ] {
        let (aws, _) =
            mocked([replies!(Client::get_provisioned_concurrency_config, [reply])]).await;
        assert_eq!(aws.provisioning("api", "live").await.unwrap(), expected);
    }
}

#[tokio::test(start_paused = true)]
async fn a_throttled_look_at_provisioning_gives_way_before_it_asks_again() {
    let script = [lambda_throttle(), ok(json!({"Status": "READY"}))];
    let (aws, _) = mocked([replies!(Client::get_provisioned_concurrency_config, script)]).await;
    let start = Instant::now();
    assert_eq!(aws.provisioning("api", "live").await.unwrap(), Provisioning::Ready);
    assert!(start.elapsed() >= Duration::from_millis(1500));
}

#[tokio::test]
async fn calls_beyond_a_seconds_worth_of_the_shared_limit_are_paced() {
    let script = [(); 29].map(|()| lambda_not_found());
    let (aws, _) = mocked([replies!(Client::get_alias, script)]).await;
    let start = Instant::now();
    for _ in 0..29 {
        aws.get_alias("api", "live").await.unwrap();
    }
    assert!(start.elapsed() >= Duration::from_millis(950), "{:?}", start.elapsed());
}

#[tokio::test]
async fn a_look_at_provisioning_waits_for_the_calls_that_queue_for_the_limit() {
    let aliases = replies!(Client::get_alias, [(); 20].map(|()| lambda_not_found()));
    let looks = replies!(Client::get_provisioned_concurrency_config, [lambda_not_found()]);
    let (aws, sent) = mocked([aliases, looks]).await;
    let others = futures::future::join_all((0..20).map(|_| aws.get_alias("api", "live")));
    let look = async { aws.provisioning("api", "live").await.map(|_| sent.count()) };
    assert_eq!(futures::join!(others, look).1.unwrap(), 21);
}

#[tokio::test]
async fn a_deleted_layer_version_is_told_from_a_hidden_one() {
    let arn = "arn:aws:lambda:eu-west-1:111122223333:layer:tools:9";
    let denied = lambda_error(403, "AccessDeniedException", "");
    let script = [ok(json!({"Version": 9})), lambda_not_found(), denied];
    let (aws, sent) = mocked([replies!(Client::get_layer_version_by_arn, script)]).await;
    assert!(aws.has_layer_version(arn).await.unwrap());
    assert_eq!(sent.only().query["Arn"], arn);
    assert!(!aws.has_layer_version(arn).await.unwrap());
    assert_eq!(aws.has_layer_version(arn).await.unwrap_err().kind, ErrorKind::Denied);
}
