//! Shows drift, and fails if any is left.

use hotdrop_client::{Client, Result, drift};
use hotdrop_protocol::{Target, report::DriftReport};
use serde_json::json;

use super::Outcome;
use crate::{output::Output, render};

pub async fn drift(
    client: &Client,
    target: Option<Target>,
    repair: bool,
    output: &Output,
) -> Result<Outcome> {
    let is_clean = |report: &DriftReport| report.drifted.iter().all(|one| one.repaired);
    let advice = match repair {
        true => "fix the remaining drift by hand, or push a template that matches what runs",
        false => "`--repair` restores the live release, as far as hotdrop can",
    };
    if repair {
        output.mark_handed_over();
    }
    output.activity("comparing what runs with the live release".to_owned());
    if let Some(target) = target {
        let report = drift::check(client, &target, repair).await?;
        output.result(&report, |paint| render::drift(&report, paint));
        if !is_clean(&report) {
            output.hint(advice);
        }
        return Ok(Outcome::success_if(is_clean(&report)));
    }
    let (mut reports, mut errors) = (Vec::new(), Vec::new());
    for (target, checked) in drift::check_all(client, repair).await? {
        match checked {
            Ok(report) => reports.push(report),
            Err(error) => {
                output.complain(&format!("{target}: {error}"), &error.hint());
                errors.push(json!({"target": target, "error": error.failure}));
            }
        }
    }
    let document = json!({"targets": reports, "errors": errors});
    output.result(&document, |paint| match &reports[..] {
        [] if errors.is_empty() => "No target has a live release.".to_owned(),
        reports => reports.iter().map(|report| render::drift(report, paint)).collect(),
    });
    if !reports.iter().all(is_clean) {
        output.hint(advice);
    }
    Ok(Outcome::success_if(errors.is_empty() && reports.iter().all(is_clean)))
}
