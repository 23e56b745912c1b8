//! The real binaries, called by real triggers, on the local cloud. `make test` builds what they need.

#![allow(clippy::unwrap_used, reason = "the harness fails a test as an assertion does")]

mod harness;
mod routes;
