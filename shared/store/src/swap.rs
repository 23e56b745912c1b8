//! The journal of a run of direct calls. Each step is written with its undo before anything is sent.

use std::collections::{BTreeMap, BTreeSet};

use hotdrop_cloud::functions::Routing;
use hotdrop_plan::{AliasMove, LayerPublish, LayerRef, ResourceUpdate, VersionPublish, Wanted};
use hotdrop_protocol::{
    CodeHash, ErrorCode, ResourcePath, VersionArn,
    canary::{CanaryProgress, Reading},
    function::{Code, Setting},
    policy::Canary,
    report::Failure,
};
use jiff::Timestamp;

#[derive(Clone, Debug, PartialEq)]
pub struct SwapRun {
    pub kind: SwapKind,
    pub stage: SwapStage,
    pub stage_since: Timestamp,
    pub begun: Option<Timestamp>,
    pub layers: Vec<LayerStep>,
    pub functions: Vec<FunctionStep>,
    pub resources: Vec<ResourceStep>,
    pub aliases: Vec<AliasStep>,
    pub canary: Option<Canary>,
    /// What the canary's analysis has last read, and when.
    pub readings: Vec<Reading>,
    pub read_at: Option<Timestamp>,
    /// The rounds of checks that the deployer's new build has passed behind its aliases.
    pub proof_rounds: Option<u32>,
    /// Why it is being undone.
    pub failure: Option<Failure>,
    /// A worker was lost during it, so any step may have been sent, whatever this journal says.
    pub uncertain: bool,
    /// When the errors began that have ended every attempt at this stage since.
    pub failing_since: Option<Timestamp>,
    /// The run rests before its second wave for as long as this is set.
    pub holds_exposure: bool,
    pub first_move: FirstMove,
}

/// A rollback moves its aliases before anything else, if the earlier release's versions are still there.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum FirstMove {
    #[default]
    None,
    Due,
    Made,
}

impl SwapRun {
    /// Makes a run that has no steps yet.
    pub fn new(kind: SwapKind, now: Timestamp) -> Self {
        Self {
            kind,
            stage: SwapStage::Layers,
            stage_since: now,
            begun: Some(now),
            layers: Vec::new(),
            functions: Vec::new(),
            resources: Vec::new(),
            aliases: Vec::new(),
            canary: None,
            readings: Vec::new(),
            read_at: None,
            proof_rounds: None,
            failure: None,
            uncertain: false,
            failing_since: None,
            holds_exposure: false,
            first_move: FirstMove::None,
        }
    }

    /// Whether everything is prepared and probed, and no caller has met it yet.
    pub fn is_between_waves(&self) -> bool {
        let exposes = |step: &ResourceStep| step.wave == Wave::Expose && step.sent;
        let is_unmoved = match self.first_move {
            FirstMove::None => !self.aliases.iter().any(|step| step.sent),
            FirstMove::Due => false,
            FirstMove::Made => true,
        };
        matches!(self.stage, SwapStage::Aliases | SwapStage::Shift(0))
            && is_unmoved
            && !self.resources.iter().any(exposes)
    }

    /// `None` unless a canary is splitting the traffic.
    pub fn canary_progress(&self) -> Option<CanaryProgress> {
        let (step, steps_done) = match self.stage {
            SwapStage::Bake(step) => (step, step),
            // Until the weights have moved, the step before still holds.
            SwapStage::Shift(next) => (next.checked_sub(1)?, next),
            _ => return None,
        };
        let Canary { steps, interval, .. } = self.canary.as_ref()?;
        let intervals = steps.0.len().saturating_sub(steps_done) as u32;
        Some(CanaryProgress {
            step: step + 1,
            steps: steps.0.len(),
            percent: *steps.0.get(step)?,
            ends_at: self.stage_since + interval.0 * intervals,
            readings: self.readings.clone(),
        })
    }

    /// Whether the run is prepared, and waits for its app before it lets callers meet the result.
    pub fn is_at_gate(&self) -> bool {
        self.holds_exposure && self.is_between_waves()
    }

    pub fn is_over(&self) -> bool {
        matches!(self.stage, SwapStage::Done | SwapStage::Undone)
    }

    /// Whether it only waits, so that a newer drop may take its place.
    pub fn is_resting(&self) -> bool {
        matches!(self.stage, SwapStage::Bake(_)) || self.is_at_gate()
    }

    pub fn enter(&mut self, stage: SwapStage, now: Timestamp) {
        if stage == SwapStage::UndoFunctions {
            for step in &mut self.functions {
                step.progress = Progress::default();
                step.failure = None;
            }
        }
        let undone_wave = match stage {
            SwapStage::UndoAliases => Some(Wave::Expose),
            SwapStage::UndoResources => Some(Wave::Prepare),
            _ => None,
        };
        for step in self.resources.iter_mut().filter(|step| Some(step.wave) == undone_wave) {
            step.finished = false;
        }
        self.stage = stage;
        self.stage_since = now;
        self.failing_since = None;
    }

    /// Starts undoing the run. A run that is already being undone keeps its first cause, unless
    /// that cause would have the release planned and deployed again.
    pub fn begin_undo(&mut self, failure: Failure, now: Timestamp) {
        use SwapStage::*;
        let first_undo = match self.stage {
            UndoAliases | UndoResources | UndoFunctions | Undone => {
                self.failure.take_if(|first| asks_for_another_plan(first));
                self.failure.get_or_insert(failure);
                return;
            }
            _ if self.first_move != FirstMove::None => UndoAliases,
            Resources | Probes if !self.resources.is_empty() => UndoResources,
            Layers | Functions | Resources | Probes => UndoFunctions,
            Shift(_) | Bake(_) | Aliases | Proof | HandOver | Provisioning | Done => UndoAliases,
        };
        self.failure = Some(failure);
        self.enter(first_undo, now);
    }

    pub fn updates_only_latest(&self) -> bool {
        self.layers.is_empty()
            && self.resources.is_empty()
            && self.aliases.is_empty()
            && self.functions.iter().all(|step| step.publish.is_none())
    }

    /// The functions and other resources that it changes. An alias counts as its function.
    pub fn paths(&self) -> impl Iterator<Item = &ResourcePath> {
        let functions = self.functions.iter().map(|step| &step.path);
        let resources = self.resources.iter().map(|step| &step.update.path);
        functions.chain(resources).chain(self.aliases.iter().map(|step| &step.to.function))
    }
}

/// Whether a hotswap that is undone for this cause is planned again, and has not failed.
pub fn asks_for_another_plan(cause: &Failure) -> bool {
    matches!(cause.code, ErrorCode::NeedsChangeSet | ErrorCode::StackBusy)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SwapKind {
    /// All or nothing.
    Deploy,
    /// Forward only, as far as each step gets.
    Repair,
    /// Always undone. It is run only for the versions that it leaves behind.
    Decoy,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SwapStage {
    Layers,
    Functions,
    Resources,
    Probes,
    /// Sets the weights of that step.
    Shift(usize),
    /// Watches the alarms for the interval of that step.
    Bake(usize),
    /// The second wave: the aliases, and then the resources that serve traffic.
    Aliases,
    /// The deployer's new build serves every trigger but the wake-ups, with which the old one watches it.
    Proof,
    /// The deployer's new build gets the wake-ups too.
    HandOver,
    Provisioning,
    Done,
    UndoAliases,
    UndoResources,
    UndoFunctions,
    Undone,
}

#[derive(Clone, Debug, PartialEq)]
pub struct LayerStep {
    pub publish: LayerPublish,
    pub arn: Option<VersionArn>,
}

/// Exactly what is sent to one function.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Update {
    pub code: Option<Code>,
    pub settings: Vec<Setting>,
    pub set_tags: BTreeMap<String, String>,
    pub remove_tags: BTreeSet<String>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct FunctionStep {
    pub path: ResourcePath,
    pub name: String,
    /// The function does not exist, so `forward` is all of it, and its undo is a delete.
    pub creates: bool,
    /// The runtime decides the defaults of the function's probe.
    pub runtime: String,
    pub forward: Update,
    /// Joins `forward` once this run's layers are published.
    pub layers: Option<Vec<LayerRef>>,
    pub undo: Update,
    pub publish: Option<VersionPublish>,
    pub progress: Progress,
    /// A call may have reached Lambda.
    pub sent: bool,
    /// The hash that Lambda reported for the code that was sent last.
    pub code_sha256: Option<CodeHash>,
    pub version: Option<PublishedVersion>,
    /// The number of an existing version that already holds what this step would publish.
    pub earlier: Option<String>,
    /// An update that was to publish too has gone unanswered, and may have left a version.
    pub publish_in_doubt: bool,
    pub failure: Option<Failure>,
}

impl FunctionStep {
    /// Whether the earlier version is the one that is to go on serving, so that none is published.
    pub fn keeps_earlier(&self) -> bool {
        self.version.as_ref().is_some_and(|version| Some(&version.number) == self.earlier.as_ref())
    }
}

/// How far a function has come in the direction in which the run is going.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Progress {
    pub parts_sent: usize,
    /// Lambda has accepted the last part, and has yet to say how it ended.
    pub awaiting: bool,
    pub finished: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PublishedVersion {
    pub number: String,
    pub arn: VersionArn,
    /// Lambda made it for this run, and did not answer with one that was there.
    pub is_new: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct AliasStep {
    pub to: AliasMove,
    /// `None` for an alias that does not exist.
    pub from: Option<Routing>,
    /// The alias's revision as last seen. Lambda refuses the next move if it has changed.
    pub revision: String,
    /// Where this run last knew the alias to point. It is also `None` if the run has not read the
    /// alias's whole routing.
    pub at: Option<Routing>,
    /// A call may have reached Lambda.
    pub sent: bool,
    pub failure: Option<Failure>,
}

/// An update of any other type of resource.
#[derive(Clone, Debug, PartialEq)]
pub struct ResourceStep {
    pub update: ResourceUpdate,
    pub wave: Wave,
    /// What the resource was before the update. A repair has no undo.
    pub undo: Option<Wanted>,
    /// A call may have changed it.
    pub sent: bool,
    /// The update has ended or, if the run is being undone, its undo has.
    pub finished: bool,
    /// What the resource's type must remember between two looks at a slow update. The undo sees
    /// this too, since the update may still be under way.
    pub progress: Option<serde_json::Value>,
    /// The values that the update has given, for the steps that come after it.
    pub output: Output,
    pub failure: Option<Failure>,
}

pub type Output = BTreeMap<String, String>;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Wave {
    /// Changed before the probes.
    #[default]
    Prepare,
    /// Changed once the probes have passed and the aliases have moved.
    Expose,
}
