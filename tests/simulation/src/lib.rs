//! The real engine against an in-memory model of AWS.
