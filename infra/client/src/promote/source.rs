//! Reads the live build of a target, or those of an app's members.

use std::time::Duration;

use futures::{StreamExt, TryStreamExt, stream};
use hotdrop_protocol::{
    ErrorCode, Target,
    build::Build,
    command::Command,
    policy::Period,
    report::{State, Status},
};

use crate::{Client, Error, Result, ask, drift};

const PARALLEL_MEMBERS: usize = 4;

/// With `soak`, it checks for drift first, so that the result does not rest on an old check.
pub async fn read(
    client: &Client,
    source: &Target,
    soak: Option<Duration>,
) -> Result<(Status, Vec<Build>)> {
    let status: Status = ask(client, &Command::Status { target: Some(source.clone()) }).await?;
    let refuse = |code, why: &str| Err(Error::new(code, format!("{source} {why}")).about(source));
    let last_begun =
        status.recent.iter().find(|it| it.state.is_final() && it.state != State::Rejected);
    if status.release.is_none() || (source.is_app() && status.members.is_empty()) {
        return refuse(ErrorCode::UnknownRelease, "has no live release to promote");
    }
    if last_begun.is_some_and(|report| report.state == State::NeedsAttention) {
        return refuse(
            ErrorCode::NotPortable,
            "needs attention, and may be running a mix of releases; fix that first",
        );
    }
    let live: Vec<_> = match source.is_app() {
        true => status.members.iter().map(|member| (&member.target, &member.release)).collect(),
        false => vec![(source, &status.release)],
    };
    let reads = live.iter().map(async |(target, _)| {
        if soak.is_some() {
            check_drift(client, target).await?;
        }
        let build = ask(client, &Command::Build { target: (*target).clone() }).await?;
        soak.map_or(Ok(()), |soak| check_soak(&build, soak)).map(|()| build)
    });
    let builds: Vec<Build> = stream::iter(reads).buffered(PARALLEL_MEMBERS).try_collect().await?;
    if builds
        .iter()
        .zip(&live)
        .any(|(build, (_, release))| Some(&build.release) != release.as_ref())
    {
        return refuse(
            ErrorCode::Busy,
            "has changed while its build was read; run the command again",
        );
    }
    Ok((status, builds))
}

async fn check_drift(client: &Client, target: &Target) -> Result<()> {
    let found = drift::check(client, target, false).await?;
    let (message, hint) = match (found.drifted.first(), found.incomplete) {
        (Some(first), _) => (
            format!("{target} has drift in {}", first.logical_id),
            format!("`hotdrop drift {target}` shows it; the soak begins once that is gone"),
        ),
        (None, Some(why)) => (
            format!("not all of {target} could be checked for drift: {why}"),
            "fix that, or leave out `--require-soak`".to_owned(),
        ),
        (None, None) => return Ok(()),
    };
    Err(Error::new(ErrorCode::NotSoaked, message).with_hint(hint))
}

fn check_soak(Build { target, sound_since, read_at, .. }: &Build, soak: Duration) -> Result<()> {
    let words = |time| String::from(Period(time));
    let Some(since) = sound_since else {
        let message = format!(
            "the policy of {target} is `drift: ignore`, so `--require-soak` cannot tell whether it has been free of drift"
        );
        return Err(
            Error::new(ErrorCode::NotSoaked, message).with_hint("set `drift: report` for it")
        );
    };
    let soaked =
        Duration::from_secs(read_at.duration_since(*since).as_secs().try_into().unwrap_or(0));
    if soaked >= soak {
        return Ok(());
    }
    let (has, needs) = (words(soaked), words(soak));
    let message = format!(
        "the build of {target} has been live and free of drift for {has}, but `--require-soak` asks for {needs}"
    );
    Err(Error::new(ErrorCode::NotSoaked, message))
}
