//! All that is known about a target, and all that is under way for it.

use std::collections::{BTreeMap, BTreeSet};

use hotdrop_protocol::{
    DeploymentId, ReleaseId,
    meta::Meta,
    policy::DriftPolicy,
    report::{Blocked, Cause, DeploymentReport, DropRef, Failure, Frozen, Origin, State},
};
use jiff::Timestamp;

use crate::{
    activity::Activity,
    app::{AppState, Membership, Step},
    deployment::Deployment,
    record::Record,
};

/// How many finished deployments the state lists, and how many of those keep their plan.
const HISTORY: usize = 50;
const PLANS_KEPT: usize = 2;
const EXTERNAL_UPDATES_KEPT: usize = 20;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct TargetState {
    /// Mixed into release ids, so that an id does not confirm a guess at a secret.
    pub salt: String,
    /// Ends each deployment's id, so that change set names never repeat if the state is lost.
    pub id_suffix: String,
    pub deployments_begun: u64,
    /// Versions of dropped objects that have been acted on, while they exist.
    pub consumed: BTreeSet<String>,
    /// Versions of drops that were accepted and then queued again. They still count if a newer
    /// version of their key is refused.
    pub requeued: BTreeSet<String>,
    /// Drops that wait for the work in hand to end.
    pub queued: Vec<DropRef>,
    pub queued_at: Option<Timestamp>,
    /// The newest drop that waits, and where it came from.
    pub queued_origin: Option<(DropRef, Origin)>,
    pub frozen: Option<Frozen>,
    /// `forget` has emptied this state. What is left keeps the old drops from being deployed again.
    pub was_forgotten: bool,
    /// Keys under the target's prefix that are no drops.
    pub ignored: Vec<String>,
    pub record: Record,
    /// The build of the drop that is next in turn. It changes nothing that runs, so it may overlap
    /// any activity.
    pub build: Option<Build>,
    pub activity: Activity,
    pub queued_rollback: Option<QueuedRollback>,
    pub blocked: Option<Blocked>,
    /// When turns began to end in errors. Any progress clears it.
    pub failing_since: Option<Timestamp>,
    /// When someone else's operation on the stack was first seen.
    pub stack_busy_since: Option<Timestamp>,
    /// The tokens of the last few commands, by which each can tell that it has been recorded.
    pub commands: Vec<String>,
    /// Finished deployments, in the order in which they ended.
    pub history: Vec<DeploymentReport>,
    /// Other tools' updates of the stack, oldest first.
    pub external_updates: Vec<DeploymentReport>,
    /// Where each kept release last came from.
    pub release_meta: BTreeMap<ReleaseId, Meta>,
    pub app: AppState,
    pub membership: Option<Membership>,
    /// `None` while there is drift.
    pub soak: Option<Soak>,
    /// When the earliest wake-up that is on its way is due.
    pub wake_at: Option<Timestamp>,
    /// `status/<target>.json` may be behind this state.
    pub status_stale: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Build {
    pub drop: DropRef,
    /// CodeBuild's id for the build.
    pub id: String,
    /// This and `log` are keys in the state bucket.
    pub output: String,
    pub log: String,
    pub since: Timestamp,
}

/// Since when this release has been live with no drift found.
#[derive(Clone, Debug, PartialEq)]
pub struct Soak {
    pub release: ReleaseId,
    pub since: Timestamp,
}

/// A rollback that begins when the deployment in hand has ended.
#[derive(Clone, Debug, PartialEq)]
pub struct QueuedRollback {
    pub id: DeploymentId,
    pub to: ReleaseId,
    pub since: Timestamp,
    pub origin: Origin,
}

impl QueuedRollback {
    pub fn report(&self) -> DeploymentReport {
        DeploymentReport {
            state: State::Queued,
            release: Some(self.to.clone()),
            origin: self.origin.clone(),
            ..DeploymentReport::new(self.id.clone(), Cause::Rollback, self.since)
        }
    }
}

impl TargetState {
    pub(crate) fn new(unique: &str) -> Self {
        let (id_suffix, salt) = unique.split_at_checked(4).unwrap_or((unique, unique));
        Self { salt: salt.to_owned(), id_suffix: id_suffix.to_owned(), ..Self::default() }
    }

    /// Spacers wait until the stack is settled and nothing else is under way.
    pub fn has_spacers_to_make(&self) -> bool {
        let is_at_rest = self.activity.deployment().is_none() && self.activity.settle().is_none();
        is_at_rest && self.record.unsettled.is_none() && !self.record.spacers_due.is_empty()
    }

    /// Forgets what the drops were found to wait for, so that they are looked at again. A freeze or
    /// an app may have held them then.
    pub fn forget_held_drops(&mut self) {
        if let Some(settle) = self.activity.settle_mut() {
            settle.overlap.held_drops = None;
        }
    }

    /// Starts the soak anew if another release is live, and ends it if drift has been found or is not looked for.
    pub fn note_soak(&mut self, policy: DriftPolicy, now: Timestamp) {
        let drift = &self.record.drift;
        let is_sound = policy != DriftPolicy::Ignore
            && drift.functions.is_empty()
            && drift.resources.is_empty();
        let live = self.record.live.as_ref().filter(|_| is_sound);
        if live != self.soak.as_ref().map(|soak| &soak.release) {
            self.soak = live.map(|id| Soak { release: id.clone(), since: now });
        }
    }

    /// Whether nothing has been dropped for the target, or imported, since it was forgotten.
    pub fn is_forgotten(&self) -> bool {
        let is_unused =
            self.history.is_empty() && self.queued.is_empty() && self.activity == Activity::Idle;
        let is_in_rollout = self.membership.is_some() || self.app.rollout.is_some();
        self.was_forgotten
            && !is_in_rollout
            && is_unused
            && self.record.live.is_none()
            && self.record.stack.is_none()
    }

    /// Stops managing the target. `dropped` are all the object versions under its prefix.
    pub fn forget(&mut self, dropped: BTreeSet<String>) {
        let Self { salt, id_suffix, deployments_begun, commands, .. } = std::mem::take(self);
        let kept = Self { salt, id_suffix, deployments_begun, commands, ..Self::default() };
        *self = Self { consumed: dropped, was_forgotten: true, ..kept };
    }

    pub fn meta_of(&self, release: Option<&ReleaseId>) -> Meta {
        release.and_then(|id| self.release_meta.get(id)).cloned().unwrap_or_default()
    }

    /// Returns the origin of a deployment that is queued, under way or in the history.
    pub fn origin_mut(&mut self, id: &DeploymentId) -> Option<&mut Origin> {
        let running = self.activity.deployment_mut().map(|one| (&one.id, &mut one.origin));
        let queued = self.queued_rollback.as_mut().map(|one| (&one.id, &mut one.origin));
        let ended = self.history.iter_mut().map(|one| (&one.deployment, &mut one.origin));
        let rollout = self.app.rollout.as_mut().map(|one| &mut one.report);
        let rollout = rollout.map(|one| (&one.deployment, &mut one.origin));
        let mut all = running.into_iter().chain(rollout).chain(queued).chain(ended);
        all.find(|(known, _)| *known == id).map(|(_, origin)| origin)
    }

    /// Records another tool's update. These have ids of their own, so that they do not renumber the
    /// drops that wait.
    pub fn note_external_update(&mut self, state: State, error: Option<Failure>, now: Timestamp) {
        let last = self.external_updates.last().and_then(|last| {
            last.deployment.strip_prefix('x')?.split('-').next()?.parse::<u64>().ok()
        });
        let id = format!("x{}-{}", last.unwrap_or_default() + 1, self.id_suffix).into();
        let updates = &mut self.external_updates;
        updates.push(DeploymentReport {
            state,
            error,
            release: self.record.live.clone().filter(|_| state == State::Succeeded),
            finished_at: Some(now),
            ..DeploymentReport::new(id, Cause::External, now)
        });
        updates.drain(..updates.len().saturating_sub(EXTERNAL_UPDATES_KEPT));
    }

    pub fn next_deployment_id(&self) -> DeploymentId {
        format!("d{}-{}", self.deployments_begun + 1, self.id_suffix).into()
    }

    /// Takes the next id for a deployment of these drops, which are then no longer queued.
    pub fn open_report(
        &mut self,
        cause: Cause,
        drops: Vec<DropRef>,
        now: Timestamp,
    ) -> DeploymentReport {
        let id = self.next_deployment_id();
        self.deployments_begun += 1;
        self.queued.retain(|queued| !drops.contains(queued));
        let origin = self.origin_of_queued(&drops);
        DeploymentReport { drops, origin, ..DeploymentReport::new(id, cause, now) }
    }

    /// Returns the origin that was noted for the last of these drops while it waited.
    pub fn origin_of_queued(&self, drops: &[DropRef]) -> Origin {
        let noted = self.queued_origin.as_ref().filter(|(drop, _)| Some(drop) == drops.last());
        noted.map(|(_, origin)| origin.clone()).unwrap_or_default()
    }

    /// Consumes drops that never become a deployment, and gives them one line in the history.
    pub fn end_drops(
        &mut self,
        drops: Vec<DropRef>,
        state: State,
        failure: Failure,
        now: Timestamp,
    ) -> DeploymentId {
        for drop in &drops {
            self.requeued.remove(&drop.version_id);
            self.consumed.insert(drop.version_id.clone());
        }
        self.build.take_if(|build| drops.contains(&build.drop));
        let report = self.open_report(Cause::Drop, drops, now);
        let id = report.deployment.clone();
        self.add_to_history(DeploymentReport { state, error: Some(failure), ..report }, now);
        id
    }

    /// Moves a deployment whose outcome is known to the history. Answers whether it did.
    pub fn file_ended_deployment(&mut self, now: Timestamp) -> bool {
        let ended = self.activity.deployment().and_then(Deployment::final_report);
        let Some(report) = ended else { return false };
        self.activity.take_deployment();
        if let Some(live) = &self.record.live
            && report.state == State::Succeeded
            && !report.origin.meta.is_empty()
        {
            self.release_meta.insert(live.clone(), report.origin.meta.clone());
        }
        if let Some(Membership { step: Step::Begun(id) | Step::Stopping(id), deployed, .. }) =
            &mut self.membership
            && *id == report.deployment
        {
            deployed.clone_from(&self.record.live);
        }
        self.release_meta.retain(|id, _| self.record.kept.contains(id));
        self.add_to_history(report, now);
        self.record.cleanup_due = true;
        true
    }

    /// The report of a deployment that is queued, under way or in the history.
    pub fn report_of(&self, id: &DeploymentId) -> Option<DeploymentReport> {
        let running = self.activity.deployment().filter(|one| one.id == *id);
        let queued = self.queued_rollback.as_ref().filter(|one| one.id == *id);
        let ended = || self.history.iter().rfind(|one| one.deployment == *id).cloned();
        running.map(Deployment::report).or(queued.map(QueuedRollback::report)).or_else(ended)
    }

    pub fn add_to_history(&mut self, report: DeploymentReport, now: Timestamp) {
        let error = report.error.as_ref().map(|failure| failure.message.as_str());
        tracing::info!(deployment = %report.deployment, state = %report.state, error, "deployment ended");
        let history = &mut self.history;
        history.push(DeploymentReport { finished_at: Some(now), ..report });
        history.drain(..history.len().saturating_sub(HISTORY));
        history.iter_mut().rev().skip(PLANS_KEPT).for_each(|report| report.plan = None);
    }
}
