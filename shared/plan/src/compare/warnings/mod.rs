//! What people may not expect of a plan, though it is what CloudFormation would do too.

mod canary;
mod resources;

use std::collections::BTreeSet;

use hotdrop_evaluate::{Reference, Resource, Value};
use hotdrop_protocol::plan::{Route, Warning};

pub use self::resources::of_resources;
use super::{Differences, Modified, Sides};
use crate::{
    Input, Model, WarningCode,
    model::{Tree, property},
    resources::{ALIAS, FUNCTION, VERSION, code_of, named_code},
};

/// These belong to the function as a whole, not to a version of it.
const UNVERSIONED: [&str; 4] =
    ["Tags", "ReservedConcurrentExecutions", "RecursiveLoop", "CodeSigningConfigArn"];

pub fn collect(
    sides: Sides<'_>,
    differences: &Differences<'_>,
    route: Route,
    is_online: bool,
) -> Vec<Warning> {
    let tree = &sides.new.effective;
    let changed_functions = differences.modified.values().filter(|change| {
        change.new.resource_type == FUNCTION
            && change.properties.iter().any(|name| !UNVERSIONED.contains(&name.as_str()))
    });
    let mut warnings: Vec<_> = changed_functions
        .flat_map(|change| {
            let callers = callers_on_versions(change.path, tree, differences);
            let reach = reach_of_change(change, tree, differences, route, &callers);
            reach.into_iter().chain(version_stays(change.path, &callers))
        })
        .collect();
    warnings.extend(canary::suggestions(tree, differences));
    warnings.extend(duplicate_keys(sides.new));
    warnings.extend(overwritten_artifacts(sides, differences));
    if is_online && route != Route::ChangeSet {
        let message =
            |what| format!("{what} cannot be read, and is assumed unchanged until the next settle");
        warnings.extend(
            unreadable(sides.new)
                .into_iter()
                .map(|what| warning(WarningCode::TakenAsUnchanged, message(what))),
        );
    }
    warnings
}

fn warning(code: WarningCode, message: String) -> Warning {
    Warning { code: code.code().to_owned(), message }
}

/// Warns of the first few duplicate keys in each file. The last value wins, which the author seldom
/// intends.
pub fn duplicate_keys(model: &Model) -> Vec<Warning> {
    const MOST_FOR_A_FILE: usize = 5;
    let mut files = BTreeSet::new();
    let stacks = model.unpinned.stacks.values().filter(|stack| files.insert(&stack.file.name));
    let messages = stacks.flat_map(|stack| {
        stack.duplicate_keys().iter().take(MOST_FOR_A_FILE).map(|duplicate| {
            format!(
                "{}:{}: the key `{}` is already on line {}, and the last value wins; remove one of them",
                stack.file.name, duplicate.at.line, duplicate.key, duplicate.earlier.line
            )
        })
    });
    messages.map(|message| warning(WarningCode::DuplicateKey, message)).collect()
}

/// Something other than an alias that refers to a Version.
struct Caller<'a> {
    name: String,
    version: &'a str,
    is_output: bool,
    /// This release publishes its Version.
    moves: bool,
}

fn refers_to(resource: &Resource, is_target: impl Fn(&Reference) -> bool) -> bool {
    let mut values = resource.properties.values().chain(resource.unmapped.values());
    values.any(|value| value.any(&mut |part| part.as_reference().is_some_and(&is_target)))
}

fn callers_on_versions<'a>(
    function: &str,
    tree: &'a Tree,
    differences: &Differences<'_>,
) -> Vec<Caller<'a>> {
    let mut callers = Vec::new();
    for (version, _) in tree.members(function, VERSION) {
        let moves = differences.is_created(version);
        let resources = tree.resources.iter().filter(|(_, resource)| {
            resource.resource_type != ALIAS && refers_to(resource, |to| to.path == version)
        });
        callers.extend(resources.map(|(path, _)| Caller {
            name: format!("`{path}`"),
            version,
            is_output: false,
            moves,
        }));
        // A nested stack's outputs have been followed to the resources that read them.
        let outputs = tree.stacks.get("").into_iter().flat_map(|root| &root.outputs);
        let outputs = outputs
            .filter(|(_, output)| output.value.references().iter().any(|to| to.path == version));
        callers.extend(outputs.map(|(name, _)| Caller {
            name: format!("the output `{name}`"),
            version,
            is_output: true,
            moves,
        }));
    }
    callers
}

fn version_stays(function: &str, callers: &[Caller<'_>]) -> Option<Warning> {
    if callers.is_empty() || callers.iter().any(|caller| caller.moves) {
        return None;
    }
    let stay =
        callers.iter().map(|caller| format!("{} stays on `{}`", caller.name, caller.version));
    let stay = stay.collect::<Vec<_>>().join(", and ");
    let message = format!("`{function}` changes, but {stay}; add a new Version, and refer to that");
    Some(warning(WarningCode::VersionStays, message))
}

/// Whether the template shows a caller of the function's unpublished state.
fn is_called_directly(change: &Modified<'_>, tree: &Tree) -> bool {
    let is_arn = |to: &Reference| to.path == change.path && to.attribute.as_deref() == Some("Arn");
    let mut others = tree.resources.values().filter(|other| other.resource_type != VERSION);
    ["Events", "FunctionUrlConfig"].iter().any(|name| change.new.unmapped.contains_key(*name))
        || others.any(|other| refers_to(other, is_arn))
}

fn reach_of_change(
    change: &Modified<'_>,
    tree: &Tree,
    differences: &Differences<'_>,
    route: Route,
    callers: &[Caller<'_>],
) -> Option<Warning> {
    let function = change.path;
    let on_versions: Vec<&str> = tree
        .members(function, ALIAS)
        .filter(|(_, alias)| property(alias, "FunctionVersion").as_str() != Some("$LATEST"))
        .map(|(path, _)| path)
        .collect();
    if on_versions.is_empty() {
        if callers.iter().any(|caller| !caller.is_output) && !is_called_directly(change, tree) {
            return None;
        }
        let message =
            format!("`{function}` has no alias on a version, so it serves the change at once");
        return (route == Route::Hotswap).then(|| warning(WarningCode::ServesAtOnce, message));
    }
    let moves = |alias: &&str| {
        differences.is_created(alias)
            || differences.modified.get(alias).is_some_and(|a| a.has("FunctionVersion"))
    };
    (!on_versions.iter().any(moves)).then(|| {
        let aliases = on_versions.join("`, `");
        let advice = match change.new.sam {
            Some(_) => "set `AutoPublishAliasAllProperties: true` for SAM to publish every change",
            None => "add a new Version to move it",
        };
        let message =
            format!("`{function}` changes, but `{aliases}` stays on its version; {advice}");
        warning(WarningCode::AliasStays, message)
    })
}

/// Warns of code that was overwritten under the same key or tag. CloudFormation sees no change
/// there, so the new code is not deployed.
fn overwritten_artifacts(sides: Sides<'_>, differences: &Differences<'_>) -> Vec<Warning> {
    let mut warnings = Vec::new();
    for (path, resource) in &sides.new.effective.resources {
        let is_sent = differences.is_created(path)
            || differences
                .modified
                .get(path.as_str())
                .is_some_and(|c| c.has("Code") || c.has("Architectures"));
        let Some(named) = code_of(resource).filter(|_| !is_sent).and_then(named_code) else {
            continue;
        };
        let [old, new] = [sides.old, sides.new].map(|model| match &named {
            Input::Object(object) => {
                model.artifact(path, object).map(|found| found.sha256.as_str())
            }
            Input::Image(uri) => model.recorded.images.get(uri)?.as_deref(),
            _ => None,
        });
        if old.zip(new).is_some_and(|(old, new)| old != new) {
            let message = format!(
                "the code that `{path}` names was overwritten, and is not deployed; give it a new name"
            );
            warnings.push(warning(WarningCode::ArtifactOverwritten, message));
        }
    }
    warnings
}

/// What CloudFormation reads anew at each update, and the planner could not.
fn unreadable(model: &Model) -> BTreeSet<String> {
    let tree = &model.effective;
    let mut found: BTreeSet<_> =
        tree.unread.iter().map(|stack| format!("the template of `{stack}`")).collect();
    let macros = tree.stacks.values().flat_map(|stack| stack.unsealed_macros());
    found.extend(macros.map(|name| format!("the result of the macro `{name}`")));
    for (path, resource) in &tree.resources {
        if resource.properties.values().any(Value::has_unread_input) {
            found.insert(format!("an SSM parameter or stack output that `{path}` uses"));
        }
    }
    found
}
