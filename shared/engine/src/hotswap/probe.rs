//! Invokes new code before anyone else does.

use std::time::Duration;

use futures::{StreamExt, stream};
use hotdrop_cloud::functions::Reply;
use hotdrop_plan::{AliasMove, VersionRef};
use hotdrop_protocol::{ErrorCode, policy::Probe, report::Failure};
use hotdrop_store::swap::{FirstMove, SwapRun};
use jiff::Timestamp;
use serde_json::Value;

use super::{
    alias,
    attempt::{Outcome, RETRY},
    probe_report,
};
use crate::{context::Reader, deployer::PARALLEL};

const LONGEST_PROBE: Duration = Duration::from_secs(60);

/// How long a function that Lambda will not invoke yet is tried.
const RETRY_LIMIT: Duration = Duration::from_secs(120);

/// `RETRY_LIMIT` can pass with no worker trying, so a probe fails only after this many tries in a
/// row.
const LAST_TRIES: u32 = 5;
const BETWEEN_LAST_TRIES: Duration = Duration::from_secs(1);

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Subject<'a> {
    pub path: &'a str,
    pub name: &'a str,
    pub runtime: &'a str,
    pub qualifier: Option<&'a str>,
}

/// Each updated function by its new version, and each older version that an alias is moved to.
pub fn subjects(run: &SwapRun) -> Vec<Subject<'_>> {
    let updated = run.functions.iter().map(|step| Subject {
        path: &step.path,
        name: &step.name,
        runtime: &step.runtime,
        qualifier: step.version.as_ref().map(|version| version.number.as_str()),
    });
    let runtime = |path: &str| {
        run.functions.iter().find(|step| step.path == path).map_or("", |step| &step.runtime)
    };
    let promoted =
        run.aliases.iter().filter(|step| step.to.to != VersionRef::Nothing).map(|step| Subject {
            runtime: runtime(&step.to.function),
            path: &step.to.function,
            name: &step.to.function_name,
            qualifier: alias::destination(step, &run.functions),
        });
    let mut subjects: std::collections::BTreeSet<_> = updated.chain(promoted).collect();
    // The first move has probed the earlier versions.
    subjects.retain(|subject| {
        let mut probed = run.functions.iter().filter(|step| step.keeps_earlier());
        run.first_move == FirstMove::None
            || !probed.any(|step| {
                step.path == subject.path && step.earlier.as_deref() == subject.qualifier
            })
    });
    subjects.into_iter().collect()
}

/// The alias that serves the newest code.
pub fn newest_alias(aliases: &[AliasMove]) -> Option<&str> {
    let number = |alias: &&AliasMove| match &alias.to {
        VersionRef::Existing(version) => version.parse().unwrap_or(u64::MAX),
        VersionRef::Published => u64::MAX,
        VersionRef::Nothing => 0,
    };
    aliases.iter().max_by_key(number).map(|alias| alias.name.as_str())
}

/// The policy may name a function by its construct path, which the releases of this turn tell.
pub fn probe_of<'c>(cx: &'c Reader<'_>, path: &str) -> Option<&'c Probe> {
    let probes = &cx.policy.probes;
    probes.get(path).or_else(|| {
        let releases = cx.releases();
        let is_it = |name: &str| releases.by_id.values().any(|one| one.path_of(name) == path);
        probes.iter().find(|(name, _)| is_it(name)).map(|(_, probe)| probe)
    })
}

pub async fn probe_all(cx: &Reader<'_>, subjects: Vec<Subject<'_>>, since: Timestamp) -> Outcome {
    let probes: Vec<_> = subjects
        .iter()
        .filter_map(|subject| Some(probe(cx, subject, probe_of(cx, subject.path)?, since)))
        .collect();
    Outcome::of_all(stream::iter(probes).buffered(PARALLEL).collect::<Vec<_>>().await)
}

pub async fn probe(
    cx: &Reader<'_>,
    subject: &Subject<'_>,
    probe: &Probe,
    since: Timestamp,
) -> Outcome {
    let defaults = cx.catalogue().probe_defaults(subject.runtime);
    let delay = probe.delay.unwrap_or(defaults.delay).0;
    if cx.since(since) < delay {
        return Outcome::Pending(delay - cx.since(since).min(delay));
    }
    let timeout = probe.timeout.unwrap_or(defaults.timeout).0.min(LONGEST_PROBE);
    let may_retry = cx.since(since) < delay + RETRY_LIMIT;
    let mut outcome = Outcome::Done;
    for _ in 0..probe.attempts.unwrap_or(defaults.attempts).get() {
        outcome = invoke(cx, subject, probe, timeout, may_retry).await;
        if !matches!(outcome, Outcome::Failed(_)) || cx.time_left() < timeout {
            break;
        }
    }
    outcome
}

async fn invoke(
    cx: &Reader<'_>,
    subject: &Subject<'_>,
    probe: &Probe,
    timeout: Duration,
    may_retry: bool,
) -> Outcome {
    if cx.time_left() < timeout && may_retry {
        return Outcome::Pending(Duration::ZERO);
    }
    let call = || {
        let payload = probe.payload.to_string().into();
        cx.functions.invoke_traced(subject.name, subject.qualifier, payload, timeout)
    };
    let mut answer = call().await;
    for _ in 1..LAST_TRIES {
        let refused = answer.as_ref().is_err_and(|error| error.is_retryable());
        if may_retry || !refused || cx.time_left() < timeout {
            break;
        }
        tokio::time::sleep(BETWEEN_LAST_TRIES).await;
        answer = call().await;
    }
    let (reply, trace) = match answer {
        Ok(answer) => answer,
        Err(error) if error.is_retryable() && may_retry => return Outcome::Pending(RETRY),
        Err(error) => {
            let message = format!(
                "the probe of {} could not be made: {}",
                subject.path,
                cx.failure_of(&error)
            );
            return Outcome::Failed(Failure::new(ErrorCode::ProbeFailed, message));
        }
    };
    let as_json = |payload: &[u8]| serde_json::from_slice(payload).unwrap_or(Value::Null);
    let (what, message) = match reply {
        // A reply is the function's data, so none of its values is quoted.
        Reply::Payload(reply) => {
            match probe.expect.as_ref().and_then(|expect| mismatch(expect, &as_json(&reply))) {
                Some(path) => {
                    (format!("got a reply that differs from `expect` at reply{path}"), None)
                }
                None => return Outcome::Done,
            }
        }
        Reply::Error(reply) => {
            let error = as_json(&reply);
            let kind = error["errorType"].as_str().unwrap_or("an error");
            (format!("failed with {kind}"), error["errorMessage"].as_str().map(str::to_owned))
        }
        Reply::TimedOut => (format!("timed out after {} s", timeout.as_secs_f64()), None),
    };
    Outcome::Failed(probe_report::failure(cx, subject, &what, message.as_deref(), &trace).await)
}

/// Where `expected` is not a subset of `actual`.
fn mismatch(expected: &Value, actual: &Value) -> Option<String> {
    match (expected, actual) {
        (Value::Object(expected), Value::Object(actual)) => {
            expected.iter().find_map(|(key, expected)| {
                let rest = actual
                    .get(key)
                    .map_or(Some(String::new()), |actual| mismatch(expected, actual))?;
                Some(format!(".{key}{rest}"))
            })
        }
        (Value::Array(expected), Value::Array(actual)) if expected.len() == actual.len() => {
            let mut pairs = expected.iter().zip(actual).enumerate();
            pairs.find_map(|(index, (expected, actual))| {
                Some(format!("[{index}]{}", mismatch(expected, actual)?))
            })
        }
        (Value::Number(expected), Value::Number(actual))
            if expected.as_f64() == actual.as_f64() =>
        {
            None
        }
        _ => (expected != actual).then(String::new),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::mismatch;

    #[test]
    fn expect_is_a_subset_at_every_depth() {
        let reply =
            json!({"ok": true, "db": {"up": true, "ms": 3.0}, "items": [{"id": 1, "name": "a"}]});
        assert_eq!(mismatch(&json!({"db": {"ms": 3}, "items": [{"id": 1}]}), &reply), None);
        assert_eq!(mismatch(&json!({"db": {"up": false}}), &reply).unwrap(), ".db.up");
        assert_eq!(mismatch(&json!({"absent": null}), &reply).unwrap(), ".absent");
        assert_eq!(mismatch(&json!({"ok": "true"}), &reply).unwrap(), ".ok");
        assert_eq!(mismatch(&json!({"items": []}), &reply).unwrap(), ".items");
    }
}
