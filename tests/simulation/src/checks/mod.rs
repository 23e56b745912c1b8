//! The promises, held against a world that has come to rest.

mod apps;
mod drops;
mod housekeeping;
mod intent;
mod ledger;
mod live;
mod only_releases;
mod record;
mod stack;
mod status;

use hotdrop_protocol::{
    Target,
    command::Command,
    release::{PinnedCode, Release},
    report::{Cause, DeploymentReport, Failure, History, State, Status},
};
use hotdrop_store::{Opened, Store, activity::Activity, state::TargetState};
use serde::de::DeserializeOwned;

pub use self::{
    apps::{builds_served, of_app},
    intent::{Intent, Wanted},
    ledger::{Account, Dropped, Ledger},
    live::{physical_ids, stack_name},
    status::a_stall_is_told,
};
use crate::{
    app::SECRET,
    calls::Link,
    driver::deployer,
    model::{DROP_BUCKET, STATE_BUCKET, World, cloudformation::template},
    output,
    run::Run,
    script::published_status,
};

/// Only the rest of a rollback can take this back, and a person may refuse that.
const REPLACEMENT: &str = "replaces the resource";
const LATE_UNDO: &str =
    "Undoing it failed too: Flag: the provider's `update` did not answer in time";

/// The error says which promise is broken.
pub type Verdict<T = ()> = Result<T, String>;

macro_rules! ensure {
    ($holds:expr, $($broken:tt)+) => {
        if !$holds {
            return Err(format!($($broken)+));
        }
    };
}
pub(crate) use ensure;

/// Checks the target that the run is about.
pub async fn all(run: &mut Run) -> Verdict {
    let (link, target) = (Link::new(&run.driver.hub, "check".into()), run.target());
    let state = nothing_is_under_way(&link, &target).await?;
    let status: Status = ask(&link, Command::Status { target: Some(target.clone()) }).await?;
    let mut history: History = ask(&link, Command::History { target: target.clone() }).await?;
    // The promises are about hotdrop's own deployments.
    history.deployments.retain(|report| report.cause != Cause::External);
    status::each_names_its_newest_drops_commit(&history)?;
    let answers = run.driver.take_answers(&target);
    let (world, ledger) = (&run.driver.hub.lock().world, &mut run.ledger);
    ledger.releases.catch_up(world, &target);

    let expected = Status { resources: None, definition: None, digest: None, ..status.clone() };
    let published = published_status(world, &target);
    ensure!(published == Some(expected), "the published status is {published:?}, not {status:?}");
    ensure!(status.blocked.is_none(), "it is still blocked: {:?}", status.blocked);
    every_deployment_has_ended(&history, ledger)?;
    no_secret_was_shown(world, ledger)?;
    stack::change_sets_are_tidy(world, ledger)?;
    housekeeping::no_data_was_lost_unasked(world, &history, ledger)?;
    status::recorded_commands_did_not_fail(&answers, &history, ledger)?;
    // Nobody can tell what a key held that the deployer could not read, and that has changed since.
    if !ledger.has_unseen_overwrite() {
        only_releases::went_live(world, &history, ledger)?;
        only_releases::were_read(world, ledger)?;
        housekeeping::settles_changed_nothing(world, &history, ledger)?;
        housekeeping::versions_outlasted_their_callers(world)?;
        status::success_meant_that_it_served(world, ledger)?;
    }
    // A release that was made while its artifacts could not be read has no code to put back.
    ledger.needs_a_person |= ledger.account.refused && drift_says(&status, "only by a deployment");
    ledger.needs_a_person |= ledger.kept_data && drift_says(&status, REPLACEMENT);
    // The families return only with the rest of a rollback.
    ledger.needs_a_person |= ledger.kept_data && !world.families.served.is_empty();
    ledger.needs_a_person |= ledger.has_unseen_overwrite();
    ledger.needs_a_person |= status.settle_error.as_ref().is_some_and(|error| {
        error.code.as_str() == "stack_stuck" && may_leave_the_stack_stuck(error, ledger)
    });
    if ledger.needs_a_person {
        (ledger.status, ledger.history) = (Some(status), Some(history));
        return Ok(());
    }
    drops::each_was_consumed_once_and_in_order(&history, ledger)?;

    let live = status.release.as_ref().map(|id| ledger.releases.get(&target, id)).transpose()?;
    drops::the_newest_won(world, &history, ledger, live.as_deref())?;
    match &live {
        Some(live) => {
            let runs = live::runs_exactly(world, &target, live);
            runs.map_err(|why| format!("of the live release, {why}"))?;
            if !ledger.kept_data || status.settle_error.is_none() {
                live::has_its_resources(world, &target, live)?;
            }
            ensure!(status.drifted.is_empty(), "drift is reported: {:?}", status.drifted);
            stack::tells_the_truth(world, &status, live, ledger)?;
            kept_releases_are_whole(world, &history, &state, ledger)?;
        }
        None => live::nothing_runs(world, &target)?,
    }
    ledger.close_round(world, status, history, live);
    Ok(())
}

fn drift_says(status: &Status, words: &str) -> bool {
    status.drifted.iter().filter_map(|it| it.note.as_ref()).any(|note| note.contains(words))
}

fn every_deployment_has_ended(history: &History, ledger: &mut Ledger) -> Verdict {
    for report in history.deployments.iter().rev() {
        let message = report.error.as_ref().map_or("", |error| &error.message);
        let kept_data = message.contains("The rest of the rollback was");
        ledger.kept_data |= kept_data;
        ledger.undo_timed_out |= ledger.round.faulty && message.contains(LATE_UNDO);
        let stuck = report.state == State::NeedsAttention && !kept_data;
        ledger.needs_a_person |= stuck;
        let ended = report.state.is_final() && (!stuck || may_need_attention(report, ledger));
        ensure!(ended, "{} is left {}: {:?}", report.deployment, report.state, report.error);
    }
    Ok(())
}

/// Whether something has barred the way back as well.
fn may_need_attention(report: &DeploymentReport, ledger: &Ledger) -> bool {
    let Some(error) = &report.error else { return false };

    ledger.round.refused
        || match error.code.as_str() {
            "probe_failed" => {
                ledger.account.updates_failed || may_leave_the_stack_stuck(error, ledger)
            }
            "restore_failed" if ledger.kept_data && error.message.contains(REPLACEMENT) => true,
            "rollback_failed" | "restore_failed" => {
                ledger.undo_timed_out || ledger.was_edited_during(report)
            }
            "stack_stuck" => may_leave_the_stack_stuck(error, ledger),
            _ => false,
        }
}

fn may_leave_the_stack_stuck(error: &Failure, ledger: &Ledger) -> bool {
    // A provider's request can be lost, and its `create` is sent at most once.
    let is_cut_short = ledger.round.faulty && error.message.contains("Flag (");
    is_cut_short || ledger.may_roll_back_to_an_overwrite(error)
}

async fn ask<T: DeserializeOwned>(link: &Link, command: Command) -> Verdict<T> {
    let answer = deployer(link)
        .execute(command, &Default::default(), std::time::Duration::from_secs(60))
        .await;
    let answer = answer.map_err(|failure| format!("a command that reads failed: {failure}"))?;
    output::show(answer.to_string());
    Ok(serde_json::from_value(answer).unwrap())
}

async fn nothing_is_under_way(link: &Link, target: &Target) -> Verdict<Box<TargetState>> {
    let store = Store::new(link.cloud(), STATE_BUCKET.into());
    let Ok(Opened::Free { state, abandoned: false, .. }) = store.open(target).await else {
        return Err("a lease is left".into());
    };
    ensure!(state.activity == Activity::Idle, "work is left: {:?}", state.activity);
    let (membership, rollout) = (&state.membership, &state.app.rollout);
    ensure!(membership.is_none(), "{target} is still held by {membership:?}");
    ensure!(rollout.is_none() && state.queued_rollback.is_none(), "a rollout is left: {rollout:?}");
    ensure!(state.record.garbage.is_empty(), "garbage is left: {:?}", state.record.garbage);
    Ok(state)
}

fn no_secret_was_shown(world: &World, ledger: &Ledger) -> Verdict {
    let written = world.s3.written[ledger.writes_checked..].iter();
    // Uploaders write under the targets' prefixes, and `kept/` holds copies of what they wrote.
    let theirs = ["stacks/", "functions/", "self/", "kept/"];
    let statuses = written.filter(|stored| stored.bucket == DROP_BUCKET);
    let statuses = statuses.filter(|it| !theirs.iter().any(|prefix| it.key.starts_with(prefix)));
    let statuses = statuses.map(|stored| stored.text().into_owned());
    match statuses.chain(output::take_shown()).find(|text| text.contains(SECRET)) {
        Some(text) => Err(format!("the secret is shown in: {text}")),
        None => Ok(()),
    }
}

fn kept_releases_are_whole(
    world: &World,
    history: &History,
    state: &TargetState,
    ledger: &Ledger,
) -> Verdict {
    for id in &history.releases {
        let stored = world.s3.find(&record::release_object(&ledger.target, id));
        let release: Release = record::decode(stored.ok_or(format!("kept release {id} is gone"))?);
        let pinned = release.pins.values().filter_map(|pin| match &pin.code {
            PinnedCode::Object(artifact) => Some(artifact),
            PinnedCode::Image(_) => None,
        });
        let saved = state.record.saved_code.iter().filter(|saved| saved.release == *id);
        let named = release.inputs.objects.values().flatten();
        for artifact in named.chain(pinned).chain(saved.map(|saved| &saved.artifact)) {
            let object = &artifact.object;
            let exists = world.s3.find(object).is_some() || ledger.user_deleted(object);
            ensure!(exists, "{object} is gone, which kept release {id} needs");
        }
    }
    let stack = live::stack_of(world, &ledger.target);
    for (_, resource) in stack.iter().flat_map(|stack| world.cloudformation.resources_of(stack)) {
        if let Some(object) = template::named_object(&resource.properties) {
            let exists = world.s3.find(&object).is_some() || ledger.user_deleted(&object);
            ensure!(exists, "{object} is gone, which the stack's template names");
        }
    }
    Ok(())
}
