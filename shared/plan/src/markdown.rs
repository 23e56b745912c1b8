//! A plan as a comment on a pull request: what a reviewer must see first, and the rest folded away.

use hotdrop_protocol::plan::{Action, Change, Detail, PlanReport};

use crate::text::{headline, printable, values};

/// A shorter run of hex digits could be a word or a number.
const SHORTEST_HASH: usize = 16;
/// GitHub takes a comment of 65,536 characters, and an app has several stacks.
const MOST_ROWS: usize = 100;
const LONGEST_LIST: usize = 8000;

/// `title` names the target.
pub fn render(title: &str, report: &PlanReport) -> String {
    let mut page = format!("### {}\n\n{}\n", code(title), headline(report));
    let mut section = |heading: &str, lines: Vec<String>| {
        if !lines.is_empty() {
            page += &format!("\n#### {heading}\n\n{}", list(lines));
        }
    };
    section("Needs approval", report.approval_reasons.iter().map(|reason| code(reason)).collect());
    let rights = report.rights.iter().map(|right| {
        let mark = if right.widens { "**wider:**" } else { "narrower:" };
        format!("{mark} {} {}", code(&right.logical_id), code(&right.description))
    });
    section("Rights", rights.collect());
    section("Removed or replaced", losses(report));
    let warnings = report.warnings.iter();
    section(
        "Warnings",
        warnings.map(|one| format!("{} ({})", code(&one.message), code(&one.code))).collect(),
    );
    let canaries = report.canary_follows.iter();
    section("Canary after the change set", canaries.map(|path| code(path)).collect());
    let (routine, notable): (Vec<_>, Vec<_>) = report.changes.iter().partition(|it| is_routine(it));
    section("Changes", notable.into_iter().map(entry).collect());
    section("Left as it is", report.left.iter().map(|left| code(left)).collect());
    if !routine.is_empty() {
        let (count, entries) = (routine.len(), list(routine.into_iter().map(entry).collect()));
        page += &format!(
            "\n<details><summary>Versions and aliases that follow the code ({count})</summary>\n\n{entries}\n</details>\n"
        );
    }
    page
}

fn list(mut lines: Vec<String>) -> String {
    let mut length = 0;
    let fits = |line: &&String| {
        length += line.len();
        length <= LONGEST_LIST
    };
    let shown = lines.iter().take(MOST_ROWS).take_while(fits).count();
    if lines.len() > shown {
        let more = lines.split_off(shown).len();
        lines.push(format!("and {more} more, which `hotdrop plan` lists"));
    }
    lines.iter().map(|line| format!("- {line}\n")).collect()
}

/// Whether every release makes a new resource of this type, so that removing the old one is not
/// worth reporting.
fn is_renewed(resource_type: &str) -> bool {
    ["::Lambda::Version", "::LayerVersion", "::ApiGateway::Deployment", "::ECS::TaskDefinition"]
        .iter()
        .any(|ending| resource_type.ends_with(ending))
}

/// CloudFormation's list where there is one, since it knows of more replacements than the planner.
fn losses(report: &PlanReport) -> Vec<String> {
    let listed = report.change_set.iter().flatten();
    let listed = listed.map(|it| (&it.logical_id, &it.resource_type, it.action, it.destructive));
    let planned = report.changes.iter().filter(|_| report.change_set.is_none());
    let planned = planned.map(|it| (&it.logical_id, &it.resource_type, it.action, false));
    let lost = listed.chain(planned).filter(|(_, resource_type, action, is_destructive)| {
        *is_destructive
            || matches!(action, Action::Remove | Action::Replace) && !is_renewed(resource_type)
    });
    lost.map(|(path, resource_type, action, is_destructive)| {
        let danger = if is_destructive { " **may lose data**" } else { "" };
        format!("{} {} {}{danger}", verb(action), code(path), code(resource_type))
    })
    .collect()
}

fn is_routine(change: &Change) -> bool {
    let only_follows = change.action == Action::Modify && change.properties == ["FunctionVersion"];
    change.hotswappable
        && (change.resource_type.ends_with("::Lambda::Version")
            || change.resource_type.ends_with("::Lambda::Alias") && only_follows)
}

fn verb(action: Action) -> &'static str {
    match action {
        Action::Add => "Add",
        Action::Modify => "Modify",
        Action::Replace => "Replace",
        Action::Remove => "Remove",
    }
}

fn entry(change: &Change) -> String {
    let deferred = if change.deferred { ", left to the settle" } else { "" };
    let (path, resource_type) = (code(&change.logical_id), code(&change.resource_type));
    let mut lines = vec![format!("{} {path} {resource_type}{deferred}", verb(change.action))];
    let is_detailed = |name: &&String| change.details.iter().any(|it| property_of(it) == *name);
    lines.extend(change.properties.iter().filter(|name| !is_detailed(name)).map(|name| code(name)));
    lines.extend(change.details.iter().map(|detail| match differs_in_a_hash(detail) {
        true => format!("{}: new content", code(property_of(detail))),
        false => code(&values(detail)),
    }));
    lines.dedup();
    lines.extend(change.reason.iter().map(|reason| format!("Not hotswapped: {}", code(reason))));
    lines.join("\n  - ")
}

fn property_of(detail: &Detail) -> &str {
    detail.path.split('.').next().unwrap_or_default()
}

fn differs_in_a_hash(Detail { path, old, new }: &Detail) -> bool {
    let without_hashes = |text: &str| {
        let pieces = text.split_inclusive(|character: char| !character.is_ascii_hexdigit());
        let is_hash = |piece: &&str| {
            piece.len() > SHORTEST_HASH && piece.contains(['a', 'b', 'c', 'd', 'e', 'f'])
        };
        pieces.filter(|piece| !is_hash(piece)).collect::<String>()
    };
    path.ends_with("CodeSha256")
        || path.ends_with("S3ObjectVersion")
        || old
            .as_ref()
            .zip(new.as_ref())
            .is_some_and(|(old, new)| old != new && without_hashes(old) == without_hashes(new))
}

/// A code span, the one place where Markdown makes no link, mention, emoji or HTML of a user's text.
fn code(text: &str) -> String {
    let text = printable(text);
    let longest_run = text.split(|character| character != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest_run + 1);
    let space = if longest_run > 0 || text.is_empty() { " " } else { "" };
    format!("{fence}{space}{text}{space}{fence}")
}
