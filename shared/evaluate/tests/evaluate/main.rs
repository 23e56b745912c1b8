//! The evaluator, through its public interface.

mod attributes;
mod errors;
mod functions;
mod limits;
mod loops;
mod parameters;
mod sam;
mod sam_translator;
mod support;
mod unknowns;
