//! The manual lists every code, and no other.

use std::collections::BTreeSet;

use hotdrop_plan::{Reason, WarningCode};

const MANUAL: &str = include_str!("../../../../docs/planning.md");

fn codes_under(heading: &str) -> BTreeSet<&'static str> {
    let section = MANUAL.split("\n## ").find(|section| section.starts_with(heading)).unwrap();
    section.lines().filter_map(|line| line.strip_prefix("| `")?.split('`').next()).collect()
}

#[test]
fn every_code_is_explained() {
    assert_eq!(
        codes_under("Reason codes"),
        Reason::ALL.iter().map(|reason| reason.code()).collect()
    );
    assert_eq!(
        codes_under("Warnings"),
        WarningCode::ALL.iter().map(|warning| warning.code()).collect()
    );
}
