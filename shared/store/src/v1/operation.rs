//! A stack operation, as format 1 has it.

use std::collections::{BTreeMap, BTreeSet};

use hotdrop_protocol::{
    ErrorCode, ReleaseId, ResourcePath, Secret,
    report::{DropRef, Failure, State},
};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{
    convert::{Stored, is_default, stored},
    record::Seal,
    swap::SwapRun,
};
use crate::operation::{self, OperationStage, StackOperation};

#[derive(Serialize, Deserialize)]
pub(crate) struct Operation {
    pub purpose: Purpose,
    id: String,
    release: Option<ReleaseId>,
    /// The release of a settle, if another has gone live since. See [`Self::of_settle`].
    #[serde(default, skip_serializing_if = "is_default")]
    settles: Option<ReleaseId>,
    creates_stack: bool,
    pub stage: Stage,
    stage_since: Timestamp,
    cancelled: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    stop: Option<Failure>,
    files: Vec<String>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    seals: BTreeMap<String, Seal>,
    #[serde(default)]
    environments: BTreeMap<ResourcePath, BTreeMap<String, Secret>>,
    #[serde(default, skip_serializing_if = "is_default")]
    wrote_ahead: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    unread_aliases: BTreeSet<ResourcePath>,
    #[serde(default, skip_serializing_if = "is_default")]
    overlap: Overlap,
}

impl Operation {
    /// Stores a settle. An older build, which knows nothing of hotswaps beside a settle, makes
    /// `release` live when the settle ends. So `release` holds the live release, and that build
    /// cannot bring back what a rollback has replaced.
    pub fn of_settle(settle: StackOperation, live: Option<&ReleaseId>) -> Self {
        let mut stored = Self::store(settle);
        if live.is_some() && stored.release.as_ref() != live {
            stored.settles = std::mem::replace(&mut stored.release, live.cloned());
        }
        stored
    }
}

stored! {
    #[derive(Default, PartialEq)]
    struct Overlap for operation::Overlap {
        writes: Option<BTreeMap<ResourcePath, BTreeSet<ResourcePath>>>,
        swapped: BTreeSet<ResourcePath>,
        held_drops: Option<HeldDrops>,
        succeeded_at: Option<String>,
    }
}

stored! {
    #[derive(PartialEq)]
    struct HeldDrops for operation::HeldDrops {
        drops: Vec<DropRef>,
        by: BTreeSet<ResourcePath>,
    }
}

impl Stored for Operation {
    type Working = StackOperation;

    fn store(working: StackOperation) -> Self {
        Self {
            purpose: Stored::store(working.purpose),
            id: working.id,
            release: working.release,
            settles: None,
            creates_stack: working.creates_stack,
            stage: Stored::store(working.stage),
            stage_since: working.stage_since,
            cancelled: working.stop.is_some(),
            stop: working.stop,
            files: working.files,
            seals: Stored::store(working.seals),
            environments: working.environments,
            wrote_ahead: working.wrote_ahead,
            unread_aliases: working.unread_aliases,
            overlap: Stored::store(working.overlap),
        }
    }

    fn open(self) -> StackOperation {
        let cancelled =
            self.cancelled.then(|| Failure::new(ErrorCode::Cancelled, "it was cancelled"));
        StackOperation {
            purpose: self.purpose.open(),
            id: self.id,
            release: self.settles.or(self.release),
            creates_stack: self.creates_stack,
            stage: self.stage.open(),
            stage_since: self.stage_since,
            stop: self.stop.or(cancelled),
            files: self.files,
            seals: self.seals.open(),
            environments: self.environments,
            wrote_ahead: self.wrote_ahead,
            unread_aliases: self.unread_aliases,
            overlap: self.overlap.open(),
        }
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Stage {
    Mend {
        tried: Option<String>,
    },
    Create,
    /// In the working state this is the deployment's phase, and the operation holds its next stage.
    Approval,
    Decoys(Option<Box<SwapRun>>),
    Execute {
        after: Option<String>,
    },
    Watch {
        after: Option<String>,
        continued: Option<String>,
    },
    Discard(Unexecuted),
}

impl Stored for Stage {
    type Working = OperationStage;

    fn store(working: OperationStage) -> Self {
        match working {
            OperationStage::Recover { tried } => Self::Mend { tried },
            OperationStage::Create => Self::Create,
            OperationStage::Decoys(run) => Self::Decoys(Stored::store(run)),
            OperationStage::Execute { after } => Self::Execute { after },
            OperationStage::Watch { after, continued } => Self::Watch { after, continued },
            OperationStage::Discard(why) => Self::Discard(Stored::store(why)),
        }
    }

    fn open(self) -> OperationStage {
        match self {
            Self::Mend { tried } => OperationStage::Recover { tried },
            Self::Create => OperationStage::Create,
            Self::Approval => OperationStage::Decoys(None),
            Self::Decoys(run) => OperationStage::Decoys(run.open()),
            Self::Execute { after } => OperationStage::Execute { after },
            Self::Watch { after, continued } => OperationStage::Watch { after, continued },
            Self::Discard(why) => OperationStage::Discard(why.open()),
        }
    }
}

stored! {
    enum Purpose for operation::Purpose {
        Deploy,
        Settle,
        Destroy,
    }
}

stored! {
    enum Unexecuted for operation::Unexecuted {
        NoChanges,
        Overtaken,
        Stopped { state: State, failure: Failure },
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_older_build_is_told_that_a_settle_is_of_the_live_release() {
        let purpose = operation::Purpose::Settle;
        let settle =
            StackOperation::new(purpose, "d1", 1, Some("bad".into()), Timestamp::UNIX_EPOCH);
        let stored = Operation::of_settle(settle.clone(), Some(&"good".into()));
        let json = serde_json::to_value(stored).unwrap();
        assert_eq!(json["release"], "good");
        assert_eq!(serde_json::from_value::<Operation>(json).unwrap().open(), settle);
    }
}
