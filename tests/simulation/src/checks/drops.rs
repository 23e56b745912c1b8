//! The newest drop wins, once.

use hotdrop_protocol::report::{Cause, DeploymentReport, History, State};

use super::{Dropped, Intent, Ledger, Verdict, ensure, ledger::Upload, live};
use crate::{
    app::App,
    model::{World, build::Health, cloudformation::TAKEN_NAME},
};

/// Those since the last check, oldest first.
fn deployments<'a>(history: &'a History, ledger: &Ledger) -> Vec<&'a DeploymentReport> {
    let all = history.deployments.iter().rev();
    all.filter(|report| !ledger.checked_deployments.contains(&report.deployment)).collect()
}

/// Artifacts count among a deployment's drops, but are not in the ledger.
fn uploads<'a>(report: &DeploymentReport, ledger: &'a Ledger) -> Vec<&'a Upload> {
    let find = |version: &String| ledger.drops.iter().find(|upload| upload.version == *version);
    report.drops.iter().filter_map(|drop| find(&drop.version_id)).collect()
}

pub fn each_was_consumed_once_and_in_order(history: &History, ledger: &Ledger) -> Verdict {
    let mut consumed: Vec<_> =
        history.deployments.iter().flat_map(|r| &r.drops).map(|drop| &drop.version_id).collect();
    consumed.sort();
    if let Some(pair) = consumed.windows(2).find(|pair| pair[0] == pair[1]) {
        return Err(format!("drop {} was consumed twice", pair[0]));
    }
    let destroyed = deployments(history, ledger).iter().any(|r| r.cause == Cause::Destroy);
    for Upload { version, content, .. } in &ledger.drops {
        ensure!(consumed.contains(&version) || destroyed, "drop {version} was lost: {content:?}");
    }
    let accepted = deployments(history, ledger).into_iter().filter(|r| r.release.is_some());
    let seconds: Vec<_> =
        accepted.flat_map(|r| uploads(r, ledger)).map(|u| u.at.as_secs()).collect();
    ensure!(seconds.is_sorted(), "drops were applied out of order, by their seconds: {seconds:?}");
    Ok(())
}

/// Replays the history over what was live at the last check.
pub fn the_newest_won(
    world: &World,
    history: &History,
    ledger: &Ledger,
    live: Option<&Intent>,
) -> Verdict {
    if ledger.round.changed_by_hand {
        return Ok(());
    }
    let mut expected = ledger.live.clone();
    let deployments = deployments(history, ledger);
    for (index, report) in deployments.iter().enumerate() {
        let (id, uploads) = (&report.deployment, uploads(report, ledger));
        let candidate = match (report.cause, &report.release) {
            (Cause::Drop, _) => uploads.iter().try_fold(expected.clone(), apply).flatten(),
            (_, Some(release)) => Some(Intent::of_release(world, release)?),
            (_, None) => None,
        };
        if report.state == State::Succeeded {
            ensure!(candidate.is_some() || report.cause == Cause::Destroy, "{id} took rubbish");
            expected = candidate;
        } else if report.state == State::Superseded {
            ensure!(index + 1 < deployments.len(), "{id} was superseded by nothing");
        } else if !ledger.round.obstructed && !ledger.updates_failed {
            let sound = candidate.iter().chain(&expected).all(|intent| is_sound(world, intent));
            let may_fail = candidate.is_none() || !sound;
            ensure!(may_fail, "{id} was sound, but ended {}: {:?}", report.state, report.error);
        }
    }
    let (Some(expected), Some(live)) = (&expected, live) else {
        ensure!(expected.is_some() == live.is_some(), "a release was expected: {}", live.is_none());
        return Ok(());
    };
    ensure!(expected.definition.tree == live.definition.tree, "another template won");
    let (expected, live) = (expected.functions(world), live.functions(world));
    live.iter().try_for_each(|(id, live)| {
        live::same(&format!("the newest drop lost: {id}"), &live.behaviour, &expected[id].behaviour)
    })
}

/// `None` for a drop that must be refused.
fn apply(intent: Option<Intent>, upload: &&Upload) -> Option<Option<Intent>> {
    let Some(mut intent) = intent else {
        let Dropped::App(app) = upload.content else { return None };
        return Some(Some(Intent::new(App::definition(&app))));
    };
    match upload.content {
        Dropped::App(app) => intent.take_template(app.definition()),
        Dropped::Code(id, _) if intent.definition.resource(id).is_null() => return None,
        Dropped::Code(id, build) => drop(intent.pins.insert(id.to_owned(), build)),
        Dropped::Rubbish => return None,
    }
    Some(Some(intent))
}

/// Whether AWS, the probes and the alarm have nothing against it.
fn is_sound(world: &World, intent: &Intent) -> bool {
    let functions = intent.functions(world).into_values().map(|wanted| wanted.behaviour);
    let mut builds = functions.flat_map(|f| f.layers.into_iter().chain([f.build]));
    builds.all(|build| build.health == Health::Healthy)
        && intent.definition.resource("Queue")["Properties"]["QueueName"] != TAKEN_NAME
        && !intent.definition.text.contains(&"x".repeat(4096))
}
