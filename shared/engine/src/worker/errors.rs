//! The one policy for errors: each ends as a retry, a failure or a stall.

use std::time::Duration;

use hotdrop_protocol::report::{Blocked, Failure};
use hotdrop_store::StoreError;
use jiff::Timestamp;

use crate::{Error, context::Reader};

/// An error that a retry could fix counts as a stall once it has lasted this long.
const LONGEST_RETRY: Duration = Duration::from_secs(5 * 60);

#[derive(Debug, PartialEq, Eq)]
pub enum Handling {
    /// The turn ends as a crash would, and a wake-up tries again.
    Retry,
    /// The work ends with this error, and the target goes on.
    Fail,
    /// As a retry, and the target is shown as blocked until one succeeds.
    Stall,
}

/// What giving up a piece of work would leave.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stakes {
    /// It is housekeeping, which nobody waits for.
    Nothing,
    /// A failed deployment or settle that has changed nothing.
    CleanFailure,
    /// Something half done, or a status that may not be true.
    HalfDone,
}

/// `lasted` is how long turns have ended in errors.
pub fn handling_of(error: &Error, stakes: Stakes, lasted: Duration) -> Handling {
    match error {
        Error::Store(StoreError::LeaseLost) => Handling::Retry,
        _ if error.is_retryable() && lasted < LONGEST_RETRY => Handling::Retry,
        _ if stakes == Stakes::Nothing => Handling::Fail,
        Error::Refused(_) | Error::Cloud(_)
            if stakes == Stakes::CleanFailure && !error.is_retryable() =>
        {
            Handling::Fail
        }
        _ => Handling::Stall,
    }
}

/// Words an error's cause and remedy for users, with secrets masked.
pub fn explain_error(cx: &Reader<'_>, error: &Error) -> Failure {
    let remedy = match error {
        Error::Refused(failure) => return failure.clone(),
        Error::Cloud(error) | Error::Store(StoreError::Cloud(error)) => {
            return cx.failure_of(error);
        }
        Error::Store(_) => "",
        _ => "; `hotdrop doctor` checks the installation, and a newer hotdrop may have the fix",
    };
    Failure::new(error.code(), format!("{error}{remedy}"))
}

pub fn blocked_by(cause: Failure, earlier: Option<&Blocked>, now: Timestamp) -> Blocked {
    let earlier = earlier.filter(|earlier| earlier.cause.code == cause.code);
    Blocked { cause, since: earlier.map_or(now, |earlier| earlier.since), checked_at: now }
}

#[cfg(test)]
mod tests {
    use hotdrop_cloud::{CloudError, ErrorKind};
    use hotdrop_protocol::ErrorCode;

    use super::{Handling::*, Stakes::*, *};

    #[test]
    fn each_error_is_retried_or_fails_or_stalls() {
        let aws = |kind| Error::Cloud(CloudError::new(kind, "Call", "Code", ""));
        let damaged = || Error::Store(StoreError::Missing { key: String::new() });
        let (new, old) = (Duration::ZERO, LONGEST_RETRY);
        for (error, stakes, lasted, expected) in [
            (aws(ErrorKind::Transient), CleanFailure, new, Retry),
            (aws(ErrorKind::Transient), CleanFailure, old, Stall),
            (aws(ErrorKind::Denied), CleanFailure, new, Fail),
            (aws(ErrorKind::Denied), HalfDone, new, Stall),
            (Error::refused(ErrorCode::NoStack, ""), CleanFailure, new, Fail),
            (damaged(), CleanFailure, new, Stall),
            (damaged(), Nothing, new, Fail),
            (aws(ErrorKind::Transient), Nothing, new, Retry),
            (aws(ErrorKind::Transient), Nothing, old, Fail),
            (Error::Inconsistent(""), CleanFailure, new, Stall),
            (StoreError::LeaseLost.into(), HalfDone, old, Retry),
        ] {
            assert_eq!(handling_of(&error, stakes, lasted), expected, "{error:?} after {lasted:?}");
        }
    }
}
