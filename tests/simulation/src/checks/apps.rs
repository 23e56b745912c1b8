//! An app's release is all or nothing, and keeps its order.
//!
//! Each release of a script gives all its members one build of `Api`, with a higher number than the last.

use std::{collections::BTreeMap, time::Duration};

use hotdrop_protocol::{
    Target,
    command::Command,
    report::{Cause, History, State, Status},
};

use super::{
    Ledger, Verdict, ask, ensure, live, no_secret_was_shown, nothing_is_under_way, record::Releases,
};
use crate::{
    app::WORKER,
    calls::Link,
    model::{World, build::Build},
    run::Run,
    script::{Part, published_status},
};

/// Checks the app that the run is about, and its members.
pub async fn of_app(run: &mut Run) -> Verdict {
    let (link, app) = (Link::new(&run.driver.hub, "check".into()), run.target());
    nothing_is_under_way(&link, &app).await?;
    let status: Status = ask(&link, Command::Status { target: Some(app.clone()) }).await?;
    let history: History = ask(&link, Command::History { target: app.clone() }).await?;
    let parts = run.ledger.app_releases.iter().flat_map(|(_, parts)| parts);
    let mut live_releases = BTreeMap::new();
    for Part { target, .. } in parts {
        if !live_releases.contains_key(target) {
            let state = nothing_is_under_way(&link, target).await?;
            ensure!(state.queued.is_empty(), "drops still wait for {target}");
            live_releases.insert(target.clone(), state.record.live);
        }
    }

    let (world, ledger) = (&run.driver.hub.lock().world, &mut run.ledger);
    let published = published_status(world, &app).map(|it| (it.release, it.recent, it.blocked));
    ensure!(
        published == Some((status.release.clone(), status.recent.clone(), None)),
        "the published status is {published:?}"
    );
    no_secret_was_shown(world, ledger)?;
    for (target, live) in &live_releases {
        let mut releases = Releases::default();
        releases.catch_up(world, target);
        match live {
            Some(id) => live::runs_exactly(world, target, &*releases.get(target, id)?)?,
            None => live::nothing_runs(world, target)?,
        }
    }
    let lost = world.journal.losses.first().map(|loss| (&loss.target, &loss.path));
    ensure!(lost.is_none() || !world.journal.approvals.is_empty(), "{lost:?} was lost unasked");
    for (version, _) in &ledger.app_releases {
        let drops = history.deployments.iter().flat_map(|report| &report.drops);
        let count = drops.filter(|drop| drop.version_id == *version).count();
        ensure!(count == 1, "drop {version} was consumed {count} times");
    }
    ensure!(
        history.deployments.iter().all(|it| it.state.is_final()),
        "one has not ended: {history:?}"
    );
    // Other apps and the members' own drops are no part of this app's history.
    if !ledger.round.changed_by_hand {
        all_are_new_or_all_are_old(world, &history, ledger)?;
        none_was_ahead_of_its_predecessor(world, ledger)?;
    }
    ledger.checked_releases.extend(status.release.iter().map(ToString::to_string));
    (ledger.status, ledger.history) = (Some(status), Some(history));
    (ledger.checked_at, ledger.writes_checked) = (world.now, world.s3.written.len());
    Ok(())
}

/// The builds to which the member's `Api` sent traffic at that time.
pub fn builds_served(world: &World, target: &Target, time: Duration) -> Vec<Build> {
    let mut routes = world.journal.routes.iter().rev().filter(|route| route.at <= time);
    let route = routes.find(|route| {
        let (owner, path) = &world.journal.places[&route.function];
        owner == target && path != WORKER
    });
    route.iter().flat_map(|route| &route.behaviours).map(|behaviour| behaviour.build).collect()
}

/// Replays the history, in which only a success changes what is served.
fn all_are_new_or_all_are_old(world: &World, history: &History, ledger: &Ledger) -> Verdict {
    let (mut expected, mut by_release) = (BTreeMap::new(), BTreeMap::new());
    for report in history.deployments.iter().rev() {
        ensure!(report.state != State::NeedsAttention, "it needs attention: {:?}", report.error);
        match (report.state, report.cause, &report.release) {
            (State::Succeeded, Cause::Rollback, Some(id)) => expected.clone_from(&by_release[id]),
            (State::Succeeded, _, Some(id)) => {
                let mut releases = ledger.app_releases.iter();
                let (_, parts) =
                    releases.find(|(it, _)| *it == report.drops[0].version_id).unwrap();
                expected.extend(parts.iter().map(|part| (&part.target, part.app.api.build)));
                by_release.insert(id, expected.clone());
            }
            _ => {}
        }
    }
    for Part { target, .. } in ledger.app_releases.iter().flat_map(|(_, parts)| parts) {
        let (found, wanted) = (builds_served(world, target, world.now), expected.get(target));
        ensure!(found.iter().eq(wanted), "{target} serves {found:?}, not {wanted:?}");
    }
    Ok(())
}

/// A member goes forward after those before it, and back before them.
fn none_was_ahead_of_its_predecessor(world: &World, ledger: &Ledger) -> Verdict {
    let Some((_, parts)) = ledger.app_releases.last() else { return Ok(()) };
    let times = world.journal.routes.iter().map(|route| route.at);
    for time in times.filter(|time| *time > ledger.checked_at) {
        let numbers = |target| builds_served(world, target, time).into_iter().map(|it| it.number);
        for (part, before) in
            parts.iter().flat_map(|part| part.after.iter().map(move |it| (part, it)))
        {
            let (newest, oldest) = (numbers(&part.target).max(), numbers(before).min());
            ensure!(
                newest <= oldest,
                "at {time:?} {} served {newest:?}, and {before} {oldest:?}",
                part.target
            );
        }
    }
    Ok(())
}
