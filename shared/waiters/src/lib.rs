//! Conditions that are pending, done or failed, and the one polling loop.
