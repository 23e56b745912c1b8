//! Housekeeping changes nothing.

use hotdrop_protocol::report::{Cause, DeploymentReport, History};

use super::{
    Ledger, Verdict, ensure, live,
    only_releases::{applied, is_released, is_released_value, served},
};
use crate::model::{
    World,
    cloudformation::data_identity,
    journal::{Applied, Loss, Served},
    lambda::Mover,
};

const SETTLE: &str = "hotdrop-settle";

fn is_a_settle(mover: &Mover) -> bool {
    matches!(mover, Mover::Stack(token) if token.starts_with(SETTLE))
}

/// Whether a rollback has moved this alias since the settle was executed. CloudFormation cannot
/// be kept from moving it then, and the deployer puts it back.
fn followed_a_rollback(world: &World, history: &History, served: &Served) -> bool {
    let mut executed = world.journal.executed.iter();
    let Some(settle) = executed.find(|it| served.mover == Mover::Stack(it.name.clone())) else {
        return false;
    };
    let moves = world.journal.served.iter().filter(|it| {
        (&it.function, &it.mover) == (&served.function, &Mover::Deployer)
            && (settle.at..=served.at).contains(&it.at)
    });
    let rollbacks = || history.deployments.iter().filter(|it| it.cause == Cause::Rollback);
    moves.into_iter().any(|moved| {
        rollbacks().any(|report| {
            let [start, end] = [report.started_at, report.finished_at.unwrap()].map(World::time_of);
            (start..=end).contains(&moved.at)
        })
    })
}

pub fn settles_changed_nothing(world: &World, history: &History, ledger: &Ledger) -> Verdict {
    let by_settles = served(world, ledger).filter(|(_, it)| is_a_settle(&it.mover));
    for (path, served) in by_settles.filter(|(_, it)| !followed_a_rollback(world, history, it)) {
        if let Some(before) =
            served.before.as_ref().filter(|it| is_released(ledger, served.at, path, it))
        {
            let what = format!("at {:?} a settle changed what is served: {path}", served.at);
            live::same(&what, &served.behaviour, before)?;
        }
    }
    for Applied { at, id, mover, before, value } in applied(world, ledger) {
        if let Some(before) = before.as_ref().filter(|it| is_released_value(ledger, *at, it)) {
            // A failed settle has rolled the resource back, and its repair was denied or has stalled.
            let last = applied(world, ledger).filter(|it| it.id == *id && it.at < *at).last();
            let is_put_right = (ledger.round.refused || ledger.round.faulty)
                && last.is_some_and(|it| it.mover == Mover::StackRollback);
            let is_kept = !is_a_settle(mover) || before == value || is_put_right;
            ensure!(is_kept, "at {at:?} a settle changed {id} from {before} to {value}");
        }
    }
    Ok(())
}

pub fn no_data_was_lost_unasked(world: &World, history: &History, ledger: &Ledger) -> Verdict {
    let losses = world.journal.losses.iter().filter(|loss| loss.target == ledger.target);
    for loss @ Loss { path, token, .. } in losses.filter(|it| it.token.starts_with("hotdrop-")) {
        ensure!(!token.starts_with(SETTLE), "the settle {token} deleted {path}, which holds data");
        // A deployment that is no longer in the history was judged when it still was.
        let mut reports = history.deployments.iter();
        let Some(report) = reports.find(|report| token.contains(report.deployment.as_str())) else {
            continue;
        };
        let allowed = report.cause == Cause::Destroy
            || was_approved(world, report, token)
            || (ledger.account.never_asks && was_asked_for(ledger, report, loss)?);
        ensure!(allowed, "{token} deleted {path}, which holds data, without approval");
    }
    Ok(())
}

/// The approval of a deployment does not cover the rollback that follows its failed probe.
fn was_approved(world: &World, report: &DeploymentReport, token: &str) -> bool {
    let executed = world.journal.executed.iter();
    let mut own = executed.filter(|it| it.name.contains(report.deployment.as_str())).rev();
    let Some(execution) = own.find(|execution| execution.name == token) else { return false };
    let since = own.next().map(|earlier| earlier.at).unwrap_or_default();
    let mut approvals = world.journal.approvals.iter();
    approvals.any(|(id, at)| *id == report.deployment && (since..=execution.at).contains(at))
}

/// Whether a person deployed a release that lacks the resource.
fn was_asked_for(ledger: &Ledger, report: &DeploymentReport, loss: &Loss) -> Verdict<bool> {
    let Some(id) = report.release.as_ref().filter(|_| report.cause != Cause::Repin) else {
        return Ok(false);
    };
    let release = ledger.releases.get(&ledger.target, id)?;
    let declared = release.resources.get(&loss.path);
    let identity = declared.and_then(|it| data_identity(&it.kind, &it.properties));
    Ok(identity.as_ref() != Some(&loss.identity))
}

pub fn versions_outlasted_their_callers(world: &World) -> Verdict {
    for (version, after) in &world.lambda.deleted_after {
        ensure!(after.as_secs() >= 600, "{version} was deleted {after:?} after it last served");
    }
    Ok(())
}
