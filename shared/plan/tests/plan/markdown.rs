//! A plan for a pull request.

use hotdrop_plan::{diff, markdown::render};
use serde_json::json;

use crate::support::*;

#[test]
fn removals_come_first_and_hashes_are_folded_away() {
    let key = |digit: &str| format!("{}.zip", digit.repeat(64));
    let old = aliased(&key("a"), "VersionA");
    let new = resources(
        &set(&aliased(&key("b"), "VersionB"), "Api", json!({"Timeout": 9})),
        json!({"Queue": null}),
    );
    let page = render("stacks/shop", &diff(&old.release(), &new.release()).unwrap());
    let parts = [
        "- Remove `Queue`",
        "- Modify `Api`",
        "`Code`: new content",
        "-> 9`",
        "<details>",
        "`VersionB`",
        "</details>",
    ];
    assert!(
        parts.map(|part| page.find(part).unwrap_or_else(|| panic!("{part}: {page}"))).is_sorted(),
        "{page}"
    );
    assert!(!page.contains("aaaa"), "{page}");
}

#[test]
fn a_users_text_cannot_leave_its_code_span() {
    let new = function(json!({"Description": "`` @team\n# <img src=x>`"}));
    let page =
        render("stacks/shop", &diff(&function(json!({})).release(), &new.release()).unwrap());
    assert!(
        page.contains("  - ``` Description: (none) -> `` @team\\n# <img src=x>` ```\n"),
        "{page}"
    );
}
