//! Proves an installation against the account that it is in, under throwaway names.

mod assumptions;
mod clean_up;
mod preconditions;
mod report;
mod story;

use std::{sync::Arc, time::Duration};

use hotdrop_client::{Client, Error, Result, Settings};
use hotdrop_cloud::Cloud;
use hotdrop_conformance::{Fixtures, Lab, python_source};
use hotdrop_protocol::{ErrorCode, Target, selftest};
use tokio::signal::unix::{SignalKind, signal};

use self::{
    clean_up::clean_up,
    preconditions::{check_name_is_allowed, check_policy},
    report::Report,
    story::{Approver, Story},
};
use super::Outcome;
use crate::{
    args::{Global, Selftest},
    output::Output,
};

const LONGEST_DEPLOYMENT: Duration = Duration::from_secs(15 * 60);

/// With the rest of a name, it fits Lambda's 64 characters.
const LONGEST_PREFIX: usize = 28;

/// A request that Ctrl-C has cut short may still land for this long.
const REQUEST_IN_FLIGHT: Duration = Duration::from_secs(2);

/// One self-test. All that it makes has a name that starts with its own.
struct Trial {
    name: String,
    target: Target,
    settings: Settings,
    client: Client,
    /// With the caller's rights.
    cloud: Cloud,
    /// Empty fixtures, for a lab that makes no function.
    no_fixtures: Fixtures,
}

impl Trial {
    fn lab(&self, name: String) -> Lab<'_> {
        Lab { cloud: &self.cloud, fixtures: &self.no_fixtures, name }
    }
}

pub async fn selftest(options: &Selftest, global: &Global, output: &Output) -> Result<Outcome> {
    let (approver, approvals) = Approver::new();
    let trial = connect(options, global, Arc::new(approver)).await?;
    let mut report = Report::new(&trial, output);
    if options.clean_up.is_some() {
        report.left = clean_up(&trial, output).await;
        return Ok(report.print());
    }
    check_policy(&trial).await?;
    check_name_is_allowed(&trial)?;
    announce(&trial, options.yes, output).await?;

    let story = Story::new(&trial)?;
    let mut stop = Stop::listen()?;
    let tests = async {
        // The role comes first, so that a caller who lacks rights makes nothing that they cannot delete.
        report.begin("making a role");
        let fixtures = assumptions::make_fixtures(&trial).await?;
        story.tell(approvals, &mut report).await;
        assumptions::try_all(&trial, &fixtures, &mut report).await;
        Ok(())
    };
    tokio::select! {
        tested = tests => if let Err(cause) = tested {
            return Err(give_up(&trial, cause).await);
        },
        () = stop.asked() => {
            report.was_interrupted = true;
            output.step("stopped; cleaning up, which another Ctrl-C would cut short");
            tokio::time::sleep(REQUEST_IN_FLIGHT).await;
        }
    }
    tokio::select! {
        left = clean_up(&trial, output) => report.left = left,
        () = stop.asked() => {
            report.was_interrupted = true;
            report.left = vec!["the clean-up was cut short".to_owned()];
        }
    }
    Ok(report.print())
}

async fn give_up(trial: &Trial, cause: hotdrop_conformance::Error) -> Error {
    let stack = assumptions::role_stack(trial);
    let left = match trial.lab(stack.clone()).delete_stack().await {
        Ok(()) => String::new(),
        Err(_) => format!("; the stack {stack} may be left"),
    };
    Error::new(ErrorCode::AwsError, format!("the self-test cannot make its role: {cause}{left}"))
        .with_hint("run it with the credentials that ran `hotdrop install`")
}

async fn connect(options: &Selftest, global: &Global, approver: Arc<Approver>) -> Result<Trial> {
    let mut settings = global.settings();
    settings.timeout.get_or_insert(LONGEST_DEPLOYMENT);
    let cloud = settings.aws().await?.into_cloud();
    let prefix = options.prefix.as_ref().unwrap_or(&global.name);
    let name = options.clean_up.clone();
    let name = name.unwrap_or_else(|| selftest::name(prefix, &cloud.clock.unique_id()));
    let target = match format!("stacks/{name}").parse() {
        Ok(target) if selftest::is_name(&name) && prefix.len() <= LONGEST_PREFIX => target,
        _ if options.clean_up.is_some() => {
            return Err(Error::new(
                ErrorCode::Usage,
                format!("{name:?} is not the name of a self-test"),
            )
            .with_hint("give the name that it printed, with all twelve digits at its end"));
        }
        _ => {
            return Err(Error::new(
                ErrorCode::Usage,
                format!("{prefix:?} is not a valid prefix for a stack's name"),
            )
            .with_hint(format!(
                "use up to {LONGEST_PREFIX} letters, digits and hyphens, with a letter first"
            )));
        }
    };
    let client = Client::connect(&settings, approver).await?;
    let no_fixtures =
        Fixtures { role: String::new(), bucket: String::new(), source: python_source };
    Ok(Trial { name, target, settings, client, cloud, no_fixtures })
}

async fn announce(trial: &Trial, has_agreed: bool, output: &Output) -> Result<()> {
    let (name, region) = (&trial.name, trial.client.region());
    let count = assumptions::with_cases(trial).count();
    output.note(&format!(
        "The self-test makes these in {region}, and deletes them again:\n\
         - The stack {name}: a function with an alias, a role with no rights, and a queue.\n\
         - That stack's drops and state, in the deployer's two buckets.\n\
         - The stack {name}-role, with another such role.\n\
         - {count} small stacks and functions, {name}-1 to -{count}. They hold functions, queues, \
         a topic, a log group and a role that nobody can assume.\n\
         It changes nothing else. After Ctrl-C it cleans up first."
    ));
    if !has_agreed && output.is_attended() && !output.confirm("Go ahead?").await {
        return Err(Error::new(ErrorCode::NotConfirmed, "nothing was made")
            .with_hint("`--yes` skips the question"));
    }
    Ok(())
}

/// Ctrl-C, or the signal with which a CI job is cancelled.
struct Stop([tokio::signal::unix::Signal; 2]);

impl Stop {
    fn listen() -> Result<Self> {
        let listen = |kind| {
            signal(kind).map_err(|error| {
                Error::new(ErrorCode::Internal, format!("cannot listen for Ctrl-C: {error}"))
            })
        };
        Ok(Self([listen(SignalKind::interrupt())?, listen(SignalKind::terminate())?]))
    }

    async fn asked(&mut self) {
        let [interrupt, terminate] = &mut self.0;
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    }
}
