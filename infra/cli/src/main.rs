//! The `hotdrop` command.

mod args;
mod commands;
mod connection;
mod error;
mod follow;
mod output;
mod render;

use std::process::ExitCode;

use clap::Parser;

use crate::{args::Arguments, error::Error, output::Output};

/// What a shell reports for a program that Ctrl-C has ended.
const INTERRUPTED: u8 = 130;

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let Arguments { global, command } = match Arguments::try_parse() {
        Ok(arguments) => arguments,
        Err(error)
            if error.use_stderr() && std::env::args_os().any(|argument| argument == "--json") =>
        {
            Output::new(true).error(&Error::new("usage", error.render().to_string().trim_end()));
            return ExitCode::from(2);
        }
        Err(error) => error.exit(),
    };
    let output = Output::new(global.json);
    let outcome = tokio::select! {
        outcome = commands::run(command, &global, &output) => outcome,
        _ = tokio::signal::ctrl_c() => {
            output.error(&output.interruption());
            return ExitCode::from(INTERRUPTED);
        }
    };
    match outcome {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::FAILURE,
        Err(error) => {
            output.error(&error);
            ExitCode::FAILURE
        }
    }
}
