//! Format 1 of `state.json`. No name here ever changes, whatever the working types are called.
//!
//! A field may be added only if the first release of the format can do without it, since that build
//! may have to take a target back. See `docs/stored-format.md`.

mod app;
mod convert;
mod deployment;
mod operation;
mod record;
mod swap;

use std::collections::{BTreeMap, BTreeSet};

use hotdrop_protocol::{
    DeploymentId, ReleaseId, Target,
    meta::Meta,
    report::{Blocked, DeploymentReport, DropRef, Frozen, Origin},
};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use self::{
    app::{AppState, Membership},
    convert::{Stored, is_default, stored},
    deployment::Deployment,
    operation::{Operation, Purpose},
    record::{OwnVersion, Record},
    swap::SwapRun,
};
use crate::{
    activity::Activity,
    deployment::Goal,
    state::{self, TargetState},
};

pub(crate) const FORMAT: u32 = 1;

/// The later formats have the shape of format 1. Each is written only while the state holds
/// something that an older build would get wrong.
pub(crate) fn format_of(target: &Target, state: &TargetState) -> u32 {
    let runs = state.activity.runs();
    let awaits_canary = *target != Target::Deployer
        && state.activity.deployment().is_some_and(|one| matches!(one.goal, Goal::FirstHalf(_)));
    let is_analysed = runs.iter().flat_map(|run| &run.canary).any(|it| it.analysis.is_some());
    let mut steps = runs.iter().flat_map(|run| &run.resources);
    if target.is_app() || state.membership.is_some() {
        4
    } else if state.frozen.is_some() || awaits_canary || is_analysed {
        3
    } else if steps.any(|step| step.update.wanted.optional_type().is_some()) {
        2
    } else {
        FORMAT
    }
}

/// Why a document that is well formed describes no state that can exist.
#[derive(Debug)]
pub(crate) struct Contradiction(pub &'static str);

/// The whole of `state.json`.
#[derive(Serialize, Deserialize)]
pub(crate) struct Entry {
    pub writer: String,
    pub sequence: u64,
    pub leased_until: Option<Timestamp>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub written_at: Option<Timestamp>,
    pub state: State,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct State {
    salt: String,
    id_suffix: String,
    deployments_begun: u64,
    consumed: BTreeSet<String>,
    #[serde(skip_serializing_if = "is_default")]
    requeued: BTreeSet<String>,
    queued: Vec<DropRef>,
    queued_at: Option<Timestamp>,
    #[serde(skip_serializing_if = "is_default")]
    ignored: Vec<String>,
    record: Record,
    build: Option<Build>,
    deployment: Option<Deployment>,
    operation: Option<Operation>,
    repair: Option<Box<SwapRun>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    spacing: Option<Box<SwapRun>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    queued_rollback: Option<QueuedRollback>,
    #[serde(skip_serializing_if = "is_default")]
    blocked: Option<Blocked>,
    #[serde(skip_serializing_if = "is_default")]
    commands: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    failing_since: Option<Timestamp>,
    #[serde(skip_serializing_if = "is_default")]
    stack_busy_since: Option<Timestamp>,
    garbage: Vec<OwnVersion>,
    history: Vec<DeploymentReport>,
    #[serde(skip_serializing_if = "is_default")]
    queued_origin: Option<(DropRef, Origin)>,
    #[serde(skip_serializing_if = "is_default")]
    frozen: Option<Frozen>,
    #[serde(skip_serializing_if = "is_default")]
    was_forgotten: bool,
    #[serde(skip_serializing_if = "is_default")]
    external_updates: Vec<DeploymentReport>,
    #[serde(skip_serializing_if = "is_default")]
    release_meta: BTreeMap<ReleaseId, Meta>,
    #[serde(skip_serializing_if = "Option::is_none")]
    app: Option<AppState>,
    #[serde(skip_serializing_if = "Option::is_none")]
    membership: Option<Membership>,
    #[serde(skip_serializing_if = "Option::is_none")]
    soak: Option<Soak>,
    wake_at: Option<Timestamp>,
    status_stale: bool,
    cleanup_due: bool,
}

stored! {
    struct Build for state::Build {
        drop: DropRef,
        id: String,
        output: String,
        log: String,
        since: Timestamp,
    }
}

stored! {
    struct QueuedRollback for state::QueuedRollback {
        id: DeploymentId,
        to: ReleaseId,
        since: Timestamp,
        #[serde(default)]
        origin: Origin,
    }
}

stored! {
    struct Soak for state::Soak {
        release: ReleaseId,
        since: Timestamp,
    }
}

impl State {
    pub fn store(working: TargetState) -> Self {
        let (record, garbage, cleanup_due) = Stored::store(working.record);
        let mut stored = Self {
            salt: working.salt,
            id_suffix: working.id_suffix,
            deployments_begun: working.deployments_begun,
            consumed: working.consumed,
            requeued: working.requeued,
            queued: working.queued,
            queued_at: working.queued_at,
            ignored: working.ignored,
            record,
            build: Stored::store(working.build),
            queued_rollback: Stored::store(working.queued_rollback),
            blocked: working.blocked,
            commands: working.commands,
            failing_since: working.failing_since,
            stack_busy_since: working.stack_busy_since,
            garbage,
            history: working.history,
            queued_origin: working.queued_origin,
            frozen: working.frozen,
            was_forgotten: working.was_forgotten,
            external_updates: working.external_updates,
            release_meta: working.release_meta,
            app: (!is_default(&working.app)).then(|| Stored::store(working.app)),
            membership: Stored::store(working.membership),
            soak: Stored::store(working.soak),
            wake_at: working.wake_at,
            status_stale: working.status_stale,
            cleanup_due,
            ..Self::default()
        };
        stored.fill_slots(working.activity);
        stored
    }

    fn fill_slots(&mut self, activity: Activity) {
        match activity {
            Activity::Idle => {}
            Activity::Deploying(deployment) => {
                let (deployment, operation) = Deployment::store(*deployment);
                self.deployment = Some(deployment);
                self.operation = operation;
            }
            Activity::Settling { settle, waiting } => {
                self.fill_slots(waiting.into());
                self.operation = Some(Operation::of_settle(*settle, self.record.live.as_ref()));
            }
            Activity::Spacing { run, waiting } => {
                self.fill_slots(waiting.into());
                self.spacing = Some(Stored::store(run));
            }
            Activity::Repairing { run, interrupted } => {
                self.fill_slots(*interrupted);
                self.repair = Some(Stored::store(run));
            }
        }
    }

    pub fn open(self) -> Result<TargetState, Contradiction> {
        let mut operation = self.operation;
        let settle = operation.take_if(|operation| matches!(operation.purpose, Purpose::Settle));
        let deployment = match (self.deployment, operation) {
            (Some(deployment), operation) => Some(Box::new(deployment.open(operation)?)),
            (None, None) => None,
            (None, Some(_)) => return Err(Contradiction("its stack operation has no deployment")),
        };
        let mut activity = match (settle, self.spacing) {
            (None, None) => deployment.into(),
            (Some(settle), None) => {
                Activity::Settling { settle: Box::new(settle.open()), waiting: deployment }
            }
            (None, Some(run)) => Activity::Spacing { run: run.open(), waiting: deployment },
            (Some(_), Some(_)) => return Err(Contradiction("it has both a settle and spacers")),
        };
        if let Some(run) = self.repair {
            activity.begin_repair(run.open());
        }
        Ok(TargetState {
            salt: self.salt,
            id_suffix: self.id_suffix,
            deployments_begun: self.deployments_begun,
            consumed: self.consumed,
            requeued: self.requeued,
            queued: self.queued,
            queued_at: self.queued_at,
            ignored: self.ignored,
            record: (self.record, self.garbage, self.cleanup_due).open(),
            build: self.build.open(),
            activity,
            queued_rollback: self.queued_rollback.open(),
            blocked: self.blocked,
            commands: self.commands,
            failing_since: self.failing_since,
            stack_busy_since: self.stack_busy_since,
            history: self.history,
            queued_origin: self.queued_origin,
            frozen: self.frozen,
            was_forgotten: self.was_forgotten,
            external_updates: self.external_updates,
            release_meta: self.release_meta,
            app: self.app.unwrap_or_default().open(),
            membership: self.membership.open(),
            soak: self.soak.open(),
            wake_at: self.wake_at,
            status_stale: self.status_stale,
        })
    }
}
