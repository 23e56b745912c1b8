//! A plan as people and programs read it. It holds no secret.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{ReleaseId, ResourcePath, Target, meta::Meta};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Route {
    Noop,
    Hotswap,
    ChangeSet,
}

impl fmt::Display for Route {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Noop => "noop",
            Self::Hotswap => "hotswap",
            Self::ChangeSet => "change set",
        })
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PlanReport {
    pub route: Route,
    pub changes: Vec<Change>,
    #[serde(default)]
    pub warnings: Vec<Warning>,
    /// What CloudFormation itself says it would do, where it was asked.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub change_set: Option<Vec<StackChange>>,
    /// What `append-only` leaves as it is, such as `Resources.Vpc`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub left: Vec<String>,
    /// Whether the deployment would wait for approval.
    #[serde(default)]
    pub needs_approval: bool,
    /// Why the deployment would wait for approval.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub approval_reasons: Vec<String>,
    /// The rights that it gives or takes away, with those that widen first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rights: Vec<RightsChange>,
    /// The functions whose aliases the change set leaves in place, so that a canary can move them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub canary_follows: Vec<ResourcePath>,
}

/// The answer to `rollback --dry-run`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RollbackPlan {
    pub target: Target,
    /// The kept release that it returns to, and where that came from.
    pub release: ReleaseId,
    pub meta: Meta,
    #[serde(flatten)]
    pub plan: PlanReport,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RightsChange {
    pub logical_id: ResourcePath,
    /// Someone may be able to do more afterwards.
    pub widens: bool,
    pub description: String,
}

impl PlanReport {
    pub fn new(route: Route, changes: Vec<Change>) -> Self {
        Self {
            route,
            changes,
            warnings: Vec::new(),
            change_set: None,
            left: Vec::new(),
            needs_approval: false,
            approval_reasons: Vec::new(),
            rights: Vec::new(),
            canary_follows: Vec::new(),
        }
    }

    /// One plan for an app, in which each line names its member.
    pub fn of_members<'a>(plans: impl IntoIterator<Item = (&'a Target, &'a Self)>) -> Self {
        let mut whole = Self::new(Route::Noop, Vec::new());
        for (member, plan) in plans {
            let mut plan = plan.clone();
            let changes = plan.changes.iter_mut().map(|change| &mut change.logical_id);
            let listed = plan.change_set.iter_mut().flatten().map(|change| &mut change.logical_id);
            let rights = plan.rights.iter_mut().map(|right| &mut right.logical_id);
            for path in changes.chain(listed).chain(rights).chain(&mut plan.canary_follows) {
                *path = format!("{member}/{path}").into();
            }
            let warnings = plan.warnings.iter_mut().map(|warning| &mut warning.message);
            for text in warnings.chain(&mut plan.left) {
                *text = format!("{member}: {text}");
            }
            for why in &mut plan.approval_reasons {
                *why = format!("in {member}, {why}");
            }
            whole.left.append(&mut plan.left);
            whole.canary_follows.extend(std::mem::take(&mut plan.canary_follows));
            if let Some(listed) = plan.change_set.take() {
                whole.change_set.get_or_insert_default().extend(listed);
            }
            whole.add_summary_of(plan);
        }
        whole
    }

    /// Takes in another stack's route, changes, warnings, rights and need for approval.
    pub fn add_summary_of(&mut self, other: Self) {
        self.route = self.route.max(other.route);
        self.needs_approval |= other.needs_approval;
        self.changes.extend(other.changes);
        self.warnings.extend(other.warnings);
        self.approval_reasons.extend(other.approval_reasons);
        self.rights.extend(other.rights);
    }

    pub fn warn(&mut self, code: &str, message: String) {
        self.warnings.push(Warning { code: code.to_owned(), message });
    }

    /// Whether a push would change the stack, now or by its settle.
    pub fn changes_anything(&self) -> bool {
        self.route != Route::Noop || !self.changes.is_empty()
    }

    /// Sends the release through a change set, which leaves nothing to the settle.
    pub fn block(&mut self, blocker: Change) {
        self.route = Route::ChangeSet;
        self.changes.iter_mut().for_each(|change| change.deferred = false);
        self.changes.push(blocker);
    }

    /// The changes that send the release through a change set.
    pub fn blockers(&self) -> impl Iterator<Item = &Change> {
        self.changes.iter().filter(|change| !change.hotswappable)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Change {
    pub logical_id: ResourcePath,
    /// The resource's type, or `Output`, or `Stack` for the stack as a whole.
    #[serde(rename = "type")]
    pub resource_type: String,
    pub action: Action,
    /// Top-level properties and attributes that differ.
    pub properties: Vec<String>,
    pub hotswappable: bool,
    /// It changes nothing that runs, and waits for the settle.
    #[serde(default)]
    pub deferred: bool,
    /// Why it cannot be hotswapped, in words.
    pub reason: Option<String>,
    /// A stable code for `reason`.
    pub reason_code: Option<String>,
    pub location: Option<Location>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub details: Vec<Detail>,
    /// For a provider's resource: what the provider makes of the change.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub diff: Option<ProviderDiff>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ProviderDiff {
    Changed,
    Unchanged,
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    Add,
    Modify,
    Replace,
    Remove,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Location {
    pub file: String,
    pub line: u32,
}

/// One value that differs, in short form. A secret reads `****`; an absent value is `None`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Detail {
    pub path: String,
    pub old: Option<String>,
    pub new: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Warning {
    pub code: String,
    pub message: String,
}

/// One line of a CloudFormation change set.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct StackChange {
    pub logical_id: ResourcePath,
    #[serde(rename = "type")]
    pub resource_type: String,
    /// `replace` includes "may replace".
    pub action: Action,
    /// It removes or may replace a resource that holds data.
    pub destructive: bool,
}
