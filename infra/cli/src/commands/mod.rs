//! Each command calls the client, and prints what it returns.
//!
//! A command returns an error only if it has no document to show.

mod access;
mod act;
mod config;
mod deployer_stack;
mod doctor;
mod drift;
mod ending;
mod handlers;
mod install;
mod leave;
mod logs;
mod plan;
mod project;
mod promote;
mod purge;
mod push;
mod read;
mod selftest;
mod uninstall;
mod watch;

use std::sync::Arc;

use clap::CommandFactory;
use hotdrop_client::{Client, Error, Result};
use hotdrop_protocol::command::Command as Request;

use crate::{
    args::{Arguments, Command, Config, Global, Push},
    output::Output,
};

/// How a command has ended, once it has printed its result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Success,
    Failure,
    /// For `plan --exit-code`.
    WouldChange,
    /// By Ctrl-C, after which it has cleaned up.
    Interrupted,
}

impl Outcome {
    fn success_if(has_succeeded: bool) -> Self {
        if has_succeeded { Self::Success } else { Self::Failure }
    }
}

async fn connect(global: &Global, output: &Arc<Output>) -> Result<Client> {
    Client::connect(&global.settings(), output.clone()).await
}

pub async fn run(command: Command, global: &Global, output: &Arc<Output>) -> Result<Outcome> {
    let command = match command {
        Command::Install(options) => return install::install(&options, global, output).await,
        Command::Uninstall { delete_state, force, yes } => {
            return uninstall::uninstall(delete_state, force, yes, global, output).await;
        }
        // A project may name its own regions and profile, so these three find their deployers later.
        Command::Push(Push { project, no_wait, meta }) => {
            let app = project.app.clone();
            return push::push(&project.into(), app, &meta, no_wait, global, output).await;
        }
        Command::Watch(options) => return watch::watch(options, global, output).await,
        Command::Plan { project, format, exit_code } => {
            let app = project.app.clone();
            return plan::plan(&project.into(), app, format, exit_code, global, output).await;
        }
        Command::Promote(options) => return promote::promote(options, global, output).await,
        Command::Logs(options) => return logs::logs(&options, global, output).await,
        Command::Selftest(options) => return selftest::selftest(&options, global, output).await,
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
            return Ok(Outcome::Success);
        }
        needs_deployer => needs_deployer,
    };
    let client = &connect(global, output).await?;
    match command {
        Command::Status { target, all } => read::status(client, target, all, output).await,
        Command::History { target } => read::history(client, target, output).await,
        Command::Outputs { target, require, fallback, format } => {
            read::outputs(client, &Request::Outputs { target, require, fallback }, format, output)
                .await
        }
        Command::Import { target, tag, code_only } => {
            act::import(client, target, tag, code_only, output).await
        }
        Command::Doctor => doctor::doctor(client, output).await,
        Command::UploaderPolicy { target, code_only } => {
            access::uploader(client, &target, code_only, output).await
        }
        Command::Access { target, role } => access::print(client, &target, role, output).await,
        Command::Freeze { target, reason } => {
            act::freeze(client, &Request::Freeze { target, reason }, output).await
        }
        Command::Unfreeze { target } => {
            act::freeze(client, &Request::Unfreeze { target }, output).await
        }
        Command::Forget { target } => leave::forget(client, &target, output).await,
        Command::Settle { target } => act::settle(client, &target, output).await,
        Command::Rollback { target, to, dry_run: true } => {
            plan::rollback(client, &Request::Rollback { target, to, dry_run: true }, output).await
        }
        Command::Rollback { target, to, dry_run } => {
            act::deploy(client, &Request::Rollback { target, to, dry_run }, output).await
        }
        Command::Unpin { target, id } => {
            act::deploy(client, &Request::Unpin { target, id }, output).await
        }
        Command::Approve { target, deployment, plan } => {
            act::deploy(client, &Request::Approve { target, deployment, plan }, output).await
        }
        Command::Destroy { target, yes } => {
            act::deploy(client, &Request::Destroy { target, yes }, output).await
        }
        Command::Cancel { target } => act::stop(client, &Request::Cancel { target }, output).await,
        Command::Reject { target, deployment } => {
            act::stop(client, &Request::Reject { target, deployment }, output).await
        }
        Command::Drift { target, repair } => drift::drift(client, target, repair, output).await,
        Command::Config(Config::Show { target }) => config::show(client, target, output).await,
        Command::Install(_)
        | Command::Uninstall { .. }
        | Command::Push(_)
        | Command::Watch(_)
        | Command::Plan { .. }
        | Command::Promote(_)
        | Command::Logs(_)
        | Command::Selftest(_)
        | Command::Runtimes
        | Command::Diff(_)
        | Command::Config(_)
        | Command::Completions { .. } => {
            unreachable!("these need no connection from here, and have returned")
        }
    }
}

fn engine_error(error: impl Into<hotdrop_engine::Error>) -> Error {
    let error = error.into();
    Error::new(error.code(), error.to_string())
}
