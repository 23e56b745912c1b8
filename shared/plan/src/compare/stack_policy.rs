//! Direct calls bypass a stack policy, so the planner enforces it. Doubt counts as a denial.

use std::collections::BTreeMap;

use hotdrop_evaluate::{Resource, SAM_HASH_LENGTH};
use hotdrop_protocol::plan::Change;
use serde_json::Value as Json;

use super::{Differences, blocked, outputs::OUTPUT};
use crate::{
    Question, Reason,
    model::property,
    path,
    resolver::Resolver,
    resources::{HTTP_API, NESTED_STACK, api},
};

/// Stands for one digit of the hash that SAM appends to a logical id.
const SOME_HEX_DIGIT: char = '\0';

pub fn enforce(changes: &mut [Change], differences: &Differences<'_>, resolver: &mut Resolver<'_>) {
    let mut policies = BTreeMap::new();
    for change in changes.iter_mut().filter(|change| change.resource_type != OUTPUT) {
        for (stack, request) in requests(&change.logical_id, differences) {
            let policy = policies.entry(stack).or_insert_with(|| {
                let answer = resolver.ask(Question::StackPolicy(stack.into()));
                // While the question is open, the plan is not used.
                answer.map_or(Some(Policy::None), |text| Policy::parse(text?))
            });
            let (reason, message) = match policy.as_ref().and_then(|policy| policy.allows(&request))
            {
                Some(true) => continue,
                Some(false) => (
                    Reason::StackPolicyDenies,
                    format!("the stack policy does not allow `{}`", request.action),
                ),
                None => {
                    (Reason::StackPolicyUnreadable, "the stack policy cannot be read".to_owned())
                }
            };
            *change = blocked(change.clone(), reason, message);
            break;
        }
    }
}

struct Request<'a> {
    action: &'static str,
    resource: String,
    resource_type: &'a str,
}

/// The actions that a change set would need the policy to allow, in the resource's own stack and in
/// each stack above it.
fn requests<'a>(changed: &str, differences: &Differences<'a>) -> Vec<(&'a str, Request<'a>)> {
    let (action, old_path, old) = match differences.modified.get(changed) {
        Some(change) if change.has_new_id => ("Update:Delete", change.old_path, change.old),
        Some(change) if change.is_replaced() => ("Update:Replace", change.old_path, change.old),
        Some(change) => ("Update:Modify", change.old_path, change.old),
        None => match differences.removed.iter().find(|(path, _)| *path == changed) {
            Some((path, old)) => ("Update:Delete", *path, *old),
            None => return Vec::new(),
        },
    };
    let request = |action, logical_id: &str, resource_type| Request {
        action,
        resource: format!("LogicalResourceId/{logical_id}"),
        resource_type,
    };
    let id = deployed_id(old_path, old);
    let own = match old.resource_type.as_str() {
        api::SAM_HTTP_API => vec![request(action, &id, HTTP_API)],
        // The stage has its name in its id only if that is plain text.
        api::SAM_REST_API => {
            let stage = property(old, "StageName")
                .as_str()
                .filter(|name| name.chars().all(|it| it.is_ascii_alphanumeric()));
            let hash = String::from_iter([SOME_HEX_DIGIT; SAM_HASH_LENGTH]);
            vec![
                request(action, &id, api::REST_API),
                request("Update:Delete", &format!("{id}Deployment{hash}"), api::DEPLOYMENT),
                request(action, &format!("{id}{}Stage", stage.unwrap_or_default()), api::STAGE),
                request(action, &format!("{id}Stage"), api::STAGE),
                request(action, &format!("{id}Stage{hash}"), api::STAGE),
            ]
        }
        kind => vec![request(action, &id, kind)],
    };
    let nested = path::stacks_above(old_path).filter(|stack| !stack.is_empty());
    let above = nested.map(|stack| {
        (path::stack_of(stack), request("Update:Modify", path::logical_id(stack), NESTED_STACK))
    });
    own.into_iter().map(|own| (path::stack_of(old_path), own)).chain(above).collect()
}

fn deployed_id(path: &str, resource: &Resource) -> String {
    match resource.sam.as_ref().and_then(|sam| sam.hashed_id_prefix.as_ref()) {
        Some(prefix) => prefix.chars().chain([SOME_HEX_DIGIT; SAM_HASH_LENGTH]).collect(),
        None => path::logical_id(path).to_owned(),
    }
}

enum Policy {
    None,
    Statements(Vec<Json>),
}

/// A statement that allows must match for certain. One that denies need only possibly match.
#[derive(Clone, Copy, PartialEq)]
enum Match {
    Certain,
    Possible,
}

impl Policy {
    fn parse(text: &str) -> Option<Self> {
        if text.trim().is_empty() {
            return Some(Self::None);
        }
        let document: Json = serde_json::from_str(text).ok()?;
        Some(Self::Statements(one_or_many(document.get("Statement")?).to_vec()))
    }

    /// `None` if a statement is not understood.
    fn allows(&self, request: &Request<'_>) -> Option<bool> {
        let Self::Statements(statements) = self else { return Some(true) };
        let (mut allowed, mut denied) = (false, false);
        for statement in statements {
            match statement.get("Effect")?.as_str()? {
                "Allow" => allowed |= applies(statement, request, Match::Certain)?,
                "Deny" => denied |= applies(statement, request, Match::Possible)?,
                _ => return None,
            }
        }
        Some(allowed && !denied)
    }
}

fn applies(statement: &Json, request: &Request<'_>, needed: Match) -> Option<bool> {
    let action = element_applies(statement, "Action", request.action, needed)?;
    let has_resource = ["Resource", "NotResource"].iter().any(|key| statement.get(key).is_some());
    let resource =
        !has_resource || element_applies(statement, "Resource", &request.resource, needed)?;
    let mut type_matches = true;
    if let Some(condition) = statement.get("Condition") {
        for (operator, operands) in condition.as_object()? {
            let types = operands
                .get("ResourceType")
                .filter(|_| operands.as_object().is_some_and(|o| o.len() == 1))?;
            type_matches &= match operator.as_str() {
                "StringEquals" => patterns(types)?.contains(&request.resource_type),
                "StringLike" => any_matches(types, request.resource_type, needed)?,
                _ => return None,
            };
        }
    }
    Some(action && resource && type_matches)
}

fn element_applies(statement: &Json, name: &str, text: &str, needed: Match) -> Option<bool> {
    match (statement.get(name), statement.get(format!("Not{name}"))) {
        (Some(listed), None) => any_matches(listed, text, needed),
        (None, Some(excepted)) => {
            let opposite = if needed == Match::Certain { Match::Possible } else { Match::Certain };
            any_matches(excepted, text, opposite).map(|is_excepted| !is_excepted)
        }
        _ => None,
    }
}

fn one_or_many(value: &Json) -> &[Json] {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
}

fn patterns(value: &Json) -> Option<Vec<&str>> {
    one_or_many(value).iter().map(Json::as_str).collect()
}

fn any_matches(listed: &Json, text: &str, needed: Match) -> Option<bool> {
    Some(patterns(listed)?.into_iter().any(|pattern| matches(pattern, text, needed)))
}

/// Whether the text matches a pattern in which `*` and `?` are wildcards.
fn matches(pattern: &str, text: &str, needed: Match) -> bool {
    let text: Vec<char> = text.chars().collect();
    // `matched[n]` says whether the pattern so far matches the first `n` characters of the text.
    let mut matched = vec![false; text.len() + 1];
    matched[0] = true;
    for wanted in pattern.chars() {
        if wanted == '*' {
            (1..matched.len()).for_each(|end| matched[end] |= matched[end - 1]);
            continue;
        }
        for (index, &found) in text.iter().enumerate().rev() {
            let may_be = needed == Match::Possible
                && (wanted.eq_ignore_ascii_case(&found)
                    || (found == SOME_HEX_DIGIT && wanted.is_ascii_hexdigit()));
            matched[index + 1] = matched[index] && (wanted == '?' || wanted == found || may_be);
        }
        matched[0] = false;
    }
    matched[text.len()]
}
