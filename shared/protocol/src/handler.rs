//! The deployer's functions, and how one build asks another whether it works.

use serde_json::{Value, json};

/// The parameters of the deployer's stack that say what its aliases serve.
pub const PACKAGE_KEY: &str = "PackageKey";
pub const PACKAGE_SHA256: &str = "PackageSha256";
pub const BUILD: &str = "Build";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Handler {
    Upload,
    StackEvent,
    Schedule,
    Wake,
    Invoke,
    Provider,
}

impl Handler {
    pub const ALL: [Self; 6] =
        [Self::Upload, Self::StackEvent, Self::Schedule, Self::Wake, Self::Invoke, Self::Provider];

    /// What follows the deployer's name in its function's.
    pub fn name(self) -> &'static str {
        match self {
            Self::Upload => "upload",
            Self::StackEvent => "stack-event",
            Self::Schedule => "schedule",
            Self::Wake => "wake",
            Self::Invoke => "invoke",
            Self::Provider => "provider",
        }
    }

    /// The logical id of this handler's `Function`, `Version` or `Alias` in the deployer's
    /// template.
    pub fn logical_id(self, kind: &str) -> String {
        format!("{self:?}{kind}")
    }

    /// Every handler takes this event, in every release.
    pub fn check_event() -> Value {
        json!({"hotdrop": "check"})
    }

    pub fn check_reply(self) -> Value {
        json!({"handler": self.name(), "check": "passed"})
    }
}
