//! An *app* is several targets, its *members*, that are released together.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    DeploymentId, ReleaseId, Target,
    drop_key::{self, DropKind},
    plan::Route,
    report::{Failure, State},
};

/// The output that a deployer's stack has if its drop bucket takes apps.
pub const APPS_OUTPUT: &str = "Apps";
pub const MOST_MEMBERS: usize = 100;

/// `app.yaml`: one release of several targets.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AppFile {
    pub members: Vec<MemberEntry>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct MemberEntry {
    /// A stack's name, or `functions/<name>`.
    pub target: Target,
    /// A key relative to the member, such as `artifacts/apps/shop/7/template.yaml`. The file is
    /// named as a drop for that member would be.
    pub release: String,
    /// Members further up in the list that go before this one.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub after: Vec<Target>,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum InvalidApp {
    #[error("`members` has {0} entries; an app takes 1 to {MOST_MEMBERS}")]
    Size(usize),
    #[error("{0} cannot be a member; name a stack, or `functions/<name>`")]
    NoMember(Target),
    #[error("{0} is listed twice; keep one entry")]
    Twice(Target),
    #[error("{member} comes `after` {other}, which is not listed above it; list that one first")]
    Order { member: Target, other: Target },
    #[error(
        "the `release` of {member} is {key:?}; give a key under `artifacts/` that ends in {names}"
    )]
    Key { member: Target, key: String, names: &'static str },
}

impl AppFile {
    /// A member comes only after earlier ones, so the order has no loop.
    pub fn check(&self) -> Result<(), InvalidApp> {
        if !(1..=MOST_MEMBERS).contains(&self.members.len()) {
            return Err(InvalidApp::Size(self.members.len()));
        }
        for (index, entry) in self.members.iter().enumerate() {
            let member = entry.target.clone();
            let is_above = |it: &Target| self.members[..index].iter().any(|one| one.target == *it);
            let names = match member {
                Target::Stack(_) => "/template.yaml or /release.yaml",
                Target::Function(_) => "/function.yaml or /code.zip",
                Target::App(_) | Target::Deployer => return Err(InvalidApp::NoMember(member)),
            };
            if is_above(&member) {
                return Err(InvalidApp::Twice(member));
            }
            if let Some(other) = entry.after.iter().find(|other| !is_above(other)) {
                return Err(InvalidApp::Order { member, other: other.clone() });
            }
            let is_plain = entry.release.split('/').all(|part| !matches!(part, "" | "." | ".."));
            let is_artifact = is_plain && entry.release.starts_with("artifacts/");
            if !is_artifact || kind_of_file(&member, &entry.release).is_none() {
                return Err(InvalidApp::Key { member, key: entry.release.clone(), names });
            }
        }
        Ok(())
    }
}

/// The kind of drop that a file of this name would be for the member. `None` if an app cannot carry
/// that kind.
pub fn kind_of_file(member: &Target, key: &str) -> Option<DropKind> {
    let (_, kind) = drop_key::classify(&format!("{member}/{}", key.rsplit('/').next()?))?;
    (kind.is_definition() || matches!(kind, DropKind::Code(_))).then_some(kind)
}

/// The folder, relative to a member, in which an uploader offers files to this app.
pub fn offer_prefix(app: &Target) -> String {
    format!("artifacts/{app}/")
}

/// What one member has done for a deployment of its app.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct MemberReport {
    pub target: Target,
    /// The member's own deployment, or the one that takes it back.
    pub deployment: Option<DeploymentId>,
    /// `None` if its turn has not come.
    pub state: Option<State>,
    pub route: Option<Route>,
    pub error: Option<Failure>,
}

/// A member of an app's live release, as it is now.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct MemberStatus {
    pub target: Target,
    pub after: Vec<Target>,
    pub release: Option<ReleaseId>,
    /// Whether that is the release which the app has given it.
    pub as_released: bool,
    pub settled: bool,
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn checked(members: Value) -> Result<(), String> {
        let file: AppFile = serde_json::from_value(json!({"members": members})).unwrap();
        file.check().map_err(|error| error.to_string())
    }

    fn member(target: &str, after: &[&str]) -> Value {
        json!({"target": target, "release": "artifacts/1/template.yaml", "after": after})
    }

    #[test]
    fn members_come_after_those_above_them() {
        let code = json!({"target": "functions/f", "release": "artifacts/1/code.zip"});
        assert_eq!(checked(json!([member("a", &[]), member("b", &["stacks/a"]), code])), Ok(()));
    }

    #[test]
    fn a_bad_list_names_its_fault() {
        let with_key = |key| json!([{"target": "a", "release": key}]);
        for (members, words) in [
            (json!([]), "has 0 entries"),
            (json!([member("a", &["a"])]), "not listed above"),
            (json!([member("a", &["b"]), member("b", &[])]), "not listed above"),
            (json!([member("a", &[]), member("stacks/a", &[])]), "listed twice"),
            (json!([member("self", &[])]), "cannot be a member"),
            (json!([member("apps/other", &[])]), "cannot be a member"),
            (json!([member("functions/f", &[])]), "/function.yaml or /code.zip"),
            (with_key("template.yaml"), "under `artifacts/`"),
            (with_key("artifacts/../../b/template.yaml"), "under `artifacts/`"),
            (with_key("artifacts/api.yaml"), "/template.yaml or /release.yaml"),
        ] {
            let error = checked(members).unwrap_err();
            assert!(error.contains(words), "{error}");
        }
    }
}
