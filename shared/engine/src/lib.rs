//! The deployment state machine, settle and reconcile.
