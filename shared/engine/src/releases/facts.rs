//! Answers the planner's questions about the deployed stack.

use std::collections::BTreeMap;

use hotdrop_plan::{DesiredFunction, Facts, Outcome, Question, ResourceUpdate, SAM_HASH_LENGTH};
use hotdrop_protocol::{ResourcePath, drop_key::FUNCTION};
use hotdrop_store::record::Record;

use crate::{Result, context::Reader, error::ok_unless_retryable, loaded::Loaded};

/// Physical ids by the paths that a release uses.
pub struct PhysicalIds<'a> {
    record: &'a Record,
    sam_prefixes: BTreeMap<ResourcePath, String>,
    standalone_name: Option<&'a str>,
}

impl<'a> PhysicalIds<'a> {
    pub fn new(record: &'a Record, release: &'a Loaded) -> Self {
        let standalone = release.release.function.as_ref().and(release.slots.get(FUNCTION));
        let standalone_name = standalone.and_then(|slot| slot.function_name.as_deref());
        Self { record, sam_prefixes: release.model.stack_id_prefixes(), standalone_name }
    }

    /// What serves now.
    pub fn live(&self, path: &str) -> Option<&'a str> {
        let divergence = &self.record.divergence;
        let stand_in = divergence.stand_ins().get(path).map(|stand_in| stand_in.arn.as_str());
        let created = divergence.created().get(path).map(|created| created.id.as_str());
        stand_in.or(created).or_else(|| self.in_stack(path))
    }

    /// What CloudFormation has on record.
    pub fn in_stack(&self, path: &str) -> Option<&'a str> {
        let Some(stack) = &self.record.stack else {
            return if path == FUNCTION { self.standalone_name } else { None };
        };
        let ids = &stack.physical_ids;
        let Some(prefix) = self.sam_prefixes.get(path) else {
            return ids.get(path).map(String::as_str);
        };
        let parent = path.rfind('/').map_or("", |end| &path[..=end]);
        let prefix = format!("{parent}{}", prefix.strip_prefix(parent).unwrap_or(prefix));
        let is_hash = |rest: &str| {
            rest.len() == SAM_HASH_LENGTH && rest.bytes().all(|b| b.is_ascii_hexdigit())
        };
        let mut candidates = ids
            .range(ResourcePath::from(prefix.as_str())..)
            .take_while(|(id, _)| id.starts_with(&prefix));
        candidates.find(|(id, _)| is_hash(&id[prefix.len()..])).map(|(_, id)| id.as_str())
    }
}

/// The number at the end of a version's ARN.
pub fn version_number(arn: &str) -> Option<u64> {
    arn.rsplit(':').next()?.parse().ok()
}

/// Asks until the planner has all that it needs.
pub async fn answer_questions<T>(
    cx: &Reader<'_>,
    record: &Record,
    release: &Loaded,
    ask: impl Fn(&Facts) -> Outcome<T>,
) -> Result<T> {
    let ids = PhysicalIds::new(record, release);
    let stacks = &cx.stacks;
    let mut facts = Facts::new();
    let mut exports = None;
    loop {
        let questions = match ask(&facts) {
            Outcome::Ready(answer) => return Ok(answer),
            Outcome::Needs(questions) => questions,
        };
        for question in questions {
            let answer = match &question {
                Question::PhysicalId(path) => ids.live(path).map(str::to_owned),
                Question::Export(name) => {
                    if exports.is_none() {
                        exports =
                            Some(ok_unless_retryable(stacks.exports().await)?.unwrap_or_default());
                    }
                    exports.as_ref().and_then(|exports| exports.get(name).cloned())
                }
                // A provider is a function, which would be run on the viewer's properties.
                Question::ProviderDiff { .. } | Question::ProviderAttributes { .. }
                    if cx.is_for_viewer =>
                {
                    None
                }
                Question::ProviderDiff { physical_id, properties, .. } => {
                    match serde_json::from_str(properties.expose()) {
                        Ok(properties) => serde_json::to_string(
                            &cx.providers.preview(physical_id, &properties).await?,
                        )
                        .ok(),
                        Err(_) => None,
                    }
                }
                Question::ProviderAttributes { physical_id } => {
                    let attributes = cx.providers.attributes(physical_id).await?;
                    attributes.and_then(|attributes| serde_json::to_string(&attributes).ok())
                }
                Question::StackPolicy(path) if path.is_empty() => cx.stack_policy().await?,
                Question::StackPolicy(path) => match ids.in_stack(path) {
                    Some(stack) => ok_unless_retryable(stacks.policy(stack).await)?,
                    None => None,
                },
            };
            facts.insert(question, answer);
        }
    }
}

pub async fn describe_resources(
    cx: &Reader<'_>,
    record: &Record,
    release: &Loaded,
) -> Result<Vec<ResourceUpdate>> {
    answer_questions(cx, record, release, |facts| {
        hotdrop_plan::describe_resources(&release.model, record.divergence.touched(), None, facts)
    })
    .await
}

/// What each function of a release must be, with the hashes that only Lambda could tell.
pub async fn describe(
    cx: &Reader<'_>,
    record: &Record,
    release: &Loaded,
) -> Result<Vec<DesiredFunction>> {
    let mut functions = answer_questions(cx, record, release, |facts| {
        hotdrop_plan::describe(&release.model, facts)
    })
    .await?;
    for change in functions.iter_mut().map(|function| &mut function.change) {
        if let Some(code) = change.code.as_mut().filter(|code| code.sha256.is_none()) {
            code.sha256 = record.code_hashes.get(&change.path).cloned();
        }
    }
    Ok(functions)
}
