//! The deployment state machine, settle and reconcile.
//!
//! Every trigger means the same: advance this target from what its journal and AWS say now.
//!
//! The modules are listed from the bottom up, and each may use only those before it. The blank lines
//! keep that order, which `layers` tests.

mod error;

mod installation;

mod loaded;

mod release_cache;

mod deployer;

mod schedule;

mod context;

mod flow;

mod notices;

mod releases;

mod portable;

mod hotswap;

mod divergence;

mod drift;

mod cleanup;

mod change_set;

mod approval;

mod overlap;

mod settle;

mod targets;

mod deployment;

mod intake;

mod follow;

mod status;

mod actions;

mod membership;

mod apps;

mod next;

mod worker;

mod commands;

#[cfg(test)]
mod layers;

pub use crate::{
    commands::Asker,
    deployer::Deployer,
    error::Error,
    installation::{Installation, proof_answer, self_role_stack},
    intake::{BUILD_TARGET_VARIABLE, Upload},
    release_cache::ReleaseCache,
    targets::expand_deployer_template,
    worker::{METRICS_TARGET, Trigger},
};

type Result<T> = std::result::Result<T, Error>;
