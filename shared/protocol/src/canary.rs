//! A canary's policy, and how far one has come.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    ResourcePath,
    policy_values::{CanarySteps, DurationRatio, ErrorRate, Period},
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Canary {
    /// The new version's share of the traffic at each step, in percent.
    pub steps: CanarySteps,
    /// How long each step lasts.
    pub interval: Period,
    /// CloudWatch alarms. One that fires, or is missing, rolls the deployment back.
    #[serde(default)]
    pub alarms: Vec<String>,
    /// Judge the new version by Lambda's own metrics.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub analysis: Option<Analysis>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Analysis {
    /// The new version fails if its error rate is above both this and the old version's.
    pub max_error_rate: ErrorRate,
    /// It fails if its mean duration is over this many times the old version's. Null: not judged.
    pub max_duration_ratio: Option<DurationRatio>,
    /// No step ends before the new version has had this many invocations.
    pub min_invocations: u64,
}

impl Default for Analysis {
    fn default() -> Self {
        Self { max_error_rate: ErrorRate(0.01), max_duration_ratio: None, min_invocations: 20 }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CanaryProgress {
    /// Counted from 1.
    pub step: usize,
    pub steps: usize,
    /// The new version's share of the traffic.
    pub percent: u8,
    /// When the last step ends, if none has to wait for traffic.
    pub ends_at: Timestamp,
    /// One for each alias, once the analysis has read its metrics.
    pub readings: Vec<Reading>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reading {
    pub logical_id: ResourcePath,
    pub alias: String,
    pub new: Usage,
    pub old: Usage,
}

/// Lambda's metrics of one version, for the calls that came through one alias.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Usage {
    pub invocations: u64,
    pub errors: u64,
    /// Of all invocations together.
    pub duration_ms: u64,
}

impl Usage {
    pub fn error_rate(&self) -> f64 {
        self.errors as f64 / self.invocations.max(1) as f64
    }

    pub fn mean_duration_ms(&self) -> Option<f64> {
        (self.invocations > 0).then(|| self.duration_ms as f64 / self.invocations as f64)
    }
}

impl std::fmt::Display for Usage {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Some(mean) = self.mean_duration_ms() else { return f.write_str("no invocations") };
        let (errors, invocations, percent) =
            (self.errors, self.invocations, self.error_rate() * 100.0);
        write!(f, "{errors} of {invocations} failed ({percent:.1}%), mean {mean:.0} ms")
    }
}
