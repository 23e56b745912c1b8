//! The planner, through its public interface.

#![allow(clippy::unwrap_used)]

mod apis;
mod append;
mod apps;
mod containers;
mod deferred;
mod describe;
mod evaluation;
mod files;
mod functions;
mod holds;
mod in_place;
mod includes;
mod inputs;
mod manual;
mod markdown;
mod masked;
mod nested;
mod order;
mod pins;
mod preferences;
mod properties;
mod providers;
mod refusals;
mod reuse;
mod rights;
mod sam;
mod seals;
mod settles;
mod stacks;
mod state_machines;
mod support;
mod text;
mod versions;
