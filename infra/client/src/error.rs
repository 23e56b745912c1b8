//! Errors, each with a stable code and a hint.

use hotdrop_aws::Aws;
use hotdrop_cloud::{CloudError, ErrorKind};
use hotdrop_protocol::{
    ErrorCode, Target,
    report::{Failure, Status},
};

pub type Result<T> = std::result::Result<T, Error>;

/// What went wrong, under the code that `--json` gives it, and what to do about it.
#[derive(Debug, thiserror::Error)]
#[error("{failure}")]
pub struct Error {
    pub failure: Failure,
    hint: Option<String>,
}

impl Error {
    pub fn new(code: ErrorCode, message: impl Into<String>) -> Self {
        Failure::new(code, message).into()
    }

    pub fn with_hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }

    pub fn unreadable(path: &std::path::Path, cause: impl std::fmt::Display) -> Self {
        Self::new(ErrorCode::UnreadableFile, format!("cannot read {}: {cause}", path.display()))
    }

    pub fn not_installed(name: &str, aws: &Aws) -> Self {
        let region = aws.region().unwrap_or_default();
        let message = format!("hotdrop is not installed as {name:?} in {region}");
        Self::new(ErrorCode::NotInstalled, message)
            .with_hint("run `hotdrop install`, or check `--name`, `--region` and `--profile`")
    }

    /// The error in a status that the deployer had to make without the target's state.
    pub fn of_unreadable_state(status: &Status) -> Option<Self> {
        let cause = &status.blocked.as_ref()?.cause;
        let is_unreadable = matches!(cause.code, ErrorCode::DamagedState | ErrorCode::NewerFormat)
            && status.error.as_ref().is_some_and(|error| error.code == cause.code);
        is_unreadable.then(|| Self::from(cause.clone()).about(&status.target))
    }

    /// Lets the hint name the target.
    pub fn about(self, target: &Target) -> Self {
        let hint = self.hint.unwrap_or_else(|| hint_for(&self.failure.code, Some(target)));
        Self { hint: Some(hint), ..self }
    }

    pub fn hint(&self) -> String {
        self.hint.clone().unwrap_or_else(|| hint_for(&self.failure.code, None))
    }
}

pub fn hint_for(code: &ErrorCode, target: Option<&Target>) -> String {
    let hint = code.hint();
    match target {
        Some(target) => hint.replace("<target>", &target.to_string()),
        None => hint.to_owned(),
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        Self { failure, hint: None }
    }
}

impl From<hotdrop_bundle::Error> for Error {
    fn from(error: hotdrop_bundle::Error) -> Self {
        let code = match error.is_invalid_package() {
            true => ErrorCode::InvalidPackage,
            false => ErrorCode::InvalidProject,
        };
        Self::new(code, error.to_string())
    }
}

impl From<CloudError> for Error {
    fn from(error: CloudError) -> Self {
        let sign_in = "run `aws login`, `aws sso login` or `aws configure`, or set `--profile`";
        match error.code.as_str() {
            "NoCredentials" => Self::new(ErrorCode::NoCredentials, "no AWS credentials were found, or they have expired").with_hint(sign_in),
            "ExpiredToken" | "ExpiredTokenException" | "RequestExpired" => {
                Self::new(ErrorCode::ExpiredCredentials, "your AWS credentials have expired").with_hint(sign_in)
            }
            "InvalidClientTokenId" | "UnrecognizedClientException" | "InvalidAccessKeyId" | "SignatureDoesNotMatch" => {
                Self::new(ErrorCode::InvalidCredentials, "AWS does not accept your credentials").with_hint(sign_in)
            }
            "NoAnswer" | "Timeout" => Self::new(ErrorCode::Unreachable, format!("AWS did not answer {}: {}", error.operation, error.message))
                .with_hint("check the network, the region and `AWS_ENDPOINT_URL`"),
            _ if error.kind == ErrorKind::Denied => Self::new(ErrorCode::AccessDenied, format!("{error}: {}", error.message))
                .with_hint("use credentials that have this permission; `hotdrop access` prints what each role needs"),
            _ => Self::new(ErrorCode::AwsError, format!("{error}: {}", error.message)),
        }
    }
}
