//! The promises, held against a world that has come to rest.

mod drops;
mod intent;
mod ledger;
mod live;
mod stack;

use hotdrop_protocol::{
    command::Command,
    release::{PinnedCode, Release},
    report::{History, State, Status},
};
use hotdrop_store::{Opened, Store, state::TargetState};
use serde::de::DeserializeOwned;

pub use self::{
    intent::Intent,
    ledger::{Dropped, Ledger},
};
use crate::{
    app::{SECRET, STACK},
    calls::Link,
    driver::{deployer, target},
    model::{DROP_BUCKET, STATE_BUCKET, World},
    output,
    run::Run,
    script::published_status,
};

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

pub async fn all(run: &mut Run) -> Verdict {
    let link = Link::new(&run.driver.hub, "check".into());
    let state = nothing_is_under_way(&link).await?;
    let status: Status = ask(&link, Command::Status { target: Some(target()) }).await?;
    let history: History = ask(&link, Command::History { target: target() }).await?;
    let (world, ledger) = (&run.driver.hub.lock().world, &mut run.ledger);

    let expected = Status { resources: None, ..status.clone() };
    let published = published_status(world);
    ensure!(published == Some(expected), "the published status is {published:?}, not {status:?}");
    for report in &history.deployments {
        let message = report.error.as_ref().map_or("", |error| &error.message);
        let kept_data = message.contains("The rest of the rollback was");
        ledger.kept_data |= kept_data;
        let stuck = report.state == State::NeedsAttention && !kept_data;
        // The update that was made to fail may be the one that goes back after a failed probe.
        let excused = ledger.updates_failed
            && report.error.as_ref().is_some_and(|error| error.code.as_str() == "probe_failed");
        ledger.needs_a_person |= stuck;
        let ended = report.state.is_final() && (!stuck || excused);
        ensure!(ended, "{} is left {}: {:?}", report.deployment, report.state, report.error);
    }
    no_secret_was_shown(world, ledger)?;
    stack::change_sets_are_tidy(world)?;
    if ledger.needs_a_person {
        return Ok(());
    }
    live::aliases_served_only_releases(world, ledger)?;
    live::versions_outlasted_their_callers(world)?;
    drops::each_was_consumed_once_and_in_order(&history, ledger)?;

    let live = status.release.as_ref().map(|id| Intent::of_release(world, id)).transpose()?;
    drops::the_newest_won(world, &history, ledger, live.as_ref())?;
    match &live {
        Some(live) => {
            live::runs_exactly(world, live).map_err(|why| format!("of the live release, {why}"))?;
            if !ledger.kept_data || status.settle_error.is_none() {
                live::has_its_resources(world, live)?;
            }
            ensure!(status.drifted.is_empty(), "drift is reported: {:?}", status.drifted);
            stack::tells_the_truth(world, &status, ledger)?;
            kept_releases_are_whole(world, &history, &state, ledger)?;
        }
        None => ensure!(world.lambda.functions.is_empty(), "functions run, but no release is live"),
    }
    ledger.close_round(world, &status, &history, live);
    Ok(())
}

async fn ask<T: DeserializeOwned>(link: &Link, command: Command) -> Verdict<T> {
    let answer = deployer(link).execute(command, std::time::Duration::from_secs(60)).await;
    let answer = answer.map_err(|failure| format!("a command that reads failed: {failure}"))?;
    output::show(answer.to_string());
    Ok(serde_json::from_value(answer).unwrap())
}

async fn nothing_is_under_way(link: &Link) -> Verdict<Box<TargetState>> {
    let store = Store::new(link.cloud(), STATE_BUCKET.into());
    let Ok(Opened::Free { state, abandoned: false, .. }) = store.open(&target()).await else {
        return Err("a lease is left".into());
    };
    ensure!(state.operation.is_none(), "an operation is left: {:?}", state.operation);
    ensure!(state.repair.is_none(), "a repair is left: {:?}", state.repair);
    ensure!(state.spacing.is_none(), "a spacer is half made: {:?}", state.spacing);
    ensure!(state.garbage.is_empty(), "garbage is left: {:?}", state.garbage);
    Ok(state)
}

fn no_secret_was_shown(world: &World, ledger: &Ledger) -> Verdict {
    let written = world.s3.written[ledger.writes_checked..].iter();
    let statuses = written.filter(|stored| stored.bucket == DROP_BUCKET);
    let statuses = statuses.filter(|stored| !stored.key.starts_with("stacks/"));
    let statuses = statuses.map(|stored| String::from_utf8_lossy(&stored.body).into_owned());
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
        let stored = world.s3.find(&intent::release_object(id));
        let release: Release = intent::decode(stored.ok_or(format!("kept release {id} is gone"))?);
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
    for resource in world.cloudformation.find(STACK).iter().flat_map(|s| s.resources.values()) {
        if let Some(object) = intent::code_of(&resource.properties) {
            let exists = world.s3.find(&object).is_some() || ledger.user_deleted(&object);
            ensure!(exists, "{object} is gone, which the stack's template names");
        }
    }
    Ok(())
}
