//! The commands that only read.

use hotdrop_protocol::{
    Target,
    command::Command,
    report::{History, Outputs, Status, Statuses},
};

use crate::{
    args::OutputsFormat,
    connection::Connection,
    error::Result,
    output::Output,
    render::{self, row},
};

pub async fn status(
    connection: &Connection,
    target: Option<Target>,
    output: &Output,
) -> Result<bool> {
    if target.is_some() {
        let status: Status = connection.ask(&Command::Status { target }).await?;
        output.result(&status, |paint| render::status(&status, paint));
    } else {
        let all: Statuses = connection.ask(&Command::Status { target }).await?;
        output.result(&all, |paint| render::statuses(&all.targets, paint));
    }
    Ok(true)
}

pub async fn history(connection: &Connection, target: Target, output: &Output) -> Result<bool> {
    let history: History = connection.ask(&Command::History { target }).await?;
    output.result(&history, |paint| render::history(&history, paint));
    Ok(true)
}

pub async fn outputs(
    connection: &Connection,
    command: &Command,
    format: OutputsFormat,
    output: &Output,
) -> Result<bool> {
    let found: Outputs = connection.ask(command).await?;
    match format {
        OutputsFormat::Json => output.document(&found),
        OutputsFormat::Env => output.result(&found, |_| render::env_lines(&found.outputs)),
        OutputsFormat::Table => output.result(&found, |paint| {
            let mut rows = vec![row([&"OUTPUT", &"VALUE"])];
            rows.extend(found.outputs.iter().map(|(key, value)| row([key, value])));
            render::table(&rows, paint)
        }),
    }
    Ok(true)
}
