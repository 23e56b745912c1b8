//! A person's command on its way into the journal. Once it is there, its answer must not be an error.

use std::sync::Mutex;

use hotdrop_protocol::{
    DeploymentId,
    report::{Caller, Failure},
};
use hotdrop_store::state::TargetState;

use crate::{actions::Act, release_cache::locked};

/// Enough for a command to find its token again after rivals have had their turn.
const TOKENS_KEPT: usize = 8;

pub struct Order {
    pub act: Act,
    pub by: Caller,
    /// Written with the command's effect, so that the command is never carried out twice.
    token: String,
    fate: Mutex<Fate>,
}

#[derive(Clone)]
pub enum Fate {
    Untried,
    Refused(Failure),
    /// A write with its effect has been sent, and not been seen to land.
    Sent(OrderEffect),
    Recorded(OrderEffect),
}

#[derive(Clone)]
pub struct OrderEffect {
    pub state: Box<TargetState>,
    /// The deployment that the command concerns.
    pub acted_on: Option<DeploymentId>,
}

impl Order {
    pub fn new(act: Act, by: Caller, token: String) -> Self {
        Self { act, by, token, fate: Mutex::new(Fate::Untried) }
    }

    pub fn fate(&self) -> Fate {
        locked(&self.fate).clone()
    }

    /// Whether the state has this command's token. Finding it also confirms a write whose reply was
    /// lost.
    pub fn is_in(&self, state: &TargetState) -> bool {
        let is_there = state.commands.contains(&self.token);
        if is_there {
            self.confirm();
        }
        is_there
    }

    pub(super) fn refuse(&self, failure: Failure) {
        *locked(&self.fate) = Fate::Refused(failure);
    }

    pub(super) fn sign(&self, state: &mut TargetState, acted_on: Option<DeploymentId>) {
        state.commands.push(self.token.clone());
        state.commands.drain(..state.commands.len().saturating_sub(TOKENS_KEPT));
        *locked(&self.fate) = Fate::Sent(OrderEffect { state: Box::new(state.clone()), acted_on });
    }

    pub(super) fn confirm(&self) {
        let mut fate = locked(&self.fate);
        if let Fate::Sent(effect) = &*fate {
            *fate = Fate::Recorded(effect.clone());
        }
    }
}
