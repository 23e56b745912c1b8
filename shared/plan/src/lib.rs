//! What a release changes, and whether it may be hotswapped.

mod facts;
mod swap;

pub use facts::{Environment, Facts, Input, Outcome, Question};
pub use swap::{
    AliasMove, FunctionChange, LayerPublish, LayerRef, Swap, Variable, VersionPublish, VersionRef,
};
