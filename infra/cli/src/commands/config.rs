use std::path::Path;

use hotdrop_protocol::{
    ErrorCode, Target,
    command::{Command, Document},
    policy::PolicyFile,
    release::ReleaseFile,
};
use serde_json::Value;

use super::read_text;
use crate::{
    args::{Global, SchemaOf},
    connection::Connection,
    error::{Error, Result},
    output::Output,
};

pub async fn apply(path: &Path, global: &Global, output: &Output) -> Result<bool> {
    let file = read_text(path, ErrorCode::InvalidPolicy)?;
    // The deployer checks it too, but cannot name the file.
    hotdrop_template::from_bytes::<PolicyFile>(file.text.expose().as_bytes())
        .map_err(|error| Error::new(ErrorCode::InvalidPolicy, format!("{}: {error}", file.name)))?;
    let policy = Document(file.text.expose().into());
    let applied: Value =
        Connection::open(global).await?.ask(&Command::ConfigApply { policy }).await?;
    output.result(&applied, |_| "The policy is in force.".to_owned());
    Ok(true)
}

/// Always JSON, which `config apply` takes back.
pub async fn show(
    connection: &Connection,
    target: Option<Target>,
    output: &Output,
) -> Result<bool> {
    output.document(&connection.ask::<Value>(&Command::ConfigShow { target }).await?);
    Ok(true)
}

pub fn schema(file: SchemaOf, output: &Output) -> Result<bool> {
    output.document(&match file {
        SchemaOf::Policy => schemars::schema_for!(PolicyFile),
        SchemaOf::Function => schemars::schema_for!(hotdrop_definition::Definition),
        SchemaOf::Release => schemars::schema_for!(ReleaseFile),
    });
    Ok(true)
}
