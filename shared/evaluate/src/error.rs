//! Why a template cannot be evaluated. Errors name things, and never quote a value.

use hotdrop_template::Position;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {}: {problem}", at.line)]
pub struct Error {
    pub at: Position,
    pub problem: Problem,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Problem {
    #[error("{what} must be {expected}")]
    Malformed { what: String, expected: &'static str },
    #[error("`{0}` is neither a parameter nor a resource of this template")]
    UnknownReference(String),
    #[error("`{0}` is not a resource of this template")]
    UnknownResource(String),
    #[error("`{0}` is not a condition of this template")]
    UnknownCondition(String),
    #[error("`{0}` is not a mapping of this template")]
    UnknownMapping(String),
    #[error("`{0}` needs `Transform: AWS::LanguageExtensions`")]
    NeedsLanguageExtensions(String),
    #[error("these form a circular reference: {}", .0.join(" -> "))]
    Cycle(Vec<String>),
    #[error("`{0}` is defined twice")]
    Duplicate(String),
    #[error("parameter `{0}` has no value and no default")]
    MissingParameter(String),
    #[error("the value of parameter `{parameter}` does not meet its `{constraint}`")]
    Constraint { parameter: String, constraint: &'static str },
    #[error("the parameters break rule `{rule}`{}", description.as_ref().map(|text| format!(": {text}")).unwrap_or_default())]
    Rule { rule: String, description: Option<String> },
    #[error("`{function}` {reason}")]
    Call { function: &'static str, reason: &'static str },
    #[error("the template exceeds the limit on {0}")]
    TooLarge(&'static str),
}

impl Problem {
    pub(crate) fn at(self, at: Position) -> Error {
        Error { at, problem: self }
    }
}

pub(crate) fn malformed(what: impl Into<String>, expected: &'static str, at: Position) -> Error {
    Problem::Malformed { what: what.into(), expected }.at(at)
}
