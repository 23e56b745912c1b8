//! Keeps what runs equal to the live release, or says where it is not.

mod aliases;
mod detection;
mod finding;
mod functions;
mod restoration;

use std::time::Duration;

use hotdrop_plan::DesiredFunction;
use hotdrop_protocol::{command::Wake, policy::DriftPolicy, report::Drifted};
use hotdrop_store::{record::Record, swap::SwapRun};

pub use self::{
    aliases::{serves_other_content, version_behind},
    restoration::{add_restoration, repair_after_no_changes},
};
use self::{
    detection::{begin_detection, continue_detection},
    functions::compare_functions,
};
use crate::{
    Result,
    context::{Reader, Writer},
    error::ok_unless_retryable,
    flow::Flow,
    notices, releases,
};

/// CloudFormation's detection reads every resource, so the schedule asks for it no more often.
const DETECT_EVERY: Duration = Duration::from_secs(3600);

/// A target that needs no more reads than this is compared at once. At the rate at which the
/// schedule wakes targets, that takes half of `GetFunction`'s limit.
const FEW_READS: usize = 12;

pub fn found(record: &Record) -> impl Iterator<Item = Drifted> {
    record.drift.functions.iter().chain(&record.drift.resources).cloned()
}

/// Checks for drift if the schedule has asked for it by a `tick`, and continues any detection that
/// is under way.
pub async fn reconcile(cx: &Writer<'_>, record: &mut Record, tick: Option<Wake>) -> Result<Flow> {
    let policy = cx.policy.drift;
    if let Some(tick) = tick
        && policy != DriftPolicy::Ignore
        && is_comparable(cx, record).await?
        && let Some(desired) = take_turn_to_compare(cx, record, tick).await?
    {
        let repair = compare_functions(cx, record, desired, policy == DriftPolicy::Repair).await?;
        if record.drift.detected_at.is_none_or(|at| cx.since(at) >= DETECT_EVERY) {
            begin_detection(cx, record).await?;
        }
        if let Some(repair) = repair {
            return Ok(Flow::Repair(repair));
        }
    }
    let flow = continue_detection(cx, record).await?;
    announce_drift(cx, record).await?;
    Ok(flow)
}

/// Reconciles at a person's request, whatever the policy and however often it was repaired.
pub async fn reconcile_now(
    cx: &Reader<'_>,
    record: &mut Record,
    repair: bool,
) -> Result<Option<Box<SwapRun>>> {
    if repair {
        record.drift.repairs.clear();
    }
    let desired = desired_functions(cx, record).await?;
    let run = compare_functions(cx, record, desired, repair).await?;
    begin_detection(cx, record).await?;
    Ok(run)
}

async fn desired_functions(cx: &Reader<'_>, record: &Record) -> Result<Vec<DesiredFunction>> {
    match releases::load_live(cx, record).await? {
        Some(live) => releases::describe(cx, record, &live).await,
        None => Ok(Vec::new()),
    }
}

/// Returns the functions to compare now. A large target gets a later wake-up and `None`, since
/// several at once would use up the account's `GetFunction` rate.
async fn take_turn_to_compare(
    cx: &Reader<'_>,
    record: &Record,
    tick: Wake,
) -> Result<Option<Vec<DesiredFunction>>> {
    let desired = desired_functions(cx, record).await?;
    let reads: usize = desired.iter().map(|function| 1 + function.aliases.len()).sum();
    if reads <= FEW_READS || tick.stagger == 0 {
        return Ok(Some(desired));
    }
    let delay = Duration::from_secs(tick.stagger.into());
    cx.signals.wake(&Wake { stagger: 0, ..tick }, delay).await?;
    Ok(None)
}

async fn is_comparable(cx: &Reader<'_>, record: &Record) -> Result<bool> {
    let usable = cx.usable_stack().await?.is_some();
    Ok((usable || !cx.rules.has_stack) && record.live.is_some())
}

/// One event for each new finding, not one for each pass.
async fn announce_drift(cx: &Writer<'_>, record: &mut Record) -> Result<()> {
    let drift = &record.drift;
    let drifted: Vec<_> = found(record).collect();
    if drifted == drift.announced {
        return Ok(());
    }
    if drifted.iter().any(|one| !drift.announced.contains(one)) {
        tracing::warn!(resources = drifted.len(), "drift");
        cx.hold_lease().await?;
        let detail = serde_json::json!({
            "deployer": cx.installation.name,
            "target": cx.target,
            "drifted": drifted,
        });
        ok_unless_retryable(cx.signals.announce("Drift Detected", &detail).await)?;
        notices::of_drift(cx, &drifted).await;
    }
    record.drift.announced = drifted;
    Ok(())
}
