use std::{fmt, str::FromStr};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What is deployed.
#[derive(
    Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(try_from = "String", into = "String")]
#[schemars(inline)]
pub enum Target {
    Stack(String),
    /// A function with no stack.
    Function(String),
    /// Stacks and functions that are released together.
    App(String),
    /// The deployer itself.
    Deployer,
}

const DEPLOYER: &str = "self";

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum InvalidTarget {
    #[error(
        "{0:?} is not a target: write `stacks/<name>` or `<name>` (a letter, then letters, digits \
         and hyphens), `apps/<name>` (the same), or `functions/<name>` (letters, digits, hyphens \
         and underscores)"
    )]
    Malformed(String),
}

impl Target {
    pub fn stack(name: &str) -> Result<Self, InvalidTarget> {
        let valid = name.len() <= 128
            && name.starts_with(|c: char| c.is_ascii_alphabetic())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
        if valid {
            Ok(Self::Stack(name.to_owned()))
        } else {
            Err(InvalidTarget::Malformed(name.to_owned()))
        }
    }

    pub fn function(name: &str) -> Result<Self, InvalidTarget> {
        let valid = (1..=64).contains(&name.len())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-' || c == '_');
        if valid {
            Ok(Self::Function(name.to_owned()))
        } else {
            Err(InvalidTarget::Malformed(name.to_owned()))
        }
    }

    pub fn app(name: &str) -> Result<Self, InvalidTarget> {
        Self::stack(name).map(|_| Self::App(name.to_owned()))
    }

    pub fn is_app(&self) -> bool {
        matches!(self, Self::App(_))
    }

    pub fn is_function(&self) -> bool {
        matches!(self, Self::Function(_))
    }

    pub fn name(&self) -> &str {
        match self {
            Self::Stack(name) | Self::Function(name) | Self::App(name) => name,
            Self::Deployer => DEPLOYER,
        }
    }

    /// Where uploaders put this target's drops.
    pub fn drop_prefix(&self) -> String {
        format!("{self}/")
    }

    /// Where, in the drop bucket, the deployer keeps files that CloudFormation must be able to read.
    pub fn kept_prefix(&self) -> String {
        format!("kept/{self}/")
    }

    /// Where, in the drop bucket, the deployer publishes this target's status.
    pub fn status_key(&self) -> String {
        format!("status/{self}.json")
    }
}

impl FromStr for Target {
    type Err = InvalidTarget;

    fn from_str(text: &str) -> Result<Self, InvalidTarget> {
        if text == DEPLOYER {
            return Ok(Self::Deployer);
        }
        match text.split_once('/') {
            Some(("functions", name)) => Self::function(name),
            Some(("apps", name)) => Self::app(name),
            Some(("stacks", name)) => Self::stack(name),
            _ => Self::stack(text),
        }
        .map_err(|_| InvalidTarget::Malformed(text.to_owned()))
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Stack(name) => write!(f, "stacks/{name}"),
            Self::Function(name) => write!(f, "functions/{name}"),
            Self::App(name) => write!(f, "apps/{name}"),
            Self::Deployer => f.write_str(DEPLOYER),
        }
    }
}

impl TryFrom<String> for Target {
    type Error = InvalidTarget;

    fn try_from(text: String) -> Result<Self, InvalidTarget> {
        text.parse()
    }
}

impl From<Target> for String {
    fn from(target: Target) -> Self {
        target.to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bare_name_is_a_stack() {
        assert_eq!("orders".parse(), Ok(Target::Stack("orders".into())));
        assert_eq!("self".parse(), Ok(Target::Deployer));
        assert_eq!("stacks/self".parse(), Ok(Target::Stack("self".into())));
    }

    #[test]
    fn a_name_cannot_leave_its_prefix() {
        for text in ["", "stacks/", "stacks/a/b", "../a", "1st", "a b", "é"] {
            assert_eq!(text.parse::<Target>(), Err(InvalidTarget::Malformed(text.into())));
        }
    }
}
