pub type Result<T> = std::result::Result<T, CloudError>;

/// A failed call. Its message may quote what was sent, so neither `Display` nor `Debug` shows it.
#[derive(Clone, thiserror::Error)]
#[error("{operation} failed with {code}")]
pub struct CloudError {
    pub kind: ErrorKind,
    pub operation: &'static str,
    pub code: String,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    NotFound,
    AlreadyExists,
    /// The resource is busy with another change.
    Conflict,
    /// An ETag or revision is no longer the current one.
    Stale,
    Denied,
    /// Throttled, timed out or failed on the service's side. The call may have taken effect.
    Transient,
    /// IAM, KMS or EC2 may not have caught up yet. A real misconfiguration reads the same.
    Lagging,
    /// The same call would fail again.
    Refused,
}

impl CloudError {
    pub fn new(kind: ErrorKind, operation: &'static str, code: &str, message: &str) -> Self {
        Self { kind, operation, code: code.to_owned(), message: message.to_owned() }
    }

    /// Makes the retryable error for an object that a new bucket lists, but reports as missing when
    /// it is read.
    pub fn not_served_yet() -> Self {
        let message = "S3 lists the object, but does not serve it yet";
        Self::new(ErrorKind::Transient, "GetObject", "NoSuchKey", message)
    }

    /// Whether making the call again, after another look, can help.
    pub fn is_retryable(&self) -> bool {
        matches!(self.kind, ErrorKind::Transient | ErrorKind::Conflict | ErrorKind::Stale)
    }
}

impl std::fmt::Debug for CloudError {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{self} ({:?})", self.kind)
    }
}
