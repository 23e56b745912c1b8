//! Documents as text for people. Whatever a user or AWS wrote goes through `plain`.

use std::{collections::BTreeMap, fmt::Write};

use hotdrop_protocol::{
    Target,
    report::{
        Blocked, Cause, DeploymentReport, DriftReport, Drifted, Failure, History, State, Status,
    },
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

/// Columns as wide as their widest cell. The first row is the heading.
pub fn table(rows: &[Vec<String>], paint: Paint) -> String {
    let cells: Vec<Vec<_>> =
        rows.iter().map(|row| row.iter().map(|cell| plain(cell)).collect()).collect();
    let width = |column: usize| {
        cells.iter().filter_map(|row| row.get(column)).map(|cell| cell.chars().count()).max()
    };
    let widths: Vec<_> = (0..).map_while(width).collect();
    let mut text = String::new();
    for (index, row) in cells.iter().enumerate() {
        let line: Vec<_> =
            row.iter().zip(&widths).map(|(cell, width)| format!("{cell:width$}")).collect();
        let line = line.join("  ").trim_end().to_owned();
        let _ =
            writeln!(text, "{}", if index == 0 { paint.tone(Tone::Strong, line) } else { line });
    }
    text
}

pub fn row<const N: usize>(cells: [&dyn ToString; N]) -> Vec<String> {
    cells.map(|cell| cell.to_string()).into()
}

fn or_dash(value: Option<impl ToString>) -> String {
    value.map_or("-".to_owned(), |value| value.to_string())
}

fn settled(status: &Status) -> &'static str {
    match status {
        Status { release: None, .. } => "-",
        Status { settled: true, .. } => "settled",
        Status { settling: true, .. } => "settling",
        Status { settle_error: Some(_), .. } => "settle failed",
        _ => "unsettled",
    }
}

fn failure(failure: &Failure) -> String {
    format!("{} [{}]", plain(&failure.message), plain(failure.code.as_str()))
}

/// One line on what is live.
pub fn live(status: &Status) -> String {
    match &status.release {
        // A deployer that cannot read the target's state does not know what is live.
        None if status.blocked.is_some() => format!("{}: blocked", status.target),
        Some(release) => {
            format!("{}: release {} is live, {}", status.target, plain(release), settled(status))
        }
        None => format!("{}: no release is live", status.target),
    }
}

pub fn approval(target: &Target, report: &DeploymentReport, paint: Paint) -> String {
    let plan = report
        .plan
        .as_ref()
        .map(|plan| hotdrop_plan::text::render(plan, paint.0))
        .unwrap_or_default();
    let id = plain(&report.deployment);
    format!(
        "\n{}\n\nTo go ahead:  hotdrop approve {target} {id}\nTo refuse:    hotdrop reject {target} {id}\n",
        plan.trim_end()
    )
}

pub fn status(status: &Status, paint: Paint) -> String {
    let mut text = format!("{}\n", paint.tone(Tone::Strong, live(status)));
    let mut line = |label: &str, value: String| text += &format!("  {label:<11} {value}\n");
    let cause = status.blocked.as_ref().map(|blocked| &blocked.cause);
    if let Some(Blocked { cause, since, .. }) = &status.blocked {
        line("blocked", paint.tone(Tone::Bad, failure(cause)));
        line("since", since.strftime(TIME).to_string());
    }
    if let Some(now) = status.state {
        let route = status.route.map(|route| format!(" ({route})")).unwrap_or_default();
        line(
            "deployment",
            format!("{} {}{route}", plain(&or_dash(status.deployment.as_ref())), state(now, paint)),
        );
    }
    status.drops.iter().for_each(|drop| line("drop", plain(&drop.key)));
    for reason in status.recent.iter().filter_map(|report| report.waiting_for.as_ref()) {
        line("waiting for", plain(reason));
    }
    for (label, error) in [("error", &status.error), ("settle", &status.settle_error)] {
        if let Some(error) = error
            && Some(error) != cause
        {
            line(label, failure(error));
        }
    }
    status.ignored.iter().for_each(|key| line("ignored", plain(key)));
    if !status.pins.is_empty() {
        line("pins", plain(&status.pins.join(", ")));
    }
    status.drifted.iter().for_each(|one| line("drift", drifted(one)));
    for report in status.recent.iter().filter(|report| report.state == State::AwaitingApproval) {
        text += &approval(&status.target, report, paint);
    }
    if let Some(resources) = status.resources.as_ref().filter(|resources| !resources.is_empty()) {
        let mut rows = vec![row([&"RESOURCE", &"TYPE", &"STATUS", &"PHYSICAL ID"])];
        rows.extend(resources.iter().map(|r| {
            row([&r.logical_id, &r.resource_type, &r.status, &or_dash(r.physical_id.as_ref())])
        }));
        text = format!("{text}\n{}", table(&rows, paint));
    }
    text
}

pub fn statuses(statuses: &[Status], paint: Paint) -> String {
    if statuses.is_empty() {
        return "No targets. `hotdrop push` makes one, and `hotdrop import` takes one over."
            .to_owned();
    }
    let mut rows =
        vec![row([&"TARGET", &"RELEASE", &"STACK", &"DEPLOYMENT", &"STATE", &"ROUTE", &"DRIFT"])];
    rows.extend(statuses.iter().map(|status| {
        let (release, deployment) =
            (or_dash(status.release.as_ref()), or_dash(status.deployment.as_ref()));
        let drift = or_dash(Some(status.drifted.len()).filter(|count| *count > 0));
        let state = match status.blocked {
            Some(_) => "blocked".to_owned(),
            None => or_dash(status.state),
        };
        row([
            &status.target,
            &release,
            &settled(status),
            &deployment,
            &state,
            &or_dash(status.route),
            &drift,
        ])
    }));
    if statuses.iter().all(|status| status.drifted.is_empty()) {
        // Without its last column, the table usually fits a terminal.
        for row in &mut rows {
            row.pop();
        }
    }
    let mut text = table(&rows, paint);
    for status in statuses {
        if let Some(blocked) = &status.blocked {
            let _ = write!(text, "\n{} is blocked: {}", status.target, failure(&blocked.cause));
        }
    }
    text
}

pub fn history(history: &History, paint: Paint) -> String {
    let mut text = String::new();
    if history.deployments.is_empty() {
        let _ = writeln!(text, "{}: no deployments yet", history.target);
    }
    for report in &history.deployments {
        let when = paint.tone(Tone::Faint, report.started_at.strftime(TIME));
        let route = report.route.map(|route| format!(" ({route})")).unwrap_or_default();
        let took = report
            .finished_at
            .map(|end| format!(" in {:.1}s", end.duration_since(report.started_at).as_secs_f64()));
        let (id, outcome) = (plain(&report.deployment), state(report.state, paint));
        let _ = writeln!(text, "● {when}  {id}  {outcome}{route}{}", took.unwrap_or_default());
        let cause = match report.cause {
            Cause::Drop => None,
            Cause::Rollback => Some("a rollback"),
            Cause::Unpin => Some("an unpin"),
            Cause::Repin => Some("pins put back after someone else's update"),
            Cause::Destroy => Some("a destroy"),
        };
        let keys = report.drops.iter().map(|drop| drop.key.clone());
        let release = report.release.iter().map(|release| format!("release {release}"));
        let error = report.error.iter().map(|failure| failure.message.clone());
        for detail in cause.map(str::to_owned).into_iter().chain(keys).chain(release).chain(error) {
            let _ = writeln!(text, "│ {}", plain(&detail));
        }
    }
    if !history.releases.is_empty() {
        text += "\nKept releases, newest first:\n";
        for releases in history.releases.chunks(5) {
            let _ = writeln!(text, "  {}", plain(&releases.join("  ")));
        }
    }
    text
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
