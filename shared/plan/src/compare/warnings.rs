//! What people may not expect of a plan, though it is what CloudFormation would do too.

use std::collections::BTreeSet;

use hotdrop_evaluate::{Function, INCLUDE, Symbol, Value};
use hotdrop_protocol::plan::{Route, Warning};

use super::{Differences, Modified, Sides};
use crate::{
    Input, Model, WarningCode,
    model::{Tree, property},
    resources::{ALIAS, FUNCTION, code_of, named_code},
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
        .filter_map(|change| reach_of_change(change, tree, differences, route))
        .collect();
    warnings.extend(overwritten_artifacts(sides, differences));
    if is_online && route != Route::ChangeSet {
        let message = |what| {
            format!("{what} cannot be read, and is taken as unchanged until the next settle")
        };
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

fn reach_of_change(
    change: &Modified<'_>,
    tree: &Tree,
    differences: &Differences<'_>,
    route: Route,
) -> Option<Warning> {
    let function = change.path;
    let on_versions: Vec<&str> = tree
        .members(function, ALIAS)
        .filter(|(_, alias)| property(alias, "FunctionVersion").as_str() != Some("$LATEST"))
        .map(|(path, _)| path)
        .collect();
    if on_versions.is_empty() {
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
        let message = format!("`{function}` changes, but `{aliases}` stays on its version; add a new Version to move it");
        warning(WarningCode::AliasStays, message)
    })
}

/// Code that the templates name alike, and that no pin tells apart.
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
    let macros = tree.stacks.values().flat_map(|stack| {
        let has_snippets = model.has_snippets_of(stack);
        stack.unknown_macros.iter().filter(move |found| !(has_snippets && found.name == INCLUDE))
    });
    found.extend(macros.map(|found| format!("the result of the macro `{}`", found.name)));
    let is_unread = |part: &Value| {
        matches!(part.as_symbol(), Some(Symbol::Call(Function::Ssm | Function::GetStackOutput, _)))
    };
    for (path, resource) in &tree.resources {
        if resource.properties.values().any(|value| value.any(&mut |part| is_unread(part))) {
            found.insert(format!("an SSM parameter or stack output that `{path}` uses"));
        }
    }
    found
}
