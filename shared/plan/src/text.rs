//! A plan for people.

use hotdrop_protocol::plan::{
    Action, Change, Detail, PlanReport, ProviderDiff, Route, StackChange,
};

#[derive(Clone, Copy)]
enum Style {
    Bold = 1,
    Dim = 2,
    Red = 31,
    Green = 32,
    Yellow = 33,
}

struct Page {
    text: String,
    colour: bool,
}

/// Ends with a newline. Colour adds emphasis only, never meaning.
pub fn render(report: &PlanReport, colour: bool) -> String {
    let mut page = Page { text: String::new(), colour };
    page.line(0, &[(Some(Style::Bold), &headline(report))]);
    for reason in &report.approval_reasons {
        page.line(0, &[(Some(Style::Yellow), "Needs approval:"), (None, reason)]);
    }
    if !report.changes.is_empty() {
        page.blank();
    }
    report.changes.iter().for_each(|change| page.change(change));

    if let Some(changes) = &report.change_set {
        page.heading(if changes.is_empty() {
            "CloudFormation changes no resource."
        } else {
            "CloudFormation will:"
        });
        changes.iter().for_each(|change| page.stack_change(change));
    }
    if !report.rights.is_empty() {
        page.heading("Rights:");
    }
    for right in &report.rights {
        let mark = if right.widens { (Some(Style::Red), "wider   ") } else { (None, "narrower") };
        page.line(2, &[mark, (Some(Style::Bold), &right.logical_id), (None, &right.description)]);
    }
    if !report.canary_follows.is_empty() {
        page.heading("After the change set, a canary moves the aliases of:");
        report.canary_follows.iter().for_each(|path| page.line(2, &[(None, path)]));
    }
    if !report.left.is_empty() {
        page.heading("Left as it is:");
        report.left.iter().for_each(|entry| page.line(2, &[(None, entry)]));
    }
    if !report.warnings.is_empty() {
        page.blank();
    }
    for warning in &report.warnings {
        let code = format!("[{}]", warning.code);
        page.line(
            0,
            &[
                (Some(Style::Yellow), "warning:"),
                (None, &warning.message),
                (Some(Style::Dim), &code),
            ],
        );
    }
    page.text
}

/// Text that can neither steer a terminal nor pose as another line.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        let reorders = matches!(character, '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if character.is_control() || reorders {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    shown
}

/// Ends in `...` where it is cut.
pub fn cut(text: &str, characters: usize) -> String {
    match text.char_indices().nth(characters) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text.to_owned(),
    }
}

pub(crate) fn headline(report: &PlanReport) -> String {
    let count = report.changes.len();
    let changes = format!("{count} change{}", if count == 1 { "" } else { "s" });
    let deferred = report.changes.iter().filter(|change| change.deferred).count();
    match (report.route, report.blockers().count()) {
        (Route::Noop, _) if count == 0 => "Route: noop (nothing to deploy)".to_owned(),
        (Route::Noop, _) => format!("Route: noop ({changes} left to the settle)"),
        (route, 0) if deferred > 0 => {
            format!("Route: {route} ({changes}, {deferred} of them left to the settle)")
        }
        (route, 0) => format!("Route: {route} ({changes})"),
        (route, blockers) => {
            format!("Route: {route} ({blockers} of {changes} cannot be hotswapped)")
        }
    }
}

/// The path of a value that differs, with its old and new text.
pub(crate) fn values(detail: &Detail) -> String {
    let show = |value: &Option<String>| match value.as_deref() {
        None => "(none)".to_owned(),
        Some("") => "\"\"".to_owned(),
        Some(text) => text.to_owned(),
    };
    match (&detail.old, &detail.new) {
        (None, None) => detail.path.clone(),
        (old, new) => format!("{}: {} -> {}", detail.path, show(old), show(new)),
    }
}

fn mark(action: Action) -> (Option<Style>, &'static str) {
    match action {
        Action::Add => (Some(Style::Green), "add    "),
        Action::Modify => (Some(Style::Yellow), "modify "),
        Action::Replace => (Some(Style::Yellow), "replace"),
        Action::Remove => (Some(Style::Red), "remove "),
    }
}

/// Where the text under a resource starts: below its logical id.
const BODY: usize = 10;

impl Page {
    fn change(&mut self, change: &Change) {
        self.line(
            2,
            &[
                mark(change.action),
                (Some(Style::Bold), &change.logical_id),
                (Some(Style::Dim), &change.resource_type),
                (Some(Style::Dim), if change.deferred { "(left to the settle)" } else { "" }),
            ],
        );
        change.details.iter().for_each(|detail| self.line(BODY, &[(None, &values(detail))]));
        let has_detail = |name: &&String| {
            change.details.iter().any(|detail| detail.path.split('.').next() == Some(name))
        };
        for name in change.properties.iter().filter(|name| !has_detail(name)) {
            self.line(BODY, &[(None, name)]);
        }
        if let Some(diff) = change.diff {
            let verdict = match diff {
                ProviderDiff::Changed => "changed",
                ProviderDiff::Unchanged => "unchanged",
                ProviderDiff::Unknown => "unknown",
            };
            self.line(BODY, &[(Some(Style::Dim), "provider's diff:"), (None, verdict)]);
        }
        if let Some(reason) = &change.reason {
            let place = change.location.as_ref().map(|at| format!("{}:{}:", at.file, at.line));
            let code = change.reason_code.as_ref().map(|code| format!("[{code}]"));
            let (place, code) = (place.unwrap_or_default(), code.unwrap_or_default());
            self.line(
                BODY,
                &[
                    (Some(Style::Red), "!"),
                    (None, &place),
                    (None, reason),
                    (Some(Style::Dim), &code),
                ],
            );
        }
    }

    fn stack_change(&mut self, change: &StackChange) {
        let danger = if change.destructive { "(may lose data)" } else { "" };
        self.line(
            2,
            &[
                mark(change.action),
                (None, &change.logical_id),
                (Some(Style::Dim), &change.resource_type),
                (Some(Style::Red), danger),
            ],
        );
    }

    fn heading(&mut self, text: &str) {
        self.blank();
        self.line(0, &[(Some(Style::Bold), text)]);
    }

    fn blank(&mut self) {
        self.text.push('\n');
    }

    /// All text passes through here, so all of it is escaped.
    fn line(&mut self, indent: usize, words: &[(Option<Style>, &str)]) {
        let words =
            words.iter().filter(|(_, word)| !word.is_empty()).map(|(style, word)| match style {
                Some(style) if self.colour => {
                    format!("\x1b[{}m{}\x1b[0m", *style as u8, printable(word))
                }
                _ => printable(word),
            });
        let line = words.collect::<Vec<_>>().join(" ");
        self.text.extend([" ".repeat(indent), line, "\n".to_owned()]);
    }
}
