use std::{io, path::PathBuf};

use hotdrop_protocol::InvalidTarget;

/// Why nothing can be dropped. No variant holds the value of a parameter.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot read {}: {cause}", path.display())]
    Read { path: PathBuf, cause: io::Error },
    #[error("cannot write to the temporary folder: {0}; free some space, or set TMPDIR")]
    Scratch(io::Error),
    #[error(transparent)]
    Archive(#[from] hotdrop_archive::Error),
    #[error("{}, {cause}", path.display())]
    Parse { path: PathBuf, cause: hotdrop_template::Error },
    #[error(
        "{} holds nothing to deploy; name a template, or run `sam build`, `cdk synth` or `serverless package` there first",
        .0.display()
    )]
    NothingToDeploy(PathBuf),
    #[error("{} has no `Resources`; name a CloudFormation or SAM template", .0.display())]
    NotATemplate(PathBuf),
    #[error(
        "{} is an archive, where a JSON or YAML file is expected; to deploy code, run `hotdrop push FILE.zip --target <target>`",
        .0.display()
    )]
    ArchiveForText(PathBuf),
    #[error("{flag} is for {kind}, which {} is not; leave it out", path.display())]
    ForeignFlag { flag: &'static str, kind: &'static str, path: PathBuf },
    #[error("{} names the region {region:?}; write one such as `eu-west-1`", path.display())]
    NotARegion { path: PathBuf, region: String },
    #[error("no deployer was given for {}", .0.as_deref().unwrap_or("the default region"))]
    NoDeployer(Option<String>),
    #[error("cannot tell which stack {} is for; give --target", .0.display())]
    NoTarget(PathBuf),
    #[error("{}: {cause}", path.display())]
    StackName { path: PathBuf, cause: InvalidTarget },

    #[error(
        "{} has no samconfig.toml or samconfig.yaml; leave out --config-env, or name the file with --config-file",
        .0.display()
    )]
    NoSamConfig(PathBuf),
    #[error("{} does not end in .toml, .yaml or .yml, which are the formats that SAM reads", .0.display())]
    SamConfigFormat(PathBuf),
    #[error("{}, line {line}: {problem}", path.display())]
    SamConfig { path: PathBuf, line: u32, problem: String },
    #[error("{} has no environment {name:?}; give --config-env one of {known:?}", path.display())]
    NoSuchEnvironment { path: PathBuf, name: String, known: Vec<String> },
    #[error(
        "{} has no default `stack_name`; give --config-env one of {known:?}, or give --target",
        path.display()
    )]
    NoDefaultEnvironment { path: PathBuf, known: Vec<String> },
    #[error(
        "several environments of {} have the stack name {stack}; give --config-env one of {matching:?}",
        path.display()
    )]
    AmbiguousEnvironment { path: PathBuf, stack: String, matching: Vec<String> },

    #[error(transparent)]
    Packaging(#[from] crate::local::PackagingError),
    #[error(transparent)]
    Serverless(#[from] crate::serverless::ServerlessError),

    #[error("{}, line {line}: {cause}", template.display())]
    InTemplate { template: PathBuf, line: u32, cause: Box<Error> },
    #[error(
        "{} does not exist; give a path from the template's folder or an S3 location, or build it first",
        .0.display()
    )]
    MissingPath(PathBuf),
    #[error("{}: {cause}", path.display())]
    BrokenZip { path: PathBuf, cause: hotdrop_archive::NotAZip },
    #[error("{} is nested in itself; remove the loop", .0.display())]
    NestedInItself(PathBuf),
    #[error("the function {0:?} names no code; give it a `CodeUri`")]
    NoCode(String),
    #[error(
        "the image of {0:?} is not in a registry; push it to ECR and name it in `ImageUri`, as `sam package` does"
    )]
    LocalImage(String),

    #[error("{}: {cause}; run `cdk synth` again", path.display())]
    Manifest { path: PathBuf, cause: String },
    #[error("the CDK app lacks context that must be looked up ({}); run `cdk synth` with credentials", .0.join(", "))]
    MissingContext(Vec<String>),
    #[error(
        "`cdk synth` reported an error from {0:?}; run it again to see the error, and fix that"
    )]
    SynthesisFailed(String),
    #[error(
        "the stack {0} stores its assets in CDK v1's legacy format; synthesise it with `DefaultStackSynthesizer`"
    )]
    LegacyAssets(String),
    #[error(
        "the asset {0:?} is built by running a command, which hotdrop does not do; build it first, and point the asset at the built file"
    )]
    ExecutableAsset(String),
    #[error(
        "the stack {stack} is for {wanted}, but the deployer is in {actual}; change the profile or region, or \
         choose other stacks with --stack"
    )]
    WrongEnvironment { stack: String, wanted: String, actual: String },
    #[error("the CDK app has no stack named {name}; give --target one of {}", known.join(", "))]
    NoSuchStack { name: String, known: Vec<String> },
    #[error("no stack of the CDK app matches {pattern:?}; its stacks are {}", known.join(", "))]
    NoMatchingStack { pattern: String, known: Vec<String> },
    #[error(
        "the CDK app has two stacks named {0} in one region; rename one, or choose one with --stack"
    )]
    DuplicateStack(String),

    #[error("no template declares the parameter {0:?}; check its spelling, or leave it out")]
    UndeclaredParameter(String),
    /// Counted from 1. The argument itself may be a secret.
    #[error("parameter argument {0} is not understood; write `Name=value` or `file://path`")]
    ParameterArgument(usize),
    #[error("{}, line {line}: {problem}", path.display())]
    ParameterFile { path: PathBuf, line: u32, problem: String },
}

impl Error {
    /// Whether the fault is in a function's package, as against the project around it.
    pub fn is_invalid_package(&self) -> bool {
        match self {
            Self::InTemplate { cause, .. } => cause.is_invalid_package(),
            Self::Packaging(cause) => cause.is_invalid_package(),
            Self::BrokenZip { .. } => true,
            _ => false,
        }
    }

    pub(crate) fn read(path: impl Into<PathBuf>) -> impl FnOnce(io::Error) -> Self {
        |cause| Self::Read { path: path.into(), cause }
    }
}
