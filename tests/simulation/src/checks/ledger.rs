//! What the users have done to one target, from which the checks know what to expect.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use hotdrop_protocol::{
    Target,
    release::ObjectRef,
    report::{DeploymentReport, Failure, History, Status},
};

use super::{Intent, record::Releases};
use crate::{
    app::{self, App},
    model::{DROP_BUCKET, World, build::Build, registry, s3},
    script::{Decision, Part, Step, files},
};

#[derive(Clone)]
pub struct Ledger {
    pub target: Target,
    pub account: Account,
    /// Since the last check, in order.
    pub drops: Vec<Upload>,
    pub round: Round,
    /// What was live at the last check, and what was said of it.
    pub live: Option<Arc<Intent>>,
    pub status: Option<Status>,
    pub history: Option<History>,
    pub releases: Releases,
    pub checked_releases: Vec<String>,
    pub checked_deployments: BTreeSet<hotdrop_protocol::DeploymentId>,
    /// Each app that a check has found live.
    pub earlier_apps: Vec<App>,
    /// The time of the last check. What happened before it has been judged.
    pub checked_at: Duration,
    pub writes_checked: usize,
    pub decision: Option<Decision>,
    /// When someone edited `$LATEST`.
    pub edits: Vec<Duration>,
    /// A rollback that would have lost data was not approved, so the stack may have more than is live.
    pub kept_data: bool,
    /// An SSM parameter has another value than the stack has read, which no settle may write down.
    pub ssm_changed: bool,
    /// Someone asked for a rollback, at any time.
    pub was_rolled_back: bool,
    /// A stalled call has used up the time that a provider has for an undo.
    pub undo_timed_out: bool,
    /// AWS allowed neither the new release nor the old, and the run ends there.
    pub needs_a_person: bool,
    /// Each app that has been dropped, or deployed by hand.
    pub apps: Vec<App>,
    /// For an app: each drop's version, with what it has for the members.
    pub app_releases: Vec<(String, Vec<Part>)>,
    was_deployed_by_hand: bool,
    deleted_keys: Vec<String>,
    overwritten_builds: Vec<Build>,
    overwritten_files: Vec<(String, String)>,
}

/// What holds for every target.
#[derive(Clone, Default)]
pub struct Account {
    pub never_settles: bool,
    pub never_asks: bool,
    /// AWS was made to fail a stack's update, at any time.
    pub updates_failed: bool,
    /// Calls were denied, at any time.
    pub refused: bool,
    /// The deployer could not list versions, and so not find one that a lost worker had published.
    pub hid_versions: bool,
}

/// What has happened since the last check, besides drops.
#[derive(Clone, Default)]
pub struct Round {
    /// Someone stopped a deployment or took its stack away, so a sound one need not have succeeded.
    pub obstructed: bool,
    /// Someone else changed the stack, so the history does not tell the whole story.
    pub changed_by_hand: bool,
    /// Someone edited `$LATEST` or another resource, which stays so until it is repaired.
    pub edited: bool,
    /// Someone moved an alias or edited what has none, so callers met what no release has.
    pub tampered: bool,
    /// Calls were denied.
    pub refused: bool,
    /// Calls or events were made to fail at random.
    pub faulty: bool,
}

#[derive(Clone)]
pub struct Upload {
    pub key: String,
    pub version: String,
    pub at: Duration,
    pub content: Dropped,
    /// Its uploader has deleted it, perhaps before the deployer saw it.
    pub deleted: bool,
}

#[derive(Clone, Copy, Debug)]
pub enum Dropped {
    App(App),
    Settings(App),
    Code(&'static str, Build),
    /// It counts only if the live release names its key.
    Artifact,
    Rubbish,
}

impl Ledger {
    pub fn new(target: Target, account: Account) -> Self {
        Self {
            target,
            account,
            drops: Vec::new(),
            round: Round::default(),
            live: None,
            status: None,
            history: None,
            releases: Releases::default(),
            checked_releases: Vec::new(),
            checked_deployments: BTreeSet::new(),
            earlier_apps: Vec::new(),
            checked_at: Duration::ZERO,
            writes_checked: 0,
            decision: None,
            edits: Vec::new(),
            kept_data: false,
            ssm_changed: false,
            was_rolled_back: false,
            undo_timed_out: false,
            needs_a_person: false,
            apps: Vec::new(),
            app_releases: Vec::new(),
            was_deployed_by_hand: false,
            deleted_keys: Vec::new(),
            overwritten_builds: Vec::new(),
            overwritten_files: Vec::new(),
        }
    }

    pub fn is_blank(&self) -> bool {
        self.apps.is_empty() && self.drops.is_empty() && self.app_releases.is_empty()
    }

    /// For a step that is about this target.
    pub fn note(&mut self, step: &Step, now: Duration) {
        let round = &mut self.round;
        match step {
            Step::Push(app) | Step::Release(app) | Step::Settings(app) => self.apps.push(*app),
            Step::DeployByHand(app) => {
                self.apps.push(*app);
                self.was_deployed_by_hand = true;
                round.changed_by_hand = true;
            }
            Step::DeleteByHand | Step::DeleteState => {
                (round.obstructed, round.changed_by_hand) = (true, true);
            }
            Step::DeleteArtifact(build) => {
                self.deleted_keys.push(app::artifact_key(&self.target, *build));
            }
            Step::EditCode(_) => {
                round.edited = true;
                self.edits.push(now);
            }
            Step::EditResources => (round.edited, round.tampered) = (true, true),
            Step::Tamper(_) => round.tampered = true,
            Step::Overwrite(named, _) => self.overwritten_builds.push(*named),
            Step::OverwriteFiles(named, _) => self.overwritten_files.extend(files(named)),
            Step::Shared => round.changed_by_hand = true,
            Step::RenameQueue(_) => self.ssm_changed = true,
            Step::Protect(_) | Step::Obstruct(_) => round.obstructed = true,
            Step::Decide(decision) | Step::WillDecide(decision) => {
                self.decision = Some(*decision);
                round.obstructed |= matches!(decision, Decision::Reject);
            }
            Step::Command(command) => {
                round.obstructed |=
                    matches!(command["command"].as_str(), Some("cancel" | "destroy"));
                round.changed_by_hand |= command["command"] == "import";
                self.was_rolled_back |= command["command"] == "rollback";
            }
            Step::RollBackTo(_) => self.was_rolled_back = true,
            _ => {}
        }
    }

    /// For any step, whichever target it is about.
    pub fn note_for_account(&mut self, step: &Step) {
        match step {
            Step::Policy(defaults) => {
                self.account.never_settles = defaults["settle_after"] == "never";
                self.account.never_asks = defaults["approval"] == "never";
            }
            Step::FailUpdates(_) => self.account.updates_failed = true,
            Step::FailInvokes(u32::MAX) | Step::RefuseSetting(_) => self.round.obstructed = true,
            Step::Refuse(operation) => {
                self.account.hid_versions |= *operation == "ListVersionsByFunction";
                (self.account.refused, self.round.refused) = (true, true);
                self.round.obstructed = true;
            }
            Step::Inject(_) => self.round.faulty = true,
            _ => {}
        }
    }

    pub fn note_drop(&mut self, key: String, version: String, at: Duration, content: Dropped) {
        self.drops.push(Upload { key, version, at, content, deleted: false });
    }

    pub fn note_deletion(&mut self, key: &str) {
        self.drops.iter_mut().filter(|upload| upload.key == key).for_each(|it| it.deleted = true);
    }

    pub fn user_deleted(&self, object: &ObjectRef) -> bool {
        self.deleted_keys.contains(&object.key)
    }

    pub fn was_edited_during(&self, report: &DeploymentReport) -> bool {
        let [start, end] = [report.started_at, report.finished_at.unwrap()].map(World::time_of);
        self.edits.iter().any(|at| (start..=end).contains(at))
    }

    /// CloudFormation's rollback to another tool's template reads that template's files and code again.
    pub fn may_roll_back_to_an_overwrite(&self, error: &Failure) -> bool {
        let has_met_code =
            !self.overwritten_builds.is_empty() && error.message.contains("could not load");
        self.was_deployed_by_hand && (has_met_code || !self.overwritten_files.is_empty())
    }

    /// A key or tag that the deployer may not read is taken to be as it was, so nothing says what should run.
    pub fn has_unseen_overwrite(&self) -> bool {
        let keys = self.overwritten_builds.iter().map(|it| app::artifact_key(&self.target, *it));
        let tags = self.overwritten_builds.iter().map(|it| registry::image_uri(*it));
        let mut names = keys.map(|key| s3::current(DROP_BUCKET, &key).to_string()).chain(tags);
        self.account.refused && names.any(|name| self.releases.unread.contains(&name))
    }

    /// Whether a plain deploy of the app's template would now deploy something else.
    pub fn is_overwritten(&self, app: &App) -> bool {
        app.builds().any(|build| self.overwritten_builds.contains(&build))
            || (!self.overwritten_files.is_empty()
                && files(app).iter().any(|file| self.overwritten_files.contains(file)))
    }

    pub(super) fn close_round(
        &mut self,
        world: &World,
        status: Status,
        history: History,
        live: Option<Arc<Intent>>,
    ) {
        let text = live.as_ref().map(|live| &live.definition.text);
        let is_stack = matches!(self.target, Target::Stack(_));
        let app = self.apps.iter().find(|app| is_stack && Some(&app.template()) == text);
        // A pin may have hidden a broken build that the template names.
        let app = app.filter(|app| app.builds().all(Build::passes_probes));
        self.earlier_apps.extend(app.filter(|app| !self.earlier_apps.contains(app)));
        self.checked_releases.extend(status.release.iter().map(ToString::to_string));
        self.checked_deployments.extend(history.deployments.iter().map(|r| r.deployment.clone()));
        (self.checked_at, self.writes_checked) = (world.now, world.s3.written.len());
        (self.live, self.status, self.history) = (live, Some(status), Some(history));
        (self.drops, self.round, self.decision) = (Vec::new(), Round::default(), None);
    }
}
