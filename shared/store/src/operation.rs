//! The journal of one CloudFormation operation.

use std::collections::{BTreeMap, BTreeSet};

use hotdrop_plan::Seals;
use hotdrop_protocol::{
    ReleaseId, ResourcePath, Secret,
    report::{DropRef, Failure, State},
};
use jiff::Timestamp;

use crate::swap::SwapRun;

#[derive(Clone, Debug, PartialEq)]
pub struct StackOperation {
    pub purpose: Purpose,
    /// The deployment's id, with a count from the second operation on. The operation's change set
    /// name and request tokens end with it.
    pub id: String,
    pub release: Option<ReleaseId>,
    pub creates_stack: bool,
    pub stage: OperationStage,
    pub stage_since: Timestamp,
    /// Why a person wants it stopped, which happens at the next point where that is safe.
    pub stop: Option<Failure>,
    /// The copies and rewritten nested templates that its templates name.
    pub files: Vec<String>,
    pub seals: Seals,
    /// For a settle: the whole environments of the functions to which another tool has given variables.
    pub environments: BTreeMap<ResourcePath, BTreeMap<String, Secret>>,
    /// Functions have been written ahead of the change set, and may differ from the live release.
    /// They are put back if the operation is discarded.
    pub wrote_ahead: bool,
    /// Aliases that it moves, and whose revisions are worth reading before it has ended.
    pub unread_aliases: BTreeSet<ResourcePath>,
    pub overlap: Overlap,
}

/// What is kept of a settle so that hotswaps can go ahead beside it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Overlap {
    /// For each function or other resource that the change set writes, the logical ids whose events
    /// say when CloudFormation has finished with it. An empty id stands for the stack. `None` if unknown.
    pub writes: Option<BTreeMap<ResourcePath, BTreeSet<ResourcePath>>>,
    /// The functions and other resources that hotswaps have changed since the settle began.
    pub swapped: BTreeSet<ResourcePath>,
    pub held_drops: Option<HeldDrops>,
    /// The stack's stamp once the settle has been seen to succeed, which spares reading its events again.
    pub succeeded_at: Option<String>,
}

/// Drops that have been found to wait for the settle, which spares reading them at each wake-up.
#[derive(Clone, Debug, PartialEq)]
pub struct HeldDrops {
    pub drops: Vec<DropRef>,
    /// What they wait for. If it is empty, they wait for the settle's end.
    pub by: BTreeSet<ResourcePath>,
}

impl StackOperation {
    /// `count` tells apart the operations that are named after one deployment, and starts at 1.
    pub fn new(
        purpose: Purpose,
        deployment: &str,
        count: u32,
        release: Option<ReleaseId>,
        now: Timestamp,
    ) -> Self {
        Self {
            purpose,
            id: if count == 1 { deployment.to_owned() } else { format!("{deployment}-{count}") },
            release,
            creates_stack: false,
            stage: OperationStage::Recover { tried: None },
            stage_since: now,
            stop: None,
            files: Vec::new(),
            seals: Seals::new(),
            environments: BTreeMap::new(),
            wrote_ahead: false,
            unread_aliases: BTreeSet::new(),
            overlap: Overlap::default(),
        }
    }

    pub fn enter(&mut self, stage: OperationStage, now: Timestamp) {
        self.stage = stage;
        self.stage_since = now;
    }

    /// Whether CloudFormation is known to have begun on its change set.
    pub fn is_executed(&self) -> bool {
        matches!(self.stage, OperationStage::Watch { .. })
    }

    /// Has its change set deleted unexecuted, after which it ends as `state`.
    pub fn discard(&mut self, state: State, failure: Failure, now: Timestamp) {
        self.enter(OperationStage::Discard(Unexecuted::Stopped { state, failure }), now);
    }

    /// The change set's name, which is the token of its requests too.
    pub fn name(&self) -> String {
        self.token(match self.purpose {
            Purpose::Deploy if self.creates_stack => "create",
            Purpose::Deploy => "update",
            Purpose::Settle => "settle",
            Purpose::Destroy => "destroy",
        })
    }

    pub fn token(&self, action: &str) -> String {
        format!("hotdrop-{action}-{}", self.id)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    Deploy,
    Settle,
    Destroy,
}

#[derive(Clone, Debug, PartialEq)]
pub enum OperationStage {
    /// Brings the stack to a status that takes a change set, or deletes it. That is tried only
    /// once, and `tried` holds the stack's stamp from before the try.
    Recover {
        tried: Option<String>,
    },
    Create,
    /// Publishes the throwaway versions that get CloudFormation past "version exists".
    Decoys(Option<Box<SwapRun>>),
    /// `after` is the last event from before the request.
    Execute {
        after: Option<String>,
    },
    /// `continued` is the event at which a failed rollback was continued.
    Watch {
        after: Option<String>,
        continued: Option<String>,
    },
    /// Deletes a change set that will not be executed.
    Discard(Unexecuted),
}

/// Why a change set is not executed.
#[derive(Clone, Debug, PartialEq)]
pub enum Unexecuted {
    NoChanges,
    /// Someone else changed the stack first.
    Overtaken,
    Stopped {
        state: State,
        failure: Failure,
    },
}
