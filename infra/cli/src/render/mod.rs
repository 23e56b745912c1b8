//! Documents as text for people. Whatever a user or AWS wrote goes through `plain`.

mod history;
mod status;
mod table;

use std::collections::BTreeMap;

use hotdrop_protocol::{
    app::MemberReport,
    report::{DriftReport, Drifted, Origin, State},
};

pub use self::{
    history::history,
    status::{approval, canary, live, status, statuses},
    table::{Screen, row, table},
};
use crate::output::{Paint, Tone, plain};

const TIME: &str = "%Y-%m-%d %H:%M:%SZ";

pub fn state(state: State, paint: Paint) -> String {
    let tone = match state {
        State::Succeeded => Tone::Good,
        State::Superseded => Tone::Faint,
        _ if state.is_final() => Tone::Bad,
        _ => Tone::Waiting,
    };
    paint.tone(tone, state)
}

/// Such as `stacks/api: succeeded (hotswap)`.
pub fn member(member: &MemberReport, paint: Paint) -> String {
    let shown = member.state.map_or("not begun".to_owned(), |now| state(now, paint));
    let route = member.route.map(|route| format!(" ({route})")).unwrap_or_default();
    format!("{}: {shown}{route}", member.target)
}

fn or_dash(value: Option<impl ToString>) -> String {
    value.map_or("-".to_owned(), |value| value.to_string())
}

/// Where a deployment came from and who has acted on it, as labels with their text.
fn origin(origin: &Origin) -> Vec<(&'static str, String)> {
    let from = (!origin.meta.is_empty()).then(|| ("from", origin.meta.summary()));
    let callers = [
        ("asked by", &origin.requested_by),
        ("approved by", &origin.approved_by),
        ("stopped by", &origin.stopped_by),
    ];
    let callers = callers
        .into_iter()
        .filter_map(|(label, caller)| Some((label, caller.as_ref()?.to_string())));
    from.into_iter().chain(callers).map(|(label, text)| (label, plain(&text))).collect()
}

fn drifted(one: &Drifted) -> String {
    let outcome = match &one.note {
        _ if one.repaired => " (repaired)".to_owned(),
        Some(note) => format!(" ({note})"),
        None => String::new(),
    };
    plain(&format!("{}: {}{outcome}", one.logical_id, one.properties.join(", ")))
}

pub fn drift(report: &DriftReport, paint: Paint) -> String {
    let verdict = match report.drifted.iter().all(|one| one.repaired) {
        true if report.drifted.is_empty() => paint.tone(Tone::Good, "in sync"),
        true => paint.tone(Tone::Good, "repaired"),
        false => paint.tone(Tone::Bad, "drifted"),
    };
    let lines = report.drifted.iter().map(|one| format!("  {}\n", drifted(one)));
    let gap = report
        .incomplete
        .iter()
        .map(|why| format!("  not all resources were checked: {}\n", plain(why)));
    format!("{}: {verdict}\n{}", report.target, lines.chain(gap).collect::<String>())
}

/// Safe to `source` in a POSIX shell.
pub fn env_lines(outputs: &BTreeMap<String, String>) -> String {
    let is_bare =
        |value: &str| value.chars().all(|c| c.is_ascii_alphanumeric() || "_-./:@%+=,".contains(c));
    let line = |(key, value): (&String, &String)| match plain(value) {
        value if is_bare(&value) => format!("{}={value}\n", plain(key)),
        value => format!("{}='{}'\n", plain(key), value.replace('\'', r"'\''")),
    };
    outputs.iter().map(line).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_output_is_never_read_as_shell() {
        let outputs = [("Plain", "https://a.example/b"), ("Tricky", "it's $(date)")];
        let outputs = outputs.map(|(key, value)| (key.to_owned(), value.to_owned())).into();
        assert_eq!(env_lines(&outputs), "Plain=https://a.example/b\nTricky='it'\\''s $(date)'\n");
    }

    #[test]
    fn a_cell_cannot_drive_the_terminal() {
        assert!(!table(&[row([&"A"]), row([&"\x1b[2Jx\ny"])], Paint(false)).contains('\x1b'));
    }
}
