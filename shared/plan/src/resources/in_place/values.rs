//! A template's values as the JSON that a service is sent.

use hotdrop_evaluate::Value;
use hotdrop_protocol::{Secret, release::Artifact};
use serde_json::Value as Json;

use crate::{
    Model, Reason, locations,
    resolver::{Gap, Resolver},
};

/// The members by which a list's items are told apart, wherever the service puts them in the list.
const ITEM_KEYS: [&str; 2] = ["Name", "Id"];

pub fn item_key(item: &Json) -> Option<&Json> {
    ITEM_KEYS.iter().find_map(|key| item.get(key))
}

/// What was written as a number or a boolean stays one.
pub fn typed(value: &Value) -> Json {
    match value {
        Value::Text(text) => {
            let scalar = text.is_bare().then(|| text.as_str().parse().ok()).flatten();
            scalar.unwrap_or_else(|| text.as_str().into())
        }
        Value::List(members) => members.iter().map(typed).collect(),
        Value::Map(entries) => entries.iter().map(|(key, v)| (key.clone(), typed(v))).collect(),
        Value::Absent | Value::Unknown(_) => Json::Null,
    }
}

/// Computes every result before it fails on a gap, so that all questions are asked in one round. A
/// blocker is reported ahead of an open question, which offline would never be answered.
pub fn all<T>(results: impl IntoIterator<Item = Result<T, Gap>>) -> Result<Vec<T>, Gap> {
    let mut results: Vec<_> = results.into_iter().collect();
    results.sort_by_key(|result| !matches!(result, Err(Gap::Blocked(..))));
    results.into_iter().collect()
}

/// Like [`all`], for the old and the new release's result.
pub fn both<T>(results: [Result<T, Gap>; 2]) -> Result<[T; 2], Gap> {
    all(results)?.try_into().map_err(|_| Gap::Later)
}

/// `None` for a value that turns out to be absent. A part that cannot be looked up becomes `null`,
/// if `live` has the same expression in the same place: the resource then holds its value already.
pub fn keeping_unknowns(
    value: &Value,
    live: Option<&Value>,
    resolver: &mut Resolver<'_>,
) -> Result<Option<Json>, Gap> {
    let json = match value {
        Value::Map(entries) => all(entries.iter().map(|(key, member)| {
            let json = keeping_unknowns(member, live.and_then(|live| live.get(key)), resolver)?;
            Ok(json.map(|json| (key.clone(), json)))
        }))
        .map(|entries| Some(entries.into_iter().flatten().collect())),
        Value::List(items) => {
            all(items.iter().map(|item| keeping_unknowns(item, twin(item, live), resolver)))
                .map(|items| Some(items.into_iter().flatten().collect()))
        }
        _ => resolver.known(value).map(|known| (!known.is_absent()).then(|| typed(&known))),
    };
    match json {
        Err(Gap::Blocked(Reason::ValueUnknown | Reason::DynamicReference, _))
            if live == Some(value)
                && !value.may_be_absent()
                && resolver.check_current(value).is_ok() =>
        {
            Ok(Some(Json::Null))
        }
        json => json,
    }
}

fn twin<'v>(item: &Value, list: Option<&'v Value>) -> Option<&'v Value> {
    let (key, name) = ITEM_KEYS.iter().find_map(|key| Some((key, item.get(key)?)))?;
    let mut twins = list?.as_list()?.iter().filter(|other| other.get(key) == Some(name));
    twins.next().filter(|_| twins.next().is_none())
}

/// The file at this location, as `model` has recorded it.
pub fn file(location: &Value, model: &Model, resolver: &Resolver<'_>) -> Result<Artifact, Gap> {
    resolver.check_current(location)?;
    let recorded = |object: hotdrop_protocol::release::ObjectRef| {
        model.recorded.objects.get(&object.to_string())?.clone()
    };
    match locations::object(location).and_then(recorded) {
        Some(artifact) => Ok(artifact),
        None if resolver.is_offline() => Err(Gap::Later),
        None => {
            Err(Gap::blocked(Reason::DefinitionUnavailable, "names a file that cannot be read"))
        }
    }
}

/// The release's secrets that are part of this JSON.
pub fn secrets_in(json: &impl serde::Serialize, model: &Model) -> Vec<Secret> {
    let text = serde_json::to_string(json).unwrap_or_default();
    let mut secrets = model.secrets();
    secrets
        .retain(|secret| text.contains(Json::from(secret.expose()).to_string().trim_matches('"')));
    secrets
}
