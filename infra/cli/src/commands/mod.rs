//! Each command answers whether it succeeded. An error is for one that has no document to show.

mod act;
mod config;
mod doctor;
mod drift;
mod function;
mod handlers;
mod install;
mod own_project;
mod own_stack;
mod plan;
mod project;
mod push;
mod read;
mod uninstall;
mod uploader_policy;

use std::path::Path;

use clap::CommandFactory;
use hotdrop_protocol::{ErrorCode, command::Command as Request, release::TemplateFile};

use crate::{
    args::{Arguments, Command, Config, Global},
    connection::Connection,
    error::{Error, Result},
    follow::Follower,
    output::Output,
};

pub async fn run(command: Command, global: &Global, output: &Output) -> Result<bool> {
    let command = match command {
        Command::Install(options) => return install::install(&options, global, output).await,
        Command::Uninstall { delete_state, yes } => {
            return uninstall::uninstall(delete_state, yes, global, output).await;
        }
        Command::Runtimes => return read::runtimes(global, output).await,
        Command::Diff(files) => return plan::diff(&files, output),
        Command::Config(Config::Schema { file }) => return config::schema(file, output),
        Command::Config(Config::Apply { file }) => {
            return config::apply(&file, global, output).await;
        }
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "hotdrop", &mut script);
            let script = String::from_utf8_lossy(&script);
            if output.json {
                output.document(&serde_json::json!({"shell": shell.to_string(), "script": script}));
            } else {
                output.text(&script);
            }
            return Ok(true);
        }
        needs_deployer => needs_deployer,
    };
    let connection = &Connection::open(global).await?;
    let follower = &Follower { connection, output, timeout: global.timeout };
    match command {
        Command::Push { project, no_wait } => push::push(follower, &project, no_wait).await,
        Command::Plan(project) => plan::plan(connection, &project, output).await,
        Command::Status { target } => read::status(connection, target, output).await,
        Command::History { target } => read::history(connection, target, output).await,
        Command::Outputs { target, require, fallback, format } => {
            read::outputs(
                connection,
                &Request::Outputs { target, require, fallback },
                format,
                output,
            )
            .await
        }
        Command::Import { target, tag, code_only } => {
            act::import(connection, target, tag, code_only, output).await
        }
        Command::Doctor => doctor::doctor(connection, output).await,
        Command::UploaderPolicy { target, code_only } => {
            uploader_policy::print(connection, &target, code_only, output)
        }
        Command::Settle { target } => act::settle(follower, target).await,
        Command::Rollback { target, to } => {
            act::deploy(follower, &Request::Rollback { target, to }).await
        }
        Command::Unpin { target, id } => {
            act::deploy(follower, &Request::Unpin { target, id }).await
        }
        Command::Approve { target, deployment } => {
            act::deploy(follower, &Request::Approve { target, deployment }).await
        }
        Command::Destroy { target, yes } => {
            act::deploy(follower, &Request::Destroy { target, yes }).await
        }
        Command::Cancel { target } => act::stop(follower, &Request::Cancel { target }).await,
        Command::Reject { target, deployment } => {
            act::stop(follower, &Request::Reject { target, deployment }).await
        }
        Command::Drift { target, repair } => drift::drift(connection, target, repair, output).await,
        Command::Config(Config::Show { target }) => config::show(connection, target, output).await,
        Command::Install(_)
        | Command::Uninstall { .. }
        | Command::Runtimes
        | Command::Diff(_)
        | Command::Config(_)
        | Command::Completions { .. } => {
            unreachable!("these need no deployer, and have returned")
        }
    }
}

/// A file as clean text, however it was saved.
fn read_text(path: &Path, code: ErrorCode) -> Result<TemplateFile> {
    let bytes = hotdrop_bundle::read_bytes(path).map_err(|error| Error::unreadable(path, error))?;
    let name = path.display().to_string();
    let text = hotdrop_template::decode(&bytes)
        .map_err(|error| Error::new(code, format!("{name}: {error}")))?;
    Ok(TemplateFile { name, text: text.into() })
}
