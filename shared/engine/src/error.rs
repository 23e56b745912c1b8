use hotdrop_cloud::CloudError;
use hotdrop_plan::PlanError;
use hotdrop_protocol::{ErrorCode, report::Failure};
use hotdrop_provider::ProviderError;
use hotdrop_store::{StoreError, transition::IllegalTransition};

use crate::Result;

/// No variant's text holds a secret, so any of them may be logged.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Cloud(#[from] CloudError),
    #[error(transparent)]
    Store(#[from] StoreError),
    /// What was asked for cannot be done, and the user is told why.
    #[error(transparent)]
    Refused(#[from] Failure),
    #[error(transparent)]
    Transition(#[from] IllegalTransition),
    #[error("hotdrop hit an internal error: {0}")]
    Inconsistent(&'static str),
    #[error("cannot use the temporary folder: {0}")]
    Scratch(#[from] std::io::Error),
}

impl Error {
    pub(crate) fn refused(code: ErrorCode, message: impl Into<String>) -> Self {
        Self::Refused(Failure::new(code, message))
    }

    /// Whether trying again later can help.
    pub fn is_retryable(&self) -> bool {
        match self {
            Self::Cloud(error) | Self::Store(StoreError::Cloud(error)) => error.is_retryable(),
            Self::Store(StoreError::LeaseLost) | Self::Scratch(_) => true,
            _ => false,
        }
    }

    /// Returns the error's code, on which users' scripts may rely.
    pub fn code(&self) -> ErrorCode {
        match self {
            Self::Refused(failure) => failure.code.clone(),
            Self::Cloud(_) | Self::Store(StoreError::Cloud(_)) => ErrorCode::AwsError,
            Self::Store(StoreError::LeaseLost) => ErrorCode::Busy,
            Self::Store(StoreError::NewerFormat { .. }) => ErrorCode::NewerFormat,
            Self::Store(_) => ErrorCode::DamagedState,
            Self::Transition(_) | Self::Inconsistent(_) | Self::Scratch(_) => ErrorCode::Internal,
        }
    }
}

impl From<PlanError> for Error {
    fn from(error: PlanError) -> Self {
        Self::refused(error.code(), error.to_string())
    }
}

impl From<ProviderError> for Error {
    fn from(error: ProviderError) -> Self {
        match error {
            ProviderError::Unreachable(error) if error.is_retryable() => Self::Cloud(error),
            ProviderError::Store(error) => Self::Store(error),
            other => Self::Refused(other.failure()),
        }
    }
}

/// Turns an error that no retry can fix into `None`, for a call that the caller can do without. A
/// fact that the planner needs is then unknown, which sends the release by change set.
pub fn ok_unless_retryable<T>(answer: hotdrop_cloud::Result<T>) -> Result<Option<T>> {
    match answer {
        Ok(answer) => Ok(Some(answer)),
        Err(error) if error.is_retryable() => Err(error.into()),
        Err(error) => {
            tracing::warn!(%error, "AWS refused a call that is not essential");
            Ok(None)
        }
    }
}
