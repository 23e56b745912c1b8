//! Updates a resource in place. The undo writes back what was read before.

use std::time::Duration;

use hotdrop_cloud::resources::Operation;
use hotdrop_plan::{Patch, ResourceUpdate, Wanted, changed_api_setting, unusable_if_empty};
use hotdrop_protocol::{Secret, SecretMap, release::Artifact};
use hotdrop_store::swap::Output;
use hotdrop_waiters::Verdict;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::{
    create::ID,
    json, read, read_existing,
    request::{Ending, Tracked, document},
};
use crate::{
    Error, Result,
    context::{Reader, Writer},
    hotswap::{
        resources::{
            JOURNAL_FIRST, Purpose, Swappable, Task, UNDER_WAY, needs_change_set,
            order::EarlierOutputs,
        },
        update::DELETED,
    },
    releases::files,
};

/// How long a read may still show the former value after an update.
const READ_LAG: Duration = Duration::from_secs(60);

pub struct Patching;

#[derive(Default, Serialize, Deserialize)]
pub struct Updates {
    forward: Option<Update>,
    back: Option<Update>,
}

#[derive(Serialize, Deserialize)]
struct Update {
    request: Tracked,
    /// The properties that must change, as they were. `null` stands for one that was not there.
    before: SecretMap,
    succeeded_at: Option<Timestamp>,
}

/// A patch, with its values made complete, beside the resource as it is.
struct Comparison<'a> {
    patch: &'a Patch,
    values: Map<String, Value>,
    live: Map<String, Value>,
    /// The changed properties that a read shows.
    readable: Vec<&'a String>,
    secrets: Vec<Secret>,
}

impl Swappable for Patching {
    type Want = Patch;
    type Progress = Updates;

    async fn undo_of(cx: &Reader<'_>, update: &ResourceUpdate, patch: &Patch) -> Result<Wanted> {
        let former = match &update.former {
            Some(Wanted::Patch(former)) => former.clone(),
            _ => Patch::default(),
        };
        let comparison = compare(cx, &update.physical_id, patch, None).await?;
        comparison.document()?;
        check_api_settings(cx, &former, patch).await?;
        let mut undo = Patch {
            resource_type: patch.resource_type.clone(),
            changed: patch.changed.clone(),
            secrets: [former.secrets.clone(), comparison.secrets].concat(),
            ..former
        };
        for name in comparison.readable {
            comparison
                .live
                .get(name)
                .into_iter()
                .for_each(|it| undo.values.insert(name, it.clone()));
        }
        Ok(Wanted::Patch(undo))
    }

    async fn drift(cx: &Reader<'_>, id: &str, patch: &Patch) -> Result<Vec<String>> {
        let Some(live) = read(cx, &patch.resource_type, id).await? else {
            return Ok(vec![DELETED.to_owned()]);
        };
        let Comparison { values, live, readable, .. } = compare_with(cx, live, patch, None).await?;
        let differs = |name: &&String| {
            values.get(*name).is_some_and(|it| !json::is_within(it, live.get(*name)))
        };
        Ok(readable.into_iter().filter(differs).cloned().collect())
    }

    async fn may_differ(cx: &Reader<'_>, id: &str, patch: &Patch) -> Result<bool> {
        Ok(!patch.links.is_empty() || !compare(cx, id, patch, None).await?.is_same())
    }

    async fn advance(
        cx: &Writer<'_>,
        task: Task<'_, Patch>,
        updates: &mut Updates,
    ) -> Result<Verdict<Output>> {
        if task.purpose == Purpose::Undo {
            return undo(cx, task, updates).await;
        }
        let Some(update) = &mut updates.forward else {
            let comparison = compare(cx, task.id, task.want, Some(task.earlier)).await?;
            if comparison.is_same() {
                return Ok(Verdict::Done(Output::new()));
            }
            updates.forward = Some(comparison.into_update(cx, &task).await?);
            return Ok(JOURNAL_FIRST);
        };
        Ok(match update.follow(cx, &task).await?.map(Ending::into_verdict).transpose()? {
            Some(Verdict::Done(_)) => Verdict::Done(Output::new()),
            Some(Verdict::Failed(reason)) => Verdict::Failed(reason),
            _ => UNDER_WAY,
        })
    }
}

async fn undo(
    cx: &Writer<'_>,
    task: Task<'_, Patch>,
    updates: &mut Updates,
) -> Result<Verdict<Output>> {
    let done = Ok(Verdict::Done(Output::new()));
    let Some(forward) = &mut updates.forward else { return done };
    let Some(ending) = forward.request.stop(cx, task.is_uncertain).await? else {
        return Ok(UNDER_WAY);
    };
    let was_refused = matches!(ending, Ending::NotTaken(_) | Ending::Refused(_));
    let Some(back) = &mut updates.back else {
        let comparison = compare(cx, task.id, task.want, None).await?;
        let is_unchanged = match ending {
            Ending::NotTaken(_) => comparison.reads_the_same(),
            _ => was_refused && comparison.is_same(),
        };
        if is_unchanged || comparison.operations().is_empty() {
            return done;
        }
        updates.back = Some(comparison.into_update(cx, &task).await?);
        return Ok(JOURNAL_FIRST);
    };
    match back.follow(cx, &task).await? {
        None => Ok(UNDER_WAY),
        Some(Ending::Succeeded(_)) => done,
        Some(Ending::NotTaken(reason) | Ending::Refused(reason) | Ending::Failed(reason)) => {
            // What has refused the change may refuse its undo too, and then nothing is amiss.
            let comparison = compare(cx, task.id, task.want, None).await?;
            let is_unchanged = comparison.is_same() || (was_refused && comparison.reads_the_same());
            if is_unchanged { done } else { Ok(Verdict::Failed(reason)) }
        }
    }
}

impl Update {
    /// Cloud Control can report success for an update that has changed nothing, so the result is read.
    async fn follow(&mut self, cx: &Writer<'_>, task: &Task<'_, Patch>) -> Result<Option<Ending>> {
        let ending = self.request.follow(cx).await?;
        if !matches!(ending, Some(Ending::Succeeded(_))) || self.before.expose().is_empty() {
            return Ok(ending);
        }
        let live = read_existing(cx, &task.want.resource_type, task.id).await?;
        let is_unmoved = |(name, before): &(&String, &Value)| {
            live.expose().get(*name).unwrap_or(&Value::Null) == *before
        };
        let Some((name, _)) = self.before.expose().iter().find(is_unmoved) else {
            return Ok(ending);
        };
        if cx.since(*self.succeeded_at.get_or_insert(cx.now())) < READ_LAG {
            return Ok(None);
        }
        let reason = format!("Cloud Control reported success, but `{name}` did not change");
        // A service that is back on its former revision has rolled back by itself.
        let has_gone_back = task.want.links.contains_key(name);
        Ok(Some(if has_gone_back { Ending::Failed(reason) } else { Ending::Refused(reason) }))
    }
}

/// Without `earlier`, the properties that name another step's result are left out.
async fn compare<'a>(
    cx: &Reader<'_>,
    id: &str,
    patch: &'a Patch,
    earlier: Option<&EarlierOutputs>,
) -> Result<Comparison<'a>> {
    cx.learn_secrets(&patch.secrets);
    compare_with(cx, read_existing(cx, &patch.resource_type, id).await?, patch, earlier).await
}

async fn compare_with<'a>(
    cx: &Reader<'_>,
    live: SecretMap,
    patch: &'a Patch,
    earlier: Option<&EarlierOutputs>,
) -> Result<Comparison<'a>> {
    let schema = cx.resources.schema(&patch.resource_type).await?;
    let (live, mut secrets) = (live.expose().clone(), patch.secrets.clone());
    let mut values = Map::new();
    for (name, value) in patch.values.expose() {
        let mut value = json::fill(value, live.get(name), &mut secrets).ok_or_else(|| {
            needs_change_set(format!("`{name}` has a value that the live one lacks"))
        })?;
        json::coerce(&schema, name, &mut value);
        values.insert(name.clone(), value);
    }
    for (name, file) in &patch.files {
        values.insert(name.clone(), file_value(cx, name, file).await?);
    }
    for (name, step) in patch.links.iter().filter(|_| earlier.is_some()) {
        let id = earlier.and_then(|earlier| earlier.get(step)?.get(ID));
        let id = id.ok_or_else(|| needs_change_set(format!("{step} has not been made")))?;
        values.insert(name.clone(), id.as_str().into());
    }
    let readable =
        patch.changed.iter().filter(|name| !json::is_write_only(&schema, name)).collect();
    Ok(Comparison { patch, values, live, readable, secrets })
}

async fn file_value(cx: &Reader<'_>, property: &str, file: &Artifact) -> Result<Value> {
    if !property.ends_with("S3Location") {
        return Ok(files::recorded_text(cx, file).await?.expose().into());
    }
    let copy = files::lasting_file(cx, file).await?.ok_or_else(|| files::missing(&file.object))?;
    Ok(json!({"Bucket": copy.bucket, "Key": copy.key}))
}

/// The planner sees only a REST API's definition that is written in the template.
async fn check_api_settings(cx: &Reader<'_>, former: &Patch, patch: &Patch) -> Result<()> {
    let definition = async |side: &Patch| {
        let text = match (side.files.get("BodyS3Location"), side.values.expose().get("Body")) {
            (Some(file), _) => files::recorded_text(cx, file).await?,
            (None, Some(Value::String(text))) => text.as_str().into(),
            (None, body) => return Ok::<_, Error>(body.cloned().unwrap_or_default()),
        };
        let json = text
            .expose()
            .parse()
            .ok()
            .or_else(|| hotdrop_template::parse(text.expose()).ok()?.to_json().parse().ok());
        json.ok_or_else(|| needs_change_set("its definition is neither JSON nor plain YAML"))
    };
    match changed_api_setting(&definition(former).await?, &definition(patch).await?) {
        Some(key) => Err(needs_change_set(format!("the definition's `{key}` is not hotswapped"))),
        None => Ok(()),
    }
}

impl Comparison<'_> {
    fn reads_the_same(&self) -> bool {
        self.readable.iter().all(|name| match (self.values.get(*name), self.live.get(*name)) {
            (Some(wanted), Some(live)) => json::is_same(wanted, live),
            (wanted, live) => wanted == live,
        })
    }

    fn is_same(&self) -> bool {
        self.readable.len() == self.patch.changed.len() && self.reads_the_same()
    }

    fn operations(&self) -> Vec<Value> {
        let set = self.values.iter();
        let set = set
            .map(|(name, value)| json!({"op": "add", "path": format!("/{name}"), "value": value}));
        let is_removed =
            |name: &&&String| self.live.contains_key(**name) && !self.values.contains_key(**name);
        let removed = self.readable.iter().filter(is_removed);
        set.chain(removed.map(|name| json!({"op": "remove", "path": format!("/{name}")}))).collect()
    }

    fn document(&self) -> Result<Secret> {
        let live = Value::Object(self.live.clone());
        let is_empty = |path: &&String| live.pointer(path) == Some(&json!({}));
        let unusable = unusable_if_empty(&self.patch.resource_type).iter().filter(is_empty);
        let removals = unusable.map(|path| json!({"op": "remove", "path": path}));
        document(removals.chain(self.operations()).collect())
    }

    async fn into_update(self, cx: &Reader<'_>, task: &Task<'_, Patch>) -> Result<Update> {
        let mut before = SecretMap::default();
        for name in &self.readable {
            let live = self.live.get(*name);
            let must_change = match self.values.get(*name) {
                Some(wanted) => !json::is_within(wanted, live),
                // A repair cannot know whether what it reads is the default already.
                None => live.is_some() && task.purpose != Purpose::Repair,
            };
            if must_change {
                before.insert(name, live.cloned().unwrap_or_default());
            }
        }
        let operation =
            Operation::Update { identifier: task.id.to_owned(), patch: self.document()? };
        let request = Tracked::new(cx, &self.patch.resource_type, operation, self.secrets).await?;
        Ok(Update { request, before, succeeded_at: None })
    }
}
