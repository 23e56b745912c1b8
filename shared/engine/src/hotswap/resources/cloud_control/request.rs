//! One request to Cloud Control. It is journalled before it is sent, and followed to its end.

use std::time::Duration;

use hotdrop_cloud::{
    ErrorKind,
    resources::{LARGEST_DOCUMENT, Operation, Request, RequestStatus},
};
use hotdrop_protocol::Secret;
use hotdrop_waiters::{Pace, Verdict, poll};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::role;
use crate::{
    Result,
    context::{Reader, Writer},
    error::ok_unless_retryable,
    hotswap::resources::needs_change_set,
};

/// The codes with which a resource's handler asks for another try.
const RETRIED: [&str; 4] =
    ["NetworkFailure", "ResourceConflict", "ServiceInternalError", "Throttling"];
const MOST_TRIES: u32 = 8;

/// These may be Cloud Control's own objections, which CloudFormation would not have.
const REFUSALS: [&str; 6] = [
    "AccessDenied",
    "InvalidCredentials",
    "InvalidRequest",
    "NotFound",
    "NotUpdatable",
    "UnauthorizedTaggingOperation",
];

#[derive(Serialize, Deserialize)]
pub struct Tracked {
    request: Request,
    /// What AWS's messages about it must not show.
    secrets: Vec<Secret>,
    was_sent: bool,
    id: Option<String>,
    retries: u32,
    ending: Option<Ending>,
}

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    /// Holds the resource's identifier.
    Succeeded(String),
    /// Cloud Control has not taken the request, so nothing has changed.
    NotTaken(String),
    Refused(String),
    Failed(String),
}

impl Ending {
    /// Returns the verdict of a step that is not being undone. What Cloud Control refuses is left
    /// to CloudFormation.
    pub fn into_verdict(self) -> Result<Verdict<String>> {
        match self {
            Self::Succeeded(identifier) => Ok(Verdict::Done(identifier)),
            Self::NotTaken(reason) | Self::Refused(reason) => Err(needs_change_set(reason)),
            Self::Failed(reason) => Ok(Verdict::Failed(reason)),
        }
    }
}

pub fn document(json: Value) -> Result<Secret> {
    let text = json.to_string();
    match text.chars().count() <= LARGEST_DOCUMENT {
        true => Ok(text.into()),
        false => Err(needs_change_set("it is too large for Cloud Control")),
    }
}

impl Tracked {
    pub async fn new(
        cx: &Reader<'_>,
        resource_type: &str,
        operation: Operation,
        secrets: Vec<Secret>,
    ) -> Result<Self> {
        let (resource_type, role) = (resource_type.to_owned(), role(cx).await?);
        let request = Request { resource_type, role, token: cx.unique_id(), operation };
        Ok(Self { request, secrets, was_sent: false, id: None, retries: 0, ending: None })
    }

    /// Sends the request if need be, and returns its ending, or `None` while it is under way. Only
    /// the turn that sends the request waits for it.
    pub async fn follow(&mut self, cx: &Writer<'_>) -> Result<Option<Ending>> {
        cx.learn_secrets(&self.secrets);
        let patience = if self.id.is_none() { cx.patience() } else { Duration::ZERO };
        if self.ending.is_none() && self.id.is_none() {
            self.send(cx).await?;
        }
        let (None, Some(id)) = (&self.ending, &self.id) else { return Ok(self.ending.clone()) };
        let look = || async {
            cx.resources.status(id).await.map(|status| match status {
                RequestStatus::InProgress => Verdict::Pending(Pace::Steady),
                status => Verdict::Done(status),
            })
        };
        if let Verdict::Done(status) = cx.unless_giving_way(poll(patience, look)).await? {
            self.conclude(cx, status);
        }
        Ok(self.ending.clone())
    }

    /// Brings it to an end, so that it cannot land after its undo.
    ///
    /// If a lost worker may have sent it, it is sent again: that is how its id can be learnt, and the
    /// token keeps it from being carried out twice.
    pub async fn stop(&mut self, cx: &Writer<'_>, is_uncertain: bool) -> Result<Option<Ending>> {
        if self.ending.is_none() && !self.was_sent && !is_uncertain {
            let reason = "it was not sent".to_owned();
            self.ending = Some(match self.retries {
                0 => Ending::NotTaken(reason),
                _ => Ending::Failed(reason),
            });
        }
        let ending = self.follow(cx).await?;
        // A create is left to end, since one that is cancelled may not say what it has made.
        if let (None, Some(id), Operation::Update { .. }) =
            (&ending, &self.id, &self.request.operation)
        {
            ok_unless_retryable(cx.change_resources().await?.cancel(id).await)?;
        }
        Ok(ending)
    }

    /// Answers its ending, if that is known at once.
    pub async fn send(&mut self, cx: &Writer<'_>) -> Result<Option<&Ending>> {
        let resources = cx.change_resources().await?;
        self.was_sent = true;
        match resources.begin(&self.request).await {
            Ok(id) => self.id = Some(id),
            Err(error) if error.is_retryable() => return Err(error.into()),
            Err(error) if error.kind == ErrorKind::NotFound && self.is_delete() => {
                self.ending = Some(Ending::Succeeded(String::new()));
            }
            Err(error) => {
                let reason = format!("{error}: {}", cx.scrub(&error.message));
                self.ending = Some(match self.retries {
                    0 => Ending::NotTaken(reason),
                    _ => Ending::Refused(reason),
                });
            }
        }
        Ok(self.ending.as_ref())
    }

    fn conclude(&mut self, cx: &Reader<'_>, status: RequestStatus) {
        self.ending = match status {
            RequestStatus::InProgress => None,
            RequestStatus::Succeeded(identifier) => Some(Ending::Succeeded(identifier)),
            RequestStatus::Cancelled => Some(Ending::Failed("its update was cancelled".to_owned())),
            RequestStatus::Failed { code, .. } if code == "NotFound" && self.is_delete() => {
                Some(Ending::Succeeded(String::new()))
            }
            RequestStatus::Failed { code, .. }
                if RETRIED.contains(&&*code) && self.retries < MOST_TRIES =>
            {
                // A retry needs a new token, since the old one would return the same failure. It is
                // derived from the old one, so that the next worker gets the same token if this
                // change is never journalled.
                self.request.token.push('x');
                (self.id, self.was_sent) = (None, false);
                self.retries += 1;
                None
            }
            RequestStatus::Failed { code, message } => {
                let reason =
                    format!("Cloud Control failed with {code}: {}", cx.scrub(message.expose()));
                Some(if REFUSALS.contains(&&*code) {
                    Ending::Refused(reason)
                } else {
                    Ending::Failed(reason)
                })
            }
        };
    }

    fn is_delete(&self) -> bool {
        matches!(self.request.operation, Operation::Delete { .. })
    }
}
