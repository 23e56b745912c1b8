//! The commands that only read.

use std::sync::Arc;

use hotdrop_client::{Client, Error, Result, ask};
use hotdrop_protocol::{
    Target,
    command::Command,
    report::{History, Outputs, Status, Statuses},
};
use hotdrop_runtimes::Catalogue;
use serde_json::{Value, json};

use super::{Outcome, connect};
use crate::{
    args::{Global, OutputsFormat},
    output::{Output, error_field},
    render::{self, Screen, row},
};

/// Fails only if the one target that was asked for has a state that cannot be read.
pub async fn status(
    client: &Client,
    target: Option<Target>,
    lists_all: bool,
    output: &Output,
) -> Result<Outcome> {
    let screen = Screen::of_stdout().filter(|_| !lists_all);
    if target.is_none() {
        let all: Statuses = ask(client, &Command::Status { target }).await?;
        output.result(&all, |paint| {
            render::statuses(&[&all.apps[..], &all.targets].concat(), screen, paint)
        });
        return Ok(Outcome::Success);
    }
    let status: Status = ask(client, &Command::Status { target }).await?;
    let Some(error) = Error::of_unreadable_state(&status) else {
        output.result(&status, |paint| render::status(&status, screen, paint));
        return Ok(Outcome::Success);
    };
    let mut document = json!(status);
    document["error"] = error_field(&error);
    output.result(&document, |paint| render::status(&status, screen, paint));
    output.complain(&error.failure.message, &error.hint());
    Ok(Outcome::Failure)
}

pub async fn history(client: &Client, target: Target, output: &Output) -> Result<Outcome> {
    let history: History = ask(client, &Command::History { target }).await?;
    output.result(&history, |paint| render::history(&history, paint));
    Ok(Outcome::Success)
}

pub async fn outputs(
    client: &Client,
    command: &Command,
    format: OutputsFormat,
    output: &Output,
) -> Result<Outcome> {
    let found: Outputs = ask(client, command).await?;
    match format {
        OutputsFormat::Env if !output.json => output.text(&render::env_lines(&found.outputs)),
        OutputsFormat::Json | OutputsFormat::Env => output.document(&found),
        OutputsFormat::Table => output.result(&found, |paint| {
            let mut rows = vec![row([&"OUTPUT", &"VALUE"])];
            rows.extend(found.outputs.iter().map(|(key, value)| row([key, value])));
            render::table(&rows, paint)
        }),
    }
    Ok(Outcome::Success)
}

/// With the policy's additions where a deployer can be reached, and else the built-in catalogue.
pub async fn runtimes(global: &Global, output: &Arc<Output>) -> Result<Outcome> {
    let document: Value = match connect(global, output).await {
        Ok(client) => ask(&client, &Command::Runtimes {}).await?,
        Err(error) => {
            output.warn(&format!("{error}; these are the built-in runtimes"));
            let today = jiff::Timestamp::now().to_zoned_datetime(jiff::tz::TimeZone::UTC).date();
            json!({"runtimes": Catalogue::built_in().listing(today)})
        }
    };
    output.result(&document, |paint| {
        let mut rows = vec![row([&"RUNTIME", &"LANGUAGE", &"DEPENDENCIES", &"DEPRECATION", &""])];
        rows.extend(document["runtimes"].as_array().into_iter().flatten().map(|runtime| {
            let text = |field: &str| runtime[field].as_str().unwrap_or("-");
            let note = if runtime["deprecated"] == true { "deprecated" } else { "" };
            row([
                &text("name"),
                &text("id"),
                &text("dependency_file"),
                &text("deprecation_date"),
                &note,
            ])
        }));
        render::table(&rows, paint)
    });
    Ok(Outcome::Success)
}
