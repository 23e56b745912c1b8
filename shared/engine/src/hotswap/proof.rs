//! Has the deployer's new build prove itself behind its aliases, while the old one can still undo it.
//!
//! The wake-ups stay with the old build until the end, so it is the old build that comes back to
//! look, after a crash too.

use std::time::Duration;

use hotdrop_cloud::objects::Condition;
use hotdrop_protocol::{ErrorCode, drop_key::PROOFS, handler::Handler, report::Failure};
use hotdrop_store::swap::{AliasStep, SwapKind, SwapRun};
use serde_json::json;

use super::{
    alias,
    attempt::{Attempt, Outcome},
    probe::{self, Subject},
};
use crate::{Result, context::Reader, installation};

/// How often the new build is checked, and how many checks it must pass.
const ROUND: Duration = Duration::from_secs(5);
const FEWEST_ROUNDS: u32 = 4;

/// One notification can be over a minute late, but not that of every round.
const MOST_ROUNDS: u32 = 13;

/// Two attempts at a check, and the undo.
const TIME_TO_TAKE_BACK: Duration = Duration::from_secs(50);

pub fn is_needed(cx: &Reader<'_>, run: &SwapRun) -> bool {
    cx.rules.needs_proof && run.kind == SwapKind::Deploy && !run.aliases.is_empty()
}

pub fn is_for_wake_ups(step: &AliasStep) -> bool {
    step.to.path == Handler::Wake.logical_id("Alias")
}

pub async fn watch(attempt: Attempt<'_>, run: &mut SwapRun) -> Result<Outcome> {
    let Attempt { cx, since, .. } = attempt;
    let rounds = run.proof_rounds.unwrap_or_default();
    if !cx.until(since + ROUND * rounds).is_zero() {
        return Ok(Outcome::Pending(cx.until(since + ROUND * rounds)));
    }
    // Under the lease, so that wake-ups that meet make one round and not one each.
    cx.hold_lease().await?;
    let checked = check_all(attempt, run).await;
    if checked != Outcome::Done {
        return Ok(checked);
    }
    let rounds = *run.proof_rounds.insert(rounds + 1);
    Ok(match upload_was_heard(attempt).await {
        Ok(true) if rounds >= FEWEST_ROUNDS => Outcome::Done,
        Ok(false) if rounds >= MOST_ROUNDS => failed("it did not receive or answer a test upload"),
        Ok(_) => Outcome::Pending(cx.until(since + ROUND * rounds)),
        Err(error) => attempt.after_error("the proof's upload", &error),
    })
}

/// Moves the wake-ups to the new build. From then on only this invocation can take the new build
/// back, so it needs enough time left.
pub async fn hand_over(attempt: Attempt<'_>, run: &mut SwapRun) -> Result<Outcome> {
    if attempt.cx.time_left() < TIME_TO_TAKE_BACK && attempt.cx.since(attempt.since) < ROUND {
        return Ok(Outcome::Pending(ROUND));
    }
    Ok(match alias::move_all(attempt, run, None).await? {
        Outcome::Done => check_all(attempt, run).await,
        outcome => outcome,
    })
}

fn failed(why: &str) -> Outcome {
    let message = format!("the deployer's new build failed its checks: {why}");
    Outcome::Failed(Failure::new(ErrorCode::ProofFailed, message))
}

/// Each handler's own check, and the two real events with which a deployer is rolled back.
async fn check_all(Attempt { cx, since, .. }: Attempt<'_>, run: &SwapRun) -> Outcome {
    let subjects: Vec<_> = run
        .aliases
        .iter()
        .map(|step| Subject {
            path: &step.to.function,
            name: &step.to.function_name,
            runtime: "",
            qualifier: match step.sent {
                true => Some(&step.to.name),
                false => alias::destination(step, &run.functions),
            },
        })
        .collect();
    let message = json!({"messageId": "proof", "body": json!(installation::idle_wake(cx.installation)).to_string()});
    let events = [
        (
            Handler::Invoke,
            json!({"command": "history", "target": "self"}),
            json!({"target": "self"}),
        ),
        (Handler::Wake, json!({"Records": [message]}), json!({"batchItemFailures": []})),
    ];
    let mut outcomes = Vec::new();
    for (handler, event, reply) in events {
        let path = handler.logical_id("Function");
        if let Some(subject) = subjects.iter().find(|subject| subject.path == path) {
            outcomes.push(
                probe::probe(cx, subject, &installation::deployer_probe(event, reply), since).await,
            );
        }
    }
    let outcome = match Outcome::of_all(outcomes) {
        Outcome::Done => probe::probe_all(cx, subjects, since).await,
        outcome => outcome,
    };
    match outcome {
        Outcome::Failed(failure) => failed(&failure.message),
        outcome => outcome,
    }
}

/// Whether the new build has answered the proof's upload. If not, the proof is uploaded again.
async fn upload_was_heard(Attempt { cx, since, .. }: Attempt<'_>) -> hotdrop_cloud::Result<bool> {
    let token = since.as_millisecond().unsigned_abs();
    let objects = &cx.objects;
    if objects.head(&cx.store.object(&installation::proof_answer(token))).await?.is_some() {
        return Ok(true);
    }
    let key = format!("{PROOFS}{token}");
    objects.put(&cx.installation.drop_bucket, &key, "".into(), Condition::Always).await?;
    Ok(false)
}
