//! The deployer's Lambda handlers.
