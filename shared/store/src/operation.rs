//! The journal of one CloudFormation operation.

use std::collections::BTreeMap;

use hotdrop_plan::Seals;
use hotdrop_protocol::{
    ResourcePath, Secret,
    report::{Failure, State},
};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::swap::SwapRun;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Operation {
    pub purpose: Purpose,
    /// `<deployment>`, with a count from the second operation on. It ends each name and token.
    pub id: String,
    pub release: Option<String>,
    pub creates_stack: bool,
    pub stage: Stage,
    pub stage_since: Timestamp,
    /// Asked for by a person, and acted on at the next point where that is safe.
    pub cancelled: bool,
    /// The copies and rewritten nested templates that its templates name.
    pub files: Vec<String>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub seals: Seals,
    /// For a settle: the whole environments of the functions to which another tool has given variables.
    #[serde(default)]
    pub environments: BTreeMap<ResourcePath, BTreeMap<String, Secret>>,
    /// Functions may differ from the live release for its sake, and are put back if it is discarded.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub wrote_ahead: bool,
}

impl Operation {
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

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Purpose {
    Deploy,
    Settle,
    Destroy,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    /// Brings the stack to a status that takes a change set, or deletes it.
    /// `tried` holds its stamp before the one try.
    Mend {
        tried: Option<String>,
    },
    Create,
    Approval,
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
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Unexecuted {
    NoChanges,
    /// Someone else changed the stack first.
    Overtaken,
    Stopped {
        state: State,
        failure: Failure,
    },
}
