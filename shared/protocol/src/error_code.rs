//! The stable names of failures, with a meaning and a hint for each.
//!
//! A test writes `docs/errors.md` from this file, so links in the meanings are relative to `docs/`.

use std::fmt;

use serde::{Deserialize, Serialize};

#[cfg(test)]
mod page;

macro_rules! error_codes {
    ($($heading:literal {
        $($(#[doc = $meaning:literal])+ $variant:ident = $text:literal,)+
    })+) => {
        #[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
        #[serde(from = "String", into = "String")]
        pub enum ErrorCode {
            $($($(#[doc = $meaning])+ $variant,)+)+
            /// A code from another version of hotdrop, which is shown and stored unchanged.
            Other(String),
        }

        impl ErrorCode {
            pub const KNOWN: &[Self] = &[$($(Self::$variant,)+)+];

            pub fn as_str(&self) -> &str {
                match self {
                    $($(Self::$variant => $text,)+)+
                    Self::Other(text) => text,
                }
            }
        }

        /// The page's headings, each with its codes and their meanings. Only tests compile this.
        #[cfg(test)]
        const SECTIONS: &[(&str, &[(ErrorCode, &str)])] =
            &[$(($heading, &[$((ErrorCode::$variant, concat!($($meaning),+)),)+]),)+];
    };
}

error_codes! {
    "A drop is refused" {
        /// The template cannot be parsed or evaluated, or is too large: for example, it has broken
        /// syntax, an unknown reference or a cycle, or exceeds a [limit](planning.md#limits). With
        /// the `append-only` strategy, this also applies to the stack's existing template.
        InvalidTemplate = "invalid_template",
        /// The release file is malformed, or has an unknown key.
        InvalidRelease = "invalid_release",
        /// A parameter has no value, breaks a constraint or a rule, or is not declared by the
        /// template or nested template that receives it.
        InvalidParameter = "invalid_parameter",
        /// The `function.yaml` is malformed. The message gives the field and the line.
        InvalidDefinition = "invalid_definition",
        /// The `app.yaml` is malformed.
        InvalidApp = "invalid_app",
        /// The `app.yaml` names a target that the app [may not
        /// deploy](apps.md#who-may-deploy-what).
        NotAMember = "not_a_member",
        /// A provider's `check` method rejected a property of its resource.
        InvalidProperty = "invalid_property",
        /// The zip fails a [package check](functions.md#package-checks). From `install`: the zip is
        /// not hotdrop's own Lambda package.
        InvalidPackage = "invalid_package",
        /// The source zip, or what was built from it, cannot be packaged or exceeds a
        /// [limit](source-builds.md#limits).
        InvalidSource = "invalid_source",
        /// The [catalogue of runtimes](source-builds.md#the-catalogue) has no way to build source
        /// for the function's runtime.
        UnknownRuntime = "unknown_runtime",
        /// The source build failed or could not start. The message includes the end of its log.
        BuildFailed = "build_failed",
        /// Code was dropped for a function whose `function.yaml` already says where its code comes
        /// from. Or a `function.yaml` that was uploaded directly has `filename`, which only `push`
        /// understands.
        ConflictingCode = "conflicting_code",
        /// The code does not match the `source_code_hash` in `function.yaml`, or the hash that a
        /// promoted build requires.
        HashMismatch = "hash_mismatch",
        /// The function was imported with `--code-only`, so another tool owns its settings.
        /// `destroy` also returns this code.
        CodeOnly = "code_only",
        /// hotdrop cannot read a standalone function's environment variables, tags or code, so it
        /// could not roll a change back. `import` also returns this code.
        UnreadableFunction = "unreadable_function",
        /// An S3 object that the drop names does not exist, or the code of a kept release was
        /// deleted.
        MissingObject = "missing_object",
        /// The object's key is close to one that hotdrop deploys, and is probably a typo. The
        /// message gives the correct key.
        UnknownKey = "unknown_key",
        /// Code or parameters were dropped before the stack's first template.
        NoStack = "no_stack",
        /// The key of a code drop names no function or layer, or the key of a source drop names no
        /// function that has a `Runtime`.
        UnknownLogicalId = "unknown_logical_id",
        /// A zip was given for a function that runs a container image, or the reverse.
        WrongKindOfCode = "wrong_kind_of_code",
        /// The function has several `AWS::Lambda::Version` resources, and hotdrop cannot tell which
        /// is the newest until the stack is settled.
        AmbiguousVersion = "ambiguous_version",
        /// The template names the function's code in a form that a [pin](deploying.md#pins) cannot
        /// replace.
        Unpinnable = "unpinnable",
        /// The strategy is `append-only`, and the release adds something that needs a transform
        /// which the stack's template lacks. This strategy also cannot take a promoted build.
        NotAppendable = "not_appendable",
        /// The strategy is `hotswap-only`, and the release needs a change set.
        NotHotswappable = "not_hotswappable",
        /// The stack or function already exists, and hotdrop has not
        /// [adopted](deploying.md#adoption) it.
        NotAdopted = "not_adopted",
        /// The target cannot be deployed this way. It is a deployer's own stack, a nested stack, or
        /// a target under `functions/` whose function belongs to a stack.
        ForbiddenTarget = "forbidden_target",
        /// The drop refers to something that uploaders may not use. It names the state bucket or
        /// another target's keys, gives a function one of a deployer's roles, names a deployer's
        /// function as `Provider`, or copies assets to a bucket other than the CDK's.
        ForbiddenReference = "forbidden_reference",
        /// A CDK image asset has not been pushed to its registry.
        ImageNotPublished = "image_not_published",
        /// Another target has stored different content under [the same CDK asset
        /// key](deploying.md#assets-that-targets-share).
        AssetConflict = "asset_conflict",
        /// The CDK's asset bucket does not exist.
        NotBootstrapped = "not_bootstrapped",
    }
    "A hotswap fails" {
        /// AWS refused or failed one of the hotswap's steps.
        UpdateFailed = "update_failed",
        /// After its update, the function had different code than planned. Its code or its artifact
        /// was changed during the deployment.
        ConcurrentChange = "concurrent_change",
        /// Someone edited the code of `$LATEST`, and hotdrop has no copy of the release's code to
        /// restore. This can also stop a change set before it starts.
        ForeignCode = "foreign_code",
        /// The release needs a change set, and its drop
        /// [allows only a hotswap](deploying.md#allow-only-a-hotswap).
        NeedsChangeSet = "needs_change_set",
        /// A [probe](policy.md#probes) got an error, timed out, or got the wrong reply. Probes also
        /// run after a change set.
        ProbeFailed = "probe_failed",
        /// A [new build of the deployer](self-deployment.md#a-new-build) failed the checks that run
        /// after its aliases have moved to it.
        ProofFailed = "proof_failed",
        /// An alarm fired during the [canary](policy.md#canaries).
        Alarm = "alarm",
        /// One of the canary's alarms does not exist.
        AlarmMissing = "alarm_missing",
        /// The canary's [analysis](policy.md#analysis) found the new version worse than the old
        /// one.
        AnalysisFailed = "analysis_failed",
        /// The canary received too few invocations for its analysis to judge the new version.
        TooLittleTraffic = "too_little_traffic",
        /// A stage of a hotswap took over 30 minutes. In a status's `blocked` field: a stack
        /// operation has run for six hours, or a source build for two. From the `hotdrop` command:
        /// `--timeout` ran out, or no status appeared within 15 minutes.
        Timeout = "timeout",
        /// The hotswap failed, and undoing it failed too.
        RollbackFailed = "rollback_failed",
    }
    "A change set or a settle fails" {
        /// CloudFormation could not create or start the change set.
        ChangeSetFailed = "change_set_failed",
        /// The plan promised a canary [after the change set](policy.md#after-a-change-set), and
        /// that canary could not run.
        CanaryImpossible = "canary_impossible",
        /// A resource failed during the stack operation. The message names the first one that
        /// failed.
        StackFailed = "stack_failed",
        /// The stack is in a status that someone must resolve by hand, such as
        /// `UPDATE_ROLLBACK_FAILED`.
        StackStuck = "stack_stuck",
        /// The stack cannot be adopted while an operation is running on it, or other updates got
        /// ahead of this deployment five times. In a status's `blocked` field: someone else's
        /// operation has run for six hours.
        StackBusy = "stack_busy",
        /// The stack was deleted during the deployment.
        StackDeleted = "stack_deleted",
        /// A function or another resource could not be restored to match the live release.
        RestoreFailed = "restore_failed",
        /// The [settle](deploying.md#settle) would remove, or might replace, a resource that holds
        /// data.
        SettleDestructive = "settle_destructive",
        /// The settle would change something else that no hotswap has changed. A settle may only
        /// record what is already live.
        SettleRefused = "settle_refused",
        /// The settle would delete a Lambda version that an alias outside the stack still points
        /// to.
        VersionInUse = "version_in_use",
        /// hotdrop has to [rewrite the template](promises.md#9-only-a-release-goes-live) for
        /// CloudFormation, and the rewritten template would mean something different.
        Unrewritable = "unrewritable",
        /// CloudFormation's copy of the template or tags has [`?` in place of non-ASCII
        /// text](deploying.md#masked-text), and a change set would write that back.
        TemplateLostText = "template_lost_text",
        /// `plan` could not get CloudFormation's own list of changes. It reports this as a warning,
        /// and still shows hotdrop's plan.
        NoPreview = "no_preview",
    }
    "A provider fails" {
        /// The [provider](providers.md)'s function does not exist, or the deployer may not invoke
        /// it.
        ProviderUnreachable = "provider_unreachable",
        /// One of the provider's methods failed.
        ProviderFailed = "provider_failed",
        /// One of the provider's methods did not return in time.
        ProviderTimeout = "provider_timeout",
        /// The provider returned something that the provider protocol does not allow.
        ProviderProtocol = "provider_protocol",
        /// hotdrop's record of the resource is missing, or cannot be read or written.
        ProviderState = "provider_state",
        /// hotdrop asked for an update in place, but the provider wants to replace the resource.
        ProviderReplaces = "provider_replaces",
        /// A repair created the resource again, and it now has a different id.
        ProviderNewId = "provider_new_id",
    }
    "An app or a promotion fails" {
        /// A member of the [app](apps.md) failed, or could not join the app's release. The message
        /// starts with the member's name.
        MemberFailed = "member_failed",
        /// Shown in a member's history: the app's release was rolled back, and this member's part
        /// with it.
        AppTakenBack = "app_taken_back",
        /// `promote` cannot copy the build, because it [is tied to its
        /// source](promotion.md#what-is-refused).
        NotPortable = "not_portable",
        /// The build has not been live and free of drift for as long as `promote --require-soak`
        /// asks.
        NotSoaked = "not_soaked",
    }
    "A deployment is stopped" {
        /// A newer drop, a rollback, a destroy or someone else's update of the stack took the
        /// deployment's place.
        Superseded = "superseded",
        /// `hotdrop cancel` stopped the deployment, or the drop's object was deleted while the drop
        /// was queued.
        Cancelled = "cancelled",
        /// `hotdrop reject` refused the deployment.
        NotApproved = "not_approved",
    }
    "A command is refused" {
        /// The command line is malformed.
        Usage = "usage",
        /// The command that was sent to the deployer as JSON is malformed.
        InvalidCommand = "invalid_command",
        /// The policy file is malformed. The message gives the line.
        InvalidPolicy = "invalid_policy",
        /// There is no such target, stack or function.
        NotFound = "not_found",
        /// Other work is in progress on the target.
        Busy = "busy",
        /// The target is [frozen](rollback.md#freeze).
        Frozen = "frozen",
        /// The caller's [role](access.md) may not run this command.
        NotAllowed = "not_allowed",
        /// `forget` or `uninstall` could not settle a stack.
        Unsettled = "unsettled",
        /// That release is not kept. For `rollback` without `--to`: no kept release differs from
        /// the live one in what runs.
        UnknownRelease = "unknown_release",
        /// That logical id has no pin.
        NotPinned = "not_pinned",
        /// No drop is queued, and no deployment in progress can still be stopped.
        NothingToCancel = "nothing_to_cancel",
        /// The write that records the command got no response, so the command may or may not take
        /// effect.
        OutcomeUnknown = "outcome_unknown",
        /// That deployment is not waiting for approval.
        NotAwaitingApproval = "not_awaiting_approval",
        /// `destroy` was run without `--yes`, or a confirmation prompt, such as that of `uninstall
        /// --delete-state`, was not answered with yes.
        NotConfirmed = "not_confirmed",
        /// The stack has termination protection turned on.
        TerminationProtection = "termination_protection",
        /// An output that `--require` names does not exist.
        MissingOutput = "missing_output",
    }
    "The `hotdrop` command fails" {
        /// The project at that path cannot be packaged.
        InvalidProject = "invalid_project",
        /// The file at that path cannot be read.
        UnreadableFile = "unreadable_file",
        /// No AWS region is configured.
        NoRegion = "no_region",
        /// No AWS credentials were found.
        NoCredentials = "no_credentials",
        /// The AWS credentials have expired.
        ExpiredCredentials = "expired_credentials",
        /// AWS does not accept the credentials.
        InvalidCredentials = "invalid_credentials",
        /// AWS denied a call that was made with your credentials.
        AccessDenied = "access_denied",
        /// AWS did not respond.
        Unreachable = "unreachable",
        /// This account and region have no deployer of that name, or versioning is turned off on
        /// its drop bucket.
        NotInstalled = "not_installed",
        /// `install` found no `bootstrap.zip`.
        NoPackage = "no_package",
        /// `install` found a stack of that name which is not a deployer's.
        NameTaken = "name_taken",
        /// `install` could not create or update the deployer's stack, or the deployer did not
        /// respond to its trial upload.
        InstallFailed = "install_failed",
        /// The deployer failed to handle a command, or its response cannot be understood.
        DeployerFailed = "deployer_failed",
        /// The command cannot understand the status that the deployer published.
        UnreadableStatus = "unreadable_status",
        /// So many later deployments have followed that the target's status no longer lists this
        /// one. The history may still have its outcome.
        OutOfSight = "out_of_sight",
        /// You pressed Ctrl-C. Work that was already handed to the deployer continues.
        Interrupted = "interrupted",
    }
    "The deployer cannot continue" {
        /// A new standalone function has its `function.yaml` or its code, and the other has not
        /// arrived within 15 minutes. This code appears only in a status's `blocked` field.
        IncompleteFunction = "incomplete_function",
        /// A call to AWS failed.
        AwsError = "aws_error",
        /// A [stored document](stored-format.md) was written by a newer hotdrop, in a format that
        /// this one cannot read.
        NewerFormat = "newer_format",
        /// A stored document is damaged or missing.
        DamagedState = "damaged_state",
        /// One of the deployer's functions received an event that it does not understand. The event
        /// ends up in the failure queue.
        MalformedEvent = "malformed_event",
        /// hotdrop hit a bug of its own, or cannot use its temporary folder.
        Internal = "internal",
    }
}

impl ErrorCode {
    /// What to do next, with `<target>` in place of the target. The message has the details.
    pub fn hint(&self) -> &'static str {
        use ErrorCode::*;
        match self {
            Usage | InvalidCommand => "`hotdrop help <command>` has the options and an example",
            NotConfirmed => "`hotdrop status <target>` lists what would be deleted",
            UnreadableFile => "check the path, which is relative to the current folder",
            InvalidApp | InvalidDefinition | InvalidSource | InvalidTemplate | InvalidParameter
            | InvalidRelease | InvalidPackage | InvalidProperty | HashMismatch | BuildFailed
            | ConflictingCode | WrongKindOfCode | Unpinnable | Unrewritable => {
                "nothing was changed; fix the file and try again"
            }
            InvalidProject => "nothing was changed; `hotdrop help push` shows what can be pushed",
            UnknownKey => "nothing was changed; upload the file again under the right key",
            InvalidPolicy => "`hotdrop config schema` prints every key that a policy may have",
            UnknownRuntime => "`hotdrop runtimes` lists the runtimes that can be built",
            NotFound => "`hotdrop status` lists the targets",
            NotAdopted => "`hotdrop import <target>` adopts it, and changes nothing that runs",
            ForbiddenTarget | ForbiddenReference => {
                "nothing was changed; no policy or option allows this"
            }
            NoStack => "`hotdrop push <template> --target <target>` creates the stack",
            UnknownRelease => "`hotdrop history <target>` lists the kept releases",
            UnknownLogicalId => "`hotdrop status <target>` lists the resources",
            NotPinned => "`hotdrop status <target>` lists the pins",
            Busy | StackBusy | NothingToCancel | NotAwaitingApproval | Timeout | Interrupted => {
                "`hotdrop status <target>` shows the newest deployment"
            }
            OutcomeUnknown => "check `hotdrop status <target>` before you run the command again",
            IncompleteFunction => {
                "upload the missing file, or withdraw the other with `hotdrop cancel <target>`"
            }
            NotHotswappable | NotAppendable | AlarmMissing | CanaryImpossible
            | TooLittleTraffic => "`hotdrop config show <target>` shows the policy",
            AssetConflict => {
                "nothing was changed; trust that target only if you know its uploaders"
            }
            NotAMember => "nothing was changed; `hotdrop config show <target>` shows the policy",
            MemberFailed => "`hotdrop status <target>` shows each member's outcome",
            NotPortable => {
                "nothing was changed; fix the source's release, or push to the destination"
            }
            NotSoaked => "nothing was changed; run the command again later",
            MissingOutput => "`--fallback <stack>` looks in a second stack",
            ProbeFailed | Alarm | AnalysisFailed => {
                "`hotdrop logs <target>` shows the functions' logs"
            }
            ProofFailed => "look for the cause in the logs of the deployer's functions",
            Frozen => "`hotdrop unfreeze <target>` ends the freeze",
            NotAllowed => "`hotdrop help access` says what each role may do",
            Unsettled => "`hotdrop status <target>` shows whether the settle is running or failed",
            ProviderFailed | ProviderTimeout | ProviderProtocol => {
                "look for the cause in the provider's logs"
            }
            ProviderUnreachable => {
                "check that the function in `Provider` exists, and that the deployer may invoke it"
            }
            ProviderNewId => "redeploy whatever uses the resource's id or attributes",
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
            AmbiguousVersion => "run `hotdrop settle <target>`, then deploy the code again",
            CodeOnly => {
                "use the tool that owns the function, or take it over with `hotdrop import <target>`"
            }
            UnreadableFunction => {
                "check that the deployer may read the function and use its KMS key, then try again"
            }
            ImageNotPublished => "publish the image, then push again",
            MissingObject => "upload the missing object, or deploy a release that does not need it",
            NotBootstrapped => "run `cdk bootstrap` for this account and region, then push again",
            TemplateLostText => "push the original template and tags once",
            TerminationProtection => "turn the protection off, then run the command again",
            SettleDestructive => "push the template again, to make that change in a deployment",
            SettleRefused => {
                "push the template again, or undo a manual change with `hotdrop drift <target> --repair`"
            }
            NeedsChangeSet => "`hotdrop push` deploys it by a change set",
            VersionInUse => "move or delete that alias, then run `hotdrop settle <target>`",
            AppTakenBack | Cancelled | NoPreview | NotApproved | OutOfSight | ProviderReplaces
            | ProviderState | StackDeleted | Superseded | UpdateFailed | Other(_) => {
                "`hotdrop history <target>` shows what has happened"
            }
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
