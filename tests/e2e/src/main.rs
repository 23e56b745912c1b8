//! The real binaries, called by real triggers, on the local cloud. `make test` builds what they need.

#![allow(clippy::unwrap_used, reason = "the harness fails a test as an assertion does")]

mod all_or_nothing;
mod approvals;
mod apps;
mod bad_input;
mod blocked;
mod canaries;
mod change_sets;
mod command;
mod conformance;
mod deferred;
mod differential;
mod drift;
mod during_a_settle;
mod families;
mod followed_images;
mod hand_edits;
mod harness;
mod includes;
mod installation;
mod intent;
mod leaving;
mod lost_data;
mod masked_text;
mod order;
mod other_tools;
mod packaging;
mod privilege;
mod projects;
mod promotion;
mod providers;
mod real_accounts;
mod roles;
mod routes;
mod sealed_inputs;
mod self_deployment;
mod selftest;
mod serverless;
mod settle;
mod settle_checks;
mod source;
mod standalone;
mod team_week;
mod upkeep;
mod watch;
