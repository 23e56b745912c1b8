//! Compares what runs with the live release.

use std::time::Duration;

use futures::{StreamExt, stream};
use hotdrop_protocol::{
    Target,
    command::Command,
    report::{DriftReport, Status, Statuses},
};

use crate::{Client, Error, Result, ask};

const PARALLEL_TARGETS: usize = 4;

/// Checks one target, and waits for CloudFormation's drift detection and for any repair.
pub async fn check(client: &Client, target: &Target, repair: bool) -> Result<DriftReport> {
    let mut resume = false;
    loop {
        let command = Command::Drift { target: Some(target.clone()), repair, resume };
        let report: DriftReport = ask(client, &command).await?;
        if !report.in_progress {
            return Ok(report);
        }
        resume = true;
        tokio::time::sleep(Duration::from_secs(3)).await;
    }
}

/// Checks every target that has a live release, or may have one. An error stops no other check.
pub async fn check_all(
    client: &Client,
    repair: bool,
) -> Result<Vec<(Target, Result<DriftReport>)>> {
    let all: Statuses = ask(client, &Command::Status { target: None }).await?;
    let may_be_live =
        |status: &Status| status.release.is_some() || Error::of_unreadable_state(status).is_some();
    // Each target gets an invocation, so that no number of targets meets Lambda's time limit.
    let checks = all.targets.into_iter().filter(may_be_live).map(async |status| {
        let outcome = match Error::of_unreadable_state(&status) {
            Some(error) => Err(error),
            None => check(client, &status.target, repair).await,
        };
        (status.target, outcome)
    });
    Ok(stream::iter(checks).buffered(PARALLEL_TARGETS).collect().await)
}
