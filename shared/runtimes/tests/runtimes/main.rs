#![allow(clippy::unwrap_used)]

mod builds;
mod catalogue;
mod sources;
mod support;
