//! How a command that has waited for the deployer words its end.

use hotdrop_client::{
    Error,
    follow::{End, Followed},
};
use hotdrop_protocol::{
    ErrorCode,
    report::{State, Status},
};
use serde_json::{Value, json};

use crate::output::{Output, error_field};

/// What a command has asked the deployer for.
#[derive(Clone, Copy)]
pub enum Awaited {
    Drop,
    /// A deployment that a command has started or approved.
    Deployment,
    /// The end of a deployment that a command has cancelled or rejected.
    Stop,
    Settle,
}

/// The error of a wait that ended on a block. Its hint says what becomes of the work.
fn block(followed: &Followed, awaited: Awaited) -> Option<Error> {
    let End::Blocked(cause) = &followed.end else { return None };
    let Status { target, state, .. } = &followed.status;
    let goes_on = "continues automatically once the cause is fixed";
    let hint = match awaited {
        // A target whose state cannot be read takes no command.
        Awaited::Drop if matches!(cause.code, ErrorCode::DamagedState | ErrorCode::NewerFormat) => {
            format!("the drop {goes_on}; to withdraw it, delete its object from the drop bucket")
        }
        Awaited::Drop if *state == Some(State::Queued) => format!(
            "the drop stays queued and {goes_on}, or `hotdrop cancel {target}` withdraws it"
        ),
        Awaited::Drop | Awaited::Deployment => format!(
            "the deployment {goes_on}; `hotdrop cancel {target}` stops it, but may be blocked by the same cause"
        ),
        Awaited::Stop => format!("the command is recorded, and {goes_on}"),
        Awaited::Settle => format!("the settle {goes_on}"),
    };
    Some(Error::from(cause.clone()).with_hint(hint))
}

/// The status for `--json`. After a block, its `error` is that block.
pub fn document(followed: &Followed, awaited: Awaited) -> Value {
    let mut document = json!(followed.status);
    if let Some(error) = block(followed, awaited) {
        document["error"] = error_field(&error);
    }
    document
}

/// Says on stderr why the work has not succeeded.
pub fn explain_failure(followed: &Followed, awaited: Awaited, output: &Output) {
    let status = &followed.status;
    if let Some(error) = block(followed, awaited) {
        output.complain(&format!("{} is blocked: {error}", status.target), &error.hint());
    } else if let Awaited::Settle = awaited {
        if let Some(failure) = &status.settle_error {
            let hint = "the release stays live; fix the cause, then settle again";
            output.complain(&failure.message, hint);
        }
    } else if let Some(failure) = &status.error {
        output.failure(&status.target, failure);
    }
}
