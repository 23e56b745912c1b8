//! The stable names of failures. `docs/deploying.md` says what each one means.

use std::fmt;

use serde::{Deserialize, Serialize};

macro_rules! error_codes {
    ($($variant:ident = $text:literal,)*) => {
        #[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
        #[serde(from = "String", into = "String")]
        pub enum ErrorCode {
            $($variant,)*
            /// A code of another release, which is shown and stored unchanged.
            Other(String),
        }

        impl ErrorCode {
            pub const KNOWN: &[Self] = &[$(Self::$variant,)*];

            pub fn as_str(&self) -> &str {
                match self {
                    $(Self::$variant => $text,)*
                    Self::Other(text) => text,
                }
            }
        }
    };
}

error_codes! {
    AccessDenied = "access_denied",
    Alarm = "alarm",
    AlarmMissing = "alarm_missing",
    AmbiguousVersion = "ambiguous_version",
    AnalysisFailed = "analysis_failed",
    AppTakenBack = "app_taken_back",
    AssetConflict = "asset_conflict",
    AwsError = "aws_error",
    BuildFailed = "build_failed",
    Busy = "busy",
    CanaryImpossible = "canary_impossible",
    Cancelled = "cancelled",
    ChangeSetFailed = "change_set_failed",
    CodeOnly = "code_only",
    ConcurrentChange = "concurrent_change",
    ConflictingCode = "conflicting_code",
    DamagedState = "damaged_state",
    DeployerFailed = "deployer_failed",
    ExpiredCredentials = "expired_credentials",
    ForbiddenReference = "forbidden_reference",
    ForbiddenTarget = "forbidden_target",
    ForeignCode = "foreign_code",
    Frozen = "frozen",
    HashMismatch = "hash_mismatch",
    ImageNotPublished = "image_not_published",
    IncompleteFunction = "incomplete_function",
    InstallFailed = "install_failed",
    Internal = "internal",
    Interrupted = "interrupted",
    InvalidApp = "invalid_app",
    InvalidCommand = "invalid_command",
    InvalidCredentials = "invalid_credentials",
    InvalidDefinition = "invalid_definition",
    InvalidPackage = "invalid_package",
    InvalidParameter = "invalid_parameter",
    InvalidPolicy = "invalid_policy",
    InvalidProject = "invalid_project",
    InvalidProperty = "invalid_property",
    InvalidRelease = "invalid_release",
    InvalidSource = "invalid_source",
    InvalidTemplate = "invalid_template",
    MalformedEvent = "malformed_event",
    MemberFailed = "member_failed",
    MissingObject = "missing_object",
    MissingOutput = "missing_output",
    NameTaken = "name_taken",
    NeedsChangeSet = "needs_change_set",
    NewerFormat = "newer_format",
    NoCredentials = "no_credentials",
    NoPackage = "no_package",
    NoPreview = "no_preview",
    NoRegion = "no_region",
    NoStack = "no_stack",
    NotAMember = "not_a_member",
    NotAdopted = "not_adopted",
    NotAllowed = "not_allowed",
    NotAppendable = "not_appendable",
    NotApproved = "not_approved",
    NotAwaitingApproval = "not_awaiting_approval",
    NotBootstrapped = "not_bootstrapped",
    NotConfirmed = "not_confirmed",
    NotFound = "not_found",
    NotHotswappable = "not_hotswappable",
    NotInstalled = "not_installed",
    NotPinned = "not_pinned",
    NotPortable = "not_portable",
    NotSoaked = "not_soaked",
    NothingToCancel = "nothing_to_cancel",
    OutOfSight = "out_of_sight",
    OutcomeUnknown = "outcome_unknown",
    ProbeFailed = "probe_failed",
    ProofFailed = "proof_failed",
    ProviderFailed = "provider_failed",
    ProviderNewId = "provider_new_id",
    ProviderProtocol = "provider_protocol",
    ProviderReplaces = "provider_replaces",
    ProviderState = "provider_state",
    ProviderTimeout = "provider_timeout",
    ProviderUnreachable = "provider_unreachable",
    RestoreFailed = "restore_failed",
    RollbackFailed = "rollback_failed",
    SettleDestructive = "settle_destructive",
    SettleRefused = "settle_refused",
    StackBusy = "stack_busy",
    StackDeleted = "stack_deleted",
    StackFailed = "stack_failed",
    StackStuck = "stack_stuck",
    Superseded = "superseded",
    TemplateLostText = "template_lost_text",
    TerminationProtection = "termination_protection",
    Timeout = "timeout",
    TooLittleTraffic = "too_little_traffic",
    UnknownKey = "unknown_key",
    UnknownLogicalId = "unknown_logical_id",
    UnknownRelease = "unknown_release",
    UnknownRuntime = "unknown_runtime",
    Unpinnable = "unpinnable",
    Unreachable = "unreachable",
    UnreadableFile = "unreadable_file",
    UnreadableFunction = "unreadable_function",
    UnreadableStatus = "unreadable_status",
    Unrewritable = "unrewritable",
    Unsettled = "unsettled",
    UpdateFailed = "update_failed",
    Usage = "usage",
    VersionInUse = "version_in_use",
    WrongKindOfCode = "wrong_kind_of_code",
}

impl ErrorCode {
    /// Where to look next, with `<target>` in place of the target. The message names the fix itself.
    pub fn hint(&self) -> &'static str {
        use ErrorCode::*;
        match self {
            Usage | InvalidCommand => "`hotdrop help <command>` has the options and an example",
            NotConfirmed => "`hotdrop status <target>` lists what it holds",
            UnreadableFile => "check the path, which is relative to the current folder",
            InvalidApp | InvalidDefinition | InvalidSource | InvalidTemplate | InvalidParameter
            | InvalidRelease | InvalidPackage | InvalidProperty | HashMismatch | BuildFailed
            | ConflictingCode | WrongKindOfCode | Unpinnable | Unrewritable => {
                "nothing was changed; fix the file and try again"
            }
            InvalidProject => "nothing was changed; `hotdrop help push` shows what it takes",
            UnknownKey => "nothing was changed; upload the file again under the right key",
            InvalidPolicy => "`hotdrop config schema` prints every key that a policy may have",
            UnknownRuntime => "`hotdrop runtimes` lists them",
            NotFound => "`hotdrop status` lists the targets",
            NotAdopted => "`hotdrop import <target>` changes nothing that runs",
            ForbiddenTarget | ForbiddenReference => {
                "nothing was changed; no policy or option allows this"
            }
            NoStack => "`hotdrop push <template> --target <target>` makes the stack",
            UnknownRelease => "`hotdrop history <target>` lists the kept releases",
            UnknownLogicalId => "`hotdrop status <target>` lists the resources",
            NotPinned => "`hotdrop status <target>` lists the pins",
            Busy | StackBusy | NothingToCancel | NotAwaitingApproval => {
                "`hotdrop status <target>` shows the newest deployment"
            }
            OutcomeUnknown => "check `hotdrop status <target>` before you run the command again",
            IncompleteFunction => "`hotdrop cancel <target>` withdraws the half that waits",
            NotHotswappable | NotAppendable | AlarmMissing | CanaryImpossible
            | TooLittleTraffic => "`hotdrop config show <target>` shows the policy",
            AssetConflict => {
                "nothing was changed; trust that target only if you know its uploaders"
            }
            NotAMember => "nothing was changed; `hotdrop config show <target>` shows the policy",
            MemberFailed => "`hotdrop status <target>` shows how each member has ended",
            NotPortable => {
                "nothing was changed; fix the source's release, or push to the destination"
            }
            NotSoaked => "nothing was changed; run the command again later",
            MissingOutput => "`--fallback <stack>` looks in a second stack",
            ProbeFailed | Alarm | AnalysisFailed => {
                "`hotdrop logs <target>` shows the functions' logs"
            }
            ProofFailed => "the function's own log says why",
            Frozen => "`hotdrop unfreeze <target>` ends the freeze",
            NotAllowed => "`hotdrop help access` says what each role may do",
            Unsettled => "`hotdrop status <target>` shows how the settle stands",
            ProviderFailed | ProviderTimeout | ProviderProtocol => {
                "the provider's own log says why"
            }
            StackFailed | StackStuck | ChangeSetFailed => {
                "the stack's events in CloudFormation say more; fix the cause and push again"
            }
            AwsError | Internal | DamagedState | NewerFormat | DeployerFailed | MalformedEvent
            | UnreadableStatus | InstallFailed => "`hotdrop doctor` checks the installation",
            NoRegion | NoCredentials | ExpiredCredentials | InvalidCredentials | AccessDenied
            | Unreachable => "check `--profile`, `--region` and your AWS credentials",
            NotInstalled | NoPackage | NameTaken => "`hotdrop help install` has the options",
            RollbackFailed | RestoreFailed | ForeignCode | ConcurrentChange => {
                "`hotdrop drift <target>` shows what differs from the live release"
            }
            AmbiguousVersion
            | AppTakenBack
            | Cancelled
            | CodeOnly
            | ImageNotPublished
            | Interrupted
            | MissingObject
            | NeedsChangeSet
            | NoPreview
            | NotApproved
            | NotBootstrapped
            | OutOfSight
            | ProviderNewId
            | ProviderReplaces
            | ProviderState
            | ProviderUnreachable
            | SettleDestructive
            | SettleRefused
            | VersionInUse
            | StackDeleted
            | Superseded
            | TemplateLostText
            | TerminationProtection
            | Timeout
            | UnreadableFunction
            | UpdateFailed
            | Other(_) => "`hotdrop history <target>` shows what has happened",
        }
    }
}

impl From<String> for ErrorCode {
    fn from(text: String) -> Self {
        let known = Self::KNOWN.iter().find(|code| code.as_str() == text);
        known.cloned().unwrap_or(Self::Other(text))
    }
}

impl From<ErrorCode> for String {
    fn from(code: ErrorCode) -> Self {
        code.as_str().to_owned()
    }
}

impl fmt::Display for ErrorCode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::ErrorCode;

    #[test]
    fn a_code_of_another_release_is_read_and_written_unchanged() {
        let [known, newer] = ["probe_failed", "from_the_future"]
            .map(|text| serde_json::from_value::<ErrorCode>(json!(text)).unwrap());
        assert_eq!(known, ErrorCode::ProbeFailed);
        assert_eq!(json!([known, newer]), json!(["probe_failed", "from_the_future"]));
    }
}
