//! One of the CDK's bucket deployments. Its function gets the event that CloudFormation would send, and
//! answers to a pre-signed URL in the state bucket. The undo is the same event with old and new swapped.

use std::time::Duration;

use hotdrop_cloud::{ErrorKind, objects::Access};
use hotdrop_plan::{ResourceUpdate, Wanted};
use hotdrop_provider::Properties;
use hotdrop_store::swap::Output;
use hotdrop_waiters::{Pace, Verdict, poll};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{JOURNAL_FIRST, Purpose, Swappable, Task, UNDER_WAY, former_of, needs_change_set};
use crate::{
    Error, Result,
    context::{Reader, Writer},
};

/// CloudFormation waits as long, which covers Lambda's two retries of a function that times out.
const LONGEST_WAIT: Duration = Duration::from_secs(3600);

/// CloudFormation takes no larger reply.
const LARGEST_REPLY: u64 = 4096;

pub struct BucketDeployment;

#[derive(Default, Serialize, Deserialize)]
pub struct Calls {
    /// It is journalled before the call, so that an undo knows whether one may have been made.
    is_announced: bool,
    was_tried: bool,
    forward: Option<Call>,
    back: Option<Call>,
}

#[derive(Serialize, Deserialize)]
struct Call {
    /// The key of the call's reply. A call that is repeated after a crash has a new key, so only
    /// the later reply counts.
    key: String,
    sent_at: Timestamp,
}

impl Swappable for BucketDeployment {
    type Want = Properties;
    type Progress = Calls;

    async fn undo_of(_: &Reader<'_>, update: &ResourceUpdate, _: &Properties) -> Result<Wanted> {
        former_of(update)
    }

    /// Like CloudFormation, hotdrop does not look into the bucket.
    async fn drift(_: &Reader<'_>, _: &str, _: &Properties) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    async fn may_differ(_: &Reader<'_>, _: &str, _: &Properties) -> Result<bool> {
        Ok(true)
    }

    async fn advance(
        cx: &Writer<'_>,
        task: Task<'_, Properties>,
        calls: &mut Calls,
    ) -> Result<Verdict<Output>> {
        let Some(Wanted::BucketDeployment(former)) = task.former else {
            return Err(Error::Inconsistent("a bucket deployment has no former properties"));
        };
        if task.purpose != Purpose::Undo {
            if !std::mem::replace(&mut calls.is_announced, true) {
                return Ok(JOURNAL_FIRST);
            }
            calls.was_tried = true;
            return match follow(cx, &task, (former, task.want), &mut calls.forward).await {
                Err(Error::Cloud(error))
                    if error.kind == ErrorKind::Denied && error.operation == "Invoke" =>
                {
                    *calls = Calls::default();
                    Err(needs_change_set(cx.failure_of(&error).message))
                }
                verdict => verdict,
            };
        }
        if !(calls.is_announced && (calls.was_tried || task.is_uncertain)) {
            return Ok(Verdict::Done(Output::new()));
        }
        // A call that may be running is waited for, or it could overwrite its undo.
        if calls.back.is_none()
            && follow(cx, &task, (task.want, former), &mut calls.forward).await? == UNDER_WAY
        {
            return Ok(UNDER_WAY);
        }
        follow(cx, &task, (former, task.want), &mut calls.back).await
    }
}

async fn follow(
    cx: &Writer<'_>,
    task: &Task<'_, Properties>,
    change: (&Properties, &Properties),
    call: &mut Option<Call>,
) -> Result<Verdict<Output>> {
    let patience = if call.is_none() { cx.patience() } else { Duration::ZERO };
    let call = match call {
        Some(call) => call,
        none => none.insert(send(cx, task, change).await?),
    };
    let reply = cx.store.object(&call.key);
    let look = || async {
        let found = cx.objects.get(&reply, LARGEST_REPLY).await?;
        Ok::<_, Error>(
            found.map_or(Verdict::Pending(Pace::Steady), |found| judge(&found.body, task.id)),
        )
    };
    Ok(match cx.unless_giving_way(poll(patience, look)).await? {
        Verdict::Pending(_) if cx.since(call.sent_at) < LONGEST_WAIT => UNDER_WAY,
        Verdict::Pending(_) => {
            Verdict::Failed("its function has not answered within an hour".to_owned())
        }
        verdict => verdict,
    })
}

async fn send(
    cx: &Writer<'_>,
    task: &Task<'_, Properties>,
    (old, new): (&Properties, &Properties),
) -> Result<Call> {
    let function = new.expose().get("ServiceToken").and_then(Value::as_str).unwrap_or_default();
    let request_id = cx.unique_id();
    let key = format!("transient/{request_id}.reply");
    let url = cx.objects.presign(&cx.store.object(&key), Access::Write).await?;
    let event = json!({
        "RequestType": "Update",
        "RequestId": request_id,
        "ServiceToken": function,
        "ResponseURL": url.expose(),
        "StackId": cx.stack().await?.map(|stack| stack.id),
        "ResourceType": hotdrop_plan::BUCKET_DEPLOYMENT,
        "LogicalResourceId": task.path.rsplit('/').next(),
        "PhysicalResourceId": task.id,
        "ResourceProperties": new,
        "OldResourceProperties": old,
    });
    cx.change_functions().await?.invoke_later(function, event.to_string().into()).await?;
    Ok(Call { key, sent_at: cx.now() })
}

fn judge(reply: &[u8], physical_id: &str) -> Verdict<Output> {
    let reply: Value = serde_json::from_slice(reply).unwrap_or_default();
    if reply["Status"] != "SUCCESS" {
        let reason = reply["Reason"].as_str().unwrap_or("its reply gives no reason");
        return Verdict::Failed(format!("its function has failed: {reason}"));
    }
    if reply["PhysicalResourceId"] != physical_id {
        return Verdict::Failed(
            "its function returned a different physical resource id".to_owned(),
        );
    }
    Verdict::Done(Output::new())
}
