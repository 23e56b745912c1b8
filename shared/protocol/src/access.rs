//! Commands by role and target.
//!
//! IAM cannot limit what an invocation of a function asks for, but it can limit a caller to some S3
//! keys. So a caller with a role uploads its command as a *request*, under a key that names the
//! target and the role, and the deployer carries out only what that role may do to that target.

use std::{fmt, time::Duration};

use crate::{Target, command::Command};

const REQUESTS: &str = "requests/";
const ANSWERS: &str = "answers/";

/// An older request is refused, so that a rollback does not happen after its caller has given up.
pub const REQUEST_LIFETIME: Duration = Duration::from_secs(120);

/// The output that a deployer's stack has if its drop bucket takes requests.
pub const REQUESTS_OUTPUT: &str = "Requests";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Viewer,
    Operator,
    Approver,
}

impl Role {
    pub const ALL: [Self; 3] = [Self::Viewer, Self::Operator, Self::Approver];

    /// Whether this role may give the command on the target that the command names.
    pub fn may_give(self, command: &Command) -> bool {
        match command {
            Command::Status { target } => target.is_some(),
            Command::History { .. } => true,
            Command::Plan(_) | Command::LogGroups { .. } => self == Self::Viewer,
            Command::Rollback { dry_run: true, .. } => self != Self::Approver,
            Command::Rollback { .. }
            | Command::Cancel { .. }
            | Command::Settle { hand_over: false, .. }
            | Command::Freeze { .. }
            | Command::Unfreeze { .. } => self == Self::Operator,
            Command::Approve { .. } | Command::Reject { .. } => self == Self::Approver,
            Command::Settle { hand_over: true, .. }
            | Command::Outputs { .. }
            | Command::Build { .. }
            | Command::Diff { .. }
            | Command::Import { .. }
            | Command::Runtimes {}
            | Command::Unpin { .. }
            | Command::Drift { .. }
            | Command::Destroy { .. }
            | Command::Forget { .. }
            | Command::ConfigApply { .. }
            | Command::ConfigShow { .. } => false,
        }
    }
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Viewer => "viewer",
            Self::Operator => "operator",
            Self::Approver => "approver",
        })
    }
}

/// What the key of a request says.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RequestKey {
    pub target: Target,
    pub role: Role,
    /// The caller chooses this name. Only someone who knows it can read the answer.
    pub name: String,
}

impl RequestKey {
    pub fn parse(key: &str) -> Option<Self> {
        let (rest, name) = key.strip_prefix(REQUESTS)?.rsplit_once('/')?;
        let (target, role) = rest.rsplit_once('/')?;
        let role = Role::ALL.into_iter().find(|known| known.to_string() == role)?;
        let parsed = Self { target: target.parse().ok()?, role, name: name.to_owned() };
        // A target can be spelled in several ways, but IAM has checked only this exact key.
        (parsed.request() == key).then_some(parsed)
    }

    pub fn request(&self) -> String {
        format!("{REQUESTS}{}/{}/{}", self.target, self.role, self.name)
    }

    pub fn answer(&self) -> String {
        format!("{ANSWERS}{}/{}/{}", self.target, self.role, self.name)
    }

    pub fn allows(&self, command: &Command) -> bool {
        command.target() == Some(&self.target) && self.role.may_give(command)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn no_key_under_one_roles_prefix_reads_as_another_role_or_target() {
        let key = RequestKey::parse("requests/stacks/shop/viewer/1.json").unwrap();
        assert_eq!(key.answer(), "answers/stacks/shop/viewer/1.json");
        for forged in [
            "requests/stacks/shop/viewer/operator/1.json",
            "requests/stacks/shop/viewer/../operator/1.json",
            "requests/stacks/shop/viewer/stacks/bank/viewer/1.json",
            "requests/self/viewer/operator/1.json",
            "requests/shop/operator/1.json",
        ] {
            assert_eq!(RequestKey::parse(forged), None, "{forged}");
        }
    }

    #[test]
    fn a_key_allows_only_its_roles_commands_on_its_target() {
        let key = RequestKey::parse("requests/stacks/shop/viewer/1.json").unwrap();
        let allows = |command| key.allows(&serde_json::from_value(command).unwrap());
        assert!(allows(json!({"command": "rollback", "target": "shop", "dry_run": true})));
        assert!(!allows(json!({"command": "rollback", "target": "shop"})));
        assert!(!allows(json!({"command": "status", "target": "bank"})));
        assert!(!allows(json!({"command": "status"})));
    }
}
