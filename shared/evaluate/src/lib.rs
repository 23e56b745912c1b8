//! Parameters, conditions and intrinsic functions, with unknown as a value.
//!
//! [`evaluate`] needs no facts about a deployed stack. What it cannot know stays a [`Symbol`], in a
//! form that does not depend on spelling, so two templates can be compared as they are. Only a value
//! that must be written goes through [`resolve`]. A value is right or unknown, never a guess.
//!
//! Where it is not certain that CloudFormation refuses something, the value is unknown and there is
//! no error: a change to it then goes through a change set, and CloudFormation gives the verdict.

mod attribute;
mod calls;
mod conditions;
mod constraints;
mod context;
mod cycles;
mod error;
mod evaluator;
mod includes;
mod intrinsics;
mod json;
mod limits;
mod loops;
mod mappings;
mod names;
mod parameters;
mod refusals;
mod resolve;
mod resources;
mod sam;
mod sections;
mod stack;
mod substitution;
mod syntax;
mod transforms;
mod value;

pub use attribute::attribute;
pub use context::{Context, Place, Wanted};
pub use error::{Error, Problem};
pub use includes::{Include, Scope, Splice};
pub use loops::LOOP_PREFIX;
pub use names::SAM_HASH_LENGTH;
pub use refusals::Refusal;
pub use resolve::{Lookup, resolve};
pub use sections::{evaluate, expand_loops};
pub use stack::{Enabled, Macro, Output, Parameter, Properties, Resource, SamOrigin, Stack};
pub use transforms::{INCLUDE, LANGUAGE_EXTENSIONS, SERVERLESS};
pub use value::{Function, Reference, Symbol, Text, Unknown, Value};
