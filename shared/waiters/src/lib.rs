//! Conditions that are pending, done or failed, and the one polling loop.

pub mod change_set;
pub mod function;
mod poll;
pub mod stack;

pub use poll::{Pace, Verdict, poll};
