//! The calls behind the `hotdrop` command. This crate is internal, and may change with any release.
//!
//! Every call returns a value and prints nothing. A long call reports to the client's [`Progress`].
//! A push is [`project::Project::open`], [`Deployers::connect`], [`project::Opened::bundle`], and then
//! [`push::push`] for each stack.

pub mod act;
pub mod app;
mod ask;
mod client;
mod deployers;
pub mod drift;
mod error;
mod file_names;
pub mod follow;
pub mod logs;
mod nudge;
pub mod origin;
pub mod plan;
mod progress;
pub mod project;
pub mod promote;
pub mod push;
mod request;
pub mod upload;

pub use ask::ask;
pub use client::{Client, Settings, place_of};
pub use deployers::{Deployer, Deployers, shell_flags};
pub use error::{Error, Result, hint_for};
pub use progress::{Event, Progress};
