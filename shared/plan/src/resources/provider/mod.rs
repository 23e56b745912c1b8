//! A `Custom::*` resource that one of this deployer's providers manages. The provider says what a
//! change comes to.

mod surroundings;

use std::collections::BTreeSet;

use hotdrop_evaluate::{Resource, Value};
use hotdrop_protocol::{
    plan::ProviderDiff,
    provider::{Preview, Properties},
};
use serde_json::{Map, Value as Json};

use self::surroundings::Upgrade;
use super::{ResourceKind, other::Other};
use crate::{
    AskFirst, Question, Reason, ResourceUpdate, Wanted,
    compare::{Draft, Modified},
    model::property,
    resolver::{Gap, Resolver},
};

pub struct Provided;

/// Whether the resource is written as a provider's. `is_ours` checks later whether its
/// `ServiceToken` is this deployer's, since that may take a lookup.
pub fn has_provider(resource: &Resource) -> bool {
    resource.resource_type.starts_with("Custom::")
        && ["Provider", "ServiceToken"].iter().all(|name| resource.properties.contains_key(*name))
}

impl ResourceKind for Provided {
    /// Only the provider knows whether a change replaces the resource, and which attributes change.
    /// `swap` asks it.
    fn replaces(&self, _change: &Modified<'_>) -> bool {
        false
    }

    fn is_judged_when_blocked(&self) -> bool {
        true
    }

    fn swap(&self, change: &Modified<'_>, draft: &mut Draft<'_>) {
        if change.properties.is_empty() || change.has_new_type() {
            return;
        }
        let ours = [change.old, change.new].map(|side| is_ours(side, &mut draft.resolver));
        match ours {
            [Ok(false), _] | [_, Ok(false)] => return Other.swap(change, draft),
            // It may be ours all the same, and its provider may then replace it.
            [Err(Gap::Blocked(..)), _] | [_, Err(Gap::Blocked(..))] => {
                draft.consultation.diff = Some(ProviderDiff::Unknown);
                return Other.swap(change, draft);
            }
            _ => draft.consultation.diff = Some(ProviderDiff::Unknown),
        }
        if draft.resolver.is_offline() {
            let message = "only its provider knows what this change would do";
            return draft.block(Reason::ProviderUnknown, "", message);
        }
        let open_before = draft.resolver.times_unanswered();
        consult(change, ours.iter().all(Result::is_ok), draft);
        let is_waiting = draft.resolver.times_unanswered() > open_before;
        draft.awaits_provider |= is_waiting || ours.iter().any(Result::is_err);
    }

    fn describe(
        &self,
        path: &str,
        resource: &Resource,
        _touched: Option<&BTreeSet<String>>,
        resolver: &mut Resolver<'_>,
    ) -> Option<ResourceUpdate> {
        is_ours(resource, resolver).ok().filter(|ours| *ours)?;
        let physical_id = resolver.physical_id(path);
        let properties = resolver.known(&Value::Map(resource.properties.clone())).ok()?;
        let wanted = Wanted::ProviderProperties(members(properties.as_map()?).into());
        Some(ResourceUpdate::new(path, physical_id.ok()?, wanted))
    }
}

fn is_ours(resource: &Resource, resolver: &mut Resolver<'_>) -> Result<bool, Gap> {
    if resolver.is_offline() {
        return Ok(has_provider(resource));
    }
    let token = resolver.text(property(resource, "ServiceToken"))?;
    let own = resolver.model.provider_service_token.as_str();
    Ok(has_provider(resource) && !own.is_empty() && token.as_deref() == Some(own))
}

/// `None` if it is blocked, or has a question open.
fn consult(change: &Modified<'_>, is_ours: bool, draft: &mut Draft<'_>) -> Option<()> {
    let physical_id = draft.resolver.physical_id(change.path);
    let physical_id = draft.accept("Ref", physical_id);
    // Every property is resolved before a gap stops the work, so that all questions are asked in
    // one round.
    let read = |name: &String| Some((name.clone(), draft.read(change, name, |v| Ok(json(v)))?));
    let properties: Vec<_> = change.after.keys().map(read).collect();
    let properties: Map<_, _> = properties.into_iter().collect::<Option<_>>()?;
    let provider = properties.get("Provider").and_then(Json::as_str).unwrap_or_default();
    let upgrade = surroundings::upgrade(provider, draft);
    let upgrade = draft.accept("Provider", upgrade)?;
    let physical_id = physical_id.filter(|_| is_ours)?;

    let needs_stable = surroundings::attributes_read(change.path, &draft.sides.new.effective);
    let ask_first = match upgrade {
        Upgrade::Function => Some(AskFirst { needs_stable }),
        Upgrade::Alias => {
            let message = "the provider is called through an alias, which would move to its new version only after hotdrop has to call it";
            draft.block(Reason::DependsOnChange, "Provider", message);
            return None;
        }
        Upgrade::None => {
            let answer = draft.resolver.ask(Question::ProviderDiff {
                path: change.path.into(),
                physical_id: physical_id.to_owned(),
                properties: Json::Object(properties.clone()).to_string().into(),
            });
            let preview = answer.ok()?.and_then(|text| serde_json::from_str(text).ok());
            judge(preview.unwrap_or(Preview::Unknown), &needs_stable, draft);
            None
        }
    };
    let wanted = Wanted::ProviderProperties(Properties::from(properties));
    let update = ResourceUpdate::new(change.path, physical_id, wanted);
    draft.swap.resources.push(ResourceUpdate { ask_first, ..update });
    Some(())
}

fn judge(preview: Preview, needs_stable: &[String], draft: &mut Draft<'_>) {
    draft.consultation.diff = Some(match preview {
        Preview::Unchanged => ProviderDiff::Unchanged,
        Preview::Update { .. } | Preview::Replace { .. } => ProviderDiff::Changed,
        Preview::Invalid(_) | Preview::Unknown => ProviderDiff::Unknown,
    });
    if let Some(attribute) = preview.unstable(needs_stable) {
        let message = format!(
            "the template reads `{attribute}`, which the provider does not list in `stables`"
        );
        draft.block(Reason::UnstableAttribute, "", message);
    }
    match preview {
        Preview::Unchanged | Preview::Update { .. } => {}
        Preview::Replace { replaces, delete_before_replace } => {
            let (reason, order) = if delete_before_replace {
                (Reason::ProviderDeletesFirst, ", and the old one is deleted first")
            } else {
                (Reason::ProviderReplaces, "")
            };
            let message =
                format!("a change to `{}` replaces the resource{order}", replaces.join("`, `"));
            draft.consultation.replaces = true;
            draft.overrule(reason, replaces.first().map_or("", String::as_str), message);
        }
        Preview::Invalid(failure) => draft.overrule(Reason::ProviderRefuses, "", failure.message),
        Preview::Unknown => {
            draft.block(Reason::ProviderUnknown, "", "its provider could not be asked")
        }
    }
}

pub fn members(entries: &hotdrop_evaluate::Properties) -> Map<String, Json> {
    entries.iter().map(|(name, value)| (name.clone(), json(value))).collect()
}

/// As CloudFormation sends it to a custom resource: every scalar is a string.
fn json(value: &Value) -> Json {
    match value {
        Value::Text(text) => text.as_str().into(),
        Value::List(items) => items.iter().map(json).collect(),
        Value::Map(entries) => members(entries).into(),
        Value::Absent | Value::Unknown(_) => Json::Null,
    }
}

/// One of the attributes in the answer to [`Question::ProviderAttributes`].
pub fn attribute(answer: &str, name: &str) -> Option<Value> {
    let text = |json: &Json| json.as_str().map(Value::from);
    match answer.parse::<Json>().ok()?.get(name)? {
        Json::Array(items) => items.iter().map(text).collect::<Option<_>>().map(Value::List),
        scalar => text(scalar),
    }
}
