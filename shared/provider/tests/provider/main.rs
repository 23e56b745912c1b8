//! Providers, against an in-memory bucket and a provider that logs its calls.

#![allow(clippy::unwrap_used)]

mod adapter;
mod cloud;
mod cloudformation;
mod faults;
mod hotswap;
mod support;
