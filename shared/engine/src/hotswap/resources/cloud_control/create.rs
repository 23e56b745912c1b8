//! Makes a task definition's next revision, or a REST API's next Deployment. The undo deletes it.

use hotdrop_cloud::resources::Operation;
use hotdrop_plan::{Creation, ResourceUpdate, Wanted};
use hotdrop_protocol::{Secret, SecretMap};
use hotdrop_store::{
    divergence::Created,
    swap::{Output, ResourceStep},
};
use hotdrop_waiters::Verdict;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{
    json, read_existing,
    request::{Ending, Tracked, document},
};
use crate::{
    Result,
    context::{Reader, Writer},
    hotswap::resources::{JOURNAL_FIRST, Purpose, Swappable, Task, UNDER_WAY, needs_change_set},
};

/// The names of a step's outputs.
pub const ID: &str = "id";
const IDENTIFIER: &str = "identifier";

pub struct Creating;

#[derive(Default, Serialize, Deserialize)]
pub struct Requests {
    create: Option<Tracked>,
    delete: Option<Tracked>,
}

impl Swappable for Creating {
    type Want = Creation;
    type Progress = Requests;

    async fn undo_of(cx: &Reader<'_>, update: &ResourceUpdate, want: &Creation) -> Result<Wanted> {
        properties(cx, &update.physical_id, want, &mut Vec::new()).await?;
        Ok(update.wanted.clone())
    }

    /// A revision or Deployment never changes, so it cannot drift.
    async fn drift(_: &Reader<'_>, _: &str, _: &Creation) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    async fn may_differ(_: &Reader<'_>, _: &str, _: &Creation) -> Result<bool> {
        Ok(true)
    }

    async fn advance(
        cx: &Writer<'_>,
        task: Task<'_, Creation>,
        requests: &mut Requests,
    ) -> Result<Verdict<Output>> {
        let resource_type = &task.want.resource_type;
        match (task.purpose, &mut requests.create) {
            (Purpose::Undo, None) => Ok(Verdict::Done(Output::new())),
            (Purpose::Undo, Some(create)) => {
                let identifier = match create.stop(cx, task.is_uncertain).await? {
                    None => return Ok(UNDER_WAY),
                    Some(Ending::Succeeded(identifier)) => identifier,
                    Some(_) => return Ok(Verdict::Done(Output::new())),
                };
                let delete = match &mut requests.delete {
                    Some(delete) => delete,
                    none => none.insert(deletion(cx, resource_type, identifier).await?),
                };
                Ok(match delete.follow(cx).await? {
                    None => UNDER_WAY,
                    Some(Ending::Succeeded(_)) => Verdict::Done(Output::new()),
                    Some(Ending::NotTaken(why) | Ending::Refused(why) | Ending::Failed(why)) => {
                        Verdict::Failed(why)
                    }
                })
            }
            (_, None) => {
                let mut secrets = task.want.secrets.clone();
                let properties = properties(cx, task.id, task.want, &mut secrets).await?;
                let operation = Operation::Create { properties };
                requests.create = Some(Tracked::new(cx, resource_type, operation, secrets).await?);
                Ok(JOURNAL_FIRST)
            }
            (_, Some(create)) => {
                Ok(match create.follow(cx).await?.map(Ending::into_verdict).transpose()? {
                    Some(Verdict::Done(identifier)) => Verdict::Done(output(identifier)),
                    Some(Verdict::Failed(reason)) => Verdict::Failed(reason),
                    _ => UNDER_WAY,
                })
            }
        }
    }
}

/// A Deployment's identifier has its own id first, and then its API's.
fn output(identifier: String) -> Output {
    let id = identifier.split('|').next().unwrap_or_default().to_owned();
    [(ID.to_owned(), id), (IDENTIFIER.to_owned(), identifier)].into()
}

async fn properties(
    cx: &Reader<'_>,
    predecessor: &str,
    want: &Creation,
    kept: &mut Vec<Secret>,
) -> Result<Secret> {
    let schema = cx.resources.schema(&want.resource_type).await?;
    let earlier = match predecessor {
        "" => SecretMap::default(),
        _ => read_existing(cx, &want.resource_type, predecessor).await?,
    };
    let mut properties = Map::new();
    for (name, value) in want.values.expose() {
        let mut value = match (value, earlier.expose().get(name)) {
            (Value::Null, None) => continue,
            (Value::Null, Some(inherited)) => without_reserved_tags(inherited.clone()),
            (_, earlier) => json::fill(value, earlier, kept).ok_or_else(|| {
                needs_change_set(format!("`{name}` has a value that the live one lacks"))
            })?,
        };
        json::coerce(&schema, name, &mut value);
        properties.insert(name.clone(), value);
    }
    document(properties.into())
}

/// Removes the `aws:` tags. Only AWS may set them, and the settle's own revision gets them.
fn without_reserved_tags(mut value: Value) -> Value {
    if let Value::Array(tags) = &mut value {
        tags.retain(|tag| !tag["Key"].as_str().is_some_and(|key| key.starts_with("aws:")));
    }
    value
}

async fn deletion(cx: &Reader<'_>, resource_type: &str, identifier: String) -> Result<Tracked> {
    Tracked::new(cx, resource_type, Operation::Delete { identifier }, Vec::new()).await
}

/// What the step has made, and no undo has deleted.
pub fn created_by(step: &ResourceStep) -> Option<Created> {
    let Wanted::Creation(Creation { resource_type, .. }) = &step.update.wanted else { return None };
    let (identifier, id) = (step.output.get(IDENTIFIER)?.clone(), step.output.get(ID)?.clone());
    Some(Created { resource_type: resource_type.clone(), identifier, id })
}

/// Starts the delete and does not wait for it. A resource that cannot be deleted, as when a stage
/// still uses it, is left.
pub async fn delete_created(cx: &Writer<'_>, created: &Created) -> Result<()> {
    let Created { resource_type, identifier, .. } = created;
    let mut delete = deletion(cx, resource_type, identifier.clone()).await?;
    if let Some(Ending::NotTaken(error)) = delete.send(cx).await? {
        tracing::warn!(resource = identifier, error, "a hotswap's own resource is left");
    }
    Ok(())
}
