//! A target's deployments as a timeline.

use std::fmt::Write;

use hotdrop_protocol::report::{Cause, History};

use super::{TIME, member, origin, state};
use crate::output::{Paint, Tone, plain};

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
            .filter(|_| report.cause != Cause::External)
            .map(|end| format!(" in {:.1}s", end.duration_since(report.started_at).as_secs_f64()));
        let (id, outcome) = (plain(&report.deployment), state(report.state, paint));
        let _ = writeln!(text, "● {when}  {id}  {outcome}{route}{}", took.unwrap_or_default());
        let cause = match report.cause {
            Cause::Drop => None,
            Cause::Rollback => Some("a rollback"),
            Cause::Unpin => Some("an unpin"),
            Cause::Repin => Some("pins put back after someone else's update"),
            Cause::Destroy => Some("a destroy"),
            Cause::External => Some("by another tool"),
        };
        let keys = report.drops.iter().map(|drop| drop.key.clone());
        let release = report.release.iter().map(|release| format!("release {release}"));
        let origin =
            origin(&report.origin).into_iter().map(|(label, text)| format!("{label} {text}"));
        let lines = report.error.iter().flat_map(|failure| failure.message.lines().enumerate());
        let error = lines
            .map(|(index, line)| if index == 0 { line.to_owned() } else { format!("  | {line}") });
        for detail in cause
            .map(str::to_owned)
            .into_iter()
            .chain(keys)
            .chain(release)
            .chain(origin)
            .chain(report.members.iter().map(|one| member(one, Paint(false))))
            .chain(error)
        {
            let _ = writeln!(text, "│ {}", plain(&detail));
        }
    }
    if !history.releases.is_empty() {
        text += "\nKept releases, newest first:\n";
        for release in &history.releases {
            let commit = history.release_meta.get(release).and_then(|meta| meta.commit());
            let line = format!("{release}  {}", commit.unwrap_or_default());
            let _ = writeln!(text, "  {}", plain(line.trim_end()));
        }
    }
    text
}
