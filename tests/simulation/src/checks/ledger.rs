//! What the users have done, from which the checks know what to expect.

use std::{collections::BTreeSet, time::Duration};

use hotdrop_protocol::{
    release::ObjectRef,
    report::{History, Status},
};

use super::Intent;
use crate::{
    app::{self, App},
    model::{World, build::Build},
    script::{Decision, Step},
};

#[derive(Clone, Default)]
pub struct Ledger {
    /// Since the last check, in order.
    pub drops: Vec<Upload>,
    pub round: Round,
    /// What was live at the last check, and what was said of it.
    pub live: Option<Intent>,
    pub status: Option<Status>,
    pub checked_releases: Vec<String>,
    pub checked_deployments: BTreeSet<String>,
    /// Each app that a check has found live.
    pub earlier_apps: Vec<App>,
    pub writes_checked: usize,
    pub served_checked: usize,
    pub decision: Option<Decision>,
    pub never_settles: bool,
    /// AWS was made to fail a stack's update, at any time.
    pub updates_failed: bool,
    /// A rollback that would have lost data was not approved, so the stack may have more than is live.
    pub kept_data: bool,
    /// AWS allowed neither the new release nor the old, and the run ends there.
    pub needs_a_person: bool,
    apps: Vec<App>,
    deleted_keys: Vec<String>,
}

/// What has happened since the last check, besides drops.
#[derive(Clone, Default)]
pub struct Round {
    /// Someone stopped a deployment or took its stack away, so a sound one need not have succeeded.
    pub obstructed: bool,
    /// Someone else changed the stack, so the history does not tell the whole story.
    pub changed_by_hand: bool,
    /// Someone edited `$LATEST`, which stays so until it is repaired.
    pub edited: bool,
}

#[derive(Clone)]
pub struct Upload {
    pub version: String,
    pub at: Duration,
    pub content: Dropped,
}

#[derive(Clone, Copy, Debug)]
pub enum Dropped {
    App(App),
    Code(&'static str, Build),
    Rubbish,
}

impl Ledger {
    pub fn note(&mut self, step: &Step) {
        match step {
            Step::Policy(defaults) => self.never_settles = defaults["settle_after"] == "never",
            Step::Push(app) | Step::Release(app) => self.apps.push(*app),
            Step::DeployByHand(app) => {
                self.apps.push(*app);
                self.round.changed_by_hand = true;
            }
            Step::DeleteByHand => {
                (self.round.obstructed, self.round.changed_by_hand) = (true, true)
            }
            Step::DeleteArtifact(build) => self.deleted_keys.push(app::artifact_key(*build)),
            Step::EditCode(_) => self.round.edited = true,
            Step::Overwrite(named, _) => {
                self.round.obstructed = true;
                // A plain deploy of those templates would now deploy other code.
                self.earlier_apps.retain(|app| app.builds().all(|build| build != *named));
            }
            Step::FailUpdates(_) => self.updates_failed = true,
            Step::FailInvokes(u32::MAX) | Step::RefuseSetting(_) => self.round.obstructed = true,
            Step::Decide(decision) => {
                self.decision = Some(*decision);
                self.round.obstructed |= matches!(decision, Decision::Reject);
            }
            Step::Command(command) => {
                self.round.obstructed |=
                    matches!(command["command"].as_str(), Some("cancel" | "destroy"));
                self.round.changed_by_hand |= command["command"] == "import";
            }
            _ => {}
        }
    }

    pub fn note_drop(&mut self, version: String, at: Duration, content: Dropped) {
        self.drops.push(Upload { version, at, content });
    }

    pub fn user_deleted(&self, object: &ObjectRef) -> bool {
        self.deleted_keys.contains(&object.key)
    }

    pub(super) fn close_round(
        &mut self,
        world: &World,
        status: &Status,
        history: &History,
        live: Option<Intent>,
    ) {
        let text = live.as_ref().map(|live| &live.definition.text);
        let app = self.apps.iter().find(|app| Some(&app.template()) == text);
        // A pin may have hidden a broken build that the template names.
        let app = app.filter(|app| app.builds().all(Build::passes_probes));
        self.earlier_apps.extend(app.filter(|app| !self.earlier_apps.contains(app)));
        self.checked_releases.extend(status.release.clone());
        self.checked_deployments.extend(history.deployments.iter().map(|r| r.deployment.clone()));
        self.writes_checked = world.s3.written.len();
        self.served_checked = world.lambda.served.len();
        (self.live, self.status) = (live, Some(status.clone()));
        (self.drops, self.round, self.decision) = (Vec::new(), Round::default(), None);
    }
}
