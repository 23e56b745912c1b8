//! Sets and reads the policy, and prints schemas.

use std::{path::Path, sync::Arc};

use hotdrop_client::{Client, Error, Result, ask, project::read_text};
use hotdrop_protocol::{
    ErrorCode, Target,
    command::{Command, Document},
    policy::PolicyFile,
    release::ReleaseFile,
};
use serde_json::Value;

use super::{Outcome, connect};
use crate::{
    args::{Global, SchemaOf},
    output::Output,
};

pub async fn apply(path: &Path, global: &Global, output: &Arc<Output>) -> Result<Outcome> {
    let file = read_text(path, ErrorCode::InvalidPolicy)?;
    // The deployer checks it too, but cannot name the file.
    hotdrop_template::from_bytes::<PolicyFile>(file.text.expose().as_bytes())
        .map_err(|error| Error::new(ErrorCode::InvalidPolicy, format!("{}: {error}", file.name)))?;
    let policy = Document(file.text.expose().into());
    let client = connect(global, output).await?;
    let applied: Value = ask(&client, &Command::ConfigApply { policy }).await?;
    output.result(&applied, |_| "The policy is in force.".to_owned());
    Ok(Outcome::Success)
}

/// Always JSON, which `config apply` takes back.
pub async fn show(client: &Client, target: Option<Target>, output: &Output) -> Result<Outcome> {
    output.document(&ask::<Value>(client, &Command::ConfigShow { target }).await?);
    Ok(Outcome::Success)
}

pub fn schema(file: SchemaOf, output: &Output) -> Result<Outcome> {
    output.document(&match file {
        SchemaOf::Policy => schemars::schema_for!(PolicyFile),
        SchemaOf::Function => schemars::schema_for!(hotdrop_definition::Definition),
        SchemaOf::App => schemars::schema_for!(hotdrop_protocol::app::AppFile),
        SchemaOf::Release => schemars::schema_for!(ReleaseFile),
    });
    Ok(Outcome::Success)
}
