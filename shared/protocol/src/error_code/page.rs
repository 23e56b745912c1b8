//! Writes `docs/errors.md` from the error codes, and checks that the page is current.

use std::fmt::Write;

use super::SECTIONS;

const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/errors.md");

const INTRODUCTION: &str = "\
# Error codes

<!-- `make docs` writes this page from shared/protocol/src/error_code.rs. -->

Every failure has a code and a message. The code is stable, so scripts can rely on it. The message gives the details and
usually the fix, and its wording may change. You find the code in `error.code` of a command's `--json` output, and in the
`error`, `settle_error` and `blocked` fields of a target's [status](deploying.md#status).

The tables group the codes by where they usually arise. The last column is the hint that `hotdrop` prints under the
message, unless it has a more specific one.

[Concepts](concepts.md) explains the terms, [The command in a terminal](terminal.md#errors-and-exit-codes) lists the exit
codes, and [Operating](operating.md#a-blocked-target) says how to clear a blocked target.
";

fn page() -> String {
    let mut page = INTRODUCTION.to_owned();
    for (heading, codes) in SECTIONS {
        writeln!(page, "\n## {heading}\n\n| code | meaning | what to do |\n|---|---|---|").unwrap();
        for (code, meaning) in *codes {
            let hint = code.hint();
            let (first, rest) = hint.split_at(1);
            let (meaning, first) = (meaning.trim(), first.to_uppercase());
            writeln!(page, "| `{code}` | {meaning} | {first}{rest}. |").unwrap();
        }
    }
    page
}

#[test]
fn the_page_of_error_codes_is_current() {
    if std::env::var_os("WRITE_DOCS").is_some() {
        std::fs::write(PAGE, page()).unwrap();
    }
    let published = std::fs::read_to_string(PAGE).unwrap_or_default();
    assert!(published == page(), "docs/errors.md is stale: run `make docs`");
}
