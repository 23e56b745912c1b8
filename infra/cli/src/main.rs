//! The `hotdrop` command.

mod args;
mod commands;
mod output;
mod progress;
#[cfg(test)]
mod reference;
mod render;
mod suggestion;
mod wrap;

use std::{process::ExitCode, sync::Arc, time::Duration};

use clap::Parser;
use hotdrop_client::Error;
use hotdrop_protocol::ErrorCode;

use crate::{
    args::{Arguments, Command},
    commands::Outcome,
    output::Output,
};

/// What a shell reports for a program that Ctrl-C has ended.
const INTERRUPTED: u8 = 130;

/// Ends the process on Ctrl-C even while `main` cannot look, as when it zips a large folder.
async fn insist_on_ctrl_c(output: Arc<Output>) {
    if tokio::signal::ctrl_c().await.is_ok() {
        // Where `main` can end by itself, it also removes its temporary files.
        tokio::time::sleep(Duration::from_millis(500)).await;
        output.interrupted();
        std::process::exit(INTERRUPTED.into());
    }
}

#[tokio::main(worker_threads = 1)]
async fn main() -> ExitCode {
    let parsed = Arguments::try_parse().map_err(suggestion::correct);
    let Arguments { global, command } = match parsed {
        Ok(arguments) => arguments,
        Err(error)
            if error.use_stderr() && std::env::args_os().any(|argument| argument == "--json") =>
        {
            Output::new(true)
                .error(&Error::new(ErrorCode::Usage, error.render().to_string().trim_end()));
            return ExitCode::from(2);
        }
        Err(error) => error.exit(),
    };
    let mut output = Output::new(global.json);
    output.is_stream = matches!(command, Command::Watch(_));
    let output = Arc::new(output);
    // The self-test has to clean up after Ctrl-C, and for `logs` it is no error, so both listen by themselves.
    let stops_at_once = !matches!(command, Command::Selftest(_) | Command::Logs(_));
    if stops_at_once {
        tokio::spawn(insist_on_ctrl_c(Arc::clone(&output)));
    }
    let outcome = tokio::select! {
        outcome = commands::run(command, &global, &output) => outcome,
        _ = tokio::signal::ctrl_c(), if stops_at_once => {
            output.interrupted();
            return ExitCode::from(INTERRUPTED);
        }
    };
    match outcome {
        Ok(Outcome::Success) => ExitCode::SUCCESS,
        Ok(Outcome::Failure) => ExitCode::FAILURE,
        Ok(Outcome::WouldChange) => ExitCode::from(3),
        Ok(Outcome::Interrupted) => ExitCode::from(INTERRUPTED),
        Err(error) => {
            output.error(&error);
            ExitCode::FAILURE
        }
    }
}

/// With the system's allocator, half of the time of a `diff` goes to allocating.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;
