//! Judges a canary's new versions by Lambda's own metrics.

use std::time::Duration;

use hotdrop_cloud::services::VersionOfAlias;
use hotdrop_protocol::{
    ErrorCode,
    canary::{Analysis, Reading},
    report::Failure,
};
use hotdrop_store::swap::SwapRun;

use super::{
    alias,
    attempt::{Attempt, Outcome},
};

/// Lambda sends its metrics once a minute, and CloudWatch charges for each read.
const BETWEEN_READS: Duration = Duration::from_secs(15);
/// How long a step goes on after its interval, for metrics that are still on their way.
const LONGEST_OVERTIME: Duration = Duration::from_secs(180);
/// Fewer errors than these wait for the step's end, when more calls may have diluted them.
const FEWEST_EARLY_ERRORS: u64 = 3;
/// The old version's readings reach back this far, since a late step leaves it little traffic.
const BASELINE: Duration = Duration::from_secs(15 * 60);

/// `overtime` is how long ago the step's interval has ended, if it has.
pub async fn judge(
    attempt: Attempt<'_>,
    run: &mut SwapRun,
    limits: &Analysis,
    overtime: Option<Duration>,
) -> Outcome {
    let age = run.read_at.map_or(BETWEEN_READS, |at| attempt.cx.since(at));
    if overtime.is_none() && age < BETWEEN_READS {
        return Outcome::Pending(BETWEEN_READS - age);
    }
    match read(attempt, run).await {
        Ok(readings) => (run.readings, run.read_at) = (readings, Some(attempt.cx.now())),
        Err(error) => return attempt.after_error("the canary's metrics", &error),
    }
    Outcome::of_all(run.readings.iter().map(|reading| verdict(limits, reading, overtime)))
}

async fn read(attempt: Attempt<'_>, run: &SwapRun) -> hotdrop_cloud::Result<Vec<Reading>> {
    let (mut steps, mut new, mut old) = (Vec::new(), Vec::new(), Vec::new());
    for step in &run.aliases {
        let to = alias::destination(step, &run.functions);
        let to = to.filter(|to| alias::can_split(step, to, &run.functions));
        let Some((to, from)) = to.zip(step.from.as_ref()) else { continue };
        let of = |version: &str| VersionOfAlias {
            function: step.to.function_name.clone(),
            alias: step.to.name.clone(),
            version: version.to_owned(),
        };
        steps.push(&step.to);
        new.push(of(to));
        old.push(of(&from.version));
    }
    let (lookups, begun) = (attempt.cx.lookups, run.begun.unwrap_or(run.stage_since));
    let (new, old) =
        futures::try_join!(lookups.usage(&new, begun), lookups.usage(&old, begun - BASELINE))?;
    let readings = steps.into_iter().zip(new).zip(old).map(|((alias, new), old)| Reading {
        logical_id: alias.function.clone(),
        alias: alias.name.clone(),
        new,
        old,
    });
    Ok(readings.collect())
}

fn verdict(limits: &Analysis, reading: &Reading, overtime: Option<Duration>) -> Outcome {
    let Reading { logical_id, alias, new, old } = reading;
    let failed = |code, what: String| {
        let message = format!(
            "the canary of {logical_id} ({alias}) {what}. New version: {new}. Old version: {old}"
        );
        Outcome::Failed(Failure::new(code, message))
    };
    if new.invocations < limits.min_invocations {
        return match overtime {
            Some(overtime) if overtime >= LONGEST_OVERTIME => failed(
                ErrorCode::TooLittleTraffic,
                format!(
                    "had too little traffic to be judged: `min_invocations` is {}. Lengthen its \
                     `interval`, raise its first step, or lower that number",
                    limits.min_invocations
                ),
            ),
            _ => Outcome::Pending(BETWEEN_READS),
        };
    }
    let baseline = Some(old).filter(|old| old.invocations >= limits.min_invocations);
    // The fix for a function that fails often may itself be above the limit.
    let most_errors = limits.max_error_rate.0;
    if new.error_rate() > most_errors.max(baseline.map_or(0.0, |old| old.error_rate()))
        && (overtime.is_some() || new.errors >= FEWEST_EARLY_ERRORS)
    {
        return failed(
            ErrorCode::AnalysisFailed,
            format!("is above its `max_error_rate` of {most_errors}"),
        );
    }
    // A new version's first calls are its slowest.
    if let Some(ratio) = limits.max_duration_ratio.filter(|_| overtime.is_some())
        && let Some(old) = baseline
        && let Some((new, old)) = new.mean_duration_ms().zip(old.mean_duration_ms())
        && new > old * ratio.0
    {
        return failed(
            ErrorCode::AnalysisFailed,
            format!("is above its `max_duration_ratio` of {}", ratio.0),
        );
    }
    if overtime.is_some() { Outcome::Done } else { Outcome::Pending(BETWEEN_READS) }
}

#[cfg(test)]
mod tests {
    use hotdrop_protocol::canary::Usage;
    use serde_json::json;

    use super::*;

    /// Each version has invocations, errors and a mean duration.
    fn judged(new: [u64; 3], old: [u64; 3], overtime: Option<u64>) -> String {
        let usage = |[invocations, errors, mean]: [u64; 3]| Usage {
            invocations,
            errors,
            duration_ms: invocations * mean,
        };
        let limits =
            json!({"max_error_rate": 0.05, "max_duration_ratio": 2, "min_invocations": 20});
        let reading = Reading {
            logical_id: "Api".into(),
            alias: "live".into(),
            new: usage(new),
            old: usage(old),
        };
        match verdict(
            &serde_json::from_value(limits).unwrap(),
            &reading,
            overtime.map(Duration::from_secs),
        ) {
            Outcome::Failed(failure) => failure.code.to_string(),
            Outcome::Done => "passes".to_owned(),
            _ => "waits".to_owned(),
        }
    }

    #[test]
    fn a_version_passes_only_at_the_end_of_a_step_and_fails_as_soon_as_it_can_be_judged() {
        let healthy = [900, 0, 100];
        for (new, old, overtime, expected) in [
            ([100, 5, 200], healthy, Some(0), "passes"),
            ([100, 0, 100], healthy, None, "waits"),
            ([100, 6, 100], healthy, None, "analysis_failed"),
            ([20, 2, 100], healthy, None, "waits"),
            ([20, 2, 100], healthy, Some(0), "analysis_failed"),
            ([100, 0, 201], healthy, None, "waits"),
            ([100, 0, 201], healthy, Some(0), "analysis_failed"),
            ([100, 90, 100], [1, 1, 100], Some(0), "analysis_failed"),
            ([100, 20, 100], [900, 450, 100], Some(0), "passes"),
            ([100, 60, 100], [900, 450, 100], Some(0), "analysis_failed"),
            ([100, 0, 999], [0, 0, 0], Some(0), "passes"),
            ([19, 0, 100], healthy, Some(179), "waits"),
            ([19, 0, 100], healthy, Some(180), "too_little_traffic"),
            ([0, 0, 0], [0, 0, 0], Some(180), "too_little_traffic"),
        ] {
            assert_eq!(judged(new, old, overtime), expected, "{new:?} {old:?} {overtime:?}");
        }
    }
}
