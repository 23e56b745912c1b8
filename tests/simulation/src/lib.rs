//! The real engine against an in-memory model of AWS, on tokio's paused clock.
//!
//! [`model`] is the account, and [`calls`] the one way into it, where faults are injected.
//! [`driver`] starts a worker for each event, [`script`] plays the users, and [`checks`] holds the
//! outcome against hotdrop's promises. The tests are in [`scenarios`], [`seeds`], [`defects`],
//! [`lease`] and [`call_counts`].
//!
//! | variable | effect |
//! |---|---|
//! | `SEEDS=100000`, `SEEDS=5000..6000` | Runs those seeds in place of the first 1,000 |
//! | `SEED=17` | Runs one seed, and prints its trace |
//! | `STOP=every` | Kills the scenarios' workers at each read too. The default is `writes` |
//! | `STOP=quick` | Kills them only after each write, and not before it |
//! | `STOP=none`, `STOP=before-12`, `STOP=after-12` | Runs the chosen scenarios once, and prints their traces |
#![cfg(test)]
// The check that a worker's future can be sent goes through every step of a pass.
#![recursion_limit = "256"]

mod app;
mod call_counts;
mod calls;
mod checks;
mod conformance;
mod defects;
mod driver;
mod lease;
mod model;
mod output;
mod run;
mod scenarios;
mod script;
mod seeds;

/// With the system's allocator, a quarter of a run goes to allocating.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;
