//! The status of one target, and of all.

use std::{fmt::Write, time::Duration};

use hotdrop_protocol::{
    Target,
    app::MemberStatus,
    canary::{CanaryProgress, Reading},
    policy::Period,
    report::{Blocked, Cause, DeploymentReport, Failure, Resource, State, Status},
};
use jiff::Timestamp;

use super::{
    TIME, drifted, member, or_dash, origin, state,
    table::{Screen, fitted, row},
};
use crate::output::{Paint, Tone, plain};

/// The heading, the line on what is left out, the gaps and the next prompt.
const ROWS_AROUND_RESOURCES: usize = 5;

fn settled(status: &Status) -> &'static str {
    match status {
        Status { release: None, .. } | Status { target: Target::App(_), .. } => "-",
        Status { settled: true, .. } => "settled",
        Status { settling: true, .. } => "settling",
        Status { state: Some(State::AwaitingApproval), .. } => "unsettled",
        Status { settle_error: Some(_), .. } => "settle failed",
        _ => "unsettled",
    }
}

fn failure(failure: &Failure) -> String {
    let mut lines = failure.message.lines().map(plain);
    let first = format!("{} [{}]", lines.next().unwrap_or_default(), plain(failure.code.as_str()));
    // Further lines quote a log. Marked, none can pass for one of ours.
    lines.fold(first, |text, line| format!("{text}\n    | {line}"))
}

/// One line on what is live.
pub fn live(status: &Status) -> String {
    match &status.release {
        // A deployer that cannot read the target's state does not know what is live.
        None if status.blocked.is_some() => format!("{}: blocked", status.target),
        Some(release) => {
            let commit = status.release_meta.commit().map(|commit| format!(", {}", plain(&commit)));
            let (target, release, commit) =
                (&status.target, plain(release), commit.unwrap_or_default());
            let record =
                if target.is_app() { String::new() } else { format!(", {}", settled(status)) };
            format!("{target}: release {release} is live{record}{commit}")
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
    let (id, approve) = (plain(&report.deployment), plain(&report.approval_command(target)));
    format!(
        "\n{}\n\nTo go ahead:  {approve}\nTo refuse:    hotdrop reject {target} {id}\n",
        plan.trim_end()
    )
}

pub fn status(status: &Status, screen: Option<Screen>, paint: Paint) -> String {
    let mut text = format!("{}\n", paint.tone(Tone::Strong, live(status)));
    let mut line = |label: &str, value: String| text += &format!("  {label:<11} {value}\n");
    let cause = status.blocked.as_ref().map(|blocked| &blocked.cause);
    if let Some(Blocked { cause, since, .. }) = &status.blocked {
        line("blocked", paint.tone(Tone::Bad, failure(cause)));
        line("since", since.strftime(TIME).to_string());
    }
    if let Some(frozen) = &status.frozen {
        line("frozen", paint.tone(Tone::Waiting, plain(&frozen.reason)));
        let by = frozen.by.as_ref().map(|caller| format!(", by {}", plain(&caller.to_string())));
        line("since", format!("{}{}", frozen.since.strftime(TIME), by.unwrap_or_default()));
    }
    status.digest.iter().for_each(|digest| line("digest", plain(short_digest(digest))));
    if let Some(now) = status.state {
        let route = status.route.map(|route| format!(" ({route})")).unwrap_or_default();
        line(
            "deployment",
            format!("{} {}{route}", plain(&or_dash(status.deployment.as_ref())), state(now, paint)),
        );
    }
    status.drops.iter().for_each(|drop| line("drop", plain(&drop.key)));
    let newest = status
        .recent
        .iter()
        .filter(|report| Some(&report.deployment) == status.deployment.as_ref());
    match newest.clone().next().map(|report| report.cause) {
        Some(Cause::Rollback) => line("cause", "rollback".to_owned()),
        Some(Cause::Destroy) => line("cause", "destroy".to_owned()),
        _ => {}
    }
    newest
        .clone()
        .flat_map(|report| &report.members)
        .for_each(|it| line("member", member(it, paint)));
    newest.flat_map(|report| origin(&report.origin)).for_each(|(label, text)| line(label, text));
    if let Some(progress) = &status.canary {
        line("canary", canary(progress));
        for Reading { logical_id, alias, new, old } in &progress.readings {
            line("new version", plain(&format!("{logical_id}:{alias}  {new}")));
            line("old version", plain(&format!("{logical_id}:{alias}  {old}")));
        }
    }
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
    if !status.members.is_empty() {
        text = format!("{text}\n{}", member_table(&status.members, screen, paint));
    }
    if let Some(resources) = status.resources.as_ref().filter(|resources| !resources.is_empty()) {
        let height = |line: &str| {
            screen.map_or(1, |screen| {
                console::measure_text_width(line).div_ceil(screen.columns.max(1)).max(1)
            })
        };
        let used = text.lines().map(height).sum();
        text = format!("{text}\n{}", resource_table(resources, screen, used, paint));
    }
    text
}

/// Enough to tell builds apart by eye. `--json` has all of it.
fn short_digest(digest: &str) -> &str {
    digest.get(.."sha256:".len() + 32).unwrap_or(digest)
}

fn member_table(members: &[MemberStatus], screen: Option<Screen>, paint: Paint) -> String {
    let mut rows = vec![row([&"MEMBER", &"RELEASE", &"STACK", &"AFTER"])];
    rows.extend(members.iter().map(|member| {
        let note = if member.as_released { "" } else { " (changed since)" };
        let release = format!("{}{note}", or_dash(member.release.as_ref()));
        let after: Vec<_> = member.after.iter().map(Target::name).collect();
        let record = if member.settled { "settled" } else { "unsettled" };
        row([&member.target, &release, &record, &after.join(", ")])
    }));
    fitted(&rows, screen, paint)
}

pub fn statuses(statuses: &[Status], screen: Option<Screen>, paint: Paint) -> String {
    if statuses.is_empty() {
        return "No targets. `hotdrop push` creates one, and `hotdrop import` adopts an existing stack or function."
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
            None if status.frozen.is_some() => "frozen".to_owned(),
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
    let mut text = fitted(&rows, screen, paint);
    for status in statuses {
        if let Some(blocked) = &status.blocked {
            let _ = write!(text, "\n{} is blocked: {}", status.target, failure(&blocked.cause));
        }
    }
    text
}

/// Such as `at 10% (step 1 of 2), 9m 30s left`.
pub fn canary(progress: &CanaryProgress) -> String {
    let CanaryProgress { step, steps, percent, ends_at, .. } = progress;
    let left = match u64::try_from(ends_at.duration_since(Timestamp::now()).as_secs()) {
        Ok(seconds @ 1..) => format!("{} left", String::from(Period(Duration::from_secs(seconds)))),
        _ => "waiting for its last checks".to_owned(),
    };
    format!("at {percent}% (step {step} of {steps}), {left}")
}

/// In a terminal it lists no more than fits beneath the `used` rows, with failures and functions first.
fn resource_table(
    resources: &[Resource],
    screen: Option<Screen>,
    used: usize,
    paint: Paint,
) -> String {
    let is_sound =
        |one: &Resource| ["CREATE_COMPLETE", "UPDATE_COMPLETE"].contains(&one.status.as_str());
    let mut shown: Vec<_> = resources.iter().collect();
    let room = screen
        .map_or(usize::MAX, |screen| screen.rows.saturating_sub(used + ROWS_AROUND_RESOURCES));
    if shown.len() > room {
        shown.sort_by_key(|one| (is_sound(one), one.resource_type != "AWS::Lambda::Function"));
        shown.truncate(room);
    }
    let mut rows = vec![row([&"RESOURCE", &"TYPE", &"STATUS", &"PHYSICAL ID"])];
    rows.extend(shown.iter().map(|one| {
        let short_type = one.resource_type.strip_prefix("AWS::").filter(|_| screen.is_some());
        row([
            &one.logical_id,
            &short_type.unwrap_or(&one.resource_type),
            &one.status,
            &or_dash(one.physical_id.as_ref()),
        ])
    }));
    if screen.is_some() && shown.iter().all(|one| is_sound(one)) {
        for row in &mut rows {
            row.remove(2);
        }
    }
    let mut text = if shown.is_empty() { String::new() } else { fitted(&rows, screen, paint) };
    if shown.len() < resources.len() {
        let _ =
            writeln!(text, "{} more resources; `--all` lists them", resources.len() - shown.len());
    }
    text
}
