//! `AWS::Lambda::Version`. One that replaces another of the same function is a publish.

use std::collections::BTreeMap;

use hotdrop_evaluate::{Resource, Value};

use super::{ResourceKind, VERSION, function, shape};
use crate::{
    Reason, VersionPublish,
    compare::{Draft, Modified, Sides},
    digest,
    model::{Tree, property},
    path,
};

pub struct Version;

const CREATE_ONLY: [&str; 5] =
    ["FunctionName", "Description", "CodeSha256", "ProvisionedConcurrencyConfig", "RuntimePolicy"];
const PUBLISHED_WITH: [&str; 3] = ["FunctionName", "Description", "CodeSha256"];

/// Differs exactly when CloudFormation would create the Version anew.
pub fn identity(path: &str, version: &Resource) -> String {
    let generation = version.sam.as_ref().and_then(|sam| sam.generation.clone());
    let properties = CREATE_ONLY.map(|name| (name, property(version, name).clone()));
    let parts = [("Path", path.into()), ("Generation", generation.unwrap_or_default())];
    digest::of_value(&Value::map(properties.into_iter().chain(parts)))
}

/// The old path of each Version that comes back under another logical id, by its new path.
pub fn renames(sides: Sides<'_>) -> BTreeMap<&str, &str> {
    let (old, new) = (&*sides.old.effective, &*sides.new.effective);
    let mut gone = versions_missing_from(old, new);
    let mut renames = BTreeMap::new();
    for (place, added) in versions_missing_from(new, old) {
        renames.extend(added.into_iter().zip(gone.remove(&place).unwrap_or_default()));
    }
    renames
}

/// By stack and function.
fn versions_missing_from<'a>(
    tree: &'a Tree,
    other: &Tree,
) -> BTreeMap<(&'a str, &'a str), Vec<&'a str>> {
    let mut missing = BTreeMap::<_, Vec<_>>::new();
    for (path, _) in tree.of_type(VERSION).filter(|(path, _)| !other.resources.contains_key(*path))
    {
        if let Some(function) = tree.function_of(path) {
            missing.entry((path::stack_of(path), function)).or_default().push(path);
        }
    }
    missing
}

impl ResourceKind for Version {
    fn replaces(&self, change: &Modified<'_>) -> bool {
        change.has_new_id || CREATE_ONLY.iter().any(|name| change.has(name))
    }

    fn swap(&self, change: &Modified<'_>, draft: &mut Draft<'_>) {
        for property in change.after.keys().chain(&change.properties) {
            if !PUBLISHED_WITH.contains(&property.as_str()) {
                draft.block_unsupported(property);
            }
        }
        let current = draft.resolver.check_current(change.after("FunctionName"));
        draft.accept("FunctionName", current);
        if change.has("FunctionName") && !change.has_new_id {
            draft.block_create_only("FunctionName");
        }
        draft.confirm_replacement(change);
        let Some((function_path, owner)) = function::owner(change, draft) else { return };

        let is_inline = property(owner, "Code").get("ZipFile").is_some();
        if is_inline && !change.after("CodeSha256").is_absent() {
            let message =
                "`CodeSha256` of inline code is that of a zip that only CloudFormation makes";
            draft.block(Reason::ValueUnknown, "CodeSha256", message);
        }
        let publish = VersionPublish {
            path: change.path.into(),
            description: draft.read(change, "Description", shape::optional_text).flatten(),
            code_sha256: draft
                .read(change, "CodeSha256", shape::optional_text)
                .flatten()
                .map(Into::into),
        };
        let name = function::swappable_name(function_path, owner, draft);
        if draft.function(function_path, name).publish.replace(publish).is_some() {
            let message = format!("`{function_path}` gets more than one new Version");
            draft.block(Reason::SeveralVersions, "", message);
        }
    }
}
