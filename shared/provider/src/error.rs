use hotdrop_cloud::CloudError;
use hotdrop_protocol::{ErrorCode, report::Failure};
use hotdrop_store::StoreError;

/// No variant holds an input: what a provider said has been scrubbed.
#[derive(Debug, thiserror::Error)]
pub enum ProviderError {
    /// By the guard, or by the provider's `check`.
    #[error(transparent)]
    Refused(Failure),
    #[error(
        "the provider cannot be called ({0}); check `Provider`, and that the deployer may invoke it"
    )]
    Unreachable(CloudError),
    #[error("the provider's `{method}` failed: {message}")]
    Failed { method: &'static str, message: String },
    #[error("the provider's `{method}` did not answer in time")]
    TimedOut { method: &'static str },
    #[error(
        "the provider's `{method}` returned a response that the provider protocol does not allow"
    )]
    Nonsense { method: &'static str },
    #[error("the resource was created, but did not initialise: {0}")]
    Uninitialised(String),
    #[error("the provider's `create` was cut short; if it made a resource, delete that by hand")]
    Interrupted,
    #[error("the resource has no record in the state bucket, or has been deleted")]
    NoRecord,
    #[error("a change to {} replaces the resource, which needs a change set", .0.join(", "))]
    NeedsReplacement(Vec<String>),
    #[error(
        "the resource was recreated with a different id; redeploy whatever reads its attributes"
    )]
    NewId,
    #[error("the request could not be finished in time")]
    OutOfTime,
    #[error(transparent)]
    Store(#[from] StoreError),
}

impl ProviderError {
    /// Whether making the same call again can help.
    pub fn is_retryable(&self) -> bool {
        match self {
            Self::Unreachable(error) | Self::Store(StoreError::Cloud(error)) => {
                error.is_retryable()
            }
            _ => false,
        }
    }

    /// The error under a stable code.
    pub fn failure(&self) -> Failure {
        let code = match self {
            Self::Refused(failure) => failure.code.clone(),
            Self::Unreachable(_) => ErrorCode::ProviderUnreachable,
            Self::Failed { .. } | Self::Uninitialised(_) | Self::Interrupted => {
                ErrorCode::ProviderFailed
            }
            Self::TimedOut { .. } | Self::OutOfTime => ErrorCode::ProviderTimeout,
            Self::Nonsense { .. } => ErrorCode::ProviderProtocol,
            Self::NoRecord | Self::Store(_) => ErrorCode::ProviderState,
            Self::NeedsReplacement(_) => ErrorCode::ProviderReplaces,
            Self::NewId => ErrorCode::ProviderNewId,
        };
        Failure::new(code, self.to_string())
    }
}
