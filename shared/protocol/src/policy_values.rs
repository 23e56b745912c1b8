//! Policy values that are checked as they are read, so that an error can point at their line.

use std::time::Duration;

use jiff::SignedDuration;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const LONGEST_PERIOD: Duration = Duration::from_secs(30 * 24 * 3600);

#[derive(Debug, thiserror::Error)]
pub enum InvalidValue {
    #[error(
        "expected a length of time of at most 720h, with its unit, such as `90s`, `2m` or `1h`"
    )]
    Period,
    #[error("expected a role's ARN, such as `arn:aws:iam::123456789012:role/deploy`")]
    RoleArn,
    #[error("expected rising percentages above 0 and at most 100, such as `[10, 50]`")]
    CanarySteps,
    #[error("expected a fraction from 0 to below 1, such as `0.01` for one error in a hundred")]
    ErrorRate,
    #[error("expected a number of at least 1, such as `1.5` for 50% slower")]
    DurationRatio,
    #[error(
        "expected a resource type such as `AWS::Logs::LogGroup`, in which `*` stands for any text"
    )]
    TypePattern,
    #[error(
        "expected a type, a logical id, a top-level property, or one of the first two with a \
         property, such as `AWS::SQS::Queue.DelaySeconds`"
    )]
    DriftPattern,
}

/// A length of time with its unit, such as `90s`, `2m` or `1h`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
pub struct Period(pub Duration);

impl TryFrom<String> for Period {
    type Error = InvalidValue;

    fn try_from(text: String) -> Result<Self, InvalidValue> {
        let signed = text.parse::<SignedDuration>().ok();
        signed
            .and_then(|signed| Duration::try_from(signed).ok())
            .filter(|duration| *duration <= LONGEST_PERIOD)
            .map(Self)
            .ok_or(InvalidValue::Period)
    }
}

impl From<Period> for String {
    fn from(Period(duration): Period) -> Self {
        format!("{:#}", SignedDuration::try_from(duration).unwrap_or(SignedDuration::MAX))
    }
}

/// A length of time such as `60s`, or `never`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
pub struct SettleAfter(pub Option<Duration>);

impl TryFrom<String> for SettleAfter {
    type Error = InvalidValue;

    fn try_from(text: String) -> Result<Self, InvalidValue> {
        if text == "never" {
            return Ok(Self(None));
        }
        Period::try_from(text).map(|period| Self(Some(period.0)))
    }
}

impl From<SettleAfter> for String {
    fn from(SettleAfter(after): SettleAfter) -> Self {
        after.map_or_else(|| "never".to_owned(), |duration| Period(duration).into())
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub struct RoleArn(pub String);

impl TryFrom<String> for RoleArn {
    type Error = InvalidValue;

    fn try_from(text: String) -> Result<Self, InvalidValue> {
        match text.splitn(6, ':').collect::<Vec<_>>()[..] {
            ["arn", _, "iam", "", _, resource] if resource.starts_with("role/") => Ok(Self(text)),
            _ => Err(InvalidValue::RoleArn),
        }
    }
}

/// Rising percentages.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "Vec<u8>")]
pub struct CanarySteps(pub Vec<u8>);

impl TryFrom<Vec<u8>> for CanarySteps {
    type Error = InvalidValue;

    fn try_from(steps: Vec<u8>) -> Result<Self, InvalidValue> {
        let valid = !steps.is_empty()
            && steps.is_sorted_by(|earlier, later| earlier < later)
            && steps.iter().all(|percent| (1..=100).contains(percent));
        if valid { Ok(Self(steps)) } else { Err(InvalidValue::CanarySteps) }
    }
}

/// A fraction from 0 to below 1.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "f64")]
pub struct ErrorRate(pub f64);

impl TryFrom<f64> for ErrorRate {
    type Error = InvalidValue;

    fn try_from(rate: f64) -> Result<Self, InvalidValue> {
        // Whoever writes 1 means one percent, and would get a check that cannot fail.
        if (0.0..1.0).contains(&rate) { Ok(Self(rate)) } else { Err(InvalidValue::ErrorRate) }
    }
}

/// A number of at least 1.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "f64")]
pub struct DurationRatio(pub f64);

impl TryFrom<f64> for DurationRatio {
    type Error = InvalidValue;

    fn try_from(ratio: f64) -> Result<Self, InvalidValue> {
        let is_valid = ratio >= 1.0 && ratio.is_finite();
        if is_valid { Ok(Self(ratio)) } else { Err(InvalidValue::DurationRatio) }
    }
}

/// A resource type, in which `*` stands for any text.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub struct TypePattern(pub String);

impl TryFrom<String> for TypePattern {
    type Error = InvalidValue;

    fn try_from(text: String) -> Result<Self, InvalidValue> {
        if text.contains("::") { Ok(Self(text)) } else { Err(InvalidValue::TypePattern) }
    }
}

/// A type, a logical id, a top-level property, or `<type or id>.<property>`. `*` stands for any text.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub struct DriftPattern(pub String);

impl TryFrom<String> for DriftPattern {
    type Error = InvalidValue;

    fn try_from(text: String) -> Result<Self, InvalidValue> {
        let can_match = !text.is_empty()
            && text.matches('.').count() <= 1
            && !(text.contains("::") && text.contains('/'));
        if can_match { Ok(Self(text)) } else { Err(InvalidValue::DriftPattern) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_drift_pattern_that_could_match_nothing_is_refused() {
        let is_valid = |text: &str| DriftPattern::try_from(text.to_owned()).is_ok();
        assert!(["Child/Jobs.DelaySeconds", "AWS::SQS::*", "Tags"].into_iter().all(is_valid));
        assert!(
            !["AWS::SQS::Queue/DelaySeconds", "Jobs.RedrivePolicy.count", ""]
                .into_iter()
                .any(is_valid)
        );
    }
}
