//! Lambda's metrics of the versions behind an alias.

use aws_sdk_cloudwatch::{
    Client,
    primitives::DateTime,
    types::{Dimension, Metric, MetricDataQuery, MetricStat, StatusCode},
};
use hotdrop_cloud::{CloudError, ErrorKind, Result, services::VersionOfAlias};
use hotdrop_protocol::canary::Usage;
use jiff::Timestamp;

use crate::error::SdkResult;

const METRICS: [&str; 3] = ["Invocations", "Errors", "Duration"];
const QUERIES_PER_CALL: usize = 500;
const PERIOD_SECONDS: i32 = 60;

pub async fn usage(
    client: &Client,
    versions: &[VersionOfAlias],
    since: Timestamp,
) -> Result<Vec<Usage>> {
    let wanted = versions.iter().flat_map(|version| METRICS.map(|name| (version, name)));
    let queries: Vec<_> =
        wanted.enumerate().map(|(index, (version, name))| query(index, version, name)).collect();
    let mut sums = vec![0.0; queries.len()];
    // The end is exclusive, and the minute that has begun counts too.
    let until = Timestamp::now().as_second() + i64::from(PERIOD_SECONDS);
    for queries in queries.chunks(QUERIES_PER_CALL) {
        let request = client.get_metric_data().set_metric_data_queries(Some(queries.to_vec()));
        let request = request
            .start_time(DateTime::from_secs(since.as_second()))
            .end_time(DateTime::from_secs(until));
        for page in request.into_paginator().send().try_collect().await.called("GetMetricData")? {
            for result in page.metric_data_results() {
                check(result.status_code())?;
                let index = result.id().and_then(|id| id.strip_prefix('m')?.parse::<usize>().ok());
                if let Some(sum) = index.and_then(|index| sums.get_mut(index)) {
                    *sum += result.values().iter().sum::<f64>();
                }
            }
        }
    }
    let of_version = |sums: &[f64; 3]| {
        let [invocations, errors, duration_ms] = sums.map(|sum| sum.round() as u64);
        Usage { invocations, errors, duration_ms }
    };
    Ok(sums.as_chunks().0.iter().map(of_version).collect())
}

/// One query can fail in a call that succeeds. Its errors would then count as none.
fn check(status: Option<&StatusCode>) -> Result<()> {
    let (kind, code) = match status {
        Some(code @ StatusCode::Forbidden) => (ErrorKind::Denied, code),
        Some(code @ StatusCode::InternalError) => (ErrorKind::Transient, code),
        _ => return Ok(()),
    };
    Err(CloudError::new(kind, "GetMetricData", code.as_str(), "a metric could not be read"))
}

fn query(index: usize, of: &VersionOfAlias, name: &str) -> MetricDataQuery {
    let dimensions = [
        ("FunctionName", of.function.clone()),
        ("Resource", format!("{}:{}", of.function, of.alias)),
        ("ExecutedVersion", of.version.clone()),
    ];
    let dimensions =
        dimensions.map(|(name, value)| Dimension::builder().name(name).value(value).build());
    let metric = Metric::builder()
        .namespace("AWS/Lambda")
        .metric_name(name)
        .set_dimensions(Some(dimensions.into()));
    let stat = MetricStat::builder().metric(metric.build()).period(PERIOD_SECONDS).stat("Sum");
    MetricDataQuery::builder().id(format!("m{index}")).metric_stat(stat.build()).build()
}
