//! How targets are deployed. A release says what; policy says how.

use std::{collections::BTreeMap, time::Duration};

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};
use wildmatch::WildMatch;

use crate::{ResourcePath, Target, runtime::Runtime};
pub use crate::{
    canary::{Analysis, Canary},
    policy_values::{CanarySteps, DriftPattern, Period, RoleArn, SettleAfter, TypePattern},
};

/// The file that `hotdrop config apply` takes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct PolicyFile {
    pub defaults: Defaults,
    /// Matching entries apply over `defaults` in order.
    pub targets: Vec<TargetEntry>,
    /// Added to the runtime catalogue, or laid over its runtimes of the same id.
    pub runtimes: Vec<Runtime>,
    /// Images that take the place of the catalogue's, by names such as `PYTHON3_13_RUNTIME`.
    pub images: BTreeMap<String, String>,
}

/// Declares each setting once for the three shapes that it has: resolved, as a default, and for a target.
/// `serde(flatten)` would do the same, but cannot refuse unknown keys or point at a line.
macro_rules! settings {
    ($($(#[$doc:meta])* $name:ident: $kind:ty = $built_in:expr $(; $in_defaults:meta)?,)*) => {
        /// The policy of one target.
        #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
        pub struct Policy {
            $($(#[$doc])* pub $name: $kind,)*
        }

        #[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
        #[serde(default, deny_unknown_fields)]
        pub struct Defaults {
            $($(#[$doc])* $(#[$in_defaults])? pub $name: $kind,)*
        }

        #[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
        #[serde(deny_unknown_fields)]
        pub struct TargetEntry {
            /// A target, in which `*` stands for any text and `?` for one character.
            #[serde(rename = "match")]
            pub pattern: String,
            $(
                $(#[$doc])*
                #[serde(default, deserialize_with = "given", skip_serializing_if = "Option::is_none")]
                pub $name: Option<$kind>,
            )*
        }

        impl Default for Defaults {
            fn default() -> Self {
                Self { $($name: $built_in,)* }
            }
        }

        impl PolicyFile {
            pub fn resolve(&self, target: &Target) -> Policy {
                let mut policy = Policy { $($name: self.defaults.$name.clone(),)* };
                for entry in self.targets.iter().filter(|entry| matches(&entry.pattern, target)) {
                    $(if let Some(value) = &entry.$name {
                        policy.$name.clone_from(value);
                    })*
                }
                policy
            }
        }
    };
}

settings! {
    /// Take over a stack that exists already when something is dropped for it.
    adopt: bool = false,
    strategy: Strategy = Strategy::Auto,
    /// The role that CloudFormation uses. Null: the stack's own, else the one that `install` made.
    execution_role: Option<RoleArn> = None,
    /// Quiet time before a settle, or `never`.
    settle_after: SettleAfter = SettleAfter(Some(Duration::from_secs(60))),
    /// Settle by then even if drops keep coming.
    settle_within: Period = Period(Duration::from_secs(15 * 60)),
    approval: Approval = Approval::Destructive,
    drift: DriftPolicy = DriftPolicy::Report,
    /// How many releases are kept, and how many versions that hotdrop published of each function.
    keep_versions: std::num::NonZeroU16 = TEN,
    /// By logical id.
    probes: BTreeMap<ResourcePath, Probe> = BTreeMap::new(),
    /// Shifts the traffic of each alias to its new version step by step.
    canary: Option<Canary> = None,
    /// Targets, written as in `match`, whose build of a CDK asset may stand in for this target's own.
    trust_assets_of: Vec<String> = Vec::new(),
    /// A push to an image tag that the live release names is a drop.
    // An older build refuses a policy with a key that it does not know, so those from here on are stored only if set.
    follow_images: bool = false; serde(skip_serializing_if = "std::ops::Not::not"),
    /// Wait for approval when a release widens rights.
    approve_iam: bool = false; serde(skip_serializing_if = "std::ops::Not::not"),
    /// Types whose resources may be removed or replaced without approval.
    stateless_types: Vec<TypePattern> = Vec::new(); serde(skip_serializing_if = "Vec::is_empty"),
    /// Drift that is neither reported nor repaired: a type, a logical id, a property, or `<type or id>.<property>`.
    drift_ignore: Vec<DriftPattern> = Vec::new(); serde(skip_serializing_if = "Vec::is_empty"),
    /// For an app: the only targets that it may deploy. Left out, it deploys only what a member's own uploader has offered to it.
    members: Option<Vec<Target>> = None; serde(skip_serializing_if = "Option::is_none"),
}

const TEN: std::num::NonZeroU16 = std::num::NonZeroU16::MIN.saturating_add(9);

/// Tells `key: null`, which overrides a default, from no key.
fn given<'de, D: Deserializer<'de>, T: Deserialize<'de>>(value: D) -> Result<Option<T>, D::Error> {
    T::deserialize(value).map(Some)
}

impl Policy {
    pub fn trusts_assets_of(&self, target: &Target) -> bool {
        self.trust_assets_of.iter().any(|pattern| matches(pattern, target))
    }

    pub fn calls_stateless(&self, resource_type: &str) -> bool {
        self.stateless_types.iter().any(|pattern| WildMatch::new(&pattern.0).matches(resource_type))
    }

    pub fn ignores_drift(&self, path: &str, resource_type: &str, property: &str) -> bool {
        let (of_path, of_type) =
            (format!("{path}.{property}"), format!("{resource_type}.{property}"));
        self.drift_ignore.iter().map(|pattern| WildMatch::new(&pattern.0)).any(|pattern| {
            [path, resource_type, property, &of_path, &of_type].iter().any(|it| pattern.matches(it))
        })
    }
}

fn matches(pattern: &str, target: &Target) -> bool {
    let bare = !pattern.contains('/') && !matches!(pattern, "*" | "self");
    let prefix = if bare { "stacks/" } else { "" };
    WildMatch::new(&format!("{prefix}{pattern}")).matches(&target.to_string())
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Strategy {
    /// Hotswap where that is proven to equal a change set.
    Auto,
    ChangeSet,
    /// Reject what cannot be hotswapped.
    HotswapOnly,
    /// Add what the stack lacks, and leave all else.
    AppendOnly,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Approval {
    Never,
    /// When a resource that holds data is removed or may be replaced.
    Destructive,
    Always,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum DriftPolicy {
    Ignore,
    Report,
    Repair,
}

/// One invocation of the new code, made before any alias moves.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Probe {
    pub payload: serde_json::Value,
    /// A subset of the reply. Left out, any reply but an error passes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expect: Option<serde_json::Value>,
    /// How long the reply may take, a minute at most. Left out, as the runtime catalogue says.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timeout: Option<Period>,
    /// The wait before the first attempt. Left out, as the runtime catalogue says.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub delay: Option<Period>,
    /// How often it may be tried. Left out, as the runtime catalogue says.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub attempts: Option<std::num::NonZeroU8>,
}

impl Default for Probe {
    fn default() -> Self {
        Self {
            payload: serde_json::json!({}),
            expect: None,
            timeout: None,
            delay: None,
            attempts: None,
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn resolve(file: serde_json::Value, target: &str) -> Policy {
        serde_json::from_value::<PolicyFile>(file).unwrap().resolve(&target.parse().unwrap())
    }

    #[test]
    fn the_built_in_values_are_the_documented_ones() {
        assert_eq!(
            serde_json::to_value(resolve(json!({}), "a")).unwrap(),
            json!({
                "adopt": false, "strategy": "auto", "execution_role": null, "settle_after": "1m",
                "settle_within": "15m", "approval": "destructive", "drift": "report",
                "keep_versions": 10, "probes": {}, "canary": null, "trust_assets_of": [],
                "follow_images": false, "approve_iam": false, "stateless_types": [], "drift_ignore": [], "members": null,
            })
        );
    }

    #[test]
    fn later_entries_win_and_null_overrides() {
        let file = json!({
            "defaults": {"canary": {"steps": [10], "interval": "1m"}},
            "targets": [
                {"match": "stacks/orders-*", "drift": "repair", "adopt": true},
                {"match": "orders-eu", "drift": "ignore", "canary": null},
            ],
        });
        let eu = resolve(file.clone(), "orders-eu");
        assert_eq!((eu.drift, eu.adopt, eu.canary), (DriftPolicy::Ignore, true, None));
        let other = resolve(file, "billing");
        assert_eq!((other.drift, other.adopt), (DriftPolicy::Report, false));
        assert!(other.canary.is_some());
    }

    #[test]
    fn values_out_of_range_are_refused() {
        for defaults in [
            json!({"keep_versions": 0}),
            json!({"settle_after": "soon"}),
            json!({"settle_within": "-1m"}),
            json!({"execution_role": "admin"}),
            json!({"canary": {"steps": [50, 10], "interval": "1m"}}),
            json!({"canary": {"steps": [], "interval": "1m"}}),
            json!({"stratgy": "auto"}),
        ] {
            let parsed = serde_json::from_value::<PolicyFile>(json!({"defaults": defaults}));
            assert!(parsed.is_err(), "{defaults}");
        }
    }
}
