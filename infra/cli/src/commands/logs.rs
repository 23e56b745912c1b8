//! Prints the logs of a target's functions, and follows them.

use std::{sync::Arc, time::Instant};

use hotdrop_client::{
    Result,
    logs::{Line, Logs},
};
use jiff::Timestamp;
use serde_json::json;

use super::{Outcome, connect};
use crate::{
    args::{self, Global},
    output::{Output, Paint, Tone, plain},
};

pub async fn logs(options: &args::Logs, global: &Global, output: &Arc<Output>) -> Result<Outcome> {
    tokio::select! {
        outcome = print(options, global, output) => outcome,
        _ = tokio::signal::ctrl_c() => Ok(Outcome::Interrupted),
    }
}

async fn print(options: &args::Logs, global: &Global, output: &Arc<Output>) -> Result<Outcome> {
    let args::Logs { target, id, since, follow } = options;
    let (start, from) = (Instant::now(), Timestamp::now() - since.0);
    let mut logs = Logs::open(&connect(global, output).await?, target, id.as_deref(), from).await?;
    let mut lines = logs.read_new().await?;
    if output.json && !follow {
        output.document(&json!({"target": target, "events": lines}));
        return Ok(Outcome::Success);
    }
    if lines.is_empty() {
        output.note(&format!("No lines in the last {}.", String::from(*since)));
    }
    let width = logs.functions().map(|function| function.logical_id.len()).max().unwrap_or(0);
    loop {
        let text = |line: &Line| match output.json {
            true => json!(line).to_string(),
            false => render(line, "%m-%d %H:%M:%SZ", width, output.stdout),
        };
        let has_reader = lines.iter().all(|line| output.line(&text(line)));
        let is_over = global.timeout.is_some_and(|timeout| start.elapsed() >= timeout.0);
        if !follow || !has_reader || is_over {
            return Ok(Outcome::Success);
        }
        tokio::time::sleep(Logs::pause_for([&logs])).await;
        lines = logs.read_new().await?;
    }
}

/// Every line of a message gets the time and the function, so that none can pose as another's.
pub(super) fn render(line: &Line, time: &str, width: usize, paint: Paint) -> String {
    let time = paint.tone(Tone::Faint, line.timestamp.strftime(time));
    let name = paint.tone(Tone::Strong, format!("{:width$}", plain(&line.logical_id)));
    let parts = line.message.split(['\n', '\r']).filter(|part| !part.is_empty());
    let parts = parts.map(|part| format!("{time} {name} {}", plain(&part.replace('\t', " "))));
    parts.collect::<Vec<_>>().join("\n")
}
