//! The status is true.

use std::{collections::BTreeSet, time::Duration};

use hotdrop_protocol::{
    plan::Route,
    report::{Cause, History, State},
};
use jiff::Timestamp;
use serde::Deserialize;

use super::{Dropped, Intent, Ledger, Verdict, ensure, live::same};
use crate::{
    driver::Answer,
    model::{World, families::Family, lambda::Mover},
    script::published_status,
};

/// The little that is read of every published status, of which a run has many.
#[derive(Deserialize)]
struct Published {
    release: Option<String>,
    recent: Vec<Report>,
}

#[derive(Deserialize)]
struct Report {
    deployment: String,
    state: State,
    route: Option<Route>,
    release: Option<String>,
    finished_at: Option<Timestamp>,
}

/// A status can be published late, so the release must serve then or when the deployment ended.
pub fn success_meant_that_it_served(world: &World, ledger: &Ledger) -> Verdict {
    if ledger.round.changed_by_hand || ledger.round.tampered {
        return Ok(());
    }
    let (key, mut judged) = (ledger.target.status_key(), BTreeSet::new());
    for stored in world.s3.written[ledger.writes_checked..].iter().filter(|it| it.key == key) {
        let status: Published = serde_json::from_slice(&stored.body).unwrap();
        for (age, report) in status.recent.into_iter().enumerate() {
            let release = match report.state {
                State::Succeeded => report.release,
                State::RolledBack if age == 0 => status.release.clone(),
                _ => None,
            };
            let (id, Some(release)) = (report.deployment, release) else { continue };
            if ledger.checked_deployments.contains(id.as_str()) || !judged.insert(id.clone()) {
                continue;
            }
            let intent = ledger.releases.get(&ledger.target, &release)?;
            let ended = report.finished_at.map_or(stored.at, World::time_of).min(stored.at);
            // An undone hotswap answers for its own changes, and not for a settle that fails beside it.
            let is_undone =
                report.state == State::RolledBack && report.route == Some(Route::Hotswap);
            let excused = is_undone.then_some(&Mover::StackRollback);
            serves(world, ledger, &intent, stored.at, excused)
                .or_else(|_| serves(world, ledger, &intent, ended, excused))
                .map_err(|why| {
                    format!("{id} was said to have {} at {ended:?}, {why}", report.state)
                })?;
        }
    }
    Ok(())
}

fn serves(
    world: &World,
    ledger: &Ledger,
    intent: &Intent,
    time: Duration,
    excused: Option<&Mover>,
) -> Verdict {
    let journal = &world.journal;
    for (path, wanted) in &intent.functions {
        let mut routes = journal.routes.iter().rev().filter(|route| route.at <= time);
        let is_its = |(target, at): &(_, String)| *target == ledger.target && at == path;
        let route = routes.find(|it| is_its(&journal.places[&it.function]));
        let behaviours = route.map(|route| &route.behaviours[..]).unwrap_or_default();
        ensure!(!behaviours.is_empty(), "but {path} had no alias");
        let what = format!("but {path}");
        behaviours.iter().try_for_each(|found| same(&what, found, &wanted.behaviour))?;
    }
    let has_returned = |path: &str| !ledger.kept_data || Family::at(path).is_none();
    for (path, wanted) in intent.values.iter().filter(|(path, _)| has_returned(path)) {
        let id = intent.flag_id(path).unwrap_or_else(|| format!("-{path}-"));
        let applied = journal.applied.iter().rfind(|it| it.at <= time && it.id.contains(&id));
        let found = applied.map(|applied| &applied.value);
        let is_excused = applied.is_some_and(|applied| Some(&applied.mover) == excused);
        ensure!(found == Some(wanted) || is_excused, "but {path} had {found:?}");
    }
    Ok(())
}

/// For a world that has come to rest, and been swept, while `refused` was denied.
pub fn a_stall_is_told(world: &World, ledger: &Ledger, refused: &str) -> Verdict {
    // Without these the deployer cannot publish a status, or may never hear of the drop.
    if ["PutObject", "SendMessage"].contains(&refused)
        || (refused == "ListObjects" && ledger.round.faulty)
    {
        return Ok(());
    }
    let status = published_status(world, &ledger.target);
    if status.as_ref().is_some_and(|status| status.blocked.is_some()) {
        let event = ("Target Blocked".to_owned(), ledger.target.to_string());
        let may_be_lost = ledger.round.faulty || refused == "PutEvents";
        let told = may_be_lost || world.journal.announced.contains(&event);
        ensure!(told, "{} is blocked, but no event said so", ledger.target);
        return Ok(());
    }
    let recent = status.map(|status| status.recent).unwrap_or_default();
    if recent.iter().any(|report| report.state == State::AwaitingApproval) {
        return Ok(());
    }
    if let Some(report) = recent.iter().find(|report| !report.state.is_final()) {
        let (id, state) = (&report.deployment, report.state);
        return Err(format!("with {refused} denied, {id} stays {state} and nothing is blocked"));
    }
    let reported: Vec<_> =
        recent.iter().flat_map(|it| &it.drops).map(|it| &it.version_id).collect();
    for upload in ledger.drops.iter().filter(|it| !it.deleted) {
        let is_told =
            reported.contains(&&upload.version) || matches!(upload.content, Dropped::Artifact);
        ensure!(is_told, "with {refused} denied, {} waits and nothing is blocked", upload.key);
    }
    Ok(())
}

/// Each deployment that a command began needs an attempt that did not answer with an error.
pub fn recorded_commands_did_not_fail(
    answers: &[Answer],
    history: &History,
    ledger: &Ledger,
) -> Verdict {
    for cause in [Cause::Rollback, Cause::Unpin, Cause::Destroy] {
        let reports = history.deployments.iter().filter(|report| report.cause == cause);
        let begun =
            reports.filter(|it| !ledger.checked_deployments.contains(&it.deployment)).count();
        let (failed, others): (Vec<_>, Vec<_>) =
            answers.iter().filter(|it| it.cause == cause).partition(|it| it.failed);
        let (failed, others) = (failed.len(), others.len());
        ensure!(
            begun <= others,
            "{begun} of {cause:?} began, though {failed} of {} failed",
            failed + others
        );
    }
    Ok(())
}

/// The model gives each object the commit `of-<version>`.
pub fn each_names_its_newest_drops_commit(history: &History) -> Verdict {
    for report in history.deployments.iter().filter(|report| report.state == State::Succeeded) {
        let commit = report.origin.meta.get("commit");
        let expected = report.drops.last().map(|drop| format!("of-{}", drop.version_id));
        // An object that is deleted or denied has no metadata to read.
        let is_right = commit.is_none() || expected.is_none() || commit == expected.as_deref();
        ensure!(is_right, "{} names {commit:?}, not {expected:?}", report.deployment);
    }
    Ok(())
}
