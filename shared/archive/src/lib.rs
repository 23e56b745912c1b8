//! Deterministic zips and package hashes.
