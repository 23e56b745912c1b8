//! The hotdrop command.
