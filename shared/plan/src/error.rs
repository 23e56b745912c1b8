//! Why a release cannot be planned at all. No error quotes a value.

use hotdrop_evaluate::Problem;
use hotdrop_protocol::{ErrorCode, ResourcePath};

use crate::text::printable;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum PlanError {
    #[error("{}:{}: {}", printable(file), error.at.line, error.message)]
    Syntax { file: String, error: hotdrop_template::Error },

    #[error("{}:{}: {}{}", printable(file), error.at.line, printable(&error.problem.to_string()), suggested_fix(&error.problem))]
    Evaluation { file: String, error: hotdrop_evaluate::Error },

    #[error(
        "{}:{line}: {what} must be a map; check the indentation and the file's name",
        printable(file)
    )]
    Shape { file: String, line: u32, what: String },

    #[error(
        "{}:{line}: the template of `{}` has no parameter `{}`; declare it there, or do not pass it",
        printable(file),
        printable(stack),
        printable(parameter)
    )]
    UndeclaredParameter { file: String, line: u32, stack: ResourcePath, parameter: String },

    #[error(
        "{}:{line}: nested stacks exceed the limit of {limit}; check that no template includes itself",
        printable(file)
    )]
    TooManyStacks { file: String, line: u32, limit: String },

    #[error(
        "`{}` is not a function or layer of this stack; {}",
        printable(path),
        choices(candidates)
    )]
    UnknownLogicalId { path: ResourcePath, candidates: Vec<ResourcePath> },

    #[error(
        "`{}` is deployed from {expected}; drop that kind of code, or change its `PackageType` in the template",
        printable(path)
    )]
    WrongKindOfCode { path: ResourcePath, expected: &'static str },

    #[error(
        "`{}` has several Versions and it is not known which is newest; settle the stack, then drop the code again",
        printable(path)
    )]
    AmbiguousVersion { path: ResourcePath },

    #[error(
        "{}:{line}: the code of `{}` is written in a way that a pin cannot replace; name the new code in the template",
        printable(file),
        printable(path)
    )]
    Unpinnable { file: String, line: u32, path: ResourcePath },

    #[error(
        "{}:{line}: `{}` needs the transform `{transform}`, which the stack's template lacks; first deploy a template that has the transform, with another strategy",
        printable(file),
        printable(entry)
    )]
    NeedsTransform { file: String, line: u32, entry: String, transform: &'static str },

    #[error(
        "{}:{line}: the template has to be rewritten for CloudFormation, and `{}` would not keep its meaning; write it without loops, and its locations as plain values",
        printable(file),
        printable(path)
    )]
    Unrewritable { file: String, line: u32, path: ResourcePath },
}

impl PlanError {
    /// A stable name for the kind of error.
    pub fn code(&self) -> ErrorCode {
        match self {
            Self::Evaluation { error, .. } if is_about_parameters(&error.problem) => {
                ErrorCode::InvalidParameter
            }
            Self::UndeclaredParameter { .. } => ErrorCode::InvalidParameter,
            Self::Syntax { .. }
            | Self::Evaluation { .. }
            | Self::Shape { .. }
            | Self::TooManyStacks { .. } => ErrorCode::InvalidTemplate,
            Self::UnknownLogicalId { .. } => ErrorCode::UnknownLogicalId,
            Self::WrongKindOfCode { .. } => ErrorCode::WrongKindOfCode,
            Self::AmbiguousVersion { .. } => ErrorCode::AmbiguousVersion,
            Self::Unpinnable { .. } => ErrorCode::Unpinnable,
            Self::NeedsTransform { .. } => ErrorCode::NotAppendable,
            Self::Unrewritable { .. } => ErrorCode::Unrewritable,
        }
    }
}

fn is_about_parameters(problem: &Problem) -> bool {
    matches!(
        problem,
        Problem::MissingParameter(_) | Problem::Constraint { .. } | Problem::Rule { .. }
    )
}

fn suggested_fix(problem: &Problem) -> &'static str {
    match problem {
        Problem::MissingParameter(_) => "; give it a value",
        Problem::Constraint { .. } | Problem::Rule { .. } => "; give another value",
        Problem::UnknownReference(_)
        | Problem::UnknownResource(_)
        | Problem::UnknownCondition(_)
        | Problem::UnknownMapping(_) => "; correct the name, or declare it",
        Problem::Cycle(_) => "; remove one of the references",
        Problem::Duplicate(_) => "; rename one of them",
        Problem::TooLarge(_) => "; make it smaller, or split it",
        // The others say what is expected.
        _ => "",
    }
}

fn choices(candidates: &[ResourcePath]) -> String {
    const MOST: usize = 20;
    if candidates.is_empty() {
        return "it has none".to_owned();
    }
    let listed = printable(&candidates[..candidates.len().min(MOST)].join(", "));
    match candidates.len().saturating_sub(MOST) {
        0 => format!("use one of: {listed}"),
        more => format!("use one of: {listed} and {more} more"),
    }
}
