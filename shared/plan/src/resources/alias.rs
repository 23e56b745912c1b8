//! `AWS::Lambda::Alias`. Only the version that it points to is hotswapped.

use hotdrop_evaluate::{Properties, Resource, Value};

use super::{ResourceKind, VERSION, function, shape};
use crate::{
    AliasMove, Reason, VersionRef,
    compare::{Draft, Modified},
    model::property,
    resolver::{Gap, Resolver},
};

pub struct Alias;

const CREATE_ONLY: [&str; 2] = ["FunctionName", "Name"];

impl ResourceKind for Alias {
    fn normalise(&self, properties: &mut Properties) {
        properties.retain(|name, value| name != "Description" || value.as_str() != Some(""));
    }

    fn replaces(&self, change: &Modified<'_>) -> bool {
        CREATE_ONLY.iter().any(|name| change.has(name))
    }

    fn swap(&self, change: &Modified<'_>, draft: &mut Draft<'_>) {
        for property in change.properties.iter().filter(|name| *name != "FunctionVersion") {
            if CREATE_ONLY.contains(&property.as_str()) {
                draft.block_create_only(property);
            } else {
                draft.block_unsupported(property);
            }
        }
        let Some((function_path, owner)) = function::owner(change, draft) else { return };
        if let Some(cause) = traffic_shifting(change.new, owner) {
            let message = format!("the alias has a `{cause}`, so it must not be moved in one step");
            draft.block(Reason::TrafficShifting, cause, message);
        }

        let target = change.after("FunctionVersion");
        let to = if is_published_now(target, function_path, draft) {
            Ok(VersionRef::Published)
        } else {
            existing_version(target, &mut draft.resolver)
        };
        let to = draft.accept("FunctionVersion", to);
        let name = draft.read(change, "Name", shape::text);
        let function_name = function::swappable_name(function_path, owner, draft);
        if let (Some(to), Some(name), Some(function_name)) = (to, name, function_name) {
            let (path, function) = (change.path.into(), function_path.into());
            draft.swap.aliases.push(AliasMove { path, function, function_name, name, to });
        }
    }
}

pub fn has_weights(alias: &Resource) -> bool {
    !property(alias, "RoutingConfig").is_absent()
}

pub fn existing_version(target: &Value, resolver: &mut Resolver<'_>) -> Result<VersionRef, Gap> {
    let is_version = |text: &String| text == "$LATEST" || text.parse::<u64>().is_ok();
    let version = resolver.text(target)?.filter(is_version);
    version.map(VersionRef::Existing).ok_or_else(|| Gap::invalid("a version number or `$LATEST`"))
}

pub fn traffic_shifting(alias: &Resource, function: &Resource) -> Option<&'static str> {
    if alias.sam.is_some() && function.unmapped.contains_key("DeploymentPreference") {
        Some("DeploymentPreference")
    } else if alias.attributes.get("UpdatePolicy").is_some_and(is_in_force) {
        Some("UpdatePolicy")
    } else {
        has_weights(alias).then_some("RoutingConfig")
    }
}

/// An `UpdatePolicy` that a condition has emptied has no effect.
fn is_in_force(update_policy: &Value) -> bool {
    update_policy.as_map().is_none_or(|members| !members.is_empty())
}

fn is_published_now(target: &Value, function: &str, draft: &Draft<'_>) -> bool {
    let tree = &draft.sides.new.effective;
    target.as_reference().is_some_and(|to| {
        to.attribute.as_deref() == Some("Version")
            && tree.get(&to.path, VERSION).is_some()
            && tree.function_of(&to.path) == Some(function)
            && draft.differences.is_created(&to.path)
    })
}
