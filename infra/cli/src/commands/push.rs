//! Uploads a project and follows its deployment.

use hotdrop_bundle::Bundle;
use hotdrop_client::{
    Client, Result,
    project::{self, Project},
    push::{self, Pushed, Until},
};
use hotdrop_protocol::report::State;
use serde_json::{Value, json};

use super::{
    Outcome,
    ending::{self, Awaited},
};
use crate::{output::Output, render};

pub async fn push(
    client: &Client,
    project: &Project,
    no_wait: bool,
    output: &Output,
) -> Result<Outcome> {
    output.activity("packaging".to_owned());
    let bundle = bundle(client, project, output)?;
    let until = if no_wait { Until::Dropped } else { Until::Deployed };
    let pushed = push::push(client, &bundle, until).await?;

    let mut whole = pushed.last().map_or_else(|| json!({}), document);
    if bundle.stacks.len() > 1 {
        whole["stacks"] = pushed.iter().map(document).collect();
    }
    output.result(&whole, |_| pushed.iter().map(line).collect::<Vec<_>>().join("\n"));
    match pushed.last() {
        Some(Pushed::Followed(followed)) if !followed.has_succeeded() => {
            ending::explain_failure(followed, Awaited::Drop, output);
            Ok(Outcome::Failure)
        }
        _ => Ok(Outcome::Success),
    }
}

/// Bundles the project, and prints its warnings.
pub fn bundle(client: &Client, project: &Project, output: &Output) -> Result<Bundle> {
    let bundle = project::bundle(client, project)?;
    bundle.warnings.iter().for_each(|warning| output.warn(warning));
    Ok(bundle)
}

fn document(pushed: &Pushed) -> Value {
    match pushed {
        Pushed::Dropped { target, drop } => {
            json!({"target": target, "drops": [drop], "state": State::Queued})
        }
        Pushed::Followed(followed) => ending::document(followed, Awaited::Drop),
    }
}

fn line(pushed: &Pushed) -> String {
    match pushed {
        Pushed::Dropped { target, .. } => format!("{target}: dropped"),
        Pushed::Followed(followed) => render::live(&followed.status),
    }
}
