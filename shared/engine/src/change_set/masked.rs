//! Keeps text that CloudFormation has masked from being deployed.
//!
//! `GetTemplate` and `DescribeStacks` give `?` for each character beyond ASCII. A release that was
//! read from a stack can be sent back only where that changes nothing.

use std::collections::BTreeMap;

use hotdrop_cloud::stacks::Stack;
use hotdrop_plan::masked::may_be_masked;
use hotdrop_protocol::{ErrorCode, Secret, plan::Action};
use hotdrop_store::record::Record;

use super::listing::StackList;
use crate::{Error, Result, context::Reader, hotswap::CODE, loaded::Loaded, releases};

fn lost_text(what: &str) -> Error {
    let message = format!(
        "CloudFormation returns this stack's template with `?` in place of non-ASCII text, which \
         may affect {what}; drop the real template once, so that hotdrop can use it instead"
    );
    Error::refused(ErrorCode::TemplateLostText, message)
}

/// The tags to send, or `None` to keep those that the stack shows with masks.
pub fn tags_to_send(
    release: &Loaded,
    stack: Option<&Stack>,
) -> Result<Option<BTreeMap<String, String>>> {
    let tags = &release.release.tags;
    // No tag may hold a question mark, so each one is a mask.
    let masked = tags.iter().find(|(key, value)| may_be_masked(key) || may_be_masked(value));
    match (masked, stack) {
        (Some(_), Some(stack)) if stack.tags == *tags => Ok(None),
        (Some((key, _)), Some(_)) => {
            let message = format!(
                "the stack's tag {key:?} has `?` in place of its non-ASCII text; give the real tags"
            );
            Err(Error::refused(ErrorCode::TemplateLostText, message))
        }
        _ => Ok(Some(tags.clone())),
    }
}

/// `None` keeps the value that the stack has.
pub fn parameters_to_send(
    release: &Loaded,
    recorded: Option<&Loaded>,
) -> BTreeMap<String, Option<Secret>> {
    let release = &release.release;
    let given = release.parameters.iter().map(|(name, value)| {
        let in_stack = recorded.and_then(|recorded| recorded.release.parameters.get(name));
        let is_kept = may_be_masked(value.expose()) && in_stack == Some(value);
        (name.clone(), (!is_kept).then(|| value.clone()))
    });
    given.chain(release.hidden_parameters.iter().map(|name| (name.clone(), None))).collect()
}

/// CloudFormation compares with the real text, so its list shows where a mask would be written.
pub fn refuse_listed(release: &Loaded, list: &StackList) -> Result<()> {
    let spoilt = list.changes.iter().find(|change| {
        let path = &change.logical_id;
        let doubts = |property: Option<&str>| release.model.doubts_resource(path, property);
        // The settings of a function that exists have been compared with the function itself.
        let is_function = release.is_function(path);
        match (&change.differing, change.action) {
            (_, Action::Remove) => false,
            (_, Action::Add) => doubts(None),
            (None, _) => doubts(is_function.then_some(CODE)),
            (Some(names), _) => {
                names.iter().any(|name| (!is_function || name == CODE) && doubts(Some(name)))
            }
        }
    });
    spoilt.map_or(Ok(()), |change| Err(lost_text(&change.logical_id)))
}

/// Checks for masked text where CloudFormation's list would not show it: an update may send a
/// function all of its settings, and outputs are never listed.
pub async fn refuse_masked_text(cx: &Reader<'_>, record: &Record, release: &Loaded) -> Result<()> {
    if let Some(output) = release.model.doubtful_output() {
        return Err(lost_text(&format!("the output {output}")));
    }
    let doubtful =
        release.functions().filter(|(path, _)| release.model.doubts_resource(path, None));
    let paths = doubtful.map(|(path, _)| path.clone()).collect();
    let functions = releases::read_functions(cx, record, release, paths).await?;
    let spoilt = functions.iter().find(|(_, function)| {
        !serde_json::json!([function.settings, function.tags]).to_string().is_ascii()
    });
    spoilt.map_or(Ok(()), |(path, _)| Err(lost_text(path)))
}
