//! Checks an installation from the outside.

use hotdrop_aws::classify;
use hotdrop_client::{Client, Result, ask};
use hotdrop_protocol::{
    Target,
    command::Command,
    report::{State, Statuses},
};
use hotdrop_waiters::stack::StackCondition;
use serde::Serialize;
use serde_json::json;

use super::{
    Outcome,
    handlers::{self, Expected},
};
use crate::output::{Output, Tone, plain};

const REINSTALL: &str = "run `hotdrop install`";

#[derive(Serialize)]
struct Check {
    check: &'static str,
    /// What is wrong, and how to fix it.
    problem: Option<String>,
}

pub async fn doctor(client: &Client, output: &Output) -> Result<Outcome> {
    let Client { aws, stack, .. } = client;
    let stuck = !StackCondition::of(&stack.status).is_usable();
    let answer = ask::<Statuses>(client, &Command::Status { target: None }).await;
    let targets: Vec<_> =
        answer.iter().flat_map(|all| all.targets.iter().chain(&all.apps)).collect();
    let needy = targets.iter().filter(|status| {
        status.state == Some(State::NeedsAttention) || status.settle_error.is_some()
    });
    let needy: Vec<_> = needy.map(|status| status.target.to_string()).collect();
    let blocks = targets.iter().filter_map(|status| {
        Some(format!("{}: {}", status.target, status.blocked.as_ref()?.cause))
    });
    let blocks: Vec<_> = blocks.collect();
    // A build that the deployer has given itself reaches the stack's record only with the settle.
    let is_ahead =
        targets.iter().any(|status| status.target == Target::Deployer && !status.settled);
    let expected = if is_ahead { Expected::Alike } else { Expected::AsRecorded };
    let checks = [
        (
            "the deployer's stack is at rest",
            stuck.then(|| format!("it is {}; wait, or {REINSTALL}", stack.status)),
        ),
        (
            "every handler runs the installed build",
            handlers::altered(aws, stack, expected)
                .await?
                .map(|name| format!("{name} does not; {REINSTALL}")),
        ),
        (
            "the deployer answers, and reads its state",
            answer.as_ref().err().map(|error| format!("{error}; {REINSTALL}")),
        ),
        ("uploads reach the deployer", notification_problem(client).await?),
        ("no event has been given up", failed_events(client).await?),
        (
            "no target needs a person",
            (!needy.is_empty()).then(|| format!("see `hotdrop status` of {}", needy.join(", "))),
        ),
        ("no target is blocked", (!blocks.is_empty()).then(|| blocks.join("; "))),
    ]
    .map(|(check, problem)| Check { check, problem });
    let healthy = checks.iter().all(|check| check.problem.is_none());
    output.result(&json!({"healthy": healthy, "checks": checks}), |paint| {
        let line = |Check { check, problem }: &Check| match problem {
            None => format!("{}  {check}\n", paint.tone(Tone::Good, "ok  ")),
            Some(problem) => {
                format!("{}  {check}: {}\n", paint.tone(Tone::Bad, "FAIL"), plain(problem))
            }
        };
        checks.iter().map(line).collect()
    });
    Ok(Outcome::success_if(healthy))
}

async fn notification_problem(client: &Client) -> Result<Option<String>> {
    let request =
        client.aws.s3().get_bucket_notification_configuration().bucket(&client.drop_bucket);
    let found = request
        .send()
        .await
        .map_err(|error| classify("GetBucketNotificationConfiguration", &error))?;
    let problem = "the drop bucket's notification is gone, so drops wait for the schedule; uninstall, and install again";
    Ok(found.lambda_function_configurations().is_empty().then(|| problem.to_owned()))
}

async fn failed_events(client: &Client) -> Result<Option<String>> {
    let Some(queue) = client.stack.outputs.get("FailureQueue") else { return Ok(None) };
    let request = client
        .aws
        .sqs()
        .get_queue_attributes()
        .queue_url(queue)
        .attribute_names("ApproximateNumberOfMessages".into());
    let found = request.send().await.map_err(|error| classify("GetQueueAttributes", &error))?;
    let count =
        found.attributes.into_iter().flatten().map(|(_, count)| count).find(|count| count != "0");
    Ok(count.map(|count| {
        format!("the failure queue {queue} holds {count}; read its messages, then purge it")
    }))
}
