//! JSON and YAML as one tree with source positions.
