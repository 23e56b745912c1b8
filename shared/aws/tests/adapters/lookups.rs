use std::collections::BTreeMap;

use aws_sdk_cloudwatch::{
    operation::describe_alarms::DescribeAlarmsOutput,
    types::{AlarmType, CompositeAlarm, MetricAlarm, StateValue},
};
use aws_smithy_mocks::mock;
use hotdrop_cloud::{
    ErrorKind,
    services::{Lookups, VersionOfAlias},
};
use hotdrop_protocol::canary::Usage;
use serde_json::json;

use crate::{
    harness::mocked,
    wire::{json_error, ok},
};

const REGISTRY: &str = "444455556666.dkr.ecr.eu-west-1.amazonaws.com";

#[tokio::test]
async fn a_secure_parameter_is_neither_decrypted_nor_returned() {
    let found = ["String", "SecureString"]
        .map(|kind| ok(json!({"Parameter": {"Type": kind, "Value": "7"}})));
    let (aws, sent) = mocked([replies!(aws_sdk_ssm::Client::get_parameter, found)]).await;
    assert_eq!(aws.ssm_parameter("/size").await.unwrap(), Some("7".into()));
    assert_eq!(aws.ssm_parameter("/size").await.unwrap(), None);
    assert_eq!(sent.all()[1].json(), json!({"Name": "/size"}));
}

#[tokio::test]
async fn secrets_manager_is_never_asked_through_ssm() {
    let (aws, sent) = mocked([]).await;
    assert_eq!(aws.ssm_parameter("/aws/reference/secretsmanager/db").await.unwrap(), None);
    assert_eq!(sent.count(), 0);
}

#[tokio::test]
async fn a_missing_parameter_is_none_but_a_hidden_one_is_an_error() {
    let codes = ["ParameterNotFound", "ParameterVersionNotFound", "AccessDeniedException"];
    let errors = codes.map(|code| json_error(code, ""));
    let (aws, _) = mocked([replies!(aws_sdk_ssm::Client::get_parameter, errors)]).await;
    assert_eq!(aws.ssm_parameter("/size").await.unwrap(), None);
    assert_eq!(aws.ssm_parameter("/size:9").await.unwrap(), None);
    assert_eq!(aws.ssm_parameter("/size").await.unwrap_err().kind, ErrorKind::Denied);
}

#[tokio::test]
async fn a_tag_is_looked_up_in_the_images_own_registry_and_defaults_to_latest() {
    for (name, tag) in [("team/api:v2", "v2"), ("team/api", "latest")] {
        let found = ok(json!({"imageDetails": [{"imageDigest": "sha256:ab"}]}));
        let (aws, sent) = mocked([replies!(aws_sdk_ecr::Client::describe_images, [found])]).await;
        let digest = aws.image_digest(&format!("{REGISTRY}/{name}")).await.unwrap();
        assert_eq!(digest.as_deref(), Some("sha256:ab"));
        let expected = json!({
            "registryId": "444455556666",
            "repositoryName": "team/api",
            "imageIds": [{"imageTag": tag}],
        });
        assert_eq!(sent.only().json(), expected);
    }
}

#[tokio::test]
async fn ecr_is_not_asked_about_a_digest_or_about_another_regions_or_registrys_image() {
    let (aws, _) = mocked([]).await;
    let pinned = aws.image_digest(&format!("{REGISTRY}/api@sha256:ab")).await.unwrap();
    assert_eq!(pinned.as_deref(), Some("sha256:ab"));
    for uri in ["1.dkr.ecr.us-east-1.amazonaws.com/api:v2", "public.ecr.aws/team/api", "api", ""] {
        assert_eq!(aws.image_digest(uri).await.unwrap(), None, "{uri}");
    }
}

#[tokio::test]
async fn a_missing_image_has_no_digest() {
    let missing = [
        json_error("ImageNotFoundException", ""),
        json_error("RepositoryNotFoundException", ""),
        ok(json!({})),
    ];
    let (aws, _) = mocked([replies!(aws_sdk_ecr::Client::describe_images, missing)]).await;
    for _ in 0..3 {
        assert_eq!(aws.image_digest(&format!("{REGISTRY}/api:v2")).await.unwrap(), None);
    }
}

fn metric_alarm(name: &str, state: StateValue) -> MetricAlarm {
    MetricAlarm::builder().alarm_name(name).state_value(state).build()
}

#[tokio::test]
async fn alarms_of_both_kinds_are_read_from_every_page_and_missing_ones_are_left_out() {
    let pages = mock!(aws_sdk_cloudwatch::Client::describe_alarms)
        .match_requests(|it| {
            it.alarm_types() == [AlarmType::MetricAlarm, AlarmType::CompositeAlarm]
        })
        .then_compute_output(|request| {
            let page = DescribeAlarmsOutput::builder();
            let any = CompositeAlarm::builder().alarm_name("any").state_value(StateValue::Alarm);
            match request.next_token() {
                Some(_) => page.composite_alarms(any.build()).build(),
                None => page
                    .metric_alarms(metric_alarm("errors", StateValue::Alarm))
                    .metric_alarms(metric_alarm("quiet", StateValue::InsufficientData))
                    .next_token("more")
                    .build(),
            }
        });
    let (aws, _) = mocked([pages]).await;
    let firing = aws.alarms(&["any", "errors", "gone", "quiet"].map(String::from)).await.unwrap();
    let expected = [("any", true), ("errors", true), ("quiet", false)];
    assert_eq!(firing, BTreeMap::from(expected.map(|(name, fires)| (name.to_owned(), fires))));
}

#[tokio::test]
async fn alarms_are_asked_for_a_hundred_at_a_time_and_never_with_an_empty_list() {
    let echo = mock!(aws_sdk_cloudwatch::Client::describe_alarms)
        .match_requests(|request| (1..=100).contains(&request.alarm_names().len()))
        .then_compute_output(|request| {
            let alarms = request.alarm_names().iter().map(|it| metric_alarm(it, StateValue::Ok));
            DescribeAlarmsOutput::builder().set_metric_alarms(Some(alarms.collect())).build()
        });
    let (aws, sent) = mocked([echo]).await;
    assert!(aws.alarms(&[]).await.unwrap().is_empty());
    let names: Vec<_> = (0..101).map(|number| format!("alarm-{number}")).collect();
    assert_eq!((aws.alarms(&names).await.unwrap().len(), sent.count()), (101, 2));
}

#[tokio::test]
async fn a_versions_usage_is_summed_over_its_minutes_and_pages() {
    use aws_sdk_cloudwatch::{
        operation::get_metric_data::GetMetricDataOutput, types::MetricDataResult,
    };
    let pages = mock!(aws_sdk_cloudwatch::Client::get_metric_data).then_compute_output(|request| {
        let results = request.metric_data_queries().iter().rev().map(|query| {
            let metric = query.metric_stat().unwrap().metric().unwrap();
            let values: Vec<_> = metric.dimensions().iter().map(|it| it.value().unwrap()).collect();
            let minutes = match (&values[..], metric.metric_name().unwrap()) {
                (["api", "api:live", "7"], "Invocations") => vec![10.0, 20.0],
                (["api", "api:live", "7"], "Errors") => vec![1.0],
                (["api", "api:live", "7"], "Duration") => vec![100.2],
                _ => Vec::new(),
            };
            MetricDataResult::builder().id(query.id().unwrap()).set_values(Some(minutes)).build()
        });
        let page = GetMetricDataOutput::builder().set_metric_data_results(Some(results.collect()));
        page.set_next_token(request.next_token().is_none().then(|| "more".to_owned())).build()
    });
    let (aws, _) = mocked([pages]).await;
    let versions = ["6", "7"].map(|version| VersionOfAlias {
        function: "api".into(),
        alias: "live".into(),
        version: version.into(),
    });
    let found = aws.usage(&versions, jiff::Timestamp::now()).await.unwrap();
    assert_eq!(found, [Usage::default(), Usage { invocations: 60, errors: 2, duration_ms: 200 }]);
}
